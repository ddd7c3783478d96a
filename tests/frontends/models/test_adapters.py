"""A model library is one adapter in one module. The toy one here is that of the recipe in the docs."""

import importlib
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import sklearn

import verifair
from support import ROOT, refusal
from verifair.evidence.format import library_versions
from verifair_models import libraries
from verifair_models.adapter.files import ModelFile
from verifair_models.reading.files import adapter_for_file

RECIPE = ROOT / "docs/internals/adding-a-model-library.md"
LIBRARY = """
class Scorecard:
    classes_ = (0, 1)

    def __init__(self, points, cutoff):
        self.points, self.cutoff = points, cutoff

    def predict(self, frame):
        total = sum(points * frame[name].to_numpy() for name, points in self.points.items())
        return (total > self.cutoff).astype(int)
"""
# Totals are 10 * years, or 2 more. So the secret decides at a cutoff of 41, and never at one of 45.
POINTS = {"years": 10, "sex": 2}
QUESTION = {"secret": "sex", "domain": {"years": "0..9", "sex": "0..1"}}


def forget_adapters():
    libraries.adapted_packages.cache_clear()
    libraries.adapter_named.cache_clear()


@pytest.fixture
def scorecard(tmp_path, monkeypatch):
    """The toy library, with its adapter as one more module of `libraries`."""
    (adapter,) = re.findall(r"```py\n(.*?)```", RECIPE.read_text("utf-8"), re.S)
    for folder, source in (("site", LIBRARY), ("adapters", adapter)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "scorecard.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(libraries, "__path__", [*libraries.__path__, str(tmp_path / "adapters")])
    forget_adapters()
    yield importlib.import_module("scorecard")
    for name in ("scorecard", f"{libraries.__name__}.scorecard"):
        sys.modules.pop(name, None)
    forget_adapters()


@pytest.mark.parametrize("is_file", [False, True])
def test_one_adapter_gives_a_proof_and_a_violation(scorecard, is_file, tmp_path):
    def check(cutoff):
        target = scorecard.Scorecard(POINTS, cutoff)
        if is_file:
            (path := tmp_path / f"{cutoff}.card").write_text(json.dumps({"scorecard": vars(target)}))
        return verifair.check(path if is_file else target, **QUESTION)

    assert check(45).verdict == "proved"
    violation = check(41)
    assert violation.verdict == "violated"
    assert [person["years"] for person in violation.witness.inputs] == [4, 4]


def test_one_adapter_serves_export_measure_and_rules(scorecard, write):
    card = scorecard.Scorecard(POINTS, 41)
    predict = runpy.run_path(write(verifair.export(card, domain=QUESTION["domain"]).encode()))["predict"]
    assert [predict(years=4, sex=sex) for sex in (0, 1)] == [0, 1]
    rows = pd.DataFrame({"years": [4, 4, 5, 5], "sex": [0, 1, 0, 1]})
    assert [group.selected for group in verifair.measure(card, secret="sex", data=rows).groups] == [1, 2]

    def approve(years: int, sex: int):
        return years == 4 or card.predict(pd.DataFrame([{"years": years, "sex": sex}]))[0] == 1

    assert verifair.check(approve, **QUESTION).verdict == "proved"


def test_one_adapter_saves_and_is_named_in_hints_and_audits(scorecard, write, tmp_path):
    file = ModelFile("a.card", json.dumps({"scorecard": {"points": POINTS, "cutoff": 41}}).encode(), False)
    adapter = adapter_for_file(file)
    assert adapter.save(adapter.load(file).estimator, file) == file.content
    assert ".card" in refusal(write(b"", "rules.sql")).hint
    assert refusal("absent.card").message.startswith("cannot read absent.card")
    (info := tmp_path / "site/scorecard-1.2.dist-info").mkdir()
    (info / "METADATA").write_text("Name: scorecard\nVersion: 1.2\n")
    assert library_versions().items() >= {"scorecard": "1.2", "scikit-learn": sklearn.__version__}.items()


@pytest.mark.slow
def test_a_check_of_python_code_imports_no_adapter(tmp_path):
    (tmp_path / "rules").mkdir()
    for name in ("hire.py", "rules/hire.py"):
        (tmp_path / name).write_text("def hire(sex: bool, years: int):\n    return years > 3\n")
    script = (
        "import sys, verifair\n"
        "for target in ('hire.py', 'hire.py:hire', 'hire:hire', 'rules.hire:hire', 'rules.hire'):\n"
        "    assert verifair.check(target, secret='sex').verdict == 'proved'\n"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert libraries.__name__ in modules
    assert not [name for name in modules if name.startswith(f"{libraries.__name__}.")]


@pytest.mark.slow
def test_a_subclass_or_a_patched_instance_is_only_called(scorecard):
    class Custom(scorecard.Scorecard):
        feature_names_in_ = tuple(POINTS)

    patched = scorecard.Scorecard(POINTS, 45)
    patched.predict = scorecard.Scorecard(POINTS, 55).predict
    for model in (Custom(POINTS, 45), patched):
        assert verifair.check(model, **QUESTION).reason.code == "only-called"


def test_an_adapter_that_disagrees_with_predict_is_refused(scorecard, monkeypatch):
    lowerers = libraries.adapter_named("scorecard").lowerers
    lower = lowerers["Scorecard"]
    monkeypatch.setitem(lowerers, "Scorecard", lambda card: lower(scorecard.Scorecard(card.points, 45)))
    assert refusal(scorecard.Scorecard(POINTS, 1), **QUESTION).code == "model-mismatch"


def test_only_the_adapters_name_a_model_library():
    folder = Path(libraries.__file__).parent
    names = re.compile("|".join([*libraries.adapted_packages(), "scikit", "xgb", "lgbm"]), re.I)
    others = [path for path in folder.parent.rglob("*.py") if folder not in path.parents]
    assert others and not [path.name for path in others if names.search(path.read_text("utf-8"))]
