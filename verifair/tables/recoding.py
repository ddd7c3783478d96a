"""Tells from the rows whether two columns hold the same attribute, written in different ways."""

import functools
import re
from collections.abc import Mapping
from datetime import date

import numpy as np
from numpy.typing import NDArray

from verifair.tables.column import Categories, Numbers, categories

# With fewer rows, two columns may be in the same order by chance, or hide that one follows the other.
MIN_ROWS = 20

_STRAY_SHARE = 0.1  # a copy may leave this much of a column unexplained, through slips in the records
_MAX_LEVELS = 12  # of a column in which one level may stand for a gap
_SAME_ORDER = 0.98  # the correlation of ranks from which one column counts as a rescaling of the other
# A flag that marks a group may be wrong in one row of eight: its rates inside and outside the group differ
# by this much. The flag for husbands in the Adult data, which is a proxy and no copy, has 0.6 for sex.
_MARKS = 0.75
_MIN_SIDE = 10  # rows inside the group, and outside
_MIN_SHARE = 0.05
_NEAR = 0.05  # of all ranks; a rescaling with slips keeps all but `_SLIPS` of the rows this near to theirs
_SLIPS = 0.15
_BY_CHANCE = 1e-3  # a flag is tied to a group if it is less likely than this to fall only there
_TIE_SEED = 730_514_981  # not 0, from which made-up data often draws its groups

_YEAR = re.compile(r"(?<!\d)((?:19|20)\d\d)(?!\d)|^\d\d?[-/. ]\w{1,3}[-/. ](\d\d)$")

_Codes = NDArray[np.intp]  # for each row, the position of its value among the column's sorted values


def is_recoding(secret: Categories | Numbers, other: Categories | Numbers) -> bool:
    """Return whether either column follows from the other, in the rows that have both."""
    first, second = (_dates_as_years(each.as_categories()) for each in (secret, other))
    has_both = ~(first.missing | second.missing)
    # A column may tell the group by its gaps alone, as a maiden name does.
    if second.missing.any() and _determines(first.codes[~first.missing], second.missing[~first.missing] + 0):
        return True
    one, two = first.codes[has_both], second.codes[has_both]
    if _determines(one, two) or _determines(two, one):
        return True
    if _determines_where_stated(one, two) or _determines_where_stated(two, one):
        return True
    if len(one) < MIN_ROWS or one.min() == one.max() or two.min() == two.max():
        return False
    is_ordered = not any(isinstance(level, str) for level in first.levels)
    return (
        _are_bands(one, two)
        or _are_bands(two, one)
        or _have_same_order(one, two)
        or _marks(two, one, is_ordered)
    )


def _dates_as_years(column: Categories) -> Categories:
    """Return a column of dates in text, such as "7/23/1985", as their years, which sort as ages do."""
    texts = [level for level in column.levels if isinstance(level, str)]
    found = {text: match for text in texts if (match := _YEAR.search(text))}
    if len(texts) <= _MAX_LEVELS or len(found) < (1 - _SLIPS) * len(texts):
        return column
    now = date.today().year
    years = {text: int(match[1] or now - (now - int(match[2])) % 100) for text, match in found.items()}
    return categories(column.codes, [years.get(level) for level in column.levels])


def _marks(codes: _Codes, groups: _Codes, is_ordered: bool) -> bool:
    """Return whether a column with about as few values as the secret has one that marks a group, with slips.

    The rates inside and outside the group are compared, so a small group counts as much as a large one. If
    the secret is ordered, everybody below some value is a group too.
    """
    levels, codes = np.unique(codes, return_inverse=True)
    kinds = len(np.unique(groups))
    if len(levels) > (3 if kinds > _MAX_LEVELS else kinds + 1):
        return False
    counts = np.zeros((groups.max() + 1, len(levels)))  # of each level in each group
    np.add.at(counts, (groups, codes), 1)
    inside = np.concatenate([counts, counts.cumsum(axis=0)]) if is_ordered else counts
    sides = inside, counts.sum(axis=0) - inside
    # Among many groups, some small one fits a mere proxy, as nearly all who are 17 live with their parents.
    least = max(_MIN_SIDE, _MIN_SHARE * len(groups) if kinds > _MAX_LEVELS else 0)
    is_large = np.minimum(*(side.sum(axis=1) for side in sides)) >= least
    one, other = (side[is_large] / side[is_large].sum(axis=1, keepdims=True) for side in sides)
    return bool((np.abs(one - other) >= _MARKS).any())


def flags_of_a_group(secret: Categories | Numbers, others: Mapping[str, Categories | Numbers]) -> list[str]:
    """Return two-valued columns that together mark one group, as dummies of sex crossed with race do."""
    groups = secret.as_categories()
    is_known = ~groups.missing
    codes = groups.codes[is_known]
    sizes = np.bincount(codes)
    is_marked, names = np.zeros(len(codes), bool), dict[int, list[str]]()
    for name, other in others.items():
        flag = other.as_categories()
        for level in range(2) if len(flag.levels) == 2 else ():
            inside = codes[rows := flag.codes[is_known] == level]
            if (
                len(inside)
                and np.ptp(inside) == 0
                and (sizes[inside[0]] / len(codes)) ** len(inside) < _BY_CHANCE
            ):
                is_marked |= rows
                names.setdefault(inside[0], []).append(name)
    marked = np.bincount(codes, is_marked)
    return next((names[group] for group in names if marked[group] >= (1 - _STRAY_SHARE) * sizes[group]), [])


def _determines(keys: _Codes, values: _Codes) -> bool:
    """Return whether a row's key nearly always gives its value, where that is no accident."""
    if not len(keys) or 2 * len(np.unique(keys)) > len(keys):  # keys that seldom repeat determine anything
        return False
    base = values.max() + 1
    pairs, counts = np.unique(keys * base + values, return_counts=True)
    likeliest = np.zeros(keys.max() + 1, np.intp)
    np.maximum.at(likeliest, pairs // base, counts)
    blind_errors = len(keys) - np.bincount(values).max()
    return bool(len(keys) - likeliest.sum() < _STRAY_SHARE * blind_errors)


def _determines_where_stated(keys: _Codes, values: _Codes) -> bool:
    """Return whether the keys give the values once one is left out, which may stand for "not stated"."""
    levels = np.unique(keys)
    if len(levels) > _MAX_LEVELS:
        return False
    stated = (keys != level for level in levels)
    enough = max(MIN_ROWS, len(keys) / 2)
    return any(rows.sum() >= enough and _determines(keys[rows], values[rows]) for rows in stated)


def _are_bands(groups: _Codes, values: _Codes) -> bool:
    """Return whether each group is one or a few ranges of the values, as an age group is of ages."""
    sizes = np.unique(groups, return_counts=True)[1]
    # Ties are broken at random, or else a file that is sorted by group would look like bands.
    shuffled = _shuffled(len(values))
    order = shuffled[np.argsort(values[shuffled].astype(np.min_scalar_type(values.max())), kind="stable")]
    borders = np.count_nonzero(np.diff(groups[order]))
    by_chance = len(groups) - (sizes**2).sum() / len(groups)
    return bool(2 * len(sizes) <= len(groups) and borders < max(len(sizes), _STRAY_SHARE * by_chance))


@functools.lru_cache(maxsize=1)
def _shuffled(size: int) -> _Codes:
    """Return the rows in a random order, which is the same for every column."""
    return np.argsort(np.random.default_rng(_TIE_SEED).random(size), kind="stable")


def _have_same_order(one: _Codes, two: _Codes) -> bool:
    """Return whether the columns sort the rows alike or in reverse, as an age and a date of birth do."""
    first, second = _ranks(one) / len(one), _ranks(two) / len(two)
    if abs(correlation := np.corrcoef(first, second)[0, 1]) >= _SAME_ORDER:
        return True
    # A few wild values lower the correlation a lot. Ties would put most rows near each other in any case.
    is_spread = max(np.bincount(each).max() for each in (one, two)) <= _SLIPS * len(one)
    is_far = np.abs(first - (second if correlation > 0 else 1 - second)) > _NEAR
    return bool(is_spread and is_far.mean() <= _SLIPS)


def _ranks(codes: _Codes) -> NDArray[np.float64]:
    """Return each row's rank. Rows with equal values share the mean of theirs."""
    counts = np.bincount(codes)
    return np.asarray(np.cumsum(counts) - counts / 2)[codes]
