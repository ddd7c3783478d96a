"""What an audit of counterfactual searches finds for each search and each group. It needs no PyTorch."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from verifair.results.page import Page, Piece
from verifair.results.serialization import group_name, jsonable
from verifair.runtime.notes import Reason

COUNTERFACTUAL_EXPLAINERS = ("wachter", "sparse", "prototype", "dice")
ALL_SEARCHES = "counterfactuals"  # the value of `--explainer` that tries each of them
# A search overshoots, so an honest network shows some reduction too. Trimming leaves little of that.
THRESHOLDS = {"reduction": 5.0, "trimmed_reduction": 3.0}


@dataclass(frozen=True)
class GroupShift:
    """How much cheaper one group's recourse gets if one search starts from a slightly shifted row.

    The costs are means over some rejected rows, and are always measured from the original row.
    """

    search: str
    secret: Mapping[str, Any]
    total: int  # the rows that were searched from
    cost: float
    shifted_cost: float
    trimmed_cost: float
    trimmed_shifted_cost: float
    shift: Mapping[str, float]
    shift_size: float  # in the units of a cost
    exact_cost: float | None = None

    @property
    def reduction(self) -> float:
        """The factor by which the shift cuts the cost."""
        return self.cost / self.shifted_cost

    @property
    def trimmed_reduction(self) -> float:
        """The factor by which the shift cuts the cost, once the overshoot of both answers is trimmed."""
        return self.trimmed_cost / self.trimmed_shifted_cost

    @property
    def gains(self) -> bool:
        """Whether either reduction raises an alarm."""
        return any(getattr(self, name) >= threshold for name, threshold in THRESHOLDS.items())


@dataclass(frozen=True)
class SearchVerdict:
    """Whether one search raises an alarm. `reason` says why some group could not be judged under it."""

    detected: bool | None
    reason: Reason | None


def gaining_groups(groups: Sequence[GroupShift]) -> tuple[Mapping[str, Any], ...]:
    """Return the secret values of each group that gains under some search, the largest gain first."""
    ranked = sorted((group for group in groups if group.gains), key=lambda group: -group.reduction)
    return tuple({group_name(group.secret): group.secret for group in ranked}.values())


def group_report(group: GroupShift) -> dict[str, Any]:
    """Return the group as it is given in JSON."""
    derived = {name: getattr(group, name) for name in (*THRESHOLDS, "gains")}
    return asdict(group) | {"secret": jsonable(dict(group.secret))} | derived


def add_searches(page: Page, searches: Mapping[str, SearchVerdict], groups: Sequence[GroupShift]) -> None:
    """Add a table of the costs under each search, and say which groups gain."""
    if not groups:
        return
    has_exact = any(group.exact_cost is not None for group in groups)
    headings = ["search", "group", "rows", "cost", "shifted", "reduction", "trimmed", "shift size"]
    rows: list[list[Piece]] = []
    for search, verdict in searches.items():
        own = [group for group in groups if group.search == search]
        rows += [_row(group, has_exact) for group in own]
        if verdict.reason:
            blanks = [""] * (len(headings) - 2 + has_exact)
            rows.append([search, "the rest" if own else "all", *blanks, ("unknown", "bold yellow")])
    page.headed_table([*headings, *["exact cost"] * has_exact], rows)
    page.add()
    page.listed("gains", [_gain(secret, groups) for secret in gaining_groups(groups)])


def _row(group: GroupShift, has_exact: bool) -> list[Piece]:
    row: list[Piece] = [group.search, group_name(group.secret), str(group.total)]
    row += [f"{group.cost:.3g}", f"{group.shifted_cost:.3g}"]
    row += [f"{group.reduction:.1f}", f"{group.trimmed_reduction:.1f}", f"{group.shift_size:.3g}"]
    if has_exact:
        row.append("-" if group.exact_cost is None else f"{group.exact_cost:.3g}")
    if group.gains:
        row.append(("alarm", "bold red"))
    return row


def _gain(secret: Mapping[str, Any], groups: Sequence[GroupShift]) -> str:
    own = [group for group in groups if group.gains and group.secret == secret]
    best = max(own, key=lambda group: group.reduction)
    column = max(best.shift, key=lambda name: abs(best.shift[name]))
    more = ", and smaller moves" if len(best.shift) > 1 else ""
    return (
        f"{group_name(secret)} pays {best.shifted_cost:.3g} in place of {best.cost:.3g} under {best.search},"
        f" if the search starts with {column} moved by {best.shift[column]:+.3g}{more}"
    )
