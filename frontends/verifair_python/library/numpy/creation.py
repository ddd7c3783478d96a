"""The functions that make, reshape and join arrays."""

import math
import sys
from collections.abc import Callable
from typing import Any

from verifair.ir.terms.limits import check_count
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import NONE, Atom, Value, is_atom, items, options_of, walk
from verifair.runtime.errors import unsupported
from verifair.semantics.boxed_types import unboxed
from verifair.semantics.numpy_scalars import kind_of
from verifair_python.library.numpy import arrays, dtypes, text
from verifair_python.library.numpy.arrays import Array
from verifair_python.library.numpy.broadcasting import taken_over
from verifair_python.library.numpy.dtypes import real_numpy
from verifair_python.library.unneeded import ConcatenatorHandler
from verifair_python.objects.handlers import handles, unwrapped
from verifair_python.objects.iteration import RowCounts
from verifair_python.objects.kinds import Ignored, held
from verifair_python.objects.registry import Model, models, register_models
from verifair_python.objects.run import Run


def fixed_numbers(run: Run, value: Value, what: str) -> Any:
    """Return a number or a sequence of numbers as real ones, or refuse it if it depends on an input."""
    if (parts := arrays.fixed_items(run, value)) is not None:
        return tuple(fixed_numbers(run, part, what) for part in parts)
    if not (isinstance(number := unboxed(value), Term) and number.is_const and number.sort is not str):
        raise unsupported(f"{what} that is not fixed", "write it as a constant")
    return number.value


def _note_argument(run: Run, value: Value) -> None:
    """Record it if a single value goes where an array is usual. Callers may then pass an array of people."""
    run.probes.fits_arrays_too |= any(
        isinstance(each, Term) and not each.is_const for each in options_of(value)
    )


@models("numpy.asarray", "numpy.asanyarray")
def _asarray(run: Run, /, a: Value, dtype: Value = NONE) -> Value:
    wanted = dtypes.read_dtype(dtype)
    _note_argument(run, a)

    def convert(option: Value) -> Value:
        made = arrays.as_array(run, option, wanted)
        result = run.machine.cases(made, lambda each: arrays.settled(run, each))
        cells = options_of(unwrapped(option))
        if arrays.is_column(option) and any(wanted in (None, dtypes.dtype_of(cell)) for cell in cells):
            run.state(arrays.SharedColumns).objects += map(held, options_of(result, option))  # it is no copy
        return result

    return run.machine.cases(a, convert)


@models("numpy.array")
def _array(run: Run, values: Value, /, dtype: Value = NONE) -> Value:
    _note_argument(run, values)
    made = arrays.as_array(run, values, dtypes.read_dtype(dtype))
    return run.machine.cases(made, lambda option: copy(run, option))


@models("numpy.copy")
def copy(run: Run, /, a: Value) -> Value:
    return _rearranging(run, a, lambda positions: positions.copy("K"), keeps_people=True)


def astype(run: Run, a: Value, /, dtype: Value) -> Value:
    if cut := text.with_width(run, a, dtype):
        return arrays.as_array(run, cut)
    wanted = dtypes.read_dtype(dtype) or real_numpy().float64
    return arrays.with_arrays(run, [a], lambda array: arrays.converted(run, array, wanted))


def _rearranging(run: Run, value: Value, change: Callable[[Any], Any], keeps_people: bool = False) -> Value:
    """Return the array whose positions `change` gives."""

    def apply(array: Array) -> Value:
        positions = arrays.by_numpy(run, lambda: change(array.positions))
        if array.people and not keeps_people:
            # It must leave each person's cells in a row of their own, however many people there are.
            for count in (2, 3):
                many = real_numpy().indices((count, *array.shape[1:]))[0]
                try:
                    moved = change(many)
                except ValueError:
                    moved = many[:0]
                is_alike = moved.shape == (count, *positions.shape[1:]) and positions.shape[:1] == (1,)
                if not (is_alike and all((row == index).all() for index, row in enumerate(moved))):
                    raise arrays.other_rows("a shape that mixes the rows of several people")
        return arrays.viewed(run, array, positions)

    _note_argument(run, value)
    return arrays.with_arrays(run, [value], apply)


@models("numpy.reshape")
def reshape(run: Run, a: Value, /, *shape: Value) -> Value:
    sizes = [fixed_numbers(run, size, "a shape") for size in shape]
    return _rearranging(run, a, lambda positions: positions.reshape(*sizes))


def _without_options(name: str) -> Model:
    def change(positions: Any) -> Any:
        return positions.flatten() if name == "flatten" else getattr(real_numpy(), name)(positions)

    return lambda run, a, /: _rearranging(run, a, change)


@models("numpy.expand_dims")
def _expand_dims(run: Run, /, a: Value, axis: Value) -> Value:
    along = fixed_numbers(run, axis, "an axis")
    return _rearranging(run, a, lambda positions: real_numpy().expand_dims(positions, along))


def _joined(run: Run, parts: list[Value], join: Callable[[list[Any]], Any]) -> Value:
    """Return the array that `join` makes. It is run on positions in the parts' cells, laid end to end."""
    numpy, machine = real_numpy(), run.machine

    def apply(*given: Array) -> Value:
        starts = numpy.cumsum([0, *(array.size for array in given)])
        numbers = [
            arrays.numbered(array.positions) + start for array, start in zip(given, starts, strict=False)
        ]
        people = [array.people for array in given if array.people]
        if people:
            _check_joins_within_people(given, join)
            arrays.same_people(run, people)
        layout = arrays.by_numpy(run, lambda: join(numbers))
        dtype = dtypes.promoted(array.dtype for array in given)
        if kind_of(dtype) == "U" and any(array.dtype is not dtype for array in given):
            raise unsupported("joining arrays of text and of numbers", "convert them first, with `astype`")
        cells = [cell for array in given for cell in arrays.cells_of(machine, array)]
        ordered = [dtypes.as_dtype(machine, cells[index], dtype) for index in layout.ravel().tolist()]
        return arrays.new_array(run, ordered, dtype, layout, next(iter(people), None))

    return arrays.with_arrays(run, parts, apply)


def _check_joins_within_people(given: tuple[Array, ...], join: Callable[[list[Any]], Any]) -> None:
    """Refuse a join unless it puts each person's cells side by side. It is tried on two people."""
    try:
        pair = join([real_numpy().indices((2, *array.shape[1:]))[0] for array in given])
    except ValueError:
        pair = None
    is_by_row = pair is not None and pair.ndim == 2 and len(pair) == 2 and not pair[0].any() and pair[1].all()
    if not (is_by_row and all(array.people for array in given)):
        raise arrays.other_rows("joining arrays along the people")


def _parts(run: Run, value: Value) -> list[Value]:
    if (parts := arrays.fixed_items(run, value)) is None:
        raise unsupported("joining anything but a fixed list of arrays")
    return parts


def _stacking(name: str) -> Model:
    return lambda run, parts, /: _joined(run, _parts(run, parts), getattr(real_numpy(), name))


@handles("numpy.lib._index_tricks_impl.CClass", "numpy.lib.index_tricks.CClass")
class _ColumnStacker(ConcatenatorHandler):
    """`np.c_[a, b]`, which is `column_stack` for numbers in at most two dimensions."""

    def item(self, run: Run, value: Value, key: Value) -> Value | None:
        if getattr(key, "cls", None) is not tuple or any(held(part, Ignored) for part in walk(key)):
            return super().item(run, value, key)
        parts = _parts(run, key)
        # A bare number has a weak type here, and a text is a directive.
        if any(isinstance(option, Term) for option in options_of(*parts)):
            raise unsupported("a single value in `np.c_`", "use `np.column_stack`")
        return _joined(run, parts, lambda each: real_numpy().c_[tuple(each)])


def _joining(name: str) -> Model:
    def model(run: Run, parts: Value, /, axis: Value | None = None) -> Value:
        along = fixed_numbers(run, axis, "an axis") if axis else 0
        return _joined(run, _parts(run, parts), lambda each: getattr(real_numpy(), name)(each, along))

    return model


@models("numpy.append")
def _append(run: Run, /, arr: Value, values: Value, axis: Value | None = None) -> Value:
    along = fixed_numbers(run, axis, "an axis") if axis else None
    return _joined(run, [arr, values], lambda pair: real_numpy().append(*pair, along))


def _filled(run: Run, layout: Any, fill: Value, dtype: type | None, people: Value | None = None) -> Value:
    def apply(single: Array) -> Value:
        if single.ndim:
            raise unsupported("filling an array with anything but a single value")
        (cell,) = arrays.cells_of(run.machine, held(arrays.as_array(run, Atom(single), dtype)))
        made = arrays.new_array(run, [cell] * layout.size, dtype or single.dtype, layout, people)
        return arrays.settled(run, made)

    if dtype is not None and kind_of(dtype) == "U":  # the text would be cut to the array's width
        raise unsupported("filling an array of text", "use `dtype=object`")
    if dtype is not None and kind_of(dtype) in "iu":  # a Python int that does not fit raises
        fill = arrays.as_array(run, fill, dtype)
    return arrays.with_arrays(run, [fill], apply)


@models("numpy.full")
def _full(run: Run, /, shape: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    return _of_shape(run, shape, fill_value, dtypes.read_dtype(dtype))


def _of_shape(run: Run, shape: Value, fill: Value, dtype: type | None) -> Value:
    if people := run.state(RowCounts).columns.get(shape):
        return _filled(run, real_numpy().empty(1, bool), fill, dtype, people())
    sizes = fixed_numbers(run, shape, "a shape")
    check_count(math.prod(sizes) if isinstance(sizes, tuple) else sizes)
    return _filled(run, arrays.by_numpy(run, lambda: real_numpy().empty(sizes, bool)), fill, dtype)


@models("numpy.full_like")
def _full_like(run: Run, /, a: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    def apply(like: Array) -> Value:
        arrays.check_fit(run.machine, like)
        return _filled(run, like.positions, fill_value, dtypes.read_dtype(dtype) or like.dtype, like.people)

    _note_argument(run, a)
    own = taken_over(run, "full_like", a, fill_value) if is_atom(dtype, None) else None
    return own or arrays.with_arrays(run, [a], apply)


def _constant(number: int) -> Model:
    def model(run: Run, /, shape: Value, dtype: Value = NONE) -> Value:
        return _of_shape(
            run, shape, run.terms.const(number), dtypes.read_dtype(dtype) or real_numpy().float64
        )

    return model


def _constant_like(number: int) -> Model:
    return lambda run, /, a, dtype=NONE: _full_like(run, a, run.terms.const(number), dtype)


def _evenly_spaced(name: str) -> Model:
    def model(run: Run, /, *args: Value) -> Value:
        numbers = [fixed_numbers(run, each, f"an argument of `np.{name}`") for each in args]
        if not all(isinstance(each, Term) for each in args) or len(args) not in (1, 2, 3):
            raise unsupported(f"`np.{name}` with these arguments", "pass Python's numbers")
        if name == "linspace":
            check_count(numbers[2] if numbers[2:] else 0)
        else:
            start, stop, step = ([0, *numbers] if len(numbers) == 1 else numbers)[:2] + (numbers[2:] or [1])
            check_count(int(min(abs((stop - start) / step), sys.maxsize)) if step else sys.maxsize)
        return copy(run, run.heap.lift(arrays.by_numpy(run, lambda: getattr(real_numpy(), name)(*numbers))))

    return model


def shape_of(run: Run, a: Value, /) -> Value:
    def apply(array: Array) -> Value:
        sizes: list[Value] = [run.terms.const(size) for size in array.shape]
        if array.people:
            sizes[0] = arrays.count_people(run, array.people)
        return items(run.terms, tuple, sizes)

    return arrays.with_arrays(run, [a], apply)


@models("numpy.ndim")
def _ndim(run: Run, /, a: Value) -> Value:
    _note_argument(run, a)
    return arrays.with_arrays(run, [a], lambda array: run.terms.const(array.ndim))


@models("numpy.isscalar")
def _isscalar(run: Run, /, element: Value) -> Value:
    def apply(option: Value) -> Value:
        if not (held(option, Array) or arrays.is_column(option) or arrays.is_sequence(run, option)):
            dtypes.dtype_of(option)
        return run.terms.const(isinstance(unboxed(option), Term))

    _note_argument(run, element)
    return run.machine.cases(element, apply)


METHODS: dict[str, Model] = {
    "astype": astype,
    "copy": lambda run, a, /: _rearranging(run, a, lambda positions: positions.copy(), keeps_people=True),
    "reshape": reshape,
    **{name: _without_options(name) for name in ("ravel", "flatten", "squeeze", "transpose")},
}
_FUNCTIONS: dict[str, Model] = {
    **{
        name: _without_options(name) for name in ("ravel", "squeeze", "transpose", "atleast_1d", "atleast_2d")
    },
    **{name: _stacking(name) for name in ("hstack", "vstack", "column_stack")},
    **{name: _joining(name) for name in ("concatenate", "stack")},
    **{name: _evenly_spaced(name) for name in ("arange", "linspace")},
    "zeros": _constant(0),
    "ones": _constant(1),
    "zeros_like": _constant_like(0),
    "ones_like": _constant_like(1),
    "shape": shape_of,
}
register_models({f"numpy.{name}": model for name, model in _FUNCTIONS.items()})
