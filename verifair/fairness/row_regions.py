"""Describes where the affected rows lie. A small tree picks the conditions, and the rows are counted."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from verifair.fairness.result import Region
from verifair.fairness.row_counts import RowCounter
from verifair.ir.program.domains import literal
from verifair.results.bounds import exactly
from verifair.results.estimate import estimate_of
from verifair.tables.column import Numbers, is_missing
from verifair.targets.privacy import FEWEST_ROWS, Privacy
from verifair.targets.rows import RowValues
from verifair.targets.subject import Subject

_MAX_REGIONS = 5
_MAX_LEVELS = 50
_FITTED_ROWS = 50_000


class _Feature(NamedTuple):
    name: str
    values: Any
    level: str | None = None  # for a flag, the value that it stands for


def regions_among(rows: RowValues, subject: Subject, counted: Any, affected: Any) -> tuple[Region, ...]:
    """Those in which more of the rows are affected than in all, with the most affected rows first."""
    frequencies, weights = (
        None if each is None else each[counted] for each in (rows.table.frequencies, rows.table.weights)
    )
    counter, affected = RowCounter(frequencies, weights), affected[counted]
    features = list(_features(rows, subject, counted, counter))
    if not features or affected.all() or not affected.any():
        return ()
    step = math.ceil(len(affected) / _FITTED_ROWS)
    matrix = np.stack(
        [np.clip(feature.values[::step].astype(float), -1e30, 1e30) for feature in features], axis=1
    )
    everybody, people = np.ones(len(affected), bool), None if frequencies is None else frequencies[::step]
    # A leaf needs enough people, and one row may stand for many.
    fewest = (
        {"min_samples_leaf": FEWEST_ROWS}
        if people is None
        else {"min_weight_fraction_leaf": min(0.5, FEWEST_ROWS / people.sum())}
    )
    model = DecisionTreeClassifier(max_depth=5, max_leaf_nodes=16, random_state=0, **fewest)
    overall, regions = counter.rate(affected, everybody).share or 0, []
    for box in _boxes(model.fit(matrix, affected[::step], sample_weight=people).tree_, 0, {}):
        tests = [_test(features[place], *ends, subject.privacy) for place, ends in box.items()]
        inside = np.logical_and.reduce([everybody, *(holds for _, holds in tests)])
        within = counter.rate(affected, inside)
        if within.total >= FEWEST_ROWS and (within.share or 0) > overall:
            of_all = counter.rate(affected & inside, everybody).share or Fraction(0)
            share = estimate_of(exactly(of_all, "counting rows"), 1)
            assert share is not None
            condition = " and ".join(text for text, _ in tests)
            regions.append(Region(condition, share, within.share == 1, within.selected, within.total))
    return tuple(sorted(regions, key=lambda region: -region.share.value)[:_MAX_REGIONS])


def _features(rows: RowValues, subject: Subject, counted: Any, counter: RowCounter) -> Iterator[_Feature]:
    for item, column in rows.columns.items():
        name = item.name if item.name.replace(".", "_").isidentifier() else f"`{item.name}`"
        if item in subject.secrets:
            continue
        if isinstance(column, Numbers):
            yield _Feature(name, column.values[counted])
        elif len(column.levels) <= _MAX_LEVELS:
            for code, level in enumerate(column.levels):
                if is_missing(level) or not subject.privacy.allows(item, level):
                    continue
                flags = column.codes[counted] == code
                if counter.rate(flags, flags).total >= FEWEST_ROWS:
                    yield _Feature(name, flags, literal(level))


def _boxes(
    tree: Any, node: int, box: dict[int, tuple[float, float]]
) -> Iterator[dict[int, tuple[float, float]]]:
    if tree.children_left[node] < 0:
        yield box
        return
    place, cut = int(tree.feature[node]), float(tree.threshold[node])
    lo, hi = box.get(place, (-math.inf, math.inf))
    yield from _boxes(tree, tree.children_left[node], box | {place: (lo, cut)})
    yield from _boxes(tree, tree.children_right[node], box | {place: (cut, hi)})


def _test(feature: _Feature, lo: float, hi: float, privacy: Privacy) -> tuple[str, Any]:
    """The condition in words, with the rows that meet it as worded."""
    name, values = feature.name, feature.values
    if feature.level is not None:
        return (f"{name} == {feature.level}", values) if lo > 0 else (f"{name} != {feature.level}", ~values)
    if lo == math.inf:
        return f"{name} is missing", values != values
    if (lo, hi) == (-math.inf, math.inf):
        return f"{name} is known", values == values
    if hi == math.inf:
        return f"{name} > {(end := _end(values, lo, privacy))}", values > end
    if lo == -math.inf:
        return f"{name} <= {(end := _end(values, hi, privacy))}", values <= end
    low, high = _end(values, lo, privacy), _end(values, hi, privacy)
    return f"{low} < {name} <= {high}", (low < values) & (values <= high)


def _end(values: Any, cut: float, privacy: Privacy) -> int | float:
    """Return the number to write for a cut. If that would be some row's own, a rounder one is taken."""
    end = _round(values, cut)
    if privacy.is_public(end) or not (values == end).any():
        return end
    rounded = float(f"{end:.2g}")
    return int(rounded) if rounded.is_integer() else rounded


def _round(values: Any, cut: float) -> int | float:
    """The shortest number that parts the values where the cut does."""
    below, above = (
        side(part.astype(float), initial=end)
        for side, part, end in (
            (np.max, values[values <= cut], -math.inf),
            (np.min, values[values > cut], math.inf),
        )
    )
    for digits in range(1, 18):
        for near in (cut, below):
            if math.isfinite(near) and below <= (end := float(f"{near:.{digits}g}")) < above:
                if end.is_integer():
                    return int(end)
                if values.dtype.kind == "f" and not (below.is_integer() and above.is_integer()):
                    return end
    return cut
