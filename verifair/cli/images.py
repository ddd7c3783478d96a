"""`verifair images`."""

from typing import Any

import click

from verifair.cli import flags, running
from verifair.options.commands import ShowImagesOptions, TrainImagesOptions
from verifair.runtime.errors import require_torch
from verifair.runtime.progress import Progress

_ARGUMENTS = (
    "CLASSIFIER is a PyTorch module: file.py:name, package.module:name, or a .pt or .pt2 file. It gets pixels"
    " from 0 to 1. IMAGES is a folder with a folder for each class, or an .npz file.\n\n"
)


@click.group()
def images() -> None:
    """How would a picture have to look, to get the other decision?"""


@images.command(
    epilog=_ARGUMENTS
    + flags.epilog(
        "images train net.py:network scans --trust --epochs 10",
        statuses={0: "done", 3: "the time ran out first"},
    )
)
@click.argument("classifier")
@click.argument("images")
@flags.of(TrainImagesOptions)
@flags.formats()
def train(format: str, **given: Any) -> int:
    """Fit a pair of generators for each pair of classes. Run it again to resume."""
    return running.answer(_train, TrainImagesOptions(**given), format)


def _train(options: TrainImagesOptions, progress: Progress) -> running.Answer:
    require_torch("`verifair images`")
    from verifair.explain.images.train import train_images

    result = train_images(options, progress)
    return result, None if result.is_finished else "unknown"


@images.command(
    epilog=_ARGUMENTS + flags.epilog("images show net.py:network held_out --trust", statuses={0: "done"})
)
@click.argument("classifier")
@click.argument("images")
@flags.of(ShowImagesOptions)
@flags.formats()
def show(format: str, **given: Any) -> int:
    """Write a page of counterfactuals, each judged by the classifier."""
    return running.answer(_show, ShowImagesOptions(**given), format)


def _show(options: ShowImagesOptions, progress: Progress) -> running.Answer:
    require_torch("`verifair images`")
    from verifair.explain.images.show import show_images

    return show_images(options, progress), None
