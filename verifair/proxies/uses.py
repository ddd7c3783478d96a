"""Finds the uses of a group: expressions and splits that both track it and sway the decision.

The idea is that of Datta, Fredrikson, Ko, Mardziel and Sen (2017). Whatever is computed from a use tracks the
group too, so an expression is listed only if it tracks the group better than the listed ones inside it.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from verifair.count.sampling import binomial_bounds
from verifair.ir.terms.term import Term, cone, models_in
from verifair.proxies.auc import Sample
from verifair.proxies.expressions import Expression, expressions_of
from verifair.proxies.features import Coded, Feature
from verifair.proxies.gaps import Gaps
from verifair.proxies.influence import Influence, Swapper
from verifair.proxies.result import Interval, Use
from verifair.proxies.split_text import split_text
from verifair.proxies.splits import TreeCall
from verifair.runtime.errors import Span
from verifair.runtime.notes import Caveat

_MIN_AUC = 0.55
_MIN_GAIN = 0.02  # in AUC, over an expression inside
_MAX_USES = 10
_MAX_TRIED = 40  # expressions for each group
_MAX_SPLITS, _SPLITS_OF_AN_ARGUMENT = 10, 2  # that are tried for each group
_SWAPPED_ROWS = 5_000


class _ValueTable(NamedTuple):
    """The distinct values of one argument of a model, in a sample."""

    values: NDArray[Any]
    lead: NDArray[Any]  # each value's share of the group, less its share of the reference
    codes: NDArray[np.intp]  # by person, the place of their value
    people: NDArray[Any]  # the weight of those who have each value


class UseFinder:
    """Finds each group's uses. An influence is over everybody, and so is measured once for all groups."""

    def __init__(self, gaps: Gaps, model_file: str, risk: float, generator: np.random.Generator) -> None:
        self._gaps, self._model_file, self._risk = gaps, model_file, risk
        self._swapper = Swapper(gaps, _SWAPPED_ROWS, generator)
        self._expressions = expressions_of(gaps.rows.terms, gaps.features, gaps.value)
        self.warnings: list[Caveat] = []
        self._splits = [(call, split) for call in self._tree_calls() for split in call.splits()]
        self._influence_of_terms = functools.cache(lambda each: self._swapper.of_terms(list(each.terms)))
        self._influence_of_split = functools.cache(TreeCall.influence)
        self._text = functools.cache(lambda split: split_text(split, gaps))

    @property
    def has_candidates(self) -> bool:
        return bool(self._expressions or self._splits)

    def _tree_calls(self) -> Iterator[TreeCall]:
        calls: dict[object, list[Term]] = defaultdict(list)
        for term in models_in(self._gaps.value):
            calls[term.op.model and term.op.model.scorer, term.args].append(term)
        for outputs in calls.values():
            model = outputs[0].op.model
            if model and model.scorer and (call := TreeCall(outputs, self._swapper)).is_faithful:
                yield call
            else:
                sentence = "the inside of a model could not be read, so none of its splits is listed"
                self.warnings = [Caveat("no-uses", sentence)]

    def uses(self, sample: Sample, aucs: Mapping[Feature, float]) -> tuple[Use, ...]:
        """Return the strongest uses of the sample's group, given each feature's own AUC."""
        lowest = self.lowest_auc(sample)
        found = [*self._expression_uses(sample, aucs, lowest), *self._split_uses(sample, lowest)]
        ranked = sorted(found, key=lambda use: -(use.auc - 0.5) * use.shift)
        distinct: dict[object, Use] = {}
        for use in ranked:
            distinct.setdefault((use.file, use.line, use.source), use)
        return tuple(distinct.values())[:_MAX_USES]

    def lowest_auc(self, sample: Sample) -> float:
        """Return the AUC from which a candidate tracks the group, beyond what chance gives one of so many."""
        candidates = len(self._expressions) + len({split.argument for _, split in self._splits})
        return max(_MIN_AUC, sample.interval(0.5, self._risk / max(candidates, 1))[1])

    def _expression_uses(
        self, sample: Sample, alone: Mapping[Feature, float], lowest: float
    ) -> Iterator[Use]:
        rows, expressions = self._gaps.rows, self._expressions
        computed = [each for each in expressions if each.feature is None]
        aucs = {each: alone[each.feature] for each in expressions if each.feature}
        columns = rows.evaluate([each.terms[0] for each in computed], rows=sample.rows) if computed else []
        for each, values in zip(computed, columns, strict=True):
            rows.terms.deadline.check()
            aucs[each] = sample.ranking(Coded.of(values)).auc
        tracking = [each for each in expressions if aucs[each] >= lowest]
        listed: list[Expression] = []
        tried = 0
        for each in tracking:
            inside = set(cone(each.terms))
            parts = [part for part in listed if not inside.isdisjoint(part.terms)]
            if tried == _MAX_TRIED or any(
                aucs[each] < aucs[part] + _MIN_GAIN for part in parts if _hides(part, each)
            ):
                continue
            tried += 1
            if self._influence_of_terms(each).share > 0:
                # `zip == 1 or zip == 2` takes the place of its two halves.
                halves = [
                    p for p in parts if p.reads == each.reads and _line(p) == _line(each) and not p.feature
                ]
                listed = [part for part in listed if part not in halves] + [each]
        for each in listed:
            influence = self._influence_of_terms(each)
            yield self._use(
                "input" if each.feature else "expression",
                each.source,
                each.span,
                sample,
                aucs[each],
                influence,
            )

    def _split_uses(self, sample: Sample, lowest: float) -> Iterator[Use]:
        """Yield the splits that track the group. Only those that look most influential are measured."""
        rows, arguments = self._gaps.rows, list(dict.fromkeys(split.argument for _, split in self._splits))
        if not arguments:
            return
        tables: dict[Term, _ValueTable] = {}
        for argument, column in zip(arguments, rows.evaluate(arguments, rows=sample.rows), strict=True):
            values, codes = np.unique(column, return_inverse=True)
            counts = sample.counts(codes).sum(axis=0)
            lead = counts[1] / counts[1].sum() - counts[0] / counts[0].sum()
            tables[argument] = _ValueTable(values, lead, codes, counts.sum(axis=0))
        promising = []
        for call, split in self._splits:
            values, lead, _, people = tables[split.argument]
            left = split.goes_left(values)
            # The AUC of a yes or no exceeds 0.5 by half the difference in the two sides' shares.
            if (edge := abs(lead[left].sum()) / 2) >= lowest - 0.5:
                share = people[left].sum() / people.sum()
                promising.append((edge * split.weight * share * (1 - share), call, split))
        tried: list[Term] = []
        for _, call, split in sorted(promising, key=lambda each: -each[0]):
            if len(tried) == _MAX_SPLITS or tried.count(split.argument) == _SPLITS_OF_AN_ARGUMENT:
                continue
            tried.append(split.argument)
            values, _, codes, _ = tables[split.argument]
            auc = sample.ranking(Coded(split.goes_left(values).astype(np.intp)[codes], ordered=False)).auc
            if auc >= lowest and (found := self._influence_of_split(call, split)).share > 0:
                span = next((span for term, span in rows.terms.sites if term in call.outputs), None)
                yield self._use("split", self._text(split), span, sample, auc, found)

    def _use(
        self,
        kind: Literal["expression", "input", "split"],
        source: str,
        span: Span | None,
        sample: Sample,
        auc: float,
        influence: Influence,
    ) -> Use:
        size = self._swapper.size
        bounds = binomial_bounds(round(influence.share * size), size, self._risk)
        return Use(
            kind=kind,
            file=span.file if span else self._model_file,
            line=span.line if span else None,
            source=source,
            auc=auc,
            auc_interval=sample.interval(auc, self._risk),
            influence=influence.share,
            influence_interval=Interval(float(bounds.lo), float(bounds.hi)),
            shift=influence.shift,
        )


def _hides(part: Expression, whole: Expression) -> bool:
    """Return whether a listed part may stand for the whole. An input never does for a condition on it."""
    return part.feature is None or len(whole.reads) > 1


def _line(expression: Expression) -> object:
    return expression.span and expression.span[:2]
