"""Checks the certificates in evidence, and that they are those of the target's own proofs."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from verifair.certificates import checkers
from verifair.certificates.claims import Inconclusive, Refuted
from verifair.certificates.obligations import INSTALL_CVC5, assertions_of, has_cvc5
from verifair.prove.statements import About, ProvedReading, statements_of
from verifair.report.records import title
from verifair.report.words.proofs import checked_by, missing_certificates, proof_title
from verifair.runtime.deadline import Deadline
from verifair.solve.goals import Goal, take_step
from verifair.solve.proofs import Certificate
from verifair.solve.resources import Resources
from verifair.solve.smt.process import SolverProcess
from verifair.solve.smt.query import Query

Entry = dict[str, Any]  # a proof, a step of its derivation, or a certificate, as the evidence has it


def as_stored(value: Any) -> Any:
    """Return a claim or an argument as it is read back from JSON."""
    return json.loads(json.dumps(value, allow_nan=False))


def remaining_goals(certificate: Certificate, argument: Any) -> list[Goal]:
    """Return the goals that an argument leaves to other certificates."""
    return list(map(Goal.of, certificate.remaining(argument)))


def check_certificate(kind: str, claim: Entry, argument: Any, deadline: Deadline, needs_cvc5: bool) -> bool:
    """Confirm a certificate, and return whether it leaves some of its claim to other certificates.

    Where cvc5 is missing and not needed, z3 stands in.
    """
    if kind != "obligation" or needs_cvc5 or has_cvc5():
        return checkers.check(kind, claim, argument, deadline.check)
    query = Query("z3", "", assertions_of(claim["smtlib"]), {}, lambda term, text: None)
    with SolverProcess() as process:
        status = process.solve(query, deadline.remaining(), 0).status
    if status in ("sat", "error"):
        raise Refuted("z3 finds a solution" if status == "sat" else "z3 cannot read it")
    if status != "unsat":
        deadline.check()
        raise Inconclusive("z3 gave up")
    return False


def _proved_by(check: Entry) -> set[About]:
    """Return what a check gives as proved: its verdict, a bound on the largest effect, or both."""
    claims: set[About] = {"violation"} if check["verdict"] == "proved" else set()
    if (effect := check.get("largest_effect")) and effect["upper"] is not None:
        claims.add("largest")
    return claims


class StoredProofs:
    """The proofs and certificates of one file of evidence. Nothing in them is believed unchecked."""

    def __init__(self, evidence: Entry, deadline: Deadline) -> None:
        self._evidence, self._deadline = evidence, deadline
        self._proofs: list[Entry] = evidence["proofs"]
        self._certificates: list[Entry] = evidence["certificates"]

    def _certificate(self, number: int) -> Entry:
        """Return a certificate with its whole claim. `shares` names the parts that an earlier one holds."""
        # Unlike plain indexing, `index` refuses a negative number.
        stored = self._certificates[range(len(self._certificates)).index(number)]
        shared = {key: self._certificates[holder]["claim"][key] for key, holder in stored["shares"].items()}
        return stored | {"claim": stored["claim"] | shared}

    def check(self, needs_cvc5: bool) -> Iterator[str]:
        """Run the checker of each certificate, and yield a sentence for each kind."""
        final = self._check_structure()
        kinds: Counter[str] = Counter()
        doubts = []
        for number in range(len(self._certificates)):
            kind, claim, argument = map(self._certificate(number).__getitem__, ("kind", "claim", "argument"))
            try:
                if check_certificate(kind, claim, argument, self._deadline, needs_cvc5) and number in final:
                    raise Refuted("it leaves boxes open, which no other certificate rules out")
            except Refuted as refuted:
                raise Refuted(f"certificate {number} ({kind}) is false: {refuted}") from None
            except Inconclusive as doubt:  # a later one may be refuted outright
                doubts.append(f"certificate {number} ({kind}) could not be checked: {doubt}")
            kinds[kind] += 1
        if doubts:
            raise Inconclusive(doubts[0])
        for kind, count in kinds.items():
            if kind == "obligation" and not has_cvc5():
                yield f"the obligations ({count:,}), by z3; for an independent solver, run: {INSTALL_CVC5}"
            else:
                yield checked_by(kind, count)

    def _checks(self) -> list[Entry]:
        return [result for result in self._evidence["results"] if result["part"] == "check"]

    def _check_structure(self) -> set[int]:
        """Check that each claim has its proof, and return the certificates in which the derivations end."""
        heads = [(proof["secrets"], proof["about"], proof["reading"]) for proof in self._proofs]
        for check in self._checks():
            for about in _proved_by(check):
                if (check["secrets"], about, []) not in heads:
                    given = "is given as proved" if about == "violation" else "bounds the largest effect"
                    raise Refuted(f"{title(check)} {given}, and the evidence lists no proof of it")
        final, unused = set(), set(range(len(self._certificates)))
        for proof in self._proofs:
            if proof["secrets"] not in [check["secrets"] for check in self._checks() if _proved_by(check)]:
                raise Refuted(f"the evidence lists {proof_title(proof)}, which is not given as proved")
            pending = [] if proof["derivation"] is None else [proof["derivation"]]
            for piece in pending:  # the loop appends to `pending`
                pending += piece["pieces"]
                if "certificate" in piece:
                    self._certificate(piece["certificate"])  # raises if there is no such certificate
                    unused.discard(piece["certificate"])
                    if not piece["pieces"]:
                        final.add(piece["certificate"])
                elif not piece["pieces"]:
                    raise Refuted(f"a step of {proof_title(proof)} rests on no certificate")
        if unused:  # nothing would tie it to the target
            raise Refuted(f"certificate {min(unused)} belongs to no proof")
        return final

    def missing(self) -> list[str]:
        """Return a sentence for each proof that has no certificate."""
        return missing_certificates(self._proofs)

    def match_to_target(
        self, resources: Resources, proved: Mapping[tuple[str, ...], Sequence[ProvedReading]]
    ) -> None:
        """Raise `Refuted` unless the certificates claim just what the target's proofs need, case by case.

        `proved` has the readings of each check, by its secrets, as they were derived again.
        """
        for check in filter(_proved_by, self._checks()):
            stored = [proof for proof in self._proofs if proof["secrets"] == check["secrets"]]
            fresh = statements_of(proved.get(tuple(check["secrets"]), ()), check["verdict"] == "proved")
            if not _proved_by(check) <= {statement.about for statement in fresh}:
                raise Inconclusive(f"the bound in {title(check)} was not derived again; raise --timeout")
            needed = [(statement.proved.reading, statement.about) for statement in fresh]
            if [(proof["reading"], proof["about"]) for proof in stored] != needed:
                raise Refuted(f"{title(check)} rests on other proofs than are listed")
            for proof, statement in zip(stored, fresh, strict=True):
                if proof["derivation"] and not self._derives(
                    resources, proof["derivation"], statement.goal()
                ):
                    raise Refuted(f"the certificates for {proof_title(proof)} are not about this target")

    def _derives(self, resources: Resources, stored: Entry, needed: Goal | Certificate) -> bool:
        """Return whether a stored piece has the needed claim, or splits the needed goal into such pieces."""
        pieces: Sequence[Goal | Certificate] | None = None
        if isinstance(needed, Goal) and "step" in stored:
            pieces = take_step(stored["step"], resources, needed)
        elif isinstance(needed, Certificate) and "certificate" in stored:
            certificate = self._certificate(stored["certificate"])
            if (certificate["kind"], certificate["claim"]) == (needed.kind, as_stored(needed.claim)):
                pieces = remaining_goals(needed, certificate["argument"])
        if pieces is None or len(pieces) != len(stored["pieces"]):
            return False
        return all(self._derives(resources, *pair) for pair in zip(stored["pieces"], pieces, strict=True))
