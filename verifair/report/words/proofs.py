"""Says in words how the proofs in evidence can be checked."""

from collections import Counter
from collections.abc import Sequence

from verifair.certificates.checkers import CHECKERS
from verifair.report.records import EvidenceRecord

_ABOUT = {
    "violation": "the proof for {}",
    "largest": "the bound on the largest effect of {}",
    "cutoff": "the proof that the check of {} covers all runs",
    "failure": "the proof that an option's condition never raises in the check of {}",
}


def proof_title(proof: EvidenceRecord) -> str:
    """Return the name of an entry of `proofs` in messages, such as "the proof for sex"."""
    name = _ABOUT[proof["about"]].format(" and ".join(proof["secrets"]))
    return f"{name}, on another reading of the guesses," if proof["reading"] else name


def missing_certificates(proofs: Sequence[EvidenceRecord]) -> list[str]:
    """Return a sentence for each proof that has no certificate."""
    missing = (proof for proof in proofs if proof["derivation"] is None)
    return list(
        dict.fromkeys(f"{proof_title(proof)} has no certificate: {proof['reason']}" for proof in missing)
    )


def checked_by(kind: str, count: int) -> str:
    """Return a phrase such as "2 obligations, checked by cvc5"."""
    if kind not in CHECKERS:
        return f"{count:,} of the kind `{kind}`"
    return f"{count:,} {CHECKERS[kind].what}{'' if count == 1 else 's'}, checked {CHECKERS[kind].how}"


def certificates_of(proofs: Sequence[EvidenceRecord], certificates: Sequence[EvidenceRecord]) -> list[str]:
    """Return a phrase for each kind of certificate that these proofs rest on."""
    pieces = [proof["derivation"] for proof in proofs if proof["derivation"]]
    for piece in pieces:  # the loop appends to `pieces`
        pieces += piece["pieces"]
    numbers = dict.fromkeys(piece["certificate"] for piece in pieces if "certificate" in piece)
    kinds = Counter(certificates[number]["kind"] for number in numbers)
    return [checked_by(kind, count) for kind, count in kinds.items()]
