"""The `fairness` fixture. Nothing else of verifair is imported until a test uses it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import pytest

if TYPE_CHECKING:
    from verifair import CheckResult, MeasureResult

_Result = TypeVar("_Result")


class Fairness:
    def check(self, target: Any, **options: Any) -> "CheckResult":
        """Like `verifair.check`, but fails the test unless the result is a proof."""
        __tracebackhide__ = True
        from verifair import check

        return _required(lambda: check(target, **options))

    def measure(self, target: Any, *, require: Any, **options: Any) -> "MeasureResult":
        """Like `verifair.measure`, but fails the test unless every requirement holds."""
        __tracebackhide__ = True
        from verifair import measure

        if not require:
            pytest.fail("fairness.measure needs a requirement, such as 'parity_ratio >= 0.8'", pytrace=False)
        return _required(lambda: measure(target, require=require, **options))


def _required(analysis: Callable[[], _Result]) -> _Result:
    __tracebackhide__ = True
    from verifair.errors import VerifairError
    from verifair.results.page import error_page

    try:
        result = analysis()
    except VerifairError as error:
        report = str(error_page(error))
    else:
        if result:
            return result
        report = str(result)
    pytest.fail(report, pytrace=False)


@pytest.fixture
def fairness() -> Fairness:
    """Proves fairness properties: `fairness.check(hire, secret="gender")`."""
    return Fairness()
