"""Finds out what a file is, and has its claims checked."""

import os

from verifair.deadline import Deadline, Exhausted
from verifair.errors import VerifairError
from verifair.evidence.certificates import Checker, Refuted
from verifair.json_files import read_object
from verifair.results.poisoning import CERTIFICATE_FORMAT
from verifair.results.verify import VerifyResult


def verify_file(path: str | os.PathLike[str], timeout: float) -> VerifyResult:
    report, checked = read_object(path), []
    if report.get("command") != "poisoning check" or not isinstance(report.get("certificate"), dict):
        hint = "save one with `verifair poisoning check INSTANCE --format json > FILE`"
        raise VerifairError("unreadable-file", f"{path} is not a report with a certificate", hint)
    if (version := report["certificate"].get("format")) != CERTIFICATE_FORMAT:
        raise VerifairError(
            "unreadable-file",
            f"{path} has the certificate format {version}, which this version does not know",
            "upgrade verifair",
        )
    if report.get("verdict") == "unknown":
        return VerifyResult("unknown", str(path), reason="the report itself reached no verdict")
    try:
        for claim in Checker(report, Deadline(timeout)).claims():
            checked.append(claim)
    except Refuted as refuted:
        return VerifyResult("violated", str(path), tuple(checked), reason=str(refuted))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        return VerifyResult(
            "violated",
            str(path),
            tuple(checked),
            reason=f"the certificate is damaged ({type(error).__name__}: {error})",
        )
    except Exhausted:
        return VerifyResult("unknown", str(path), tuple(checked), reason="the time ran out; raise --timeout")
    return VerifyResult(
        "proved",
        str(path),
        tuple(checked),
        ("which hypotheses hold, and how the poison was made: the verdict rests on neither",),
    )
