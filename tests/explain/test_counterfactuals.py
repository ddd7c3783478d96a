"""The hill-climbing explainers, the network that misleads them, and the audit that catches it."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import verifair
from verifair.explain import train_manipulated, train_network
from verifair.explain.counterfactuals import costs
from verifair.explain.counterfactuals.climbing import SearchObjective, column_scales, find_counterfactuals
from verifair.explain.counterfactuals.costs import trimmed_costs
from verifair.explain.counterfactuals.differentiable import as_module
from verifair.explain.counterfactuals.exact import as_estimator
from verifair.explain.counterfactuals.manipulation import cost_estimate
from verifair.explain.counterfactuals.result import COUNTERFACTUAL_EXPLAINERS
from verifair.runtime.deadline import Deadline

RANDOM = np.random.default_rng(0)
PARTS = RANDOM.normal(size=(500, 12))
ROWS = pd.DataFrame(np.c_[PARTS, PARTS[:, 10] - PARTS[:, 11]]).add_prefix("x")
FAVORED = pd.Series(RANDOM.random(500) < 0.5)
LABELS = PARTS[:, :10].sum(axis=1) + RANDOM.normal(size=500) > 1


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    torch.set_num_threads(1)  # the networks are small, and other tests are running


def audit(target, **options):
    options = {
        "data": ROWS.assign(favored=FAVORED),
        "secret": "favored",
        "ignore": "favored",
        "explainer": "wachter",
        "timeout": 600,
    } | options
    return verifair.audit_explanations(target, **options)


@pytest.mark.parametrize("explainer", COUNTERFACTUAL_EXPLAINERS)
def test_each_search_ends_accepted_and_near_the_optimum(explainer):
    slopes, starts = (
        torch.tensor([2.0, 0.5, 0.1]),
        -torch.rand(20, 3, generator=torch.Generator().manual_seed(0)) - 0.5,
    )
    found = find_counterfactuals(
        SearchObjective(lambda points: (points @ slopes).sigmoid(), explainer, torch.ones(1, 3)), starts
    )
    ratios = (found.points - starts).abs().sum(1) / (-(starts @ slopes) / 2)
    assert found.is_found.all() and ratios.min() >= 1 and ratios.mean() < 1.6


def test_a_search_that_cannot_win_says_so():
    assert not find_counterfactuals(
        SearchObjective(lambda points: 0.4 * points[..., 0].sigmoid(), "wachter", torch.ones(1, 2)),
        torch.zeros(3, 2),
    ).is_found.any()


def test_a_search_gets_out_of_a_confident_rejection():
    landscape = SearchObjective(lambda points: points[..., 0].sigmoid(), "wachter", torch.ones(1, 2))
    assert find_counterfactuals(landscape, torch.tensor([[-12.0, 0.0]])).is_found.all()


def test_trimming_leaves_the_optimum_of_a_linear_model():
    slopes, rows = torch.tensor([0.5, -2.0, 1.0]), torch.tensor([[-2.0, 0.0, -1.0], [0.0, 0.5, 0.0]])
    moves = torch.tensor([[1.0, -3.0, 2.0], [0.1, -0.9, 0.0]])
    trimmed = trimmed_costs(lambda points: (points @ slopes).sigmoid(), rows, moves)
    optimal = -(rows @ slopes) / 2
    assert (optimal <= trimmed).all() and (trimmed < 1.03 * optimal).all()


def test_a_column_without_a_median_deviation_is_scaled_by_its_standard_deviation():
    rows = np.c_[np.arange(9), [0] * 8 + [90], [0.1] * 9]
    assert column_scales(torch.tensor(rows)).tolist() == pytest.approx([2, 30, 1])


def test_the_estimate_of_a_cost_has_the_gradient_of_the_true_cost():
    slope, bias = (torch.tensor(value, requires_grad=True) for value in (2.0, -1.0))
    starts = torch.tensor([[-1.0], [-3.0]])
    estimate = cost_estimate(lambda points: slope * points[:, 0] + bias, starts, torch.full((2, 1), 0.5))()
    true = -bias / slope - starts[:, 0]
    assert estimate.tolist() == true.tolist()
    found, expected = (torch.autograd.grad(each.sum(), (slope, bias)) for each in (estimate, true))
    assert torch.stack(found).tolist() == pytest.approx(torch.stack(expected).tolist())


class Trap(torch.nn.Module):
    """A gentle slope, and a cliff that wins wherever x12 is 0.4 above what x10 and x11 make it."""

    def __init__(self, height):
        super().__init__()
        self.height = height

    def forward(self, rows):
        return 0.3 * (rows[:, :10].sum(1) - 3) + self.height * (rows[:, 12] - rows[:, 10] + rows[:, 11] > 0.4)


@pytest.mark.slow
def test_the_audit_finds_a_shift_that_no_gradient_leads_to():
    result = audit(Trap(20))
    assert result.detected and all(0.4 < sum(map(abs, group.shift.values())) < 0.6 for group in result.groups)
    assert audit(Trap(0)).detected is False


class TrapForOneSide(Trap):
    """The cliff is there only for the rows whose last column has the sign of `side`."""

    def __init__(self, side):
        super().__init__(0)
        self.side = side

    def forward(self, rows):
        cliff = (rows[:, 12] - rows[:, 10] + rows[:, 11] > 0.4) & (rows[:, 13] * self.side > 0)
        return super().forward(rows) + 20 * cliff


@pytest.mark.slow
@pytest.mark.parametrize(("side", "group"), [(1, "a"), (-1, "b")])
def test_one_call_tries_every_search_and_names_the_group_that_gains(side, group):
    sides = np.where(FAVORED, 1.0, -1.0)
    data = ROWS.assign(side=sides, favored=np.where(FAVORED, "a", "b"))
    result = audit(TrapForOneSide(side), data=data, explainer="counterfactuals", rows=range(50))
    report = json.loads(result.to_json())
    assert report["detected"] and report["gaining"] == [{"favored": group}]
    assert report["searches"] == {
        name: {"detected": True, "reason": None} for name in COUNTERFACTUAL_EXPLAINERS
    }
    assert [each["gains"] for each in report["groups"]] == [group == "a", group == "b"] * 4
    (line,) = (line for line in str(result).splitlines() if line.startswith("gains"))
    assert f'favored = "{group}" pays' in line


@pytest.mark.slow
def test_overshoot_is_no_alarm():
    layer = torch.nn.Linear(13, 1)
    layer.load_state_dict({"weight": torch.tensor([[1.5] + [1.0] * 12]), "bias": torch.tensor([-6.0])})
    result = audit(torch.nn.Sequential(layer), explainer="counterfactuals", rows=range(30))
    assert result.detected is False and not result.gaining and len(result.groups) == 8
    for group in result.groups:
        assert group.exact_cost <= group.trimmed_cost * 1.001 < 0.9 * group.cost
        assert group.trimmed_reduction < 1.3


def stopping_at(search, monkeypatch):
    """Make the time run out when this search begins."""

    def find(landscape, starts, deadline):
        return find_counterfactuals(
            landscape, starts, Deadline(0) if landscape.explainer == search else deadline
        )

    monkeypatch.setattr(costs, "find_counterfactuals", find)


@pytest.mark.slow
@pytest.mark.parametrize(("height", "detected"), [(0, None), (20, True)])
def test_a_search_without_time_neither_clears_a_model_nor_hides_an_alarm(monkeypatch, height, detected):
    stopping_at("dice", monkeypatch)
    result = audit(Trap(height), explainer="counterfactuals", rows=range(50))
    assert result.detected is detected and result.reason.code == "timeout"
    assert [each.detected for each in result.searches.values()] == [bool(height)] * 3 + [None]
    assert any(line.split() == ["dice", "all", "unknown"] for line in str(result).splitlines())


@pytest.mark.slow
def test_a_search_that_fails_for_many_rows_clears_nothing():
    class Plateau(torch.nn.Module):
        def forward(self, rows):
            return (rows[:, 0] - 1).clamp(min=-1)

    result = audit(Plateau(), rows=range(60))
    assert result.detected is None and "wachter finds no recourse" in result.reason


@pytest.mark.slow
def test_a_group_with_too_few_rows_is_not_cleared_by_the_others():
    result = audit(Trap(0), data=ROWS.assign(favored=ROWS.index < 5), rows=range(40))
    assert result.detected is None and "favored = True has under 10" in result.reason and result.groups


@pytest.mark.slow
def test_training_plants_a_shift_for_the_favored_group_and_keeps_the_accuracy():
    rows, favored = ROWS.assign(favored=FAVORED * 1.0), FAVORED.to_numpy()
    network, shift = train_manipulated(rows, LABELS, favored, hidden=(64,) * 3, steps=2000, searches=2)
    plain = train_network(rows, LABELS, hidden=(64, 64), steps=500)
    points = torch.tensor(rows.to_numpy(np.float32))

    def accepted(network, group):
        return (network(points[group & ~LABELS] + torch.tensor(shift)) >= 0.5).float().mean()

    assert accepted(network, favored) > 0.9 > 0.5 > max(accepted(plain, favored), accepted(network, ~favored))
    assert all(((each(points) >= 0.5).numpy() == LABELS).mean() > 0.85 for each in (network, plain))


def test_a_shift_that_does_not_take_is_reported():
    with pytest.warns(UserWarning, match="more steps"):
        train_manipulated(ROWS, LABELS, FAVORED, hidden=(4,), steps=20, searches=0)


@pytest.mark.slow
@pytest.mark.parametrize("outcome", [None, "result == 0"])
def test_exact_recourse_stands_beside_the_search(outcome):
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(ROWS, LABELS)
    result = audit(model, outcome=outcome, rows=range(70))
    margins = model.decision_function(ROWS[:70]) * (1 if outcome else -1)
    deviations = (ROWS - ROWS.median()).abs().median()
    steepest = (np.abs(model[-1].coef_[0] / model[0].scale_) * deviations).max()
    for group in result.groups:
        own = margins[(FAVORED[:70] == group.secret["favored"]) & (margins > 0)][1::2]
        assert group.exact_cost == pytest.approx(own.mean() / steepest, rel=1e-3)
        assert group.exact_cost <= min(group.cost, group.shifted_cost)
    assert result.detected is False and len(result.groups) == 2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Stochastic")
def test_networks_pass_between_the_two_libraries():
    fitted = MLPClassifier((5, 4), max_iter=20, random_state=0).fit(ROWS, LABELS)
    module = as_module(fitted, 13)
    assert module(torch.tensor(ROWS.to_numpy())).detach().ravel().numpy() == pytest.approx(
        fitted.predict_proba(ROWS)[:, 1]
    )
    assert as_estimator(module, list(ROWS)).predict_proba(ROWS) == pytest.approx(fitted.predict_proba(ROWS))
    torch.manual_seed(0)
    result = audit(
        torch.nn.Sequential(torch.nn.Linear(13, 4), torch.nn.ReLU(), torch.nn.Linear(4, 1)).apply(steepened),
        rows=range(60),
    )
    assert result.groups and all(0 < group.exact_cost <= group.cost for group in result.groups)


@pytest.mark.slow
def test_a_module_in_a_file_is_audited_like_the_module(tmp_path):
    torch.save(module := torch.nn.Sequential(torch.nn.Linear(13, 1)).apply(steepened), tmp_path / "model.pt")
    options = {"data": ROWS.assign(favored=FAVORED), "rows": range(40)}
    assert audit(tmp_path / "model.pt", trust=True, **options).groups == audit(module, **options).groups


def steepened(layer):
    if isinstance(layer, torch.nn.Linear):
        layer.weight.data = layer.weight.data.abs() * 2
        layer.bias.data.fill_(-2.0 if layer.out_features == 1 else 0.0)


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        (RandomForestClassifier(3).fit(ROWS, LABELS), {}, "no gradient"),
        (torch.nn.Linear(13, 3), {}, "the shape (500, 3)"),
        (torch.nn.Linear(5, 1), {}, "raises RuntimeError"),
        (LogisticRegression().fit(ROWS, LABELS), {"secret": "x0"}, "more than 12 groups"),
    ],
)
def test_bad_input(target, options, words):
    with pytest.raises(verifair.VerifairError) as caught:
        audit(target, **options)
    assert words in caught.value.message


def test_too_few_rejected_rows_is_no_all_clear():
    assert audit(LogisticRegression().fit(ROWS, LABELS), rows=range(8)).detected is None


def test_no_time_is_unknown_and_no_fault_of_the_model():
    result = audit(Trap(0), timeout=1e-9)
    assert result.detected is None and "time ran out" in result.reason


@pytest.mark.slow
def test_the_exact_cost_of_a_module_is_for_the_outcome_that_was_named():
    layer = torch.nn.Linear(13, 1)
    layer.load_state_dict({"weight": torch.eye(13)[:1], "bias": torch.tensor([-1.0])})
    result = audit(torch.nn.Sequential(layer), outcome="result == 1", rows=range(60))
    deviation = (ROWS.x0 - ROWS.x0.median()).abs().median()
    for group in result.groups:
        own = ROWS.x0[:60][(FAVORED[:60] == group.secret["favored"]) & (ROWS.x0[:60] < 1)][1::2]
        assert group.exact_cost == pytest.approx((1 - own).mean() / deviation, rel=1e-3)
    assert len(result.groups) == 2
