"""Calls a real function on plain data, which cannot lead it into the user's code."""

import enum

from verifair.ir.terms.limits import check_length
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import Atom, Choice, Items, Value, walk
from verifair.runtime.errors import unsupported
from verifair.semantics.pure import Pure, call_pure
from verifair_python.objects import classes
from verifair_python.objects.run import Run


def is_plain_data(value: Value) -> bool:
    """Return whether printing or comparing the value runs none of the user's code, its items aside."""
    if isinstance(value, Atom):
        return value.obj is None or (
            isinstance(value.obj, enum.Enum) and not classes.has_own_text(type(value.obj))
        )
    return isinstance(value, Term | Choice) or (isinstance(value, Items) and value.cls in (list, tuple))


def on_plain_data(run: Run, pure: Pure, args: list[Value]) -> Value:
    """Return what the real function gives. Refuse arguments that are not plain data throughout."""
    copies = [run.heap.snapshot(argument) for argument in args]
    for copy in copies:
        if not all(map(is_plain_data, walk(copy))):
            raise unsupported(
                f"`{pure.name}` on anything but numbers, strings, None, enums, lists and tuples"
            )
        _check_size(copy)
    return run.heap.own(call_pure(run.machine, pure, copies))


def _check_size(value: Value) -> None:
    """Raise TooLarge if the value's text would be too long. A shared list counts each time it appears."""
    sizes: dict[Value, int] = {}

    def size(part: Value) -> int:
        if isinstance(part, Items) and part not in sizes:
            sizes[part] = sum(size(entry.value) for entry in part.entries)
        return sizes.get(part) or (len(str(part.value)) + 1 if isinstance(part, Term) else 1)

    check_length(size(value))
