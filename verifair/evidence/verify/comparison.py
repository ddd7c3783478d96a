"""Compares the results in the evidence with those of the same audit, run again."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from verifair.certificates.claims import Inconclusive, Refuted
from verifair.report.figures.impact import has_counts
from verifair.report.records import EvidenceRecord, ending_of, is_rates, title
from verifair.results.estimate import Estimate, describe_amount, estimate_from
from verifair.results.page import shortened
from verifair.runtime.deadline import Deadline

# These keys hold wording, which a later version may change.
_WORDING = {"schema", "version", "codes", "method", "reading", "reason", "runner", "assumptions", "warnings"}
_REPLAYED = {"witness", "example"}  # the pairs of people are run again, and not compared
# Objects whose keys are the user's own names, so that every key is compared.
_BY_NAME = ("secret", "reference", "domains", "by_secret", "changes", "statuses")
_ESTIMATE_KEYS = ("value", "lower", "upper", "exact", "confidence")
_RETRY_HINT = "; raise --timeout, or verify with the versions that the evidence lists"
# By what share two runs may differ in a number. Any other must be equal but for its last digits.
_COST_TOLERANCE = 1e-4  # two optimal answers may differ within the search's own tolerance
_FLOAT_TOLERANCE = 1e-6  # a library's floating point varies between versions and machines
_TOLERANCE_BY_PART = {"recourse": _COST_TOLERANCE, "proxies": _FLOAT_TOLERANCE}
_TOLERANCE_BY_KEY = {
    "p_value": _FLOAT_TOLERANCE,
    "standardized_difference": _FLOAT_TOLERANCE,
    "changed": _FLOAT_TOLERANCE,  # of a swap: a sum of weights, in the order that the machine's BLAS takes
}


class Comparison:
    """Compares stored results with fresh ones. What it cannot confirm or refute goes to `doubts`."""

    def __init__(
        self, deadline: Deadline, shows_rows: bool, left_out: list[str], has_other_versions: bool
    ) -> None:
        self._has_other_versions = has_other_versions
        self._deadline, self._shows_rows, self.left_out = deadline, shows_rows, left_out
        self.doubts: list[str] = []
        # These are about the result that is being compared.
        self._part = ""
        self._figures = 0  # how many of its numbers were confirmed
        self._is_counted = False  # whether the figures are of rows, and so do not depend on the time

    def claims(self, stored: Sequence[EvidenceRecord], fresh: Sequence[EvidenceRecord]) -> Iterator[str]:
        """Yield a sentence for each confirmed result, and raise `Refuted` at the first difference.

        A doubt is raised only at the end, since a later result may be refuted outright.
        """
        anew = {title(result): result for result in fresh}
        for result in stored:
            if (name := title(result)) in anew:
                self._part = result["part"]
                yield from self._compare_result(result, anew[name], name)
        self._check_unpaired(stored, fresh)
        if self.doubts:
            raise Inconclusive(self.doubts[0])

    def _check_unpaired(self, stored: Sequence[EvidenceRecord], fresh: Sequence[EvidenceRecord]) -> None:
        """Refute a result that only one of the two audits has, unless a time limit can explain that.

        The check of all secrets together is made only after proofs, and proxies are sought only after rates.
        """
        then, now = ({title(result): result for result in results} for results in (stored, fresh))
        is_timed = any(result.get("verdict") == "unknown" for result in (*stored, *fresh))
        lacks_rates = any(is_rates(result) and not result["groups"] for result in (*stored, *fresh))
        for name in sorted(then.keys() ^ now.keys()):
            result = (then | now)[name]
            may_be_skipped = _is_joint_check(result) or (lacks_rates and result["part"] == "proxies")
            if not (is_timed and may_be_skipped):
                problem = "missing from the evidence" if name in now else "not part of this audit"
                raise Refuted(f"{name} is {problem}")
            if name in then:
                self.doubts.append(f"{name} was not reached{_RETRY_HINT}")
            elif result.get("verdict") == "violated":
                self.doubts.append(f"{name} was not reached in the audit, and is `violated`; audit again")

    def _compare_result(self, stored: EvidenceRecord, fresh: EvidenceRecord, name: str) -> Iterator[str]:
        """Compare the verdicts of one result and then its figures. Yield a sentence if all is confirmed."""
        said, found = ending_of(stored), ending_of(fresh)
        if stored["part"] == "proxies" and (stored["reason"] or fresh["reason"]):
            if stored["reason"] and not stored["groups"] and found is None:
                self.left_out.append(f"{name}, which the audit did not finish")
            else:
                self.doubts.append(f"{name} were not derived again: {fresh['reason'] or stored['reason']}")
            return
        is_empty = said == "unknown" and not stored.get("groups")
        if said == "unknown" and (found in ("violated", "fails") or (is_empty and fresh.get("groups"))):
            self.doubts.append(
                f"{name} reached no result in the audit, and now does (`{found or 'measured'}`); audit again"
            )
            return
        if said != found and "unknown" not in (said, found):
            raise Refuted(f"for {name} the evidence says `{said}`, and it is `{found}`")
        if said == "unknown" and stored["part"] == "recourse":
            self._unsettled_recourse(stored, fresh, name)
        if said == "unknown" and not (is_rates(stored) and stored["groups"]):
            self.left_out.append(f"{name}, which reached no verdict")
            return
        if said == "violated" and found == "unknown" and stored["witness"] and not stored["population"]:
            return  # the replay has shown it
        if found == "unknown" and (said != "unknown" or not fresh["groups"]):
            self.doubts.append(f"{name} was not derived again: {fresh['reason'] or 'the time ran out'}")
            return
        self._figures, doubts, self._is_counted = 0, len(self.doubts), has_counts(fresh)
        try:
            self._compare(stored, fresh, name, "")
        except Refuted as difference:
            # These are sampled and fitted, which another version of a library may do in another way.
            if stored["part"] != "proxies" or not self._has_other_versions:
                raise
            self.doubts.append(f"{difference}; verify with the versions that the evidence lists")
        self._note_additions(stored, fresh, name)
        if len(self.doubts) > doubts:
            return
        if stored["part"] == "check":
            yield f"{name} is {said} again, by {fresh['method']}"
        else:
            how = {"recourse": "searched for", "proxies": "derived"}.get(stored["part"], "counted")
            yield f"{name}: all {self._figures:,} numbers, {how} again"

    def _note_additions(self, stored: EvidenceRecord, fresh: EvidenceRecord, name: str) -> None:
        """List the assumptions and warnings that the fresh result has and the stored one lacks."""
        for key in ("assumptions", "warnings"):
            known = set(stored[key])
            self.left_out += [f"{name} now also notes: {line}" for line in fresh[key] if line not in known]

    def _compared_keys(self, keys: set[str]) -> set[str]:
        """Return those keys of an object whose values must agree."""
        return keys - _WORDING - _REPLAYED

    def _unsettled_recourse(self, stored: EvidenceRecord, fresh: EvidenceRecord, name: str) -> None:
        """Compare an unfinished recourse, whose bounds depend on how much time it had."""
        try:
            self._compare(stored, fresh, name, "")
        except Refuted as difference:
            if not _bounds_are_confirmed(stored, fresh):
                self.doubts.append(
                    f"{difference}; the search had not finished, so audit again with more time"
                )

    def _compare(self, stored: Any, fresh: Any, name: str, path: str) -> None:
        """Compare two JSON values recursively. A missing key refutes too, since an omission can mislead."""
        self._deadline.check()
        key, where = path.rpartition(".")[2], f"in {name}, {path.lstrip('.')}"
        if path == ".largest_effect" and stored and fresh:
            self._compare_largest_effect(estimate_from(stored), estimate_from(fresh), where)
        elif isinstance(stored, dict) and isinstance(fresh, dict):
            if {"lower", "exact"} <= fresh.keys() and key not in ("secret", "domains"):
                return self._compare_estimate(stored, fresh, where)
            every = stored.keys() | fresh.keys()
            for part in sorted(every if key in _BY_NAME else self._compared_keys(every)):
                self._compare(stored.get(part), fresh.get(part), name, f"{path}.{part}")
        elif path == ".regions" and _conditions(stored) != _conditions(fresh):
            self.doubts.append(f"{where} are not those that are found now{_RETRY_HINT}")
        elif key == "directions" and None in (stored, fresh):  # they come last, if there is time
            self.doubts.append(f"{where} were counted in only one of the two runs{_RETRY_HINT}")
        elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
            for number, (one, other) in enumerate(zip(stored, fresh, strict=True)):
                self._compare(one, other, name, f"{path}[{number}]")
        elif key == "verdict" and "unknown" in (stored, fresh) and fresh != "fails":
            if stored != "unknown":
                self.doubts.append(f"{where} was not decided again{_RETRY_HINT}")
        elif _is_same(stored, fresh, _tolerance(self._part, key)):
            self._figures += type(stored) in (int, float)
        else:
            raise Refuted(f"{where} is {_brief(fresh)}, and the evidence says {_brief(stored)}")

    def _compare_largest_effect(self, stored: Estimate, fresh: Estimate, where: str) -> None:
        """Compare two sure intervals, of which either may have no upper end. A narrower one confirms."""
        now, then = describe_amount(fresh), describe_amount(stored)
        middle = stored.lower if stored.upper == math.inf else (stored.lower + stored.upper) / 2
        is_askew = stored.confidence != 1 or not math.isclose(stored.value, middle)
        is_inexact = None not in (stored.exact, fresh.exact) and stored.exact != fresh.exact
        if stored.upper < fresh.lower or fresh.upper < stored.lower or is_askew or is_inexact:
            raise Refuted(f"{where} is {now}, and the evidence says {then}")
        is_within = stored.lower <= fresh.lower and fresh.upper <= stored.upper
        if not is_within or (stored.exact is not None and fresh.exact is None):
            self.doubts.append(f"{where} is {now}, which does not settle {then}{_RETRY_HINT}")

    def _compare_estimate(self, stored: dict[str, Any], fresh: dict[str, Any], where: str) -> None:
        """Compare two estimates. A fresh one confirms if it is at least as narrow and as sure."""
        self._figures += 1
        if all(_is_same(stored[key], fresh[key], 1e-9) for key in _ESTIMATE_KEYS):
            return
        if "Ganak" in fresh["method"] and stored["exact"] and _ends(stored) == _ends(fresh):
            return  # earlier releases called its count exact
        stored, fresh = ({**each, "upper": _upper_end(each)} for each in (stored, fresh))
        is_apart = stored["upper"] < fresh["lower"] or fresh["upper"] < stored["lower"]
        is_askew = not math.isclose(stored["value"], (stored["lower"] + stored["upper"]) / 2)
        if ".versus." in where:  # a ratio of two midpoints is not the midpoint of its bounds
            is_askew = not stored["lower"] <= stored["value"] <= stored["upper"]
        # An exact figure, or a count of rows, does not depend on how much time there was.
        must_be_equal = (stored["exact"] and fresh["exact"]) or self._is_counted
        if is_apart or is_askew or must_be_equal or _ends(stored) == _ends(fresh):
            raise Refuted(f"{where} is {_figure(fresh)}, and the evidence says {_figure(stored)}")
        is_within = stored["lower"] <= fresh["lower"] and fresh["upper"] <= stored["upper"]
        if stored["exact"] or not is_within or fresh["confidence"] < stored["confidence"]:
            self.doubts.append(
                f"{where} is {_figure(fresh)}, which does not settle {_figure(stored)}{_RETRY_HINT}"
            )


def _bounds_are_confirmed(stored: EvidenceRecord, fresh: EvidenceRecord) -> bool:
    """Return whether a fresh recourse implies all that an unfinished one states."""

    def is_within(new: Mapping[str, Any] | None, old: Mapping[str, Any] | None) -> bool:
        if old is None or new is None:  # a group whose rows all turn out to have no recourse has no median
            return old == new or (new is None and old == {"lower": 0, "upper": None})
        most, now = (math.inf if each["upper"] is None else each["upper"] for each in (old, new))
        return bool(
            old["lower"] <= new["lower"] * (1 + _COST_TOLERANCE) and now <= most * (1 + _COST_TOLERANCE)
        )

    def agrees(old: Mapping[str, Any], new: Mapping[str, Any], *keys: str) -> bool:
        return all(old[key] is None or _is_same(old[key], new[key], _COST_TOLERANCE) for key in keys)

    if "gap_bounds" not in stored or len(stored["groups"]) != len(fresh["groups"]):
        return False
    return (
        is_within(fresh["gap_bounds"], stored["gap_bounds"])
        and agrees(stored, fresh, "gap", "norm", "scale")
        and stored.get("common_reasons") == fresh.get("common_reasons")
        and all(
            is_within(new["median_bounds"], old["median_bounds"])
            and agrees(old, new, "secret", "total", "rejected", "median", "mean", "share_impossible")
            and old["impossible"] <= new["impossible"]
            for old, new in zip(stored["groups"], fresh["groups"], strict=True)
        )
    )


def _conditions(regions: Sequence[Mapping[str, Any]]) -> list[str]:
    return [region["condition"] for region in regions]


def _is_joint_check(result: EvidenceRecord) -> bool:
    return result["part"] == "check" and len(result["secrets"]) > 1


def _tolerance(part: str, key: str) -> float:
    """Return by what share two runs may differ in one number of this part of an audit."""
    return _TOLERANCE_BY_PART.get(part) or _TOLERANCE_BY_KEY.get(key, 1e-12)


def _is_same(stored: Any, fresh: Any, tolerance: float) -> bool:
    if type(fresh) is float and type(stored) in (int, float):
        return math.isclose(stored, fresh, rel_tol=tolerance)
    return type(stored) is type(fresh) and bool(stored == fresh)


def _upper_end(estimate: Mapping[str, Any]) -> float:
    return math.inf if estimate["upper"] is None else float(estimate["upper"])


def _ends(estimate: dict[str, Any]) -> tuple[float, float]:
    return estimate["lower"], estimate["upper"]


def _figure(estimate: dict[str, Any]) -> str:
    (lower, upper), value = _ends(estimate), estimate["value"]
    bounds = f"{lower} to {upper}, at confidence {estimate['confidence']}"
    is_point = estimate["exact"] and lower <= value <= upper <= lower * (1 + 1e-9)
    return f"{value} ({shortened('exactly ' + estimate['exact'], 40) if is_point else bounds})"


def _brief(value: Any) -> str:
    return shortened(json.dumps(value, ensure_ascii=False), 80)
