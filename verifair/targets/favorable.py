"""Which outcomes count as a decision, and which of them is the favorable one."""

import re

from verifair.guesses import Guess
from verifair.notes import Assumption

UNFAVORABLE = (0, -1, 2, None)  # one of them may stand beside 1
NOT_ONE = "result != 1"  # the outcome to measure where 1 is the bad one

_ADVERSE = re.compile(
    r"reject|den(y|ied|ial)|declin(e|ed)$|refus|default(ed|s|er)|^default$|delinquen|fraud|recid|reoffend"
    r"|(re)?arrest|detain|flagged|fired|terminated|dismissed|evict|suspend|banned|blocked|disqualif"
    r"|ineligible|adverse|risky|bad$|failed|charged?off|highrisk|laidoff"
)
_FAVORABLE = re.compile(r"(not?|non|never|approv.*|accept.*|hir(e|ed)|grant.*|good|or)$")


def favorable_note(outcome: str | None) -> Assumption:
    return Assumption(
        "favorable-outcome", f"the favorable outcome is that `{outcome or 'result'}` is true or 1"
    )


def outcome_hint(seen: object, text: str) -> str:
    """Return the help for an outcome that is no decision. `text` is how `seen` is written."""
    return f"as in --outcome 'result {'>=' if isinstance(seen, float) else '=='} {text}'"


def sounds_adverse(name: str) -> bool:
    """Return whether a name such as `rejected` or `is_fraud` suggests that true is the bad value."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.split(r"[/\\]", name)[-1]).casefold()
    words = re.findall(r"[a-z]+", spaced)
    phrases = [*words, *map(str.__add__, words, words[1:])]
    return any(map(_ADVERSE.match, phrases)) and not any(map(_FAVORABLE.match, words))


def adverse_guess(name: str) -> Guess:
    """Return the guess about a target or a column of decisions whose name sounds adverse."""
    return Guess(
        "favorable-outcome",
        f"it is favorable that {name} is true or 1",
        "that is the bad outcome",
        f"say which, with --outcome 'result == 1' or --outcome '{NOT_ONE}'",
    )
