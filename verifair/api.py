"""The public functions, and the classes of their results, which the package exports from here.

Each function is written as a function of one options class. `_takes` gives it the keywords of that class.
"""

import functools
import inspect
import math
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from verifair.compare.result import CompareResult
from verifair.evidence.audit.result import AuditResult
from verifair.evidence.verify.result import VerifyResult
from verifair.explain.images.result import ShowImagesResult, TrainImagesResult
from verifair.explain.result import ExplainResult
from verifair.fairness.result import MeasureResult
from verifair.options import commands
from verifair.options.compare import CompareOptions
from verifair.options.fields import Options, public_signature
from verifair.options.proxies import ProxiesOptions
from verifair.options.repair import RepairOptions
from verifair.poisoning.exact.result import PoisoningResult
from verifair.poisoning.proofs.result import TheoremsResult
from verifair.poisoning.simulation.result import SimulationResult
from verifair.prove.check import run_check
from verifair.prove.result import CheckResult
from verifair.prove.result import Witness as Witness
from verifair.proxies.result import ProxiesResult
from verifair.recourse.result import Recourse as Recourse
from verifair.recourse.result import RecourseResult
from verifair.repair.result import RepairResult
from verifair.results.common import Outcome as Outcome
from verifair.results.estimate import Estimate as Estimate
from verifair.runtime.deadline import Exhausted
from verifair.runtime.errors import memory_error_behind, require_torch
from verifair.runtime.interrupts import call_within
from verifair.runtime.overlap import running_calls
from verifair.targets.export import export_source
from verifair.unfinished import unfinished_result

_Parameters = ParamSpec("_Parameters")
_Options = TypeVar("_Options", bound=Options)
_Result = TypeVar("_Result")


def _takes(
    options_class: Callable[_Parameters, _Options],
) -> Callable[[Callable[[_Options], _Result]], Callable[_Parameters, _Result]]:
    """Return a decorator that gives a public function the fields of an options class as its parameters."""

    def decorate(function: Callable[[_Options], _Result]) -> Callable[_Parameters, _Result]:
        @functools.wraps(function)
        def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
            return _within_limits(function, options_class(*arguments, **keywords))

        result_type = inspect.signature(function).return_annotation
        signature = public_signature(options_class).replace(return_annotation=result_type)
        vars(call)["__signature__"] = signature
        call.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
        call.__annotations__["return"] = result_type
        return call

    return decorate


def _within_limits(function: Callable[[_Options], _Result], options: _Options) -> _Result:
    """Call the function, keep it to its timeout, and raise `out-of-memory` where memory runs out."""
    seconds = commands.time_limit_of(options) or math.inf
    try:
        with running_calls:
            return call_within(seconds, functools.partial(function, options))
    except Exhausted as stop:
        result: _Result = unfinished_result(options, stop)
        return result
    except Exception as error:
        if (lack := memory_error_behind(error)) and lack is not error:
            raise lack from None
        raise


@_takes(commands.CheckOptions)
def check(options: commands.CheckOptions) -> CheckResult:
    """Prove that the secret cannot change the outcome, or find two people for whom it does.

    `target` is a function, a trained model, or a string such as "hire.py" or "package.module:function". The
    keywords are the options of `verifair check`. `domain` maps names to specs, as in `{"age": "18..70"}`.
    `data` is a path or a data frame.

    The result is true only if it is proved. Bad input and unsupported code raise `VerifairError`.
    """
    return run_check(options)


@_takes(commands.MeasureOptions)
def measure(options: commands.MeasureOptions) -> MeasureResult:
    """Return each group's rate, demographic parity and the fairness spread, each with its guarantee.

    The keywords are the options of `verifair measure`. `population` may be a function that draws one person.

    The result is true only if every requirement holds. Without a requirement, it has no truth value.
    """
    from verifair.fairness.measure import run_measure  # imports NumPy

    return run_measure(options)


@_takes(ProxiesOptions)
def proxies(options: ProxiesOptions) -> ProxiesResult:
    """Return what stands in for each group: the inputs that tell it, their parts of the gap, and their uses.

    `target` is whatever `measure` takes, and need not read the secret. The keywords are the options of
    `verifair proxies`. The result has no verdict, and so no truth value.
    """
    from verifair.proxies.run import run_proxies  # imports scikit-learn

    return run_proxies(options)


@_takes(CompareOptions)
def compare(options: CompareOptions) -> CompareResult:
    """Prove that nobody's outcome changes from one target to another, or count who gains and who loses.

    `old` and `new` are any two targets that `check` takes. With `since`, `old` is a path that is read as of
    that git revision, and `new` may be left out. The keywords are the options of `verifair compare`.

    The result is true only if it is proved, or if every requirement holds.
    """
    from verifair.compare.isolated import compare_in_worker
    from verifair.compare.run import run_compare

    if options.since is not None and threading.active_count() > 1:
        return compare_in_worker(options)
    return run_compare(options)


@_takes(RepairOptions)
def repair(options: RepairOptions) -> RepairResult:
    """Write a new file `out` that passes a check, and changes as few people's outcomes as can be found.

    `target` is a file with a function or a trained model, and is left as it is. The keywords are the options
    of `verifair repair`. The result is true only if the file was proved and written. If the search ends with
    nothing to write, it raises the error `no-repair`.
    """
    from verifair.repair.run import run_repair

    return run_repair(options)


@_takes(commands.RecourseOptions)
def find_recourse(options: commands.RecourseOptions) -> RecourseResult:
    """Return the cheapest change that wins the favorable outcome, for each rejected row of `data`.

    Where no change does, the result has a proof of that. The keywords are the options of `verifair recourse`.
    """
    from verifair.recourse.run import run_recourse  # imports NumPy

    return run_recourse(options)


@_takes(commands.TheoremsOptions)
def prove_poisoning(options: commands.TheoremsOptions) -> TheoremsResult:
    """Prove or refute the published claims on how poisoned training data raises the cost of recourse."""
    from verifair.poisoning.proofs.theorems import prove_all  # imports z3

    return prove_all(options.timeout)


@_takes(commands.PoisoningOptions)
def check_poisoning(options: commands.PoisoningOptions) -> PoisoningResult:
    """Return the exact costs of recourse before and after one instance is poisoned, with a certificate.

    `source` is a mapping or JSON file, a data file or frame, or a fitted 1-NN or linear `SVC`.
    """
    from verifair.poisoning.run import run_poisoning_check  # imports NumPy

    return run_poisoning_check(options)


@_takes(commands.SimulationOptions)
def simulate_poisoning(options: commands.SimulationOptions) -> SimulationResult:
    """Poison the data, retrain the model, and measure how the cost of recourse changes."""
    from verifair.poisoning.run import run_simulation  # imports NumPy

    return run_simulation(options)


@_takes(commands.AuditOptions)
def audit(options: commands.AuditOptions) -> AuditResult:
    """Check and measure a target, and write `report.html` and `evidence.json` into the folder `out`.

    The keywords are the options of `verifair audit`. The result is true only if every check is proved and
    every requirement holds.
    """
    from verifair.evidence.audit.run import run_audit

    return run_audit(options)


@_takes(commands.ExplainOptions)
def audit_explanations(options: commands.ExplainOptions) -> ExplainResult:
    """Test whether a model games an explainer. The keywords are the options of `verifair explain`.

    `target` is a trained model, a PyTorch module, or any callable that takes a data frame.
    """
    from verifair.explain.run import run_explain  # imports scikit-learn

    return run_explain(options)


@_takes(commands.TrainImagesOptions)
def train_images(options: commands.TrainImagesOptions) -> TrainImagesResult:
    """Fit generators of counterfactual images for a PyTorch classifier. A second call resumes the first.

    `images` holds a folder for each class, or is an `.npz` file or a mapping with `images`
    and `labels`.
    """
    require_torch("`train_images`")
    from verifair.explain.images import train

    return train.train_images(options)


@_takes(commands.ShowImagesOptions)
def show_images(options: commands.ShowImagesOptions) -> ShowImagesResult:
    """Have the classifier judge each image's counterfactual, and write a page with some of them."""
    require_torch("`show_images`")
    from verifair.explain.images import show

    return show.show_images(options)


@_takes(commands.VerifyOptions)
def verify(options: commands.VerifyOptions) -> VerifyResult:
    """Check evidence or a certificate. The result is true only if all that the file claims is reproduced.

    `root` is the folder with the audited files, if they have moved. `target`, `data`, `population` and
    `alternative` stand for objects that the audit was given in place of files.
    """
    from verifair.evidence.verify.run import verify_file

    return verify_file(options)


@_takes(commands.ExportOptions)
def export(options: commands.ExportOptions) -> str:
    """Return the source of a Python function that predicts what the model does, and that `check` accepts."""
    return export_source(options)
