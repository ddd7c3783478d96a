"""Accounts for the rows of a data frame other than the one that is followed.

What the code reads of them, such as a column's mean, becomes a variable that is not an input. At the end of
the run each variable is replaced by its value in a frame of one row, which is the frame that gets replayed.
That is allowed only if the solver shows that the replacement changes nothing.

Other rows also decide whether a column of integers is held as floats. Such variables are instead left free on
a second reading, where the two runs of a pair share them, so that a proof covers every dtype. The same goes
for whether a model, which raises on no rows, is given any.
"""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from verifair.frontend.protocol import LoadContext
from verifair.ir.program.program import Behavior, PathCondition
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.ranges import ANY, Range
from verifair.ir.terms.term import Term, variables
from verifair.ir.values.symbolic import Value, is_same, replace_terms, terms_in
from verifair.runtime.errors import ReadsOtherRows, Span, VerifairError, unsupported
from verifair.runtime.notes import Reason
from verifair.semantics.equality import same_outcome
from verifair_python.objects.run import Run

OTHER_ROWS = "other rows"
_HINT = "compute it beforehand, and pass it in as a column or a parameter"


def reads_other_rows(what: str, hint: str = _HINT) -> VerifairError:
    """Return the refusal of an operation whose result for one row depends on the rest of the frame."""
    return unsupported(f"{what}, which depends on {OTHER_ROWS},", hint, ReadsOtherRows)


class _Reading(NamedTuple):
    alone: Term  # the variable's value in a frame of one row
    own_terms: tuple[Term, ...]  # the parts of the followed row that also go into it
    refusal: VerifairError


@dataclasses.dataclass
class OtherRows:
    """What one run has read of the other rows."""

    readings: dict[Term, _Reading] = dataclasses.field(default_factory=dict)
    sort_keys: list[tuple[Value, VerifairError]] = dataclasses.field(default_factory=list)
    groupings: list[Term] = dataclasses.field(default_factory=list)  # each puts the row in a stacked group
    signed_zeros: list[Term] = dataclasses.field(default_factory=list)  # where an integer 0 could be -0.0
    dtypes: set[Term] = dataclasses.field(default_factory=set)  # the variables that only decide a dtype
    by_label: list[VerifairError] = dataclasses.field(default_factory=list)  # each stands if a label repeats
    do_dtypes_matter: bool = False  # whether the behavior mentions one of them

    def with_sources(self, given: Iterable[Term]) -> list[Term]:
        """Return the terms, with the parts of the followed row that go into each unknown among them."""
        found = list(given)
        for variable, reading in reversed(self.readings.items()):  # each rests only on earlier ones
            if reading.own_terms and variable in variables(found):
                found += reading.own_terms
        return found

    def order_doubt(self, secrets: Collection[Term]) -> Reason | None:
        """Return why no proof can stand, if the secret picks the group in which the row is stacked."""
        if not any(each in secrets for each in variables(self.with_sources(self.groupings))):
            return None
        return Reason(
            "row-order",
            "the secret decides a row's place among the groups that `concat` stacks;"
            " assign with a mask and `.loc` instead",
        )

    def settled(
        self,
        behavior: Behavior,
        secrets: Collection[Term],
        context: LoadContext,
        keeps_dtypes: bool | None = None,
    ) -> Behavior:
        """Return the behavior in a frame of one row, or refuse if other rows can change the outcome.

        The variables for dtypes stay free if `keeps_dtypes`, and are replaced without a check if it is false,
        which leaves them to a second reading. By default they are treated like all the others.
        """
        terms = context.terms
        for key, refusal in self.sort_keys:
            if any(each in secrets for each in variables(self.with_sources(terms_in(key)))):
                raise refusal
        if not self.readings:
            return behavior
        free = set() if keeps_dtypes is None else self.dtypes
        alone = self._alone(terms, free)
        own = _substituted(terms, behavior, alone)
        if self._matters(behavior, own, secrets, context):
            # The reading to blame is the first whose replacement, with those before it, settles the matter.
            for count, variable in enumerate(alone, 1):
                rest = _substituted(terms, behavior, dict(list(alone.items())[:count]))
                if count == len(alone) or not self._matters(rest, own, secrets, context):
                    raise self.readings[variable].refusal
        shown = [own.raised, *terms_in(own.result), *(guard for guard, _ in own.cutoffs)]
        self.do_dtypes_matter = not free.isdisjoint(variables(shown))
        return own if keeps_dtypes or not free else _substituted(terms, own, dict.fromkeys(free, terms.false))

    def _alone(self, terms: Terms, free: Collection[Term]) -> dict[Term, Term]:
        values: dict[Term, Term] = {}
        for variable, reading in self.readings.items():
            if variable not in free:
                values[variable] = terms.substitute([reading.alone], values)[reading.alone]
        return values

    def _matters(
        self, real: Behavior, own: Behavior, secrets: Collection[Term], context: LoadContext
    ) -> bool:
        """Return whether a proof about `own` may fail to carry over to a frame with other rows.

        Another row may make the whole call raise, as in `if df.age.isna().any(): raise`. That is harmless
        as long as the secret of the followed row has no part in it.
        """
        terms = context.terms
        followed = terms.not_(terms.or_(*(guard for guard, _ in own.cutoffs)))
        is_cut_off = terms.or_(*(guard for guard, _ in real.cutoffs))
        returns, returns_alone = terms.eq(real.raised, 0), terms.eq(own.raised, 0)
        agrees = terms.true
        if not is_same(real.result, own.result):
            agrees = same_outcome(terms, real.result, own.result)
        doubts = [is_cut_off, terms.and_(returns, terms.not_(terms.and_(returns_alone, agrees)))]
        if real.raised is not own.raised:
            moved = set(secrets)
            for variable, reading in self.readings.items():
                if not moved.isdisjoint(variables(reading.own_terms)):
                    moved.add(variable)
            copies = {each: terms.variable(f"{each.value}'", each.sort, each.range) for each in moved}
            twin = terms.substitute([real.raised, own.raised], copies)
            differs = terms.not_(terms.eq(real.raised, twin[real.raised]))
            doubts.append(terms.and_(terms.eq(own.raised, twin[own.raised]), returns_alone, differs))
        doubt = terms.and_(followed, terms.or_(*doubts))
        return doubt is not terms.false and context.possible(doubt)


def _substituted(terms: Terms, behavior: Behavior, values: dict[Term, Term]) -> Behavior:
    conditions = [each for path in behavior.paths for each in (*path.taken, *path.avoided)]
    guards = [guard for guard, _ in behavior.cutoffs]
    new = terms.substitute([behavior.raised, *terms_in(behavior.result), *guards, *conditions], values)
    return Behavior(
        replace_terms(behavior.result, new),
        new[behavior.raised],
        behavior.exceptions,
        tuple((new[guard], cutoff) for guard, cutoff in behavior.cutoffs),
        tuple(
            PathCondition(*(tuple(new[each] for each in part) for part in path)) for path in behavior.paths
        ),
    )


def _placed(run: Run, refusal: VerifairError) -> VerifairError:
    place: Span | None = run.terms.here[0] if run.terms.here else None
    refusal.span = place
    return refusal


def unknown(
    run: Run, refusal: VerifairError, alone: Term, bounds: Range = ANY, own_terms: Sequence[Term] = ()
) -> Term:
    """Return a variable for something that other rows decide, and that is `alone` if there are none.

    `refusal` is raised at the end of the run if the outcome depends on it.
    """
    readings = run.state(OtherRows).readings
    variable = run.terms.variable(f"{OTHER_ROWS} {len(readings)}", alone.sort, bounds)
    readings[variable] = _Reading(alone, tuple(own_terms), _placed(run, refusal))
    return variable


def in_another_row(run: Run, what: str, own_terms: Sequence[Term] = ()) -> Term:
    """Return the unknown condition that something holds in a row other than the followed one."""
    return unknown(run, reads_other_rows(what), run.terms.false, own_terms=own_terms)


def other_dtype(run: Run, refusal: VerifairError) -> Term:
    """Return the unknown condition that the rest of the frame gives the followed row another dtype."""
    variable = unknown(run, refusal, run.terms.false)
    run.state(OtherRows).dtypes.add(variable)
    return variable


def selects_another_row(run: Run) -> Term:
    """Return the unknown condition that a filter keeps some row other than the followed one.

    Where a test such as `mask.any()` has seen another row, it is taken to be about that filter.
    """
    terms, readings = run.terms, run.state(OtherRows).readings
    tested = [each for each in variables(run.machine.conditions) if each in readings]
    seen = [terms.not_(terms.eq(each, readings[each].alone)) for each in tested]
    refusal = reads_other_rows("whether a filter leaves any row", "test `mask.any()` first")
    return terms.or_(*seen, other_dtype(run, refusal))


def relies_on_unique_labels(run: Run) -> None:
    """Record that the code finds a row of an input by its label, and so also finds any other with that."""
    refusal = reads_other_rows(
        "finding a row by a label that may repeat", "call `reset_index(drop=True)` first"
    )
    run.state(OtherRows).by_label.append(_placed(run, refusal))


def sorted_by(run: Run, key: Value, refusal: VerifairError | None = None) -> None:
    """Record that a row's place or label shows this key, which must then not involve the secret."""
    refusal = refusal or reads_other_rows(
        "a row's place after sorting by the secret", "sort outside the function"
    )
    run.state(OtherRows).sort_keys.append((key, _placed(run, refusal)))
