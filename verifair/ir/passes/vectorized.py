"""Evaluates a term on many inputs at once, with exactly the results of `evaluate`.

Integers are int64 only where they cannot wrap, and Python objects elsewhere. NumPy computes only what
IEEE 754 fixes to the last bit; every other operator runs its own definition, element by element.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from verifair.ir.terms import ops
from verifair.ir.terms.limits import EXACT_INTEGERS, FITS_INT64
from verifair.ir.terms.ops import Op, Scalar
from verifair.ir.terms.term import Term, cone
from verifair.runtime.deadline import Deadline

Column: TypeAlias = NDArray[Any]


def column(values: Iterable[Scalar], sort: type) -> Column:
    """Return values of one sort as an array. Strings and very large integers stay Python objects."""
    listed: list[Any] = list(values)
    if sort is int and all(-FITS_INT64 < value < FITS_INT64 for value in listed):
        return np.array(listed, dtype=np.int64)
    return np.array(listed, dtype=sort if sort in (bool, float) else object)


def evaluate_columns(root: Term, columns: Mapping[Term, Column], deadline: Deadline) -> Column:
    """Return the root's value in each row. The result has one element if it reads no variable."""
    return evaluate_all([root], columns, deadline)[0]


def evaluate_all(roots: list[Term], columns: Mapping[Term, Column], deadline: Deadline) -> list[Column]:
    """Return a column for each root. Other columns are freed after their last use."""
    order = cone(roots)
    last_use = {argument: term for term in order for argument in term.args} | dict.fromkeys(roots)
    values = dict(columns)
    with np.errstate(all="ignore"):
        for term in order:
            if term.is_const:
                values[term] = column([term.value], term.sort)
            elif term.args:
                deadline.check()
                values[term] = _apply(term, [values[argument] for argument in term.args])
                for argument in set(term.args):
                    if last_use[argument] is term:
                        del values[argument]
    return [values[root] for root in roots]


def _apply(term: Term, args: list[Column]) -> Column:
    if term.op.kernel:
        computed: Column = term.op.kernel(*args)
        return computed
    kernel = _KERNELS.get(term.op)
    if kernel and (term.op in (ops.ITE, ops.EQ, ops.LE) or _fits(term, args)):
        return kernel(*args)
    rows = zip(*(argument.tolist() for argument in np.broadcast_arrays(*args)), strict=True)
    # Rows repeat, and such an operator is slow. Floats that are equal can still differ, as the zeros do.
    is_reusable = term.op.opaque and all(argument.sort is not float for argument in term.args)
    meaning = functools.cache(term.op.meaning) if is_reusable else term.op.meaning
    return column(itertools.starmap(meaning, rows), term.sort)


def _fits(term: Term, args: list[Column]) -> bool:
    """Return whether machine integers hold the arguments and the result."""
    if any(argument.dtype == object for argument in args):
        return False
    if term.op in (ops.ADD, ops.MUL):
        # Partial sums may wrap: the total is still right modulo 2**64, so it is right if it fits.
        if term.range.magnitude < FITS_INT64:
            return True
        sizes = [int(np.abs(argument).max()) for argument in args]
        return (sum(sizes) if term.op is ops.ADD else math.prod(sizes)) < FITS_INT64
    if term.op in (ops.FLOOR, ops.ROUND):
        return bool((np.abs(args[0]) < FITS_INT64).all())
    if term.op is ops.RATIO:
        return all(int(np.abs(argument).max()) <= EXACT_INTEGERS for argument in args)
    return True


def _zero_on_zero(divide: Callable[[Column, Column], Column]) -> Callable[[Column, Column], Column]:
    def kernel(left: Column, right: Column) -> Column:
        quotient = divide(left, right)
        return np.where(right == 0, quotient.dtype.type(0), quotient)

    return kernel


_KERNELS: dict[Op, Callable[..., Column]] = {
    ops.ITE: np.where,
    ops.EQ: np.equal,
    ops.NOT: np.logical_not,
    ops.AND: np.logical_and,
    ops.OR: np.logical_or,
    ops.ADD: lambda *numbers: functools.reduce(np.add, numbers),
    ops.MUL: np.multiply,
    ops.FLOORDIV: _zero_on_zero(np.floor_divide),
    ops.MOD: _zero_on_zero(np.remainder),
    ops.BITAND: np.bitwise_and,
    ops.LE: np.less_equal,
    ops.TO_FLOAT: lambda number: number.astype(np.float64),
    ops.RATIO: _zero_on_zero(np.true_divide),
    ops.FLOOR: lambda number: np.floor(number).astype(np.int64),
    ops.ROUND: lambda number: np.rint(number).astype(np.int64),
    ops.FADD: np.add,
    ops.FMUL: np.multiply,
    ops.FDIV: _zero_on_zero(np.true_divide),
    ops.FNEG: np.negative,
    ops.FABS: np.abs,
    ops.FSQRT: lambda number: np.where(number < 0, 0.0, np.sqrt(number)),
    ops.FLT: np.less,
    ops.FLE: np.less_equal,
    ops.IS_NAN: np.isnan,
}


def grid(domains: Mapping[Term, Any], terms: int) -> Iterator[tuple[dict[Term, Column], dict[Term, Column]]]:
    """Yield every combination of the variables' values in batches, as columns of values and of their indexes.

    `terms` is the size of what will be evaluated on a batch, which bounds its memory.
    """
    listed = {v: column(values, v.sort) for v, values in domains.items() if not isinstance(values, range)}
    total = math.prod(map(len, domains.values()))
    batch = max(1024, min(65_536, 4_000_000 // terms))
    for start in range(0, total, batch):
        rest = np.arange(start, min(total, start + batch), dtype=np.int64)
        columns, indexes = {}, {}
        for variable, values in domains.items():
            rest, index = np.divmod(rest, len(values))
            indexes[variable] = index
            if variable in listed:
                columns[variable] = listed[variable][index]
            else:
                fits = variable.range.magnitude < FITS_INT64
                columns[variable] = (index if fits else index.astype(object)) + values.start
        yield columns, indexes
