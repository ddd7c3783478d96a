"""Follows the columns of a model through its formula, to the columns of the design matrix.

The real patsy gives each value. What is read here is which columns a term depends on, that it reads no other
row, and sure bounds on it.
"""

import ast
import functools
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from verifair.ir.terms.arrays import Floats
from verifair.ir.terms.ranges import ANY_FLOAT, Range
from verifair_models.libraries.statsmodels.expressions import Bounds, Expression, ExpressionReader, product
from verifair_models.libraries.statsmodels.results import Statsmodels
from verifair_models.lowering.features import Feature, Preprocessing, mark_encoded
from verifair_models.model.columns import NotFollowed, to_python
from verifair_models.model.model import Unsupported
from verifair_models.model.objects import package_of


class FormulaStep:
    """The step that makes the design matrix, without its intercept."""

    def __init__(self, model: Statsmodels) -> None:
        self.model, self.feature_names_in_ = model, model.feature_names_in_

    def transform(self, table: Any) -> Floats:
        import patsy

        keeping = patsy.NAAction(NA_types=[])  # or else it would drop the rows in which a term is NaN
        (matrix,) = patsy.build_design_matrices([self.model.specification], table, keeping)
        return np.delete(np.asarray(matrix, float), self.model.intercepts, axis=1)


class _Part(NamedTuple):
    """One of the numbers whose product is a column of the design."""

    columns: tuple[str, ...]
    bounds: Bounds
    is_column: bool = False  # whether it is a column as it is


def follow_formula(step: FormulaStep, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    """Return a feature for each column of the design but the intercept."""
    design, frame = step.model.specification, getattr(step.model.results.model.data, "frame", None)
    if design is None or package_of(design) != "patsy" or frame is None:
        raise Unsupported("a formula that patsy has not parsed, or whose data was removed,")
    by_name = dict(zip(step.feature_names_in_, features, strict=True))
    types = {name: frame[name].dtype for name in by_name}
    factors = {
        factor: ExpressionReader(types, facts.state).read(
            ast.parse(facts.state["eval_code"].strip(), mode="eval").body
        )
        for factor, facts in design.factor_infos.items()
    }
    levels = {name: frame[name].dropna().unique() for name, dtype in types.items() if dtype.kind in "ObUST"}
    coded = {
        expression.columns[0]: known
        for factor, expression in factors.items()
        if (known := design.factor_infos[factor].categories) is not None and expression.is_column
    }
    levels |= coded
    read = {name for expression in factors.values() for name in expression.columns}
    for name in read:
        column = by_name[name].column
        column.raises["missing"] = NotFollowed  # the prediction is then NaN
        if name in levels:
            values = list(map(to_python, levels[name]))
            numbers = [float(value) for value in values if isinstance(value, int | float)] or [0.0]
            # Texts are only compared and looked up, so nothing reads their span.
            by_name[name] = mark_encoded(by_name[name], values, Range(min(numbers), max(numbers)))
            if name not in coded:  # patsy then takes any text, and the formula may name that one
                column.raises["other"] = NotFollowed
    if not (factors and all(expression.columns for expression in factors.values())):
        raise Unsupported("a formula with a term that reads no column")
    return [_feature(parts, by_name, walk) for parts in _design_columns(design, factors) if parts]


def _design_columns(design: Any, factors: Mapping[Any, Expression]) -> Iterator[tuple[_Part, ...]]:
    """Yield the parts of each column. In an interaction, the first factor changes fastest."""
    for subterm in itertools.chain.from_iterable(design.term_codings.values()):
        options = []
        for factor in subterm.factors:
            expression, facts = factors[factor], design.factor_infos[factor]
            if facts.categories is None:
                options.append([_Part(expression.columns, expression.bounds, expression.is_column)])
            elif expression.is_column or (expression.is_condition and facts.categories == (False, True)):
                contrasts = subterm.contrast_matrices[factor].matrix.T.tolist()
                options.append([_Part(expression.columns, _contrast(expression, each)) for each in contrasts])
            else:
                raise Unsupported(f"the categorical term {factor.name()}")
        yield from itertools.product(*reversed(options))


def _contrast(expression: Expression, values: list[float]) -> Bounds:
    """Return the bounds on a number that has one of these values for each level of a factor."""

    def bounds(ranges: Mapping[str, Range]) -> Range:
        possible = values
        if not expression.is_column:
            if not (truth := expression.bounds(ranges)).bounded:
                return ANY_FLOAT
            possible = values[int(truth.lo) : int(truth.hi) + 1]
        return Range(min(possible), max(possible))

    return bounds


def _feature(parts: tuple[_Part, ...], by_name: Mapping[str, Feature], walk: Preprocessing) -> Feature:
    names = list(dict.fromkeys(name for part in parts for name in part.columns))
    if len(parts) == 1 and parts[0].is_column:
        return by_name[names[0]]

    def enclose(given: list[Range], is_single: bool) -> Range:
        ranges = dict(zip(names, given, strict=True))
        factors: list[Range] = [part.bounds(ranges) for part in reversed(parts)]
        return functools.reduce(product, factors)

    return walk.compute([by_name[name] for name in names], enclose)
