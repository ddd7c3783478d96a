"""How well inputs tell the group, against scikit-learn's AUC of the ranking that was planted."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

import verifair

SIZE = 4000


def told(write, member, **columns):
    source = f"def rule({', '.join(columns)}): return True"
    rows = pd.DataFrame(columns).assign(group=np.where(member, "a", "b"))
    (group,) = verifair.proxies(write(source), data=rows, secret="group", reference="group=b").groups
    return group, {part.name: part for part in group.inputs}


def test_each_kind_of_column(write):
    draw = np.random.default_rng(0)
    area = draw.integers(0, 80, SIZE)
    chance = draw.uniform(0.05, 0.95, 80)[area]
    member = draw.random(SIZE) < chance
    falling, wide = draw.normal(-1.0 * member), draw.normal(0, 1 + 2 * member)
    is_missing = draw.random(SIZE) < np.where(member, 0.5, 0.1)
    columns = {"falling": falling, "wide": wide, "code": area, "town": [f"town {each}" for each in area]}
    columns |= {
        "gappy": np.where(is_missing, np.nan, draw.random(SIZE)),
        "name": [f"p{n}" for n in range(SIZE)],
    }
    _, found = told(write, member, **columns)
    best = {"falling": -falling, "wide": abs(wide), "code": chance, "town": chance, "gappy": is_missing}
    for name, ranking in best.items():
        assert found[name].auc == approx(roc_auc_score(member, ranking), abs=0.02), name
    assert found["name"].auc == approx(0.5)


@pytest.mark.slow
def test_weak_inputs_add_up(write):
    draw = np.random.default_rng(1)
    member = draw.random(SIZE) < 0.4
    columns = {f"x{n}": draw.normal(0.5 * member) for n in range(6)}
    group, _ = told(write, member, **columns)
    assert group.auc == approx(roc_auc_score(member, sum(columns.values())), abs=0.03)
    assert group.pairs == ()


@pytest.mark.slow
def test_two_inputs_that_tell_it_only_jointly_are_found_among_many(write):
    draw = np.random.default_rng(2)
    columns = {f"x{n}": draw.normal(size=SIZE) for n in range(20)}
    group, found = told(write, (columns["x3"] > 0) ^ (columns["x17"] > 0), **columns)
    assert max(part.auc for part in found.values()) < 0.55 and group.auc > 0.97
    assert [pair.names for pair in group.pairs] == [("x3", "x17")]


@pytest.mark.slow
def test_noise_tells_nothing_even_in_a_small_group(write):
    misses = 0
    for seed in range(20):
        draw = np.random.default_rng(seed)
        columns = {f"x{n}": draw.integers(0, 3**n + 2, 400) for n in range(6)}
        group, found = told(write, np.arange(400) < 40, **columns)
        misses += sum(each.auc_interval.lower > 0.5 for each in (group, *found.values()))
        assert group.pairs == ()
    assert misses <= 3  # of 140 intervals at 99%
