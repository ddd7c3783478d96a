"""`images train`: trains the generators for each pair of classes, and resumes a run that was stopped."""

import hashlib
import itertools
import math
import time
from pathlib import Path
from typing import Any

from verifair.explain.black_box import temporary_imports
from verifair.explain.images import store
from verifair.explain.images.classifier import Classifier
from verifair.explain.images.cyclegan import CycleGan, Hyperparameters
from verifair.explain.images.devices import reporting_full_device, select_device
from verifair.explain.images.reading import Images, read_images
from verifair.explain.images.result import TrainedPair, TrainImagesResult
from verifair.files.writing import make_folder
from verifair.options.commands import TrainImagesOptions
from verifair.runtime.deadline import Deadline
from verifair.runtime.errors import VerifairError, suggestion
from verifair.runtime.notes import Caveat
from verifair.runtime.progress import Progress, quiet

CHECKPOINT_SECONDS = 20
_MAX_PAIRS = 45
_LOW_ACCURACY = 0.6


@temporary_imports()
@reporting_full_device()
def train_images(options: TrainImagesOptions, progress: Progress = quiet) -> TrainImagesResult:
    """Train two generators for each pair of classes, and store them in the folder `out`."""
    deadline = Deadline(math.inf if options.timeout is None else options.timeout)
    recipe = Hyperparameters(options.epochs, options.target_confidence, options.weight, options.seed % 2**32)
    _validate(recipe)
    with read_images(options.images, "train", options.size, Path(options.out), progress) as dataset:
        return _train(options, dataset, recipe, deadline, progress)


def _train(
    options: TrainImagesOptions,
    dataset: Images,
    recipe: Hyperparameters,
    deadline: Deadline,
    progress: Progress,
) -> TrainImagesResult:
    model = Classifier(options.classifier, dataset, select_device(options.device), options.trust)
    pairs = _class_pairs(dataset, options.classes)
    make_folder(options.out)
    about = {
        "shape": list(dataset.pixels.shape),
        "recipe": recipe._asdict(),
        "images": _hash_of_images(model, dataset),
        "classifier": model.fingerprint(),
    }
    trained = []
    for pair in pairs:
        gan = CycleGan(model, dataset, pair, recipe)
        classes = {"pair": list(pair), "classes": [dataset.classes[label] for label in pair]}
        trained.append(_train_pair(gan, Path(options.out), about | classes, deadline, progress))
    low_accuracy = Caveat(
        "low-accuracy",
        f"{model.name} gets only about {model.accuracy:.0%} of the labels right;"
        f" it is given pixels from 0 to 1, and its outputs are taken as {', '.join(dataset.classes[:10])}",
    )
    warnings = (low_accuracy,) if model.accuracy < _LOW_ACCURACY else ()
    return TrainImagesResult(tuple(trained), str(model.device), warnings)


def _hash_of_images(model: Classifier, images: Images) -> str:
    """Return a hash of the pixels and the labels, by which a checkpoint recognizes its images."""
    digest = hashlib.sha256()
    for _, pixels in model.batches():
        digest.update(pixels.data)
    digest.update(images.labels.astype("<i8").tobytes())
    return digest.hexdigest()


def _validate(recipe: Hyperparameters) -> None:
    ranges = {
        "epochs": (recipe.epochs, int, 1, 10**6),
        "target-confidence": (recipe.confidence, int | float, 0.51, 1),
        "weight": (recipe.weight, int | float, 0, 1000),
    }
    for name, (value, kind, lowest, highest) in ranges.items():
        if not (isinstance(value, kind) and lowest <= value <= highest):
            raise VerifairError("bad-option", f"--{name} must be from {lowest} to {highest:,}, not {value!r}")


def _class_pairs(images: Images, names: tuple[str, ...]) -> list[tuple[int, int]]:
    """Return each pair of the classes with these names, or of all classes if there are no names."""
    for name in (name for name in names if name not in images.classes):
        raise VerifairError(
            "unknown-name", f"--classes: no class is named `{name}`{suggestion(name, images.classes)}"
        )
    labels = sorted({images.classes.index(name) for name in names or images.classes})
    for label in (label for label in labels if label not in images.labels):
        raise VerifairError(
            "bad-data", f"the class {images.classes[label]} has no images", "pick others with --classes"
        )
    if not 1 <= math.comb(len(labels), 2) <= _MAX_PAIRS:
        raise VerifairError(
            "bad-option",
            f"each pair of classes is trained apart, so pick 2 to 10 with --classes, not {len(labels)}",
        )
    return list(itertools.combinations(labels, 2))


def _train_pair(
    gan: CycleGan,
    folder: Path,
    about: dict[str, Any],
    deadline: Deadline,
    progress: Progress,
) -> TrainedPair:
    """Train one pair until it is finished or time runs out, starting from its stored state if there is one.

    `about` describes this run, and a stored state must have the same description.
    """
    final, checkpoint = store.pair_paths(folder, tuple(about["pair"]))
    if path := next((each for each in (final, checkpoint) if each.exists()), None):
        tensors, stored = store.load(path)
        for key in (key for key in about if stored[key] != about[key]):
            message = f"{path} comes from a run that differs in its {'options' if key == 'recipe' else key}"
            raise VerifairError("bad-option", message, "give another --out, or remove that file")
        if path == checkpoint:
            with store.reporting_mismatch(path):
                gan.restore(tensors, stored["steps"])
        gan.done = stored["steps"]
    resumed = gan.done
    began = saved = time.monotonic()
    while gan.done < gan.steps and deadline.remaining():
        gan.step()
        minutes = (time.monotonic() - began) / (gan.done - resumed) * (gan.steps - gan.done) / 60
        progress(
            f"{' and '.join(about['classes'])}: step {gan.done:,} of {gan.steps:,}, {minutes:.1f} min to go"
        )
        if time.monotonic() - saved >= CHECKPOINT_SECONDS or not deadline.remaining():
            store.save(checkpoint, gan.state(), about | {"steps": gan.done})
            saved = time.monotonic()
    if is_finished := gan.done >= gan.steps:
        if not final.exists():
            store.save(final, gan.generators.state_dict(), about | {"steps": gan.done})
        checkpoint.unlink(missing_ok=True)
    return TrainedPair(
        tuple(about["classes"]), gan.done, gan.steps, resumed, str(final) if is_finished else None
    )
