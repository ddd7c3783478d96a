"""The condition language, held against Python's own reading of the same text."""

import pytest

from kinds import endings
from kinds.conditions import condition
from verifair import VerifairError
from verifair.spec.conditions import read_condition


def test_conditions_mean_what_python_means():
    assert endings(condition, range(300)) == {"equal": 300}


def test_a_condition_finds_inputs_by_short_and_quoted_names():
    names = ["p.age", "q.age", "p.sex", "hours per-week", "notes"]
    assert read_condition("", "p.age > `hours per-week` and sex and notes", names, []).reads == {*names} - {
        "q.age"
    }


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("age > 1", "ambiguous-name"),
        ("p.aeg > 1", "unknown-name"),
        ("__import__('os')", "unknown-name"),
        ("p.age >", "bad-expression"),
        ("p.age = 1", "bad-expression"),
        ("min(p.age)", "bad-expression"),
        ("", "bad-expression"),
        pytest.param("-" * 5000 + "1", "too-large", id="deep"),
    ],
)
def test_a_bad_condition_is_refused_with_its_code(text, code):
    with pytest.raises(VerifairError) as caught:
        read_condition("--assume", text, ["p.age", "q.age"], [])
    assert caught.value.code == code
