"""Random ReLU networks on boxes of integers, held to their outputs on every point."""

import itertools

import numpy as np

import verifair
from kinds import judged, refused
from relu_models import domains, everybody, random_network
from support import check_on
from verifair.count import probability
from verifair.count.networks import search
from verifair.count.networks.tails import Tails
from verifair.count.structure import StructuralCounter
from verifair.ir.models.network import Layer, Network, NetworkInput
from verifair.ir.terms import ops
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.ranges import Range
from verifair.solve.cubes import ModelCall
from verifair.solve.networks.linear_bounds import Affine, FoldedNetwork, LinearBounds, Region
from verifair.solve.networks.paired_bounds import PairedBounds
from verifair.solve.networks.space import InputSpace

BOX = {"sex": (0, 1), "a": (0, 11), "b": (-4, 4), "c": (1, 6)}
PEOPLE = everybody(BOX)
ASSUMPTIONS = ["a >= 0", "a > 2 * c", "a * b < 7 and c != 3", "a < 3 or b > 1"]


def leave_to_bounds(patch):
    """Leave a goal with a network to the branch and bound alone."""
    patch.setattr("verifair.solve.model_methods.wide_search", lambda *arguments: None)
    patch.setattr("verifair.solve.model_methods.Relaxation.rewrite", lambda self, goal: self.terms.true)


def question(seed):
    """Return a model, the options of a check, and whether brute force finds a violation."""
    random = np.random.default_rng(seed)
    kind = ["label", "three", "never-worse", "cutoff", "computed"][seed % 5]
    hidden = [[], [6], [5, 4], [4, 4, 3]][seed // 5 % 4]
    model = random_network(random, BOX, hidden, 3 if kind == "three" else 1, 10 ** random.uniform(-3.5, -0.5))
    options = {"secret": "sex", "domain": domains(BOX), "assume": random.choice(ASSUMPTIONS).item()}
    outcomes, chance = model.predict(PEOPLE), model.predict_proba(PEOPLE)[:, 1]
    if kind == "never-worse":
        options["never_worse"] = "sex == 1"
    elif kind == "cutoff":
        options["outcome"], outcomes = "result.probability > 0.55", chance > 0.55
    elif kind == "computed":
        options["outcome"] = "result.probability * 20 + c > 14"
        outcomes = chance * 20 + PEOPLE.c.to_numpy() > 14
    first, second = outcomes.reshape(2, -1)[:, PEOPLE.eval(options["assume"]).to_numpy()[: len(PEOPLE) // 2]]
    return model, options, (second < first if kind == "never-worse" else first != second).any()


def weights_of(model):
    return [each.tolist() for each in (*model.coefs_, *model.intercepts_)]


def verdict(case):
    model, options, is_violated = question(case.seed)
    case.asks(weights_of(model), options)
    leave_to_bounds(case.patch)
    try:
        return judged(check_on(case.solver, model, {"arithmetic"}, **options), is_violated)
    except verifair.VerifairError as error:
        assert error.code == "constant-outcome" and not is_violated, error
        return refused(error)


def check_each_step(patch):
    """Count by linear bounds however few the people are, and compare each step with calling the model."""
    widths, steps = [], search.NetworkCounter.steps
    patch.setattr(probability, "_MAX_PREDICTIONS", 0)
    patch.setattr(search, "_FIRST_LOOK_WORK", 1)

    def compared(found, truth):
        for bounds in found:
            assert bounds.sure and bounds.lo <= truth <= bounds.hi
            widths.append(bounds.width)
            yield bounds

    def checked_steps(counter, event):
        truth = StructuralCounter(Terms(), {}).by_enumeration(event, 10**6)
        return compared(steps(counter, event), truth.lo)

    patch.setattr(search.NetworkCounter, "steps", checked_steps)
    return widths


def assert_holds(estimate, truth, width):
    assert estimate.confidence == 1
    assert estimate.lower - 1e-12 <= truth <= estimate.upper + 1e-12
    assert estimate.upper - estimate.lower <= width


def measurement(case):
    random = np.random.default_rng(case.seed)
    hidden, classes = case.random.choice([[], [6], [5, 4], [4, 4, 3]]), case.random.choice([1, 1, 3])
    model = random_network(random, BOX, hidden, classes, 10 ** random.uniform(-2.5, 0))
    wins = (model.predict(PEOPLE) == 1).reshape(2, -1)
    case.asks(weights_of(model))
    check_each_step(case.patch)
    asked = {"secret": "sex", "domain": domains(BOX), "outcome": "result == 1", "precision": 0.02}
    try:
        found = verifair.measure(model, method="exact", **asked)
    except verifair.VerifairError as error:
        assert error.code == "constant-outcome" and wins.min() == wins.max(), error
        return refused(error)
    assert_holds(found.spread, (wins[0] != wins[1]).mean(), 1)
    for group in found.groups:
        assert_holds(group.rate, wins[group.secret["sex"]].mean(), 1)
    return "enclosed" if found.spread.exact is None else "exact"


def paired_bounds(case, boxes=2):
    """Bound sums of the scores of two copies, which differ in the first layer's bias as the secret's do."""
    random = np.random.default_rng(case.seed)
    widths = [3, *random.integers(2, 7, case.seed % 4), 2]
    layers = [
        (random.normal(size=shape), random.normal(size=shape[1])) for shape in itertools.pairwise(widths)
    ]
    shift = random.normal(size=widths[1]) * 10 ** random.uniform(-2, 0)
    case.asks(layers[0][0].tolist(), shift.tolist())
    copies = [layers, [(layers[0][0], layers[0][1] + shift), *layers[1:]]]
    networks = [FoldedNetwork(each, np.full(widths[1], 100.0), 3) for each in copies]
    region = Region(random.normal(size=(3, boxes)), 10 ** random.uniform(-2, 0.3, (3, boxes)), [], [])
    pair = PairedBounds(networks, [LinearBounds(each, region) for each in networks], region)
    weights = np.array([[[1, 0], [-1, 1], [2, 0], [1, 1]], [[-1, 0], [1, -1], [-1, 0], [1, -2]]], float)
    points = region.center + region.radius * random.uniform(-1.5, 1.5, (200, 3, boxes)).clip(-1, 1)
    exact = 0
    for each, own in zip(copies, weights, strict=True):
        signal = points.transpose(2, 0, 1)
        for depth, (matrix, bias) in enumerate(each):
            signal = (np.maximum(signal, 0) if depth else signal) @ matrix + bias
        exact = exact + signal @ own.T
    for row, function in enumerate(pair.above(weights, boxes)):
        assert ((function.slopes * points).sum(axis=1) + function.offset >= exact[..., row].T).all()
    return "enclosed"


def tails_of(terms, variables, arguments, distributions, lo, hi):
    network = Network(
        [NetworkInput(place, 1.0) for place in range(len(arguments))],
        [Layer(np.eye(len(arguments)), np.zeros(len(arguments)))],
    )
    space = InputSpace([call := ModelCall(network, tuple(arguments))], [], terms.deadline)
    assert space.variables == variables
    return Tails(space, distributions, space.boxes(lo, hi)), space.networks[call].layers[0][0]


def shares_of_a_sum(generator, sizes, count):
    """Return the bounds on the share of each of `count` boxes where a random sum is high, and the shares."""
    terms = Terms()
    variables = [terms.variable("x", int, Range(0, size - 1)) for size in sizes]
    table = terms.ite(
        terms.le(variables[3], 1),
        terms.const(5.0),
        terms.ite(terms.le(variables[3], 5), terms.const(-1.0), terms.const(2.0)),
    )
    arguments = [*(terms.apply(ops.TO_FLOAT, each) for each in variables[:3]), table]
    lo, hi = np.sort(generator.integers(0, np.array(sizes)[:, None], (2, 4, count)), axis=0).astype(float)
    laws, folded = tails_of(terms, variables, arguments, {}, lo, hi)
    # Whole weights put many people exactly on the threshold.
    weights = np.where(
        np.arange(count) % 2, generator.integers(-2, 3, (4, count)), generator.normal(size=(4, count))
    )
    points = np.indices(sizes).reshape(4, -1)
    sums = weights.T @ np.vstack([points[:3], np.array([5, 5, -1, -1, -1, -1, 2])[points[3]]])
    inside = ((lo.T[..., None] <= points) & (points <= hi.T[..., None])).all(axis=1)
    thresholds = np.array([generator.choice(row[own]) for row, own in zip(sums, inside, strict=True)]) - 1e-9
    truth = ((sums >= thresholds[:, None]) & inside).sum(axis=1) / inside.sum(axis=1)
    return laws.share_at_most(Affine(folded @ weights, -thresholds)), truth


def tail_bounds(case):
    sizes = [case.random.randint(2, 40), case.random.randint(2, 9), 3, 7]
    found, truth = shares_of_a_sum(np.random.default_rng(case.seed), sizes, 2)
    case.asks(sizes, found.tolist(), truth.tolist())
    assert (found >= truth).all()
    return "enclosed"
