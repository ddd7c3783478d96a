"""Gives the fitted results of statsmodels the methods of an estimator."""

import re
from typing import Any

import numpy as np

from verifair.ir.terms.arrays import Floats
from verifair_models.model.columns import to_python
from verifair_models.model.user_context import UserContext


def _design_names(results: Any) -> list[str] | None:
    """Return the names of the design's columns, unless it was an array or `remove_data` has lost them."""
    data, names = results.model.data, list(getattr(results.params, "index", ()))
    if not names and type(data).__name__ != "ModelData":  # some results, as of ridge, have a bare array
        names = list(data.xnames or ())
    return names if names and isinstance(names[0], str) else None


class Statsmodels:
    """Fitted results of statsmodels as an estimator. Without a formula, they take columns by position."""

    def __init__(self, results: Any, user: UserContext) -> None:
        self.results, model = results, results.model
        self.categories: dict[str, list[Any]] = {}
        self.design: list[str] | None = None  # the names of its columns, for a model without a formula
        if formula := getattr(model, "formula", None):
            self._read_formula(str(formula), model.data, user)
            return
        # Parameters such as a dispersion come after the columns.
        count, stored = len(results.params) - getattr(model, "k_extra", 0), _design_names(results)
        has_names, constant = stored is not None, model.data.const_idx
        self.design = [str(name) for name in stored or range(count)][:count]
        name = None if constant is None else self.design[int(constant)]
        is_filled = not has_names or str(name).casefold() in ("const", "intercept")
        # statsmodels takes any column that never varies for the constant, such as a year.
        if is_filled and name is not None and model.exog is not None:
            is_filled = model.exog[0, int(constant)] == 1
        self.constant = name if is_filled else None
        names = [name for name in self.design if name != self.constant]
        self.n_features_in_ = len(names)
        if has_names:
            self.feature_names_in_ = names

    def _read_formula(self, formula: str, data: Any, user: UserContext) -> None:
        """Note the columns that a formula names, and the categories of those that it takes as they are."""
        frame = getattr(data, "frame", None)
        terms = formula.partition("~")[2]
        candidates = user.columns or [] if frame is None else list(map(str, frame))
        self.feature_names_in_ = [
            name for name in candidates if re.search(rf"(?<![\w.]){re.escape(name)}(?![\w(])", terms)
        ]
        self.specification = getattr(data, "model_spec", None) or getattr(data, "design_info", None)
        columns = getattr(self.specification, "column_names", ())
        self.intercepts = [place for place, name in enumerate(columns) if name == "Intercept"]
        for factor, facts in getattr(self.specification, "factor_infos", {}).items():
            plain_column = re.fullmatch(r"(\w+)|C\((\w+)(,.*)?\)", factor.name())
            if plain_column and facts.categories:
                self.categories[plain_column[1] or plain_column[2]] = list(map(to_python, facts.categories))

    def predict(self, table: Any) -> Floats:
        if self.design is None:
            return np.asarray(self.results.predict(table))
        matrix = np.asarray(table, float)
        if self.constant is not None:
            matrix = np.insert(matrix, self.design.index(self.constant), 1.0, axis=1)
        return np.asarray(self.results.predict(matrix))
