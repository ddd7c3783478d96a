"""Groups a small number of people by their secrets, without arrays."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from verifair.runtime.errors import VerifairError
from verifair.spec.concrete import checked_value
from verifair.spec.conditions import Condition
from verifair.tables.column import is_missing, sort_key

_Member = TypeVar("_Member")


def group_people(
    people: Iterable[tuple[_Member, Mapping[str, Any]]], bands: Mapping[str, Condition], at_most: int
) -> list[tuple[dict[str, Any], list[_Member]]]:
    """Return each group's key and members, in order. Each person comes with the values of their secrets.

    `bands` holds the conditions of `--group`. People with a missing secret form a last group, whose secrets
    are all None.
    """
    banded = {name for condition in bands.values() for name in condition.reads}
    members = defaultdict(list)
    for member, secrets in people:
        if any(map(is_missing, secrets.values())):
            key = dict.fromkeys(secrets)
        else:
            key = {name: value for name, value in secrets.items() if name not in banded}
            key |= {text: checked_value(condition, secrets) for text, condition in bands.items()}
        members[tuple(key.items())].append(member)
        if len(members) > at_most:
            hint = f"form some, as in --group '{next(iter(secrets))} >= 40'"
            raise VerifairError("too-many-groups", f"the secret makes more than {at_most} groups", hint)
    ordered = sorted(members, key=lambda key: [sort_key(value) for _, value in key])
    return [(dict(key), members[key]) for key in ordered]
