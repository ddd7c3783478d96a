"""Finds a route that takes the requests of some groups away from the target.

With the secret in its path, `/quote/{age}` never sees those for whom there is a `/quote/65`.
"""

import re
from collections.abc import Iterable, Sequence

from verifair.ir.program.inputs import Input

_PARAMETER = re.compile(r"\{(\w+)(?::\w+)?\}|<(?:[^<>]*:)?(\w+)>")  # as FastAPI and Flask write one


def route_for_some_groups(path: str, others: Iterable[str], secrets: Sequence[Input]) -> str | None:
    """Return another path that matches the same requests as `path`, for only some values of a secret."""
    by_name = {secret.name: secret for secret in secrets}
    for other in others:
        own, theirs = path.split("/"), other.split("/")
        if len(own) != len(theirs):
            continue
        pairs = [pair for pair in zip(own, theirs, strict=True) if pair[0] != pair[1]]
        if not all(_PARAMETER.search(one + two) for one, two in pairs):
            continue
        for one, two in pairs:
            names = ("".join(groups) for groups in _PARAMETER.findall(one))
            for secret in (by_name[name] for name in names if name in by_name):
                if not _PARAMETER.fullmatch(one) or _may_take_some(two, secret):
                    return other
    return None


def _may_take_some(segment: str, secret: Input) -> bool:
    """Return whether a part of a path may match a value of the secret."""
    values: list[object] = [segment]
    values += [int(segment), float(segment)] if re.fullmatch(r"-?[0-9]+", segment) else []
    spellings = {str(getattr(each, "value", each)).lower() for each in secret.domain.listed}
    is_a_value = segment.lower() in spellings or any(each in secret.domain for each in values)
    return is_a_value or bool(_PARAMETER.search(segment))
