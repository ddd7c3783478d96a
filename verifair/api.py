"""The public functions."""

import os
from collections.abc import Callable, Mapping, Sequence

from verifair.prove.check import run_check
from verifair.results.check import CheckResult, Outcome, Witness
from verifair.results.estimate import Estimate
from verifair.results.measure import MeasureResult
from verifair.targets.export import exported
from verifair.targets.settings import Method, read_settings

__all__ = ["CheckResult", "Estimate", "MeasureResult", "Outcome", "Witness", "check", "export", "measure"]

_Target = Callable[..., object] | str | os.PathLike[str]
_Names = Mapping[str, str] | str | Sequence[str]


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
    one_hot: _Names = (),
    trust: bool = False,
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
    one_hot: _Names = (),
    trust: bool = False,
    label: str | None = None,
    decision: str | None = None,
    require: str | Sequence[str] = (),
    precision: float = 0.001,
    confidence: float = 0.99,
    method: Method = "auto",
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


def export(
    model: object, *, name: str = "predict", data: object = None, domain: _Names = (), trust: bool = False
) -> str:
    """The source of a Python function that predicts what the model does, and that `check` accepts."""
    return exported(model, name, read_settings(secret=(), data=data, domain=domain, trust=trust))
