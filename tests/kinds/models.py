"""Fitted models in small random boxes, held to their own `predict` on everybody there.

Many boxes are far from the boundary or just touch it, so both verdicts are common.
"""

import functools
import random
from fractions import Fraction

import joblib
import numpy as np

import verifair
from composed import COMPOSED, composed
from kinds import judged, refused
from trained import TREES, ZOO, everybody, fitted, people, varies

QUESTIONS_PER_MODEL = 10


def question(model, chance):
    """Return a random `--outcome`, and a function that computes the same on a table."""
    if not hasattr(model, "classes_"):
        cutoff = round(chance.uniform(0.7, 2), 2)
        return f"result > {cutoff}", lambda rows: model.predict(rows).astype(float) > cutoff
    place = chance.randrange(len(model.classes_))
    label, cutoff = repr(model.classes_.tolist()[place]), chance.choice([0.25, 0.4, 0.5, 0.7])
    if not hasattr(model, "predict_proba") or chance.random() < 0.4:
        return f"result == {label}", lambda rows: model.predict(rows) == model.classes_[place]

    def chances(rows):
        return model.predict_proba(rows)[:, place].astype(float)

    if chance.random() < 0.7:
        return f"result.probabilities[{label}] >= {cutoff}", lambda rows: chances(rows) >= cutoff
    return f"result.probabilities[{label}] * 100 + age > 70", lambda rows: chances(rows) * 100 + rows.age > 70


def small_box(chance):
    age, debt = chance.randrange(16, 40), chance.randrange(-4, 8)
    return {
        "age": range(age, age + chance.choice([2, 3, 6])),
        "debt": range(debt, debt + chance.choice([1, 2, 4])),
    }


def _one_of(names, case):
    """Return a name, which neighboring seeds share so that few models are fitted."""
    return random.Random(case.seed // QUESTIONS_PER_MODEL).choice(list(names))


def _verdict(case, name, model, kind, outcome, decide, has_gaps, **options):
    rows, domain = everybody(kind, **small_box(case.random), gaps=has_gaps)
    secret = case.random.choice(["sex", "sex", "job", "age"])
    case.asks(name, secret, domain, outcome)
    try:
        result = verifair.check(model, secret=secret, domain=domain, outcome=outcome, timeout=2, **options)
    except verifair.VerifairError as error:
        return refused(error)
    return judged(result, varies(rows, np.ravel(decide(rows)), [secret]).any())


def _estimator_verdict(case, name, model, kind):
    return _verdict(case, name, model, kind, *question(model, case.random), case.random.random() < 0.3)


def plain_model(case):
    name = _one_of(ZOO, case)
    return _estimator_verdict(case, name, fitted(name), ZOO[name][1])


def composed_model(case):
    name = _one_of(COMPOSED, case)
    return _estimator_verdict(case, name, composed(name), COMPOSED[name][1])


def pipeline_with_steps(case):
    from pipelines import PIPELINES, pipeline

    name = _one_of(PIPELINES, case)
    return _estimator_verdict(case, name, *pipeline(name))


@functools.cache
def _graph(name):
    from onnx_graphs import MODELS, converted

    return converted(*MODELS[name])


def onnx_graph(case):
    from onnx_graphs import MODELS

    name = _one_of(MODELS, case)
    (graph, outputs), (_, kind, task, _) = _graph(name), MODELS[name]
    kind = "coded" if kind == "matrix" else kind
    cutoff = round(case.random.uniform(0.7, 2), 2)
    outcome = f"result > {cutoff}" if task == "amount" else "result"

    def decide(rows):
        first = outputs(rows)[0]
        return first.astype(float) > cutoff if task == "amount" else first

    data = people(kind)[0][:60]
    return _verdict(case, name, graph, kind, outcome, decide, False, data=data, model_columns=list(data))


def two_models(case):
    kinds = {name: tuple(about) for name, (_, *about) in ZOO.items() if about[1] in ("binary", "three")}
    old = case.random.choice(list(kinds))
    new = case.random.choice([name for name in kinds if kinds[name] == kinds[old]])
    rows, domain = everybody(ZOO[old][1], **small_box(case.random), gaps=False)
    options = {"domain": domain, "nobody_loses": case.random.random() < 0.5}
    case.asks(old, new, options)
    before, after = fitted(old).predict(rows), fitted(new).predict(rows)
    try:
        result = verifair.compare(fitted(old), fitted(new), outcome="result", timeout=5, **options)
    except verifair.VerifairError as error:
        return refused(error)
    for figure, moved in ((result.changed, after != before), (result.lost, after < before)):
        assert not figure or figure.exact in (None, Fraction(int(moved.sum()), len(rows))), result
        assert not figure or figure.lower - 1e-15 <= moved.mean() <= figure.upper + 1e-15, result
    return judged(result, (after < before if options["nobody_loses"] else after != before).any())


def repaired_model(case):
    name = case.random.choice([name for name in TREES if ZOO[name][2] == "binary"])
    ages = range(case.random.randint(18, 26), case.random.randint(30, 40))
    rows, domain = everybody(ZOO[name][1], ages, range(case.random.randint(-3, 2), 7), gaps=False)
    options = {"secret": case.random.choice(["sex", "job"]), "nobody_loses": case.random.random() < 0.3}
    case.asks(name, domain, options)
    joblib.dump(fitted(name), case.folder / "old.joblib")
    try:
        result = verifair.repair("old.joblib", out="new.joblib", trust=True, domain=domain, **options)
    except verifair.VerifairError as error:
        return refused(error)
    if result.verdict != "proved":
        return "unknown"
    before, after = fitted(name).predict(rows), joblib.load("new.joblib").predict(rows)
    assert not varies(rows, after, [options["secret"]]).any(), result
    assert result.changed.exact == Fraction(int((before != after).sum()), len(rows)), result
    assert not (options["nobody_loses"] and (after < before).any()), result
    return "repaired" if (before != after).any() else "unchanged"
