"""Validates the keys of an instance, and reads its numbers as fractions."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NoReturn

from verifair.files.json_files import fraction
from verifair.poisoning.exact.instance import Instance, Point
from verifair.runtime.errors import VerifairError, suggestion

MAX_NUMBERS = 1_000_000
_CHOICES = {"model": ("1nn", "svm"), "norm": ("l2", "l1", "linf"), "ties": ("favorable", "unfavorable")}
_KEYS = (*_CHOICES, "points", "labels", "poison", "queries", "C")


def read_instance(given: Mapping[str, Any], where: str) -> Instance:
    def fail(message: str, hint: str | None = None) -> NoReturn:
        raise VerifairError("bad-instance", f"{where}: {message}", hint)

    def listed(name: str, value: Any) -> list[Any]:
        value = value.tolist() if hasattr(value, "tolist") else value
        if not isinstance(value, list | tuple):
            fail(f"`{name}` must be a list")
        return list(value)

    def number(name: str, value: Any) -> Fraction:
        try:
            found = fraction(value)
        except ValueError as error:
            fail(f"in `{name}`, {error}", 'write numbers as in 2, 0.5 or "1/3"')
        if abs(found) > 10**100:
            fail(f"`{name}` has a number over 1e100")
        return found

    def points_of(key: str) -> tuple[Point, ...]:
        rows = [listed(f"{key}[{index}]", row) for index, row in enumerate(listed(key, given[key]))]
        if sum(map(len, rows)) > MAX_NUMBERS:
            raise VerifairError("too-large", f"{where}: `{key}` has more than {MAX_NUMBERS:,} numbers")
        return tuple(
            tuple(number(f"{key}[{index}]", value) for value in row) for index, row in enumerate(rows)
        )

    for key in given.keys() - {*_KEYS, "name"}:
        fail(f"unknown key `{key}`{suggestion(str(key), _KEYS)}")
    for key in (key for key in ("model", "points", "labels", "queries") if key not in given):
        fail(f"`{key}` is missing")
    settings = {key: given.get(key, choices[0]) for key, choices in _CHOICES.items()}
    for key in (key for key, choices in _CHOICES.items() if settings[key] not in choices):
        fail(f"`{key}` must be one of {', '.join(_CHOICES[key])}")
    lists = {key: points_of(key) for key in ("points", "queries", "poison") if given.get(key) is not None}
    for key in (key for key in ("points", "queries") if not lists.get(key) or not lists[key][0]):
        fail(f"`{key}` is empty")
    for key, rows in lists.items():
        for index in (index for index, row in enumerate(rows) if len(row) != len(lists["points"][0])):
            fail(
                f"the points are ragged: {key}[{index}] has {len(rows[index])} coordinates,"
                f" and points[0] has {len(lists['points'][0])}"
            )
    labels = listed("labels", given["labels"])
    if len(labels) != len(lists["points"]):
        fail(f"there are {len(labels)} labels for {len(lists['points'])} points")
    for label in (label for label in labels if label not in (0, 1)):
        fail(f"a label must be 0 (unfavorable) or 1 (favorable), and one is {label!r}")
    if len(set(labels)) < 2:
        fail(f"there is only one class: every label is {int(labels[0])}")
    softness = None if given.get("C") is None else number("C", given["C"])
    if softness is not None and (softness <= 0 or settings["model"] != "svm"):
        fail("`C` must be above 0, and is only for an SVM")
    first: dict[Point, int] = {}
    for index, point in enumerate(lists["points"] if softness is None else ()):
        if labels[other := first.setdefault(point, index)] != labels[index]:
            fail(
                f"points {other} and {index} are conflicting duplicates: the same point with both labels",
                "remove one of them",
            )
    return Instance(**settings, labels=tuple(map(int, labels)), C=softness, **lists)  # type: ignore[arg-type]
