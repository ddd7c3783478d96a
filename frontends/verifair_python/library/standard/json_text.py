"""A model of `json.dumps`, as a rule uses it to make a line for its log."""

import functools
import json

from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed
from verifair.ir.values.symbolic import NONE, Items, SymbolicDict, Value, is_atom, is_constant, options_of
from verifair.runtime.errors import unsupported
from verifair.semantics import containers
from verifair_python.library.builtins import formatting
from verifair_python.objects.kinds import UNKNOWN_TEXT
from verifair_python.objects.registry import models
from verifair_python.objects.run import Run
from verifair_python.objects.unknown_texts import text_of

_LAYOUT = {"indent": int, "ensure_ascii": bool, "sort_keys": bool}


@models(json.dumps)
def _dumps(run: Run, data: Value, /, *, default: Value = NONE, **layout: Value) -> Value:
    """Return text that is not modeled, and raise TypeError where the data cannot be written."""
    has_known_layout = all(
        name in _LAYOUT and is_constant(each, _LAYOUT[name]) for name, each in layout.items()
    )
    if not (has_known_layout and (is_atom(default, None) or is_atom(default, str))):
        raise unsupported("`json.dumps` with these options")

    def write(value: Value) -> None:
        if isinstance(value, Items | SymbolicDict) and value.cls in (list, tuple, dict):
            containers.check_closed(value)
            keys = options_of(*(entry.key for entry in value.entries)) if value.cls is dict else []
            if not all(isinstance(key, Term) and key.sort is str for key in keys):
                raise unsupported("`json.dumps` of a dict whose keys are not strings")
            for entry in value.entries:
                run.machine.when(entry.guard, functools.partial(run.machine.cases, entry.value, write))
        elif isinstance(value, Boxed) and not issubclass(value.cls, float | str):
            if is_atom(default, None):  # such as a date, or NumPy's `int64`
                run.machine.throw(TypeError)
        elif isinstance(value, Term | Boxed):
            formatting.converted(run, value, str)  # an integer may be too long
        elif not (is_atom(value, None) or value is UNKNOWN_TEXT):
            raise unsupported("`json.dumps` of anything but numbers, texts, lists and dicts")

    run.machine.cases(whole := run.heap.snapshot(data), write)
    return text_of(run, whole)
