"""Checks that a function behaves alike whatever it has loaded so far, and whether or not its outputs fail."""

import os
from collections.abc import Callable, Iterable

from verifair.ir.program.program import Behavior, SideEffect
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import is_same
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption, Reason
from verifair_python.codebase.outside import Outside
from verifair_python.library.outputs import IgnoredOutputs
from verifair_python.objects.first_use import MAX_STATES, FirstUse


def is_same_behavior(one: Behavior, other: Behavior) -> bool:
    ends = [(each.raised, each.exceptions, [guard for guard, _ in each.cutoffs]) for each in (one, other)]
    return ends[0] == ends[1] and is_same(one.result, other.result)


def check_every_state(
    first: FirstUse, behavior: Behavior, run_in: Callable[[FirstUse], Behavior]
) -> list[FirstUse]:
    """Return each state in which a call may start, since the first one may load files and keep them.

    Raise an error unless the function behaves alike in all.
    """
    seen = {first.state: first}
    pending = [first]
    while pending:
        for state in pending.pop().next_states():
            if state in seen:
                continue
            later = seen[state] = FirstUse(lambda: True, state, first.values)
            if len(seen) > MAX_STATES or not is_same_behavior(behavior, run_in(later)):
                message = "the function keeps something for later calls, which may then behave differently"
                raise VerifairError("persistent-write", message, "load it at the top of the file")
            pending.append(later)
    return list(seen.values())


def doubt_about_failures(
    outputs: IgnoredOutputs,
    outside: Outside,
    behavior: Behavior,
    run_with: Callable[[IgnoredOutputs], Iterable[Behavior]],
) -> Reason | None:
    """Return why nothing is proved, if the outcome can change with the fate of an ignored call.

    One inside a `try` may fail, and the function may test for a file that an earlier call has written.
    """
    tested = [os.path.basename(path) for path in outside.looked_for if outside.is_written(path)]
    if not (outputs.caught or tested):
        return None
    try:
        if all(is_same_behavior(behavior, each) for each in run_with(IgnoredOutputs(do_fail=True))):
            return None
    except VerifairError:
        pass  # a handler cannot be read
    if not outputs.caught:
        sentence = f"the function writes {tested[0]}, and the outcome may change once that file exists"
        return Reason("guess-hides-code", f"{sentence}; pass in what it needs to know of earlier calls")
    place = outputs.caught[0]
    return Reason(
        "guess-hides-code",
        f"the call at {place.file}:{place.line} is not run, and the outcome may change if it fails;"
        " give it a `try` of its own, with an `except Exception` that only logs",
    )


def uncaught_failures(outputs: IgnoredOutputs, inputs: Iterable[Term]) -> tuple[SideEffect, ...]:
    """Return the effect by which an ignored call may raise for some people and not for others."""
    reason = Reason(
        "output-may-raise",
        "a call that is not run gets something that may depend on the secret, and so could raise for one"
        " group alone; add --ignore-exceptions",
    )
    inputs = tuple(inputs)
    terms = (*dict.fromkeys(outputs.given[: outputs.uncaught]), *(inputs if outputs.has_unseen_data else ()))
    effects = [SideEffect(terms, reason, is_of_an_exception=True)]
    if refusal := outputs.refusal:  # its result may be left in an argument, a header or a file
        place = f" at {refusal.span.file}:{refusal.span.line}" if refusal.span else ""
        sentence = (
            f"the secret may reach a computation{place} that is not modeled; name the decision with --outcome"
        )
        terms = (*outputs.computed, *(inputs if outputs.computes_unseen else ()))
        effects.append(SideEffect(terms, Reason("not-compared", sentence), is_of_an_exception=False))
    return tuple(effect for effect in effects if effect.terms)


def notes_on(outputs: IgnoredOutputs) -> list[Assumption]:
    places = ", ".join(dict.fromkeys(f"{span.file}:{span.line}" for span in outputs.places))
    also = ", as is computing what no decision needs" if outputs.refusal else ""
    sentence = f"writing files, records and plots is ignored{also}, and taken to succeed ({places})"
    return [Assumption("output-ignored", sentence)] if places else []
