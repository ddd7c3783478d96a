"""Says how an audit's figures were made, and what had to be guessed."""

from collections.abc import Iterator, Sequence

from verifair.ir.program.inputs import DomainSource
from verifair.report.figures.impact import has_counts
from verifair.report.records import EvidenceRecord, guess_notes, is_rates, title
from verifair.report.words.conditions import join_words
from verifair.results.page import shortened


def methods(results: Sequence[EvidenceRecord]) -> list[str]:
    """Return a sentence for each method that these results used."""
    return list(dict.fromkeys(line for result in results for line in _methods_of(result)))


def _methods_of(result: EvidenceRecord) -> Iterator[str]:
    if result["part"] == "check":
        yield (
            "To test an attribute itself, two people who differ only in it are compared, for all values of"
            " the other inputs. A pair is shown only after the real program has treated the two differently."
        )
    elif result["part"] == "proxies" and result["groups"]:
        yield (
            "An input's part of a gap is its Shapley value. One with an interval comes from a sample."
            " How well the inputs together tell a group is measured on people that the guessing model did not"
            " see, and a better model could do better. The steps are the proxy uses of Datta, Fredrikson, Ko,"
            f" Mardziel and Sen (2017). Each interval holds with {100 * result['confidence']:g}% confidence."
        )
    elif result["part"] == "recourse":
        yield "Each change that wins was run through the real program. A cost without bounds is the least."
    elif is_rates(result) and result["groups"]:
        yield from _methods_of_rates(result)


def _methods_of_rates(result: EvidenceRecord) -> Iterator[str]:
    if not has_counts(result):
        yield "The rates are computed over the assumed population. Each is exact, or has bounds beside it."
        return
    if result.get("is_probable"):
        yield "The bounds for probable groups are the sharp bounds of Kallus, Mao and Zhou (2022)."
        return
    yield "Every row is counted. The intervals of the rates are made to hold all together."
    if tests := sorted(
        {group["versus"]["test"] for group in result["groups"] if group.get("versus")} - {None}
    ):
        yield (
            "The interval of an impact ratio or a denial ratio is a score interval. It and the p-value"
            f" ({join_words(tests, 'or')}, two-sided) are for that one comparison, so among many groups a few"
            " will stand out by chance."
        )
    elif "reference" not in result:
        yield "The interval of an impact ratio follows from those of the rates."


def guesses(results: Sequence[EvidenceRecord]) -> list[str]:
    """Return what had to be guessed, and what the other readings give."""
    guessed = {source.value for source in DomainSource if source.is_guess}
    found = []
    for result in results:
        for name, domain in result.get("domains", {}).items():
            if domain["source"] in guessed:
                spec = shortened(domain["spec"], 80)
                found.append(f"Nothing declares {name}, so its domain was {domain['source']}: {spec}.")
        subject = "the rates" if is_rates(result) else title(result)
        for key in ("assumptions", "warnings"):
            found += [f"For {subject}, {note}." for note in guess_notes(result, key)]
    return list(dict.fromkeys(found))


def notes_of(results: Sequence[EvidenceRecord], key: str, without: Sequence[str]) -> list[str]:
    """Return the distinct assumptions or warnings of these results, except those with some codes."""
    notes = []
    for result in results:
        hidden = {place for place, code in enumerate(result["codes"][key]) if code in without}
        notes += [note for place, note in enumerate(result[key]) if place not in hidden]
    return list(dict.fromkeys(notes))
