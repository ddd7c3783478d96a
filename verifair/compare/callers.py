"""Finds where the new target would not serve the callers of the old one.

Each target is run in its own way, on inputs that are matched by name. That answers the owner's question only
if a call that works today still reaches the same inputs, and gets its outcome in the same container.
"""

import itertools
from collections.abc import Iterator, Mapping

from verifair.compare.shared_inputs import Side
from verifair.ir.program.interface import Interface, Positions, Ways
from verifair.runtime.notes import Caveat


def broken_calls(old: Side, new: Side, is_likeliest: bool) -> list[Caveat]:
    """Return the first difference in how the two are called, and in what they return, if there is any.

    `is_likeliest` says that no guess is reversed. A guess such as "the row is a Series" may apply to one side
    only, so on other readings a difference in the calls tells nothing.
    """
    before, after = old.program.interface, new.program.interface
    if before is None or after is None or before.kind != after.kind:
        return []
    found = [Caveat("called-differently", each) for each in itertools.islice(_in_calls(old, new), 1)]
    if next(_in_inputs(old, new), None):
        return found if is_likeliest else []  # what each returns then follows what it was given
    if sentence := changed_container(before, after):
        found.append(Caveat("returned-differently", sentence))
    return found


def changed_container(before: Interface, after: Interface) -> str | None:
    """Return a sentence on the first place in the result whose container has changed, if there is one."""
    for place in sorted(before.containers.keys() | after.containers.keys()):
        was, now = (frozenset(c.words for c in each.containers.get(place, ())) for each in (before, after))
        if was != now:
            return f"{place} was {_either(was)}, and is now {_either(now)}"
    return None


def _either(ways: Ways) -> str:
    return " or ".join(sorted(ways)) or "a plain value"


def _in_calls(old: Side, new: Side) -> Iterator[str]:
    before, after = old.program.interface, new.program.interface
    assert before and after
    if lost := before.calls - after.calls:
        yield f"the old target is reached by {min(lost)}, and the new one by {_either(after.calls)}"
    yield from _in_inputs(old, new)
    for record, positions in before.positions.items():
        if name := _moved(positions, after.positions.get(record, _only_record(after.positions))):
            name = f"{record}.{name}" if record else name
            yield f"`{name}` is in another place, which matters to a caller who goes by position"


def _only_record(positions: Mapping[str, Positions]) -> Positions | None:
    """Return the fields of a target's record if it has just one, which may then have another name."""
    records = [fields for name, fields in positions.items() if name]
    return records[0] if len(records) == 1 else None


def _in_inputs(old: Side, new: Side) -> Iterator[str]:
    before, after = (_ways_by_shared_name(side) for side in (old, new))
    for name in (name for name in before if name in after):
        if lost := before[name] - after[name]:
            yield f"`{name}` was {min(lost)}, and is now {min(after[name])}"


def _ways_by_shared_name(side: Side) -> dict[str, Ways]:
    ways = side.program.interface.inputs if side.program.interface else {}
    return {shared: ways[own] for own, shared in side.names.items() if own in ways}


def _moved(old: Positions, new: Positions | None) -> str | None:
    """Return a name that both have, and that a caller who goes by position would no longer reach.

    An input that only one takes shifts the later ones. That counts only if some number of arguments suits
    both, since otherwise no old call gets past the new signature unchanged.
    """
    if new is None:
        return None
    if kept := [name for name in old.names if name in new.keyword_only]:
        return kept[0]
    before, after = ([n for n in one.names if n in other.names] for one, other in ((old, new), (new, old)))
    if swapped := [name for name, other in zip(before, after, strict=True) if name != other]:
        return swapped[0]
    count = min(len(old.names), len(new.names))
    if count < max(old.required, new.required):
        return None
    pairs = zip(old.names, new.names, strict=False)
    return next((name for pair in pairs if pair[0] != pair[1] for name in pair if name in before), None)
