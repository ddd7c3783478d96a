"""Loads the target and its rows, and finds the groups, the reference, and the value that is compared."""

import contextlib
import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verifair.fairness.reference import choose_reference, empty_reference_error, reference_levels
from verifair.fairness.replay import row_classes
from verifair.fairness.row_counts import counter_for
from verifair.fairness.row_outcomes import RowOutcomes
from verifair.fairness.small_groups import FEW_PEOPLE, SMALL_SHARE
from verifair.ir.terms import ops
from verifair.ir.terms.arrays import Floats
from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed, is_decimal
from verifair.ir.values.symbolic import alternatives, type_of
from verifair.options.request import Request
from verifair.proxies.features import features_of
from verifair.proxies.members import Members
from verifair.proxies.mixing import first_of_each
from verifair.results.serialization import group_name
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption, Caveat
from verifair.semantics import decimals, numbers
from verifair.semantics.machine import Machine
from verifair.solve.decide import Decider
from verifair.tables.column import MIN_ROWS_TO_QUOTE
from verifair.targets.favorable import NOT_ONE, adverse_guess, favorable_note, one_may_be_adverse
from verifair.targets.load import load_data, load_target
from verifair.targets.rows import RowValues
from verifair.targets.subject import Subject


class Gaps:
    """The groups of the data, with each row's value: its score, or else 1 if it is favorable and 0 if not.

    `value` is that number as a term. It is NaN for a person who has none, as are the rows' `values`.
    """

    def __init__(self, decider: Decider, target: object, request: Request) -> None:
        self.score = request.review.score
        table = load_data(request)
        assert table is not None
        if self.score is not None:
            request = request.with_outcome(self.score)
        program, _ = load_target(target, request, decider, table, rows_are_people=True)
        if request.roles.outcome is None and one_may_be_adverse(program):
            is_adverse = request.reading.guesses.takes_other(adverse_guess(program.name))
            request = request.with_outcome(NOT_ONE if is_adverse else None)
        with self._naming_the_score():
            subject = self.subject = Subject(program, request)
            self.rows, self.value = RowValues(program, table), self._value()
            self.rows.require_inside()
            outcomes = RowOutcomes(subject, self.rows, is_decision=self.score is None)
        self.features = features_of(subject, self.rows, self.value)
        self.values: Floats = outcomes.favorable * 1.0 if self.score is None else self._scores()
        self.assumptions = [
            Assumption("population", f"the people are the {table.size:,} rows of {table.name}"),
            *subject.assumptions(),
            *([favorable_note(request.roles.outcome)] if self.score is None else []),
        ]
        self.warnings = [*table.notes, *outcomes.notes]
        if self.score is None and (count := np.count_nonzero(outcomes.raises & outcomes.eligible)):
            sentence = f"{program.name} raises for {count:,} of the rows, which count as not favorable"
            self.warnings.append(Caveat("suspect-domain", sentence))
        self.everybody, self.groups = self._groups(outcomes)
        self.reference_key, self.reference = self.groups.pop(self._reference())

    def mean(self, group: Members) -> float | None:
        """Return a group's mean, or None if it could show the amounts of a few people."""
        is_private = self.score is not None and self.subject.privacy.is_needed
        return None if is_private and group.people < MIN_ROWS_TO_QUOTE else group.mean(self.values)

    def gap(self, group: Members) -> float | None:
        own, other = self.mean(group), self.mean(self.reference)
        return None if own is None or other is None else own - other

    @contextlib.contextmanager
    def _naming_the_score(self) -> Iterator[None]:
        """Let errors name `--score`, which is translated as the outcome."""
        try:
            yield
        except VerifairError as error:
            if self.score is None or "--outcome" not in error.message:
                raise
            hint = error.hint and error.hint.replace("--outcome 'result >= 650'", "--score result")
            message = error.message.replace("--outcome", "--score")
            raise VerifairError(error.code, message, hint, error.span) from None

    def _value(self) -> Term:
        subject, terms = self.subject, self.subject.terms
        undefined = terms.const(math.nan)
        # The translation says nothing of a mixed row that a leading assert refuses.
        is_followed = terms.and_(subject.program.requires, terms.not_(subject.cut))
        if self.score is None:
            return terms.ite(
                is_followed, terms.ite(subject.wins, terms.const(1.0), terms.const(0.0)), undefined
            )
        score = undefined
        for guard, option in alternatives(terms, subject.outcome):
            if isinstance(option, Boxed) and is_decimal(option):
                option = decimals.to_float(Machine(terms), option)
            if isinstance(option, Term) and option.sort is not str:
                whole = numbers.as_int(terms, option)
                score = terms.ite(
                    guard, whole if whole.sort is float else terms.apply(ops.TO_FLOAT, whole), score
                )
        if score is undefined and subject.returns is not terms.false:
            kind = type_of(alternatives(terms, subject.outcome)[0][1]).__name__
            message = f"a score must be a number, and `{self.score}` is a `{kind}`"
            raise VerifairError("bad-expression", message, "for a model, try --score result.probability")
        return terms.ite(terms.and_(is_followed, subject.has_outcome), score, undefined)

    def _scores(self) -> Floats:
        (scores,) = self.rows.evaluate([self.value])
        return np.where(np.isfinite(scores), scores, np.nan)

    def real_value(self, person: dict[str, Any]) -> float:
        """Return a person's value by running the real target."""
        real = self.subject.replay(person)
        if self.score is None:
            return float(real.raised is None and bool(real.returned == 1))
        return float(real.returned) if isinstance(real.returned, int | float | Decimal) else math.nan

    def _groups(self, outcomes: RowOutcomes) -> tuple[Members, list[tuple[dict[str, Any], Members]]]:
        """Return all people who are counted, and each group that has any."""
        subject, table = self.subject, self.rows.table
        counter, notes = counter_for(subject, table)
        self.assumptions += notes
        counts = np.ones(table.size, np.int64) if counter.frequencies is None else counter.frequencies
        weights = np.ones(table.size) if counter.weights is None else counter.weights
        counted = outcomes.eligible & (counts > 0) & (weights > 0)
        for left_out, why in (
            (outcomes.rows_without_group(subject.secrets), "whose group is not known"),
            (np.isnan(self.values), f"for which `{self.score}` is not a finite number"),
        ):
            if count := np.count_nonzero(counted & left_out):
                sentence = f"rows {why} are left out: {count:,} of {table.size:,}"
                self.warnings.append(Caveat("rows-left-out", sentence))
            if not (counted := counted & ~left_out).any():
                raise VerifairError(
                    "no-pair", f"there is nobody to measure: {table.name} has only rows {why}"
                )

        def members(rows: NDArray[np.intp]) -> Members:
            return Members(rows, counts[rows].astype(np.int64), weights[rows].astype(float))

        groupings, rows = outcomes.groupings(subject.secrets, counted), np.flatnonzero(counted)
        classes = row_classes((each.codes[rows] for each in groupings.values()), len(rows))
        examples = rows[first_of_each(classes)].tolist()
        by_class = np.split(rows[classes.argsort(kind="stable")], np.bincount(classes).cumsum()[:-1])
        order = sorted(
            range(len(examples)), key=lambda n: [each.codes[examples[n]] for each in groupings.values()]
        )
        keys = [{name: each.value(examples[number]) for name, each in groupings.items()} for number in order]
        if len(keys) < 2:
            message = f"there is no gap to explain: everybody in {table.name} has {group_name(keys[0])}"
            raise VerifairError("no-pair", message, "check the secret's column, --group and --assume")
        return members(rows), [
            (key, members(by_class[number])) for key, number in zip(keys, order, strict=True)
        ]

    def _reference(self) -> int:
        """Return the place of the reference. As in an audit, a small group is the last resort."""
        subject, keys = self.subject, [key for key, _ in self.groups]
        levels = dict(subject.request.reading.reference or reference_levels(subject, keys) or {})
        merits = [each.mean(self.values) if self.score is None else each.people for _, each in self.groups]
        if (best := choose_reference(keys, levels, merits)) is None:
            raise empty_reference_error(subject)

        def best_with(people: float) -> int | None:
            large = [
                merit if each.effective_size >= FEW_PEOPLE and each.people >= people else None
                for merit, (_, each) in zip(merits, self.groups, strict=True)
            ]
            return choose_reference(keys, levels, large)

        least_people = float(SMALL_SHARE * sum(each.people for _, each in self.groups))
        place = next(each for each in (best_with(least_people), best_with(0), best) if each is not None)
        if levels.keys() != keys[0].keys():
            merit = "highest rate" if self.score is None else "most people"
            among = "" if place == best else ", of those that are not too small"
            sentence = f"the reference is the group with the {merit}{among}; --reference names another"
            self.assumptions.append(Assumption("reference", sentence))
        return place
