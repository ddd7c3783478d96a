"""Runs the two people of a stored check through the real program again."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from verifair.certificates.claims import Refuted
from verifair.evidence.paths import to_open
from verifair.files.source_text import source_lines
from verifair.ir.program.inputs import Input
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import scalar_or_atom
from verifair.options.request import Request
from verifair.prove.check import load_subject
from verifair.prove.replay import is_violation, replay_people
from verifair.prove.result import Witness, pair_report
from verifair.prove.self_composition import SelfComposition
from verifair.prove.withholding import Withholder
from verifair.report.records import EvidenceRecord, title
from verifair.results.serialization import differing_inputs
from verifair.runtime.errors import VerifairError
from verifair.semantics.equality import same_outcome
from verifair.solve.resources import Resources
from verifair.targets.load import load_data
from verifair.targets.stored_values import restore_value

Person = dict[str, Any]

_ROUNDS_FOR_DRAWS = 3


class WitnessReplay:
    """Replays the witness of one check, or the example pair that shows that a proof is not vacuous."""

    def __init__(
        self,
        check: EvidenceRecord,
        resources: Resources,
        target: object,
        request: Request,
        left_out: list[str],
    ) -> None:
        self.check, self.stored = check, check["witness"] or check["example"]
        self.who = f"the two people of {title(check)}"
        self.decider = resources.decider()
        self.table = load_data(request)
        self.subject, self.population = load_subject(target, request, self.decider, self.table)
        self.left_out = left_out

    def claims(self, fresh: EvidenceRecord | None, root: Path) -> Iterator[str]:
        """Check the pair, and say what was confirmed. `fresh` is the same check, made again."""
        subject = self.subject
        first, second = (self._person(number) for number in (0, 1))
        self._check_differences(first, second)
        if (pair := replay_people(subject, first, second)) is None:
            raise Refuted(f"{self.who} do not meet its conditions")
        self._check_rows(first, second)
        self._check_as_stated(dataclasses.replace(pair, rows=tuple(self.stored["rows"])))
        if is_violation(subject, *pair.outcomes) != (self.check["verdict"] == "violated"):
            raise Refuted(f"{self.who} contradict its verdict `{self.check['verdict']}`")
        self._check_source(root)
        agreement = "" if self.check["witness"] else "which agree, "
        yield f"{self.who} have the stated outcomes, {agreement}run again {subject.program.runner}"
        if self.population and self._share_their_draws(first, second, fresh):
            yield f"{self.who} come from the same draws of {self.population.name}"

    def _person(self, number: int) -> Person:
        return {item.name: self._value(item, number) for item in self.subject.program.inputs}

    def _value(self, item: Input, number: int) -> Any:
        if (row := self.stored["withheld"][number].get(item.name)) is not None:
            return self._value_in_row(item, row)
        return self._restore_value(item, self.stored["inputs"][number][item.name])

    def _restore_value(self, item: Input, written: Any) -> Any:
        try:
            return restore_value(item, written)
        except ValueError:
            domain = self.subject.privacy.spec(item, is_shortened=True)
            raise Refuted(
                f"in {title(self.check)}, {item.name} is {written!r}, which is not in {domain}"
            ) from None

    def _value_in_row(self, item: Input, row: int) -> Any:
        if self.table is None or row not in range(self.table.size):
            raise Refuted(f"{title(self.check)} names the row {row}, which the data does not have")
        value = self.table.column(item.name, item.domain).value(row)
        if value not in item.domain:
            raise Refuted(f"in {title(self.check)}, {item.name} of row {row} is not in its domain")
        return value

    def _check_differences(self, first: Person, second: Person) -> None:
        changed = set(differing_inputs(first, second))
        secrets = {secret.name for secret in self.subject.secrets}
        if changed and changed.isdisjoint(secrets):
            raise Refuted(f"{self.who} differ in {min(changed)}, and in no secret")
        if self.population is None and (others := changed - secrets):
            raise Refuted(f"{self.who} also differ in {min(others)}")

    def _check_rows(self, first: Person, second: Person) -> None:
        for person, row in zip((first, second), self.stored["rows"], strict=True):
            if row is not None:
                real = {item.name: self._value_in_row(item, row) for item in self.subject.program.inputs}
                if differing_inputs(person, real):
                    raise Refuted(f"{self.who} are not the rows that the evidence says")

    def _check_as_stated(self, pair: Witness) -> None:
        if self.table:
            pair = Withholder(self.subject, self.table).withhold(pair, self.stored["withheld"])
        replayed = self._reported(pair)
        for key in ("inputs", "outcomes"):
            if replayed[key] != self.stored[key]:
                raise self._misstated(key)

    def _reported(self, pair: Witness) -> Any:
        return json.loads(json.dumps(pair_report(pair)))

    def _misstated(self, key: str) -> Refuted:
        return Refuted(f"the {key} of {self.who} are not as in the evidence")

    def _check_source(self, root: Path) -> None:
        for excerpt in self.stored.get("source", ()):
            real = dict(enumerate(source_lines(str(to_open(excerpt["file"], root))), 1))
            for line in excerpt["lines"]:
                if real.get(line["number"]) != line["text"]:
                    raise Refuted(f"{title(self.check)} misquotes {excerpt['file']}, line {line['number']}")

    def _share_their_draws(self, first: Person, second: Person, fresh: EvidenceRecord | None) -> bool:
        """Return whether one set of the population's draws gives both people.

        Raise `Refuted` if none can. Under a population, this is all that limits how the two may differ.
        """
        found_again = fresh and (fresh["witness"] or fresh["example"])
        if found_again and found_again["inputs"] == self.stored["inputs"]:
            return True
        composition, terms = SelfComposition(self.subject), self.subject.terms
        try:
            both = terms.and_(self._equals(first), composition.second(self._equals(second)))
            goal = terms.and_(composition.admitted, both)
            status = self.decider.find(goal, rounds=_ROUNDS_FOR_DRAWS).status
        except VerifairError:  # some value cannot be compared as a term
            status = "unknown"
        if status == "impossible":
            raise Refuted(f"no draws of the population give both of {self.who}")
        if status != "found":
            self.left_out.append(f"whether {self.who} share their draws, which no solver decided")
        return status == "found"

    def _equals(self, person: Mapping[str, Any]) -> Term:
        terms, items = self.subject.terms, self.subject.program.inputs
        same = (same_outcome(terms, item.value, scalar_or_atom(terms, person[item.name])) for item in items)
        return terms.and_(*same)
