"""Lays out the comparisons between groups as text."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import TYPE_CHECKING

from verifair.fairness.review_result import ErrorCount, Swap, SwapSide, Versus
from verifair.fairness.small_groups import FEW_PEOPLE
from verifair.results.estimate import Estimate, describe_estimate, interval_text
from verifair.results.page import Page, Piece
from verifair.results.serialization import group_name

if TYPE_CHECKING:
    from verifair.fairness.result import Figures, Group

_MAX_SWAPS = 15
_TOO_FEW = "too few to tell"


def add_comparisons(page: Page, figures: "Figures", score: str | None) -> None:
    """Add the tables that follow the rates, each only if the figures have it."""
    if figures.is_labeled:
        _add_table(page, "errors, with sampling intervals", _error_rows(figures.groups))
    against = f"against {group_name(figures.reference)}" if figures.reference else ""
    if against and figures.has_rates:
        _add_table(page, against, _ratio_rows(figures))
    if any(group.score for group in figures.groups):
        _add_table(page, f"mean of {score}{against and ', '}{against}", _score_rows(figures))
    if figures.swaps:
        _add_swaps(page, figures.swaps)
    rows: list[list[Piece]] = [["better off as", "than as", "people", ""]]
    for each in figures.directions[:_MAX_SWAPS]:
        figure, guarantee = describe_estimate(each.share)
        rows.append([group_name(each.favored), group_name(each.other), (figure, "bold"), (guarantee, "dim")])
    _add_table(page, "when only the secret is swapped", rows)


def _add_table(page: Page, title: str, rows: list[list[Piece]]) -> None:
    """Add a table whose first row has the headings, unless it has no other row."""
    if len(rows) > 1:
        page.add()
        page.add((title, "bold"))
        page.headed_table([str(heading) for heading in rows[0]], rows[1:])


def _error_rows(groups: Sequence["Group"]) -> list[list[Piece]]:
    def cells(rate: Estimate | None, count: ErrorCount | None) -> list[Piece]:
        if count is None or count.sampling_interval is None:
            return ["nobody", "", ""]
        interval = interval_text(count.sampling_interval, True, 3)
        return [describe_estimate(rate)[0], f"{count.selected:,} of {count.total:,}", (interval, "dim")]

    rows: list[list[Piece]] = [["group", "true positive", "", "", "false positive"]]
    for group in (group for group in groups if group.total):
        right = cells(group.true_positive_rate, group.true_positives)
        wrong = cells(group.false_positive_rate, group.false_positives)
        rows.append([group_name(group.secret), *right, *wrong])
    return rows


def _ratio_rows(figures: "Figures") -> list[list[Piece]]:
    is_tested = any(group.versus and group.versus.test for group in figures.groups)
    tested = ["p-value", "shortfall"] if is_tested else []
    rows: list[list[Piece]] = [["group", "impact ratio", "interval", *tested, "denial ratio"]]
    for group in figures.groups:
        if (versus := group.versus) is None:
            continue
        impact, denial = versus.impact_ratio, versus.denial_ratio
        row: list[Piece] = [group_name(group.secret), (describe_estimate(impact, False)[0], "bold")]
        row.append(("exact" if impact and impact.exact is not None else _ends(impact, 3), "dim"))
        if versus.p_value is not None and versus.shortfall is not None:
            row += [
                "< 0.001" if versus.p_value < 0.001 else f"{versus.p_value:.3f}",
                f"{versus.shortfall:,.1f}",
            ]
        verdict = (_TOO_FEW if is_tested else "cannot tell") if versus.too_few else ""
        rows.append([*row, describe_estimate(denial, False)[0], (verdict, "yellow")])
    return rows


def _score_rows(figures: "Figures") -> list[list[Piece]]:
    is_adjusted = any(group.versus and group.versus.adjusted_difference for group in figures.groups)
    headings = ["difference", "interval", "standardized"] if figures.reference else ["interval"]
    adjusted = ["adjusted", "interval"] if is_adjusted else []
    rows: list[list[Piece]] = [["group", "people", "mean", *headings, *adjusted]]
    for group in figures.groups:
        if (score := group.score) is None:
            continue
        row: list[Piece] = [group_name(group.secret), f"{score.total:,}"]
        row.append(_amount(score.mean.value, 4) if score.mean else "not shown" if score.total else "")
        if not figures.reference:
            row.append((_ends(score.mean, 4), "dim"))
        elif group.versus:
            row += _difference_cells(group.versus, is_adjusted)
        rows.append(row)
    return rows


def _difference_cells(versus: Versus, is_adjusted: bool) -> list[Piece]:
    def cells(difference: Estimate | None) -> list[Piece]:
        return [(_amount(difference.value, 3) if difference else "", "bold"), (_ends(difference, 3), "dim")]

    standardized = "" if versus.standardized_difference is None else f"{versus.standardized_difference:.2f}"
    adjusted = cells(versus.adjusted_difference) if is_adjusted else []
    verdict = (_TOO_FEW if versus.too_few_scores else "", "yellow")
    return [*cells(versus.mean_difference), standardized, *adjusted, verdict]


def _add_swaps(page: Page, swaps: Sequence[Swap]) -> None:
    def named(side: SwapSide) -> str:
        return f"{group_name(side.secret)} ({side.total:,})"

    rows: list[list[Piece]] = [["better off as (people)", "than as", "changes", "for", "the reverse"]]
    for swap in swaps[:_MAX_SWAPS]:
        better, worse = sorted((swap.first, swap.second), key=lambda side: -side.favored)
        fewest = min(better.total, worse.total)
        caution = f"rests on a group of {fewest}" if fewest < FEW_PEOPLE else ""
        counts = [f"{better.favored:,} of {swap.compared:,}", f"{worse.favored:,}"]
        share = (f"{_amount(100 * swap.changed, 3)}%", "bold")
        rows.append([named(better), named(worse), share, *counts, (caution, "yellow")])
    _add_table(page, "when only the secret is swapped", rows)
    if len(swaps) > _MAX_SWAPS:
        page.add((f"  and {len(swaps) - _MAX_SWAPS:,} pairs of smaller groups, which are in the JSON", "dim"))


def _amount(number: float, digits: int, rounding: str = ROUND_HALF_EVEN) -> str:
    """Return a number with this many significant digits, or with all its whole digits if they are more."""
    exact = Decimal(repr(number))
    if abs(exact.adjusted()) > 15:
        return f"{number:.{digits}g}"
    context = Context(prec=max(digits, exact.adjusted() + 1), rounding=rounding)
    return f"{context.normalize(exact):,f}"


def _ends(estimate: Estimate | None, digits: int) -> str:
    if estimate is None:
        return ""
    lower = _amount(estimate.lower, digits, ROUND_FLOOR)
    if estimate.upper == math.inf:
        return f"{lower} or more"
    return f"{lower} to {_amount(estimate.upper, digits, ROUND_CEILING)}"
