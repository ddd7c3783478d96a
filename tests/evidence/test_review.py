"""One audit does the whole review, and its report says it in words."""

import contextlib
import functools
import html
import json
import operator
import re
import shutil
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import verifair
from verifair.evidence.format import digest_of
from verifair.proxies.analysis import Analysis
from verifair.runtime.deadline import Deadline


def text_of(result):
    page = Path(result.report).read_text("utf-8").partition("</style>")[2]
    return html.unescape(re.sub(r"\s+", " ", re.sub(r"<[^>]*>", " ", page)))


# Most women lose by their sex. The first rows, where a search starts, are the few who gain by it.
MIXED = """
    import enum
    class Sex(enum.Enum):
        F = "F"
        M = "M"
    def rule(sex: Sex, age: int, score: int) -> bool:
        if score < 8:
            return sex is Sex.F
        return score >= (70 if sex is Sex.F else 40) + (15 if age < 25 else 0)
"""


@pytest.fixture
def mixed(write):
    rows = [f"{'FM'[n % 2]},{18 + n % 41},{n // 6}\n" for n in range(600)]
    return {"target": write(MIXED), "data": write("sex,age,score\n" + "".join(rows), "rows.csv")}


@pytest.mark.parametrize("show_rows", [False, True])
def test_the_pair_is_typical_of_the_finding(mixed, show_rows):
    result = verifair.audit(**mixed, secret="sex", show_rows=show_rows)
    witness = result.checks[0].witness
    outcomes = {p["sex"].name: o.returned for p, o in zip(witness.inputs, witness.outcomes, strict=True)}
    assert outcomes == {"F": False, "M": True} and verifair.verify(result.evidence)


def test_the_pair_is_typical_without_data(write):
    domain = {"age": "30..31", "score": "0..99"}
    witness = verifair.audit(write(MIXED), secret="sex", domain=domain).checks[0].witness
    assert 40 <= witness.inputs[0]["score"] < 70


def test_the_report_has_words_for_outcomes_bands_and_regions(mixed):
    bands = ["age < 25", "age >= 45"]
    result = verifair.audit(**mixed, secret="age", group=bands, favorable="hired", about="Auditor=A = B")
    page = text_of(result)
    assert "Outcome not “hired” hired" in page and "Auditor A = B" in page
    assert page.index(" age under 25 ", page.index("Selection rates")) < page.rindex(" age 45 or over ")
    assert not re.search(
        "True|False|score [<>]", page.partition("From rule.py")[0] + page.partition("Who is affected")[2]
    )


@pytest.mark.parametrize("about", ["Auditor", "=me", "Auditor=", ["A=1", "A=2"]])
def test_a_fact_needs_one_name_and_a_text(mixed, about):
    with pytest.raises(verifair.VerifairError, match="--about"):
        verifair.audit(**mixed, secret="sex", about=about)


def log_of(counts):
    rows = [(race, n < hired) for race, (hired, total) in counts.items() for n in range(total)]
    return {"data": pd.DataFrame(rows, columns=["race", "hired"]), "decision": "hired", "secret": "race"}


def test_a_small_group_is_not_shown_as_parity(write):
    page = text_of(
        verifair.audit(**log_of({"A": (2500, 5000), "B": (2450, 5000), "C": (1500, 5000), "D": (2, 4)}))
    )
    for name, reading in {
        "A": "reference",
        "B": "not under",
        "C": "under",
        "D": "too few to tell",
    }.items():
        assert re.search(rf" {name} [\d,]+ of [^A-Z]*?[\d] {reading} ", page), name


def test_a_required_ratio_says_whom_it_rests_on(write):
    log = log_of({"A": (50, 100), "B": (45, 100), "C": (1, 1)})
    assert "Parity ratio" not in text_of(verifair.audit(**log))
    page = text_of(verifair.audit(**log, require="parity_ratio >= 0.8", force=True))
    assert "45 of 100 in “B” against 1 of 1 in “C”, which are too few people to tell" in page


BLIND = """
    def rule(area: int, income: int, debt: int) -> bool:
        free = income - debt
        if area >= 3:
            free -= 25
        return free > 30
"""


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    """The audit of a rule that never takes the group, and of an alternative that ignores the area."""
    folder, draw = tmp_path_factory.mktemp("blind"), np.random.default_rng(1)
    member = draw.random(1200) < 0.4
    people = pd.DataFrame(
        {
            "group": np.where(member, "a", "b"),
            "area": np.where(draw.random(1200) < np.where(member, 0.85, 0.15), 3, 0)
            + draw.integers(0, 3, 1200),
            "income": draw.integers(20, 100, 1200),
            "debt": draw.integers(0, 40, 1200),
        }
    )
    people = people.assign(repaid=people.income - people.debt + draw.normal(0, 9, 1200) > 35)
    people.to_csv(folder / "rows.csv", index=False)
    (folder / "rule.py").write_text(textwrap.dedent(BLIND))
    (folder / "other.py").write_text(textwrap.dedent(BLIND).replace("25", "0"))
    asked = {"secret": "group", "reference": "group=b", "label": "repaid"}
    result = verifair.audit(
        folder / "rule.py",
        data=folder / "rows.csv",
        alternative=folder / "other.py",
        out=folder / "out",
        **asked,
    )
    free = people.income - people.debt
    return result, people.assign(before=free - 25 * (people.area >= 3) > 30, after=free > 30)


def test_the_first_page_of_a_blind_rule(blind):
    result, people = blind
    first = text_of(result).partition("Contents")[0]
    rates, size = people.groupby("group").before.mean(), (people.group == "a").sum()
    assert result.verdict is None and "rule does not take group as an input" in first
    assert f"an impact ratio of {rates.a / rates.b:.3f}" in first
    assert f"The shortfall is {round(size * (rates.b - rates.a))} people" in first
    assert (
        f"Of the gap of {100 * (rates.b - rates.a):.1f} percentage points between “a” and “b”, area" in first
    )


def test_the_line_that_stands_in_for_the_group_is_named_from_the_root(blind):
    assert "area >= 3 rule.py, line 4" in text_of(blind[0])
    assert str(Path(blind[0].evidence).parents[1]) not in Path(blind[0].evidence).read_text()


def test_error_rates_have_counts(blind):
    result, people = blind
    group = people[people.group == "a"]
    good, bad = group[group.repaid].before, group[~group.repaid].before
    assert re.search(
        rf" a {good.sum()} of {len(good)} \S+ \S+ to \S+ {bad.sum()} of {len(bad)} ", text_of(result)
    )


def test_the_alternative_is_measured_on_the_same_people(blind):
    result, people = blind
    (record,) = (each for each in result.exhibits if each["part"] == "alternative")
    assert [group["selected"] for group in record["groups"]] == people.groupby("group").after.sum().tolist()
    assert record["gained"]["value"] == pytest.approx((people.after & ~people.before).mean())
    assert record["accuracy"]["after"]["value"] == pytest.approx((people.after == people.repaid).mean())
    assert "other.py" in [file["path"] for file in json.loads(Path(result.evidence).read_text())["files"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    [
        None,
        "0.groups.0.versus.shortfall",
        "0.groups.0.versus.p_value",
        "0.groups.0.versus.impact_ratio.lower",
        "0.groups.0.true_positives.total",
        "1.groups.0.auc",
        "1.groups.0.inputs.0.gap",
        "1.groups.0.uses.0.influence",
        "2.accuracy.after.value",
        "2.groups.0.selected",
    ],
)
def test_every_figure_is_derived_again(blind, tmp_path, path):
    folder = shutil.copytree(Path(blind[0].evidence).parents[1], tmp_path / "copy")
    evidence = json.loads((folder / "out/evidence.json").read_text())
    if path:
        (folder / "out/report.html").unlink()
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        functools.reduce(operator.getitem, steps, evidence["results"])[last] *= 2
        (folder / "out/evidence.json").write_text(json.dumps(evidence | {"digest": digest_of(evidence)}))
    with contextlib.chdir(folder):
        result = verifair.verify("out/evidence.json")
    assert result.verdict == ("violated" if path else "proved"), result
    assert not path or last in result.reason or steps[-1] in result.reason


def test_unfinished_proxies_decide_nothing(mixed, monkeypatch):
    def out_of_time(*arguments):
        Deadline(-1).check()

    with monkeypatch.context() as patch:
        patch.setattr(Analysis, "run", out_of_time)
        result = verifair.audit(**mixed, secret="age", group="age < 40", assume="score < 8")
    assert result.verdict == "proved" and "the search for proxies did not finish" in result.finding
    assert "the proxies of age, which the audit did not finish" in verifair.verify(result.evidence).unchecked


def test_probable_groups_are_not_shown_as_parity(write):
    chance = np.tile([0.3, 0.7], 500)
    rows = pd.DataFrame({"p_a": chance, "p_b": 1 - chance, "ok": np.arange(1000) % 4 < 2})
    result = verifair.audit(
        data=rows, decision="ok", secret="race", membership="race=p_*", reference="race=b"
    )
    assert "The data cannot tell on which side" in result.finding and " cannot tell " in text_of(result)


@pytest.mark.slow
def test_the_reasons_are_tallied_and_verified(write):
    write(
        "def rule(sex: str, income: int, bankrupt: bool) -> bool:\n    return not bankrupt and income > 30\n"
    )
    rows = write("sex,income,bankrupt\nF,20,0\nM,90,0\nF,80,1\nM,70,1\nF,75,0\n", "rows.csv")
    result = verifair.audit("rule.py", data=rows, secret="sex", recourse=True, reasons=True, step="income=5")
    assert " bankrupt 2 2 2 " in text_of(result) and "most often bankrupt" in result.finding
    assert verifair.verify(result.evidence)


@pytest.mark.parametrize(("error", "verdict"), [(1e-10, "proved"), (1e-4, "violated")])
def test_a_weighted_swap_may_differ_by_the_order_of_its_sum(write, error, verdict):
    rows = "".join(f"{'FM'[n % 2]},30,{n},{1 + n / 7}\n" for n in range(97))
    data = write(f"sex,age,score,w\n{rows}", "rows.csv")
    path = Path(verifair.audit(write(MIXED), data=data, secret="sex", weight="w", no_proxies=True).evidence)
    evidence = json.loads(path.read_text())
    evidence["results"][1]["swaps"][0]["changed"] *= 1 + error
    path.write_text(json.dumps(evidence | {"digest": digest_of(evidence)}))
    result = verifair.verify(path)
    assert result.verdict == verdict and (result or "swaps[0].changed" in result.reason)
