"""States how the groups' rates differ. No group that is badly off goes unmentioned."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from verifair.fairness.small_groups import FEW_PEOPLE
from verifair.report.figures.breakdowns import breakdowns, single_breakdowns
from verifair.report.figures.impact import (
    Group,
    Impact,
    counts_behind,
    has_counts,
    headline_pair,
    impacts_of,
    range_of,
    rate_of,
)
from verifair.report.records import EvidenceRecord
from verifair.report.sentences.statements import Rank, Statement, Topic
from verifair.report.words.conditions import join_words
from verifair.report.words.groups import group_words, stratum_words
from verifair.report.words.outcomes import OutcomeWords
from verifair.report.words.values import (
    FOUR_FIFTHS,
    estimate_text,
    people_text,
    ratio_interval,
    ratio_text,
    share_text,
)

_MIN_RELIABLE_SIZE = 10
_MAX_NAMED = 3  # groups that one sentence names
_MAX_SECRETS_FIRST = 2  # secrets whose rates the first page always states


def rate_statements(measure: EvidenceRecord, words: OutcomeWords, is_first: bool) -> Iterator[Statement]:
    """Yield what the rates of one measurement show. Only those of the first go on the first page."""
    if not measure["groups"]:
        yield Statement("rates", f"The {measure['part']} rates could not be measured.")
        return
    verb = f"get {words.noun}" if measure["part"] == "selection" else "score above the median"
    if not has_counts(measure):
        yield from (Statement("rates", text) for text in _parity_gap(measure, words))
    topic: Topic = "rates" if is_first else "scoring"
    for number, (name, figures) in enumerate(breakdowns(measure) if has_counts(measure) else ()):
        is_intersection = bool(figures.get("by_secret"))
        least = Rank.SECOND if is_intersection or number >= _MAX_SECRETS_FIRST else Rank.MAIN
        for text, rank in _disparities(name, figures, verb, is_intersection):
            yield Statement(topic, text, max(rank, least) if is_first else Rank.DETAIL)
    for text in (*_missing_group(measure), *_within_strata(measure)):
        yield Statement(topic, text, Rank.SECOND if is_first else Rank.DETAIL)
    if measure["part"] == "selection":
        yield from (Statement("errors", text, Rank.DETAIL) for text in _error_rates(measure, words))


def _parity_gap(measure: EvidenceRecord, words: OutcomeWords) -> Iterator[str]:
    """Yield the gap between the groups of a population, which has no counts and so no impact ratios."""
    if gap := measure["parity_difference"]:
        yield f"The groups' rates of {words.noun} differ by {estimate_text(gap)}."
    groups = [group for group in measure["groups"] if group["rate"]]
    if groups and gap and gap["lower"] > 0:
        lowest = min(groups, key=lambda group: group["rate"]["value"])
        name = group_words(lowest["secret"])
        yield f"The lowest rate is that of “{name}”, {estimate_text(lowest['rate'])}."


def _disparities(
    name: str, figures: Mapping[str, Any], verb: str, is_intersection: bool
) -> Iterator[tuple[str, Rank]]:
    """Yield sentences on the worst-off groups of one table, each with its rank."""
    found = [each for each in impacts_of(figures) if each.group["rate"]]
    if len(found) < 2:
        return
    if len({rate_of(each.group) for each in found}) == 1 and not figures.get("is_probable"):
        doubt = (
            ", but some are too small to tell"
            if any(each.standing == "too-few" or each.group["total"] < FEW_PEOPLE for each in found)
            else ""
        )
        rate = estimate_text(found[0].group["rate"])
        yield f"By {name}, all groups {verb} at the same rate, {rate}{doubt}.", Rank.MAIN
        return
    if (pair := headline_pair(figures)) is None:  # nobody in the reference is selected
        low, high = (pick(found, key=lambda each: rate_of(each.group)).group for pick in (min, max))
        if "reference" in figures:
            yield f"By {name}, {_with_counts(low)} {verb}, against {_with_counts(high)}.", Rank.MAIN
        else:
            yield f"By {name}, only small groups {verb}, such as {_with_counts(high)}.", Rank.MAIN
        return
    worst, reference = pair
    others = [each for each in found if each.is_under and each != worst]
    large = sorted((each for each in others if not each.is_small), key=lambda each: rate_of(each.group))
    small = _far_behind([each.group for each in others if each.is_small])
    comparison = f"By {name}, {_comparison(worst, reference, verb)}"
    if count := len(others):
        comparison += f" The ratio is under four fifths for {count:,} other group{'s' if count > 1 else ''}"
        unsure = sum(each.standing != "under" for each in others)
        which = "" if unsure == count else f" for {unsure:,}"
        comparison += f", though{which} that could be chance." if unsure else " as well."
    yield comparison, Rank.MAIN
    if large:
        groups = _first_few([each.group for each in large])
        yield f"By {name}, also under four fifths of the rate of “{reference.name}”: {groups}.", Rank.DETAIL
    if small:
        # Such a group is easily overlooked, so the first page names it unless it is only an intersection.
        sentence = f"By {name}, among the groups under 2% of the data, {_first_few(small)} {verb}"
        is_sure = any(each.standing == "under" for each in others if each.is_small)
        rank = Rank.THIRD if is_sure and not is_intersection else Rank.DETAIL
        yield f"{sentence}, against {_rate_text(reference.group)}.", rank


def _comparison(low: Impact, reference: Impact, verb: str) -> str:
    assert low.ratio is not None and low.interval is not None
    if low.is_probable:
        rates = (f"{share_text(each.group['rate']['value'])} of “{each.name}”" for each in (low, reference))
        doubt = (
            " The data cannot tell on which side of four fifths it lies." if low.standing == "too-few" else ""
        )
        return (
            f"an estimated {f' {verb}, against '.join(rates)}: an impact ratio of {ratio_text(low.ratio)}."
            f" The groups are only probable, so it may truly be {ratio_interval(*low.interval)}.{doubt}"
        )
    describe = _with_counts if low.is_small or low.standing == "too-few" else _rate_text
    text = (
        f"{describe(low.group)} {verb}, against {describe(reference.group)}: an impact ratio of"
        f" {ratio_text(low.ratio)} (interval {ratio_interval(*low.interval)})."
    )
    if low.standing == "too-few":
        return f"{text} These are too few people to tell on which side of four fifths it lies."
    shortfall = (low.group.get("versus") or {}).get("shortfall")
    if shortfall is not None and round(shortfall) > 0:
        text += f" The shortfall is {people_text(round(shortfall))}."
    return text


def _first_few(groups: Sequence[Group]) -> str:
    more = [f"{len(groups) - _MAX_NAMED:,} more"] if groups[_MAX_NAMED:] else []
    return join_words([*map(_with_counts, groups[:_MAX_NAMED]), *more], "and")


def _far_behind(small: Sequence[Group]) -> list[Group]:
    """Return those of the small groups under four fifths that are worth naming, the surest case first."""
    # The rate of a handful is mostly chance, but that none of them is selected is always said.
    notable = [group for group in small if group["total"] >= _MIN_RELIABLE_SIZE or not rate_of(group)]
    return sorted(notable, key=lambda group: range_of(group)["upper"])


def _missing_group(measure: EvidenceRecord) -> Iterator[str]:
    """Yield the rate of the people whose group is unknown, if it is low. No impact ratio covers them."""
    rate, groups = measure.get("missing_rate"), [group for group in measure["groups"] if group["rate"]]
    if rate and groups and rate["value"] < FOUR_FIFTHS * max(map(rate_of, groups)):
        counts = f"{measure['missing']['selected']:,} of {measure['missing']['total']:,}"
        people = f"those whose {join_words(measure['secrets'], 'or')} is not known"
        yield f"Among {people}, the {measure['part']} rate is {estimate_text(rate)} ({counts})."


def _within_strata(measure: EvidenceRecord) -> Iterator[str]:
    """Yield the stratum with the lowest parity ratio, which the overall rates can hide or even reverse."""
    strata = [each for each in measure.get("strata", ()) if each["parity_ratio"]]
    worst = min(strata, key=lambda each: each["parity_ratio"]["value"], default=None)
    if worst and worst["parity_ratio"]["upper"] < 1:
        groups = [group for group in worst["groups"] if group["rate"]]
        low, high = (pick(groups, key=lambda group: group["rate"]["value"]) for pick in (min, max))
        low_text, high_text = (
            f"{estimate_text(group['rate'])} for “{group_words(group['secret'])}”"
            + (
                f" (only {people_text(group['total'])})"
                if group.get("total", FEW_PEOPLE) < FEW_PEOPLE
                else ""
            )
            for group in (low, high)
        )
        where = stratum_words(measure["conditioned_on"], worst["given"])
        rates = f"The {measure['part']} rates"
        yield f"{rates} are furthest apart where {where}: {low_text}, against {high_text}."


def _error_rates(measure: EvidenceRecord, words: OutcomeWords) -> Iterator[str]:
    """Yield the lowest and highest true and false positive rate of each secret, where they differ.

    A rate of a few people is left to the tables, unless there are no others.
    """
    for name, figures in single_breakdowns(measure):
        for key, label in (("true_positive_rate", "favorable"), ("false_positive_rate", "not favorable")):
            known = [(group, counts) for group in figures["groups"] if (counts := counts_behind(group, key))]
            many = [(group, counts) for group, counts in known if counts[1] >= FEW_PEOPLE]
            ranked = sorted(many if len(many) > 1 else known, key=lambda each: each[0][key]["value"])
            if ranked and ranked[0][0][key]["value"] < ranked[-1][0][key]["value"]:
                low, high = (
                    f"{_rate_text(g, key)} ({a:,} of {n:,})" for g, (a, n) in (ranked[0], ranked[-1])
                )
                doubt = "" if len(many) > 1 else " These are too few people to tell a gap from chance."
                among = f"By {name}, among people whose true outcome was {label}"
                yield f"{among}, {low} get {words.noun}, against {high}.{doubt}"


def _rate_text(group: Group, key: str = "rate") -> str:
    return f"{estimate_text(group[key])} of “{group_words(group['secret'])}”"


def _with_counts(group: Group) -> str:
    return f"{_rate_text(group)} ({group['selected']:,} of {group['total']:,})"
