"""Tells evidence from a certificate, and checks the claims of either."""

import dataclasses
import functools
import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from verifair.certificates.claims import CERTIFICATE_FORMAT, Inconclusive, Refuted
from verifair.certificates.poisoning import PoisoningChecker
from verifair.certificates.theorems import THEOREMS_FORMAT, check_theorems
from verifair.evidence import inputs, paths
from verifair.evidence.certificates import StoredProofs
from verifair.evidence.format import EVIDENCE, EVIDENCE_FORMAT, REPORT, check_digest
from verifair.evidence.verify.format_1.reproduction import ReproductionOfFormat1
from verifair.evidence.verify.reproduction import Reproduction, check_files, check_report_hash, check_verdict
from verifair.evidence.verify.result import VerifyResult
from verifair.files.cache import parsing_once
from verifair.files.json_files import fraction, read_object
from verifair.options.commands import VerifyOptions
from verifair.options.fields import PathName
from verifair.runtime.deadline import Deadline, Exhausted
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Reason
from verifair.runtime.processes import Worker
from verifair.runtime.progress import Progress

_SIGNS_OF_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)
_OUT_OF_TIME = Reason("timeout", "the time ran out; raise --timeout")
_WHAT_IS_TAKEN = (
    "it takes the evidence.json of `verifair audit`,"
    " or what `verifair poisoning check` or `poisoning prove` prints with --format json"
)
_NOT_TIED = (
    "whether the certificates are about the audited files, and all else in the evidence;"
    " `verify` checks that without --certificates-only"
)
_NO_TIME = 1e-9  # a timeout must be above 0
_BY_FORMAT: dict[int, type[Reproduction]] = {1: ReproductionOfFormat1, EVIDENCE_FORMAT: Reproduction}


def verify_file(options: VerifyOptions) -> VerifyResult:
    """Carry out the command `verify`."""
    path = os.path.join(options.file, EVIDENCE) if os.path.isdir(options.file) else options.file
    if Path(path).name == REPORT:
        meant = Path(path).with_name(EVIDENCE)
        raise VerifairError("unreadable-file", f"{path} is not a file of evidence", f"give {meant}")
    deadline, content = Deadline(options.timeout), read_object(path)
    command, has_certificate = content.get("command"), isinstance(content.get("certificate"), dict)
    if command == "audit" and "format" in content:
        return _verify_audit(path, content, options, deadline)
    if command == "poisoning prove" and has_certificate:
        return _verify_theorems(path, content, deadline)
    if command == "poisoning check" and has_certificate:
        return _verify_poisoning(path, content, deadline)
    message = f"{path} is neither evidence nor a report with a certificate"
    raise VerifairError("unreadable-file", message, _WHAT_IS_TAKEN)


def _verify_theorems(path: PathName, report: dict[str, Any], deadline: Deadline) -> VerifyResult:
    _check_format(path, "certificate", report["certificate"].get("format"), [THEOREMS_FORMAT])
    assumed = ["the steps that each claim lists as assumed, and that the lemmas say what the paper does"]
    return _verify_claims(path, "certificate", assumed, lambda: check_theorems(report, fraction, deadline))


def _verify_poisoning(path: PathName, report: dict[str, Any], deadline: Deadline) -> VerifyResult:
    _check_format(path, "certificate", report["certificate"].get("format"), [1, CERTIFICATE_FORMAT])
    if report.get("verdict") == "unknown":
        reason = Reason("not-reproduced", "the report itself reached no verdict")
        return VerifyResult("unknown", str(path), reason=reason)
    left_out = ["which hypotheses hold, and how the poison was made: the verdict rests on neither"]
    return _verify_claims(
        path, "certificate", left_out, lambda: PoisoningChecker(report, fraction, deadline).claims()
    )


def _verify_audit(
    path: PathName, evidence: dict[str, Any], options: VerifyOptions, deadline: Deadline
) -> VerifyResult:
    """Check the certificates of an audit, or find its files and reproduce it from their folder."""
    _check_format(path, "evidence", evidence["format"], _BY_FORMAT)
    if (root := options.root) is not None and not os.path.isdir(root):
        hint = "give the folder in which the audit was run"
        raise VerifairError("bad-option", f"--root {root} is not a folder", hint)
    _refuse_unused_objects(evidence, options)
    whole = Path(path).resolve()
    if options.certificates_only:
        claims = functools.partial(_certificate_claims, whole, root, deadline)
        return _verify_claims(path, "evidence", [_NOT_TIED], claims)
    folder = Path(root).resolve() if root else _likely_root(evidence, whole.parent)
    options = dataclasses.replace(options, timeout=max(deadline.remaining(), _NO_TIME))
    has_objects = any(getattr(options, name) is not None for name in inputs.OBJECTS)
    if has_objects or paths.is_working_folder(folder) or not folder.is_dir():
        result = _reproduce(whole, options, folder)
    else:
        result = _reproduce_in_worker(folder, whole, options)
    return dataclasses.replace(result, file=str(path))


def _refuse_unused_objects(evidence: dict[str, Any], options: VerifyOptions) -> None:
    """Raise if an object is given that would not be checked, since a pass would seem to be about it."""
    settings = evidence.get("settings")
    for name in (name for name in inputs.OBJECTS if getattr(options, name) is not None):
        if options.certificates_only:
            raise VerifairError(
                "bad-option", f"certificates_only checks no {name}", "leave out one of the two"
            )
        if isinstance(settings, dict) and not isinstance(settings.get(name), dict):
            message = f"`{name}` stands for an object that the audit was given, and it was given none"
            raise VerifairError(
                "bad-option", message, "leave it out; if the audited files have moved, give root"
            )


def _certificate_claims(path: Path, root: PathName | None, deadline: Deadline) -> Iterator[str]:
    """Check the certificates alone, which needs no audited file and runs no analysis."""
    evidence = read_object(path, float)
    if evidence["format"] == 1:
        raise Inconclusive("evidence of format 1 has no certificates; audit again, or verify all of it")
    # A file that is at hand must be the audited one, or else a stale audit would pass.
    folder = Path(root) if root else path.parent / evidence["root"]
    at_hand = [
        each for each in evidence["files"] if not each["installed"] and inputs.locate_file(each, folder)
    ]
    yield from check_files(at_hand, folder, deadline)
    check_verdict(evidence)
    stored = StoredProofs(evidence, deadline)
    try:
        yield from stored.check(needs_cvc5=True)
    except Inconclusive:
        check_digest(evidence)
        raise
    check_digest(evidence)
    if (report := path.with_name(REPORT)).is_file():
        check_report_hash(evidence, report)
    if missing := stored.missing():
        raise Inconclusive(missing[0])
    if not evidence["proofs"]:
        raise Inconclusive("the audit proved nothing, so there is no certificate to check")
    yield "every proof has certificates, and the evidence has not been edited since its digest was taken"


def _likely_root(evidence: dict[str, Any], folder: Path) -> Path:
    """Return the folder with the audited files. The hashes will tell whether it is the right one."""
    try:
        stated: Path = (folder / evidence["root"]).resolve()
        for root in (stated, folder, folder.parent, Path.cwd()):
            if root.is_dir() and all(inputs.locate_file(entry, root) for entry in evidence["files"]):
                return root
    except _SIGNS_OF_DAMAGE:  # the check proper reports it
        return Path.cwd()
    return stated


def _reproduce(path: Path, options: VerifyOptions, root: Path) -> VerifyResult:
    evidence = read_object(path, float)
    reproduction = _BY_FORMAT[evidence["format"]](evidence, path.parent, options, root)
    with parsing_once():
        result = _verify_claims(path, "evidence", reproduction.left_out, reproduction.claims)
    return dataclasses.replace(result, warnings=tuple(dict.fromkeys(reproduction.warnings)))


def _reproduce_in_worker(root: Path, path: Path, options: VerifyOptions) -> VerifyResult:
    """Verify in a process of its own, which can enter the root without moving the caller.

    The target's imports start from the working folder.
    """
    try:
        with Worker() as worker:
            return worker.call(functools.partial(_reproduce_from_root, root, path, options), options.timeout)
    except Exhausted:
        return VerifyResult("unknown", str(path), reason=_OUT_OF_TIME)


def _reproduce_from_root(root: Path, path: Path, options: VerifyOptions, progress: Progress) -> VerifyResult:
    os.chdir(root)
    return _reproduce(path, options, root)


def _check_format(path: PathName, kind: str, version: Any, known: Collection[int]) -> None:
    if type(version) is not int or version not in known:
        message = f"{path} has the {kind} format {version}, which this version does not know"
        raise VerifairError("unreadable-file", message, "upgrade verifair")


def _verify_claims(
    path: PathName, kind: str, left_out: list[str], claims: Callable[[], Iterator[str]]
) -> VerifyResult:
    """Collect the confirmed claims, and turn the exception that ends them into a verdict."""
    checked = []
    try:
        for claim in claims():
            checked.append(claim)
    except Refuted as refuted:
        return VerifyResult("violated", str(path), tuple(checked), reason=Reason("refuted", str(refuted)))
    except _SIGNS_OF_DAMAGE as error:
        reason = Reason("damaged", f"the {kind} is damaged ({type(error).__name__}: {error})")
        return VerifyResult("violated", str(path), tuple(checked), reason=reason)
    except (Exhausted, Inconclusive) as stop:
        reason = Reason("not-reproduced", str(stop)) if isinstance(stop, Inconclusive) else _OUT_OF_TIME
        return VerifyResult("unknown", str(path), tuple(checked), reason=reason)
    return VerifyResult("proved", str(path), tuple(checked), tuple(dict.fromkeys(left_out)))
