"""Turns one call of a model into terms: its arguments, when it raises, and its outputs.

Each output is one opaque operator, whose meaning is the real model's method. If the model was lowered, the
operator also carries its scorer for the solvers.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verifair.ir.terms import ops
from verifair.ir.terms.arrays import Floats
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.lookups import lookup_term
from verifair.ir.terms.ops import Op
from verifair.ir.terms.ranges import ANY_FLOAT, Range
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import Value, is_atom, scalar_or_atom, type_of
from verifair.semantics import numbers
from verifair.semantics.equality import enum_as_scalar
from verifair.semantics.machine import Machine
from verifair.semantics.positions import pick
from verifair_models.model.columns import INPUT_LIMIT, ModelColumn
from verifair_models.model.model import Method, Model
from verifair_models.translation.batches import BatchRunner

# Up to so many categories, a value is compared with each. Solvers and searches learn the values of free text
# only from such comparisons, so there they are kept for longer.
_MAX_COMPARED = 256
_MAX_COMPARED_IN_TEXT = 2048


class CallTranslator:
    """Builds the terms for calls of one model.

    `in_rule` says that the user's code builds the row, so that a missing category may come in any form.
    """

    def __init__(self, model: Model, terms: Terms, in_rule: bool) -> None:
        self.model, self.terms, self.in_rule = model, terms, in_rule
        self.columns = model.arguments if model.lowered else model.columns
        self._batches = BatchRunner(model, self.columns, terms)

    def arguments(self, machine: Machine, row: Sequence[Value | None]) -> list[Term]:
        """Return the operators' arguments for a row, and have the machine raise where the model does.

        The row has a value for each column, or None for one that is dropped.
        """
        found = {
            column: machine.cases(value, functools.partial(self._argument, machine, column))
            for column, value in zip(self.model.columns, row, strict=True)
            if value is not None and column.kind != "dropped"
        }
        arguments: Any = [found[column] for column in self.columns]
        if self.model.lowered is None:
            machine.throw_if(self._apply("fails", bool, arguments, "predict", None), Exception)
        return list(arguments)

    def _argument(self, machine: Machine, column: ModelColumn, value: Value) -> Term:
        """Return one value as a double: the number itself, or the code of a category."""
        terms = self.terms
        value = enum_as_scalar(terms, value)
        if is_atom(value, None) and not self.in_rule and None not in column.categories:
            value = terms.const(math.nan)
        if column.kind == "category":
            return self._code(machine, column, value)
        if not isinstance(value, Term) or value.sort is str:
            machine.give_up(f"the model can get a `{type_of(value).__name__}` for the number `{column.name}`")
        value = numbers.as_int(terms, value)
        if self.model.lowered or self.in_rule:
            limit = (
                2**53 if self.in_rule and value.sort is int else INPUT_LIMIT
            )  # beyond it, NumPy may round twice
            ends = [
                numbers.less(terms, *pair, False)
                for pair in ((value, terms.const(-limit)), (terms.const(limit), value))
            ]
            machine.give_up_if(
                terms.or_(*ends),
                f"`{column.name}` can be beyond {limit:.0e} in size, where the model is not followed",
            )
        if value.sort is int:
            return terms.apply(ops.TO_FLOAT, value)
        if "missing" not in column.raises:
            return value
        is_missing = numbers.is_nan(terms, value)
        self._refuse(machine, column, "missing", is_missing)
        return terms.ite(is_missing, terms.const(0.0), value)

    def _code(self, machine: Machine, column: ModelColumn, value: Value) -> Term:
        """Return the code of a category, by comparing the value with each that the model knows."""
        terms, count = self.terms, len(column.categories)
        if not isinstance(value, Term):
            if not is_atom(value, None) or self.in_rule:
                machine.give_up(
                    f"the model can get a `{type_of(value).__name__}` for the category `{column.name}`"
                )
            return terms.const(float(column.categories.index(None)))
        alike = {
            code: c
            for code, c in enumerate(column.categories)
            if c is not None and isinstance(c, str) == (value.sort is str)
        }
        is_missing = numbers.is_nan(terms, value)
        if self.in_rule:
            machine.give_up_if(is_missing, f"the model can get NaN for the category `{column.name}`")
        if not alike:
            machine.give_up_if(
                terms.not_(is_missing),
                f"the model can get a `{value.sort.__name__}` for `{column.name}`,"
                " whose categories are of another type",
            )
        if column.holds_codes and value.sort is float:
            whole = terms.eq(value, terms.apply(ops.TO_FLOAT, terms.apply(ops.FLOOR, value)))
            machine.give_up_if(
                terms.not_(terms.or_(whole, is_missing)),
                f"the category code `{column.name}` can be a fraction",
            )
        elif value.sort is float:
            machine.give_up_if(
                numbers.is_infinite(terms, value), f"the category `{column.name}` can be infinite"
            )
        if len(alike) > _MAX_COMPARED and (value.range.choices or len(alike) > _MAX_COMPARED_IN_TEXT):
            return self._looked_up(machine, column, value, alike)
        options = [
            (
                terms.eq(value, c)
                if value.sort is str
                else numbers.equal_numbers(terms, value, terms.const(c)),
                code,
            )
            for code, c in alike.items()
        ]
        options = [
            (guard, code) for guard, code in [*options, (is_missing, count + 1)] if guard is not terms.false
        ]
        is_other = terms.not_(terms.or_(*(guard for guard, _ in options)))
        if _is_covered(value, list(alike.values())):
            is_other = terms.false
        self._refuse_specials(machine, column, is_missing, is_other)
        usable = set(column.usable_codes())
        options = [
            (guard, code)
            for guard, code in [*options, (is_other, count)]
            if guard is not terms.false and code in usable
        ]
        code: Any = pick(
            terms, [(guard, terms.const(float(code))) for guard, code in options or [(terms.true, 0)]]
        )
        assert isinstance(code, Term)
        return code

    def _looked_up(self, machine: Machine, column: ModelColumn, value: Term, alike: dict[int, Any]) -> Term:
        """Return the code as one operator, since thousands of comparisons would slow every step."""
        terms, count = self.terms, len(column.categories)
        codes = {(category,): terms.const(float(code)) for code, category in alike.items()}
        code = lookup_term(terms, codes, terms.const(float(count)), [value])
        is_missing = numbers.is_nan(terms, value)
        is_other = terms.and_(terms.eq(code, float(count)), terms.not_(is_missing))
        if _is_covered(value, list(alike.values())):
            is_other = terms.false
        self._refuse_specials(machine, column, is_missing, is_other)
        specials = {"missing": is_missing, "other": is_other}
        code = terms.ite(is_missing, terms.const(count + 1.0), code)
        return terms.ite(terms.or_(*(specials[kind] for kind in column.raises)), terms.const(0.0), code)

    def _refuse_specials(
        self, machine: Machine, column: ModelColumn, is_missing: Term, is_other: Term
    ) -> None:
        if self.model.lowered is None:
            machine.give_up_if(is_other, f"`{column.name}` can be a value that is not listed")
        self._refuse(machine, column, "missing", is_missing)
        self._refuse(machine, column, "other", is_other)

    def _refuse(self, machine: Machine, column: ModelColumn, kind: str, condition: Term) -> None:
        """Have the machine raise under the condition, if the model raises for this kind of value."""
        if (exception := column.raises.get(kind)) is None:
            return
        # With two classes of exception, which one a person gets would depend on the order of the checks.
        if (
            len({raised for other in self.model.columns for raised in other.raises.values()}) > 1
            and exception is not ValueError
        ):
            machine.give_up_if(
                condition, f"the model raises {exception.__name__} for some values of `{column.name}`"
            )
        else:
            machine.throw_if(condition, exception)

    def prediction(self, arguments: list[Term]) -> Value:
        """Return what `predict` gives: a label, or the amount of a regression."""
        terms, classes = self.terms, self.model.classes
        index = self.output("predict", 0, arguments)
        if classes is None:
            return index
        return pick(
            terms,
            [(terms.le(index, place), scalar_or_atom(terms, label)) for place, label in enumerate(classes)],
        )

    def output(self, method: Method, index: int, arguments: list[Term]) -> Term:
        """Return one of the numbers that a method gives, with a class as its position."""
        is_class = method == "predict" and self.model.classes is not None
        return self._apply(f"{method}[{index}]", int if is_class else float, arguments, method, index)

    def _apply(self, name: str, sort: type, arguments: list[Term], method: Method, index: int | None) -> Term:
        """Return one output of a method as a term, or without an index, whether the method raises."""
        model = self.model

        def kernel(*columns: Floats) -> NDArray[Any]:
            if index is None:
                return self._batches.outputs(method, columns)[1]
            return self._batches.values(method, columns)[:, index]

        def meaning(*values: float) -> Any:
            return sort(kernel(*(np.array([value]) for value in values))[0])

        def bounds(*ranges: Range) -> Range:
            if sort is int:
                return Range(0, len(model.classes or ()) - 1)
            if model.lowered is None or (model.links.predict == "exp" and method == "predict"):
                return ANY_FLOAT if model.lowered is None else Range(0.0, math.inf)
            return Range(0.0, 1.0) if method == "predict_proba" else Range(-1e300, 1e300)

        def make() -> Op:
            takes = (float,) * len(arguments)
            return Op(
                f"{model.name}.{name}",
                sort,
                meaning,
                takes,
                opaque=True,
                bounds=bounds,
                kernel=kernel,
                model=model.output(method, index or 0),
            )

        return (
            self.terms.apply(self.terms.opaque((self, name), make), *arguments)
            if arguments
            else self.terms.const(meaning())
        )


def _is_covered(value: Term, categories: list[Any]) -> bool:
    """Return whether each value that the term can have is NaN or one of the categories."""
    choices = value.range.choices
    known = set(categories)
    return choices is not None and all(choice != choice or choice in known for choice in choices)
