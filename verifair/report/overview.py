"""Says what an audit examined, and which sections its report has."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from verifair.report.figures.breakdowns import single_breakdowns
from verifair.report.figures.impact import has_counts
from verifair.report.figures.local_law_144 import fact
from verifair.report.records import EvidenceRecord, is_rates
from verifair.report.sentences.statements import Rank, Statement
from verifair.report.words.conditions import condition_words, join_words
from verifair.report.words.groups import group_words
from verifair.report.words.outcomes import OutcomeWords
from verifair.report.words.values import people_text

# What a sheet of Letter paper holds besides the headings and the signature, in the widest usual font.
_LINES_ON_PAGE, _LINE_LENGTH = 43, 74


class Overview(NamedTuple):
    """The title of a report, and the facts at its head, each with its name."""

    name: str
    facts: list[tuple[str, str]]


def overview_of(evidence: Mapping[str, Any], words: OutcomeWords) -> Overview:
    """Return what was examined, on which data, by whom and when."""
    settings, results = evidence["settings"], evidence["results"]
    name = (
        f"the decisions in {_file_name(settings['data'])}" if settings["decision"] else results[0]["function"]
    )
    measure = next(filter(is_rates, results), None)
    facts = [("Examined", _examined(evidence)), *_people(settings, measure)]
    facts.append(("Attributes", _attributes(settings, measure)))
    if measure and measure["part"] == "scoring":
        facts.append(("Better outcome", f"A higher value of {words.amount(measure['score'])}"))
    elif measure or words.favorable or _has_yes_or_no(results):
        named = f"“{words.favorable}”, where" if words.favorable else "Where"
        facts.append(("Favorable outcome", f"{named} {words.definition}"))
    elif words.outcome:
        facts.append(("Outcome", words.amount(words.outcome)))
    about = settings["about"]
    if not fact(about, "Auditor"):
        facts.append(("Auditor", "Not stated"))
    facts += [*about.items(), ("Date of the audit", evidence["created"][:10])]
    return Overview(name, facts)


def _has_yes_or_no(results: Sequence[EvidenceRecord]) -> bool:
    """Return whether the report shows a person whose outcome it calls favorable, or not."""
    outcomes = (each for result in results if result.get("witness") for each in result["witness"]["outcomes"])
    return any(isinstance(outcome.get("returned"), bool) for outcome in outcomes)


def _file_name(stored: Any) -> str:
    return str(stored["object"] if isinstance(stored, Mapping) else stored)


def _examined(evidence: Mapping[str, Any]) -> str:
    settings, name = evidence["settings"], evidence["results"][0]["function"]
    if settings["decision"]:
        return f"Decisions that were already made, as the column {settings['decision']} records them"
    roles = {file["path"]: file["role"] for file in evidence["files"]}
    target = settings["target"]
    path = target.get("source") if isinstance(target, Mapping) else target
    if path is None:
        return f"{name}, which was given as an object and not as a file"
    if roles.get(path) == "model":
        return f"The trained model in {path}"
    return f"The program {name}, in {path if path in roles else path.rpartition(':')[0] or path}"


def _people(settings: Mapping[str, Any], measure: EvidenceRecord | None) -> Iterator[tuple[str, str]]:
    population = measure and measure["population"]
    if population and population["kind"] == "data":
        yield "Data", f"{people_text(population['size'])}, in {population['name']}"
    elif population and population["kind"] == "function":
        yield "Data", f"No real people. The rates are for people as {population['name']} draws them."
    elif population:
        yield "Data", "No real people. The rates take all values of each input to be equally likely."
    else:
        yield (
            "Data",
            _file_name(settings["data"]) if settings["data"] else "None. The program alone was examined.",
        )
    if settings["assume"]:
        yield "Only people where", join_words([condition_words(text) for text in settings["assume"]], "and")


def _attributes(settings: Mapping[str, Any], measure: EvidenceRecord | None) -> str:
    if not (measure and measure["groups"]):
        return join_words(settings["secret"], "and")
    names = []
    for name, figures in single_breakdowns(measure):
        remarks = [f"against “{group_words(figures['reference'])}”"] if "reference" in figures else []
        if figures.get("is_probable"):
            remarks.append("known only by its probability")
        if has_counts(figures) and figures["missing"]["total"]:
            remarks.append(f"not known for {people_text(figures['missing']['total'])}")
        names.append(f"{name} ({'; '.join(remarks)})" if remarks else name)
    return join_words(names, "and")


def fit_to_first_page(statements: Sequence[Statement], overview: Overview, bars: int) -> list[Statement]:
    """Return the statements with the least needed ones made details, until the rest fit the first page.

    `bars` is the number of rows in its chart.
    """

    # A fact's name stands in a column that is a quarter as wide as a line.
    head = sum(max(_lines(text), _lines(4 * name)) - 0.2 for name, text in overview.facts)
    room, kept = _LINES_ON_PAGE - 1.1 * bars - head, list(statements)
    for place in sorted(range(len(kept)), key=lambda place: (-kept[place].rank, -place)):
        if kept[place].rank is Rank.MAIN or _height(kept) <= room:
            break
        kept[place] = kept[place]._replace(rank=Rank.DETAIL)
    return kept


def _lines(text: str) -> float:
    """Return the height of a paragraph in lines, with the space below it."""
    return math.ceil(len(text) / _LINE_LENGTH) + 0.3


def _height(statements: Sequence[Statement]) -> float:
    """Return the lines that the finding takes. No topic is lower than the question that stands beside it."""
    shown = [each for each in statements if not each.is_detail]
    topics = {each.topic for each in shown}
    heights = (math.fsum(_lines(each.text) for each in shown if each.topic == topic) for topic in topics)
    return math.fsum(max(2.4, height) for height in heights)


def sections_of(evidence: Mapping[str, Any]) -> dict[str, str]:
    """Return the title of each section that the report has, by its anchor, in order."""
    parts = {result["part"] for result in evidence["results"]}
    measures = list(filter(is_rates, evidence["results"]))
    has_spread = any(each["spread"] and each["spread"]["upper"] > 0 for each in measures[:1])
    sections = [
        ("rates", "Outcomes by group", bool(measures)),
        ("attribute", "The effect of the attribute itself", "check" in parts or has_spread),
        ("proxies", "What drives the gaps, and possible proxies", "proxies" in parts),
        ("recourse", "Recourse and reasons for denial", "recourse" in parts),
        ("alternative", "An alternative", "alternative" in parts),
        ("law", "Summary under Local Law 144", bool(measures) and evidence["settings"]["local_law_144"]),
        ("methods", "Methods and assumptions", True),
    ]
    return {key: title for key, title, is_present in sections if is_present}
