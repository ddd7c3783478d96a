"""Builds an instance from JSON, from a data file, or from a fitted estimator."""

import os
from collections.abc import Mapping
from typing import Any

from verifair.files.json_files import read_object
from verifair.options.commands import PoisoningOptions
from verifair.poisoning.exact.instance import Instance
from verifair.poisoning.exact.parsing import read_instance
from verifair.runtime.errors import VerifairError
from verifair.targets.frontends import load_estimator, target_name

_INSTANCE_KEYS = ("model", "norm", "ties", "C", "poison", "queries")
_METRICS = {
    "euclidean": "l2",
    "l2": "l2",
    "manhattan": "l1",
    "cityblock": "l1",
    "l1": "l1",
    "chebyshev": "linf",
    "infinity": "linf",
}


def load_instance(options: PoisoningOptions) -> Instance:
    """Return the validated instance that a source describes.

    The options that are keys of an instance replace the source's own. For a data file or an estimator, the
    queries are the given `rows`, or else the first row with the unfavorable label.
    """
    source, data, label, rows = options.source, options.data, options.label, options.rows
    overrides = {key: value for key in _INSTANCE_KEYS if (value := getattr(options, key)) is not None}
    is_json = isinstance(source, str | os.PathLike) and str(source).lower().endswith(".json")
    if is_json or isinstance(source, Mapping):
        if data is not None or label is not None or rows or options.columns or options.missing:
            raise VerifairError(
                "bad-option",
                "--data, --columns, --missing, --label and --rows do not apply to an instance in JSON",
                "leave them out; the instance has its own `points`, `labels` and `queries`",
            )
        given = dict(source) if isinstance(source, Mapping) else read_object(source)  # type: ignore[arg-type]
        given = given["instance"] if isinstance(given.get("instance"), dict) else given  # a report holds one
        return read_instance(given | overrides, str(source) if is_json else "the instance")
    estimator = load_estimator(source, options.trust)
    given = _estimator_keys(estimator) if estimator is not None else {}
    names = getattr(estimator, "feature_names_in_", None)
    if estimator is None and data is not None:
        raise VerifairError(
            "bad-option",
            "--data applies only when the source is a fitted model",
            "give the data file as the source, and leave out --data",
        )
    if estimator is None or data is not None:
        from verifair.poisoning.dataset import read_dataset  # imports pandas

        dataset = read_dataset(
            source if estimator is None else data,
            options.table_options,
            label,
            names=None if names is None else list(names),
        )
        given |= {"points": dataset.values.tolist(), "labels": dataset.labels.tolist()}
    if "points" not in given:
        raise VerifairError(
            "bad-option",
            "an SVC keeps only its support vectors, and retraining needs every row",
            "add --data FILE --label COLUMN",
        )
    if "model" not in given | overrides:
        raise VerifairError(
            "bad-option", "a data file does not say which model to train", "add --model 1nn or --model svm"
        )
    if rows and max(rows) >= len(given["points"]):
        raise VerifairError(
            "bad-option",
            f"--rows: there is no row {max(rows)}",
            f"rows count from 0 to {len(given['points']) - 1}",
        )
    first_rejected = [index for index, each in enumerate(given["labels"]) if not each][:1] or [0]
    given["queries"] = [given["points"][row] for row in rows or first_rejected]
    return read_instance(given | overrides, target_name(source))


def _estimator_keys(estimator: Any) -> dict[str, Any]:
    """Return the keys of an instance that a fitted scikit-learn estimator determines."""
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.svm import SVC

    classes = getattr(estimator, "classes_", None)
    is_neighbor = type(estimator) is KNeighborsClassifier and estimator.n_neighbors == 1
    is_svm = type(estimator) is SVC and estimator.kernel == "linear" and not estimator.class_weight
    if not (is_neighbor or is_svm):
        raise VerifairError(
            "unsupported-model",
            "the theorems are about KNeighborsClassifier(1) and an unweighted SVC(kernel='linear')",
            "use `verifair poisoning simulate` for other models",
        )
    if classes is None or len(classes) != 2 or 1 not in list(classes):
        raise VerifairError(
            "bad-model", "the model must be fitted, on two classes of which 1 or True is the favorable one"
        )
    if not is_neighbor:
        return {"model": "svm", "C": estimator.C}
    if estimator.effective_metric_ not in _METRICS or hasattr(estimator._fit_X, "toarray"):
        raise VerifairError(
            "unsupported-model",
            f"only dense points under L1, L2 or L-infinity are supported, not {estimator.effective_metric_}",
        )
    return {
        "model": "1nn",
        "norm": _METRICS[estimator.effective_metric_],
        "points": estimator._fit_X.tolist(),
        "labels": (classes[estimator._y] == 1).tolist(),
    }
