"""How an array behaves under Python's operations, and how a real array becomes a symbolic one."""

import functools
from collections.abc import Callable
from typing import Any, cast

from verifair.ir.program.interface import Container
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import NONE, Atom, Items, Value, items, options_of
from verifair.runtime.errors import unsupported
from verifair.semantics.boxed_types import each_unboxed, unboxed
from verifair.semantics.machine import Cell
from verifair_python.library.builtins import formatting
from verifair_python.library.numpy import (
    arrays,
    creation,
    dtypes,
    functions,
    indexing,
    operators,
    products,
    reductions,
    selection,
)
from verifair_python.library.numpy.arrays import Array
from verifair_python.library.numpy.broadcasting import broadcast
from verifair_python.library.numpy.dtypes import real_numpy
from verifair_python.objects.handlers import TypeHandler, handler_of, handles
from verifair_python.objects.heap import Heap
from verifair_python.objects.kinds import ModeledMethod, held
from verifair_python.objects.registry import SUBSET_HINT, Model, call_model
from verifair_python.objects.run import Run
from verifair_python.objects.unknown_texts import text_of


def _nested(cells: list[Value], shape: tuple[int, ...], make: Callable[[list[Value]], Value]) -> Value:
    """Return the cells as nested lists of this shape, each of which `make` builds."""
    if not shape:
        return cells[0]
    width = len(cells) // max(shape[0], 1)
    return make([_nested(cells[row * width : (row + 1) * width], shape[1:], make) for row in range(shape[0])])


def _of_fixed_length(value: Value, what: str) -> Array:
    """Return the array, or refuse the operation if it has a row for each person."""
    array: Array = held(value)
    if array.people:
        raise arrays.other_rows(f"{what} of an array with a row for each person")
    return array


def _python_cells(run: Run, array: Array) -> list[Value]:
    cells = arrays.cells_of(run.machine, array)
    return cells if array.dtype is real_numpy().object_ else [each_unboxed(run.machine, c) for c in cells]


def _tolist(run: Run, value: Value, /) -> Value:
    array = _of_fixed_length(value, "`tolist`")
    return _nested(
        _python_cells(run, array), array.shape, lambda row: run.heap.new(items(run.terms, list, row))
    )


def _item(run: Run, value: Value, index: Value | None = None, /) -> Value:
    cells = _python_cells(run, _of_fixed_length(value, "`item`"))
    if index is not None:
        return run.get_item(items(run.terms, tuple, cells), index)
    return cells[0] if len(cells) == 1 else run.machine.throw(ValueError)


def _clip(run: Run, value: Value, /, min: Value = NONE, max: Value = NONE) -> Value | None:
    return functions.MODELS["clip"](run, value, min, max)


_METHODS: dict[str, Model] = {
    **creation.METHODS,
    **reductions.METHODS,
    "tolist": _tolist,
    "item": _item,
    "clip": _clip,
    "round": functions.MODELS["round"],
    "searchsorted": selection.searchsorted,
    "dot": lambda run, a, b, /: products.product(run, "dot", a, b),
}


@handles("numpy.ndarray")
class _RealArrayHandler(TypeHandler):
    def lift(self, heap: Heap, real: Any) -> Value | None:
        is_plain = type(real) is real_numpy().ndarray  # a subclass, such as a masked array, differs
        if not (is_plain and dtypes.is_modeled(real.dtype)):
            return None
        heap.escapes.check_whole(real)
        positions = arrays.numbered(real)
        if not real.flags.forc:  # its gaps decide how BLAS adds it up, so the positions get gaps too
            positions = positions.repeat(2, -1)[..., ::2]
        cells = real.ravel().tolist()
        if not all(cell is None or type(cell) in (bool, int, float, str) for cell in cells):
            return None
        storage = Cell(items(heap.terms, tuple, map(heap.lift, cells)))
        return Atom(Array(storage, positions, real.dtype.type, is_shared=True))


def _is_series(value: Value) -> bool:
    return arrays.is_column(value) and handler_of(value).class_of(value) is not real_numpy().ndarray


def _is_one_cell(value: Value) -> bool:
    array = held(value, Array)
    return bool(array and array.shape == (1,) and not array.people)


def _is_left_to_other(*operands: Value) -> bool:
    """Return whether an operand is a Series, a frame or the like, whose own handler takes the operator."""
    options = options_of(*operands)
    has_axes = any(getattr(held(option, Array), "ndim", 0) for option in options)
    if all(_is_series(each) or _is_one_cell(each) for each in options) and any(map(_is_series, options)):
        return True
    others = (option for option in options if not held(option, Array) and not arrays.is_column(option))
    return has_axes and any(handler_of(option).priority > 0 for option in others)


@handles(Array)
class _ArrayHandler(TypeHandler):
    priority = 2  # an array takes an operator over from a NumPy scalar, and lines itself up with a column
    is_printable = True

    def class_of(self, value: Value) -> type:
        return cast(type, real_numpy().ndarray)

    def contents(self, value: Value) -> Value | None:
        array: Array = held(value)
        return array.stored()[0] if array.people and array.ndim == 1 else None

    def container(self, value: Value) -> Container:
        return Container("an array")

    def as_result(self, heap: Heap, value: Value) -> Value:
        array: Array = held(value)
        shape = array.shape[1:] if array.people else array.shape
        return _nested(
            arrays.cells_of(heap.machine, array), shape, functools.partial(items, heap.terms, list)
        )

    def truth(self, run: Run, value: Value) -> Term:
        array = _of_fixed_length(value, "the truth")
        if not array.size:
            raise unsupported("the truth of an empty array", "test its `size`")
        if array.size > 1:
            run.machine.throw(ValueError)
        return run.truth(each_unboxed(run.machine, arrays.cells_of(run.machine, array)[0]))

    def to_number(self, run: Run, value: Value) -> Value:
        array = _of_fixed_length(value, "making one number")
        if array.ndim and (
            array.size != 1 or real_numpy().lib.NumpyVersion(real_numpy().__version__) >= "2.4.0"
        ):
            run.machine.throw(TypeError)
        if array.ndim:  # it warns, which a filter may turn into an error
            raise unsupported("making a number of an array that has axes", "index it first, or use `item`")
        return _item(run, value)

    def to_text(self, run: Run, value: Value, convert: Callable[[Any], str]) -> Value:
        if held(value).ndim or convert is not str:
            return text_of(run, *held(value).stored())
        return formatting.converted(run, arrays.cells_of(run.machine, held(value))[0], str)

    def format(self, run: Run, value: Value, spec: str) -> Value:
        if not held(value).ndim:
            return formatting.formatted(run, _item(run, value), run.terms.const(spec))
        return run.machine.throw(TypeError) if spec else text_of(run, *held(value).stored())

    def attribute(self, run: Run, value: Value, name: str) -> Value:
        array: Array = held(value)
        if name in _METHODS and hasattr(real_numpy().ndarray, name):
            model = _METHODS[name]
            bound = lambda run, /, *args, **keywords: call_model(run, model, name, [value, *args], keywords)  # noqa: E731
            return Atom(ModeledMethod(name, bound))
        if name == "shape":
            return creation.shape_of(run, value)
        if name == "T":
            return cast(Value, _METHODS["transpose"](run, value))
        if name in ("ndim", "size"):
            return run.terms.const(array.ndim if name == "ndim" else _of_fixed_length(value, "`size`").size)
        if name == "dtype" and array.dtype is not real_numpy().str_:
            arrays.check_fit(run.machine, array)
            return Atom(real_numpy().dtype(array.dtype))
        if not hasattr(real_numpy().ndarray, name):
            run.machine.throw(AttributeError)
        raise unsupported(f"`{name}` of an array", SUBSET_HINT)

    def unary(self, run: Run, symbol: str, operand: Value) -> Value:
        def apply(option: Value) -> Value:
            return operators.unary(run, symbol, option) if held(option, Array) else run.unary(symbol, option)

        return run.machine.cases(operand, apply)

    def _on_pairs(self, run: Run, left: Value, right: Value, own: Any, usual: Any) -> Value | None:
        """Return `own` of the alternatives of which one is an array, and `usual` of the others."""
        if _is_left_to_other(left, right):
            return None
        return run.machine.all_cases(
            [left, right], lambda pair: (own if any(held(each, Array) for each in pair) else usual)(*pair)
        )

    def binary(self, run: Run, symbol: str, left: Value, right: Value) -> Value | None:
        own = (
            functools.partial(products.product, run, "matmul")
            if symbol == "@"
            else functools.partial(operators.binary, run, symbol)
        )
        return self._on_pairs(run, left, right, own, functools.partial(run.binary, symbol))

    def compare(self, run: Run, symbol: str, left: Value, right: Value) -> Value | None:
        own = functools.partial(operators.compare, run, symbol)
        return self._on_pairs(run, left, right, own, functools.partial(run.rich_compare, symbol))

    def in_place(self, run: Run, symbol: str, value: Value, operand: Value) -> Value:
        return operators.in_place(run, symbol, value, operand)

    def map(self, run: Run, operands: list[Value], function: Callable[..., Value | None]) -> Value:
        def as_cell(*cells: Value) -> Value:
            result = function(*cells) or NONE
            return run.machine.cases(
                result, lambda each: dtypes.as_dtype(run.machine, each, dtypes.dtype_of(each))
            )

        return broadcast(run, operands, as_cell)

    def size(self, run: Run, value: Value) -> Term:
        array = _of_fixed_length(value, "the length")
        return run.terms.const(array.shape[0]) if array.ndim else run.machine.throw(TypeError)

    def items(self, run: Run, value: Value, needed: int | None = None) -> Items:
        if not _of_fixed_length(value, "going through the rows").ndim:
            run.machine.throw(TypeError)
        run.state(arrays.Iterated).storages.add(held(value).storage)
        return items(run.terms, tuple, arrays.fixed_items(run, value) or [])

    def contains(self, run: Run, value: Value, wanted: Value) -> Value:
        matches = operators.compare(run, "==", Atom(_of_fixed_length(value, "a search")), wanted)
        return unboxed(cast(Value, _METHODS["any"](run, matches)))

    def item(self, run: Run, value: Value, key: Value) -> Value:
        return indexing.get_item(run, held(value), key)

    def set_item(self, run: Run, value: Value, key: Value, new: Value) -> bool:
        indexing.set_item(run, held(value), key, new)
        return True
