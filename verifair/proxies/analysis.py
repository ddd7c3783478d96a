"""Explains the gaps step by step, and keeps what each step has found in case the time runs out."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from verifair.fairness.small_groups import FEW_PEOPLE
from verifair.ir.terms.term import models_in
from verifair.proxies import joint
from verifair.proxies.auc import HeldOutAuc, Sample
from verifair.proxies.features import Feature
from verifair.proxies.gaps import Gaps
from verifair.proxies.members import Members
from verifair.proxies.mixing import Decision
from verifair.proxies.replay import check_translation
from verifair.proxies.result import GroupMean, GroupProxies, InputPair, InputPart, Interval, Use
from verifair.proxies.shapley import GapDivider, Parts
from verifair.proxies.uses import UseFinder
from verifair.results.serialization import group_name, some_groups
from verifair.runtime.notes import Caveat
from verifair.runtime.progress import Progress

# The people of each side on whom a group's AUCs are measured. All groups share the first number.
_SAMPLED_PEOPLE, _FEWEST_SAMPLED, _MOST_SAMPLED = 30_000, 1_500, 10_000


@dataclass(eq=False)
class _Findings:
    """What is known so far of one group that is large enough."""

    members: Members
    sample: Sample
    alone: dict[Feature, HeldOutAuc] = field(default_factory=dict)
    auc: float | None = None
    pairs: tuple[InputPair, ...] = ()
    uses: tuple[Use, ...] | None = None
    lowest_use_auc: float | None = None
    parts: Parts | None = None


class Analysis:
    """The figures for all groups. Each step draws from a generator of its own, so none depends on another."""

    def __init__(self, gaps: Gaps, model_file: str, risk: float, seed: int) -> None:
        self._gaps, self._model_file, self._risk, self._seed = gaps, model_file, risk, seed % 2**32
        program = gaps.subject.program
        is_called = any(note.code == "only-called" for note in program.assumptions)
        self._is_black_box = is_called and not models_in(gaps.value)
        self._decision = Decision(gaps.rows, gaps.features, gaps.value, self._is_black_box)
        large = [
            each
            for _, each in gaps.groups
            if min(each.effective_size, gaps.reference.effective_size) >= FEW_PEOPLE
        ]
        size = min(max(_SAMPLED_PEOPLE // max(len(large), 1), _FEWEST_SAMPLED), _MOST_SAMPLED)
        generator = self._generator(0)
        self._found = {
            each: _Findings(each, Sample.of(each, gaps.reference, size, generator)) for each in large
        }
        self._warnings: list[Caveat] = []

    def _generator(self, step: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, step])

    def run(self, progress: Progress) -> None:
        """Take each step for every group. The parts come last, since they are useful even if cut short."""
        gaps, findings = self._gaps, list(self._found.values())
        progress("running the real target")
        self._warnings += check_translation(gaps, self._decision, self._generator(1))
        if not findings:
            return
        progress("telling the groups from the inputs")
        for found in findings:
            self._find_aucs(found)
        if self._is_black_box:
            sentence = f"{gaps.subject.program.name} is only called, so none of its expressions is listed"
            self._warnings.append(Caveat("no-uses", sentence))
        else:
            progress("looking for uses")
            finder = UseFinder(gaps, self._model_file, self._risk, self._generator(2))
            self._warnings += finder.warnings
            for found in findings if finder.has_candidates or not finder.warnings else ():
                found.uses = finder.uses(found.sample, {each: own.auc for each, own in found.alone.items()})
                found.lowest_use_auc = finder.lowest_auc(found.sample)
        progress("dividing the gaps among the inputs")
        divider = GapDivider(self._decision, gaps.values, gaps.reference)
        for place, parts in divider.parts(
            [each.members for each in findings], self._risk, self._generator(3)
        ):
            findings[place].parts = parts

    def _find_aucs(self, found: _Findings) -> None:
        rows, sample, coded = self._gaps.rows, found.sample, {}
        for feature in self._gaps.features:
            rows.terms.deadline.check()
            coded[feature] = feature.coded(rows, sample.rows)
            found.alone[feature] = sample.ranking(coded[feature])
        if not (others := [feature for feature in coded if not feature.is_secret]):
            return
        alone = [found.alone[feature] for feature in others]
        auc, pairs = joint.together(sample, [coded[each] for each in others], alone, rows.terms.deadline)
        # All inputs tell at least what some do. A part counts only if it is beyond chance for so many parts.
        best = max([*(each.auc for each in alone), *(pair.auc for pair in pairs)])
        is_beyond_chance = sample.interval(best, self._risk / len(others))[0] > 0.5
        found.auc = max(auc, best) if is_beyond_chance else auc
        found.pairs = tuple(
            InputPair((others[first].name, others[second].name), both, sample.interval(both, self._risk))
            for first, second, both in pairs
        )

    def reference(self) -> GroupMean:
        members = self._gaps.reference
        return GroupMean(secret=self._gaps.reference_key, total=members.people, mean=self._gaps.mean(members))

    def groups(self) -> tuple[GroupProxies, ...]:
        groups = []
        for key, members in self._gaps.groups:
            mean, gap, found = self._gaps.mean(members), self._gaps.gap(members), self._found.get(members)
            group = GroupProxies(
                secret=key, total=members.people, mean=mean, gap=gap, too_small=found is None
            )
            groups.append(self._with_findings(group, found) if found else group)
        return tuple(groups)

    def _with_findings(self, group: GroupProxies, found: _Findings) -> GroupProxies:
        inputs = [
            self._input(feature, found) for feature in self._gaps.features if found.alone or found.parts
        ]
        return dataclasses.replace(
            group,
            auc=found.auc,
            auc_interval=None if found.auc is None else found.sample.interval(found.auc, self._risk),
            inputs=tuple(sorted(inputs, key=lambda each: (-abs(each.gap or 0), -(each.auc or 0)))),
            pairs=found.pairs,
            uses=found.uses,
            lowest_use_auc=found.lowest_use_auc,
            method=found.parts.method if found.parts else None,
            sampled_pairs=found.parts.pairs if found.parts else 0,
        )

    def _input(self, feature: Feature, found: _Findings) -> InputPart:
        columns = tuple(item.name for item in feature.inputs)
        part = InputPart(name=feature.name, columns=columns, is_secret=feature.is_secret)
        if ranking := found.alone.get(feature):
            interval = found.sample.interval(ranking.auc, self._risk)
            part = dataclasses.replace(part, auc=ranking.auc, auc_interval=interval)
        if (parts := found.parts) is None:
            return part
        if feature not in self._decision.features:
            return dataclasses.replace(part, gap=0.0)
        place = self._decision.features.index(feature)
        gap, error = float(parts.values[place]), float(parts.errors[place])
        is_sampled = parts.method == "sampled"
        return dataclasses.replace(
            part, gap=gap, gap_interval=Interval(gap - error, gap + error) if is_sampled else None
        )

    def warnings(self) -> Iterator[Caveat]:
        yield from self._warnings
        if small := [group_name(key) for key, members in self._gaps.groups if members not in self._found]:
            sentence = f"with under {FEW_PEOPLE} people in a group or the reference, no proxy is looked for"
            yield Caveat("small-group", f"{sentence}: {some_groups(small)}")
        if share := max((each.parts.undefined for each in self._found.values() if each.parts), default=0):
            name = self._gaps.subject.program.name
            sentence = f"{name} gives no result for up to {100 * share:.2g}% of the rows that mix two people"
            yield Caveat(
                "mixed-rows-refused", f"{sentence}, so the parts of inputs that must fit together are rough"
            )
