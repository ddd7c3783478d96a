"""Finds out what a file is, and has its claims checked."""

import dataclasses
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from verifair.deadline import Deadline, Exhausted
from verifair.errors import VerifairError
from verifair.evidence.certificates import Checker
from verifair.evidence.claims import Open, Refuted
from verifair.evidence.format_1 import RecheckOfFormat1
from verifair.evidence.recheck import Recheck
from verifair.evidence.run import EVIDENCE_FORMAT
from verifair.json_files import read_object
from verifair.notes import Caveat, Reason
from verifair.results.poisoning import CERTIFICATE_FORMAT
from verifair.results.verify import VerifyResult
from verifair.targets.settings import Settings

_Path = str | os.PathLike[str]
_RECHECKS: dict[int, type[Recheck]] = {1: RecheckOfFormat1, EVIDENCE_FORMAT: Recheck}


def verify_file(
    path: _Path, settings: Settings, root: _Path | None, objects: Mapping[str, object]
) -> VerifyResult:
    report, left_out, warnings = read_object(path), list[str](), list[Caveat]()
    if report.get("command") == "audit" and "format" in report:
        _check_format(path, "evidence", report["format"], _RECHECKS)
        if root is not None and not os.path.isdir(root):
            raise VerifairError("bad-option", f"--root {root} is not a folder")
        evidence, folder = read_object(path, float), Path(path).resolve().parent
        recheck, given_root = _RECHECKS[report["format"]], Path(root).resolve() if root else None
        result = _verified(
            path,
            "evidence",
            left_out,
            lambda: recheck(evidence, folder, settings, given_root, objects, left_out, warnings).claims(),
        )
        return dataclasses.replace(result, warnings=tuple(dict.fromkeys(warnings)))
    if report.get("command") != "poisoning check" or not isinstance(report.get("certificate"), dict):
        hint = (
            "it takes the evidence.json of `verifair audit`,"
            " or what `verifair poisoning check --format json` prints"
        )
        raise VerifairError(
            "unreadable-file", f"{path} is neither evidence nor a report with a certificate", hint
        )
    _check_format(path, "certificate", report["certificate"].get("format"), [CERTIFICATE_FORMAT])
    if report.get("verdict") == "unknown":
        return VerifyResult(
            "unknown", str(path), reason=Reason("not-reproduced", "the report itself reached no verdict")
        )
    left_out.append("which hypotheses hold, and how the poison was made: the verdict rests on neither")
    return _verified(
        path, "certificate", left_out, lambda: Checker(report, Deadline(settings.timeout)).claims()
    )


def _check_format(path: _Path, kind: str, version: Any, known: Collection[int]) -> None:
    if type(version) is not int or version not in known:
        message = f"{path} has the {kind} format {version}, which this version does not know"
        raise VerifairError("unreadable-file", message, "upgrade verifair")


def _verified(
    path: _Path, kind: str, left_out: list[str], claims: Callable[[], Iterator[str]]
) -> VerifyResult:
    checked = []
    try:
        for claim in claims():
            checked.append(claim)
    except Refuted as refuted:
        return VerifyResult("violated", str(path), tuple(checked), reason=Reason("refuted", str(refuted)))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        reason = Reason("damaged", f"the {kind} is damaged ({type(error).__name__}: {error})")
        return VerifyResult("violated", str(path), tuple(checked), reason=reason)
    except (Exhausted, Open) as stop:
        reason = (
            Reason("not-reproduced", str(stop))
            if isinstance(stop, Open)
            else Reason("timeout", "the time ran out; raise --timeout")
        )
        return VerifyResult("unknown", str(path), tuple(checked), reason=reason)
    return VerifyResult("proved", str(path), tuple(checked), tuple(dict.fromkeys(left_out)))
