"""`images show`: makes each image's counterfactual, has the classifier judge it, and writes the page."""

import base64
import io
import itertools
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from verifair.explain.black_box import temporary_imports
from verifair.explain.images import store
from verifair.explain.images.classifier import Classifier, device_for, floats
from verifair.explain.images.cyclegan import generators_for
from verifair.explain.images.reading import Images, read_images
from verifair.explain.images.result import Direction, ShowImagesResult
from verifair.files.writing import write_atomically
from verifair.report.html import images_report
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Caveat
from verifair.runtime.progress import Progress, quiet

_GAIN = 4  # of a difference, as it is drawn
_MAX_SHOWN = 200


@temporary_imports()
def show_images(
    classifier: object,
    images: object,
    generators: str | os.PathLike[str],
    out: str | os.PathLike[str],
    count: int,
    size: int | None,
    device: str | None,
    trust: bool,
    progress: Progress = quiet,
) -> ShowImagesResult:
    if not (isinstance(count, int) and 1 <= count <= _MAX_SHOWN):
        raise VerifairError("bad-option", f"--count must be from 1 to {_MAX_SHOWN}, not {count!r}")
    if not (paths := sorted(Path(generators).glob("pair-*.safetensors"))):
        raise VerifairError(
            "unreadable-file",
            f"{generators} holds no finished generators",
            "run `verifair images train` to its end",
        )
    progress("reading the images")
    found = read_images(images, "test", size)
    frozen = Classifier(classifier, found, device_for(device), trust)
    toward, names, warnings = _generators(paths, found, frozen)
    before = frozen.chances(found.pixels)
    # The prediction picks the generator. Among several, it is the one toward the next likeliest class.
    sources = before.argmax(axis=1)
    offered = np.array(
        [[(source, goal) in toward for goal in range(frozen.width)] for source in range(frozen.width)]
    )[sources]
    goals = np.where(offered.any(axis=1), np.where(offered, before, -1).argmax(axis=1), -1)
    if skipped := int((goals < 0).sum()):
        warnings.append(
            Caveat(
                "rows-left-out",
                f"{skipped:,} images are left out, since no generator starts from the class"
                " that they are given",
            )
        )
    directions, queues = [], []
    for (source, goal), generator in toward.items():
        if not len(chosen := np.flatnonzero((sources == source) & (goals == goal))):
            continue
        progress(f"{names[source]} to {names[goal]}")
        changed = translated(generator, found.pixels[chosen], frozen)
        after = frozen.chances(changed)
        has_flipped, change = (
            after.argmax(axis=1) == goal,
            np.abs(changed.astype(np.int16) - found.pixels[chosen]).mean(axis=(1, 2, 3)) / 255,
        )
        directions.append(
            Direction(names[source], names[goal], len(chosen), int(has_flipped.sum()), float(change.mean()))
        )
        # A failure is never hidden by the choice of what is shown.
        shown = list(
            dict.fromkeys([0, *np.flatnonzero(~has_flipped)[:1].tolist(), *range(min(count, len(chosen)))])
        )
        queues.append(
            [
                _pictures(found.pixels[chosen[place]], changed[place])
                | {
                    "name": found.names[chosen[place]],
                    "goal": names[goal],
                    "has_flipped": bool(has_flipped[place]),
                }
                | {
                    key: (names.get(int(chances.argmax()), str(chances.argmax())), float(chances.max()))
                    for key, chances in (("before", before[chosen[place]]), ("after", after[place]))
                }
                for place in shown
            ]
        )
    if not directions:
        raise VerifairError("bad-data", warnings[-1])
    result = ShowImagesResult(frozen.name, tuple(directions), str(out), tuple(warnings))
    cases = [case for row in itertools.zip_longest(*queues) for case in row if case][:count]
    write_atomically({out: images_report(result, cases, _GAIN)})
    return result


def _generators(
    paths: list[Path], images: Images, frozen: Classifier
) -> tuple[dict[tuple[int, int], Any], dict[int, str], list[Caveat]]:
    generators, names, warnings, shape = (
        {},
        dict(enumerate(images.classes)),
        [],
        list(images.pixels.shape[1:]),
    )
    fingerprint = frozen.fingerprint()
    for path in paths:
        tensors, about = store.load(path)
        if about["shape"] != shape:
            raise VerifairError(
                "bad-data",
                f"{path} is for images of the shape {about['shape']}, and these have {shape}",
                "give the same --size",
            )
        with store.fitting(path):
            (both := generators_for(tuple(shape), torch.Generator())).load_state_dict(tensors)
            first, second = about["pair"]
            names |= dict(zip(about["pair"], about["classes"], strict=True))
        generators[first, second], generators[second, first] = both.to(frozen.device)
        warnings += [Caveat("other-classifier", f"{path} was trained for another classifier")] * (
            about["classifier"] != fingerprint
        )
    return generators, names, warnings


def translated(generator: Any, pixels: Any, frozen: Classifier) -> Any:
    """As bytes, so that the classifier judges the very image that is shown."""
    with torch.no_grad():
        parts = [
            generator(floats(pixels[start : start + frozen.batch], frozen.device))
            for start in range(0, len(pixels), frozen.batch)
        ]
    return (torch.cat(parts).clamp(0, 1) * 255).round().byte().cpu().numpy()


def _pictures(original: Any, changed: Any) -> dict[str, Any]:
    difference = (128 + _GAIN * (changed.astype(int) - original)).clip(0, 255).astype(np.uint8)
    found = {}
    for name, pixels in (("original", original), ("counterfactual", changed), ("difference", difference)):
        Image.fromarray(pixels.transpose(1, 2, 0).squeeze()).save(content := io.BytesIO(), "PNG")
        found[name] = f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
    return found
