"""Real outputs have exactly the keys, and the types, that `docs/tools/json_keys.py` describes."""

import json
import runpy
import types
from typing import Any, Literal, NotRequired, Union, get_args, get_origin, get_type_hints, is_typeddict

import pandas as pd
import pytest

import json_keys
import verifair
from support import ROOT, command

EXAMPLES = ROOT / "examples"
LOAN, CITY, ROWS = EXAMPLES / "loan.py", EXAMPLES / "city.py", EXAMPLES / "model/applicants.csv"
RULE = "def rule(sex: str, income: int): return income > (60_000 if sex == 'F' else 50_000)"


def keys_seen(value, hint, path="$"):
    """Assert that the value has the type, and return each class and key that it has."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is NotRequired:
        return keys_seen(value, parts[0], path)
    if origin in (Union, types.UnionType):  # always with None
        return set() if value is None else keys_seen(value, parts[0], path)
    if origin in (list, dict):
        assert type(value) is origin, path
        items = value.items() if origin is dict else enumerate(value)
        return {seen for key, item in items for seen in keys_seen(item, parts[-1], f"{path}.{key}")}
    if is_typeddict(hint):
        hints = get_type_hints(hint, include_extras=True)
        required = {key for key, each in hints.items() if get_origin(each) is not NotRequired}
        assert (required - set(value), set(value) - set(hints)) == (set(), set()), path
        inner = {seen for key in value for seen in keys_seen(value[key], hints[key], f"{path}.{key}")}
        return inner | {(hint, key) for key in value}
    if origin is Literal:
        assert value in parts, path
    elif hint is not Any:
        assert type(value) in ((int, float) if hint is float else (hint,)), path
    return set()


def assert_described(results, *classes):
    """Check each result against the class of its name. Every key of `classes` must occur in some result."""
    seen = set()
    for result in results:
        seen |= keys_seen(json.loads(result.to_json()), getattr(json_keys, type(result).__name__))
    wanted = [getattr(json_keys, name) for name in classes]
    described = {(cls, key) for cls in wanted for key in get_type_hints(cls)}
    assert described - seen == set()


def test_check(write):
    raising = write("def rule(sex: bool): return 1 // sex")
    results = [
        verifair.check(LOAN, secret="gender"),
        verifair.check(EXAMPLES / "hire.py", secret="gender"),
        verifair.check(raising, secret="sex"),
        verifair.check(CITY, secret="race", population=f"{CITY}:resident"),
    ]
    assert_described(results, "CheckResult", "Witness", "Outcome", "Place", "Domain", "Codes")


def test_measure(write):
    people = pd.read_csv(ROWS).assign(survey=1.5, old=lambda rows: rows.age > 40)
    people.loc[0, "sex"] = None
    options = {"label": "repaid", "weight": "survey", "given": "debt > 9000", "reference": "sex=M"}
    results = [
        verifair.measure(LOAN, secret="gender", require="spread <= 0.1"),
        verifair.measure(write(RULE), data=people, secret=["sex", "old"], **options),
        verifair.measure(write(RULE), data=people, secret="sex"),
        verifair.measure(
            data=people, decision="income", secret="sex", score="result", control="age", reference="sex=M"
        ),
        verifair.measure(
            data=people.assign(p_a=0.3, p_b=0.7), decision="old", secret="g", membership="g=p_*"
        ),
    ]
    assert_described(results, "Versus", "GroupScore", "ErrorCount", "Swap", "SwapSide", "SwapShare")
    assert_described(results, "MeasureResult", "Group", "Counts", "Requirement", "Population", "Estimate")


def test_proxies(write):
    people = pd.DataFrame({"x": [0, 0, 1, 1] * 50, "y": [0, 1, 0, 1] * 50, "sex": list("FMMF") * 50})
    result = verifair.proxies(write("def rule(x: int, y: int): return x != y"), data=people, secret="sex")
    assert_described([result], "ProxiesResult", "GroupProxies", "InputPart", "InputPair", "Use", "Ends")


def test_compare(write):
    old, new = write(RULE, "old.py"), write(RULE.replace("60_000", "55_000"), "new.py")
    results = [
        verifair.compare(old, old),
        verifair.compare(old, new, data=ROWS, secret="sex", label="repaid"),
    ]
    assert_described(results, "CompareResult", "ComparedPerson", "GroupChange", "ChangedRegion", "Accuracy")


def test_repair(tmp_path):
    pytest.importorskip("libcst")
    result = verifair.repair(LOAN, secret="gender", out=tmp_path / "fixed.py")
    assert_described([result], "RepairResult", "Edit", "RunnerUp")


def test_recourse():
    rows = pd.DataFrame({"gender": ["F", "M"], "income": [46_000, 30_000], "debt": [30_000, 0]})
    result = verifair.find_recourse(LOAN, data=rows, secret="gender", count=2, reasons=True)
    assert_described([result], "RecourseResult", "Recourse", "Alternative", "GroupCost", "CostBounds")
    assert_described([result], "DenialReason", "CommonReason")


def test_audit_and_verify(write):
    audit = verifair.audit(write(RULE), data=ROWS, secret="sex")
    assert_described([audit, verifair.verify(audit.evidence)], "VerifyResult")
    with open(audit.evidence, encoding="utf-8") as file:
        evidence = json.load(file)
    keys_seen(evidence, json_keys.Evidence)
    regions = [region for part in evidence["results"] for region in part.get("regions", ())]
    assert (json_keys.Region, "affected") in keys_seen(regions, list[json_keys.Region])
    stored = json.loads((ROOT / "tests/stored/evidence-2/rows/evidence.json").read_text("utf-8"))
    assert (json_keys.StoredCertificate, "claim") in keys_seen(stored, json_keys.Evidence)


def test_an_error_and_a_project(write):
    done = command("check", LOAN, "--secret", "gendre", "--format", "json")
    keys_seen(json.loads(done.stdout), json_keys.ErrorOutput)
    write(f"[[tool.verifair.checks]]\ntarget = '{LOAN}'\nsecret = 'gender'", "pyproject.toml")
    project = json.loads(command("check", "--format", "json").stdout)
    keys_seen(project, json_keys.ProjectOutput)
    (result,) = project["results"]
    assert result.pop("name") and keys_seen(result, json_keys.CheckResult)


@pytest.mark.slow
def test_poisoning():
    results = [
        verifair.prove_poisoning(),
        verifair.check_poisoning(EXAMPLES / "poisoning/neighbors.json"),
        verifair.simulate_poisoning("diabetes", secret="sex"),
    ]
    assert_described(
        results, "Claim", "PoisoningResult", "QueryCost", "SimulationCosts", "SimulationRise", "Detection"
    )


@pytest.mark.slow
def test_explain():
    from sklearn.linear_model import LogisticRegression

    people = pd.read_csv(ROWS)[:150]
    numbers = people[["income", "debt"]].div(10_000).assign(sex=(people.sex == "M").astype(float))
    model = LogisticRegression().fit(numbers[["income", "debt"]], people.approved)
    results = [
        verifair.audit_explanations(model, data=numbers, secret="sex", rows=[0, 1]),
        verifair.audit_explanations(model, data=numbers, secret="sex", explainer="wachter"),
    ]
    assert_described(results, "ExplainResult", "Signal", "SearchVerdict", "GroupShift")


@pytest.mark.slow
def test_images(write):
    digits = runpy.run_path(str(EXAMPLES / "images/digits.py"))
    classifier, images = digits["classifier"](), {"images": digits["IMAGES"], "labels": digits["LABELS"]}
    trained = verifair.train_images(classifier, images, classes=["3", "8"], epochs=1)
    assert_described([trained, verifair.show_images(classifier, images)], "TrainedPair", "Direction")
