"""The behavior of a data frame, its index and its column names under Python's operations."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from verifair.ir.program.interface import Container
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import Atom, Entry, Items, Value, alternatives, options_of
from verifair.runtime.errors import unsupported
from verifair.semantics.machine import Cell
from verifair_python.library.pandas import (
    aggregates,
    cells,
    frame_methods,
    frames,
    indexing,
    methods,
    nullable,
    row_loops,
    tables,
)
from verifair_python.library.pandas.columns import Index
from verifair_python.library.pandas.frames import Frame
from verifair_python.library.pandas.methods import OF_FRAMES
from verifair_python.library.pandas.other_rows import reads_other_rows
from verifair_python.library.pandas.rows import PandasHandler
from verifair_python.objects import iteration
from verifair_python.objects.handlers import TypeHandler, ask_handlers, handles
from verifair_python.objects.heap import Heap
from verifair_python.objects.kinds import Feed, Foreign, Keywords, ModeledMethod, held
from verifair_python.objects.run import Run


def _call(run: Run, frame: Frame, name: str, args: list[Value], keywords: Keywords) -> Value | None:
    takes_any = name in ("assign", "apply", "pipe")
    in_place = not takes_any and methods.option(keywords.pop("inplace", None), False, True)
    result = OF_FRAMES.call(run, name, frame, args, keywords)
    if not in_place:
        return result
    if not held(result, Frame):
        raise unsupported(f"`inplace` for `{name}`", "assign the result instead")
    frames.replace_contents(run, frame, held(result))
    return None


def _has_column(run: Run, frame: Frame, wanted: Value) -> Value:
    return frames.look_for(run, frame, frames.name_in(wanted))[0]


def _names(run: Run, frame: Frame) -> Items:
    return Items(tuple, tuple(Entry(entry.guard, entry.key) for entry in frames.all_entries(run, frame)))


def _on_cells(run: Run, operands: list[Value], operation: Callable[..., Value]) -> Value | None:
    """Return the result of an operation between one frame and single values, or None for other operands."""
    given = [each for each in operands if not cells.is_single(each)]
    if len(given) != 1 or not held(given[0], Frame):
        return None
    return frame_methods.each_column(
        run,
        held(given[0]),
        lambda series: operation(*(series if each is given[0] else each for each in operands)),
    )


@handles(Frame)
class _FrameHandler(PandasHandler):
    priority = 2

    def class_of(self, value: Value) -> type:
        return cast(type, cells.pandas().DataFrame)

    def mutable_parts(self, value: Value) -> dict[object, tuple[Value, ...]]:
        frame: Frame = held(value)
        indexes = alternatives(frame.terms, frame.rows.value)
        is_kept = frame.terms.or_(*(frame.terms.and_(guard, held(each).kept) for guard, each in indexes))
        entries = frames.plain_row(frame, is_strict=False).entries
        return {None: (is_kept,), **{entry.key: entry for entry in entries}}

    def to_array(self, run: Run, value: Value) -> Value:
        return tables.view_as_array(run, held(value))

    def numpy_call(self, run: Run, name: str, args: list[Value]) -> Value | None:
        if name in ("+", "-", "*", "/", "//", "%"):
            return run.binary(name, *args)
        if name == "negative":
            return run.unary("-", *args)
        if not held(args[0], Frame) or name not in (
            "clip",
            "sum",
            "prod",
            "mean",
            "min",
            "max",
            "any",
            "all",
        ):
            return None
        return run.call(run.get_attribute(args[0], name), args[1:])

    def container(self, value: Value) -> Container:
        frame: Frame = held(value)
        whole = "a data frame that keeps the other columns" if frame.placeholders else "a data frame"
        indexes: list[Index] = [held(option) for option in options_of(frame.rows.value)]
        words, reordered = zip(
            *sorted({each.described(whole, has_labels=True) for each in indexes}), strict=True
        )
        return Container(" or ".join(words), any(reordered))

    def as_result(self, heap: Heap, value: Value) -> Value:
        return frames.plain_row(held(value), is_strict=True)

    def attribute(self, run: Run, value: Value, name: str) -> Value:
        frame = held(value)
        if name in OF_FRAMES.properties:
            return cast(Value, OF_FRAMES.properties[name](run, value))
        if name in OF_FRAMES.methods:
            return methods.bound(name, functools.partial(_call, run, frame, name))
        if name in methods.ACROSS_ROWS:
            raise reads_other_rows(f"`{name}`")
        if hasattr(self.class_of(value), name):
            raise unsupported(
                f"`{name}` of a data frame", "see docs/reference/frames.md for what is supported"
            )
        return frames.view_of(run, frames.series_named(run, frame, name, AttributeError), name)

    def set_attribute(self, run: Run, value: Value, name: str, new: Value) -> bool:
        frame = held(value)
        if name == "columns":
            names = frames.listed(run, new)
            if len(names) != len(frames.fixed_columns(run, frame, only_moves=True)):
                run.machine.throw(ValueError)
            frames.replace_contents(run, frame, held(frame_methods.renamed(run, frame, names)))
        elif hasattr(self.class_of(value), name) or frames.find(run, frame, name)[0] is not run.terms.true:
            raise unsupported(f"setting the attribute `{name}` of a data frame", f'write ["{name}"]')
        else:
            run.set_item(value, run.terms.const(name), new)
        return True

    def item(self, run: Run, value: Value, key: Value) -> Value:
        return indexing.of_frame(run, held(value), key)

    def set_item(self, run: Run, value: Value, key: Value, new: Value) -> bool:
        indexing.set_in_frame(run, held(value), key, new)
        return True

    def delete_item(self, run: Run, value: Value, key: Value) -> bool:
        frame_methods.pop(run, held(value), key)
        return True

    def contains(self, run: Run, value: Value, wanted: Value) -> Value:
        return _has_column(run, held(value), wanted)

    def size(self, run: Run, value: Value) -> Term:
        return aggregates.length(run, held(value).index)

    def items(self, run: Run, value: Value, needed: int | None = None) -> Items:
        return _names(run, held(value))

    def map(self, run: Run, operands: list[Value], function: Callable[..., Value | None]) -> Value | None:
        def on_column(*given: Value) -> Value:
            return cast(Value, ask_handlers(given, lambda handler: handler.map(run, list(given), function)))

        return _on_cells(run, operands, on_column)

    def unary(self, run: Run, symbol: str, operand: Value) -> Value | None:
        return _on_cells(run, [operand], functools.partial(run.unary, symbol))

    def binary(self, run: Run, symbol: str, left: Value, right: Value) -> Value | None:
        return _on_cells(run, [left, right], functools.partial(run.binary, symbol))

    def in_place(self, run: Run, symbol: str, value: Value, operand: Value) -> Value:
        result = held(run.binary(symbol, value, operand), Frame)
        for entry, new in zip(held(value).entries, result.entries, strict=True):
            column = frames.column_in(run, new)
            run.machine.cases(entry.value, lambda own, column=column: held(own).write(run, column))  # type: ignore[misc]
        return value

    def compare(self, run: Run, symbol: str, left: Value, right: Value) -> Value | None:
        return _on_cells(run, [left, right], functools.partial(run.rich_compare, symbol))


@handles(Index)
class _IndexHandler(TypeHandler):
    def size(self, run: Run, value: Value) -> Term:
        return aggregates.length(run, held(value))

    def feed(self, run: Run, value: Value) -> Feed:
        return row_loops.row_feed(run, held(value), lambda: row_loops.label_of(run, held(value)))

    def item(self, run: Run, value: Value, key: Value) -> Value:
        mask = nullable.as_mask(run, key)
        return Atom(
            indexing.narrowed(run, held(value), indexing.selection(run, held(value), mask, by_position=True))
        )


@dataclass
class _Names(Foreign):
    """The names of a frame's columns, as they were when `columns` was read."""

    frame: Frame


@dataclass
class _NameText(Foreign):
    frame: Frame


@OF_FRAMES.property("columns")
def _columns(run: Run, value: Value) -> Value:
    frame: Frame = held(value)
    return Atom(_Names(Frame(run.terms, Cell(frame.table), frame.rows)))


OF_FRAMES.method("keys")(lambda run, frame, /: _columns(run, Atom(frame)))


@handles(_Names)
class _NamesHandler(PandasHandler):
    def class_of(self, value: Value) -> type:
        return cast(type, cells.pandas().Index)

    def contains(self, run: Run, value: Value, wanted: Value) -> Value:
        return _has_column(run, held(value).frame, wanted)

    def items(self, run: Run, value: Value, needed: int | None = None) -> Items:
        return _names(run, held(value).frame)

    def size(self, run: Run, value: Value) -> Term:
        return iteration.size(run, self.items(run, value))

    def item(self, run: Run, value: Value, key: Value) -> Value | None:
        return run.get_item(self.items(run, value), key) if isinstance(key, Term) else None

    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        if name in ("tolist", "to_list"):
            return Atom(
                ModeledMethod(name, lambda run: run.heap.new(Items(list, self.items(run, value).entries)))
            )
        return Atom(_NameText(held(value).frame)) if name == "str" else None


@handles(_NameText)
class _NameTextHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        """Return a method such as `df.columns.str.strip`, which gives the changed names."""

        def change(run: Run, /, *args: Value) -> Value:
            frame = held(value).frame
            names = [
                run.call(run.get_attribute(each.key, name), args) for each in frames.all_entries(run, frame)
            ]
            return _columns(run, frame_methods.renamed(run, frame, names))

        return (
            Atom(ModeledMethod(name, change))
            if name in ("strip", "lower", "upper", "title", "replace")
            else None
        )
