"""An input that is a pandas Series or data frame.

Both are held as a dict. The cells of a Series are NumPy's scalars, or Python's if it holds objects.
The cells of a data frame are `FrameColumn`s.
"""

import functools
import importlib
from typing import Any, cast

from verifair.calling.contract import RowForm
from verifair.ir.values.symbolic import Atom, SymbolicDict, Value, is_open
from verifair.runtime.errors import unsupported
from verifair.semantics import containers
from verifair.semantics.boxed_types import each_unboxed
from verifair.semantics.machine import Cell
from verifair_python.library.pandas.columns import FrameColumn, PandasHandler, as_cell
from verifair_python.objects.handlers import handles
from verifair_python.objects.kinds import BuiltinMethod, ModeledMethod, held
from verifair_python.objects.run import Run


class PandasRow(Cell):
    """An input Series or data frame. It holds a dict of its cells or of its columns."""

    __slots__ = ("form",)

    def __init__(self, form: RowForm) -> None:
        super().__init__()
        self.form = form


def new_row(run: Run, form: RowForm, content: Value) -> Atom:
    """Return a new Series or data frame that holds the dict `content`."""
    run.machine.write(cell := PandasRow(form), content)
    return Atom(cell)


def _to_dict(run: Run, *, row: Value) -> Value:
    content: Any = run.heap.content(row)
    entries = (
        entry if is_open(entry) else entry._replace(value=each_unboxed(run.machine, entry.value))
        for entry in content.entries
    )
    return run.heap.new(SymbolicDict(dict, tuple(entries)))


@handles(PandasRow)
class _RowHandler(PandasHandler):
    def class_of(self, value: Value) -> type:
        if held(value).form is RowForm.FRAME:
            return cast(type, importlib.import_module("pandas").DataFrame)
        return super().class_of(value)

    def attribute(self, run: Run, value: Value, name: str) -> Value:
        """Return a method of a Series or data frame, or else the cell or column of that name."""
        form, content = held(value).form, run.heap.content(value)
        assert isinstance(content, SymbolicDict)
        if name in ("get", "pop"):
            return Atom(BuiltinMethod(value, dict, name))
        if name == "copy":
            return Atom(ModeledMethod(name, lambda run: new_row(run, form, run.heap.content(value))))
        if name == "to_dict" and form is not RowForm.FRAME:
            return Atom(ModeledMethod(name, functools.partial(_to_dict, row=value)))
        if hasattr(self.class_of(value), name):
            raise unsupported(f"`{name}` of {form.value}", f'to read a column of that name, write ["{name}"]')
        found, cell = containers.lookup(run.machine, content, run.terms.const(name))
        run.machine.throw_if(run.terms.not_(found), AttributeError)
        return cell

    def set_attribute(self, run: Run, value: Value, name: str, new: Value) -> bool:
        run.set_item(value, run.terms.const(name), new)
        return True

    def stored(self, run: Run, value: Value, new: Value) -> Value:
        if (form := held(value).form) in (RowForm.SERIES, RowForm.OBJECT_SERIES):
            return new
        return run.machine.cases(
            new, lambda option: option if held(option, FrameColumn) else as_cell(run, form, option)
        )
