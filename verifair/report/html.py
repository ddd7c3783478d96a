"""Renders self-contained HTML pages.

An audit's page is made from its JSON alone, so that `verify` can render the same bytes from the evidence.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jinja2

from verifair.fairness.small_groups import FEW_PEOPLE
from verifair.recourse.result import CostBounds, bounds_text
from verifair.report import methods
from verifair.report.figures import charts, impact, local_law_144, proxies
from verifair.report.figures.breakdowns import breakdowns, single_breakdowns
from verifair.report.figures.impact import side_by_side
from verifair.report.figures.metrics import metric_rows
from verifair.report.overview import fit_to_first_page, overview_of, sections_of
from verifair.report.records import is_rates
from verifair.report.sentences.checks import change_phrase, check_sentence
from verifair.report.sentences.finding import finding
from verifair.report.words import groups, proofs, values
from verifair.report.words.conditions import condition_words, join_words, requirement_words
from verifair.report.words.outcomes import OutcomeWords
from verifair.results.base import Result
from verifair.results.estimate import describe_estimate, estimate_from
from verifair.results.page import printable
from verifair.results.serialization import differing_inputs
from verifair.version import __version__

# Raise it with any change to the page of an audit. `verify` makes only a page of this layout again.
LAYOUT = 2
_MAX_SWAPS = 10  # pairs of groups in one table


def audit_report(evidence: dict[str, Any]) -> bytes:
    """Return `report.html` for the content of `evidence.json`."""
    settings, results = evidence["settings"], evidence["results"]
    words = OutcomeWords(settings["favorable"], settings["outcome"], settings["decision"])
    measures = list(filter(is_rates, results))
    overview, chart = overview_of(evidence, words), charts.first_chart(measures[0]) if measures else None
    bars = sum(len(panel.bars) + 1 for panel in chart.panels) if chart else 0
    derived = {
        "words": words,
        "overview": overview,
        "sections": sections_of(evidence),
        "statements": fit_to_first_page(finding(results, words), overview, bars),
        "first_chart": chart,
        "checks": [result for result in results if result["part"] == "check"],
        "measures": measures,
    }
    return _render("audit.html", evidence | derived)


def tests_report(tests: Sequence[dict[str, Any]]) -> bytes:
    """Return the page of the pytest plugin.

    Each test has a `name`, a `verdict`, a `summary` and, unless it ended in an error, a `result`.
    """
    return _render("tests.html", {"tests": tests, "version": __version__})


def images_report(result: Result, cases: Sequence[dict[str, Any]], gain: int) -> bytes:
    """Return the page of `images show`. `gain` is the factor by which differences were amplified."""
    return _render("images.html", {"result": result, "cases": cases, "gain": gain})


def _render(template: str, variables: dict[str, Any]) -> bytes:
    try:
        return _environment().get_template(template).render(variables).encode()
    except jinja2.UndefinedError as error:
        raise LookupError(error.message) from None


def _make_printable(value: Any) -> Any:
    """Spell out the control characters of any text that a template writes. Jinja then escapes it."""
    return printable(value) if type(value) is str else value


def _guarantee_text(report: dict[str, Any] | None, percent: bool = True) -> str:
    if report and report["exact"]:
        return "exact"
    return describe_estimate(estimate_from(report) if report else None, percent)[1]


def _figure_text(report: dict[str, Any] | None, percent: bool = True) -> str:
    if report and report["exact"] and not percent:
        return values.ratio_text(estimate_from(report).exact)
    return describe_estimate(estimate_from(report) if report else None, percent)[0]


def _interval_text(report: dict[str, Any], percent: bool = True) -> str:
    return (
        values.share_interval(report) if percent else values.ratio_interval(report["lower"], report["upper"])
    )


def _split_at_mark(line: dict[str, Any]) -> list[str]:
    """Return a source line in three pieces: before its mark, inside it, and after it."""
    text, (start, end) = line["text"], line["mark"] or (0, 0)
    return [piece.replace("\t", "    ") for piece in (text[:start], text[start:end], text[end:])]


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("verifair.report"),
        autoescape=True,
        finalize=_make_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "figure": _figure_text,
        "guarantee": _guarantee_text,
        "ends": _interval_text,
        "count": lambda number: f"{number:,}",
        "number": lambda number: "none" if number is None else f"{number:.4g}",
        "bounds": lambda report: bounds_text(CostBounds(**report)),
        "along": lambda value, end: f"{100 * value / end:.2f}%",
        "plain": values.plain_text,
        "people": values.people_text,
        "share": values.share_text,
        "amount": values.amount_text,
        "amount_interval": values.amount_interval,
        "estimate": values.estimate_text,
        "p_value": lambda chance: "< 0.001" if chance < 0.001 else f"{chance:.3f}",
        "ratio": values.ratio_text,
        "group_words": groups.group_words,
        "stratum": groups.stratum_words,
        "requirement": requirement_words,
        "condition": condition_words,
        "listing": join_words,
        "differing": lambda pair: differing_inputs(*pair["inputs"]),
        "pieces": _split_at_mark,
        "quoted": lambda name: f"“{name}”",
        "selected": impact.selected_in,
        "range_of": impact.range_of,
        "notes_of": methods.notes_of,
    }
    environment.globals |= {
        "claim": check_sentence,
        "change_of": change_phrase,
        "breakdowns": breakdowns,
        "single_breakdowns": single_breakdowns,
        "impacts_of": impact.impacts_of,
        "listed_groups": impact.listed_groups,
        "people_in": impact.people_in,
        "metric_rows": metric_rows,
        "interval": values.ratio_interval,
        "chart_of": charts.chart_of,
        "proxy_figures": proxies,
        "side_by_side": side_by_side,
        "law": local_law_144,
        "methods": methods.methods,
        "guesses": methods.guesses,
        "certificates_of": proofs.certificates_of,
        "missing_certificates": proofs.missing_certificates,
        "OutcomeWords": OutcomeWords,
        "FEW_PEOPLE": FEW_PEOPLE,
        "MAX_SWAPS": _MAX_SWAPS,
    }
    return environment
