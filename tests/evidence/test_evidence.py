"""Evidence is reproduced as it was written, and not after an edit, even by somebody who mends its digest."""

import copy
import hashlib
import importlib
import json
import shutil
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier

import verifair
from support import ROOT, command
from verifair.evidence.format import digest_of

RULE = """
from limits import CUTOFF

def rule(sex: str, age: int, score: int) -> bool:
    if age > 200 and 3 * age + 2 * score == 2 * age + 2 * score + 7:
        return False
    return score >= (CUTOFF + 10 if sex == "F" else CUTOFF)
"""
ROWS = "sex,age,score\n" + "".join(f"{'FM'[n % 2]},{20 + n % 7},{n // 2}\n" for n in range(200))


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audited")
    for name, text in {"rule.py": RULE, "limits.py": "CUTOFF = 50\n", "rows.csv": ROWS}.items():
        (folder / name).write_text(text)
    verifair.audit(
        folder / "rule.py",
        secret=["sex", "age"],
        data=folder / "rows.csv",
        domain={"age": "0..", "score": "0.."},
        require="parity_ratio >= 0.9",
        out=folder / "out",
    )
    return folder


@pytest.fixture
def copied(audited, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(audited, tmp_path / "elsewhere"))
    return tmp_path / "elsewhere"


def forged(folder, edit, mend=True):
    path = folder / "out/evidence.json"
    evidence = json.loads(path.read_text())
    edit(evidence)
    path.write_text(json.dumps(evidence | ({"digest": digest_of(evidence)} if mend else {})))
    return verifair.verify(path)


def setting(path, value):
    def edit(evidence):
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        for step in steps:
            evidence = evidence[step]
        evidence[last] = value

    return edit


@pytest.mark.slow
def test_evidence_is_reproduced_from_any_folder(copied, audited):
    assert str(audited) not in (copied / "out/evidence.json").read_text()
    done = command("verify", "elsewhere/out/evidence.json", cwd=copied.parent)
    assert done.returncode == 0 and "left out" not in done.stdout
    for claim in (
        "hashes of limits.py, rows.csv, rule.py",
        "in CPython",
        "checked by the solver cvc5",
        "in every case",
        "byte for byte",
    ):
        assert claim in done.stdout


def test_reformatted_evidence_still_passes(copied):
    assert forged(copied, lambda evidence: None, mend=False)


@pytest.mark.slow
def test_files_that_have_moved(copied, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").mkdir()
    evidence = Path(shutil.move(copied / "out", tmp_path / "a"), "evidence.json")
    assert "is missing; say where it is with --root" in verifair.verify(evidence).reason
    assert verifair.verify(evidence, root=copied)


@pytest.mark.parametrize("name", ["rule.py", "limits.py", "rows.csv", "out/report.html"])
def test_an_edited_file(copied, name):
    (copied / name).write_bytes((copied / name).read_bytes() + b"\n")
    result = verifair.verify(copied / "out/evidence.json")
    assert result.verdict == "violated" and Path(name).name in result.reason


def as_proved(evidence):
    evidence["results"][0] |= {"verdict": "proved", "witness": None}
    evidence["verdict"] = "fails"


def without_the_violation(evidence):
    del evidence["results"][0]
    evidence["verdict"] = "fails"


def as_unknown(evidence):
    evidence["results"][0] |= {"verdict": "unknown", "witness": None}
    evidence["verdict"] = "fails"


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (setting("verdict", "proved"), "the results in the evidence make it `violated`"),
        (as_proved, "the evidence says `proved`, and it is `violated`"),
        (lambda evidence: evidence["results"][2].pop("parity_ratio"), "parity_ratio is"),
        (
            lambda evidence: evidence["results"][2]["spread"].update(value=0.5, lower=0, upper=1, exact=None),
            "spread is",
        ),
        (lambda evidence: evidence.pop("created"), "damaged"),
        (without_the_violation, "the check of sex is missing"),
        (setting("results.2.groups.0.selected", 9), "groups[0].selected is"),
        (setting("results.2.by_secret.sex.parity_ratio.value", 0.95), "parity_ratio is 0.8 "),
        (setting("results.2.by_secret.sex.parity_ratio.exact", "9/10"), "parity_ratio is 0.8 "),
        (setting("results.2.by_secret", {}), "by_secret"),
        (setting("results.2.spread", None), "spread"),
        (setting("results.2.requirements.0.verdict", "holds"), "requirements[0].verdict"),
        (setting("results.0.witness.inputs.0.score", 3), "also differ in score"),
        (setting("results.0.witness.inputs.0.age", -1), "which is not in"),
        (setting("results.0.witness.outcomes.0", {"returned": 7}), "the outcomes of the two people"),
        (setting("results.0.witness.source.0.lines.0.text", "pass"), "misquotes rule.py"),
        (setting("results.1.domains.age.spec", "int"), "domains.age.spec"),
        (setting("settings.trust", True), "`trust` is unknown"),
        (lambda evidence: evidence["files"].pop(0), "reads limits.py, which the evidence does not list"),
        (setting("results", 3), "damaged"),
    ],
)
def test_forged_evidence_fails(copied, edit, reason):
    result = forged(copied, edit)
    assert result.verdict == "violated" and reason in result.reason, result


def test_words_are_held_by_the_digest(copied):
    assert "digest" in forged(copied, setting("results.0.assumptions", []), mend=False).reason
    (copied / "out/report.html").unlink()
    assert "the check of sex now also notes: age in 0.. (--domain)" in forged(copied, copy.copy).unchecked


def test_a_violation_does_not_pass_as_unknown(copied):
    assert forged(copied, as_unknown, mend=False).verdict == "violated"
    assert forged(copied, as_unknown).verdict == "unknown"


def test_another_page_with_a_mended_hash(copied):
    (copied / "out/report.html").write_bytes(b"Proved")
    assert (
        "is not the page"
        in forged(copied, setting("report.sha256", hashlib.sha256(b"Proved").hexdigest())).reason
    )


def test_no_time_is_no_verdict(audited):
    assert command("verify", str(audited / "out/evidence.json"), "--timeout", "1e-9").returncode == 3


def test_a_later_format_is_refused(copied):
    with pytest.raises(verifair.VerifairError, match="evidence format 3"):
        forged(copied, setting("format", 3))


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    sorted((ROOT / "tests/stored").glob("evidence-*/*/evidence.json")),
    ids=lambda path: path.parent.name,
)
def test_stored_evidence_is_still_reproduced(path, monkeypatch):
    monkeypatch.chdir(path.parents[1])
    assert (result := verifair.verify(path)), result


def test_objects_in_place_of_files(write):
    rows = pd.DataFrame({"sex": [0, 1] * 20, "score": range(40)})
    model = DecisionTreeClassifier(random_state=0).fit(rows, rows.score + 10 * rows.sex > 25)
    evidence = verifair.audit(model, secret="sex", data=rows).evidence
    assert verifair.verify(evidence).verdict == "unknown"
    assert verifair.verify(evidence, target=model, data=rows)
    assert "not the data frame" in verifair.verify(evidence, target=model, data=rows[1:]).reason
    other = DecisionTreeClassifier(random_state=0).fit(rows, rows.score > 25)
    assert verifair.verify(evidence, target=other, data=rows).verdict == "violated"


def test_a_polars_frame_is_known_by_its_content(write):
    rows = pl.DataFrame({"sex": [0, 1] * 20, "hired": [0, 1, 1, 1] * 10})
    evidence = verifair.audit(secret="sex", data=rows, decision="hired").evidence
    assert verifair.verify(evidence, data=rows)
    assert "not the data frame" in verifair.verify(evidence, data=rows[1:]).reason


def test_a_live_function_is_found_in_its_file(write, monkeypatch):
    write(
        "LIMIT = 5\ndef rule(sex: bool, x: int):\n    return x > 5 + sex * (LIMIT - 5)\n", "audited_live.py"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    module = importlib.import_module("audited_live")
    assert verifair.verify(verifair.audit(module.rule, secret="sex").evidence)
    module.LIMIT = 9
    evidence = verifair.audit(module.rule, secret="sex").evidence
    assert verifair.verify(evidence).verdict == "unknown" and verifair.verify(evidence, target=module.rule)


def test_evidence_grants_no_trust(write):
    rows = pd.DataFrame({"sex": [0, 1] * 5, "score": range(10)})
    pd.to_pickle(DecisionTreeClassifier().fit(rows, rows.sex), "model.pkl")
    evidence = verifair.audit(
        "model.pkl", secret="sex", data=write(rows.to_csv(index=False), "rows.csv"), trust=True
    ).evidence
    with pytest.raises(verifair.VerifairError, match="--trust"):
        verifair.verify(evidence)
    assert verifair.verify(evidence, trust=True)


def test_a_violation_of_two_secrets_together_cannot_be_dropped(write, tmp_path):
    def edit(evidence):
        evidence["results"] = [each for each in evidence["results"] if each["verdict"] != "violated"]
        evidence["results"][0].update(verdict="unknown", example=None)
        evidence["verdict"] = "unknown"

    options = {"domain": {"sex": "0..2", "race": "0..2"}, "assume": "(sex == 2) == (race == 2)"}
    verifair.audit(write("def rule(sex, race): return sex < 2"), secret=["sex", "race"], out="out", **options)
    assert "the check of sex and race was not reached in the audit" in forged(tmp_path, edit).reason


@pytest.mark.slow
def test_an_unfinished_recourse_vouches_for_no_figure(write, tmp_path):
    write("CUTOFF = 50", "limits.py")
    verifair.audit(write(RULE), secret="sex", data=write(ROWS, "rows.csv"), recourse=True, out="out")
    result = forged(tmp_path, lambda evidence: evidence["results"][-1].update(is_settled=False, gap=0.0))
    assert result.verdict == "unknown" and "in the recourse, gap is" in result.reason


POPULATION = """
    import random
    def rule(sex: bool, score: int): return score >= 50
    def people():
        sex = random.choice([False, True])
        return {"sex": sex, "score": random.randint(0, 89) + 10 * sex}
"""


@pytest.mark.parametrize(
    ("people", "reason"),
    [
        ([(False, 41), (True, 51)], None),
        ([(False, 41), (True, 60)], "no draws of the population give both"),
        ([(True, 41), (True, 51)], "in no secret"),
    ],
)
def test_under_a_population_the_two_people_share_their_draws(write, tmp_path, people, reason):
    def edit(evidence):
        evidence["results"][0]["witness"]["inputs"] = [{"sex": sex, "score": score} for sex, score in people]

    path = write(POPULATION)
    verifair.audit(f"{path}:rule", secret="sex", population=f"{path}:people", out="out")
    Path("out/report.html").unlink()
    result = forged(tmp_path, edit)
    if reason is None:
        assert result and any("come from the same draws" in claim for claim in result.checked)
    else:
        assert result.verdict == "violated" and reason in result.reason


def test_no_time_stops_the_check_of_a_certificate():
    for path in (ROOT / "tests/stored").glob("certificate-*.json"):
        assert verifair.verify(path, timeout=1e-9).reason.code == "timeout"
