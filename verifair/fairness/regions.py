"""Where an event lies: disjoint regions, each a readable condition on the inputs."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from verifair.fairness.wording import Wording
from verifair.ir.passes.cells import cells
from verifair.ir.passes.linear import normalize
from verifair.ir.program.inputs import Input
from verifair.ir.terms import ops
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.term import Term, cone

_MAX_REGIONS = 16
_MAX_CONDITIONS = 6  # in one region
_MAX_SUBJECTS = 16  # with more, as in a long scorecard, no few conditions tell where the event lies
_MAX_TERMS = 2000


class Region(NamedTuple):
    words: tuple[str, ...]
    condition: Term
    rest: Term  # what else the event needs there; true if the whole region is in it


def regions_of(terms: Terms, event: Term, inputs: Sequence[Input]) -> list[Region]:
    """Splits on one subject at a time, breadth first, while the regions stay few and short."""
    if len(cone([event])) > _MAX_TERMS or len(_tests(event)) > _MAX_SUBJECTS:
        return []
    wording = Wording(inputs)
    done: list[Region] = []
    pending = [Region((), terms.true, normalize(terms, event))]
    while pending:
        region = pending.pop(0)
        parts = [part for part in _split(terms, region, wording) if part.rest is not terms.false]
        can_split = (
            len(region.words) < _MAX_CONDITIONS and len(done) + len(pending) + len(parts) <= _MAX_REGIONS
        )
        if can_split and _subject(region.rest, wording):
            pending += parts
        else:
            done.append(region)
    return [region for region in done if region.words and region.rest is not terms.false]


def _tests(event: Term) -> dict[Term, list[Term]]:
    """Each subject, with the conditions that compare it with a constant. Any other condition is its own."""
    tests, seen, pending = defaultdict(list), {event}, [event]
    while pending:
        term = pending.pop()
        if (
            term.op in ops.COMPARISONS
            and term.args[0].sort is not bool
            and any(side.is_const for side in term.args)
        ):
            tests[term.args[term.args[0].is_const]].append(term)
        elif term.sort is bool and not term.is_const and (not term.args or term.args[-1].sort is not bool):
            tests[term].append(term)
        fresh = set(term.args) - seen
        seen |= fresh
        pending += fresh
    return tests


def _subject(event: Term, wording: Wording) -> tuple[Term, list[Term]] | None:
    readable = [pair for pair in _tests(event).items() if wording.of(pair[0]) and not pair[0].range.nan]
    return min(readable, key=lambda pair: pair[0].id, default=None)


def _split(terms: Terms, region: Region, wording: Wording) -> Iterator[Region]:
    if not (chosen := _subject(region.rest, wording)):
        return
    subject, tests = chosen
    order = cone([region.rest])

    def rest_at(value: Any) -> Term:
        truths = {
            test: terms.const(
                value
                if test is subject
                else test.op.meaning(*(a.value if a.is_const else value for a in test.args))
            )
            for test in tests
        }
        return normalize(terms, terms.rebuild(order, truths)[region.rest])

    marks = [side.value for test in tests if test is not subject for side in test.args if side.is_const]
    if (categories := wording.categories(subject, marks)) is not None:
        by_rest = defaultdict(list)
        for value in categories:
            by_rest[rest_at(value)].append(value)
        for rest, values in by_rest.items():
            others = [value for value in categories if value not in values]
            listed = others if None in values else values  # None stands for every other string
            condition = terms.or_(*(terms.eq(subject, value) for value in listed))
            words = wording.among(subject, listed, negated=None in values)
            yield _narrowed(
                terms, region, words, terms.not_(condition) if None in values else condition, rest
            )
        return
    stretches = cells(subject, marks)
    for rest, run in itertools.groupby(stretches, lambda cell: rest_at(cell[cell[0] == -math.inf])):
        cut = list(run)
        lo, hi = cut[0][0], cut[-1][1]
        ends = [None if end == limit else end for end, limit in zip((lo, hi), subject.range[:2], strict=True)]
        at_most = ops.LE if subject.sort is int else ops.FLE
        sides = [(terms.const(lo), subject)] if ends[0] is not None else []
        sides += [(subject, terms.const(hi))] if ends[1] is not None else []
        condition = terms.and_(*(terms.apply(at_most, *pair) for pair in sides))
        yield _narrowed(terms, region, wording.between(subject, ends[0], ends[1], marks), condition, rest)


def _narrowed(terms: Terms, region: Region, words: str, condition: Term, rest: Term) -> Region:
    said = region.words if condition is terms.true or not words else (*region.words, words)
    return Region(said, terms.and_(region.condition, condition), rest)
