"""Says in words which outcome is the favorable one, and what one run gave."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from verifair.report.words.conditions import ConditionText
from verifair.report.words.values import plain_text
from verifair.results.serialization import full_text


@dataclass(frozen=True)
class OutcomeWords:
    """How a report speaks of the outcome. The fields are the options of the same names."""

    favorable: str | None = None
    outcome: str | None = None
    decision: str | None = None

    @property
    def noun(self) -> str:
        return f"the outcome “{self.favorable}”" if self.favorable else "the favorable outcome"

    @property
    def _names(self) -> dict[str, str]:
        return {"result": self.decision or "the result", "result.probability": "the predicted probability"}

    @property
    def definition(self) -> str:
        """The words for when an outcome is the favorable one, such as "the result is at most 4"."""
        condition = ConditionText(self.outcome or "result", self._names)
        if condition.root is None:
            return self.outcome or ""
        return condition.words(condition.root) + ("" if condition.is_test else ", or 1")

    def amount(self, expression: str) -> str:
        """Return the words for a score, such as "the predicted probability" for `result.probability`."""
        condition = ConditionText(expression, self._names)
        return expression if condition.root is None else condition.operand(condition.root)

    def of_run(self, outcome: Mapping[str, Any], is_two_valued: bool) -> str:
        """Return the words for the outcome of one run. With `is_two_valued`, 1 and 0 are yes and no."""
        if "raised" in outcome:
            return f"stops with an error ({outcome['raised']})"
        value = outcome["returned"]
        if not (isinstance(value, bool) or (is_two_valued and value in (0, 1))):
            return plain_text(value) if isinstance(value, str) else full_text(value)
        if self.favorable:
            return self.favorable if value else f"not “{self.favorable}”"
        return "favorable" if value else "not favorable"
