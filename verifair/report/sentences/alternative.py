"""States how an alternative compares with the target."""

from collections.abc import Iterator

from verifair.report.figures.breakdowns import breakdowns
from verifair.report.figures.impact import headline_pair
from verifair.report.records import EvidenceRecord
from verifair.report.sentences.statements import Statement
from verifair.report.words.conditions import join_words
from verifair.report.words.values import estimate_text, ratio_text


def alternative_statements(result: EvidenceRecord, original: EvidenceRecord) -> Iterator[Statement]:
    """Yield what the alternative does to the worst impact ratio of each secret, and at what price."""
    if result["verdict"] == "unknown" or not original["groups"]:
        yield Statement("alternative", f"{result['function']} could not be measured.")
        return
    tables = list(zip(breakdowns(original), breakdowns(result), strict=True))
    changes = [
        f"by {name} from {ratio_text(old[0].ratio)} to {ratio_text(new[0].ratio)}"
        for (name, before), (_, after) in tables[: len(result["secrets"])]
        if (old := headline_pair(before)) and (new := headline_pair(after))
    ]
    effects = (
        [f"the impact ratio of the group furthest behind goes {join_words(changes, 'and')}"]
        if changes
        else []
    )
    if (accuracy := result["accuracy"]) and accuracy["before"] and accuracy["after"]:
        effects.append(
            f"accuracy goes from {estimate_text(accuracy['before'])} to {estimate_text(accuracy['after'])}"
        )
    if result["gained"] and result["lost"]:
        effects.append(
            f"{estimate_text(result['gained'])} of people gain, and {estimate_text(result['lost'])} lose"
        )
    yield Statement(
        "alternative", f"With {result['function']}, {'; '.join(effects) or 'there are no ratios'}."
    )
