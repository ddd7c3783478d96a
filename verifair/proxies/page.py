"""Lays out the result of `proxies` for a person to read."""

import math

from verifair.fairness.small_groups import FEW_PEOPLE
from verifair.proxies.result import GroupMean, GroupProxies, InputPart, Interval, ProxiesResult, Use
from verifair.results.page import VERDICT_STYLES, Page, Piece, bar, verdict_page
from verifair.results.serialization import group_name

_MAX_INPUTS = 12
_MAX_USES = 5
_BAR_WIDTH = 10
_NOTABLE_AUC = 0.6


class ProxiesPage:
    """Writes the `page` of a result. A gap is in percentage points, or in the units of the score."""

    def __init__(self, result: ProxiesResult) -> None:
        self._result, self._is_rate = result, result.score is None
        gaps = [each or 0 for g in result.groups for each in (g.gap, *(part.gap for part in g.inputs))]
        largest = max(map(abs, gaps), default=0) or 1
        self._places = 1 if self._is_rate else max(0, 2 - math.floor(math.log10(largest)))
        if result.reason:
            page = Page()
            page.add(("unknown", VERDICT_STYLES["unknown"]), f": {result.reason}")
        else:
            page = verdict_page(
                None, f"what stands in for {' and '.join(result.secrets)} in {result.function}"
            )
        self.page = page
        if not result.reference:
            return
        what = "the rate of the favorable outcome" if self._is_rate else f"the mean of `{result.score}`"
        page.add()
        page.add(f"gaps are in {what}, against {self._described(result.reference)}")
        for group in result.groups:
            page.add()
            self._add_group(group, result.reference)
        page.add()
        page.listed("reading", self._legend() if any(group.inputs for group in result.groups) else ())
        page.listed("assuming", [note for note in result.assumptions if note.code != "domain"])
        page.listed("warning", result.warnings)

    def _described(self, group: GroupMean) -> str:
        facts = [f"{group.total:,} {'person' if group.total == 1 else 'people'}"]
        if group.mean is not None:
            facts.append(f"{group.mean:.1%}" if self._is_rate else f"mean {self._amount(group.mean, '')}")
        return f"{group_name(group.secret)} ({', '.join(facts)})"

    def _amount(self, number: float | None, sign: str = "+") -> str:
        if number is None:
            return ""
        rounded = round(number * (100 if self._is_rate else 1), self._places) + 0.0  # never -0.0
        return f"{rounded:{sign if rounded else ' ' * bool(sign)},.{self._places}f}"

    def _add_group(self, group: GroupProxies, reference: GroupMean) -> None:
        page, unit = self.page, " points" if self._is_rate else ""
        gap = "" if group.gap is None else f": a gap of {self._amount(group.gap).strip()}{unit}"
        page.add((f"{self._described(group)}{gap}", "bold"))
        if group.too_small:
            who = "the reference is" if group.total >= FEW_PEOPLE > reference.total else "the group is"
            page.add((f"  {who} too small to tell what stands in for it", "yellow"))
        if group.inputs:
            page.add()
            page.headed_table(["input", "AUC", "", "part of the gap", ""], self._input_rows(group))
        if group.uses is not None:
            page.add()
            self._add_uses(group.uses)
        if (lowest := group.lowest_use_auc or 0) >= _NOTABLE_AUC:
            page.add(
                (f"  with so few people, a use with an AUC under {lowest:.2f} would be missed", "yellow")
            )

    def _input_rows(self, group: GroupProxies) -> list[list[Piece]]:
        shown = group.inputs if len(group.inputs) <= _MAX_INPUTS + 1 else _most_notable(group.inputs)
        largest = max(abs(part.gap or 0) for part in shown)
        rows: list[list[Piece]] = []
        for part in shown:
            name = f"{part.name} (the secret)" if part.is_secret else part.name
            size = bar(abs(part.gap or 0) / largest, _BAR_WIDTH) if largest else ""
            rows.append([name, *_auc_cells(part.auc, part.auc_interval), self._part(part), size])
        if rest := [part for part in group.inputs if part not in shown]:
            amount = sum(part.gap or 0 for part in rest) if group.method else None
            rows.append([f"{len(rest)} others", "", "", self._amount(amount)])
        rows += [
            [" with ".join(pair.names), *_auc_cells(pair.auc, pair.auc_interval)] for pair in group.pairs
        ]
        together = _auc_cells(group.auc, group.auc_interval)
        if any(part.is_secret for part in group.inputs):
            return [*rows, [("all but the secret", "bold"), *together]] if group.auc is not None else rows
        return [
            *rows,
            [("all together", "bold"), *together, self._amount(group.gap if group.method else None)],
        ]

    def _part(self, part: InputPart) -> str:
        if part.gap_interval is None:
            return self._amount(part.gap)
        # Rounded up, so that a sampled part never reads as exact.
        step = 10.0**-self._places / (100 if self._is_rate else 1)
        error = math.ceil((part.gap_interval.upper - part.gap_interval.lower) / 2 / step) * step
        return f"{self._amount(part.gap)} +/- {self._amount(error, '')}"

    def _add_uses(self, uses: tuple[Use, ...]) -> None:
        if not uses:
            self.page.add("  no use was found that both tracks this group and sways the decision")
            return
        shift = [] if self._is_rate else ["mean change"]
        rows: list[list[Piece]] = []
        for use in uses[:_MAX_USES]:
            place = use.kind if use.line is None else f"{use.file}:{use.line}"
            share = f"{use.influence:.1%}" if use.influence >= 0.001 else "<0.1%"
            moved = [self._amount(use.shift, "") for _ in shift]
            rows.append([(place, "blue"), f"{use.auc:.2f}", share, *moved, use.source])
        self.page.headed_table(["use", "AUC", "influence", *shift, ""], rows)
        if len(uses) > _MAX_USES:
            self.page.add(f"  and {len(uses) - _MAX_USES} more, which --format json has")

    def _legend(self) -> list[str]:
        result, changed = self._result, "outcomes" if self._is_rate else "scores"
        is_exact = all(group.method != "sampled" for group in result.groups)
        lines = [
            "the AUC says how well the group is told from the reference: 0.5 is by chance, and 1 is always",
            f"the parts are {'exact ' * is_exact}Shapley values, which describe the decision and not causes",
        ]
        if any(group.uses for group in result.groups):
            lines.append(
                f"influence is the share of {changed} that change when a use takes another row's value"
            )
        return [*lines, f"each interval holds with {result.confidence * 100:g}% confidence"]


def _auc_cells(auc: float | None, interval: Interval | None) -> list[Piece]:
    if auc is None or interval is None:
        return ["", ""]
    lower, upper = math.floor(interval[0] * 100) / 100, math.ceil(interval[1] * 100) / 100
    return [f"{auc:.2f}", (f"{lower:.2f} to {upper:.2f}", "dim")]


def _most_notable(inputs: tuple[InputPart, ...]) -> tuple[InputPart, ...]:
    """Return the inputs with the largest parts, and the three that tell the group best, in their order."""
    telling = sorted(inputs, key=lambda part: -(part.auc or 0))[:3]
    chosen = list(dict.fromkeys([*telling, *inputs]))[:_MAX_INPUTS]
    return tuple(part for part in inputs if part in chosen)
