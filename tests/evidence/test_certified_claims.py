"""Bounds on the size of an effect, and proofs about models, are certified for just what the evidence says."""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import verifair
from verifair.evidence.format import digest_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared_solver")]

# The secret moves the price by 80 at most.
PRICE = """def price(female: bool, age: int):
    assert 20 <= age <= 100
    return 400 + (age - {youngest} if female else 0)
"""
DISTRICTS = [48172, 59283, 71937, 80413]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def audited(target, **options):
    result = verifair.audit(target, secret="female", out="out", force=True, trust=True, **options)
    return json.loads(Path(result.evidence).read_text())


def audited_price(youngest=20, **options):
    Path("price.py").write_text(PRICE.format(youngest=youngest))
    return audited("price.py", **options)


def verified(evidence, **options):
    """Verify evidence whose digest is mended, and which has no report."""
    Path("out/report.html").unlink(missing_ok=True)
    Path("out/evidence.json").write_text(json.dumps(evidence | {"digest": digest_of(evidence)}))
    return verifair.verify("out/evidence.json", trust=True, **options)


@pytest.mark.parametrize(
    ("options", "verdict", "claims"),
    [
        ({"tolerance": 80}, "proved", ["violation"]),
        ({"crosses": "390..410"}, "proved", ["violation"]),
        ({"largest": True}, "violated", ["largest"]),
        ({"largest": True, "tolerance": 80}, "proved", ["violation", "largest"]),
        ({"largest": True, "tolerance": 95}, "proved", ["violation", "largest"]),
        ({"largest": True, "crosses": "390..410"}, "proved", ["violation", "largest"]),
    ],
)
def test_each_claim_about_a_size_is_certified(options, verdict, claims):
    evidence = audited_price(**options)
    assert evidence["verdict"] == verdict
    assert [proof["about"] for proof in evidence["proofs"]] == claims
    assert verified(evidence, certificates_only=True) and verified(evidence)


def test_a_bound_needs_its_own_certificate():
    evidence = audited_price(largest=True, tolerance=95)
    verdict, bound = evidence["proofs"]
    unlisted = verified(evidence | {"proofs": [verdict]}, certificates_only=True)
    assert unlisted.verdict == "violated" and "lists no proof" in unlisted.reason
    bound["derivation"] = verdict["derivation"]  # true, but of 95 and not of 80
    assert "belongs to no proof" in verified(evidence).reason
    del evidence["certificates"][1:]  # those of the bound
    result = verified(evidence)
    assert result.verdict == "violated" and "not about this target" in result.reason


@pytest.mark.parametrize("keeps_certificate", [False, True])
def test_a_bound_that_is_too_low_fails(keeps_certificate):
    evidence = audited_price(largest=True)
    evidence["results"][0]["largest_effect"] |= {"value": 79.0, "lower": 79.0, "upper": 79.0, "exact": "79"}
    if not keeps_certificate:
        evidence["proofs"][0] |= {"derivation": None, "reason": "the time ran out"}
    assert verified(evidence).verdict == "violated"


def test_the_certificates_of_another_target_fail():
    other = audited_price(youngest=30, tolerance=80)
    evidence = audited_price(tolerance=80) | {key: other[key] for key in ("proofs", "certificates")}
    result = verified(evidence)
    assert result.verdict == "violated" and "not about this target" in result.reason


def all_open_trees(certificate):
    ends = "-1e9 1e9 " * len(certificate["claim"].get("bounded", ()))
    return {"cuts": [], "tree": "b", "bounds": [ends]}


def all_open_network(certificate):
    ends = {"lo": -1e9, "hi": 1e9}
    box = {key: [end] * len(certificate["claim"]["box"]) for key, end in ends.items()}
    return {"sums": [], "cuts": "", "open": [{"box": 0, "scores": {}, **box}]}


@pytest.mark.parametrize(
    ("model", "kind", "all_open"),
    [
        (GradientBoostingRegressor(n_estimators=8, random_state=0), "trees", all_open_trees),
        (Ridge(), "network", all_open_network),
    ],
)
def test_a_pipeline_on_private_categories(model, kind, all_open):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"female": random.integers(0, 2, 200), "district": random.choice(DISTRICTS, 200)})
    rows["age"] = random.integers(18, 80, 200)
    price = rows.age / 90 + rows.female * (rows.district == DISTRICTS[2]) + (rows.district == DISTRICTS[1])
    encoder = make_column_transformer((OneHotEncoder(), ["district"]), remainder="passthrough")
    joblib.dump(make_pipeline(encoder, model).fit(rows, price), "model.joblib")
    rows.to_csv("rows.csv", index=False)
    evidence = audited("model.joblib", data="rows.csv", tolerance=1.1)
    assert verified(evidence, certificates_only=True) and verified(evidence)
    assert not any(str(district) in json.dumps(evidence["certificates"]) for district in DISTRICTS)

    # An argument that leaves everything open is true, and shows nothing.
    certificate = next(each for each in evidence["certificates"] if each["kind"] == kind)
    certificate["argument"] = all_open(certificate)
    result = verified(evidence, certificates_only=True)
    assert result.verdict == "violated" and "leaves boxes open" in result.reason
