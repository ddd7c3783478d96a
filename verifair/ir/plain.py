"""Outcomes as plain Python data that `==` compares the way outcomes are compared."""

import dataclasses
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from verifair.ir.boxed import Boxed, real_of
from verifair.ir.records import field_names
from verifair.ir.term import Term
from verifair.ir.values import Atom, Choice, Items, Record, Value

_NAN = object()


@dataclasses.dataclass
class _Record:
    cls: type
    fields: dict[str, object]


def comparable(real: Any) -> Any:
    """NaN equals NaN, and dataclasses compare by class and by every field."""
    if (isinstance(real, float) and real != real) or (isinstance(real, Decimal) and real.is_nan()):
        return _NAN
    if (names := field_names(type(real))) is not None:
        return _Record(type(real), {name: comparable(getattr(real, name)) for name in names})
    if isinstance(real, dict):
        return {comparable(key): comparable(value) for key, value in real.items()}
    for cls in (list, tuple, set, frozenset):
        if isinstance(real, cls):
            return cls(map(comparable, real))
    return real


def predicted(value: Value, known: Mapping[Term, Any]) -> Any:
    """What `comparable` should give for the real value, from the values of its terms."""
    if isinstance(value, Term):
        return comparable(known[value])
    if isinstance(value, Atom):
        return value.obj
    if isinstance(value, Boxed):
        return comparable(real_of(value, [known[term] for term in value.terms]))
    if isinstance(value, Choice):
        return next(predicted(option, known) for guard, option in value.alternatives if known[guard])
    if isinstance(value, Record):
        return _Record(value.cls, {name: predicted(part, known) for name, part in value.fields.items()})
    entries = [entry for entry in value.entries if known[entry.guard]]
    if isinstance(value, Items):
        return (list if value.cls is list else tuple)(predicted(entry.value, known) for entry in entries)
    return value.cls({predicted(entry.key, known): predicted(entry.value, known) for entry in entries})
