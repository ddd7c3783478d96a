"""A repaired file serves the target's callers, and does not leave a copy of the secret at work."""

import importlib
import pickle
import runpy

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import verifair

pytestmark = [pytest.mark.usefixtures("shared_solver"), pytest.mark.slow]

PEOPLE = pd.DataFrame([{"sex": sex, "age": age} for sex in "FM" for age in range(30)], range(100, 160))
DOMAIN = {"sex": '{"F", "M"}', "age": "0..29"}


def repaired(write, body, parameters="df: pd.DataFrame"):
    pytest.importorskip("libcst")
    source = f"import sys\nimport numpy as np\nimport pandas as pd\ndef rule({parameters}):\n    {body}\n"
    assert verifair.repair(write(source), secret="sex", out="new.py", domain=DOMAIN)
    return runpy.run_path("new.py")["rule"]


@pytest.mark.parametrize(
    "result",
    ["np.where(df.sex == 'F', df.age > 20, df.age > 17)", "np.select([df.sex == 'F'], [df.age], df.age * 2)"],
)
def test_an_array_stays_an_array(write, result):
    outcomes = repaired(write, f"return {result}")(PEOPLE)
    assert type(outcomes) is np.ndarray and (outcomes[:30] == outcomes[30:]).all()


def test_one_number_in_place_of_a_column_is_no_repair(write):
    with pytest.raises(verifair.VerifairError, match=r"result\[1\] was a Series, and is now a plain value"):
        repaired(write, "return df.age > 17, df.sex.map({'F': 2, 'M': 1})")


def test_that_is_noticed_where_the_comparison_runs_out_of_time(write, monkeypatch):
    monkeypatch.setattr(importlib.import_module("verifair.repair.judge"), "_SHARE_FOR_COUNT", 1e-9)
    with pytest.raises(verifair.VerifairError, match="is now a plain value"):
        repaired(write, "return df.age > 17, df.sex.map({'F': 2, 'M': 1})")


def test_an_exit_status_is_repaired(write):
    rule = repaired(
        write, "return age > 17 if age > 5 else sys.exit(1 if sex == 'F' else 0)", "sex: str, age: int"
    )
    statuses = set()
    for sex in "FM":
        with pytest.raises(SystemExit) as caught:
            rule(sex, 0)
        statuses.add(caught.value.code)
    assert len(statuses) == 1


@pytest.mark.parametrize("options", [{}, {"require": "parity_ratio >= 0.8", "label": "good"}])
def test_a_copy_of_the_secret_must_go_too(tmp_path, options):
    rows = PEOPLE.assign(sex=(PEOPLE.sex == "F") + 0, c7=(PEOPLE.sex == "M") + 1)
    good = rows.age > 10 + 9 * rows.sex
    (tmp_path / "old.pkl").write_bytes(pickle.dumps(LogisticRegression().fit(rows, good)))
    options = options | {"out": tmp_path / "new.pkl", "data": rows.assign(good=good), "trust": True}
    with pytest.raises(verifair.VerifairError, match="uses `c7`"):
        verifair.repair(tmp_path / "old.pkl", secret="sex", **options)
    assert verifair.repair(tmp_path / "old.pkl", secret=["sex", "c7"], **options)
    decisions = pickle.loads(options["out"].read_bytes()).predict(rows)
    assert (decisions[:30] == decisions[30:]).all()
