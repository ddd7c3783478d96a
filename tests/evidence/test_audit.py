"""What an audit finds, and what its two files hold."""

import ast
import functools
import hashlib
import json
import pickle
import re
import statistics
from fractions import Fraction
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import verifair
from support import command, slow_except
from verifair.files import hashes
from verifair.files.cache import parsing_once
from verifair.report.figures.impact import impacts_against_highest
from verifair.report.words.values import ratio_text
from verifair.tables import formats
from verifair.targets import load
from verifair_models.reading import files
from verifair_python.syntax.source import Source, read_source

RULE = """
    def rule(sex: str, race: str, score: int) -> bool:
        cutoff = 60 if sex == "F" else 50
        return score >= cutoff
"""


@pytest.fixture
def people(write):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "sex": random.choice(["F", "M", None], 600, p=[0.45, 0.5, 0.05]),
            "race": random.choice(["a", "b", "rare"], 600, p=[0.6, 0.39, 0.01]),
            "score": random.integers(0, 100, 600),
        }
    )
    frame.loc[frame.race == "rare", "score"] = 99
    write(frame.to_csv(index=False), "rows.csv")
    write(RULE)
    return frame.assign(hired=frame.score >= np.where(frame.sex == "F", 60, 50))


def text_of(path):
    return re.sub(
        r"\s+", " ", re.sub(r"<[^>]*>", " ", Path(path).read_text("utf-8").partition("</style>")[2])
    )


def test_each_secret_has_its_own_verdict(people):
    result = verifair.audit("rule.py", secret=["sex", "race"], data="rows.csv")
    assert [(check.secrets, check.verdict) for check in result.checks] == [
        (("sex",), "violated"),
        (("race",), "proved"),
    ]
    assert result.verdict == "violated" and not result
    assert result.finding.startswith(
        "Changing only sex can change the outcome of rule. Changing only race cannot"
    )
    assert "compliant" not in text_of(result.report)


def test_secrets_that_matter_only_together(write):
    write("def rule(a: bool, b: bool, c: bool):\n    return a and b and not c\n")
    result = verifair.audit("rule.py", secret=["a", "b"], assume="a == b or c")
    assert [check.verdict for check in result.checks] == ["proved", "proved", "violated"]
    assert result.finding.startswith("Changing only a and b can")


@pytest.mark.parametrize("about", [{}, {"reason for exclusion": "Too few to compare"}])
def test_the_tables_of_local_law_144(people, about):
    result = verifair.audit(
        "rule.py", secret=["sex", "race"], data="rows.csv", local_law_144=True, about=about
    )
    page = text_of(result.report).rpartition("Summary under Local Law 144")[2]
    fewest = 12 if about else 0
    for keys in (["sex"], ["race"], ["sex", "race"]):
        table = people.groupby(keys).hired.agg(["size", "sum", "mean"])
        highest = table[table["size"] >= fewest]["mean"].max()
        for name, (size, selected, rate) in table.iterrows():
            ratio = f"{rate / highest:.3f}" if size >= fewest else "excluded"
            name = ", ".join(name) if len(keys) > 1 else name
            name += " too few to tell" * (size < 30)
            assert re.search(rf" {name} {size:.0f} {selected:.0f} [\d.]+% {ratio} ", page), name
    assert page.count(f"also used to assess {people.sex.isna().sum()} people whose sex") == 2


def test_no_law_is_cited_unless_it_is_asked_for(people):
    page = text_of(verifair.audit("rule.py", secret=["sex", "race"], data="rows.csv").report)
    assert not re.search("Law 144|New York|[Vv]iolat", page)
    with pytest.raises(verifair.VerifairError, match="their race or ethnicity"):
        verifair.audit("rule.py", secret="sex", data="rows.csv", local_law_144=True)


def test_the_interval_of_a_ratio_covers_every_true_ratio():
    ends = [(0.2, 0.4), (0.35, 0.6), (0.5, 0.55)]
    rate = {"value": 0.5, "lower": 0.5, "upper": 0.5, "exact": "1/2", "confidence": 1, "method": ""}
    groups = [
        {"rate": rate, "total": 100, "sampling_interval": {"lower": lo, "upper": hi}} for lo, hi in ends
    ]
    rates = np.stack(np.meshgrid(*(np.linspace(*each, 9) for each in ends)), axis=-1).reshape(-1, 3)
    ratios = rates / rates.max(axis=1, keepdims=True)
    assert np.allclose(
        [impact.interval for impact in impacts_against_highest(groups, 300)],
        np.stack([ratios.min(axis=0), ratios.max(axis=0)], axis=1),
    )


def test_a_ratio_never_passes_for_a_mark_that_it_misses():
    shown = [ratio_text(Fraction(n, 10_000)) for n in (7996, 8000, 7147, 9997, 10_000, 2, 0)]
    assert shown == ["0.799", "0.800", "0.715", "0.999", "1.000", "2.0e-04", "0.000"]


@pytest.mark.parametrize(
    "expression", ["score", "score / 7", "score if score % 2 else score / 3", "score // 40"]
)
def test_scoring_rates_are_shares_above_the_median(people, write, expression):
    write(f"def rule(sex: str, score: int):\n    return {expression}\n")
    scores = pd.Series([eval(expression, {"score": score}) for score in people.score.tolist()])
    result = verifair.audit("rule.py", secret="sex", data="rows.csv")
    above = (scores > statistics.median(scores)).groupby(people.sex).sum()
    assert {group.secret["sex"]: group.selected for group in result.scoring.groups} == above.to_dict()
    assert result.selection is None and f"is {statistics.median(scores):.6g}." in text_of(result.report)


@pytest.mark.slow
def test_a_price_does_not_pass_as_a_score(write):
    """Every woman pays more than every man."""
    rows = pd.DataFrame({"sex": ["F"] * 30 + ["M"] * 90, "apr": [*range(200, 230), *range(90)]})
    asked = {"data": rows, "decision": "apr", "secret": "sex", "reference": "sex=M"}
    asked["require"] = "impact_ratio >= 0.8"
    with pytest.raises(verifair.VerifairError, match="a lower one is"):
        verifair.audit(**asked)
    assert verifair.audit(**asked, outcome="result", out="high").verdict == "holds"
    assert verifair.audit(**asked, outcome="-result", out="low").verdict == "fails"


def test_a_model_that_does_not_take_the_secret_still_has_rates(people):
    model = LogisticRegression().fit(people[["score"]], people.hired)
    result = verifair.audit(
        model, secret="sex", data=people, score="result.probability", require="parity_ratio >= 0.5"
    )
    chances = pd.Series(model.predict_proba(people[["score"]])[:, 1])
    assert [group.selected for group in result.scoring.groups] == (chances > chances.median()).groupby(
        people.sex
    ).sum().tolist()
    assert (result.verdict, result.checks) == ("holds", ()) and "does not take `sex`" in result.limits[0]


def test_a_region_holds_exactly_the_affected_rows(people):
    (region, *_) = verifair.audit("rule.py", secret="sex", data="rows.csv").selection.regions
    inside = people.dropna().query(region.condition)
    assert sorted(set(inside.score)) == list(range(50, 60)) and region.affected == region.total == len(inside)


def test_conditions_are_part_of_the_finding(people, write):
    write('def rule(sex, score):\n    return score >= 60 or (sex == "M" and score >= 50)\n')
    result = verifair.audit("rule.py", secret="sex", data="rows.csv", assume="score >= 60 or score < 50")
    assert (
        "within the ranges of rows.csv, provided that score is at least 60 or score is under 50."
        in result.finding
    )
    assert f"for the {(~people.score.between(50, 59)).sum()} people in rows.csv who meet" in text_of(
        result.report
    )


def test_strata_do_not_single_people_out(write):
    write(
        "name,sex,hired\n" + "".join(f"Quux{n},{'FM'[n % 2]},{n % 3 // 2}\n" for n in range(40)), "rows.csv"
    )
    result = verifair.audit(data="rows.csv", decision="hired", secret="sex", given="name")
    assert "Quux" not in Path(result.evidence).read_text() and verifair.verify(result.evidence)


@pytest.mark.slow
def test_recourse_by_group(people):
    result = verifair.audit("rule.py", secret="sex", data="rows.csv", recourse=True, scale="none")
    women = people[(people.sex == "F") & ~people.hired]
    assert f"F {len(women)} of {(people.sex == 'F').sum()} {(60 - women.score).median():g} " in text_of(
        result.report
    )
    assert "rows" not in json.loads(Path(result.evidence).read_text())["results"][-1]


@pytest.mark.parametrize("show_rows", [False, True])
def test_nobody_in_the_data_is_shown_unless_asked_for(write, show_rows):
    write(
        "def rule(sex: str, name: str, pay: int):\n"
        '    return pay > (60_000 if sex == "F" else 50_000), f"Dear_{name.upper()}"\n'
    )
    pays = [40_013 + 377 * n for n in range(100)]
    write(
        "sex,name,pay\n" + "".join(f"{'FM'[n % 2]},Quux{n},{pay}\n" for n, pay in enumerate(pays)), "rows.csv"
    )
    result = verifair.audit("rule.py", secret="sex", data="rows.csv", show_rows=show_rows)
    written = Path(result.report).read_text("utf-8") + Path(result.evidence).read_text() + result.to_json()
    assert (
        ("quux" in written.lower())
        == any(re.search(rf"\b{pay}\b", written) for pay in pays[1:-1])
        == show_rows
    )
    assert verifair.verify(result.evidence)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("rule.py --secret race --data rows.csv", 0, "proved: "),
        ("rule.py --secret race --data rows.csv --require parity_ratio>0.99", 1, "is not met"),
        ("rule.py --secret sex", 1, "there are no rates"),
        ("rule.py --secret sex --timeout 1e-9 --data rows.csv", 3, "could not be established"),
        ("--decision score --secret sex --data rows.csv", 0, "above the median"),
        ("rule.py --secret sex --require spread<1", 2, "uniform distribution"),
        ("rule.py --secret sex --immutable score", 2, "goes with --recourse"),
        ("rule.py --secret sex --score result", 2, "needs the rows"),
        ("rule.py --secret sex --data rows.csv --score result", 2, "must be a number"),
        ("rule.py --secret sex --out rows.csv", 2, "must name a folder"),
    ],
)
def test_exit_status(people, options, status, words):
    done = command("audit", *options.split())
    assert done.returncode == status and words in done.stdout + done.stderr
    assert Path("audit/evidence.json").exists() == (status != 2)


def test_the_data_is_parsed_once_and_each_part_translates_once_for_each_reading(people, monkeypatch):
    parsed, translated, parse, translate = [], [], formats.read_delimited, load.load_encoded

    def counting_translate(target, request, *arguments):
        translated.append(request.reading.guesses)  # each reading of each part has a log of its own
        return translate(target, request, *arguments)

    monkeypatch.setattr(formats, "read_delimited", lambda *arguments: parsed.append(1) or parse(*arguments))
    monkeypatch.setattr(load, "load_encoded", counting_translate)
    people.dropna().drop(columns="hired").to_csv("rows.csv", index=False)
    result = verifair.audit("rule.py", secret=["sex", "race"], data="rows.csv", recourse=True, rows=0)
    assert len(parsed) == 1
    assert len(result.exhibits) <= len(translated) == len(set(map(id, translated)))
    assert verifair.verify(result.evidence) and len(parsed) == 2


def test_each_source_file_is_parsed_once_and_left_as_it_was(people, write, monkeypatch):
    write("class Cutoffs:\n    def of(self, sex):\n        return 60 if sex == 'F' else 50\n", "cutoffs.py")
    write(
        "import math, cutoffs\ndef rule(sex, race, score):\n    return score >= cutoffs.Cutoffs().of(sex)\n"
    )
    parsed, parse = [], Source.__init__

    def counting_parse(source, path, text):
        parse(source, path, text)
        if path.endswith(".py"):
            parsed.append((source, ast.dump(source.tree, include_attributes=True)))

    monkeypatch.setattr(Source, "__init__", counting_parse)
    result = verifair.audit("rule.py", secret=["sex", "race"], data="rows.csv")
    assert [source.name for source, _ in parsed] == ["rule.py", "cutoffs.py"]
    assert all(ast.dump(source.tree, include_attributes=True) == before for source, before in parsed)
    assert listed_hashes(result) == hashes_of("cutoffs.py", "rows.csv", "rule.py")


@pytest.mark.parametrize("module", ["first", "second"])
def test_skipped_code_counts_under_each_name_of_its_file(write, module):
    write("", "package/__init__.py")
    write("import os\nBONUS = {'F': 0}\nBONUS.update(F=os.getpid())\n", "package/tables.py")
    write(
        "import tables as first\nimport package.tables as second\n"
        f"def rule(woman: bool):\n    return {module}.BONUS['F'] if woman else 0\n",
        "package/rule.py",
    )
    with pytest.raises(verifair.VerifairError, match="may be changed by"):
        verifair.audit("package/rule.py", secret="woman")


def listed_hashes(result):
    return {
        entry["path"]: entry["sha256"] for entry in json.loads(Path(result.evidence).read_text())["files"]
    }


def hashes_of(*paths):
    return {path: hashlib.sha256(Path(path).read_bytes()).hexdigest() for path in paths}


@pytest.fixture
def loads(monkeypatch):
    """Lists each estimator that is loaded from a file."""
    estimators, load_file = [], files._load

    def counting_load(file):
        loaded = load_file(file)
        estimators.append(loaded.estimator)
        return loaded

    monkeypatch.setattr(files, "_load", counting_load)
    return estimators


def save_model(name, rows, labels):
    if name == "forest.skops":
        encoder = make_column_transformer((OneHotEncoder(), ["sex"]), remainder="passthrough")
        forest = RandomForestClassifier(3, max_depth=3, n_jobs=2, random_state=0)
        return skops.io.dump(make_pipeline(encoder, forest).fit(rows, labels), name)
    rows = rows.astype({"sex": "category"})
    if name == "lightgbm.txt":
        return lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(rows, labels).booster_.save_model(name)
    return xgboost.XGBClassifier(n_estimators=3, enable_categorical=True).fit(rows, labels).save_model(name)


@pytest.mark.parametrize(
    "name", slow_except(["forest.skops", "lightgbm.txt", "xgboost.json"], "xgboost.json")
)
def test_a_model_file_is_loaded_once_and_left_as_it_was(people, loads, name):
    people = people.dropna()
    people.drop(columns="hired").to_csv("rows.csv", index=False)
    save_model(name, people[["sex", "score"]], people.hired)
    with parsing_once():
        estimator = files.load_model(name, False).estimator
        before = joblib.hash(estimator)
        result = verifair.audit(name, secret="sex", data="rows.csv", score="result.probability")
    assert len(result.exhibits) == 4 and len(loads) == 1 and joblib.hash(estimator) == before
    assert listed_hashes(result) == hashes_of(name, "rows.csv")
    assert verifair.verify(result.evidence) and len(loads) == 2


@pytest.mark.parametrize("is_bare", [False, True])
def test_the_marker_of_one_reading_does_not_reach_the_next(write, loads, is_bare):
    # Sex matters only at a score of -1, which the model cannot see if it takes -1 for missing.
    rows = pd.DataFrame({"sex": [0, 1] * 150, "score": [-1, -1, 5, 5, np.nan, np.nan] * 50})
    model = xgboost.XGBClassifier(n_estimators=5).fit(rows, (rows.score == -1) & (rows.sex == 1))
    (model.get_booster() if is_bare else model).save_model("model.json")
    check = functools.partial(
        verifair.check, "model.json", secret="sex", domain={"sex": "0..1", "score": "{-1, 5}"}
    )
    with parsing_once():
        verdicts = [check(missing=marker).verdict for marker in ("-1", "nan", "-1")]
    assert verdicts == ["proved", "violated", "proved"]
    assert len(loads) == 1 and np.isnan(getattr(loads[0], "missing", np.nan))


class Counting(LogisticRegression):
    calls = 0

    def predict(self, table):
        self.calls += 1
        return super().predict(table)


def count_calls(calls, table):
    calls.append(1)
    return table


def sampling_imputer():
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    return IterativeImputer(sample_posterior=True, random_state=0)


@pytest.mark.parametrize(
    "make_steps",
    [
        lambda: [Counting()],
        lambda: [FunctionTransformer(functools.partial(count_calls, [])), LogisticRegression()],
        lambda: [sampling_imputer(), LogisticRegression()],
    ],
    ids=["subclass", "partial", "imputer"],
)
def test_a_model_that_changes_as_it_predicts_is_new_in_each_reading(write, make_steps):
    rows = [[0, 1], [1, 2], [0, 3], [1, 4]]
    write(pickle.dumps(make_pipeline(*make_steps()).fit(rows, [0, 0, 1, 1])), "model.pkl")
    with parsing_once():
        used = files.load_model("model.pkl", True).estimator
        before = joblib.hash(used)
        used.predict([[0, np.nan]] if "iterativeimputer" in used.named_steps else rows)
        assert joblib.hash(files.load_model("model.pkl", True).estimator) == before != joblib.hash(used)


def test_trust_in_one_load_does_not_reach_the_next(write):
    write(pickle.dumps(LogisticRegression()), "model.pkl")
    with parsing_once():
        files.load_model("model.pkl", True)
        with pytest.raises(verifair.VerifairError, match="--trust"):
            files.load_model("model.pkl", False)


@pytest.mark.parametrize(
    ("read", "first", "second"),
    [
        (read_source, b"x = 1", b"x = 2"),
        (
            lambda path: files.load_object(path, True),
            *(pickle.dumps(LogisticRegression(C=c)) for c in (1, 2)),
        ),
    ],
    ids=["source", "model"],
)
def test_a_target_that_changes_between_readings_is_noticed(write, read, first, second):
    with parsing_once():
        before = read(write(first, "target"))
        with hashes.recording():
            assert read("target") is before
            with pytest.raises(verifair.VerifairError, match="changed while it was being analyzed"):
                read(write(second, "target"))
        assert read("target") is not before


@pytest.mark.parametrize("code", ["tree-bounds", "network-bounds"])
def test_a_proof_on_a_model_has_the_code_of_its_method(write, code):
    rows = pd.DataFrame({"sex": [0, 0, 1, 1] * 50, "score": [0, 9, 0, 9] * 50})
    labels = (rows.score > 0) & (rows.index != 1)
    model = RandomForestClassifier(5, random_state=0) if code == "tree-bounds" else LogisticRegression()
    domain = {"sex": "0..1", "score": "0.0..1.0 | 8.0..9.0"}
    (check,) = verifair.audit(model.fit(rows, labels), secret="sex", domain=domain).checks
    assert {case.code for case in check.proof.cases} == {code}


def test_rows_that_a_domain_shuts_out_leave_the_proof_and_no_rates(people):
    asked = {"secret": "sex", "data": "rows.csv", "domain": {"score": "60..99"}}
    result = verifair.audit("rule.py", **asked)
    assert result.verdict == "proved"
    assert result.limits == (
        "there are no rates: some rows are outside the --domain of score"
        " (drop its --domain, and narrow with --assume)",
    )
    with pytest.raises(verifair.VerifairError, match=r"which is not in 60\.\.99"):
        verifair.audit("rule.py", require="parity_ratio > 0.8", **asked)
