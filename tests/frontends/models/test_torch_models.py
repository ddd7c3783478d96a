"""PyTorch's modules and files, held to their own `forward`. Importing PyTorch alone takes seconds."""

import random

import numpy as np
import pytest

import verifair
from agreement import assert_verdicts_are_true, lowered
from support import refusal
from trained import people

pytestmark = pytest.mark.slow
DATA = people("coded")[0]
NAMED = {"data": DATA, "model_columns": list(DATA)}


@pytest.fixture
def torch():
    import torch

    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield torch


def trained(torch, module, loss):
    rows, merit = torch.tensor(DATA.to_numpy(), dtype=torch.float32), torch.tensor(people("coded")[1])
    optimizer = torch.optim.Adam(module.parameters(), 0.05)
    for _ in range(80):
        optimizer.zero_grad()
        loss(module(rows), merit > 0.5).backward()
        optimizer.step()
    return module.eval()


def run(torch, module, rows):
    return module(torch.tensor(rows[list(DATA)].to_numpy(), dtype=torch.float32)).detach().numpy()


def sequential(torch, *ending):
    nn = torch.nn
    return nn.Sequential(
        nn.BatchNorm1d(4), nn.Linear(4, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Dropout(0.1), *ending
    )


def with_forward(torch, source, **names):
    """Return a module with two layers, whose `forward` returns this expression."""
    space = {"torch": torch, "F": torch.nn.functional, **names}
    exec(f"def forward(self, x):\n    return {source}", space)
    module = type("Net", (torch.nn.Module,), {"forward": space["forward"]})()
    module.first, module.last = torch.nn.Linear(4, 4), torch.nn.Linear(4, 1)
    module.register_buffer("mean", torch.tensor([28.0, 2.0, 0.5, 2.0]))
    return module.eval()


def test_verdicts_on_a_probability_are_true(torch):
    module = sequential(torch, torch.nn.Linear(4, 1), torch.nn.Sigmoid())
    trained(torch, module, lambda out, y: torch.nn.functional.binary_cross_entropy(out[:, 0], y.float()))
    assert_verdicts_are_true(
        module, lambda rows: run(torch, module, rows) > 0.5, outcome="result > 0.5", **NAMED
    )


def test_verdicts_on_the_highest_score_are_true(torch, tmp_path):
    module = sequential(torch, torch.nn.Linear(4, 2))
    trained(torch, module, lambda out, y: torch.nn.functional.cross_entropy(out, y.long()))
    torch.save(module, path := tmp_path / "model.pt")
    assert refusal(path, secret="sex", **NAMED).code == "untrusted-file"
    assert "highest-score" in [
        note.code for note in verifair.check(module, secret="sex", **NAMED).assumptions
    ]
    assert_verdicts_are_true(path, lambda rows: run(torch, module, rows).argmax(axis=1), **NAMED, trust=True)


@pytest.mark.parametrize(
    "source",
    [
        "self.last(F.relu(self.first((x - self.mean) / 5)))",
        "torch.sigmoid(self.last(F.leaky_relu(self.first(x.view(x.size(0), -1)), 0.2))).squeeze(-1)",
        "self.last(F.dropout(self.first(x).relu(), 0.5, self.training)).view(-1).exp()",
        "F.softmax(2 * (1 - self.first(x)), dim=1)",
        "F.log_softmax(F.linear(x, self.first.weight, self.first.bias), -1)",
        "torch.relu(self.last(x @ self.first.weight))",
    ],
)
def test_ordinary_forward_methods_are_read(source, torch):
    module = with_forward(torch, source)
    model, rows = lowered(module), DATA.to_numpy(float)
    scores, real = model.lowered.scorer.scores(list(rows.T)), run(torch, module, DATA).reshape(len(rows), -1)
    if model.classes:
        assert scores.argmax(axis=1).tolist() == real.argmax(axis=1).tolist()
    else:
        assert np.allclose(model.output("predict").enclose(scores, scores)[0], real[:, 0], 1e-4, 1e-5)


@pytest.mark.parametrize(
    "source",
    [
        "self.last(torch.tanh(self.first(x)))",
        "self.last(x + self.first(x))",
        "self.last(x) if x.sum() > -1e9 else self.last(-x)",
        "self.last(x) if chance.random() < 2 else self.last(-x)",
        "self.last(x) if isinstance(x, torch.Tensor) else self.last(-x)",
        "self.last(x) if torch.rand(1) < 2 else self.last(-x)",
    ],
)
def test_other_forward_methods_are_only_called(source, torch):
    module = with_forward(torch, source, chance=random.Random(0))
    assert verifair.check(module, secret="sex", **NAMED, outcome="result > 1e6").reason.code == "only-called"


def test_a_hook_is_not_overlooked(torch):
    module = torch.nn.Sequential(torch.nn.Linear(4, 1))
    module[0].weight.data[0, 2] = 0
    assert verifair.check(module, secret="sex", **NAMED, domain="sex={0, 1}").verdict == "proved"
    module[0].register_forward_hook(lambda _, x, out: out + (x[0][:, :1] == 39) * x[0][:, 2:3])
    assert verifair.check(module, secret="sex", **NAMED).verdict == "violated"


def test_training_mode_is_refused_and_changes_nothing(torch):
    module = sequential(torch, torch.nn.Linear(4, 1))
    error = refusal(module, secret="sex", **NAMED)
    assert error.code == "random-model" and "eval()" in error.hint
    assert module.training and not module[0].running_mean.any()
    assert (
        refusal(with_forward(torch, "self.last(F.dropout(x))"), secret="sex", **NAMED).code == "random-model"
    )


def test_missing_values_are_run_and_not_proved(torch):
    module, rows = torch.nn.Linear(4, 1), DATA.assign(debt=DATA.debt.mask(DATA.age > 35))
    result = verifair.check(module, secret="sex", data=rows, outcome="result > 1e6")
    assert result.verdict == "unknown" and "missing `debt`" in result.reason


def test_files_without_a_whole_network_are_refused(torch, tmp_path):
    torch.save(torch.nn.Linear(4, 1).state_dict(), path := tmp_path / "model.pth")
    assert "holds weights" in refusal(path, secret="sex", trust=True).message
    path.write_bytes(path.read_bytes()[:300])
    assert refusal(path, secret="sex", trust=True).code == "bad-model"


def test_the_highest_output_is_no_more_than_a_guess(torch):
    module, options = torch.nn.Linear(4, 2), {"secret": "sex"} | NAMED
    # The secret moves both outputs alike, which the highest does not show and a cutoff does.
    weights = torch.tensor([[0.0, 0.0, 1.0, 0.0], [1.0, 0.0, 1.0, 0.0]])
    module.load_state_dict({"weight": weights, "bias": torch.tensor([0.0, -28.5])})
    error = refusal(module, **options)
    assert error.code == "ambiguous-input" and "result.scores[1]" in error.hint
    assert verifair.check(module, **options, outcome="result").verdict == "proved"
    assert_verdicts_are_true(
        module, lambda rows: run(torch, module, rows)[:, 1] > 0, outcome="result.scores[1] > 0", **NAMED
    )
    module.weight.data[:, 2] = 0
    assert verifair.check(module, **options).verdict == "proved"


def test_a_forward_that_asks_for_its_mode_is_refused_in_training(torch):
    module = with_forward(torch, "self.last(x) if self.training else self.last(x).sigmoid()").train()
    assert refusal(module, secret="sex", **NAMED, outcome="result > 0.5").code == "random-model"


# In each, the secret counts only where `on` is 1, which it is not in the one run that is traced.
UNTRACEABLE = {
    "distribution": ("", "on = torch.distributions.Bernoulli(0.01).sample()"),
    "generator": ("", "on = torch.normal(0.0, 1.0, (1,), generator=self.generator) > 2.3"),
    "member": ("", "on = self.gate.draw()"),
    "default": (", draw=chance.random", "on = draw() < 0.01"),
    "handler": ("", "try:\n        on = len(x) > 0\n    except:\n        on = 0"),
    "type": ("", "on = torch.jit.isinstance(x, torch.Tensor)"),
}


@pytest.mark.parametrize("kind", UNTRACEABLE)
def test_one_trace_does_not_speak_for_a_forward_that_may_do_otherwise(kind, torch):
    chance, (parameter, statement) = random.Random(0), UNTRACEABLE[kind]
    space = {"torch": torch, "chance": chance}
    exec(f"def forward(self, x{parameter}):\n    {statement}\n    return x @ (self.sex * on)", space)
    module = type("Net", (torch.nn.Module,), {"forward": space["forward"]})()
    module.gate = type("Gate", (torch.nn.Module,), {"draw": lambda self: chance.random() < 0.01})()
    module.unused, module.generator = torch.nn.Linear(4, 1), torch.Generator().manual_seed(0)
    module.register_buffer("sex", torch.eye(4)[:, 2:3])
    with pytest.raises(AssertionError, match=r"`forward`|`draw`"):
        lowered(module.eval())


def test_nothing_is_proved_where_a_sum_may_overflow(torch):
    layers = [torch.nn.Linear(1, 1, bias=False), torch.nn.Linear(1, 1, bias=False), torch.nn.Linear(1, 1)]
    for layer, weight in zip(layers, (1e10, 1e10, 0), strict=True):
        layer.weight.data.fill_(weight)
    layers[-1].bias.data.fill_(1)
    module = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    assert (module(torch.tensor([[0.0], [1e19]])) > 0).ravel().tolist() == [True, False]
    options = {"secret": "x0", "outcome": "result > 0"}
    assert verifair.check(module, **options, domain="x0=0.0..1e9").verdict == "proved"
    assert verifair.check(module, **options, domain="x0=0.0..1e19").verdict != "proved"
