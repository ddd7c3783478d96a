"""Which outcomes count as a decision, and which of them is the favorable one."""

from verifair.notes import Assumption

UNFAVORABLE = (0, -1, 2, None)  # one of them may stand beside 1


def favorable_note(outcome: str | None) -> Assumption:
    return Assumption(
        "favorable-outcome", f"the favorable outcome is that `{outcome or 'result'}` is true or 1"
    )


def outcome_hint(seen: object, text: str) -> str:
    """For an outcome that is no decision. `text` is how `seen` is written."""
    return f"as in --outcome 'result {'>=' if isinstance(seen, float) else '=='} {text}'"
