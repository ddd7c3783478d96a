"""The result of a command whose analysis had to be stopped, so that nothing of its work is left."""

import dataclasses
from typing import Any

from verifair.options import commands
from verifair.options.compare import CompareOptions
from verifair.options.fields import Options
from verifair.options.proxies import ProxiesOptions
from verifair.options.repair import RepairOptions
from verifair.runtime.deadline import Exhausted


def unfinished_result(options: Options, stop: Exhausted) -> Any:
    """Return a result of the command's usual type, with its usual keys in JSON, that never passes.

    A command with no timeout has no such result, so `stop` is raised again. The imports wait until they are
    needed, which is seldom.
    """
    from verifair.targets.frontends import target_name

    reason = stop.reason
    match options:
        case RepairOptions():  # before `check`, whose options it includes
            from verifair.repair.result import RepairResult

            return RepairResult.undecided(options, reason)
        case commands.CheckOptions():
            from verifair.prove.result import CheckResult

            name, secrets = target_name(options.target), tuple(options.secret)
            result = CheckResult.undecided(name, secrets, options.outcome, options)
            return dataclasses.replace(result, reason=reason)
        case commands.AuditOptions():  # before `measure`, whose options it includes
            from verifair.evidence.audit.result import StoppedAudit

            return StoppedAudit("unknown", reason=reason)
        case commands.MeasureOptions():
            from verifair.fairness.result import unknown_figures

            name = options.decision or target_name(options.target)
            return unknown_figures(name, tuple(options.secret), options.require, reason)
        case ProxiesOptions():
            from verifair.proxies.result import ProxiesResult

            name, secrets = target_name(options.target), tuple(options.secret)
            return ProxiesResult(name, secrets, options.score, options.confidence, reason=reason)
        case CompareOptions():
            from verifair.compare.result import CompareResult

            return CompareResult.asked(options).undecided(reason)
        case commands.RecourseOptions():
            from verifair.recourse.result import RecourseResult

            return RecourseResult(target_name(options.target), (), options.norm, options.scale, reason=reason)
        case commands.VerifyOptions():
            from verifair.evidence.verify.result import VerifyResult

            return VerifyResult("unknown", str(options.file), reason=reason)
        case commands.ExplainOptions():
            from verifair.explain.result import ExplainResult

            return ExplainResult(
                target_name(options.target), options.explainer, tuple(options.secret), reason=reason
            )
        case commands.TheoremsOptions():
            from verifair.poisoning.proofs.result import Claim, TheoremsResult

            return TheoremsResult((Claim("All claims", "The published theorems hold.", reason=reason),))
        case commands.PoisoningOptions():
            from verifair.poisoning.exact.result import PoisoningResult

            return PoisoningResult("unknown", {"norm": options.norm}, reason=reason)
        case commands.SimulationOptions():
            from verifair.poisoning.simulation.result import SimulationResult

            name = target_name(options.model)
            return SimulationResult(name, options.generator, options.level, "nobody", (), reason=reason)
        case commands.TrainImagesOptions():
            from verifair.explain.images.result import StoppedTraining

            return StoppedTraining((), options.device or "", reason=reason)
    raise stop
