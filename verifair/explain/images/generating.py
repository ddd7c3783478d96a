"""Loads trained generators, picks one for each image, and classifies what it makes."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from verifair.explain.images import store
from verifair.explain.images.classifier import Classifier
from verifair.explain.images.cyclegan import new_generators
from verifair.explain.images.devices import to_unit_range
from verifair.explain.images.reading import Images
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Caveat


class Counterfactual(NamedTuple):
    """An image and its counterfactual, with the class probabilities of each."""

    image_index: int
    original: NDArray[np.uint8]
    changed: NDArray[np.uint8]
    before: NDArray[np.float32]
    after: NDArray[np.float32]


def sources_and_goals(
    model: Classifier, count: int, directions: set[tuple[int, int]]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return each image's predicted class, and the likeliest other one that a generator leads to, or -1."""
    has_generator = np.array(
        [
            [(source, goal) in directions for goal in range(model.class_count)]
            for source in range(model.class_count)
        ]
    )
    sources, goals = np.empty(count, np.intp), np.empty(count, np.intp)
    for indexes, pixels in model.batches():
        probabilities = model.probabilities(pixels)
        sources[indexes] = probabilities.argmax(axis=1)
        offered = has_generator[sources[indexes]]
        goals[indexes] = np.where(
            offered.any(axis=1), np.where(offered, probabilities, -1).argmax(axis=1), -1
        )
    return sources, goals


def counterfactuals(
    model: Classifier, generator: torch.nn.Module, chosen: NDArray[np.intp]
) -> Iterator[Counterfactual]:
    """Yield the counterfactual of each chosen image. Only one batch is in memory at a time."""
    for indexes, originals in model.batches(chosen):
        with torch.no_grad():
            translated = generator(to_unit_range(originals, model.device))
        # The counterfactuals are rounded to bytes, so that the image that is classified is the one shown.
        changed = (translated.clamp(0, 1) * 255).round().byte().cpu().numpy()
        before, after = model.probabilities(originals), model.probabilities(changed)
        yield from map(Counterfactual, indexes.tolist(), originals, changed, before, after)


def load_generators(
    paths: list[Path], images: Images, model: Classifier
) -> tuple[dict[tuple[int, int], torch.nn.Module], dict[int, str], list[Caveat]]:
    """Return the generators by their source and goal class, the classes' names, and any warnings."""
    generators, warnings = {}, []
    names, shape = dict(enumerate(images.classes)), list(images.pixels.shape)
    fingerprint = model.fingerprint()
    for path in paths:
        tensors, about = store.load(path)
        if about["shape"] != shape:
            raise VerifairError(
                "bad-data",
                f"{path} is for images of the shape {about['shape']}, and these have {shape}",
                "give the same --size",
            )
        with store.reporting_mismatch(path):
            (both := new_generators(tuple(shape), torch.Generator())).load_state_dict(tensors)
            first, second = about["pair"]
            names |= dict(zip(about["pair"], about["classes"], strict=True))
        generators[first, second], generators[second, first] = both.to(model.device)
        if about["classifier"] != fingerprint:
            warnings.append(Caveat("other-classifier", f"{path} was trained for another classifier"))
    return generators, names, warnings
