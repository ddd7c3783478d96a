"""Finds certificates for the proofs of an audit, and keeps only those that their checkers confirm."""

import json
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

from verifair.certificates.claims import Inconclusive, Refuted
from verifair.evidence.certificates import Entry, as_stored, check_certificate, remaining_goals
from verifair.ir.terms.limits import TooLarge
from verifair.ir.terms.verbatim import copy_term
from verifair.prove.statements import ProvedReading, Statement, statements_of
from verifair.runtime.deadline import Deadline, Exhausted
from verifair.solve.goals import COSTLY, REWRITINGS, Goal, steps_for, take_step
from verifair.solve.proofs import OUT_OF_REACH, Certificate
from verifair.solve.resources import Resources

_FIRST_TURN_SECONDS = 2.0  # for each obligation; each later round gives four times as much
_MAX_DEPTH = 6
_MAX_BYTES = 50 * 2**20  # of the certificates for one check
# The reasons that follow "... has no certificate:".
_NOT_FOLLOWED = "some runs are cut off, and no checker can confirm that the code beyond ignores the secret"
_OUT_OF_TIME = "the time ran out; raise --timeout"
_TOO_LARGE = "it would be too large"


class _Found(NamedTuple):
    """A confirmed certificate, with the derivations for the goals that its argument leaves."""

    kind: str
    claim: dict[str, Any]
    argument: Any
    remaining: list["_Derivation"]


class _Derivation(NamedTuple):
    """A step that was taken on a goal, with a certificate or a derivation for each of its pieces."""

    step: str
    pieces: list["_Found | _Derivation"]


class CertifiedProofs:
    """The `proofs` and `certificates` of the evidence. A proof refers to certificates by their numbers."""

    def __init__(self) -> None:
        self.proofs: list[Entry] = []
        self.certificates: list[Entry] = []
        self._numbers: dict[str, int] = {}  # of the certificates, by their JSON
        self._holders: dict[tuple[str, str], int] = {}  # the first certificate with each large value

    def add(
        self,
        resources: Resources,
        secrets: Sequence[str],
        readings: Sequence[ProvedReading],
        is_proved: bool = True,
    ) -> None:
        """Certify all that one check has proved, on each reading, as far as the time allows."""
        statements = statements_of(readings, is_proved)
        results = _Search(resources).run(statements)
        for (reading, _, about), result in zip(statements, results, strict=True):
            head = {"secrets": list(secrets), "reading": reading.reading, "about": about}
            if isinstance(result, str):
                self.proofs.append(head | {"derivation": None, "reason": result})
            else:
                self.proofs.append(head | {"derivation": self._stored(result), "reason": None})

    def _stored(self, piece: _Found | _Derivation) -> Entry:
        """Return a derivation as the evidence has it, and store its certificates."""
        if isinstance(piece, _Derivation):
            return {"step": piece.step, "pieces": list(map(self._stored, piece.pieces))}
        return {"certificate": self._number(piece), "pieces": list(map(self._stored, piece.remaining))}

    def _number(self, found: _Found) -> int:
        """Return the number of a certificate, and store it if it is new.

        A large part of a claim, such as a model, is stored once. Later certificates name it in `shares`.
        """
        number = self._numbers.setdefault(json.dumps(found[:3]), len(self.certificates))
        if number == len(self.certificates):
            texts = {key: json.dumps(value) for key, value in found.claim.items()}
            holders = {
                key: self._holders.setdefault((key, text), number)
                for key, text in texts.items()
                if len(text) > 1024
            }
            shares = {key: holder for key, holder in holders.items() if holder != number}
            own = {key: value for key, value in found.claim.items() if key not in shares}
            self.certificates.append(
                {"kind": found.kind, "claim": own, "shares": shares, "argument": found.argument}
            )
        return number


class _Search:
    """Tries the steps on each goal in turns that grow, so that a hard obligation cannot hide an easy one.

    Each generator yields when it wants another turn, and raises `Inconclusive` if it can find nothing.
    """

    def __init__(self, resources: Resources) -> None:
        self._resources, self._seconds, self._bytes = resources, _FIRST_TURN_SECONDS, 0
        self._verdicts: dict[str, bool] = {}  # by a certificate's JSON, since readings and cases repeat them

    def run(self, statements: Sequence[Statement]) -> list[_Derivation | str]:
        """Return a derivation for each goal of a reading, or else the reason why there is none."""
        running = {place: self._start(statement) for place, statement in enumerate(statements)}
        results: dict[int, _Derivation | str] = {}
        while running := {place: each for place, each in running.items() if place not in results}:
            for place, search in running.items():
                try:
                    next(search)
                except StopIteration as done:
                    results[place] = done.value
                except Inconclusive as failure:
                    results[place] = str(failure)
                except (Exhausted, TooLarge) as stop:
                    results[place] = _OUT_OF_TIME if stop.reason.code == "timeout" else _TOO_LARGE
            self._seconds *= 4
        return [results[place] for place in range(len(statements))]

    def _start(self, statement: Statement) -> Generator[None, None, _Derivation]:
        goal = statement.goal()
        # The proof did not need this goal ruled out, so it may well be met. Then only its waiver can help.
        if statement.about == "cutoff" and not statement.proved.is_complete:
            if goal.waiver:
                return (yield from self._by_step("waiver", goal, frozenset(), 0))
            decider = self._resources.decider()
            if decider.find(copy_term(decider.terms, goal.simplified), rounds=1).status != "impossible":
                raise Inconclusive(_NOT_FOLLOWED)
        return (yield from self._derive(goal, statement.proved.barred_steps, 0))

    def _derive(self, goal: Goal, barred: frozenset[str], depth: int) -> Generator[None, None, _Derivation]:
        """Return the derivation by the first step that succeeds, of those that are not `barred`."""
        names = [name for name in steps_for(goal) if name not in barred and depth < _MAX_DEPTH]
        running = [self._by_step(name, goal, barred, depth) for name in names]
        reasons = []
        while running:
            for search in list(running):
                try:
                    next(search)
                    continue
                except StopIteration as done:
                    found: _Derivation = done.value
                    return found
                except Inconclusive as failure:
                    reasons.append(str(failure))
                except (Exhausted, TooLarge):
                    self._resources.deadline.check()
                running.remove(search)
            if running:
                yield
        raise Inconclusive(next((reason for reason in reasons if reason != OUT_OF_REACH), OUT_OF_REACH))

    def _by_step(
        self, name: str, goal: Goal, barred: frozenset[str], depth: int
    ) -> Generator[None, None, _Derivation]:
        """Take one step on a goal, and return its derivation once every piece is certified."""
        if name in COSTLY:
            yield
        self._resources.deadline.check()
        if (pieces := take_step(name, self._resources, goal)) is None:
            raise Inconclusive(OUT_OF_REACH)
        barred |= {name} & REWRITINGS  # a second rewriting of the same kind would gain nothing
        done: list[_Found | _Derivation] = []
        for place, piece in enumerate(pieces):
            if isinstance(piece, Goal):
                done.append((yield from self._derive(piece, barred, depth + 1)))
                continue
            done.append(found := (yield from self._confirmed(piece)))
            if piece.remaining(found.argument):
                # `argue` has built terms that `verify` will not have, so the step is taken afresh.
                afresh = (take_step(name, self._resources, goal) or ())[place]
                assert isinstance(afresh, Certificate)
                for left in remaining_goals(afresh, found.argument):
                    found.remaining.append((yield from self._derive(left, barred, depth + 1)))
        return _Derivation(name, done)

    def _confirmed(self, certificate: Certificate) -> Generator[None, None, _Found]:
        """Return the certificate with its argument, once its checker has confirmed it."""
        found = _Found(certificate.kind, as_stored(certificate.claim), as_stored(certificate.argue()), [])
        text, deadline = json.dumps(found[:3]), self._resources.deadline
        if text not in self._verdicts and self._bytes + len(text) > _MAX_BYTES:
            raise Inconclusive(_TOO_LARGE)
        # An obligation may be too hard for cvc5, or even false, so it gets a turn. Any other kind comes from
        # a search that has succeeded, so its checker gets all the time.
        is_obligation = found.kind == "obligation"
        while text not in self._verdicts:
            turn = Deadline(min(self._seconds, deadline.remaining())) if is_obligation else deadline
            try:
                check_certificate(*found[:3], turn, needs_cvc5=False)
            except Exhausted:
                deadline.check()
                yield
            except (Refuted, Inconclusive) as failure:
                if not is_obligation:
                    raise Inconclusive(f"its checker did not confirm the one found: {failure}") from None
                self._verdicts[text] = False
            else:
                self._verdicts[text] = True
                self._bytes += len(text)
        if not self._verdicts[text]:
            raise Inconclusive(OUT_OF_REACH)
        return found
