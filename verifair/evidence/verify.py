"""Finds out what a file is, and has its claims checked."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from verifair.deadline import Deadline, Exhausted
from verifair.errors import VerifairError
from verifair.evidence.certificates import Checker
from verifair.evidence.claims import Open, Refuted
from verifair.evidence.recheck import Recheck
from verifair.evidence.run import EVIDENCE_FORMAT
from verifair.json_files import read_object
from verifair.notes import Reason
from verifair.results.poisoning import CERTIFICATE_FORMAT
from verifair.results.verify import VerifyResult
from verifair.targets.settings import Settings

_Path = str | os.PathLike[str]


def verify_file(
    path: _Path, settings: Settings, root: _Path | None, objects: Mapping[str, object]
) -> VerifyResult:
    report, left_out = read_object(path), list[str]()
    if report.get("command") == "audit" and "format" in report:
        _check_format(path, "evidence", report["format"], EVIDENCE_FORMAT)
        if root is not None and not os.path.isdir(root):
            raise VerifairError("bad-option", f"--root {root} is not a folder")
        evidence, folder = read_object(path, float), Path(path).resolve().parent
        return _verified(
            path,
            "evidence",
            left_out,
            lambda: Recheck(
                evidence, folder, settings, Path(root).resolve() if root else None, objects, left_out
            ).claims(),
        )
    if report.get("command") != "poisoning check" or not isinstance(report.get("certificate"), dict):
        hint = (
            "it takes the evidence.json of `verifair audit`,"
            " or what `verifair poisoning check --format json` prints"
        )
        raise VerifairError(
            "unreadable-file", f"{path} is neither evidence nor a report with a certificate", hint
        )
    _check_format(path, "certificate", report["certificate"].get("format"), CERTIFICATE_FORMAT)
    if report.get("verdict") == "unknown":
        return VerifyResult(
            "unknown", str(path), reason=Reason("not-reproduced", "the report itself reached no verdict")
        )
    left_out.append("which hypotheses hold, and how the poison was made: the verdict rests on neither")
    return _verified(
        path, "certificate", left_out, lambda: Checker(report, Deadline(settings.timeout)).claims()
    )


def _check_format(path: _Path, kind: str, version: Any, known: int) -> None:
    if version != known:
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
