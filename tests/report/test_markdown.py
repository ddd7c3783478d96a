"""Comments for pull requests, as a CommonMark parser with GitHub's tables reads them."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from support import ROOT
from verifair.batch.run import Job, run_job
from verifair.options.commands import CheckOptions, MeasureOptions
from verifair.report.ci.findings import Finding
from verifair.report.ci.markdown import markdown
from verifair.results.page import printable, verdict_page
from verifair.runtime.errors import Span

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"`|\\*_~[]()<>&#@$:!-+=. a1\n", "```", "<b>", "&lt;", "http://a.b", "www.a.b", ":x:", "</details>"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)
LOAN = str(ROOT / "examples/loan.py")


def comment(*pages):
    return markdown([Finding("name", "violated", "", page, {}, 0) for page in pages])


def inlines(text):
    return [token for token in PARSER.parse(text) if token.type == "inline"]


def shown(text):
    return ["".join(part.content for part in token.children) for token in inlines(text)]


def page_with(text):
    page = verdict_page("violated", text)
    page.table([[(text, "bold"), ("b", "bold")], ["c", text]])
    page.add(text)
    page.source(Span("rule.py", 1, 0, 1, text))
    page.listed("warning", [text])
    page.listed("assuming", [text])
    return page


@settings(max_examples=200)
@given(TEXTS)
def test_any_text_stays_text(text):
    written, plain = comment(page_with(text)), comment(page_with("a"))
    assert [each.type for each in PARSER.parse(written)] == [each.type for each in PARSER.parse(plain)]
    expected = [re.sub(r"\ba\b", lambda _: printable(text), each) for each in shown(plain)]
    # Backticks mark code, as they do in verifair's own messages.
    assert [each.replace("`", "").split() for each in shown(written)] == [
        each.replace("`", "").split() for each in expected
    ]
    parts = [part for token in inlines(written) for part in token.children]
    assert sum(part.type == "strong_open" for part in parts) == 2  # the two labels
    assert {part.type for part in parts} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert not any(re.search(r"[@#$]|://|www\.|:x:", part.content) for part in parts if part.type == "text")


def test_a_violation_shows_both_people_and_the_line():
    written = markdown([run_job(Job(CheckOptions(LOAN, secret="gender")))])
    cells = shown(written)
    assert cells[0] == "violated: gender can change the outcome of approve"
    assert cells[cells.index("outcome") :][:3] == ["outcome", "False", "True"]
    (source,) = (token.content for token in PARSER.parse(written) if token.type == "fence")
    assert 'gender == "F"' in source
    assert "income in 0..250000" in written.partition("<details>")[2]


def test_checks_that_passed_are_folded_and_errors_are_shown():
    jobs = [
        Job(MeasureOptions(LOAN, secret="gender", require="spread < 0.5"), "<b>"),
        Job(CheckOptions(LOAN, secret="gendr")),
    ]
    written = markdown([run_job(job) for job in jobs])
    unfolded = written.partition("<details>")[0]
    assert written.startswith("## 1 of 2 checks passed") and "<b>" not in PARSER.render(written)
    assert "gendr" in unfolded and "parity_ratio" not in unfolded and "parity_ratio" in written


def test_a_long_table_keeps_the_rows_that_differ():
    page = verdict_page("violated", "wide")
    page.table([[(f"x{number}", "bold" if number == 300 else "")] for number in range(500)])
    assert shown(comment(page))[-4:] == ["x24", "(275 more rows)", "x300", "(199 more rows)"]


def test_a_comment_fits_the_limit_of_a_pull_request():
    page = verdict_page("violated", "long")
    page.listed("assuming", ["x" * 100] * 50)
    written = comment(*[page] * 40)
    assert len(written) < 65_536 and written.count("<details>") == written.count("</details>")
    assert written.endswith("The log of the run has it all.")
