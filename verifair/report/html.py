"""Self-contained HTML, made from JSON alone, so that `verify` can make the same page from the evidence."""

import functools
from collections.abc import Sequence
from typing import Any

import jinja2

from verifair.ir.program.inputs import DomainSource
from verifair.recourse.result import CostBounds, bounds_text
from verifair.report import sentences
from verifair.report.exhibit import Exhibit
from verifair.report.impact import FOUR_FIFTHS, impacts, people_in
from verifair.results.base import Result
from verifair.results.encoding import differing, full_text
from verifair.results.estimate import Estimate, described, ends, estimate_from
from verifair.results.page import printable, shortened
from verifair.version import __version__

# Raise it with any change to the page of an audit. `verify` makes only a page of this layout again.
LAYOUT = 2


def audit_report(evidence: dict[str, Any]) -> bytes:
    return _rendered("audit.html", evidence)


def tests_report(tests: Sequence[dict[str, Any]]) -> bytes:
    """Each has a `name`, a `verdict`, a `summary`, and unless it ended in an error, a `result`."""
    return _rendered("tests.html", {"tests": tests, "version": __version__})


def images_report(result: Result, cases: Sequence[dict[str, Any]], gain: int) -> bytes:
    return _rendered("images.html", {"result": result, "cases": cases, "gain": gain})


def _rendered(template: str, values: dict[str, Any]) -> bytes:
    try:
        return _environment().get_template(template).render(values).encode()
    except jinja2.UndefinedError as error:
        raise LookupError(error.message) from None


def _visible(value: Any) -> Any:
    """Applied to all that is written. Jinja then escapes it."""
    return printable(value) if type(value) is str else value


def _guarantee(report: dict[str, Any] | None, percent: bool = True) -> str:
    return (
        "exact"
        if report and report["exact"]
        else described(estimate_from(report) if report else None, percent)[1]
    )


def _figure(report: dict[str, Any] | None, percent: bool = True) -> str:
    estimate = estimate_from(report) if report else None
    is_ratio = estimate is not None and estimate.exact is not None and not percent
    return sentences.ratio_text(estimate and estimate.exact) if is_ratio else described(estimate, percent)[0]


def _interval(lower: float, upper: float) -> str:
    return ends(Estimate(lower, lower, upper, None, 1, ""), False, 3)


def _differing(pair: Exhibit) -> list[str]:
    return differing(*pair["inputs"])


def _outcome(outcome: dict[str, Any]) -> str:
    return f"stops with {outcome['raised']}" if "raised" in outcome else full_text(outcome["returned"])


def _axis(groups: Sequence[Exhibit]) -> float:
    """Where a chart of rates ends, so that rare outcomes still show."""
    highest = max(
        ((group.get("sampling_interval") or group["rate"] or {}).get("upper", 0) for group in groups),
        default=1,
    )
    return next((end for end in (0.001, 0.01, 0.1, 0.5) if highest <= end), 1.0)


def _guesses(results: Sequence[Exhibit]) -> list[str]:
    """Return what had to be guessed, and what the other readings give."""
    guessed = {source.value for source in DomainSource if source.is_guess}
    found = []
    for result in results:
        for name, domain in result.get("domains", {}).items():
            if domain["source"] in guessed:
                spec = shortened(domain["spec"], 80)
                found.append(f"Nothing declares {name}, so its domain was {domain['source']}: {spec}.")
        for note in (*sentences.readings(result, "assumptions"), *sentences.readings(result, "warnings")):
            subject = (
                f"the check of {' and '.join(result['secrets'])}"
                if result["part"] == "check"
                else "the rates"
            )
            found.append(f"For {subject}, {note}.")
    return list(dict.fromkeys(found))


def _pieces(line: dict[str, Any]) -> list[str]:
    """Before the mark, in it, and after it."""
    text, (start, end) = line["text"], line["mark"] or (0, 0)
    return [piece.replace("\t", "    ") for piece in (text[:start], text[start:end], text[end:])]


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("verifair.report"),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "figure": _figure,
        "guarantee": _guarantee,
        "ends": lambda report, percent=True: ends(estimate_from(report), percent, 3),
        "count": lambda number: f"{number:,}",
        "number": lambda number: "none" if number is None else f"{number:.4g}",
        "bounds": lambda report: bounds_text(CostBounds(**report)),
        "along": lambda value, end: f"{100 * value / end:.2f}%",
        "plain": sentences.plain,
        "category": sentences.category,
        "listing": sentences.listing,
        "ratio": sentences.ratio_text,
        "outcome": _outcome,
        "differing": _differing,
        "pieces": _pieces,
        "axis": _axis,
    }
    environment.globals |= {
        "finding": sentences.finding,
        "claim": sentences.claim,
        "impacts": impacts,
        "interval": _interval,
        "people_in": people_in,
        "change_of": sentences.change_of,
        "guesses": _guesses,
        "FOUR_FIFTHS": FOUR_FIFTHS,
    }
    return environment
