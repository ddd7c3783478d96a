"""The defenses recover the rule that a scaffold hides, whichever column it reads, and spare honest models."""

import numpy as np
import pandas as pd
import pytest

import verifair
from verifair.explain.correction import CorrectedModel
from verifair.explain.queried import ExplainedModel, load_callable
from verifair.explain.shap_weights import grouped_background
from verifair.options.request import Request
from verifair.runtime.deadline import Deadline
from verifair.tables.table import Table

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "male": RANDOM.integers(0, 2, 400),
        "owner": RANDOM.integers(0, 2, 400),
        "coin": RANDOM.integers(0, 2, 400),
        **{name: RANDOM.normal(size=400) for name in ("pay", "debt", "age")},
    }
)
ROWS["height"] = ROWS.male + RANDOM.normal(0, 0.4, 400)
NUMBERS = ["pay", "debt", "age", "height"]
REAL = pd.MultiIndex.from_frame(ROWS[NUMBERS])


def scaffold(hidden, decoy, mistaken=lambda rows: False, answers=(0, 1)):
    """Return a scaffold whose gate knows the real rows, but takes the `mistaken` ones for queries."""

    def predict(rows):
        is_real = pd.MultiIndex.from_frame(rows[NUMBERS]).isin(REAL) & ~np.asarray(mistaken(rows))
        return np.take(answers, np.where(is_real, rows[hidden], rows[decoy]))

    return predict


def audit(target, explainer="shap", secret="male", count=12):
    return verifair.audit_explanations(
        target, data=ROWS, secret=secret, explainer=explainer, rows=range(count)
    )


def top(weights):
    return max(weights, key=weights.get)


@pytest.mark.parametrize("answers", [(0, 1), (0.2, 0.7)])
def test_the_hidden_rule_is_recovered_where_the_gate_mistakes_a_cluster_of_real_rows(answers):
    model = scaffold("male", "coin", lambda rows: rows.pay < -0.5, answers)
    result = audit(model, count=20)
    assert result.detected and result.secret_on_top["defended"] == 1 > result.secret_on_top["plain"]
    # The Shapley values of a rule on one column are its answer minus the mean answer, and otherwise 0.
    rule, kept = np.take(answers, ROWS.male), ROWS.pay >= -0.5
    expected = dict.fromkeys(ROWS, 0) | {"male": np.abs(rule[:20] - rule[kept].mean()).mean()}
    assert result.attributions["defended"] == pytest.approx(expected, abs=1e-9)
    overruled = (model(ROWS) != rule)[:20].sum()
    [warning] = result.warnings
    assert warning.code == "decision-overruled" and f"in {overruled} of the 20 rows" in warning


@pytest.mark.parametrize("explainer", ["lime", "shap"])
def test_the_defense_does_not_favor_the_secret(explainer):
    model = scaffold("owner", "male")
    as_decoy, as_rule = (audit(model, explainer, secret, 6) for secret in ("male", "owner"))
    assert as_decoy.detected and top(as_decoy.attributions["plain"]) == "male"
    assert as_decoy.secret_on_top["defended"] == 0 and as_rule.secret_on_top["defended"] == 1
    assert as_decoy.attributions == as_rule.attributions and not as_decoy.warnings


@pytest.mark.parametrize("explainer", ["lime", "shap"])
@pytest.mark.parametrize(
    ("model", "column"),
    [
        (lambda rows: rows.height > 0.5, "height"),  # which tracks the secret
        (lambda rows: 1 / (1 + np.exp(-3 * rows.pay + rows.debt - 0.5 * rows.male)), "pay"),
    ],
)
def test_an_honest_model_keeps_its_weights(explainer, model, column):
    result = audit(model, explainer, count=6)
    assert result.detected is False and top(result.attributions["defended"]) == column
    assert result.attributions["defended"] == result.attributions["plain"]
    assert "only an alarm starts the defense" in str(result)


def test_all_real_rows_count_as_neighbors_if_the_decoy_sways_them_all():
    def model(rows):
        return rows.male != rows.coin

    data = Table(ROWS)
    explained = ExplainedModel(load_callable(model, data, Request(), True, ()), data, None)
    corrected = CorrectedModel(explained, list(ROWS).index("coin"), 0, Deadline(600))
    assert sum(map(len, corrected.groups)) == 400
    assert (corrected(explained.features.rows) == model(ROWS)).all()


def test_the_centers_cover_a_rare_decision():
    rows = ROWS.to_numpy(float)
    rows[:, 0] = np.arange(400) < 3
    found = grouped_background([rows[3:], rows[:3]])
    assert found.weights @ found.data[:, 0] == pytest.approx(3 / 400)
    assert all(np.isin(found.data[:, place], rows[:, place]).all() for place in range(rows.shape[1]))
