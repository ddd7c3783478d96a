"""States what the checks of an audit proved or found."""

from collections.abc import Sequence

from verifair.prove.margin import margin_phrase
from verifair.report.records import EvidenceRecord
from verifair.report.words.conditions import condition_words, join_words
from verifair.results.estimate import describe_amount, estimate_from


def _any_of(secrets: Sequence[str]) -> str:
    """Return words for changing one of the secrets or several at once."""
    if len(secrets) == 1:
        return secrets[0]
    return join_words([*secrets, "both" if len(secrets) == 2 else "several of them"], "or")


def change_phrase(secrets: Sequence[str]) -> str:
    """Return words for what the spread of these secrets varies. Only a single one changes "alone"."""
    return f"a change of {_any_of(secrets)}" + (" alone" if len(secrets) == 1 else "")


def check_sentence(checks: Sequence[EvidenceRecord]) -> str:
    """Return one sentence that states the result of these checks, which all have the same verdict."""
    first = checks[0]
    widest = max((check["secrets"] for check in checks), key=len)
    if first["verdict"] == "proved" and all(set(check["secrets"]) <= set(widest) for check in checks):
        secrets = _any_of(widest)
    else:
        secrets = " or only ".join(join_words(check["secrets"], "and") for check in checks)
    secrets += f", with what it causes in {first['population']}," if first["population"] else ""
    subject, effect = f"changing only {secrets}", f"change the outcome of {first['function']}"
    if first["never_worse"]:
        subject += f" so that {condition_words(first['never_worse'])}"
        effect = f"lower the outcome of {first['function']}"
    if not any("difference-without-size" in check.get("codes", {}).get("warnings", ()) for check in checks):
        effect += margin_phrase(first.get("tolerance"), first.get("crosses"), bool(first["never_worse"]))
    if first["verdict"] == "unknown":
        return f"It could not be established whether {subject} can {effect}."
    if first["verdict"] == "violated":
        return f"C{subject[1:]} can {effect}."
    is_from_data = any(domain["source"] == "data" for check in checks for domain in check["domains"].values())
    scope = f"within the ranges of {first['data']}" if is_from_data else "who meets the stated assumptions"
    conditions = [condition_words(text) for text in first["conditions"]]
    provided = f", provided that {join_words(conditions, 'and')}" if conditions else ""
    return f"C{subject[1:]} cannot {effect}, for anybody {scope}{provided}."


def largest_effect_sentences(checks: Sequence[EvidenceRecord]) -> list[str]:
    """Return a sentence for each check that has bounds on the greatest difference."""
    return [
        f"The most by which {change_phrase(check['secrets'])} can"
        f" {'lower' if check['never_worse'] else 'move'} the outcome"
        f" is {describe_amount(estimate_from(check['largest_effect']))}."
        for check in checks
        if check.get("largest_effect")
    ]


def has_margin(results: Sequence[EvidenceRecord]) -> bool:
    """Return whether the checks among these results allow small differences."""
    return any(result.get("tolerance") or result.get("crosses") for result in results)
