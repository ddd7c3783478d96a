"""Makes a `Program` of a function that cannot be read, by importing it and calling it.

Nothing can be proved about it, but every figure on rows is still exact, and `check` still searches for a
witness. Both need the outcome to depend on the person alone. So trial calls first check that the function
repeats its results, and that one row of a data frame does not affect another.
"""

import dataclasses
import functools
import inspect
import math
import os
import random
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from verifair.calling.contract import Contract, RowForm
from verifair.calling.imported import Importable, ImportedModule
from verifair.calling.runner import Runner
from verifair.frontend.protocol import LoadContext
from verifair.ir.program.inputs import DomainSource, Input, matching_names
from verifair.ir.program.program import Program
from verifair.ir.terms.term import Term
from verifair.ir.values.plain import comparable
from verifair.runtime.errors import VerifairError
from verifair.runtime.host import muted
from verifair.runtime.notes import Assumption, Reason
from verifair_python.apps.finding import including_file
from verifair_python.apps.script_source import is_script
from verifair_python.black_box import apps, unseen
from verifair_python.black_box.many_rows import People, check_rows_are_independent, frame_of
from verifair_python.black_box.results import Ending, OpaqueCall, try_call
from verifair_python.codebase.codebase import Codebase
from verifair_python.loading.locate import locate
from verifair_python.objects.inferred_types import InferredTypes
from verifair_python.signature import forms
from verifair_python.signature.declaring import InputDeclarer
from verifair_python.signature.interface import function_interface
from verifair_python.signature.reader import SignatureReader
from verifair_python.signature.stored_dtypes import check_stored_dtypes, with_stored_dtypes
from verifair_python.signature.words import split_words
from verifair_python.syntax.source import read_source
from verifair_python.translation.target import owner_of

_TRIALS = 100
_TRIALS_OF_A_FORM = 10


def load_black_box(target: Any, context: LoadContext) -> Program:
    """Return the program of a function that is only called."""
    context, words = split_words(context)
    name, function, within, app = _function_of(target, context, words)
    open_contract, inferred = (
        (app.contract, InferredTypes()) if app else within(lambda: _contract_of(function, context, words))
    )
    declarer = InputDeclarer(context, open_contract, inferred)
    inputs = declarer.inputs()
    hint = "the keys of a row come from the columns of --data, or from --domain ROW.KEY=SPEC"
    try:
        declarer.check_names()
    except VerifairError as error:
        error.hint = hint
        raise
    if not inputs:
        raise VerifairError("missing-domain", f"cannot tell what the inputs of {name} are", hint)
    people = _trial_people(inputs)

    def runner_for(contract: Contract) -> Callable[[Mapping[str, object]], object]:
        runner = Runner(contract, function)
        return lambda person: within(lambda: runner(person))

    workable = _with_forms_that_work(open_contract, runner_for, people)
    choices, _ = forms.choose_forms(workable, {item.name: item for item in inputs}, False, context)
    contract = within(lambda: _with_written_columns(workable, function, people)) or forms.with_choices(
        workable, choices
    )
    contract = forms.with_text_fields(contract, {item.name: item for item in inputs})
    contract = with_stored_dtypes(contract, {item.name: item for item in inputs}, context.rows)
    run = runner_for(contract)
    if app:
        names = [item.name for item in inputs]
        run = app.trim(
            run, [each for secret in context.secrets for each in matching_names(secret, names)], people
        )
    trials = [try_call(run, person) for person in people]
    _check_is_deterministic(name, trials, [try_call(run, person) for person in people])
    check_stored_dtypes(contract, context.rows)
    for together in () if app else (people, _rows_of(inputs, context)):
        check_rows_are_independent(name, contract, function, within, run, together)
    notes = [
        Assumption("only-called", f"{name} is only called (--black-box)"),
        *InputDeclarer(context, contract, inferred).notes,
    ]
    program = Program(
        name,
        contract.span,
        context.terms,
        tuple(inputs),
        OpaqueCall(context.terms, inputs, run).behavior(trials),
        context.terms.true,
        tuple(dict.fromkeys([*notes, *(note for note in declarer.notes if note.code != "row")])),
        run,
        unprovable=Reason("only-called", f"nothing can be proved of {name}, since it is only called"),
        is_probed=True,
        parameters=tuple(contract.shapes),
        interface=app.interface
        if app
        else function_interface(contract, inspect.iscoroutinefunction(function)),
    )
    return unseen.applied_to(program, app.doubt) if app else program


def _function_of(
    target: Any, context: LoadContext, words: Mapping[str, str]
) -> tuple[str, Any, Callable[[Callable[[], Any]], Any], apps.CalledApp | None]:
    """Return the name, the function, a wrapper that runs code with its modules imported, and any app."""
    if not isinstance(target, str | os.PathLike):
        return target.__name__, target, lambda work: work(), None
    location = locate(os.fspath(target))
    source = read_source(location.path, location.module)  # an audit needs its hash
    if not location.function and is_script(source):
        script, module = apps.called_script(location, source, context)
        return script.name, script.function, module.run, script
    for home in filter(None, (including_file(location, source), location)):
        module = ImportedModule(Importable(home.path, home.module, "", home.folders))
        if app := module.run(functools.partial(apps.called_handler, module, location, context, words)):
            return app.name, app.function, module.run, app
    name = location.function or _only_function(
        module.modules[location.module], location.path, context.secrets
    )
    return name, module.function(name), module.run, None


def _only_function(module: types.ModuleType, path: str, secrets: Sequence[str]) -> str:
    """Return the function named like the module, or else the only one with a secret, or the only one."""
    own = {
        name: member
        for name, member in vars(module).items()
        if inspect.isfunction(member) and member.__module__ == module.__name__ and not name.startswith("_")
    }
    takers = [name for name, each in own.items() if set(secrets) & inspect.signature(each).parameters.keys()]
    stem = module.__name__.rpartition(".")[2]
    for candidates in ([stem] if stem in own else [], takers, list(own)):
        if len(candidates) == 1:
            return candidates[0]
    code: Any = "ambiguous-target" if own else "target-not-found"
    hint = f"name one, as in {path}:{next(iter(own), 'decide')}"
    raise VerifairError(code, f"{path} has {len(own)} public functions", hint)


def _contract_of(
    function: Any, context: LoadContext, words: Mapping[str, str]
) -> tuple[Contract, InferredTypes]:
    """Return the contract and the guessed types. A row has every column, since any may be read."""
    real = inspect.unwrap(function, stop=lambda each: isinstance(each, types.FunctionType | types.MethodType))
    if not isinstance(real, types.FunctionType | types.MethodType):
        raise VerifairError(
            "unsupported-target", "the target is not a function", "check a function that calls it"
        )
    inferred, rows = InferredTypes(), context.rows
    parameters = list(inspect.signature(real).parameters.values())
    required = [each.name for each in parameters if each.default is each.empty]
    if rows and len(required) == 1 and not rows.find(required[0]):
        aside = {rows.find(name) for name in context.set_aside}
        inferred.uses[required[0]].add(dict)
        inferred.keys[required[0]] = {column: False for column in rows.columns if column not in aside}
    reader = SignatureReader(context.terms, Codebase(), inferred, context.domains, context.secrets, words)
    return reader.read(real, owner_of(real))[0], inferred


def _trial_people(inputs: Sequence[Input]) -> People:
    """Return people drawn from the domains, with numbers of ordinary sizes. They are the same each time."""
    draw = random.Random(0)

    def value_of(variable: Term) -> Any:
        lo, hi, _, choices = variable.range
        if choices or variable.sort in (bool, str):
            return draw.choice(choices or ((False, True) if variable.sort is bool else ("a", "b")))
        scale = 10 ** draw.randrange(1, 6)
        if math.isinf(hi - lo) or hi - lo > 1e15:
            lo = max(lo, min(0, hi - scale))
            hi = min(hi, lo + scale)
        return draw.randint(int(lo), int(hi)) if variable.sort is int else draw.uniform(lo, hi)

    def drawn(item: Input) -> Any:
        return item.decode({variable: value_of(variable) for variable in item.variables})

    return [{item.name: drawn(item) for item in inputs} for _ in range(_TRIALS)]


def _rows_of(inputs: Sequence[Input], context: LoadContext) -> People:
    """Return the rows of the data as people, or none unless all the inputs come from the data."""
    rows, sources = context.rows, (DomainSource.DATA, DomainSource.POPULATION)
    if not rows or not all(item.source in sources and rows.find(item.name) for item in inputs):
        return []
    names = [item.name for item in inputs]
    return [dict(zip(names, values, strict=True)) for values in zip(*map(rows.values, names), strict=True)]


def _with_forms_that_work(
    contract: Contract, runner_for: Callable[[Contract], Any], people: People
) -> Contract:
    """Return the contract with only those forms of each row in which some trial call returns."""
    choices = forms.plain_choices(contract)
    for row in contract.open_records():
        runners = {form: runner_for(forms.with_choices(contract, {row.name: (form,)})) for form in row.forms}
        working = [
            form
            for form, run in runners.items()
            if any(not try_call(run, person).raised for person in people[:_TRIALS_OF_A_FORM])
        ]
        choices[row.name] = tuple(working) or row.forms[:1]
    return forms.with_choices(contract, choices)


def _with_written_columns(contract: Contract, function: Any, people: People) -> Contract | None:
    """Return the contract of a function of one frame that returns None and adds columns, if this is one."""
    rows = [row for row in contract.open_records() if RowForm.FRAME in row.forms]
    if len(rows) != 1 or people[0].keys() != {part.name for part in rows[0].fields.values()}:
        return None
    frame = frame_of(rows[0], people[:_TRIALS_OF_A_FORM])
    with muted():
        ending = try_call(lambda _: function(frame) is None, {})
    added = tuple(column for column in frame if column not in rows[0].fields)
    if ending.raised or not ending.result or not added:
        return None
    on_frames = forms.with_choices(contract, {rows[0].name: (RowForm.FRAME,)})
    return dataclasses.replace(on_frames, changed_frame=(rows[0].name, added))


def _check_is_deterministic(name: str, first: Sequence[Ending], second: Sequence[Ending]) -> None:
    if comparable([list(each) for each in first]) != comparable([list(each) for each in second]):
        message = (
            f"two calls of {name} on the same person gave different results, so it is random or keeps state"
        )
        raise VerifairError("random-model", message, "fix its seed, and keep times and ids out of its result")
