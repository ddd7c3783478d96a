"""The `fairness` fixture, and its summary. Nothing else of verifair is imported until a test uses it.

pytest loads this module in every project that has verifair installed, with whatever version that project
pins. So it uses only what pytest 6.2 and pluggy 0.13 already had, and its annotations are not evaluated.
"""

from __future__ import annotations

import contextlib
import json
import warnings
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, TypeVar

import pytest

if TYPE_CHECKING:
    from verifair import CheckResult, CompareResult, MeasureResult, RepairResult

_Result = TypeVar("_Result", "CheckResult", "MeasureResult", "CompareResult", "RepairResult")
# The attribute that holds the claims of a test, as JSON. xdist carries it back on the test's reports.
_CLAIMS = "fairness_claims"
_COLORS = {"proved": "green", "holds": "green", "unknown": "yellow"}


class Fairness:
    """What the `fairness` fixture gives a test. Each call adds a claim to the summary of the run."""

    def __init__(self, claims: list[str], wants_report: bool) -> None:
        self._claims, self._wants_report = claims, wants_report
        self._filters_of_pytest = list(warnings.filters)

    def check(self, target: Any, **options: Any) -> CheckResult:
        """Like `verifair.check`, but fails the test unless the result is a proof."""
        __tracebackhide__ = True
        from verifair import check
        from verifair.report.records import check_record

        return self._require_pass(lambda: check(target, **options), check_record)

    def measure(self, target: Any = None, *, require: Any, **options: Any) -> MeasureResult:
        """Like `verifair.measure`, but fails the test unless every requirement holds."""
        __tracebackhide__ = True
        from verifair import measure
        from verifair.report.records import measure_record

        if not require:
            pytest.fail("fairness.measure needs a requirement, such as 'parity_ratio >= 0.8'", pytrace=False)
        return self._require_pass(lambda: measure(target, require=require, **options), measure_record)

    def compare(self, old: Any, new: Any = None, **options: Any) -> CompareResult:
        """Like `verifair.compare`, but fails the test unless it is proved, or every requirement holds."""
        __tracebackhide__ = True
        from verifair import compare
        from verifair.report.records import compare_record

        return self._require_pass(lambda: compare(old, new, **options), compare_record)

    def repair(self, target: Any, **options: Any) -> RepairResult:
        """Like `verifair.repair`, but fails the test unless the new file was proved and written."""
        __tracebackhide__ = True
        from verifair import repair
        from verifair.report.records import check_record

        return self._require_pass(
            lambda: repair(target, **options),
            lambda result: check_record(result.check) if result.check else None,
        )

    def _require_pass(self, analysis: Callable[[], _Result], record_of: Callable[[_Result], Any]) -> _Result:
        """Run the analysis and record its claim. Return a result that passes, or else fail the test."""
        __tracebackhide__ = True
        from verifair.report.ci.findings import summary_of
        from verifair.results.page import error_page, printable
        from verifair.runtime.errors import VerifairError
        from verifair.runtime.host import ignored_warnings

        try:
            # `-W error` is pytest's own, and the target's real callers lack it. A test's filter counts.
            is_as_pytest_set = warnings.filters == self._filters_of_pytest
            with ignored_warnings() if is_as_pytest_set else contextlib.nullcontext():
                result = analysis()
        except VerifairError as error:
            report = str(error_page(error))
            self._record("error", printable(error.message), None)
        else:
            report = str(result)
            required: list[str] = [printable(each.text) for each in getattr(result, "requirements", ())]
            summary = "; ".join([printable(summary_of(result)), *required])
            self._record(result.verdict, summary, record_of(result) if self._wants_report else None)
            if result:
                return result
        pytest.fail(report, pytrace=False)

    def _record(self, verdict: str | None, summary: str, result: Any) -> None:
        self._claims.append(json.dumps({"verdict": verdict, "summary": summary, "result": result}))


@pytest.fixture
def fairness(request: pytest.FixtureRequest) -> Fairness:
    """Prove fairness properties, as in `fairness.check(hire, secret="gender")`."""
    claims = vars(request.node).setdefault(_CLAIMS, [])
    return Fairness(claims, bool(request.config.getoption("fairness_report", None)))


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("verifair").addoption(
        "--fairness-report", metavar="FILE", help="Write what the `fairness` fixture found as an HTML page."
    )


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Summary(config))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Move the claims that a test has made so far onto its report."""
    outcome = yield
    if outcome.excinfo is None and (claims := vars(item).get(_CLAIMS)):
        setattr(outcome.get_result(), _CLAIMS, claims.copy())
        claims.clear()


class _Summary:
    """Collects the claims of all tests, prints them at the end, and writes the report if one is wanted."""

    def __init__(self, config: pytest.Config) -> None:
        self.claims: list[dict[str, Any]] = []
        given = config.getoption("fairness_report", None)
        self.path = given and config.invocation_params.dir / given
        self.closing = f"wrote {given}"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.claims += [json.loads(claim) | {"name": report.nodeid} for claim in getattr(report, _CLAIMS, ())]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.claims.sort(key=lambda claim: claim["name"])  # workers finish in any order
        if not self.path:
            return
        from verifair.files.writing import make_folder, write_atomically
        from verifair.report.html import tests_report
        from verifair.runtime.errors import VerifairError

        try:
            make_folder(self.path.parent)
            write_atomically({self.path: tests_report(self.claims)})
        except VerifairError as error:
            self.closing, session.exitstatus = f"error: {error.message}", pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.claims or self.path:
            terminalreporter.section("fairness")
        for claim in self.claims:
            terminalreporter.write(f"{claim['verdict']:<10}", **{_COLORS.get(claim["verdict"], "red"): True})
            terminalreporter.line(f"{claim['summary']} ({claim['name']})")
        if self.path:
            terminalreporter.line(self.closing)
