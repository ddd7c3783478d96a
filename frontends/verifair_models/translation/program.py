"""Translates a model into a `Program`, whose result is what `predict` returns for one row."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from verifair.calling.guesses import Guess
from verifair.frontend.protocol import LoadContext
from verifair.ir.program.inputs import Input, declare_input
from verifair.ir.program.interface import Interface, Positions
from verifair.ir.program.program import Behavior, ExtraOutput, Program
from verifair.ir.terms.builder import Terms
from verifair.ir.values.symbolic import Entry, SymbolicDict, Value, scalar_or_atom
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption
from verifair.semantics.machine import Machine
from verifair_models.libraries import adapter_for
from verifair_models.model.columns import ModelColumn
from verifair_models.model.model import Method, Model
from verifair_models.target import read_target
from verifair_models.translation.batches import output_width
from verifair_models.translation.calls import CallTranslator
from verifair_models.translation.own_steps import StepResults, refuse_cutoffs, through_own_steps

# The names in `--outcome` of a method's output for the second of two classes, and of those for each class.
_OUTPUT_NAMES: dict[Method, tuple[str, str]] = {
    "predict_proba": ("result.probability", "result.probabilities"),
    "decision_function": ("result.score", "result.scores"),
}

_Call = tuple[Behavior, dict[str, ExtraOutput]]


def translate_model(target: object, context: LoadContext) -> Program:
    """Return the program for a model or its file."""
    terms = context.terms
    model, declared = read_target(target, context)
    inputs = {
        column: declare_input(terms, column.name, domain, source) for column, domain, source in declared
    }
    read = _with_own_steps(model, inputs, context) if model.own_steps else None
    row = [inputs[column].value if column in inputs else None for column in model.columns]
    # `scored` is the model whose outputs are in the terms.
    scored, (behavior, extras) = read or (model, _call(model, model, terms, StepResults(None, row)))

    def predict(person: Mapping[str, object]) -> object:
        (found,) = _outputs(model, "predict", person)
        if model.classes is None:
            return float(found)
        return next(label for label in model.classes if label == found)

    names = tuple(column.name for column in model.columns)
    program = Program(
        model.name,
        None,
        terms,
        tuple(inputs.values()),
        behavior,
        terms.true,
        tuple(dict.fromkeys([*model.assumptions, *scored.assumptions])),
        predict,
        extras=extras,
        absent_extras=_absent_extras(model, extras),
        known_texts=model.known_texts | scored.known_texts,
        is_probed=not read,
        runner="by its predict",
        unprovable=scored.unprovable,
        hidden_code=model.own_steps.uncovered if read else None,
        categorical=model.categorical,
        interface=Interface("model", positions={"": Positions(names, len(names))}),
    )
    return _with_decision(program, context) if model.lacks_label else program


def _with_decision(program: Program, context: LoadContext) -> Program:
    """Return the program for a network that gives several numbers, and no label.

    Its owner may take the highest, cut one of them, or use each by itself. Unless `--outcome` tells, the
    other reading compares all the numbers, which covers whatever is made of them.
    """
    name = "result.probabilities" if "result.probabilities" in program.extras else "result.scores"
    guess = Guess(
        "highest-score",
        f"{program.name} decides for the highest of its outputs",
        "its outputs are used in another way",
        f"say what decides: --outcome result is the place of the highest, and --outcome '{name}[1] > 0.5'"
        " cuts the second",
    )
    if not context.has_outcome and context.guesses.takes_other(guess):
        numbers = program.extras[name]
        behavior = dataclasses.replace(program.behavior, result=numbers.value)
        return dataclasses.replace(program, behavior=behavior, run=numbers.run)
    note = Assumption("highest-score", f"the result of {program.name} is the place of its highest output")
    return dataclasses.replace(program, assumptions=(*program.assumptions, note))


def _call(model: Model, scored: Model, terms: Terms, given: StepResults) -> _Call:
    """Return what a model does, where `scored` is the part of it that gets the row."""
    calls, machine = CallTranslator(scored, terms, in_rule=False), Machine(terms)
    extras: dict[str, ExtraOutput] = {}

    def body() -> Value:
        given.raise_in(machine)
        arguments = calls.arguments(machine, given.row)
        extras.update(_extras(model, calls, arguments))
        return calls.prediction(arguments)

    return machine.run(body), extras


def _with_own_steps(
    model: Model, inputs: Mapping[ModelColumn, Input], context: LoadContext
) -> tuple[Model, _Call] | None:
    """Return the model behind the user's own steps and what all do, or None to leave it only called."""
    try:
        rest, given = through_own_steps(model, inputs, context)
        behavior, extras = _call(model, rest, context.terms, given)
        refuse_cutoffs(behavior, context)
    except VerifairError as error:
        model.note_unread_step(error)
        return None
    return rest, (behavior, extras)


def _extras(model: Model, calls: CallTranslator, arguments: list[Any]) -> dict[str, ExtraOutput]:
    """Return the further outputs that `--outcome` may name, such as `result.probability`."""
    terms, found = calls.terms, {}
    if model.classes is None and adapter_for(model.estimator).predicts_share(model.estimator):
        share = calls.output("predict", 0, arguments)
        found["result.probability"] = ExtraOutput(share, functools.partial(_of_last_class, model, "predict"))
    for method, (one, each) in _OUTPUT_NAMES.items():
        if not model.offers(method):
            continue
        classes, width = model.classes or (), output_width(model, method)
        outputs = [calls.output(method, index, arguments) for index in range(width)]
        if len(classes) == 2 and (width == 1 or method == "predict_proba"):
            found[one] = ExtraOutput(outputs[-1], functools.partial(_of_last_class, model, method))
        if width == len(classes):
            entries = tuple(
                Entry(terms.true, output, scalar_or_atom(terms, label))
                for output, label in zip(outputs, classes, strict=True)
            )
            found[each] = ExtraOutput(
                SymbolicDict(dict, entries), functools.partial(_by_class, model, method)
            )
    return found


def _absent_extras(model: Model, extras: Mapping[str, ExtraOutput]) -> dict[str, str]:
    """Return, for each output that other models have and this one lacks, the reason."""
    reasons: dict[str, str] = {}
    for method, names in _OUTPUT_NAMES.items():
        why = f"has {len(model.classes or ())} classes" if model.offers(method) else f"has no `{method}`"
        why = (
            "gives a score for each class" if model.lacks_label and model.offers("decision_function") else why
        )
        why = why if model.classes else "predicts an amount, and no class"
        reasons |= {name: f"{model.name} {why}" for name in names if name not in extras}
    return reasons


def _of_last_class(model: Model, method: Method, person: Mapping[str, object]) -> object:
    return _outputs(model, method, person)[-1]


def _by_class(model: Model, method: Method, person: Mapping[str, object]) -> object:
    return dict(zip(model.classes or (), _outputs(model, method, person), strict=True))


def _outputs(model: Model, method: Method, person: Mapping[str, object]) -> list[Any]:
    """Return a method's outputs for one person.

    They come straight from the person's own values, so that a replay rests on nothing that was translated.
    """
    cells = model.cells_of({name: [value] for name, value in person.items()}, 1)
    return list(np.ravel(model.call(method, cells)).tolist())
