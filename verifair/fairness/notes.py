"""What both ways of measuring, on a population and on rows, say of their figures."""

from collections.abc import Iterable, Mapping

from verifair.ir.bounds import Bounds

GIVEN_READS_A_SECRET = "--given reads the secret, so parity within its strata can hide any difference"
NO_SPREAD = "it needs two values of the secret to compare, and few enough to try"
UNDEFINED_WITHIN = "a figure is undefined in some stratum, or the requirement divides by zero"


def undefined_reason(required: Iterable[str], figures: Mapping[str, Bounds | None]) -> str | None:
    name = min((name for name in required if name in figures and not figures[name]), default=None)
    return name and f"{name} is undefined here: nobody is selected, or there is nobody to compare"
