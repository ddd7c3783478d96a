"""Wraps a model that is only queried, to give its decisions and probabilities for any matrix of features."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from verifair.explain.black_box import import_target, reporting_model_errors
from verifair.explain.features import Features
from verifair.frontend.protocol import QueriedModel
from verifair.ir.terms.arrays import Bools, Floats
from verifair.options.request import Request
from verifair.results.serialization import short_text
from verifair.runtime.errors import VerifairError
from verifair.spec.concrete import checked_value
from verifair.spec.conditions import read_condition
from verifair.tables.table import Table
from verifair.targets.favorable import UNFAVORABLE, outcome_hint
from verifair.targets.frontends import target_name
from verifair.targets.load import load_called

_PROBABILITY = "result.probability"
_SAMPLE_ROWS = 5000  # enough to tell whether the results are decisions or probabilities


def load_callable(
    target: object, table: Table, request: Request, black_box: bool, ignored: tuple[str, ...]
) -> QueriedModel:
    """Return the target as something to call on columns: a model file, a live object, or an import."""
    name, is_text = target_name(target), isinstance(target, str | os.PathLike)
    left_out = {table.header(column) for column in ignored}
    if not (black_box or _is_module(target)) and (found := load_called(target, request, table)):
        if taken := [column for column in found.domains if table.find(column) in left_out]:
            raise VerifairError(
                "bad-option",
                f"--ignore {taken[0]}: {name} takes that column",
                "leave that column out of --ignore",
            )
        module = getattr(found.estimator, "module", None)  # that of a PyTorch file
        return _of_module(name, module, found.domains) if _is_module(module) else found
    if is_text and not black_box:
        hint = "--black-box imports it, which runs its code, and calls it on data frames"
        raise VerifairError("unsupported-target", f"{name} is not a model file", hint)
    model: Any = import_target(name, "predict") if is_text else target
    if not callable(getattr(model, "predict", model)):
        raise VerifairError(
            "unsupported-target",
            f"{name} is a `{type(model).__name__}`, which cannot be called",
            "give a function, or a model with `predict`",
        )
    others = [column for column in table.columns if column not in left_out]
    domains: dict[str, Any] = dict.fromkeys(getattr(model, "feature_names_in_", others))
    if hasattr(model, "state_dict"):
        return _of_module(name, model, domains)

    def call(method: str, cells: Mapping[str, Any]) -> Any:
        return getattr(model, method, model)(pd.DataFrame(cells))

    has_probabilities = hasattr(model, "predict_proba") and hasattr(model, "classes_")
    classes = tuple(model.classes_) if has_probabilities else None
    return QueriedModel(name, model, domains, frozenset(), classes, call)


def _is_module(obj: object) -> bool:
    return hasattr(obj, "state_dict") and not hasattr(obj, "predict")


def _of_module(name: str, module: Any, domains: Mapping[str, Any]) -> QueriedModel:
    """Return a PyTorch module as a classifier of two classes. It is kept as it is, for its gradient."""
    from verifair.explain.counterfactuals.differentiable import column_predictor  # imports PyTorch

    return QueriedModel(name, module, dict(domains), frozenset(), (0, 1), column_predictor(module))


class ExplainedModel:
    """A model with the real rows of the data.

    `decided` says which of those rows get the favorable outcome, and `meaning` says in words what that is.
    """

    def __init__(self, model: QueriedModel, table: Table, outcome: str | None) -> None:
        self.model, self.name = model, model.name
        columns = {name: table.column(name, domain) for name, domain in model.domains.items()}
        self.features = Features(columns, table.name, model.categorical)
        names = ["result", _PROBABILITY] if len(model.classes or ()) == 2 else ["result"]
        self._outcome = None if outcome is None else read_condition("--outcome", outcome, names, ())
        self._reads_probability = bool(self._outcome and _PROBABILITY in self._outcome.reads)
        real = self._results(self.features.rows[:_SAMPLE_ROWS])
        # A function that gives probabilities is explained by them, and decides at one half.
        self._gives_probabilities = (
            real.dtype.kind == "f" and 0 <= real.min() <= real.max() <= 1 and bool((real % 1).any())
        )
        if outcome is None and not self._gives_probabilities:
            self._require_decisions(pd.unique(real).tolist())
        self.meaning = outcome or (
            "the result is at least 0.5" if self._gives_probabilities else "the result is true or 1"
        )
        self.decided = self.decisions(self.features.rows)
        if self.decided.all() or not self.decided.any():
            message = f"{self.name} decides every row of {table.name} alike, so nothing tells how it decides"
            raise VerifairError(
                "bad-model", message, "check --outcome, and that the columns hold what it expects"
            )

    def _require_decisions(self, results: list[Any]) -> None:
        others = sorted((each for each in results if each != 1), key=lambda each: each not in UNFAVORABLE)
        if len(others) > 1 or (others and others[0] not in UNFAVORABLE):
            message = f"{self.name} gives {short_text(others[-1])}, which is not true or false"
            hint = f"say what is favorable, {outcome_hint(others[-1], short_text(others[-1]))}"
            raise VerifairError("outcome-not-two-valued", message, hint)

    def _call(
        self, method: str, matrix: Floats, is_valid: Callable[[NDArray[Any]], bool], wanted: str
    ) -> NDArray[Any]:
        """Return what a method of the model gives. `wanted` describes the results that `is_valid` accepts."""
        with reporting_model_errors(
            f"on {'real rows' if np.shares_memory(matrix, self.features.rows) else 'a query'}, {self.name}"
        ):
            found = np.asarray(self.model.call(method, self.features.columns(matrix)))
        if found.shape[:1] != (len(matrix),) or not is_valid(found):
            raise VerifairError(
                "bad-model",
                f"{self.name} gives the shape {found.shape} for {len(matrix):,} rows",
                f"it must give {wanted}",
            )
        if pd.isna(found).any():
            raise VerifairError(
                "bad-model", f"{self.name} gives NaN or None for some rows", "take those rows out of the data"
            )
        return found

    def _results(self, matrix: Floats) -> NDArray[Any]:
        """Return one prediction for each row. Of two probabilities, it is the second."""

        def is_valid(found: NDArray[Any]) -> bool:
            return found.shape[1:] in ((), (1,)) or (
                found.shape[1:] == (2,)
                and found.dtype.kind in "fiub"
                and np.allclose(found.sum(axis=1), 1, atol=1e-3)
            )

        found = self._call("predict", matrix, is_valid, "one result for each row, or two probabilities")
        return found.reshape(len(matrix), -1)[:, -1]

    def _class_probabilities(self, matrix: Floats) -> Floats:
        width = len(self.model.classes or ())
        return self._call(
            "predict_proba", matrix, lambda found: found.shape[1:] == (width,), "a probability for each class"
        )

    def _is_favorable(self, results: NDArray[Any], probabilities: Floats | None = None) -> Bools:
        if self._outcome is None:
            return results >= 0.5 if self._gives_probabilities else results == 1
        if probabilities is None:  # the condition is then evaluated once for each distinct result
            codes, distinct = pd.factorize(results)
            return np.asarray(np.take([self._meets_outcome(each, None) for each in distinct.tolist()], codes))
        return np.array(list(map(self._meets_outcome, results.tolist(), probabilities.tolist())))

    def _meets_outcome(self, result: object, probability: float | None) -> bool:
        assert self._outcome is not None
        return bool(checked_value(self._outcome, {"result": result, _PROBABILITY: probability}))

    def decisions(self, matrix: Floats) -> Bools:
        """Return whether each row gets the favorable outcome."""
        results = self._results(matrix)
        probabilities = self._class_probabilities(matrix)[:, 1] if self._reads_probability else None
        return self._is_favorable(results, probabilities)

    def probabilities(self, matrix: Floats) -> Floats:
        """Return what an explainer sees: each row's probability of the favorable outcome, or else 0 or 1."""
        if self.model.classes is None:
            return (self._results(matrix) if self._gives_probabilities else self.decisions(matrix)).astype(
                float
            )
        chosen = (
            [False, True] if self._reads_probability else self._is_favorable(np.array(self.model.classes))
        )
        return np.asarray(self._class_probabilities(matrix)[:, chosen].sum(axis=1))

    def probabilities_and_decisions(self, matrix: Floats) -> tuple[Floats, Bools]:
        """Return both, from one call where the model has only one method."""
        if self.model.classes is not None:
            return self.probabilities(matrix), self.decisions(matrix)
        results = self._results(matrix)
        decisions = self._is_favorable(results)
        return (results if self._gives_probabilities else decisions).astype(float), decisions
