"""The result of `recourse`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from verifair.notes import Assumption, Caveat, Reason
from verifair.results.base import Result
from verifair.results.encoding import envelope, group_name, jsonable, shown
from verifair.results.page import Page, Piece

_MAX_SHOWN = 20
_STYLES = {"optimal": "green", "impossible": "red", "feasible": "yellow", "unknown": "yellow"}


@dataclass(frozen=True)
class Change:
    cost: float
    changes: Mapping[str, Any]  # the new values


@dataclass(frozen=True)
class Recourse:
    """The answer for one row. Every change in it was replayed."""

    row: int
    status: Literal["optimal", "feasible", "impossible", "unknown", "favorable"]
    cost: float | None = None
    lower: float | None = None  # no change costs less
    changes: Mapping[str, Any] = field(default_factory=dict)
    alternatives: tuple[Change, ...] = ()
    method: str | None = None
    reason: Reason | None = None
    person: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def is_settled(self) -> bool:
        return self.status not in ("feasible", "unknown")


@dataclass(frozen=True)
class GroupCost:
    """The costs are over the rejected rows for which a change was found. A missing secret is None."""

    secret: Mapping[str, Any]
    total: int
    rejected: int
    impossible: int
    unsettled: int
    median: float | None
    mean: float | None

    @property
    def share_impossible(self) -> float | None:
        return self.impossible / self.rejected if self.rejected else None


@dataclass(frozen=True, repr=False)
class RecourseResult(Result):
    """It has no verdict, and so no truth value."""

    function: str
    rows: tuple[Recourse, ...]
    norm: str
    scale: str
    groups: tuple[GroupCost, ...] = ()
    assumptions: tuple[Assumption, ...] = ()
    warnings: tuple[Caveat, ...] = ()
    reason: Reason | None = None  # why no row could be looked at

    @property
    def is_settled(self) -> bool:
        return self.reason is None and all(row.is_settled for row in self.rows)

    @property
    def gap(self) -> float | None:
        """The highest median cost of a group, less the lowest."""
        medians = [g.median for g in self.groups if g.median is not None and None not in g.secret.values()]
        return max(medians) - min(medians) if len(medians) > 1 else None

    def __bool__(self) -> bool:
        raise TypeError("a recourse result has no verdict; look at `is_settled` or `rows`")

    def _page(self) -> Page:
        return _recourse_page(self)

    def _report(self) -> dict[str, Any]:
        groups = [
            asdict(group)
            | {"secret": jsonable(dict(group.secret)), "share_impossible": group.share_impossible}
            for group in self.groups
        ]
        names = ("function", "norm", "scale", "is_settled", "reason", "gap", "assumptions", "warnings")
        return (
            envelope("recourse")
            | {name: getattr(self, name) for name in names}
            | {"rows": [_row_report(row) for row in self.rows], "groups": groups}
        )


def _row_report(row: Recourse) -> dict[str, Any]:
    others = [{"cost": other.cost, "changes": jsonable(dict(other.changes))} for other in row.alternatives]
    report = {name: getattr(row, name) for name in ("row", "status", "cost", "lower", "method", "reason")}
    return report | {"changes": jsonable(dict(row.changes)), "alternatives": others}


def _figure(number: float | None) -> str:
    return "-" if number is None else f"{number:.4g}"


def _change(row: Recourse, changes: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {shown(row.person[name])} -> {shown(value)}" for name, value in changes.items())


def _lines(row: Recourse) -> list[list[Piece]]:
    cost = f"{_figure(row.lower)} to {_figure(row.cost)}" if row.status == "feasible" else _figure(row.cost)
    told = _change(row, row.changes) or {
        "impossible": "no allowed change wins",
        "unknown": f"none found, and none under {_figure(row.lower)}",
    }.get(row.status, "")
    first: list[Piece] = [str(row.row), (row.status, _STYLES.get(row.status, "")), cost, told]
    others: list[list[Piece]] = [
        ["", "or", _figure(other.cost), _change(row, other.changes)] for other in row.alternatives
    ]
    return [first, *others]


def _recourse_page(result: RecourseResult) -> Page:
    page, counts = Page(), Counter(str(row.status) for row in result.rows)
    if result.reason:
        page.add(("unknown", "bold yellow"), f": {result.reason}")
        return page
    rejected = [row for row in result.rows if row.status != "favorable"]
    tally = ", ".join(f"{counts[status]} {status}" for status in _STYLES if counts[status])
    page.add(
        (
            f"{result.function} rejects {len(rejected)} of {len(result.rows)}"
            f" rows{': ' * bool(tally)}{tally}",
            "bold",
        )
    )
    if rejected:
        page.add()
        page.table(
            [
                ["row", "status", "cost", "change (replayed)"],
                *(line for row in rejected[:_MAX_SHOWN] for line in _lines(row)),
            ]
        )
    if len(rejected) > _MAX_SHOWN:
        page.add(f"  and {len(rejected) - _MAX_SHOWN} more; --format json has them all")
    if result.groups:
        page.add()
        page.table(
            [
                ["group", "rejected", "median cost", "mean cost", "no recourse", ""],
                *map(_group_line, result.groups),
            ]
        )
    page.add()
    if result.gap is not None:
        page.listed("gap", [f"{_figure(result.gap)} between the groups' median costs"])
    scaled = {
        "range": "each number over its column's range",
        "mad": "each number over its column's median absolute deviation",
        "none": "in each column's own units",
    }
    page.listed(
        "cost",
        [
            "the number of inputs that change"
            if result.norm == "l0"
            else f"{result.norm}, {scaled[result.scale]}; a new category counts 1"
        ],
    )
    page.listed("unsettled", dict.fromkeys(row.reason for row in rejected if row.reason))
    page.listed("assuming", result.assumptions)
    page.listed("warning", result.warnings)
    return page


def _group_line(group: GroupCost) -> list[Piece]:
    name = group_name(group.secret)
    share = "-" if group.share_impossible is None else f"{group.share_impossible:.1%}"
    return [
        name,
        f"{group.rejected} of {group.total}",
        _figure(group.median),
        _figure(group.mean),
        share,
        f"{group.unsettled} unsettled" * bool(group.unsettled),
    ]
