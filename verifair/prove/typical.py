"""Looks for a witness who resembles the people in the data, and is taken from none of them.

Each input is drawn on its own, from its column's rounded quantiles or its common categories.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from verifair.ir.passes.vectorized import column, evaluate_columns
from verifair.ir.program.domains import AnyText
from verifair.ir.program.inputs import Input
from verifair.ir.terms.term import Assignment, Term
from verifair.prove.pair import Pair
from verifair.solve.search.candidates import completed, ordinary
from verifair.tables.column import Column, Numbers, is_missing
from verifair.targets.privacy import Privacy
from verifair.targets.rows import RowValues, assignment_for

_QUANTILES = (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.1, 0.9, 0.03, 0.97)
_PEOPLE = 4000
_LOOKED_AT = 200  # categories of a column, the most common first


def typical_pairs(
    pair: Pair, violation: Term, rows: RowValues, seed: int
) -> Iterator[tuple[Assignment, Assignment]]:
    """Candidates to replay, the most ordinary first."""
    random, oddness = np.random.default_rng(seed % 2**32), np.zeros(_PEOPLE)
    columns = {
        variable: column([ordinary(variable)], variable.sort).repeat(_PEOPLE) for variable in pair.variables
    }
    for item, values in rows.columns.items():
        if not (options := _options(item, values, pair.subject.privacy)):
            continue
        for names in [{}, *[pair.twins] * (item in pair.subject.secrets)]:
            picks = (random.random(_PEOPLE) ** 2 * len(options)).astype(int)
            oddness += picks
            for part in item.variables:
                columns[names.get(part, part)] = column(
                    (each.get(part, ordinary(part)) for each in options), part.sort
                )[picks]
    met = np.flatnonzero(np.broadcast_to(evaluate_columns(violation, columns, pair.terms.deadline), _PEOPLE))
    for place in met[np.argsort(oddness[met], kind="stable")].tolist():
        yield pair.people(
            completed({variable: each.item(place) for variable, each in columns.items()}, pair.variables)
        )


def _options(item: Input, values: Column, privacy: Privacy) -> list[Assignment]:
    """Return the values to draw for an input, the most usual first."""
    listed: list[Any]
    if isinstance(values, Numbers) and not item.domain.listed[1:]:
        finite = values.values[np.isfinite(values.values)]
        quantiles = np.quantile(finite, _QUANTILES).tolist() if len(finite) else []
        listed = [values.sort(float(f"{quantile:.2g}")) for quantile in quantiles]
    else:
        levels = values.as_categories()
        by_count = (levels.levels[code] for code in np.argsort(-np.bincount(levels.codes), kind="stable"))
        common = [level for level in by_count if not is_missing(level)][:_LOOKED_AT]
        listed = [level for level in common if privacy.allows(item, level)][: len(_QUANTILES)]
        if private := [level for level in common if not privacy.allows(item, level)]:
            # One value stands for all that cannot be shown.
            listed.append("other" if AnyText() in item.domain.parts else private[0])
    return [found for value in dict.fromkeys(listed) if (found := assignment_for(item, value)) is not None]
