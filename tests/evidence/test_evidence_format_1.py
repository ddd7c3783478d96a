"""Evidence that the first release wrote is checked on the domains that it records."""

import json
import shutil

import pytest

import verifair
from support import ROOT
from verifair.evidence import inputs
from verifair.evidence.format import digest_of
from verifair.evidence.verify.format_1.reproduction import LATER_SETTINGS
from verifair.options.commands import AuditOptions
from verifair.solve.smt.process import SolverProcess

STORED = ROOT / "tests/stored/evidence-1"

RULES = """
def cutoff(sex: bool, score: int):
    assert 0 <= score <= 99
    return score > 90 and sex

def related(sex: bool, low: int, high: int):
    assert 0 <= low <= 9 and 0 <= high <= 9
    assert low <= high
    return low > high if sex else high > 5
"""


def verified(path, edit):
    evidence = json.loads(path.read_text())
    edit(evidence)
    path.write_text(json.dumps(evidence | {"digest": digest_of(evidence)}))
    return verifair.verify(path)


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    return tmp_path / "stored"


def as_format_1(name, source):
    """Make an audit with one `--assume` look as if the input had been given a narrower domain."""

    def edit(evidence):
        evidence["format"], evidence["report"]["layout"] = 1, 1
        del evidence["proofs"], evidence["certificates"]
        evidence["obligations"] = []
        evidence["settings"] = {k: v for k, v in evidence["settings"].items() if k not in LATER_SETTINGS}
        evidence["settings"]["assume"] = []
        for result in evidence["results"]:
            result["domains"][name] = source
            result.update({"conditions": []} if result["part"] == "check" else {})

    return edit


def test_the_later_settings_are_just_those_that_format_1_lacks():
    then = json.loads((STORED / "rows/evidence.json").read_text())["settings"]
    assert sorted([*then, *LATER_SETTINGS]) == sorted(inputs.REQUIRED_SETTINGS)
    assert {name: getattr(AuditOptions(), name) for name in LATER_SETTINGS} == LATER_SETTINGS


@pytest.mark.slow
def test_verify_says_which_domains_were_guessed(stored):
    result = verifair.verify("guessed/evidence.json")
    assert result and {note.about for note in result.warnings if note.code == "guessed-domain"} == {
        "sex",
        "years",
    }
    assert not verifair.verify("domains/evidence.json").warnings


def test_a_second_solver_that_disagrees_refutes(stored, monkeypatch):
    def solve(process, query, *more, real=SolverProcess.solve):
        reply = real(process, query, *more)
        return reply._replace(status="sat") if query.solver == "cvc5" else reply

    monkeypatch.setattr(SolverProcess, "solve", solve)
    result = verifair.verify("asserted/evidence.json")
    assert result.verdict == "violated" and "cvc5 finds a solution" in result.reason


def test_a_proof_on_a_narrower_domain_is_reproduced_with_a_warning(write, tmp_path):
    verifair.audit(write(RULES) + ":cutoff", secret="sex", assume="score <= 90", out="out")
    narrow = as_format_1("score", {"spec": "0..90", "source": "assert"})
    result = verified(tmp_path / "out/evidence.json", narrow)
    assert result, result
    assert [note.code for note in result.warnings] == ["recorded-domain", "differs-today"]
    assert "the check of sex is violated" in result.warnings[1]


def test_a_recorded_domain_leaves_an_assert_in_force(write, tmp_path):
    """Of the 52 pairs with `low <= high` and `low <= 7`, 31 have `high > 5`."""
    audit = verifair.audit(write(RULES) + ":related", secret="sex", assume="low <= 7", out="out")
    assert str(audit.selection.spread.exact) == "31/52"
    result = verified(
        tmp_path / "out/evidence.json", as_format_1("low", {"spec": "0..7", "source": "assert"})
    )
    assert result, result


@pytest.mark.parametrize(
    ("name", "edit", "reason"),
    [
        ("rows", lambda results: results[2].pop("parity_ratio"), "parity_ratio is"),
        ("rows", lambda results: results[3].update(gap=0.5), "gap is"),
        ("domains", lambda results: results[0]["domains"]["age"].update(spec="18..99"), "domains.age.spec"),
        ("bounds", lambda results: results[0]["witness"]["outcomes"].reverse(), "the outcomes of the two"),
    ],
)
def test_forged_evidence_fails(stored, name, edit, reason):
    result = verified(stored / name / "evidence.json", lambda evidence: edit(evidence["results"]))
    assert result.verdict == "violated" and reason in result.reason, result


def test_verifying_shows_no_text_that_the_evidence_hides(stored):
    assert "Quux" not in verifair.verify("names/evidence.json").to_json()
