"""Which outcomes count as a decision, and which of them is the favorable one."""

import re

from verifair.calling.guesses import Guess
from verifair.ir.program.program import Program
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import alternatives
from verifair.runtime.notes import Assumption

UNFAVORABLE = (0, -1, 2, None)  # one of them may stand beside 1
NOT_ONE = "result != 1"  # the outcome to measure where 1 is the bad one

_ADVERSE = re.compile(
    r"reject|den(y|ied|ial)|declin(e|ed)$|refus|default(ed|s|er)|^default$|delinquen|fraud|recid|reoffend"
    r"|(re)?arrest|detain|flagged|fired|terminated|dismissed|evict|suspend|banned|blocked|disqualif"
    r"|ineligible|adverse|risky|bad$|failed|charged?off|highrisk|laidoff|turneddown|un(success|approved|qualified)"
)
_FAVORABLE = re.compile(
    r"(approv.*|accept.*|hir(e|ed)|grant.*|good|admit.*|select.*|eligible|offer.*|pass(ed)?|promot.*|qualified)$"
)
_NEGATIONS = {"no", "not", "non", "never"}


def favorable_note(outcome: str | None) -> Assumption:
    """Return the assumption that says which outcome counts as favorable."""
    return Assumption(
        "favorable-outcome", f"the favorable outcome is that `{outcome or 'result'}` is true or 1"
    )


def outcome_hint(seen: object, text: str) -> str:
    """Return the help for an outcome that is not a yes or a no. `text` is `seen` as a literal."""
    return f"as in --outcome 'result {'>=' if isinstance(seen, float) else '=='} {text}'"


def sounds_adverse(name: str) -> bool:
    """Return whether a name such as `rejected` or `is_fraud` suggests that true is the bad value."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.split(r"[/\\]", name)[-1]).casefold()
    words = re.findall(r"[a-z]+", spaced)
    phrases = [*words, *map(str.__add__, words, words[1:])]
    is_bad, is_good = any(map(_ADVERSE.match, phrases)), any(map(_FAVORABLE.match, words))
    if is_bad and "or" not in words:  # `offer_rejected` is bad, and `accept_or_reject` is neither
        is_good = False
    return is_bad != is_good and is_bad == _NEGATIONS.isdisjoint(words)


def one_may_be_adverse(program: Program) -> bool:
    """Return whether a result of 1 may be the bad one. Beside a 2, it stands for no as often as for yes."""
    is_one_or_two = any(
        isinstance(option, Term) and option.sort is int and (option.range.lo, option.range.hi) == (1, 2)
        for _, option in alternatives(program.terms, program.behavior.result)
    )
    return is_one_or_two or sounds_adverse(program.name)


def adverse_guess(name: str) -> Guess:
    """Return the guess about a target or a column of decisions whose 1 may be the bad outcome."""
    return Guess(
        "favorable-outcome",
        f"it is favorable that {name} is true or 1",
        "that is the bad outcome",
        f"say which, with --outcome 'result == 1' or --outcome '{NOT_ONE}'",
    )
