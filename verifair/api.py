"""The public functions."""

import os
from collections.abc import Callable, Mapping, Sequence

from verifair.prove.check import run_check
from verifair.results.check import CheckResult, Outcome, Witness
from verifair.results.estimate import Estimate
from verifair.results.measure import MeasureResult
from verifair.targets.settings import Method, read_settings

__all__ = ["CheckResult", "Estimate", "MeasureResult", "Outcome", "Witness", "check", "measure"]

_Target = Callable[..., object] | str | os.PathLike[str]


def check(
    target: _Target,
    *,
    secret: str | Sequence[str],
    domain: Mapping[str, str] | str | Sequence[str] = (),
    outcome: str | None = None,
    assume: str | Sequence[str] = (),
    given: str | None = None,
    never_worse: str | None = None,
    ignore_exceptions: bool = False,
    population: _Target | None = None,
    allow: str | Sequence[str] = (),
    timeout: float = 60,
    seed: int = 0,
) -> CheckResult:
    """Proves that the secret cannot change the outcome, or finds two people for whom it does.

    `target` is a function, or a string such as "hire.py" or "package.module:function". The keywords are the
    options of `verifair check`. `domain` maps names to specs, as in `{"age": "18..70"}`.

    The result is true only if it is proved. Bad input and unsupported code raise `VerifairError`.
    """
    settings = read_settings(
        secret=secret,
        domain=domain,
        outcome=outcome,
        assume=assume,
        given=given,
        never_worse=never_worse,
        ignore_exceptions=ignore_exceptions,
        population=population,
        allow=allow,
        timeout=timeout,
        seed=seed,
    )
    return run_check(target, settings)


def measure(
    target: _Target,
    *,
    secret: str | Sequence[str] = (),
    domain: Mapping[str, str] | str | Sequence[str] = (),
    outcome: str | None = None,
    assume: str | Sequence[str] = (),
    given: str | None = None,
    group: str | Sequence[str] = (),
    population: _Target | None = None,
    allow: str | Sequence[str] = (),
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
