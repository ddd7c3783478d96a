"""What several test files share: running programs in CPython, and comparing that with their terms."""

import dataclasses
import decimal
import itertools
import shutil
import subprocess
import sys
import tempfile
import types
import warnings
from contextlib import contextmanager
from pathlib import Path

import pytest

import verifair
from verifair.ir.passes.evaluate import Evaluator
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.limits import TooLarge
from verifair.ir.terms.term import possible_values
from verifair.ir.values.boxed import Boxed, is_numpy, real_of
from verifair.ir.values.plain import predicted_outcome
from verifair.ir.values.symbolic import Atom, Choice, Items, Record, SymbolicDict, terms_in
from verifair.options.commands import CheckOptions
from verifair.options.concerns import InputOptions
from verifair.options.request import Request
from verifair.prove.check import check_with
from verifair.runtime.deadline import Deadline
from verifair.solve.decide import ALL_TECHNIQUES
from verifair.solve.resources import Resources
from verifair.targets.load import load_target

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


def slow_except(values, *quick):
    """Return the values as a test's parameters, all marked slow but the `quick` ones."""
    values = list(values)
    assert quick and all(each in values for each in quick)
    return [each if each in quick else pytest.param(each, marks=pytest.mark.slow) for each in values]


def command(*arguments, **options):
    done = subprocess.run(
        [sys.executable, "-m", "verifair", *arguments],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def refusal(target, **options):
    with pytest.raises(verifair.VerifairError) as caught:
        verifair.check(target, **{"secret": "gender"} | options)
    return caught.value


def verdict(target, **options):
    result = verifair.check(target, **{"secret": "gender"} | options)
    assert not result.reason or result.reason.code != "replay-disagrees", result.reason
    return result.verdict


@contextmanager
def on_disk(source):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rule.py")
        path.write_text(source, encoding="utf-8")
        yield str(path)


def in_cpython(source):
    """The module's `rule`, with no part of verifair involved."""
    module = sys.modules["rule_under_test"] = types.ModuleType("rule_under_test")
    with warnings.catch_warnings(action="ignore"):
        exec(compile(source, "rule.py", "exec", dont_inherit=True), vars(module))
    return module.rule


def attempt(function, *args, **keywords):
    try:
        return "returned", function(*args, **keywords)
    except Exception as error:
        return "raised", type(error)


def exact(real):
    """Tells apart all that Python can: 1 from True, 0.0 from -0.0, and the orders of a dict."""
    if isinstance(real, dict):
        return "dict", [(exact(key), exact(value)) for key, value in real.items()]
    if isinstance(real, set | frozenset):
        return type(real).__name__, sorted(repr(exact(member)) for member in real)
    if isinstance(real, list | tuple):
        return type(real).__name__, [exact(item) for item in real]
    if type(real).__module__ == "numpy":
        return repr(real.item())
    if hasattr(real, "__dataclass_fields__"):
        return type(real).__name__, [exact(getattr(real, field.name)) for field in dataclasses.fields(real)]
    return repr(real)


def exact_from_terms(value, known):
    if isinstance(value, Choice):
        (option,) = [option for guard, option in value.alternatives if known[guard]]
        return exact_from_terms(option, known)
    if isinstance(value, Record):
        return value.cls.__name__, [exact_from_terms(part, known) for part in value.fields.values()]
    if is_numpy(value):
        return repr(known[value.terms[0]])
    if isinstance(value, Boxed):
        return repr(real_of(value, [known[term] for term in value.terms]))
    if not isinstance(value, Items | SymbolicDict):
        return repr(predicted_outcome(value, known) if isinstance(value, Atom) else known[value])
    pairs = [[exact_from_terms(p, known) for p in (e.key, e.value)] for e in value.entries if known[e.guard]]
    if value.cls is dict:
        return "dict", [tuple(pair) for pair in pairs]
    return value.cls.__name__, [v for _, v in pairs] if isinstance(value, Items) else sorted(
        repr(k) for k, _ in pairs
    )


def resources_for(options, solver):
    """Return the resources that the options ask for, on solvers that several tests share."""
    return Resources(Deadline(options.timeout), options.seed, solver)


def check_on(solver, target, techniques=ALL_TECHNIQUES, **keywords):
    """Like `verifair.check`, but on shared solvers, with only these techniques for the main question."""
    options = CheckOptions(target, **keywords)
    return check_with(resources_for(options, solver), target, Request.of(options), frozenset(techniques))


def assert_translates_exactly(source, domains=None, at_most=400, trust=False):
    """Holds the terms to CPython on every input, or on an even sample. Gives how many were compared."""
    with on_disk(source) as path:
        decider = types.SimpleNamespace(terms=Terms(Deadline(5)), possible=lambda condition: True)
        request = Request(inputs=InputOptions(trust=trust)).with_domains(domains or {})
        program, _ = load_target(f"{path}:rule", request, decider)
    with decimal.localcontext() as context:
        real, behavior = in_cpython(source), program.behavior
    cutoffs = [guard for guard, _ in behavior.cutoffs]
    evaluate = Evaluator([behavior.raised, *cutoffs, *terms_in(behavior.result)])
    variables = [variable for item in program.inputs for variable in item.variables]
    points = list(itertools.product(*(possible_values(variable, 1000) for variable in variables)))
    compared = 0
    for point in points[:: len(points) // at_most * 6 + 1 if len(points) > 6 * at_most else 1][: 6 * at_most]:
        assignment = dict(zip(variables, point, strict=True))
        try:
            known = evaluate(assignment)
        except TooLarge:
            continue
        if any(known[guard] for guard in cutoffs):
            continue
        person = {item.name: _in_module(item.decode(assignment), real) for item in program.inputs}
        with decimal.localcontext(context), warnings.catch_warnings(action="ignore"):
            how, what = attempt(real, **person)
        if number := known[behavior.raised]:
            expected = "raised", behavior.exceptions[number - 1].__name__
        else:
            expected = "returned", exact_from_terms(behavior.result, known)
        assert expected == (how, what.__name__ if how == "raised" else exact(what)), (
            f"{person}: {expected} but {what!r}\n{source}"
        )
        compared += 1
    return compared


def _in_module(value, function):
    """An enum member of the translated module, as the same member of the one that CPython ran."""
    return function.__globals__[type(value).__name__][value.name] if hasattr(value, "_name_") else value
