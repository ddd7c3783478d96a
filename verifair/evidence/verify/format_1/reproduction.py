"""Checks evidence of format 1, which answered a narrower question than an audit does today.

It took one reading of whatever had to be guessed, and its domains were narrower: a number without an
annotation was an int, and the data's bounds were not rounded. Its results are derived again on the domains
that it records. Where those were guessed, or today's audit finds otherwise, `verify` says so.
"""

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from verifair.certificates.claims import Inconclusive, Refuted
from verifair.certificates.obligations import assertions_of
from verifair.evidence.audit.parts import AuditPart, for_check
from verifair.evidence.format import REPORT
from verifair.evidence.verify.comparison import Comparison
from verifair.evidence.verify.format_1.domains import on_recorded_domains
from verifair.evidence.verify.format_1.obligations import RecordingSolver, solve_again
from verifair.evidence.verify.reproduction import Reproduction, secrets_as_named
from verifair.evidence.verify.witnesses import WitnessReplay
from verifair.ir.program.inputs import DomainSource, Input
from verifair.options.commands import AuditOptions
from verifair.options.request import Request
from verifair.prove.check import check_with
from verifair.prove.result import Witness
from verifair.report.records import EvidenceRecord, row_count, title
from verifair.results.page import shortened
from verifair.runtime.deadline import Exhausted
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Caveat
from verifair.solve.resources import Resources
from verifair.solve.smt.process import SolverProcess

# The settings that format 1 lacks, with the values that leave a question as it was asked then.
LATER_SETTINGS = {
    "columns": (),
    "missing": (),
    "frequency": None,
    "weight": None,
    "black_box": False,
    "alternative": None,
}

# Every key of a result that format 1 compared. A key that was added later cannot be missing from it.
_KEYS = {
    *("part", "command", "verdict", "function", "secrets", "outcome", "never_worse", "data", "conditions"),
    *("population", "kind", "name", "size", "requirements", "text", "score", "median"),
    *("groups", "secret", "rate", "selected", "total", "true_positive_rate", "false_positive_rate"),
    *("missing", "sampling_interval", "sampling_intervals", "by_secret", "strata", "given", "conditioned_on"),
    *("parity_difference", "parity_ratio", "minority_ratio", "vulnerability", "raises"),
    *("equal_opportunity_difference", "equal_opportunity_ratio"),
    *("equalized_odds_difference", "equalized_odds_ratio"),
    *("spread", "counterfactual_spread", "regions", "condition", "share", "whole", "affected"),
    *("norm", "scale", "is_settled", "gap", "statuses", "rejected", "impossible", "unsettled", "mean"),
    *("share_impossible", "rows", "row", "status", "cost", "lower", "changes", "alternatives"),
}
_LAYOUT = 1  # of the report that came with this format
_FEWEST_IN_STRATUM = 10
_STAND_IN = re.compile(r"<(?P<name>.+) (?P<number>\d+)>")  # for the text at that place in a sorted column
_GUESSED = (DomainSource.USE, DomainSource.DEFAULT)


class _ReplayOfFormat1(WitnessReplay):
    """A text of the data was written as `<name 3>`, in the inputs and wherever an outcome repeated it."""

    def _value(self, item: Input, number: int) -> Any:
        written = self.stored["inputs"][number][item.name]
        match = _STAND_IN.fullmatch(written) if isinstance(written, str) else None
        if match is None or match["name"] != item.name or self.table is None:
            return self._restore_value(item, written)
        levels = self.table.column(item.name, item.domain).as_categories().levels
        return [level for level in levels if isinstance(level, str)][int(match["number"]) - 1]

    def _check_as_stated(self, pair: Witness) -> None:
        for outcome, stated in zip(self._reported(pair)["outcomes"], self.stored["outcomes"], strict=True):
            if _STAND_IN.search(str(stated)):
                self.left_out.append(f"the wording of the outcomes of {self.who}, which repeat a text")
            elif outcome != stated:
                raise self._misstated("outcomes")


class _ComparisonOfFormat1(Comparison):
    """Compares only what format 1 held, and leaves out the intervals that it got wrong."""

    def _compare_result(self, stored: EvidenceRecord, fresh: EvidenceRecord, name: str) -> Iterator[str]:
        self._check_domains(stored.get("domains", {}), fresh.get("domains", {}), name)
        if stored["part"] == "scoring":
            self.left_out.append(
                "the intervals of the scoring rates, which take the median as known and are too narrow"
            )
        yield from super()._compare_result(stored, fresh if self._shows_rows else _without_rows(fresh), name)

    def _check_domains(self, stored: Mapping[str, Any], fresh: Mapping[str, Any], name: str) -> None:
        """An input that was added since leaves the claim as it was, if the verdict is the same."""
        for input_name, domain in stored.items():
            if domain["source"] == DomainSource.OPTION and fresh.get(input_name, domain) != domain:
                self._compare(domain["spec"], fresh[input_name]["spec"], name, f".domains.{input_name}.spec")
            if fresh and input_name not in fresh:
                raise Inconclusive(
                    f"{name} has the input {input_name}, which this version reads differently; audit again"
                )

    def _compared_keys(self, keys: set[str]) -> set[str]:
        keys = super()._compared_keys(keys) & _KEYS
        if self._part == "scoring":
            keys -= {"sampling_interval", "sampling_intervals"}
        return keys

    def _note_additions(self, stored: EvidenceRecord, fresh: EvidenceRecord, name: str) -> None:
        """Nearly every sentence has been reworded since, and these could quote the data."""


def _without_rows(result: EvidenceRecord) -> EvidenceRecord:
    """Return a result without what format 1 left out: the rows of a recourse, and the small strata."""
    kept = {key: value for key, value in result.items() if key != "rows"}
    if "missing" in kept and "strata" in kept:
        kept["strata"] = [stratum for stratum in kept["strata"] if row_count(stratum) >= _FEWEST_IN_STRATUM]
    if "by_secret" in kept:
        kept["by_secret"] = {name: _without_rows(figures) for name, figures in kept["by_secret"].items()}
    return kept


class ReproductionOfFormat1(Reproduction):
    """The same steps as for today's format, on the question as it was asked then."""

    later_settings = LATER_SETTINGS
    replay_class = _ReplayOfFormat1
    comparison_class = _ComparisonOfFormat1
    solver_class = RecordingSolver

    def _audit_options(self) -> AuditOptions:
        return dataclasses.replace(super()._audit_options(), no_proxies=True)  # an audit had none then

    def _for_part(self, resources: Resources, target: object, part: AuditPart, request: Request) -> Request:
        # With `show_rows`, regions may name any category, as they did. Nothing that is derived is printed.
        access = dataclasses.replace(request.access, show_rows=True)
        request = dataclasses.replace(request, access=access).with_reading(is_gated=False)
        recorded = self._recorded(part, request)
        then = on_recorded_domains(resources, target, request, recorded, part)
        restored = then.inputs.domain.keys() - request.inputs.domain.keys()
        for name in sorted(restored | then.reading.narrowed.keys()):
            if recorded[name]["source"] not in (*_GUESSED, DomainSource.POPULATION):
                text = f"the domain of {name} is taken as recorded; an audit today would use a different one"
                self.warnings.append(Caveat("recorded-domain", text, name))
        return then

    def _recorded(self, part: AuditPart, request: Request) -> dict[str, Any]:
        """Return the domains that the evidence records for one part of the audit."""
        results = self.evidence["results"]
        checks = [result for result in results if result["part"] == "check"]
        if part == "check":
            sources = [check for check in checks if secrets_as_named(check, request) == request.secrets]
        elif part == "recourse":  # it recorded none, and took the ones that a check takes
            sources = checks or [result for result in results if "domains" in result]
        else:
            sources = [result for result in results if result["part"] == part]
        return {name: domain for result in sources for name, domain in result["domains"].items()}

    def _check_proofs(self, resources: Resources) -> Iterator[str]:
        assert isinstance(resources.solver, RecordingSolver)
        if self.evidence.keys() & {"proofs", "certificates"}:  # which would pass unchecked
            raise Refuted("evidence of format 1 has no certificates, and this holds some")
        stored = self.evidence["obligations"]
        yield from solve_again(stored, self.deadline, resources.seed)
        if others := sum(assertions_of(each["smtlib"]) not in resources.solver.scripts for each in stored):
            self.left_out.append(
                f"whether {others:,} of the obligations belong to this program, which now gives others"
            )

    def _check_report_text(self, digest: str) -> Iterator[str]:
        if self.evidence["report"]["layout"] == _LAYOUT:  # this version cannot write that page again
            self.left_out.append(f"the text of {REPORT}, which has its hash but an earlier layout")
        else:
            yield from super()._check_report_text(digest)

    def _rerun_audit(self, options: AuditOptions) -> Iterator[str]:
        self.warnings += _guessed_domains(self.evidence["results"])
        yield from super()._rerun_audit(options)
        yield "all this on the domains that the evidence records, since it has format 1"
        with contextlib.suppress(Exhausted), SolverProcess() as solver:
            for check in self.evidence["results"]:
                if check.get("verdict") == "proved":
                    self._compare_with_today(Resources(self.deadline, options.seed, solver), options, check)

    def _compare_with_today(self, resources: Resources, options: AuditOptions, check: EvidenceRecord) -> None:
        """A proof on too narrow a domain is reproduced all the same, and its reader must be told."""
        self.deadline.check()
        request = Request.of(options)
        asked = for_check(request, secrets_as_named(check, request))
        try:
            today = check_with(resources.within(self.deadline.remaining() / 2), options.target, asked)
            ending = None if today else f"is {today.verdict}"
        except VerifairError as error:
            ending = f"ends with the error {error.code}"
        if ending:
            sentence = f"on the domains that an audit takes today, {title(check)} {ending}; audit again"
            self.warnings.append(Caveat("differs-today", sentence))


def _guessed_domains(results: Sequence[EvidenceRecord]) -> Iterator[Caveat]:
    for result in results:
        for name, domain in result.get("domains", {}).items():
            if domain["source"] in _GUESSED:
                spec = shortened(domain["spec"], 80)
                sentence = f"the audit guessed that {name} is in {spec}, and says nothing of other values"
                yield Caveat("guessed-domain", sentence, name)
