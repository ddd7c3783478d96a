"""The result of each command when its analysis had to be stopped, so that nothing of it is left.

Each function takes the command's arguments by name and the reason. Its result has the usual type and the
usual keys in JSON, and never passes. Imports wait until one is needed, which is seldom.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from verifair.evidence.audit_result import AuditResult
    from verifair.evidence.verify_result import VerifyResult
    from verifair.explain.images.result import TrainImagesResult
    from verifair.explain.result import ExplainResult
    from verifair.fairness.result import MeasureResult
    from verifair.poisoning.check_result import PoisoningResult
    from verifair.poisoning.simulation_result import SimulationResult
    from verifair.poisoning.theorems_result import TheoremsResult
    from verifair.prove.result import CheckResult
    from verifair.recourse.result import RecourseResult
    from verifair.runtime.notes import Reason

Arguments = Mapping[str, Any]


def check(given: Arguments, reason: Reason) -> CheckResult:
    from verifair.prove.result import CheckResult

    name, secrets = _name(given["target"]), _texts(given["secret"])
    return CheckResult(
        "unknown", name, secrets, "none", given["outcome"], given["never_worse"], reason=reason
    )


def measure(given: Arguments, reason: Reason) -> MeasureResult:
    from verifair.fairness.result import MeasureResult, Requirement

    return MeasureResult(
        verdict="unknown",
        function=given["decision"] or _name(given["target"]),
        secrets=_texts(given["secret"]),
        reason=reason,
        requirements=tuple(Requirement(text, "unknown") for text in _texts(given["require"])),
    )


def recourse(given: Arguments, reason: Reason) -> RecourseResult:
    from verifair.recourse.result import RecourseResult

    return RecourseResult(_name(given["target"]), (), given["norm"], given["scale"], reason=reason)


def audit(given: Arguments, reason: Reason) -> AuditResult:
    from verifair.stopped import StoppedAudit

    return StoppedAudit("unknown", reason=reason)


def verify(given: Arguments, reason: Reason) -> VerifyResult:
    from verifair.evidence.verify_result import VerifyResult

    return VerifyResult("unknown", str(given["file"]), reason=reason)


def explain(given: Arguments, reason: Reason) -> ExplainResult:
    from verifair.explain.result import ExplainResult

    return ExplainResult(_name(given["target"]), given["explainer"], _texts(given["secret"]), reason=reason)


def prove_poisoning(given: Arguments, reason: Reason) -> TheoremsResult:
    from verifair.poisoning.theorems_result import Claim, TheoremsResult

    return TheoremsResult((Claim("All claims", "unknown", "The published theorems hold.", reason=reason),))


def check_poisoning(given: Arguments, reason: Reason) -> PoisoningResult:
    from verifair.poisoning.check_result import PoisoningResult

    return PoisoningResult("unknown", {"norm": given["norm"]}, reason=reason)


def simulate_poisoning(given: Arguments, reason: Reason) -> SimulationResult:
    from verifair.poisoning.simulation_result import SimulationResult

    name = _name(given["model"])
    return SimulationResult(name, given["generator"], given["level"], "nobody", (), reason=reason)


def train_images(given: Arguments, reason: Reason) -> TrainImagesResult:
    from verifair.stopped import StoppedTraining

    return StoppedTraining((), given["device"] or "", reason=reason)


def _name(target: object) -> str:
    from verifair.targets.frontends import target_name

    return target_name(target)


def _texts(given: Any) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
