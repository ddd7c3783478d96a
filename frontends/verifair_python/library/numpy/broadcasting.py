"""Applies a function of single values to each place of arrays, lists and columns, with broadcasting."""

import functools
from collections.abc import Callable
from typing import Any

from verifair.ir.values.boxed import is_numpy
from verifair.ir.values.symbolic import NONE, Value, options_of, terms_in
from verifair.runtime.errors import unsupported
from verifair.semantics.boxed_types import each_unboxed
from verifair.semantics.numpy_scalars import kind_of
from verifair_python.library.numpy import arrays
from verifair_python.library.numpy.arrays import Array
from verifair_python.library.numpy.dtypes import real_numpy
from verifair_python.objects.handlers import ask_handlers, unwrapped
from verifair_python.objects.kinds import held
from verifair_python.objects.registry import Model
from verifair_python.objects.run import Run

OnCells = Callable[..., Value | None]


def broadcast(run: Run, operands: list[Value], function: OnCells, dtype: type | None = None) -> Value:
    """Return `function` of the operands at each place: a single value, an array or a column.

    A list counts as an array. A single value is passed on as it is, so a Python number stays one. Unless
    the result's `dtype` is given, the function must return NumPy scalars, and arrays of objects are refused.
    """

    def as_operand(option: Value) -> Value:
        return arrays.as_array(run, option) if arrays.is_sequence(run, option) else option

    def apply(chosen: list[Value]) -> Value:
        given = [array for each in chosen if (array := held(each, Array))]
        if dtype is None and any(kind_of(array.dtype) == "O" for array in given):
            raise unsupported("this operation on an array of objects", "convert it first, with `astype`")
        if any(array.ndim for array in given):
            return _on_arrays(run, chosen, function, dtype)
        single = [arrays.cells_of(run.machine, a)[0] if (a := held(each, Array)) else each for each in chosen]
        column = ask_handlers(single, lambda handler: handler.map(run, single, on_column))
        run.probes.fits_arrays_too |= not column and not all(
            t.is_const for each in single for t in terms_in(each)
        )
        return column or run.machine.all_cases(single, lambda cells: function(*cells))

    def on_column(*cells: Value) -> Value:
        result = function(*cells) or NONE
        return each_unboxed(run.machine, result) if arrays.is_text_cell(result) else result

    return run.machine.all_cases([run.machine.cases(each, as_operand) for each in operands], apply)


def _on_arrays(run: Run, operands: list[Value], function: OnCells, dtype: type | None) -> Value:
    numpy, machine = real_numpy(), run.machine
    given = [array for each in operands if (array := held(each, Array))]
    people = _common_people(run, operands, given)
    # Adding the positions gives the shape and the memory order of any elementwise result.
    layout = arrays.by_numpy(run, lambda: functools.reduce(numpy.add, (a.positions for a in given)))
    if not layout.size:
        raise unsupported("an operation on an empty array")

    def spread(operand: Value) -> list[Value]:
        if array := held(operand, Array):
            return arrays.cells_of(machine, array, numpy.broadcast_to(array.positions, layout.shape))
        return [unwrapped(operand)] * int(layout.size)

    run.step(layout.size)
    places = zip(*map(spread, operands), strict=True)
    results = [machine.all_cases(cells, lambda chosen: function(*chosen)) for cells in places]
    if dtype is not None:
        made: Value = arrays.new_array(run, results, dtype, layout, people)
    elif all(map(is_numpy, options_of(*results))):
        made = arrays.of_cells(run, results, layout, people)
    else:
        raise unsupported("this operation on an array")
    return machine.cases(made, lambda option: arrays.settled(run, option))


def _common_people(run: Run, operands: list[Value], given: list[Array]) -> Value | None:
    """Return a column of the people for whom the result has rows, or None if no operand has such rows.

    It refuses shapes that would line the people up with any axis but the first, or with a fixed length.
    """
    columns = [each for each in operands if arrays.is_column(each) and not held(each, Array)]
    everyone = [*columns, *(array.people for array in given if array.people)]
    if not everyone:
        return None
    ndim = max(array.ndim for array in given)
    for array in given:
        is_misaligned = array.ndim != ndim if array.people else array.ndim == ndim and array.shape[0] != 1
        if is_misaligned or (columns and ndim != 1):
            raise arrays.other_rows("broadcasting the people against another axis")
    return arrays.same_people(run, everyone)


def taken_over(run: Run, name: str, *args: Value) -> Value | None:
    """Return the result of a NumPy function if an argument's own type computes it, as pandas' types do."""
    return ask_handlers(args, lambda handler: handler.numpy_call(run, name, list(args)))


def ufunc(model: Model) -> Model:
    """Return the model extended from single values to arrays, lists and columns."""

    @functools.wraps(model)
    def call(run: Run, /, *args: Value, **keywords: Value) -> Value:
        def on_cells(*cells: Any) -> Value | None:
            return model(run, *cells[: len(args)], **dict(zip(keywords, cells[len(args) :], strict=True)))

        return broadcast(run, [*args, *keywords.values()], on_cells)

    return call
