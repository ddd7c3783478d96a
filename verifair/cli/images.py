"""`verifair images`."""

from typing import Any

import click

from verifair import unfinished
from verifair.cli import options, running
from verifair.runtime.errors import require_torch
from verifair.runtime.progress import Progress

_ARGUMENTS = (
    "CLASSIFIER is a PyTorch module: file.py:name, package.module:name, or a .pt or .pt2 file. It gets pixels"
    " from 0 to 1. IMAGES is a folder with a folder for each class, or an .npz file.\n\n"
)
_SIZE = click.option("--size", metavar="N", type=int, help="Resize every image to N by N pixels.")
_DEVICE = click.option(
    "--device", metavar="NAME", help="Such as cpu or cuda:1. The default is a GPU, if there is one."
)
_TRUST = click.option("--trust", is_flag=True, help="Load CLASSIFIER, which runs its code.")


@click.group()
def images() -> None:
    """How would a picture have to look, to get the other decision?"""


@images.command(
    epilog=_ARGUMENTS
    + options.epilog(
        "images train net.py:network scans --trust --epochs 10",
        statuses={0: "done", 3: "the time ran out first"},
    )
)
@click.argument("classifier")
@click.argument("images")
@click.option(
    "--out", metavar="DIR", default="generators", show_default=True, help="The folder for the weights."
)
@click.option("--classes", metavar="NAME", multiple=True, help="Train only among these. Repeatable.")
@click.option("--epochs", metavar="N", default=20, show_default=True, help="Passes over the images.")
@click.option(
    "--target-confidence",
    metavar="C",
    default=1.0,
    show_default=True,
    help="What the classifier should give the other class. Less is subtler.",
)
@click.option(
    "--weight",
    metavar="W",
    default=1.0,
    show_default=True,
    help="Of the classifier's loss. 0 makes a plain CycleGAN.",
)
@_SIZE
@_DEVICE
@_TRUST
@click.option("--timeout", metavar="SECONDS", type=float, help="Stop at a checkpoint after this long.")
@options.seeded
def train(format: str, **given: Any) -> int:
    """Fit a pair of generators for each two classes. Run it again to resume."""
    return running.answer(_train, unfinished.train_images, format, **given)


def _train(progress: Progress, **given: Any) -> running.Answer:
    require_torch("`verifair images`")
    from verifair.explain.images.train import train_images

    result = train_images(progress=progress, **given)
    return result, None if result.is_finished else "unknown"


@images.command(
    epilog=_ARGUMENTS + options.epilog("images show net.py:network held_out --trust", statuses={0: "done"})
)
@click.argument("classifier")
@click.argument("images")
@click.option(
    "--generators",
    metavar="DIR",
    default="generators",
    show_default=True,
    help="The folder that `train` wrote.",
)
@click.option(
    "--out", metavar="FILE", default="counterfactuals.html", show_default=True, help="The page to write."
)
@click.option(
    "--count",
    metavar="N",
    default=12,
    show_default=True,
    help="The images on the page. The rates are over all.",
)
@_SIZE
@_DEVICE
@_TRUST
@options.formatted
def show(format: str, **given: Any) -> int:
    """Write a page of counterfactuals, each judged by the classifier."""
    return running.answer(_show, None, format, **given)


def _show(progress: Progress, **given: Any) -> running.Answer:
    require_torch("`verifair images`")
    from verifair.explain.images.show import show_images

    return show_images(progress=progress, **given), None
