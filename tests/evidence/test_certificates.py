"""Each proof of an audit has certificates, and one that is false or about something else does not pass."""

import hashlib
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
import z3

import verifair
from support import ROOT, command
from verifair.certificates.checkers import CHECKERS
from verifair.evidence.format import digest_of
from verifair.report.html import audit_report

pytestmark = pytest.mark.usefixtures("shared_solver")

# Its proof needs two readings, and a second goal: that the assumption never divides by zero.
ASSUMED = "100 // (2 * n - 7) < 50"
RULE = """
def rule(female: bool, a, n: int):
    assert 0 <= a <= 9999 and n >= 0
    return (n + 7 * female) - 7 * female > 900 and a > 5
"""
PERSON = "from typing import TypedDict\nclass Person(TypedDict):\n    female: bool\n    n: int\n"


def audited(folder, source, **options):
    (folder / "rule.py").write_text(source)
    result = verifair.audit(folder / "rule.py", out=folder / "out", **{"secret": "female", **options})
    assert result.checks[0], result
    return json.loads(Path(result.evidence).read_text())


def steps_in(node):
    return {node.get("step"), *(step for piece in node["pieces"] for step in steps_in(piece))} - {None}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    audited(folder := tmp_path_factory.mktemp("certified"), RULE, assume=ASSUMED)
    return folder


@pytest.fixture
def forged(original, tmp_path, monkeypatch):
    """Return a function that edits the evidence, mends its digest, and verifies it."""
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "copy"))
    Path("out/report.html").unlink()

    def verify(edit, **options):
        evidence = json.loads((original / "out/evidence.json").read_text())
        edit(evidence)
        Path("out/evidence.json").write_text(json.dumps(evidence | {"digest": digest_of(evidence)}))
        return verifair.verify("out/evidence.json", **options)

    return verify


def with_script(change):
    def edit(evidence):
        claim = evidence["certificates"][0]["claim"]
        claim["smtlib"] = change(claim["smtlib"])

    return edit


def test_every_reading_and_goal_is_certified(original, forged):
    proofs = json.loads((original / "out/evidence.json").read_text())["proofs"]
    assert {(bool(proof["reading"]), proof["about"]) for proof in proofs} == {
        (is_other, about) for is_other in (False, True) for about in ("violation", "failure")
    }
    assert "can be checked without the code that found it" in (original / "out/report.html").read_text()
    Path("rule.py").unlink()
    result = forged(lambda evidence: None, certificates_only=True)
    assert result and "by the solver cvc5" in result.checked[0]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (with_script(lambda script: script.rpartition("(assert")[0] + "\n(check-sat)\n"), "finds a solution"),
        (with_script(lambda script: "(assert (< x 0))"), "cannot read"),
        (with_script(lambda script: '(echo "unsat")(exit)'), "more than declarations"),
        (lambda evidence: evidence["proofs"].clear(), "lists no proof"),
        (lambda evidence: evidence["proofs"][0]["derivation"]["pieces"].clear(), "rests on no certificate"),
        (lambda evidence: evidence["certificates"].clear(), "damaged"),
        (
            lambda evidence: evidence["certificates"].append(evidence["certificates"][0]),
            "belongs to no proof",
        ),
    ],
)
def test_a_false_certificate_fails_alone(forged, edit, reason):
    result = forged(edit, certificates_only=True)
    assert result.verdict == "violated" and reason in result.reason, result


def swapped(evidence):
    first, second = evidence["proofs"][:2]
    first["derivation"], second["derivation"] = second["derivation"], first["derivation"]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (with_script(lambda script: "(assert false)"), "not about this target"),
        pytest.param(swapped, "not about this target", marks=pytest.mark.slow),
        pytest.param(
            lambda evidence: evidence["proofs"][-1].update(about="cutoff"),
            "other proofs",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_true_certificate_for_another_claim_fails(forged, edit, reason):
    result = forged(edit)
    assert result.verdict == "violated" and reason in result.reason, result


@pytest.mark.slow
def test_naming_other_versions_does_not_pass_another_claim(forged):
    def edit(evidence):
        swapped(evidence)
        evidence["version"] = "0.0.1"

    assert "verifair 0.0.1 is now" in (result := forged(edit)).reason and result.verdict == "unknown"


@pytest.mark.slow
def test_a_proof_without_a_certificate_is_named(tmp_path):
    # Only evaluation knows `atan2`, and its table would be too long.
    source = """import math
def rule(female: bool, a: int):
    assert 0 <= a <= 30_000
    return math.atan2(a, 10_000) > 0.78539 if female else a >= 10_000
"""
    evidence = audited(tmp_path, source)
    assert evidence["verdict"] == "proved" and "has no certificate" in evidence["limits"][-1]
    assert "Only verifair itself can check" in (tmp_path / "out/report.html").read_text()
    done = command("verify", "out/evidence.json", "--certificates-only", cwd=tmp_path)
    assert done.returncode == 3 and "the proof for female has no certificate" in done.stdout
    whole = verifair.verify(tmp_path / "out/evidence.json")
    assert whole and any("has no certificate" in line for line in whole.unchecked)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("head", "secret"),
    [
        ("def rule(female: bool, n: int):\n    print(f'Ada is {female}')", "female"),
        (f"{PERSON}def rule(person: Person):\n    n = person['n']", "person['female']"),
    ],
    ids=["logged", "field"],
)
def test_runs_that_are_cut_off_are_certified_by_the_text(tmp_path, head, secret):
    source = head + "\n    while n > 1:\n        n //= 2\n    return n > 0\n"
    evidence, path = audited(tmp_path, source), tmp_path / "out/evidence.json"
    assert verifair.verify(path, certificates_only=True) and verifair.verify(path)
    (claim,) = (each["claim"] for each in evidence["certificates"] if each["kind"] == "unread")
    assert "Ada" not in claim["source"]

    def with_step(step, **options):
        (tmp_path / "out/report.html").unlink(missing_ok=True)
        claim["source"] = original_source.replace("n //= 2", step)
        path.write_text(json.dumps(evidence | {"digest": digest_of(evidence)}))
        return verifair.verify(path, **options)

    original_source = claim["source"]
    assert "reads the secret" in with_step(f"n //= 2 + {secret}", certificates_only=True).reason
    assert "not about this target" in with_step("n //= 3").reason


def test_the_verdict_must_follow_from_the_results_even_with_certificates_alone(forged):
    result = forged(lambda evidence: evidence.update(verdict="holds"), certificates_only=True)
    assert result.verdict == "violated" and "make it `proved`" in result.reason


def test_an_edited_report_fails_even_with_certificates_alone(forged):
    Path("out/report.html").write_text("All is well.")
    result = forged(lambda evidence: None, certificates_only=True)
    assert result.verdict == "violated" and "not the report of this evidence" in result.reason


@pytest.mark.parametrize("certificates_only", [False, True])
def test_a_target_that_would_not_be_checked_is_refused(forged, certificates_only):
    with pytest.raises(verifair.VerifairError, match="target"):
        forged(lambda evidence: None, target=lambda female: female, certificates_only=certificates_only)


def test_a_target_that_has_changed_fails_even_with_certificates_alone(forged):
    Path("rule.py").write_text(RULE.replace("- 7", "- 8"))
    result = forged(lambda evidence: None, certificates_only=True)
    assert result.verdict == "violated" and "rule.py has changed" in result.reason


@pytest.mark.parametrize("path", ["evidence-1/rows", "evidence-2/decisions"])
def test_no_certificates_are_no_pass(path):
    result = verifair.verify(ROOT / "tests/stored" / path / "evidence.json", certificates_only=True)
    assert result.verdict == "unknown" and "no certificate" in result.reason


@pytest.mark.slow
def test_without_cvc5(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cvc5", None)
    monkeypatch.chdir(tmp_path)
    assert all(proof["derivation"] for proof in audited(tmp_path, RULE)["proofs"])
    alone, whole = (verifair.verify("out/evidence.json", certificates_only=only) for only in (True, False))
    assert alone.verdict == "unknown" and "pip install 'verifair[cvc5]'" in alone.reason
    assert whole and "by z3; for an independent solver, run: pip install" in " ".join(whole.checked)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parameters", "result", "step", "fair", "unfair"),
    [
        ("x: float", "math.erf(x) * 3.5 > 0.5", "congruence", None, None),
        ("a: int", "(a + 7 * female) - 7 * female > 900", "congruence", "(- 7)", "(- 8)"),
        ("x: float", "x > 100 and x * 1.1 + female > 50", "linear", None, None),
        ("a: int, b: int", "a * (b + 1) if female else a * b + a", "nonlinear", None, None),
        ("a: Literal[1, 7, 8]", "math.log(a) > 2 if female else a > 7", "linear", None, None),
        ("a: Literal[0, 1, 2, 3]", "math.erf(a) > 0.9 if female else a > 1", "small-inputs", None, None),
        (
            "a: Annotated[int, Interval(ge=0, le=9999)]",
            "math.erf(a % 10) > 0.9 if female else a % 10 > 1",
            "tables",
            None,
            None,
        ),
    ],
)
def test_an_obligation_states_the_program(tmp_path, parameters, result, step, fair, unfair):
    head = "import math\nfrom typing import Annotated, Literal\nfrom annotated_types import Interval\n"
    evidence = audited(tmp_path, f"{head}def rule(female: bool, {parameters}):\n    return {result}\n")
    (proof,), (certificate,) = evidence["proofs"], evidence["certificates"]
    script = certificate["claim"]["smtlib"]
    assert step in steps_in(proof["derivation"]) and "declare-" in script
    for text, expected in [(script, z3.unsat), *([(script.replace(fair, unfair), z3.sat)] if fair else [])]:
        solver = z3.Solver()
        solver.from_string(text)
        assert solver.check() == expected


@pytest.mark.parametrize("shows_rows", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_no_value_of_the_data_is_in_a_certificate(tmp_path, shows_rows):
    names = [f"Quux{number}-{4_817_203 + 1_111 * number}" for number in range(12)]
    rows = "".join(f"{bool(place % 2)},{name},{place}\n" for place, name in enumerate(names))
    (tmp_path / "rows.csv").write_text(f"female,name,score\n{rows}")
    source = """def rule(female, name, score):
    return int(name.split("-")[1]) + score + female - female > 4_820_017
"""
    evidence = audited(tmp_path, source, data=tmp_path / "rows.csv", show_rows=shows_rows)
    stored = json.dumps(evidence["certificates"])
    assert all(proof["derivation"] for proof in evidence["proofs"]) and "Quux" not in stored
    assert any(name.partition("-")[2] in stored for name in names) == shows_rows


@pytest.mark.slow
def test_no_part_of_a_birth_date_is_in_a_certificate(tmp_path):
    dates = [(61, 17), (73, 19), (87, 23), (94, 29)]
    rows = "".join(f"{female},19{year}-05-{day}\n" for year, day in dates for female in (False, True))
    (tmp_path / "rows.csv").write_text(f"female,born\n{rows}")
    source = (
        "def rule(female, born):\n    return int(born[2:4]) * 400 + int(born[8:]) + female > 30000 + female\n"
    )
    evidence = audited(tmp_path, source, data=tmp_path / "rows.csv")
    scripts = " ".join(certificate["claim"]["smtlib"] for certificate in evidence["certificates"])
    numbers = set(map(int, re.findall(r"\b\d+\b", scripts)))
    assert all(proof["derivation"] for proof in evidence["proofs"]) and 30000 in numbers
    assert numbers.isdisjoint(
        part for year, day in dates for part in (year, day, year * 400, year * 400 + day)
    )


@pytest.mark.parametrize("kind", sorted(CHECKERS))
def test_a_stored_certificate_of_each_kind_is_still_confirmed(kind):
    """The models are not stored, since their files and their translation depend on the libraries."""
    path = ROOT / f"tests/stored/proofs-2/{kind}.json"
    evidence = json.loads(path.read_text("utf-8"))
    assert kind in {each["kind"] for each in evidence["certificates"]}
    assert (result := verifair.verify(path, certificates_only=True)), result
    assert hashlib.sha256(audit_report(evidence)).hexdigest() == evidence["report"]["sha256"]
