"""States which input drives the main gap of a secret, and how well the inputs tell the group."""

from collections.abc import Iterator

from verifair.report.figures.proxies import (
    detailed_groups,
    gap_text,
    is_beyond_chance,
    main_driver,
    most_telling,
)
from verifair.report.records import EvidenceRecord
from verifair.report.sentences.statements import Rank, Statement
from verifair.report.words.conditions import join_words
from verifair.report.words.groups import group_words


def proxy_statements(result: EvidenceRecord, rank: Rank) -> Iterator[Statement]:
    """Yield which input has the largest part in the main gap, and how well the inputs tell that group."""
    secrets = join_words(result["secrets"], "and")
    if result["reason"]:
        yield Statement("proxies", f"For {secrets}, the search for proxies did not finish.", rank)
        return
    if not (groups := detailed_groups(result)):
        yield Statement("proxies", f"The groups of {secrets} are too small to tell.", rank)
        return
    group, sentences = groups[0], []
    between = " and ".join(f"“{group_words(each['secret'])}”" for each in (group, result["reference"]))
    if driver := main_driver(group):
        whole, part = (gap_text(result, abs(each["gap"]), signed=False) for each in (group, driver))
        unit = " percentage points" if result["score"] is None else ""
        about = "about " if driver["gap_interval"] else ""
        sentences.append(
            f"Of the gap of {whole}{unit} between {between}, {driver['name']} accounts for {about}{part}."
        )
    whom = "the two groups" if sentences else between
    if is_beyond_chance(group):
        alone = "".join(f" ({each['name']} alone: {each['auc']:.0%})" for each in most_telling(group)[:1])
        inputs = "other inputs" if any(each["is_secret"] for each in group["inputs"]) else "inputs"
        sentences.append(
            f"The {inputs} tell {whom} apart {group['auc']:.0%} of the time{alone}, where guessing gets 50%."
        )
    elif group["auc"] is not None:
        sentences.append(f"No other input was found to tell {whom} apart better than guessing.")
    if sentences:
        yield Statement("proxies", " ".join(sentences), rank)
