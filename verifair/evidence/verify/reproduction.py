"""Reproduces an audit from its evidence.

It checks the files, the people, the results, the certificates and the report, in that order.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from verifair.calling.guesses import GuessLog
from verifair.certificates.claims import Inconclusive, Refuted
from verifair.evidence import inputs, paths
from verifair.evidence.audit.parts import AuditPart, for_check, run_parts
from verifair.evidence.audit.result import verdict_of
from verifair.evidence.certificates import StoredProofs
from verifair.evidence.format import REPORT, check_digest, digest_of, library_versions
from verifair.evidence.verify.comparison import Comparison
from verifair.evidence.verify.witnesses import WitnessReplay
from verifair.files import hashes
from verifair.ir.terms.limits import TooLarge
from verifair.options.commands import AuditOptions, VerifyOptions
from verifair.options.request import Request
from verifair.prove.result import CheckResult
from verifair.prove.statements import ProvedReading
from verifair.report.html import LAYOUT, audit_report
from verifair.report.records import EvidenceRecord, title
from verifair.results.estimate import sure_ends
from verifair.runtime.deadline import Deadline
from verifair.runtime.errors import Undecided, VerifairError
from verifair.runtime.notes import Caveat
from verifair.runtime.progress import quiet
from verifair.solve.resources import Resources
from verifair.solve.smt.process import SolverProcess
from verifair.version import __version__

# These are about the machine that verifies, and say nothing against the evidence.
_ENVIRONMENT_ERRORS = ("untrusted-file", "missing-extra")
_SHARE_OF_TIME = 0.8  # for deriving the results; the rest is for the people and the certificates


class Reproduction:
    """Checks one file of evidence. What cannot be checked goes to `left_out`.

    An earlier format is a subclass, which replaces the attributes below, `_for_part` and `_check_proofs`.
    """

    later_settings: ClassVar[Mapping[str, Any]] = {}  # those that the format lacks
    replay_class: ClassVar[type[WitnessReplay]] = WitnessReplay
    comparison_class: ClassVar[type[Comparison]] = Comparison
    solver_class: ClassVar[type[SolverProcess]] = SolverProcess

    def __init__(self, evidence: dict[str, Any], folder: Path, given: VerifyOptions, root: Path) -> None:
        self.evidence, self.folder, self.given, self.root = evidence, folder, given, root
        self.deadline = Deadline(given.timeout)
        self.left_out: list[str] = []
        self.warnings: list[Caveat] = []
        self.stands_in = False  # whether a function's file is read in place of the function
        self._proved: dict[tuple[str, ...], Sequence[ProvedReading]] = {}  # by the secrets of each check

    def claims(self) -> Iterator[str]:
        """Yield a sentence for each confirmed claim, and raise at the first that is not confirmed."""
        yield from check_files(self.evidence["files"], self.root, self.deadline)
        try:
            yield from self._check_results()
        except Inconclusive:
            check_digest(self.evidence)
            raise
        check_digest(self.evidence)
        yield from self._check_report()
        yield "the evidence has not been edited since its digest was taken"
        if changes := self._other_versions():
            yield f"all this with other versions: {', '.join(changes)}"

    def _other_versions(self) -> list[str]:
        now = library_versions() | {"verifair": __version__}
        then = self.evidence["libraries"] | {"verifair": self.evidence["version"]}
        return [f"{name} {was} is now {now[name]}" for name, was in then.items() if now.get(name, was) != was]

    def _resolve_object(self, name: str, stored: Any) -> object:
        """Return the path or the object to use for a stored target, data, population or alternative."""
        if not isinstance(stored, dict):
            return paths.to_open(stored, self.root)
        if (given := getattr(self.given, name)) is not None:
            if "sha256" in stored and inputs.describe_object(given, self.root) != stored:
                raise Refuted(f"the {name} is not the data frame that was audited: its SHA-256 hash differs")
            return given
        if "source" not in stored:
            advice = f"pass it, as in verifair.verify(file, {name}=...)"
            raise Inconclusive(f"the audit was given {stored['object']} itself and no file; {advice}")
        self.stands_in = True
        return paths.to_open(stored["source"], self.root)

    def _for_part(self, resources: Resources, target: object, part: AuditPart, request: Request) -> Request:
        """Return the request on which one part is derived again."""
        for stored in self.evidence["results"] if part == "check" else ():
            effect = stored.get("largest_effect")
            is_as_wide = effect and len(stored["secrets"]) == len(request.secrets)
            if is_as_wide and secrets_as_named(stored, request) == request.secrets:
                return request.with_reading(claimed_effect=sure_ends(stored["largest_effect"]))
        return request

    def _audit_options(self) -> AuditOptions:
        """Return the options that the evidence records. Trust comes only from whoever verifies."""
        stored = {**self.later_settings, **self.evidence["settings"]}
        unknown, missing = stored.keys() - inputs.STORED_OPTIONS, inputs.REQUIRED_SETTINGS - stored.keys()
        for name in sorted(unknown | missing):
            raise Refuted(f"the setting `{name}` is {'unknown' if name in stored else 'missing'}")
        stored |= {name: self._resolve_object(name, stored[name]) for name in inputs.OBJECTS}
        return AuditOptions(**stored, trust=self.given.trust)

    def _check_results(self) -> Iterator[str]:
        check_verdict(self.evidence)
        try:
            yield from self._rerun_audit(self._audit_options())
        except VerifairError as error:
            if error.code in _ENVIRONMENT_ERRORS:
                raise
            self._give_up(f"the audit cannot be made again: {error.message}")
        except Refuted as refuted:
            self._give_up(str(refuted))
        except (Undecided, TooLarge) as stop:
            raise Inconclusive(f"the audit could not be made again: {stop.reason}") from None

    def _give_up(self, reason: str) -> None:
        """Raise `Refuted`, unless a live function was read from its file, which may explain the failure."""
        if self.stands_in and digest_of(self.evidence) == self.evidence["digest"]:
            advice = "A function was audited as it stood in a running program; pass it to verifair.verify"
            raise Inconclusive(f"{reason}. {advice}") from None
        raise Refuted(reason) from None

    def _rerun_audit(self, options: AuditOptions) -> Iterator[str]:
        """Run the audit again, and check the stored people, results and proofs against it."""
        seconds = max(self.deadline.remaining() * _SHARE_OF_TIME, 0.01)
        with hashes.recording() as reads, self.solver_class() as solver:
            resources = Resources(self.deadline, options.seed, solver)
            adapt = functools.partial(self._for_part, resources, options.target)
            audit = run_parts(resources.within(seconds), options, quiet, self._keep_proof, adapt)
        findings = {"results": audit.exhibits, "limits": audit.limits}
        fresh, limits = paths.named_from_root(findings, inputs.own_files(reads), self.root).values()
        new_limits = [line for line in limits if line not in self.evidence["limits"]]
        self.left_out += [f"the audit now also notes: {line}" for line in new_limits]
        listed = {entry["sha256"] for entry in self.evidence["files"]}
        for entry in inputs.listed_files(reads, self.root):
            if entry["sha256"] not in listed and not self.stands_in:
                raise Refuted(f"the audit reads {entry['path']}, which the evidence does not list")
        yield from self._replay_witnesses(options, {title(result): result for result in fresh})
        comparison = self.comparison_class(
            self.deadline, options.show_rows, self.left_out, bool(self._other_versions())
        )
        yield from comparison.claims(self.evidence["results"], fresh)
        yield from self._check_proofs(resources)

    def _keep_proof(self, _: Resources, check: CheckResult, readings: Sequence[ProvedReading]) -> None:
        self._proved[check.secrets] = readings

    def _check_proofs(self, resources: Resources) -> Iterator[str]:
        """Check each certificate, and that it claims what the proof that was derived again needs."""
        stored = StoredProofs(self.evidence, self.deadline)
        yield from stored.check(needs_cvc5=False)
        self.left_out += stored.missing()
        try:
            stored.match_to_target(resources, self._proved)
        except Refuted as refuted:
            if changes := self._other_versions():  # which may translate the same target into other terms
                advice = f"{', '.join(changes)}, so verify with the versions that the evidence lists"
                raise Inconclusive(f"{refuted}; {advice}") from None
            raise
        if self.evidence["certificates"]:
            yield "each certificate claims just what the target's proof needs, in every case"

    def _replay_witnesses(self, options: AuditOptions, anew: Mapping[str, EvidenceRecord]) -> Iterator[str]:
        target, request = options.target, Request.of(options)
        with SolverProcess() as solver:
            resources = Resources(self.deadline, options.seed, solver)
            for check in self.evidence["results"]:
                if check["part"] == "check" and (check["witness"] or check["example"]):
                    self.deadline.check()
                    asked = for_check(request, secrets_as_named(check, request))
                    asked = asked.with_guesses(GuessLog(check.get("reading", ())))
                    asked = self._for_part(resources, target, "check", asked)
                    replay = self.replay_class(check, resources, target, asked, self.left_out)
                    yield from replay.claims(anew.get(title(check)), self.root)

    def _check_report(self) -> Iterator[str]:
        if not (path := self.folder / REPORT).is_file():
            self.left_out.append(f"{REPORT}, which is not beside the evidence")
        else:
            yield from self._check_report_text(check_report_hash(self.evidence, path))

    def _check_report_text(self, digest: str) -> Iterator[str]:
        """Check that the report, which has this hash, is the page that the evidence gives."""
        if self.evidence["report"]["layout"] != LAYOUT:
            raise Inconclusive(f"{REPORT} has a layout that this version does not know; upgrade verifair")
        if digest != hashes.sha256(audit_report(self.evidence)):
            raise Refuted(f"{REPORT} is not the page that this evidence gives")
        yield f"{REPORT} is, byte for byte, what this evidence gives"


def check_verdict(evidence: Mapping[str, Any]) -> None:
    """Raise `Refuted` unless the verdict of the evidence follows from its results."""
    stated, derived = evidence["verdict"], verdict_of(evidence["results"])
    if stated != derived:
        raise Refuted(
            f"the verdict is given as `{stated}`, and the results in the evidence make it `{derived}`"
        )


def check_report_hash(evidence: Mapping[str, Any], path: Path) -> str:
    """Return the hash of a report, or raise `Refuted` unless it is the one that the evidence records."""
    if (digest := hashes.sha256_of(path)) != evidence["report"]["sha256"]:
        raise Refuted(f"{REPORT} is not the report of this evidence: its SHA-256 hash differs")
    return digest


def check_files(entries: Sequence[Mapping[str, Any]], root: Path, deadline: Deadline) -> Iterator[str]:
    """Raise `Refuted` unless each listed file has its recorded hash."""
    for entry in entries:
        deadline.check()
        if (path := inputs.locate_file(entry, root)) is None:
            advice = "install its package" if entry["installed"] else "say where it is with --root"
            raise Refuted(f"{entry['path']} is missing; {advice}")
        if hashes.sha256_of(path) != entry["sha256"]:
            raise Refuted(f"{entry['path']} has changed since the audit: its SHA-256 hash differs")
    if names := [entry["path"] for entry in entries]:
        more = f" and {len(names) - 4} more" if len(names) > 4 else ""
        yield f"the SHA-256 hashes of {', '.join(names[:4])}{more}"


def secrets_as_named(check: Mapping[str, Any], request: Request) -> tuple[str, ...]:
    """Return the secrets of a check as the user named them, which may be by their last parts."""
    return tuple(
        name for name in request.secrets if any(f".{full}".endswith(f".{name}") for full in check["secrets"])
    ) or tuple(check["secrets"])
