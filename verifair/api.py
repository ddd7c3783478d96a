"""The public functions."""

import os
from collections.abc import Callable, Mapping, Sequence

from verifair.prove.check import run_check
from verifair.results.check import CheckResult, Outcome, Witness
from verifair.targets.settings import read_settings

__all__ = ["CheckResult", "Outcome", "Witness", "check"]


def check(
    target: Callable[..., object] | str | os.PathLike[str],
    *,
    secret: str | Sequence[str],
    domain: Mapping[str, str] | str | Sequence[str] = (),
    outcome: str | None = None,
    assume: str | Sequence[str] = (),
    given: str | None = None,
    never_worse: str | None = None,
    ignore_exceptions: bool = False,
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
        timeout=timeout,
        seed=seed,
    )
    return run_check(target, settings)
