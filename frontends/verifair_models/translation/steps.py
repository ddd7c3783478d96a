"""Turns the steps that a scorer could not absorb into terms: comparisons for bins, and else operators.

Such an operator means what the real steps give. The solvers know that equal arguments give equal results, and
they know sure bounds. So a proof holds for any function within those bounds, and needs no step to be exactly
monotone.
"""

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from verifair.ir.models.output import Output
from verifair.ir.terms import ops
from verifair.ir.terms.arrays import Bools, Floats
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.curves import Curve
from verifair.ir.terms.ops import Op
from verifair.ir.terms.ranges import Range
from verifair.ir.terms.term import Term
from verifair.runtime.errors import VerifairError, first_line
from verifair.runtime.host import muted
from verifair.semantics import numbers
from verifair.semantics.machine import Machine
from verifair_models.lowering.features import LARGEST_FEATURE
from verifair_models.model.columns import Cells, ModelColumn, NotFollowed
from verifair_models.model.derived import BinnedColumn, ColumnGroup, ComputedColumn
from verifair_models.model.model import Model

_Outputs = tuple[Floats, Bools]  # the computed columns of each row, and whether the model raised on it
_CACHED_ROWS = 4096


class StepTranslator:
    """Builds the terms for the derived columns of one model."""

    def __init__(self, model: Model, terms: Terms) -> None:
        self._model, self._terms = model, terms
        self._computed = [column for column in model.derived if isinstance(column, ComputedColumn)]
        self._runners: dict[tuple[ModelColumn, ...], _StepRunner] = {}

    def arguments(
        self, machine: Machine, wanted: Sequence[ModelColumn], given: Mapping[ModelColumn, Term]
    ) -> list[Term]:
        """Return a term for each wanted column, and have the machine raise where the steps do."""
        found = dict(given)
        for group in self._model.groups:
            own = [c for c in wanted if isinstance(c, ComputedColumn) and c.inputs[0] in group.columns]
            found |= self._group(machine, group, own, given)
        for bins in (column for column in wanted if isinstance(column, BinnedColumn)):
            found[bins] = self._bin(bins, given[bins.inputs[0]])
        return [found[column] for column in wanted]

    def _bin(self, bins: BinnedColumn, value: Term) -> Term:
        terms = self._terms

        def among(first: int, last: int) -> Term:
            if first == last:
                return terms.const(float(first))
            middle = (first + last) // 2
            is_low = terms.apply(ops.FLE, value, terms.const(bins.edges[middle]))
            return terms.ite(is_low, among(first, middle), among(middle + 1, last))

        code = among(0, len(bins.edges))
        if "missing" in bins.raises:  # the model has raised
            return code
        return terms.ite(numbers.is_nan(terms, value), terms.const(len(bins.categories) + 1.0), code)

    def _group(
        self,
        machine: Machine,
        group: ColumnGroup,
        own: list[ComputedColumn],
        given: Mapping[ModelColumn, Term],
    ) -> dict[ModelColumn, Term]:
        """Return the terms for the computed columns of one group."""
        # One feature is computed with plain numbers in the other columns, so those must be safe too.
        ranges = {
            column: Range(min(own.lo, column.plain), max(own.hi, column.plain), _may_be_nan(column, own))
            for column in group.columns
            for own in [given[column].range]
        }
        if group.is_safe(ranges):
            return {column: self._bounded(column, [given[c] for c in column.inputs]) for column in own}
        arguments, runner = [given[column] for column in group.columns], self._runner(group.columns)
        fails = self._apply("fails", bool, runner, lambda out: out[1], arguments)
        if _passes_nan_on(self._computed):
            names = ", ".join(f"`{column.name}`" for column in group.columns)
            machine.give_up_if(fails, f"a feature of {names} can be NaN or infinite, which is not followed")
        else:
            machine.throw_if(fails, ValueError)
        return {column: self._value(column, runner, arguments) for column in own}

    def _bounded(self, column: ComputedColumn, arguments: list[Term]) -> Term:
        """Return the term for a feature whose steps cannot raise on these arguments."""
        terms, runner = self._terms, self._runner(column.inputs)

        def bounds(*ranges: Range) -> Range:
            given = zip(column.inputs, ranges, strict=True)
            lo, hi, nan, _ = column.enclose({c: each._replace(nan=_may_be_nan(c, each)) for c, each in given})
            return Range(
                max(lo, -column.limit), min(hi, column.limit), nan and "missing" not in column.raises
            )

        if bounds(*(argument.range for argument in arguments)) == Range(0.0, 0.0):
            return terms.const(0.0)  # no scorer tells the two zeros apart
        if len(arguments) > 1 or not column.is_exact or column.inputs[0].kind != "number":
            return self._value(column, runner, arguments, bounds)
        # A curve has no place for a missing value, so that case stands apart.
        is_missing = (
            numbers.is_nan(terms, arguments[0])
            if _may_be_nan(column.inputs[0], arguments[0].range)
            else terms.false
        )
        number = terms.ite(is_missing, terms.const(column.inputs[0].plain), arguments[0])
        curve = _BoundedCurve(column.name, lambda x: bounds(Range(x, x)).lo, gap=1e300, bounds=bounds)
        value = self._value(column, runner, [number], bounds, curve)
        if is_missing is terms.false:
            return value
        return terms.ite(is_missing, self._value(column, runner, [terms.const(math.nan)]), value)

    def _value(
        self,
        column: ComputedColumn,
        runner: "_StepRunner",
        arguments: list[Term],
        bounds: Callable[..., Range] | None = None,
        curve: Curve | None = None,
    ) -> Term:
        place, anything = (
            self._computed.index(column),
            Range(-column.limit, column.limit, "missing" not in column.raises),
        )
        return self._apply(
            f"{column.name}{'' if bounds else ' or anything'}",
            float,
            runner,
            lambda out: out[0][:, place],
            arguments,
            bounds=bounds or (lambda *ranges: anything),
            curve=curve,
            rounds_by_batch=not column.is_exact,
            # As with the output of a model, nothing then takes a value from one batch for that of a row.
            model=None if column.is_exact else Output(None, "other"),
        )

    def _apply(
        self,
        name: str,
        sort: type,
        runner: "_StepRunner",
        pick: Callable[[_Outputs], Any],
        arguments: list[Term],
        **known: Any,
    ) -> Term:
        """Return the term for one part of what the steps give. `known` are further fields of its operator."""

        def kernel(*columns: Floats) -> Any:
            return pick(runner.outputs(columns))

        def meaning(*values: float) -> Any:
            return sort(pick(runner.one(tuple(map(float.hex, values))))[0])

        def make() -> Op:
            label, takes = f"{self._model.name}.{name}", (float,) * len(arguments)
            return Op(label, sort, meaning, takes, opaque=True, kernel=kernel, **known)

        return self._terms.apply(self._terms.opaque((runner, name), make), *arguments)

    def _runner(self, columns: tuple[ModelColumn, ...]) -> "_StepRunner":
        if columns not in self._runners:
            self._runners[columns] = _StepRunner(self._model, columns, self._computed, self._terms)
        return self._runners[columns]


def _passes_nan_on(computed: list[ComputedColumn]) -> bool:
    """Return whether the estimator computes with a feature that is no number, as its scorer cannot."""
    return any(column.raises.get("missing") is NotFollowed for column in computed)


def _may_be_nan(column: ModelColumn, given: Range) -> bool:
    """Return whether an argument may be NaN. Where the model refuses that, a plain number has replaced it."""
    return given.nan and "missing" not in column.raises


@dataclass(frozen=True, kw_only=True)
class _BoundedCurve(Curve):
    """A function of one number that is known only by its bounds. Its gap is too wide to claim any order."""

    bounds: Callable[[Range], Range]

    def between(self, lo: Any, hi: Any) -> tuple[float, float]:
        return self.bounds(Range(lo, hi))[:2]


class _StepRunner:
    """Runs the real steps on values for some columns, with plain values in all others."""

    def __init__(
        self, model: Model, columns: tuple[ModelColumn, ...], computed: list[ComputedColumn], terms: Terms
    ) -> None:
        self._model, self._columns, self._computed, self._terms = model, columns, computed, terms
        self._latest: tuple[Sequence[Floats], _Outputs] | None = None
        self.one = functools.lru_cache(_CACHED_ROWS)(self._one)

    def _one(self, row: tuple[str, ...]) -> _Outputs:
        """Return the outputs for one row, which is in hexadecimal so that NaN and the zeros make keys."""
        return self._attempt([np.array([float.fromhex(value)]) for value in row])

    def outputs(self, arguments: Sequence[Floats]) -> _Outputs:
        """Return the outputs for a batch. Terms that are evaluated on one batch share one run."""
        if not (self._latest and all(map(operator.is_, self._latest[0], arguments))):
            self._latest = arguments, self._attempt(list(np.broadcast_arrays(*map(np.atleast_1d, arguments))))
        return self._latest[1]

    def _attempt(self, arguments: list[Floats]) -> _Outputs:
        """Run the steps, and if they raise, run each half, down to the rows that are to blame."""
        model, rows = self._model, len(arguments[0])
        self._terms.deadline.check()
        if rows <= (model.rows_at_once or rows):
            try:
                return self._run(model.decode_arguments(self._columns, arguments))
            except ValueError:
                if rows == 1:
                    return np.zeros((1, len(self._computed))), np.ones(1, bool)
            except (TypeError, ArithmeticError, LookupError) as error:
                message = (
                    f"the steps of {model.name} fail on the rows that they are given: {first_line(error)}"
                )
                raise VerifairError("bad-model", message, "check the columns' names and types") from None
        bits = np.column_stack(arguments).astype(float).view(np.int64)  # so that NaN and the zeros make keys
        _, first, places = np.unique(bits, axis=0, return_index=True, return_inverse=True)
        if len(first) < rows:  # each row that raises costs a call, so its copies share one
            values, failed = self._attempt([values[first] for values in arguments])
            return values[places.ravel()], failed[places.ravel()]
        spans = slice(rows // 2), slice(rows // 2, None)
        halves = [self._attempt([values[span] for values in arguments]) for span in spans]
        values, failed = map(np.concatenate, zip(*halves, strict=True))
        return values, failed

    def _run(self, cells: list[Cells]) -> _Outputs:
        with muted():
            values = self._model.compute(cells)
        # The estimator may refuse NaN, an infinity or a huge number. It is asked once for each such pattern.
        odd, failed = np.where(np.abs(values) < LARGEST_FEATURE, 0.0, values), np.zeros(len(values), bool)
        verdicts: dict[bytes, bool] = {}
        for row in np.flatnonzero((odd != 0).any(axis=1)).tolist():
            if (key := odd[row].tobytes()) not in verdicts:
                verdicts[key] = _passes_nan_on(self._computed) or self._raises(
                    [each[row : row + 1] for each in cells]
                )
            failed[row] = verdicts[key]
        for column, own in zip(self._computed, values.T, strict=True):
            np.clip(own, -column.limit, column.limit, out=own)
            if "missing" in column.raises:
                own[np.isnan(own)] = 0.0
        return values, failed

    def _raises(self, cells: list[Cells]) -> bool:
        self._terms.deadline.check()
        try:
            self._model.call("predict", cells)
        except ValueError:
            return True
        return False
