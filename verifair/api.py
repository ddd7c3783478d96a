"""The public functions. The package takes the classes of their results from here too."""

import functools
import inspect
import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, ParamSpec, TypeVar

from verifair import unfinished
from verifair.evidence.audit_result import AuditResult
from verifair.evidence.verify_result import VerifyResult
from verifair.explain.images.result import ShowImagesResult, TrainImagesResult
from verifair.explain.result import ExplainResult
from verifair.fairness.result import MeasureResult
from verifair.options.settings import Explainer, Generator, Level, Method, Norm, Scale, read_settings
from verifair.poisoning.check_result import PoisoningResult
from verifair.poisoning.simulation_result import SimulationResult
from verifair.poisoning.theorems_result import TheoremsResult
from verifair.prove.check import run_check
from verifair.prove.result import CheckResult
from verifair.prove.result import Witness as Witness
from verifair.recourse.result import Recourse as Recourse
from verifair.recourse.result import RecourseResult
from verifair.results.common import Outcome as Outcome
from verifair.results.estimate import Estimate as Estimate
from verifair.runtime.deadline import Exhausted
from verifair.runtime.errors import memory_error_behind, require_torch
from verifair.runtime.interrupts import call_within
from verifair.runtime.notes import Reason
from verifair.runtime.overlap import running_calls
from verifair.targets.export import exported

_Target = Callable[..., object] | str | os.PathLike[str]
_Names = Mapping[str, str] | str | Sequence[str]
_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def _bounded(
    stopped: Callable[[unfinished.Arguments, Reason], Any] | None,
) -> Callable[[Callable[_Parameters, _Result]], Callable[_Parameters, _Result]]:
    """Make a public function keep to its `timeout`, and raise `out-of-memory` where memory runs out.

    `stopped` makes the result of a call that had to be interrupted. A function with no timeout has none.
    """

    def decorate(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def call(*args: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
            default = signature.parameters["timeout"].default if stopped else None
            timeout = keywords.get("timeout", default)
            # The function itself refuses a timeout that is no number above 0.
            seconds = timeout if isinstance(timeout, int | float) and timeout > 0 else math.inf
            try:
                with running_calls:
                    return call_within(seconds, functools.partial(function, *args, **keywords))
            except Exhausted as stop:
                if stopped is None:
                    raise
                given = signature.bind(*args, **keywords)
                given.apply_defaults()
                result: _Result = stopped(given.arguments, stop.reason)
                return result
            except Exception as error:
                if (lack := memory_error_behind(error)) and lack is not error:
                    raise lack from None
                raise

        return call

    return decorate


@_bounded(unfinished.check)
def check(
    target: object,
    *,
    secret: str | Sequence[str],
    domain: _Names = (),
    outcome: str | None = None,
    assume: str | Sequence[str] = (),
    given: str | None = None,
    never_worse: str | None = None,
    ignore_exceptions: bool = False,
    population: _Target | None = None,
    allow: str | Sequence[str] = (),
    data: object = None,
    columns: str | Sequence[str] = (),
    missing: str | Sequence[str] = (),
    one_hot: _Names = (),
    trust: bool = False,
    black_box: bool = False,
    show_rows: bool = False,
    timeout: float = 60,
    seed: int = 0,
) -> CheckResult:
    """Proves that the secret cannot change the outcome, or finds two people for whom it does.

    `target` is a function, a trained model, or a string such as "hire.py" or "package.module:function". The
    keywords are the options of `verifair check`. `domain` maps names to specs, as in `{"age": "18..70"}`.
    `data` is a path or a data frame.

    The result is true only if it is proved. Bad input and unsupported code raise `VerifairError`.
    """
    options = {name: value for name, value in locals().items() if name != "target"}
    return run_check(target, read_settings(**options))


@_bounded(unfinished.measure)
def measure(
    target: object = None,
    *,
    secret: str | Sequence[str] = (),
    domain: _Names = (),
    outcome: str | None = None,
    assume: str | Sequence[str] = (),
    given: str | None = None,
    group: str | Sequence[str] = (),
    population: _Target | None = None,
    allow: str | Sequence[str] = (),
    data: object = None,
    columns: str | Sequence[str] = (),
    missing: str | Sequence[str] = (),
    one_hot: _Names = (),
    trust: bool = False,
    black_box: bool = False,
    label: str | None = None,
    decision: str | None = None,
    frequency: str | int | None = None,
    weight: str | None = None,
    require: str | Sequence[str] = (),
    precision: float = 0.001,
    confidence: float = 0.99,
    method: Method = "auto",
    show_rows: bool = False,
    timeout: float = 60,
    seed: int = 0,
) -> MeasureResult:
    """Gives each group's rate, demographic parity and the fairness spread, each with its guarantee.

    The keywords are the options of `verifair measure`. `population` may be a function that draws one person.

    The result is true only if every requirement holds. Without one, it has no truth value.
    """
    options = {name: value for name, value in locals().items() if name != "target"}
    from verifair.fairness.measure import run_measure  # imports NumPy

    return run_measure(target, read_settings(**options))


@_bounded(unfinished.recourse)
def find_recourse(
    target: object,
    *,
    data: object,
    columns: str | Sequence[str] = (),
    missing: str | Sequence[str] = (),
    rows: int | Sequence[int] | None = None,
    immutable: str | Sequence[str] = (),
    constraint: str | Sequence[str] = (),
    norm: Norm = "l1",
    scale: Scale = "range",
    count: int = 1,
    secret: str | Sequence[str] = (),
    group: str | Sequence[str] = (),
    domain: _Names = (),
    outcome: str | None = None,
    one_hot: _Names = (),
    trust: bool = False,
    timeout: float = 60,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
) -> RecourseResult:
    """For each rejected row, the cheapest change that wins the favorable outcome, or a proof that none does.

    The keywords are the options of `verifair recourse`.
    """
    options = {name: value for name, value in locals().items() if name != "target"}
    from verifair.recourse.run import run_recourse  # imports NumPy

    return run_recourse(target, read_settings(**options))


@_bounded(unfinished.prove_poisoning)
def prove_poisoning(*, timeout: float = 60) -> TheoremsResult:
    """Proves or refutes the published claims on poisoning recourse."""
    from verifair.poisoning.theorems import prove_all  # imports z3

    return prove_all(read_settings((), timeout=timeout).timeout)


@_bounded(unfinished.check_poisoning)
def check_poisoning(
    source: object,
    *,
    model: Literal["1nn", "svm"] | None = None,
    norm: Literal["l1", "l2", "linf"] | None = None,
    ties: Literal["favorable", "unfavorable"] | None = None,
    C: float | str | None = None,
    poison: object = None,
    queries: object = None,
    data: object = None,
    label: str | None = None,
    rows: int | Sequence[int] | None = None,
    plot: str | os.PathLike[str] | None = None,
    trust: bool = False,
    timeout: float = 60,
) -> PoisoningResult:
    """The exact costs of recourse before and after poisoning one instance, with a certificate.

    `source` is a mapping or JSON file, a data file or frame, or a fitted 1-NN or linear `SVC`.
    """
    options = dict(locals())
    from verifair.poisoning.run import run_poisoning_check  # imports NumPy

    return run_poisoning_check(**options)


@_bounded(unfinished.simulate_poisoning)
def simulate_poisoning(
    data: object,
    *,
    label: str | None = None,
    model: object = "svc",
    generator: Generator = "nearest",
    level: Level = "global",
    share: float | Sequence[float] = 0.1,
    secret: str | None = None,
    group: str | None = None,
    plot: str | os.PathLike[str] | None = None,
    trust: bool = False,
    timeout: float = 60,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
) -> SimulationResult:
    """Poisons the data, trains the model anew, and measures what the cost of recourse does."""
    options = dict(locals())
    from verifair.poisoning.run import run_simulation  # imports NumPy

    return run_simulation(**options)


@_bounded(unfinished.audit)
def audit(
    target: object = None,
    *,
    secret: str | Sequence[str] = (),
    out: str | os.PathLike[str] = "audit",
    domain: _Names = (),
    outcome: str | None = None,
    assume: str | Sequence[str] = (),
    given: str | None = None,
    never_worse: str | None = None,
    ignore_exceptions: bool = False,
    group: str | Sequence[str] = (),
    population: _Target | None = None,
    allow: str | Sequence[str] = (),
    data: object = None,
    columns: str | Sequence[str] = (),
    missing: str | Sequence[str] = (),
    one_hot: _Names = (),
    trust: bool = False,
    black_box: bool = False,
    label: str | None = None,
    decision: str | None = None,
    frequency: str | int | None = None,
    weight: str | None = None,
    require: str | Sequence[str] = (),
    precision: float = 0.001,
    confidence: float = 0.99,
    method: Method = "auto",
    score: str | None = None,
    show_rows: bool = False,
    force: bool = False,
    recourse: bool = False,
    rows: int | Sequence[int] | None = None,
    immutable: str | Sequence[str] = (),
    constraint: str | Sequence[str] = (),
    norm: Norm = "l1",
    scale: Scale = "range",
    timeout: float = 60,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
) -> AuditResult:
    """Checks and measures, and writes `report.html` and `evidence.json` into the folder `out`.

    The keywords are the options of `verifair audit`. The result is true only if every check is proved and
    every requirement holds.
    """
    options = {name: value for name, value in locals().items() if name not in ("target", "out")}
    from verifair.evidence.run import run_audit

    return run_audit(target, options, out)


@_bounded(unfinished.explain)
def audit_explanations(
    target: object,
    *,
    data: object,
    secret: str | Sequence[str],
    explainer: Explainer = "lime",
    black_box: bool = False,
    outcome: str | None = None,
    ignore: str | Sequence[str] = (),
    group: str | Sequence[str] = (),
    rows: int | Sequence[int] | None = None,
    plot: str | os.PathLike[str] | None = None,
    trust: bool = False,
    timeout: float = 60,
    seed: int = 0,
) -> ExplainResult:
    """Tests whether a model games an explainer. The keywords are the options of `verifair explain`.

    `target` is a trained model, a PyTorch module, or any callable that takes a data frame.
    """
    options = dict(locals())
    from verifair.explain.run import run_explain  # imports scikit-learn

    return run_explain(**options)


@_bounded(unfinished.train_images)
def train_images(
    classifier: object,
    images: object,
    *,
    out: str | os.PathLike[str] = "generators",
    classes: str | Sequence[str] = (),
    epochs: int = 20,
    target_confidence: float = 1.0,
    weight: float = 1.0,
    size: int | None = None,
    device: str | None = None,
    trust: bool = False,
    timeout: float | None = None,
    seed: int = 0,
) -> TrainImagesResult:
    """Fits generators of counterfactual images for a PyTorch classifier. Called again, it resumes.

    `images` is a folder for each class, an `.npz` file, or a mapping with `images` and `labels`.
    """
    options = dict(locals())
    require_torch("`train_images`")
    from verifair.explain.images import train

    return train.train_images(**options)


@_bounded(None)
def show_images(
    classifier: object,
    images: object,
    *,
    generators: str | os.PathLike[str] = "generators",
    out: str | os.PathLike[str] = "counterfactuals.html",
    count: int = 12,
    size: int | None = None,
    device: str | None = None,
    trust: bool = False,
) -> ShowImagesResult:
    """Has the classifier judge each image's counterfactual, and writes a page with some of them."""
    options = dict(locals())
    require_torch("`show_images`")
    from verifair.explain.images import show

    return show.show_images(**options)


@_bounded(unfinished.verify)
def verify(
    file: str | os.PathLike[str],
    *,
    root: str | os.PathLike[str] | None = None,
    target: object = None,
    data: object = None,
    population: object = None,
    trust: bool = False,
    timeout: float = 60,
) -> VerifyResult:
    """Checks evidence or a certificate. The result is true only if all that the file claims is reproduced.

    `root` is the folder with the audited files, if they have moved. `target`, `data` and `population` stand
    for objects that the audit was given in place of files.
    """
    from verifair.evidence.verify import verify_file

    objects = {"target": target, "data": data, "population": population}
    return verify_file(file, read_settings((), timeout=timeout, trust=trust), root, objects)


@_bounded(None)
def export(
    model: object,
    *,
    name: str = "predict",
    data: object = None,
    columns: str | Sequence[str] = (),
    missing: str | Sequence[str] = (),
    domain: _Names = (),
    trust: bool = False,
) -> str:
    """The source of a Python function that predicts what the model does, and that `check` accepts."""
    return exported(
        model,
        name,
        read_settings(secret=(), data=data, columns=columns, missing=missing, domain=domain, trust=trust),
    )
