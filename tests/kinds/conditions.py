"""Generated conditions, held to Python's own reading of the same text."""

import itertools

from support import attempt, exact, exact_from_terms
from verifair.ir.passes.evaluate import Evaluator
from verifair.ir.program.inputs import declare_input
from verifair.ir.terms.builder import Terms
from verifair.ir.values.symbolic import terms_in
from verifair.spec.concrete import value_of
from verifair.spec.conditions import read_condition
from verifair.spec.domains import read_domain
from verifair.spec.symbolic import behavior_of

SYMBOLS = [
    *["+", "-", "*", "/", "//", "%", "&", "|", "^", "<", "<=", ">", ">=", "==", "!=", "and", "or"],
    *("** 2 +", "** -1 *", "<< 1 +", "if a else", "in (1, 2) or", "not in [0, b] and", "in {1, 2} and"),
]
OPERANDS = [
    "a",
    "b",
    "2",
    "0.5",
    "1e1",
    "True",
    "-a",
    "~b",
    "abs(a)",
    "(not b)",
    "min(a, b, 1)",
    "round(a / 2)",
]
OPERANDS += ["(a is None)", "(1, 2, 3)[b]", "len('xy')"]


def condition(case):
    choose = case.random.choice
    pieces = [choose(SYMBOLS if index % 2 else OPERANDS) for index in range(choose([3, 5, 5, 7, 7, 9]))]
    text, terms = choose(["", "not "]) + " ".join(pieces), Terms()
    case.asks(text)
    inputs = {name: declare_input(terms, name, read_domain(name, "-2..2", None), "test") for name in "ab"}
    read, code = read_condition("--assume", text, inputs, []), compile(text, "condition", "eval")
    behavior = behavior_of(terms, read, {name: item.value for name, item in inputs.items()})
    evaluate = Evaluator([behavior.raised, *terms_in(behavior.result)])
    for a, b in itertools.product(range(-2, 3), repeat=2):
        how, what = attempt(eval, code, {"a": a, "b": b})
        assert repr(attempt(value_of, read, {"a": a, "b": b})) == repr((how, what))
        known = evaluate({inputs["a"].value: a, inputs["b"].value: b})
        if how == "raised":
            assert known[behavior.raised] and behavior.exceptions[known[behavior.raised] - 1] is what
        else:
            assert not known[behavior.raised] and exact_from_terms(behavior.result, known) == exact(what)
    return "equal"
