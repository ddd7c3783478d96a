"""Text fits a terminal, and stays one line for each message anywhere else."""

import io
import pickle

import pytest

from verifair.cli.output import show
from verifair.results.page import Page, error_page, width
from verifair.runtime.errors import Span, VerifairError

MESSAGE = "the answer turns on a guess: if the dates in born start with the month, proved; if not, violated"
HINT = (
    "write dates as 1980-01-31, or bound them, as in --domain 'born=1925-01-01.. | None' or a `date | None`"
)
CODE = (
    '    cutoff_for_this_applicant = 45_000 + 100 * age - 3 * age if gender == "F" else 40_000 + age * 2 + 1'
)


def shown(page, columns):
    return str(page.fitted(columns)).split("\n")


def marking(code, part):
    start = code.index(part)
    return VerifairError("unsupported-call", "no", span=Span("loan.py", 3, start, start + len(part), code))


def test_an_error_is_wrapped_under_its_labels():
    assert shown(error_page(VerifairError("ambiguous-input", MESSAGE, HINT)), 60) == [
        "error[ambiguous-input]: the answer turns on a guess: if the",
        "    dates in born start with the month, proved; if not,",
        "    violated",
        "help: write dates as 1980-01-31, or bound them, as in",
        "      --domain 'born=1925-01-01.. | None' or a `date | None`",
    ]


@pytest.mark.parametrize("columns", [24, 40, 60, 80])
@pytest.mark.parametrize("text", [MESSAGE, HINT, "\u6027\u522b \u5e74\u9f84e\u0301 " * 20])
def test_wrapping_keeps_every_word_and_fits(text, columns):
    page = error_page(VerifairError("bad-data", text, text))
    page.listed("assuming", [text, text])
    page.table([["name", "value", ""], ["age", "18", text]])
    lines = shown(page, columns)
    assert max(map(width, lines)) <= columns
    assert " ".join(lines).split() == str(page).split()


def test_a_quoted_command_and_a_path_are_not_broken():
    path = "/".join(["folder"] * 12)
    page = Page()
    page.listed("reason", [f"this is the reason, so try `verifair measure --secret sex` on {path} again"])
    assert [line.strip() for line in shown(page, 50)[1:]] == [
        "`verifair measure --secret sex` on",
        path,
        "again",
    ]


def test_styles_survive_wrapping():
    page = Page()
    page.add(("violated", "bold red"), (f": {MESSAGE}", "bold"))
    styles = [[style for text, style in line if text.strip()] for line in page.fitted(60).lines]
    assert styles == [["bold red", "bold"], ["bold"]]


def test_a_table_keeps_its_columns():
    page = Page()
    page.table([["spread", "9.22%", "whose outcome the secret alone changes"], ["ratio", "0.8", ""]])
    assert shown(page, 45) == [
        "  spread   9.22%   whose outcome the secret",
        "                   alone changes",
        "  ratio    0.8",
    ]


@pytest.mark.parametrize("columns", [40, 60, 80, 200])
@pytest.mark.parametrize("part", ["cutoff", "45_000", 'gender == "F"', "+ 1000"])
@pytest.mark.parametrize("code", [CODE + "000", CODE.replace("this_", "\u6027\u522b") + "000"])
def test_carets_stay_under_their_code(code, part, columns):
    *_, line, carets = shown(error_page(marking(code, part)), columns)
    assert max(width(line), width(carets)) <= columns
    assert carets.index("^") == width(line[: line.index(part)])
    assert carets.count("^") == len(part)
    assert ("..." in line) == (columns < 200)


def test_a_page_can_come_from_a_worker():
    page = error_page(marking(CODE, "gender"))
    page.listed("assuming", [MESSAGE])
    assert shown(pickle.loads(pickle.dumps(page)), 60) == shown(page, 60)


def test_no_line_is_broken_in_a_pipe(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    error = VerifairError("ambiguous-input", MESSAGE, HINT)
    show(error_page(error), stream := io.StringIO())
    assert stream.getvalue() == f"error[ambiguous-input]: {MESSAGE}\nhelp: {HINT}\n"
