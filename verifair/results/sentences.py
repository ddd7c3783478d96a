"""What an audit found, in sentences for a reader who is no programmer. They only state facts."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

from verifair.results.encoding import shown
from verifair.results.estimate import described, estimate_from
from verifair.results.exhibit import Exhibit, counted
from verifair.results.impact import impacts

_FIRST = ("violated", "unknown", "proved")


def plain(value: Any) -> str:
    """A text as itself, unless quotes are needed to see where it ends."""
    return value if isinstance(value, str) and value and value == value.strip() else shown(value)


def category(secret: Mapping[str, Any]) -> str:
    return ", ".join(
        plain(value) if isinstance(value, str) else f"{name}: {'unknown' if value is None else plain(value)}"
        for name, value in secret.items()
    )


def listing(words: Sequence[str], joint: str) -> str:
    return f"{', '.join(words[:-1])} {joint} {words[-1]}" if len(words) > 1 else "".join(words)


def claim(checks: Sequence[Exhibit]) -> str:
    """Of checks that have the same verdict."""
    first = checks[0]
    secrets = listing(list(dict.fromkeys(name for check in checks for name in check["secrets"])), "or")
    if first["verdict"] != "proved":
        secrets = " or only ".join(listing(check["secrets"], "and") for check in checks)
    secrets += f", with what it causes in {first['population']}," if first["population"] else ""
    subject, effect = f"changing only {secrets}", f"change the outcome of {first['function']}"
    if first["never_worse"]:
        subject, effect = (
            f"{subject} so that {first['never_worse']}",
            f"lower the outcome of {first['function']}",
        )
    if first["verdict"] == "unknown":
        return f"It could not be established whether {subject} can {effect}."
    if first["verdict"] == "violated":
        return f"C{subject[1:]} can {effect}."
    is_from_data = any(domain["source"] == "data" for check in checks for domain in check["domains"].values())
    scope = f"within the ranges of {first['data']}" if is_from_data else "who meets the stated assumptions"
    provided = f", provided that {listing(first['conditions'], 'and')}" * bool(first["conditions"])
    return f"C{subject[1:]} cannot {effect}, for anybody {scope}{provided}."


def finding(results: Sequence[Exhibit]) -> list[str]:
    """The gravest comes first."""
    checks = [result for result in results if result["part"] == "check"]
    by_verdict = {word: [check for check in checks if check["verdict"] == word] for word in _FIRST}
    measures = [result for result in results if result["part"] in ("selection", "scoring")]
    required = [each for measure in measures for each in measure["requirements"]]
    endings = {"fails": "is not met", "unknown": "could not be decided", "holds": "is met"}
    sentences = []
    for word, ending in zip(_FIRST, endings, strict=True):
        sentences += [claim(by_verdict[word])] if by_verdict[word] else []
        sentences += [
            f"The requirement {each['text']} {endings[ending]}."
            for each in required
            if each["verdict"] == ending
        ]
    for measure in measures[:1]:
        sentences += (
            [*_spread(measure), *_lowest(measure)]
            if measure["groups"]
            else ["The rates could not be measured."]
        )
        sentences.append(_favorable(measure))
    if by_verdict["proved"]:
        sentences.append("The proof does not rule out other inputs that stand in for a protected one.")
    return sentences


def _favorable(measure: Exhibit) -> str:
    """It belongs to the finding, since 1 is the bad outcome of many risk models."""
    if measure["part"] == "scoring":
        return f"A higher value of {measure['score']} is taken to be the better one."
    if measure.get("outcome"):
        return f"The outcome is taken to be favorable where {measure['outcome']}."
    return "An outcome of true, or 1, is taken to be the favorable one."


def _amount(estimate: dict[str, Any]) -> str:
    figure, guarantee = described(estimate_from(estimate))
    return figure if estimate["exact"] else f"about {figure} ({guarantee})"


def _spread(measure: Exhibit) -> Iterator[str]:
    if (spread := measure["spread"]) and spread["upper"] > 0:
        people = (
            f"the people in {measure['population']['name']}"
            if "missing" in measure
            else "the assumed population"
        )
        if "missing" in measure and counted(measure) < measure["population"]["size"]:
            people = f"the {counted(measure):,} people who are counted in {measure['population']['name']}"
        effect = "the outcome" if measure["part"] == "selection" else "whether the score is above the median"
        yield (
            f"For {_amount(spread)} of {people},"
            f" a change of {listing(measure['secrets'], 'or')} alone changes {effect}."
        )


def _lowest(measure: Exhibit) -> Iterator[str]:
    if "missing" not in measure:
        yield from (
            f"The groups' rates of the favorable outcome differ by {_amount(gap)}."
            for gap in [measure["parity_difference"]]
            if gap
        )
        return
    verb = "get the favorable outcome" if measure["part"] == "selection" else "score above the median"
    for name, figures in (measure["by_secret"] or {measure["secrets"][0]: measure}).items():
        pairs = zip(
            figures["groups"],
            impacts(figures["groups"], counted(figures) + figures["missing"]["total"]),
            strict=True,
        )
        if ranked := sorted(
            ((impact.ratio, group) for group, impact in pairs if impact.ratio is not None),
            key=lambda pair: pair[0],
        ):
            (ratio, low), (_, high) = ranked[0], ranked[-1]
            yield (
                f"By {name}, all categories {verb} at the same rate, {_amount(low['rate'])}."
                if ratio == 1
                else f"By {name}, {_amount(low['rate'])} of “{category(low['secret'])}” {verb}, against"
                f" {_amount(high['rate'])} of “{category(high['secret'])}”:"
                f" an impact ratio of {ratio_text(ratio)}."
            )


def ratio_text(ratio: Any) -> str:
    """0.7996 must not pass for four fifths."""
    return "0.799" if 0.799 < ratio < Fraction(4, 5) else f"{float(ratio):.3f}"
