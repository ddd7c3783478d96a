"""Builds the events whose probabilities the metrics need."""

import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

from verifair.count.probability import Counter
from verifair.fairness.figures import Figures, Share
from verifair.fairness.values import (
    MAX_GROUPS,
    MAX_SECRET_VALUES,
    Level,
    favorable,
    found_levels,
    has_level,
    listed_levels,
    require_few_groups,
    too_many_bands,
)
from verifair.ir.passes.cells import representatives, thresholds
from verifair.ir.program.inputs import Input
from verifair.ir.terms.term import Term, cone, variables
from verifair.ir.values.symbolic import Value
from verifair.runtime.errors import VerifairError
from verifair.semantics.binding import bind, substituted
from verifair.semantics.equality import same_outcome
from verifair.solve.decide import Decider
from verifair.solve.search.candidates import ordinary
from verifair.targets.people import People, World
from verifair.targets.subject import Expression, Subject

_NEGLIGIBLE = 1e-9  # where there are continuous draws


class Events:
    def __init__(self, subject: Subject, people: People, decider: Decider, counter: Counter) -> None:
        self.subject, self.people, self.decider, self.counter = subject, people, decider, counter
        self.terms = subject.terms
        self.favorable = favorable(subject, decider)

    def share(self, event: Term, among: Term) -> Share:
        """For terms over the program's variables."""
        return self._share(self._in(self.people.actual, event), self.people.having(among))

    def _share(self, event: Term, among: Term) -> Share:
        terms = self.terms
        events = terms.and_(event, among), terms.and_(terms.not_(event), among), among
        meeting, failing, whole = map(self.counter.probability, events)
        return Share(meeting, failing, whole, _NEGLIGIBLE if self.people.laws else 0)

    def _in(self, world: World, value: Any) -> Any:
        return substituted(self.terms, value, world.replacements)

    def figures(self, secrets: list[Input]) -> Figures:
        subject, terms = self.subject, self.terms
        groupings = self._groupings(secrets)
        found = self._figures(secrets, groupings, subject.eligible)
        if given := subject.given:
            for level in self._levels_of(given):
                stratum = terms.and_(subject.eligible, same_outcome(terms, given.value, level.value))
                found.strata.append((level.real, self._figures(secrets, groupings, stratum)))
        return found

    def _levels_of(self, expression: Expression) -> list[Level]:
        actual, where = self.people.actual, expression.condition.where
        levels = found_levels(
            self.decider,
            self._in(actual, expression.value),
            self.people.having(self.subject.eligible),
            where,
        )
        if levels is None:
            raise too_many_bands(where)
        return levels

    def _groupings(self, secrets: list[Input]) -> dict[str, tuple[Value, list[Level]]]:
        """For each thing that tells groups apart: its value, and its levels."""
        bands, plain = self.subject.groupers(secrets)
        groupings = {text: (each.value, self._levels_of(each)) for text, each in bands.items()}
        for secret in plain:
            if (levels := listed_levels(self.terms, secret.value)) is None:
                message = f"`{secret.name}` is in {secret.domain}, which makes more than {MAX_GROUPS} groups"
                hint = f"list them with --domain, or form them as in --group '{secret.name} >= 40'"
                raise VerifairError("too-many-groups", message, hint, self.subject.program.span)
            groupings[secret.name] = secret.value, levels
        require_few_groups(len(levels) for _, levels in groupings.values())
        return groupings

    def _figures(
        self, secrets: list[Input], groupings: dict[str, tuple[Value, list[Level]]], among: Term
    ) -> Figures:
        terms, population = self.terms, self.people.population
        rates = []
        for levels in itertools.product(*(levels for _, levels in groupings.values())):
            chosen = dict(zip(groupings, levels, strict=True))
            # An independent secret can simply be set, which leaves a smaller event and a likelier one.
            independent = [s for s in secrets if s.name in chosen and population is None]
            fixed = self._fixed((secret, chosen[secret.name]) for secret in independent)
            member = terms.and_(
                among, *(self._has(name, groupings[name][0], level) for name, level in chosen.items())
            )
            share = self.share(*(substituted(terms, event, fixed) for event in (self.favorable, member)))
            rates.append(({name: level.real for name, level in chosen.items()}, share))
        spread = counterfactual = None
        if (population is None or population.secret_is_an_input) and (event := self.affected(secrets, among)):
            spread = self.share(event, among)
        if population and population.is_causal and not self.people.confounded(secrets):
            world = self.people.counterfactual(secrets, self.subject.request.scope.allow)
            wins, compared = self._in(world, self.favorable), self.people.having(among, world)
            if event := self._differs(secrets, wins, compared, lambda pair: pair):
                counterfactual = self._share(event, self.people.having(among))
        on_everybody = {v for secret in secrets for v in secret.variables}.isdisjoint(variables([among]))
        return Figures(
            rates, spread, counterfactual, on_everybody and list(groupings) == [s.name for s in secrets]
        )

    def _has(self, name: str, value: Value, level: Level) -> Term:
        """The levels of a --group were told apart by `==`, so 6 and 6.0 are one."""
        if name in self.subject.groups:
            return same_outcome(self.terms, value, level.value)
        return has_level(self.terms, value, level)

    def affected(self, secrets: list[Input], among: Term) -> Term | None:
        """Where two values of the secrets, both among the people compared, get different outcomes."""
        return self._differs(secrets, self.favorable, among, self.people.having)

    def _differs(
        self, secrets: list[Input], wins: Term, among: Term, over_draws: Callable[[Term], Term]
    ) -> Term | None:
        """None if the values are too many to try, or if no two are ever compared."""
        terms = self.terms
        sides = [terms.and_(among, wins), terms.and_(among, terms.not_(wins))]
        order = cone([*sides, among])
        marks = thresholds([*order, terms.true])
        each = [self._values_to_try(secret, order, marks) for secret in secrets]
        if not 0 < math.prod(map(len, each)) <= MAX_SECRET_VALUES:
            return None
        runs = [
            terms.rebuild(order, self._fixed(zip(secrets, levels, strict=True)))
            for levels in itertools.product(*each)
        ]
        one = two = terms.false
        for run in runs:
            one, two = terms.or_(one, run[among]), terms.or_(two, terms.and_(one, run[among]))
        if not self.decider.possible(over_draws(two)):
            return None
        somebody_wins, somebody_loses = (
            terms.or_(*dict.fromkeys(run[side] for run in runs)) for side in sides
        )
        return terms.and_(somebody_wins, somebody_loses)

    def _values_to_try(self, secret: Input, order: list[Term], marks: dict[Term, list[Any]]) -> list[Level]:
        variable, terms = secret.value, self.terms
        if levels := listed_levels(terms, variable, MAX_SECRET_VALUES):
            return levels
        if (
            isinstance(variable, Term)
            and not variable.range.choices
            and (variable in marks or variable not in order)
        ):
            found = representatives(variable, marks.get(variable) or [ordinary(variable)])
            return [Level(value, terms.const(value)) for value in found]
        return []

    def _fixed(self, levels: Iterable[tuple[Input, Level]]) -> dict[Term, Term]:
        return {v: t for secret, level in levels for v, t in bind(self.terms, secret, level.value)[0].items()}
