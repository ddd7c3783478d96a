"""`images show`: generates each image's counterfactual, classifies it, and writes an HTML page."""

import base64
import io
import itertools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from verifair.explain.black_box import temporary_imports
from verifair.explain.images.classifier import Classifier
from verifair.explain.images.devices import reporting_full_device, select_device
from verifair.explain.images.generating import counterfactuals, load_generators, sources_and_goals
from verifair.explain.images.reading import Images, read_images
from verifair.explain.images.result import Direction, ShowImagesResult
from verifair.files.writing import write_atomically
from verifair.options.commands import ShowImagesOptions
from verifair.report.html import images_report
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Caveat
from verifair.runtime.progress import Progress, quiet

_DIFFERENCE_GAIN = 4  # by which a difference image is amplified
_MAX_SHOWN = 200


@temporary_imports()
@reporting_full_device()
def show_images(options: ShowImagesOptions, progress: Progress = quiet) -> ShowImagesResult:
    """Write a page of `count` counterfactuals to `out`, and return the flip rates over all the images."""
    count, generators = options.count, options.generators
    if not (isinstance(count, int) and 1 <= count <= _MAX_SHOWN):
        raise VerifairError("bad-option", f"--count must be from 1 to {_MAX_SHOWN}, not {count!r}")
    if not (paths := sorted(Path(generators).glob("pair-*.safetensors"))):
        raise VerifairError(
            "unreadable-file",
            f"{generators} holds no finished generators",
            "run `verifair images train` to its end",
        )
    with read_images(options.images, "test", options.size, Path(options.out), progress) as dataset:
        return _show(options, dataset, paths, progress)


def _show(
    options: ShowImagesOptions, dataset: Images, paths: list[Path], progress: Progress
) -> ShowImagesResult:
    """Do the work of `show_images` on images that are read, with the generators in these files."""
    model = Classifier(options.classifier, dataset, select_device(options.device), options.trust)
    by_direction, names, warnings = load_generators(paths, dataset, model)
    progress("classifying the images")
    sources, goals = sources_and_goals(model, len(dataset.labels), set(by_direction))
    if skipped := int((goals < 0).sum()):
        message = f"{skipped:,} images are left out, since there is no generator for their predicted class"
        warnings.append(Caveat("rows-left-out", message))

    def decision(probabilities: NDArray[np.float32]) -> tuple[str, float]:
        label = int(probabilities.argmax())
        return names.get(label, str(label)), float(probabilities[label])

    directions, queues = [], []
    for (source, goal), generator in by_direction.items():
        if not len(chosen := np.flatnonzero((sources == source) & (goals == goal))):
            continue
        progress(f"{names[source]} to {names[goal]}")
        flipped, change, shown = 0, 0.0, list[dict[str, Any]]()
        for place, each in enumerate(counterfactuals(model, generator, chosen)):
            has_flipped = bool(each.after.argmax() == goal)
            is_first_failure = not has_flipped and flipped == place
            flipped += has_flipped
            change += float(np.abs(each.changed.astype(np.int16) - each.original).mean()) / 255
            if is_first_failure or place < options.count:
                case = {
                    **_data_urls(each.original, each.changed),
                    "name": dataset.name(each.image_index),
                    "goal": names[goal],
                    "has_flipped": has_flipped,
                    "before": decision(each.before),
                    "after": decision(each.after),
                }
                # The first failure comes second at the latest, so that a short page still shows it.
                shown.insert(1 if is_first_failure else len(shown), case)
        directions.append(Direction(names[source], names[goal], len(chosen), flipped, change / len(chosen)))
        queues.append(shown)
    if not directions:
        raise VerifairError("bad-data", warnings[-1])
    result = ShowImagesResult(model.name, tuple(directions), str(options.out), tuple(warnings))
    cases = [case for row in itertools.zip_longest(*queues) for case in row if case][: options.count]
    write_atomically({options.out: images_report(result, cases, _DIFFERENCE_GAIN)})
    return result


def _data_urls(original: NDArray[np.uint8], changed: NDArray[np.uint8]) -> dict[str, Any]:
    """Return the original, the counterfactual and their difference as PNG images in `data:` URLs."""
    difference = (128 + _DIFFERENCE_GAIN * (changed.astype(int) - original)).clip(0, 255).astype(np.uint8)
    found = {}
    for name, pixels in (("original", original), ("counterfactual", changed), ("difference", difference)):
        Image.fromarray(pixels.transpose(1, 2, 0).squeeze()).save(content := io.BytesIO(), "PNG")
        found[name] = f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
    return found
