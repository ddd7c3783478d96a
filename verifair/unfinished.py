"""The result of each command when its analysis had to be stopped, so that nothing of it is left.

Each function takes the command's arguments by name and the reason. Its result has the usual type and the
usual keys in JSON, and never passes. Imports wait until one is needed, which is seldom.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from verifair.notes import Reason
    from verifair.results.audit import AuditResult
    from verifair.results.check import CheckResult
    from verifair.results.explain import ExplainResult
    from verifair.results.images import TrainImagesResult
    from verifair.results.measure import MeasureResult
    from verifair.results.poisoning import PoisoningResult
    from verifair.results.recourse import RecourseResult
    from verifair.results.simulation import SimulationResult
    from verifair.results.theorems import TheoremsResult
    from verifair.results.verify import VerifyResult

Arguments = Mapping[str, Any]


def check(given: Arguments, reason: Reason) -> CheckResult:
    from verifair.results.check import CheckResult

    name, secrets = _name(given["target"]), _texts(given["secret"])
    return CheckResult(
        "unknown", name, secrets, "none", given["outcome"], given["never_worse"], reason=reason
    )


def measure(given: Arguments, reason: Reason) -> MeasureResult:
    from verifair.results.measure import MeasureResult, Requirement

    return MeasureResult(
        verdict="unknown",
        function=given["decision"] or _name(given["target"]),
        secrets=_texts(given["secret"]),
        reason=reason,
        requirements=tuple(Requirement(text, "unknown") for text in _texts(given["require"])),
    )


def recourse(given: Arguments, reason: Reason) -> RecourseResult:
    from verifair.results.recourse import RecourseResult

    return RecourseResult(_name(given["target"]), (), given["norm"], given["scale"], reason=reason)


def audit(given: Arguments, reason: Reason) -> AuditResult:
    from verifair.results.stopped import StoppedAudit

    return StoppedAudit("unknown", reason=reason)


def verify(given: Arguments, reason: Reason) -> VerifyResult:
    from verifair.results.verify import VerifyResult

    return VerifyResult("unknown", str(given["file"]), reason=reason)


def explain(given: Arguments, reason: Reason) -> ExplainResult:
    from verifair.results.explain import ExplainResult

    return ExplainResult(_name(given["target"]), given["explainer"], _texts(given["secret"]), reason=reason)


def prove_poisoning(given: Arguments, reason: Reason) -> TheoremsResult:
    from verifair.results.theorems import Claim, TheoremsResult

    return TheoremsResult((Claim("All claims", "unknown", "The published theorems hold.", reason=reason),))


def check_poisoning(given: Arguments, reason: Reason) -> PoisoningResult:
    from verifair.results.poisoning import PoisoningResult

    return PoisoningResult("unknown", {"norm": given["norm"]}, reason=reason)


def simulate_poisoning(given: Arguments, reason: Reason) -> SimulationResult:
    from verifair.results.simulation import SimulationResult

    name = _name(given["model"])
    return SimulationResult(name, given["generator"], given["level"], "nobody", (), reason=reason)


def train_images(given: Arguments, reason: Reason) -> TrainImagesResult:
    from verifair.results.stopped import StoppedTraining

    return StoppedTraining((), given["device"] or "", reason=reason)


def _name(target: object) -> str:
    from verifair.targets.frontends import target_name

    return target_name(target)


def _texts(given: Any) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
