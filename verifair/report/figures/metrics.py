"""Picks the metrics that a table shows, such as the parity ratio, and names the groups behind each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from verifair.fairness.small_groups import FEW_PEOPLE
from verifair.report.figures.impact import Group, counts_behind, has_counts
from verifair.report.words.groups import group_words

_ERROR_RATES = ("true_positive_rate", "false_positive_rate")


class Metric(NamedTuple):
    """A metric of `measure`, by its key in the JSON, with the report's name and explanation for it."""

    key: str
    name: str
    meaning: str
    rates: tuple[str, ...] = ()  # the rates whose extremes it compares
    is_always_shown: bool = False  # the others would stand beside the impact ratios as a second answer

    @property
    def is_share(self) -> bool:
        return not self.key.endswith("ratio")


_METRICS = (
    Metric("parity_difference", "Parity difference", "the highest rate minus the lowest", ("rate",)),
    Metric(
        "parity_ratio",
        "Parity ratio",
        "the lowest rate over the highest; unlike an impact ratio, it takes any two groups, however small",
        ("rate",),
    ),
    Metric("impact_ratio", "Lowest impact ratio", "of any group, however small"),
    Metric("minority_ratio", "Minority ratio", "the minority's rate over the majority's", (), True),
    Metric("spread", "People affected", "those who would get another outcome in another of these groups"),
    Metric(
        "counterfactual_spread",
        "People affected, directly or indirectly",
        "also through the inputs that the attribute influences",
        (),
        True,
    ),
    Metric(
        "equal_opportunity_difference",
        "Equal opportunity difference",
        "the highest true positive rate minus the lowest",
        _ERROR_RATES[:1],
    ),
    Metric(
        "equal_opportunity_ratio",
        "Equal opportunity ratio",
        "the lowest true positive rate over the highest",
        _ERROR_RATES[:1],
    ),
    Metric(
        "equalized_odds_difference",
        "Equalized odds difference",
        "the larger of the gaps in true and in false positive rates",
        _ERROR_RATES,
    ),
    Metric(
        "equalized_odds_ratio",
        "Equalized odds ratio",
        "the lower of the ratios of true and of false positive rates",
        _ERROR_RATES,
    ),
)


class MetricRow(NamedTuple):
    """One summary figure of a table. `basis` names the two groups behind it, with their counts."""

    metric: Metric
    estimate: Mapping[str, Any]
    basis: str = ""
    is_from_few: bool = False


def metric_rows(figures: Mapping[str, Any], required: Sequence[str]) -> Iterator[MetricRow]:
    """Yield the summary figures of one table: those that are required, or all where nobody is counted."""
    for metric in _METRICS:
        is_wanted = (
            metric.is_always_shown or not has_counts(figures) or any(metric.key in r for r in required)
        )
        if is_wanted and (estimate := figures.get(metric.key)):
            if metric.rates and figures.get("strata"):
                yield MetricRow(metric, estimate, "in the stratum where it is worst")
            else:
                yield MetricRow(metric, estimate, *_basis(figures["groups"], metric))


def _basis(groups: Sequence[Group], metric: Metric) -> tuple[str, bool]:
    """Return words for the two groups that a metric compares, and whether either has few people."""
    pairs = []
    for rate in metric.rates:
        known = sorted((group for group in groups if group.get(rate)), key=lambda group: group[rate]["value"])
        if known and counts_behind(known[0], rate):
            low, high = (group[rate]["value"] for group in (known[0], known[-1]))
            pairs.append((high - low if metric.is_share else -low / (high or 1), rate, known[0], known[-1]))
    if not pairs:
        return "", False
    _, rate, *ends = max(pairs, key=lambda pair: pair[0])
    counts = [counts_behind(group, rate) or (0, 0) for group in ends]
    texts = (
        f"{a:,} of {n:,} in “{group_words(group['secret'])}”"
        for group, (a, n) in zip(ends, counts, strict=True)
    )
    return " against ".join(texts), any(total < FEW_PEOPLE for _, total in counts)
