"""What happens to each row of the data: whether it is counted, its outcome, its groups and its stratum."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from verifair.errors import Undecided, VerifairError, disagreement
from verifair.fairness.values import MAX_GROUPS, MAX_SECRET_VALUES, require_few_groups, too_many_bands
from verifair.ir.binding import bind, substituted
from verifair.ir.domains import literal
from verifair.ir.inputs import Input
from verifair.ir.plain import comparable
from verifair.ir.semantics.equality import same_outcome
from verifair.ir.term import Term
from verifair.ir.values import scalar_or_atom, terms_in
from verifair.notes import Caveat, Reason
from verifair.results.encoding import shown
from verifair.tables.column import Categories, categories, is_missing
from verifair.targets.favorable import UNFAVORABLE, outcome_hint
from verifair.targets.rows import RowValues
from verifair.targets.subject import Expression, Subject

_SPOT_CHECKS = 2


class Affected(NamedTuple):
    rows: Any
    on_everybody: bool  # whether every value of the secrets was tried on every row


class Sample:
    def __init__(self, subject: Subject, rows: RowValues) -> None:
        self.subject, self.rows, self.terms = subject, rows, subject.terms
        terms = self.terms
        self.missing = {secret: rows.columns[secret].missing for secret in subject.secrets}
        others = (
            terms.and_(
                subject.has_outcome, same_outcome(terms, subject.outcome, scalar_or_atom(terms, value))
            )
            for value in UNFAVORABLE
        )
        roots = [subject.eligible, subject.cut, subject.has_outcome, subject.wins, *others]
        found = rows.evaluate([*roots, *(goal for _, goal in subject.failures)])
        self.eligible, cut, returns, self.favorable = found[:4]
        self.raises = ~returns
        known = ~np.logical_or.reduce(list(self.missing.values()))
        failures = found[len(roots) :]
        self._check_conditions([failed & known for failed in failures])
        # Those that raise only where a secret is missing, as `age >= 40` does on None.
        self.notes = [
            Caveat(
                "rows-left-out",
                f"{each.condition.where} raises for {np.count_nonzero(failed):,} rows with a missing"
                " secret, which are in no figure",
            )
            for (each, _), failed in zip(subject.failures, failures, strict=True)
            if (failed & ~self.eligible).any()
        ]
        self._check_complete(cut & self.eligible)
        self._check_somebody(self.eligible & known)
        self._check_two_valued(returns & self.eligible & ~self.favorable, found[4 : len(roots)])
        self._spot_check()

    def _where(self, rows: Any) -> str:
        return f"{self.rows.table.name}, {self.rows.table.place(int(rows.argmax()))}"

    def _check_conditions(self, failures: list[Any]) -> None:
        for (expression, _), failed in zip(self.subject.failures, failures, strict=True):
            if failed.any():
                code: Any = "outcome-raises" if expression is self.subject.measured else "condition-raises"
                hint = "guard it, as in 'debt != 0 and income / debt > 2'"
                raise VerifairError(
                    code, f"{expression.condition.where} raises for {self._where(failed)}", hint
                )

    def _check_complete(self, cut: Any) -> None:
        if cut.any():
            cutoffs = self.subject.program.behavior.cutoffs
            reached = self.rows.evaluate([guard for guard, _ in cutoffs], rows=np.array([cut.argmax()]))
            reason = next(cutoff for (_, cutoff), holds in zip(cutoffs, reached, strict=True) if holds[0])
            raise Undecided(Reason("limit-reached", f"{reason}, for {self._where(cut)}"))

    def _check_somebody(self, counted: Any) -> None:
        subject, name = self.subject, self.rows.table.name
        if not counted.any():
            wanted = " and ".join([*(a.condition.where for a in subject.assumed), "has the secret"])
            raise VerifairError(
                "no-pair",
                f"there is nobody to measure: no row of {name} {'meets ' * bool(subject.assumed)}{wanted}",
            )
        if self.raises[counted].all():
            raised = subject.replay(self.rows.person(int(counted.argmax()))).raised
            message = (
                f"{subject.program.name} raises {raised.__name__ if raised else ''} for every row of {name}"
            )
            raise VerifairError(
                "always-raises", message, "check that the columns hold what it expects", subject.program.span
            )

    def _check_two_valued(self, losing: Any, equal_to: list[Any]) -> None:
        takes_one = (self.favorable & self.eligible).any()
        if any(not (losing & ~same).any() for same in equal_to[: len(equal_to) if takes_one else 2]):
            return
        odd = losing & ~equal_to[0]
        seen = self.subject.replay(self.rows.person(int(odd.argmax()))).returned
        message = (
            f"the outcome must be true or false, and is {shown(seen)} for {self._where(odd)};"
            " say what is favorable with --outcome"
        )
        hint = outcome_hint(seen, shown(seen))
        raise VerifairError("outcome-not-two-valued", message, hint, self.subject.program.span)

    def _spot_check(self) -> None:
        for chosen in (self.favorable, ~self.favorable):
            for row in np.flatnonzero((chosen & self.eligible)[:10_000])[:_SPOT_CHECKS].tolist():
                real = self.subject.replay(self.rows.person(row))
                if (real.raised is None and real.returned == 1) != self.favorable[row]:
                    raise Undecided(
                        disagreement(f"the real program disagrees on {self.rows.table.place(row)}")
                    )

    def unknown(self, secrets: list[Input]) -> Any:
        """The rows that lack one of these secrets, or another that their groups are formed from."""
        read = {name for each in self.subject.groupers(secrets)[0].values() for name in each.condition.reads}
        return np.logical_or.reduce(
            [rows for s, rows in self.missing.items() if s in secrets or s.name in read]
        )

    def groupings(self, secrets: list[Input], counted: Any) -> dict[str, Categories]:
        """For each thing that tells groups apart, each row's level. A declared level may have no rows."""
        bands, plain = self.subject.groupers(secrets)
        found = {text: self.levels_of(expression, counted) for text, expression in bands.items()}
        for secret in plain:
            found[secret.name] = self._values_of(secret)
            if len(found[secret.name].levels) > MAX_GROUPS:
                message = f"`{secret.name}` has more than {MAX_GROUPS} values in {self.rows.table.name}"
                raise VerifairError(
                    "too-many-groups", message, f"form groups, as in --group '{secret.name} >= 40'"
                )
        require_few_groups(len(values.levels) for values in found.values())
        return found

    def _values_of(self, secret: Input) -> Categories:
        seen = self.rows.columns[secret].as_categories()
        levels = [
            level for level in dict.fromkeys([*secret.domain.listed, *seen.levels]) if not is_missing(level)
        ]
        positions = {level: position for position, level in enumerate(levels)}
        return Categories(np.array([positions.get(level, 0) for level in seen.levels])[seen.codes], levels)

    def levels_of(self, expression: Expression, counted: Any) -> Categories:
        """Rows whose terms agree have the same value, so one row of each kind is evaluated for real."""
        rows, kinds = np.flatnonzero(counted), np.zeros(counted.sum(), np.int64)
        for values in self.rows.evaluate(terms_in(expression.value) or [self.terms.true], rows=rows):
            codes, distinct = pd.factorize(values, use_na_sentinel=False)
            kinds = pd.factorize(kinds * len(distinct) + codes)[0]
        examples = np.zeros(kinds.max() + 1, int)
        examples[kinds] = rows
        levels = None
        if len(examples) <= 16 * MAX_GROUPS:
            levels = categories(
                kinds, _unified(expression.on(self.rows.person(row)) for row in examples.tolist())
            )
        if levels is None or len(levels.levels) > MAX_GROUPS:
            raise too_many_bands(expression.condition.where)
        codes = np.zeros(len(counted), np.intp)
        codes[rows] = levels.codes
        return Categories(codes, levels.levels)

    def affected(self, secrets: list[Input]) -> Iterator[Affected | None]:
        """The rows for which two values of the secrets give different outcomes: in all, then within strata.

        None if the values are too many to try, or if no two are ever compared.
        """
        subject, terms = self.subject, self.terms
        values = [self._values_of(secret).levels for secret in secrets]
        if math.prod(map(len, values)) > MAX_SECRET_VALUES:
            yield from (None, None)
            return
        tallies = np.zeros((2, 2, self.rows.table.size), np.int16)  # of runs that are compared, and that win
        for chosen in itertools.product(*values):
            fixed: dict[Term, Term] = {}
            for secret, value in zip(secrets, chosen, strict=True):
                fixed |= bind(terms, secret, scalar_or_atom(terms, value))[0]
            compared, wins, cut = (
                substituted(terms, term, fixed) for term in (subject.eligible, subject.wins, subject.cut)
            )
            alike = terms.true
            if subject.given:
                alike = same_outcome(
                    terms, subject.given.value, substituted(terms, subject.given.value, fixed)
                )
            is_compared, is_alike, does_win, is_cut = self.rows.evaluate([compared, alike, wins, cut])
            if (unfinished := is_cut & is_compared & self.eligible).any():
                raise Undecided(
                    Reason(
                        "limit-reached",
                        f"the program cannot be followed for {self._where(unfinished)} with"
                        f" {', '.join(map(literal, chosen))}",
                    )
                )
            for tally, among in zip(tallies, (is_compared, is_compared & is_alike), strict=True):
                tally += np.stack([among, among & does_win])
        for runs, winning in tallies:
            everybody = bool((runs[self.eligible] == math.prod(map(len, values))).all())
            yield (
                Affected((winning > 0) & (winning < runs), everybody)
                if (runs[self.eligible] > 1).any()
                else None
            )


def _unified(values: Iterable[Any]) -> list[Any]:
    """With the first of any equal values in the place of the rest, as 3 for 3.0."""
    firsts: dict[object, Any] = {}
    unified = []
    for value in values:
        try:
            unified.append(firsts.setdefault(comparable(value), value))
        except TypeError:  # a list, which cannot be a key
            unified.append(next((other for other in unified if other == value), value))
    return unified
