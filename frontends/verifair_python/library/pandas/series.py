"""The behavior of a Series or an array of rows under Python's operations."""

import functools
import importlib
from collections.abc import Callable
from datetime import datetime
from typing import Any, cast

from verifair.ir.program.interface import Container
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import Atom, Value, is_atom, items, options_of
from verifair.runtime.errors import unsupported
from verifair_python.library.numpy.arrays import SharedColumns
from verifair_python.library.pandas import (
    aggregates,
    cells,
    columns,
    dates,
    frames,
    indexing,
    kept_cells,
    methods,
    nullable,
    operators,
    row_loops,
    tables,
)
from verifair_python.library.pandas.columns import Column, Series, column_of, map_cells
from verifair_python.library.pandas.frames import Frame
from verifair_python.library.pandas.kept_cells import NullableCell
from verifair_python.library.pandas.methods import OF_COLUMNS
from verifair_python.library.pandas.nullable_methods import OF_NULLABLE
from verifair_python.library.pandas.other_rows import reads_other_rows
from verifair_python.library.pandas.rows import PandasHandler
from verifair_python.objects.handlers import handles
from verifair_python.objects.heap import Heap
from verifair_python.objects.kinds import Feed, Keywords, held
from verifair_python.objects.run import Run

_OPERATORS = {"add": "+", "sub": "-", "subtract": "-", "mul": "*", "multiply": "*", "div": "/", "divide": "/"}
_OPERATORS |= {"truediv": "/", "floordiv": "//", "mod": "%", "pow": "**"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def _as_method(operation: Callable[..., Value], symbol: str) -> Callable[..., Value]:
    return lambda run, column, /, other: operation(run, symbol, columns.new_series(run, column), other)


def _by_method(run: Run, symbol: str, left: Value, right: Value) -> Value:
    """Return what a method such as `floordiv` gives. Give up where that is not what its operator gives.

    Given another column, the method calls NumPy on the two arrays, without pandas' care for zeros and gaps.
    """
    is_comparison = symbol in _COMPARISONS.values()
    result = (operators.compare if is_comparison else operators.binary)(run, symbol, left, right)
    given = [column.cell for each in (left, right) if (column := column_of(run, each))]
    has_objects = any(cells.number_in(option) is None for option in options_of(*given))

    def check(one: Value, other: Value) -> Value:
        if symbol in ("//", "%") and cells.sort_of(one) is cells.sort_of(other) is int:
            reason = (
                f"with an integer divisor of 0, the method for `{symbol}` differs from it; use `{symbol}`"
            )
            run.machine.give_up_if(run.terms.eq(cast(Term, cells.number_in(other)), 0), reason)
        if is_comparison and has_objects:
            gaps = [cells.is_gap(one), cells.is_gap(other)]
            if all(gaps) if symbol in ("==", "!=") else any(gaps):
                run.machine.give_up(
                    f"on a missing value, the method for `{symbol}` differs from it; use `{symbol}`"
                )
        return run.terms.true

    if len(given) == 2:
        map_cells(run, [left, right], check)
    return result


OF_COLUMNS.methods |= {
    name: _as_method(_by_method, each) for name, each in (_OPERATORS | _COMPARISONS).items()
}
OF_NULLABLE.methods |= {name: _as_method(nullable.binary, symbol) for name, symbol in _OPERATORS.items()}
OF_NULLABLE.methods |= {name: _as_method(nullable.compare, symbol) for name, symbol in _COMPARISONS.items()}


def _reflected(symbol: str) -> Callable[..., Value]:
    return lambda run, column, /, other: operators.binary(run, symbol, other, columns.new_series(run, column))


OF_COLUMNS.methods |= {
    f"r{name}": _reflected(_OPERATORS[name]) for name in ("add", "sub", "mul", "div", "truediv")
}


def _call(run: Run, series: Series, name: str, args: list[Value], keywords: Keywords) -> Value | None:
    in_place = methods.option(keywords.pop("inplace", None), False, True)
    if name in ("where", "mask") and args and not in_place:
        # Both replace the cell where the condition is `pd.NA`. In place they do not, and that is refused.
        args = [nullable.as_mask(run, args[0], if_missing=name == "mask"), *args[1:]]
    if name in OF_NULLABLE.methods and not in_place and nullable.is_nullable(Atom(series)):
        result = OF_NULLABLE.call(run, name, series.read(only_moves=True), args, keywords)
    else:
        result = OF_COLUMNS.call(run, name, series.read(only_moves=name == "apply"), args, keywords)
    if name in ("reshape", "ravel"):  # which give views
        run.state(SharedColumns).objects += [series, *map(held, options_of(result))]
    if name == "to_frame":  # whose one column is a view
        frame: Frame = held(result)
        return frames.frame_of_views(run, frame.index, [frame.entries[0]._replace(value=Atom(series))])
    if not in_place:
        return result
    series.write(run, cast(Column, column_of(run, result)))
    return None


def _pipe(run: Run, value: Value, args: list[Value], keywords: Keywords) -> Value:
    if not args:
        raise unsupported("`pipe` with its function as a keyword", "pass the function first")
    own = columns.new_series(run, held(value).read(only_moves=True)) if cells.is_pandas_3() else value
    return run.call(args[0], [own, *args[1:]], keywords)


def _on_each(run: Run, operands: list[Value], body: Callable[..., Value]) -> Value | None:
    """Run an operator on the operands, of which one may be a Series on only some inputs."""
    if not all(
        held(option, Series) or cells.is_single(option) or _is_ours(option)
        for option in options_of(*operands)
    ):
        return None
    if all(column_of(run, each) or cells.is_single(each) or _is_ours(each) for each in operands):
        return body(*operands)
    raise unsupported("a value that is a column on some inputs and not on others", "make it a column on all")


def _by_kind(run: Run, operands: list[Value], operation: Callable[..., Value]) -> Value | None:
    """Run the operation on each alternative, if an operand is a column on some inputs and a value on others.

    That is what `df.get(name, 0)` gives. Return None if no operand is of that sort, or the rows differ.
    """
    found = (held(option, Series) for option in options_of(*operands))
    if len({series.read().index for series in found if series}) > 1:
        return None
    if any(len({bool(held(option, Series)) for option in options_of(each)}) > 1 for each in operands):
        return run.machine.all_cases(operands, lambda chosen: operation(*chosen))
    return None


def _is_ours(value: Value) -> bool:
    return type(held(value)).__module__.startswith(__package__) and not held(value, Series)


@handles(Series)
class _SeriesHandler(PandasHandler):
    priority = 1  # pandas takes over an operator from a NumPy scalar

    def class_of(self, value: Value) -> type:
        if held(value).read(is_strict=False).is_array:
            return cast(type, importlib.import_module("numpy").ndarray)
        return super().class_of(value)

    def contents(self, value: Value) -> Value:
        return cast(Series, held(value)).read(is_strict=False).cell

    def mutable_parts(self, value: Value) -> dict[object, tuple[Value, ...]]:
        cell = self.contents(value)
        inside = (kept.value for each in options_of(cell) if (kept := held(each, NullableCell)))
        return {None: (cell, *inside)}

    def container(self, value: Value) -> Container:
        column: Column = held(value).read(only_moves=True)
        return column.index.described("an array" if column.is_array else "a Series", not column.is_array)

    def as_result(self, heap: Heap, value: Value) -> Value:
        return columns.as_outcome(heap.terms, held(value).read(only_moves=True))

    def to_array(self, run: Run, value: Value) -> Value:
        return value if held(value).read().is_array else tables.array_of_column(run, held(value).read())

    def in_each_dtype(self, run: Run, value: Value) -> Value:
        return columns.in_each_dtype(run, value)

    def numpy_call(self, run: Run, name: str, args: list[Value]) -> Value | None:
        given = [column_of(run, each, only_moves=True) for each in args]
        if name == "full_like":
            return tables.filled_like(run, given[0], args[1]) if given[0] else None
        if all(column is None or column.is_array for column in given):
            return None
        if name == "clip":
            if not given[0] or given[0].is_array:
                return None
            return run.call(run.get_attribute(args[0], name), args[1:])
        if name == "negative":
            return run.unary("-", *args)
        return run.binary(name, *args) if name in _OPERATORS.values() else None

    def as_condition(self, run: Run, value: Value) -> Value | None:
        return nullable.as_condition(run, value) if nullable.is_nullable(value) else None

    def truth(self, run: Run, value: Value) -> Term:
        if (column := held(value).read()).is_array:
            if column.index.is_alone and column.index.kept is run.terms.true:
                return run.truth(column.cell)
            run.probes.needs_single_values = True
            raise reads_other_rows("the truth of an array of rows", "use `np.where`")
        return super().truth(run, value)

    def attribute(self, run: Run, value: Value, name: str) -> Value:
        column: Column = held(value).read(is_strict=False)
        if column.is_array and column.categories is not None and not hasattr(self.class_of(value), name):
            if name != "codes":  # it is a `Categorical`, and no array of NumPy's
                raise unsupported(f"`{name}` of a `Categorical`", "assign it to a column first")
            return run.get_attribute(OF_COLUMNS.properties["cat"](run, value), name)
        if not hasattr(self.class_of(value), name):
            run.machine.throw(AttributeError)
        if name in OF_COLUMNS.properties:
            return cast(Value, OF_COLUMNS.properties[name](run, value))
        if name == "pipe":
            return methods.bound(name, functools.partial(_pipe, run, value))
        if name in OF_COLUMNS.methods:
            return methods.bound(name, functools.partial(_call, run, held(value), name))
        if name in methods.ACROSS_ROWS:
            raise reads_other_rows(f"`{name}`")
        raise unsupported(f"`{name}` of a column", "see docs/reference/frames.md for what is supported")

    def map(self, run: Run, operands: list[Value], function: Callable[..., Value | None]) -> Value | None:
        def apply(*given: Value) -> Value:
            found = operators.numeric_operands(run, "a NumPy function", *given)
            result = map_cells(run, given, function)
            is_text = str in cells.sorts_in(cast(Column, column_of(run, result)).cell)
            if not (is_text and any(each.looseness is cells.Looseness.NUMBERS for each in found)):
                return result
            # NumPy may have made text of a number, which shows whether it was held as a float.
            return map_cells(run, [columns.in_each_dtype(run, each) for each in given], function)

        if any(map(nullable.is_nullable, operands)):
            raise kept_cells.nullable_refusal("a NumPy function")
        return _on_each(run, operands, apply)

    def unary(self, run: Run, symbol: str, operand: Value) -> Value | None:
        if nullable.is_nullable(operand):
            return nullable.unary(run, symbol, operand)
        return _on_each(run, [operand], functools.partial(operators.unary, run, symbol))

    def binary(self, run: Run, symbol: str, left: Value, right: Value) -> Value | None:
        left, right = (tables.as_operand(run, side) for side in (left, right))
        if nullable.is_nullable(left) or nullable.is_nullable(right):
            return nullable.binary(run, symbol, left, right)
        if symbol == "-" and held(left, datetime) and (column := column_of(run, right)):
            return dates.until_now(run, left, column)
        split = _by_kind(run, [left, right], functools.partial(run.binary, symbol))
        return split or _on_each(run, [left, right], functools.partial(operators.binary, run, symbol))

    def in_place(self, run: Run, symbol: str, value: Value, operand: Value) -> Value:
        old, new = held(value).read(), column_of(run, run.binary(symbol, value, operand))
        if not new:
            raise unsupported(f"`{symbol}=` on a column, with this operand", "assign the result instead")
        keeps_dtype = _classes(old) == _classes(new) and (_classes(old) == {"float64"} or not new.looseness)
        if old.is_array and not keeps_dtype:
            raise unsupported(f"`{symbol}=` on an array whose dtype it could change", "assign the result")
        held(value).write(run, new.changed(is_array=old.is_array, name=old.name, index=old.index))
        return value

    def compare(self, run: Run, symbol: str, left: Value, right: Value) -> Value | None:
        left, right = (tables.as_operand(run, side) for side in (left, right))
        if nullable.is_nullable(left) or nullable.is_nullable(right):
            return nullable.compare(run, symbol, left, right)
        split = _by_kind(run, [left, right], functools.partial(run.rich_compare, symbol))
        return split or _on_each(run, [left, right], functools.partial(operators.compare, run, symbol))

    def divmod(self, run: Run, left: Value, right: Value) -> Value:
        return items(run.terms, tuple, [run.binary(symbol, left, right) for symbol in ("//", "%")])

    def round(self, run: Run, operand: Value, digits: Value) -> Value | None:
        places = run.terms.const(0) if is_atom(digits, None) else digits
        return _on_each(run, [operand, places], functools.partial(operators.rounded, run))

    def size(self, run: Run, value: Value) -> Term:
        return aggregates.length(run, held(value).read(only_moves=True).index)

    def feed(self, run: Run, value: Value) -> Feed:
        return row_loops.cell_feed(run, [held(value).read()], lambda cell: cell)

    def zipped(self, run: Run, iterables: list[Value]) -> Feed | None:
        found: list[Any] = [column_of(run, each) for each in iterables]
        return (
            row_loops.cell_feed(run, found, lambda *row: items(run.terms, tuple, row)) if all(found) else None
        )

    def item(self, run: Run, value: Value, key: Value) -> Value:
        return indexing.of_series(run, value, key, by_position=False)

    def set_item(self, run: Run, value: Value, key: Value, new: Value) -> bool:
        indexing.set_in_series(run, held(value), key, new, by_position=False)
        return True


def _classes(column: Column) -> set[str]:
    return {getattr(option, "cls", object).__name__ for option in options_of(column.cell)}
