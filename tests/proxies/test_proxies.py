"""Groups and references, limits, privacy and bad input."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import verifair
from verifair import cli
from verifair.proxies import gaps, shapley
from verifair.runtime.deadline import Deadline

RULE = "def rule(income: int, debt: int): return income - debt > 30"


@pytest.fixture
def rows():
    draw, race = np.random.default_rng(0), np.repeat(["A", "B", "C", "D"], [150, 200, 12, 1])
    income = draw.integers(20, 100, len(race)) + np.select([race == "A", race == "C"], [10, 90])
    return pd.DataFrame(
        {"race": race, "income": income, "debt": draw.integers(0, 40, len(race)), "age": income // 2}
    )


def test_the_default_reference_has_the_highest_rate_of_the_groups_that_are_large_enough(write, rows):
    result = verifair.proxies(write(RULE), data=rows, secret="race")
    rates = (rows.income - rows.debt > 30).groupby(rows.race).mean()
    assert result.reference.secret == {"race": "A"}
    assert {g.secret["race"]: approx(g.gap) for g in result.groups} == dict((rates - rates["A"]).drop("A"))
    assert [(g.too_small, g.auc is None, not g.inputs) for g in result.groups[1:]] == [(True, True, True)] * 2
    assert str(result).count("too small to tell") == 2


def test_a_group_of_under_two_percent_is_the_reference_neither_here_nor_in_an_audit(write, rows, tmp_path):
    rows["count"] = np.where(rows.race == "C", 3, 10)  # 36 people of 3,546, who are all accepted
    options = {"data": rows, "secret": "race", "frequency": "count"}
    assert verifair.proxies(write(RULE), **options).reference.secret == {"race": "A"}
    rows.to_csv(tmp_path / "rows.csv", index=False)
    audit = verifair.audit(write(RULE), **options | {"data": tmp_path / "rows.csv"}, out=tmp_path / "audit")
    assert [each.reference.secret for each in audit.proxies] == [{"race": "A"}]


def test_a_small_reference_tells_nothing_of_any_group(write, rows):
    result = verifair.proxies(write(RULE), data=rows, secret="race", reference={"race": "C"})
    assert all(group.too_small for group in result.groups) and "the reference is too small" in str(result)


def test_one_persons_score_is_withheld(write, rows):
    rows.loc[rows.race == "D", "income"] = 73_519
    options = {"data": rows, "secret": "race", "score": "result"}
    path = write("def rule(income: int): return income")
    assert verifair.proxies(path, **options, show_rows=True).groups[-1].mean == 73_519
    result = verifair.proxies(path, **options)
    assert (result.groups[-1].mean, result.groups[-1].gap) == (None, None) and "73519" not in result.to_json()


def test_bands_conditions_and_unknown_groups(write, rows):
    rows["age"] = rows.age.mask(rows.index < 5)
    options = {"secret": "age", "group": "age >= 30", "reference": "age=50", "assume": "debt < 30"}
    result = verifair.proxies(write(RULE), data=rows, **options)
    kept = rows[(rows.debt < 30) & rows.age.notna()]
    rates = (kept.income - kept.debt > 30).groupby(kept.age >= 30).mean()
    assert [(g.secret, g.gap) for g in result.groups] == [
        ({"age >= 30": False}, approx(rates[False] - rates[True]))
    ]
    assert "rows-left-out" in [note.code for note in result.warnings]


def test_rows_on_which_the_target_raises_are_counted(write, rows):
    result = verifair.proxies(write("def rule(debt: int): return 50 // debt > 2"), data=rows, secret="race")
    assert any(f"raises for {(rows.debt == 0).sum()} of the rows" in note for note in result.warnings)


@pytest.mark.slow
def test_a_seed_gives_one_result(write, rows, monkeypatch):
    monkeypatch.setattr(shapley, "_MAX_ENUMERATED", 0)
    first, again, other = (
        verifair.proxies(write(RULE), data=rows, secret="race", seed=n) for n in (-1, -1, 2)
    )
    assert first.to_json() == again.to_json() != other.to_json()


@pytest.mark.slow
def test_wherever_the_time_runs_out_the_result_says_so_and_keeps_what_it_has(write, rows, monkeypatch):
    monkeypatch.setattr(shapley, "_MAX_ENUMERATED", 0)
    real, kinds = Deadline.check, set()
    for allowed in range(0, 1000, 7):
        checks = iter(range(allowed))
        monkeypatch.setattr(
            Deadline, "check", lambda _, left=checks: next(left, None) is None and real(Deadline(0))
        )
        result = verifair.proxies(write(RULE), data=rows, secret="race")
        if result.reason is None:
            break
        assert result.reason.code == "timeout" and str(result).startswith("unknown") and result.to_json()
        kinds |= {(group.auc is not None, group.method) for group in result.groups[:1]}
    assert kinds == {(False, None), (True, None), (True, "sampled")}


def test_a_translation_that_the_real_target_contradicts_gives_no_figures(write, rows, monkeypatch):
    monkeypatch.setattr(gaps.Gaps, "real_value", lambda self, person: 0.0)
    result = verifair.proxies(write(RULE), data=rows, secret="race")
    assert (result.reason.code, result.groups) == ("replay-disagrees", ())


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (RULE, {"reference": "race=Z"}, "no group of `race`"),
        (RULE, {"secret": "rase"}, "`rase`"),
        (RULE, {"assume": "race == 'A'"}, 'has race = "A"'),
        (RULE, {"score": "reslt"}, "--score 'reslt'"),
        (RULE, {"given": "debt"}, "--given does not apply"),
        (RULE, {"data": None}, "real rows"),
        ("def rule(race: str): return race", {"score": "result"}, "`result` is a `str`"),
        ("def rule(wage: int): return wage > 1", {}, "wage"),
        ("def rule(income: int): return income", {}, "must be true or false"),
    ],
)
def test_bad_input_is_named(write, rows, source, options, words):
    with pytest.raises(verifair.VerifairError) as caught:
        verifair.proxies(write(source), **{"data": rows, "secret": "race"} | options)
    assert words in caught.value.message


def test_the_command_prints_what_the_function_returns(write, rows, capsys):
    path = write(RULE)
    rows.to_csv("rows.csv", index=False)
    assert cli.run(["proxies", str(path), "--data", "rows.csv", "--secret", "race", "--format", "json"]) == 0
    result = verifair.proxies(path, data="rows.csv", secret="race")
    assert json.loads(capsys.readouterr().out) == json.loads(result.to_json())
