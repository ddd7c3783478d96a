"""Records the doubts about a proof that remain once the domains are as wide as they can be made.

There are two. The secret may meet a value that is held fixed (`held_values`), or the class of an input may
be a guess, and either blocks a proof. And callers may pass a value of another type, such as "" for a number.
A few such edge values go with the program, to be tried on the real function.
"""

import ast
import dataclasses
import fnmatch

from verifair.calling.contract import RowForm
from verifair.ir.program.domains import TYPE_DOMAINS
from verifair.ir.program.inputs import DomainSource
from verifair.ir.program.program import Program
from verifair.runtime.notes import Reason
from verifair_python.codebase.written_files import files_written
from verifair_python.library.web.setup import ROUTING
from verifair_python.loading.sources import SourceCodebase
from verifair_python.signature.widening import has_numbers
from verifair_python.syntax.bindings import name_of
from verifair_python.translation import unreached
from verifair_python.translation.attempt import Translation

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# Values just outside each guessed type. The text is empty, since the code may multiply it by a large number.
_BESIDE_A_NUMBER = (None, "", True)
_BESIDE_A_BOOL = (None, "", "no", 0, 2, 0.5)
_BESIDE_TEXT = (None, 0, 1, float("nan"))
_USUAL_INTEGERS = (0, 1, 18, 40, 650, 50_000)  # one lies in the range of a count, age, score or income


def with_doubts(program: Program, done: Translation) -> Program:
    """Return the program with its edge values, and with any guess that blocks a proof."""
    blocker = about_surroundings(done)
    if done.held and (meeting := next(iter(done.taint.meetings), None)):
        span = next(each.span(meeting.node) for each in done.own_sources if meeting.node in each.parents)
        what = "the outcome turns on" if done.context.has_other_targets else "the secret meets"
        sentence = f"{what} a guess at {span.file}:{span.line}, and the proof holds only if"
        blocker = Reason("guess-hides-code", f"{sentence} {meeting.held.advice}")
    # An edge value may reach code that was never read, and that must not run unless it is trusted.
    is_safe = done.context.trust or not unreached.may_have_effects(done.unreached)
    return dataclasses.replace(program, hidden_code=blocker, edges=_edge_values(done) if is_safe else {})


def about_surroundings(done: Translation) -> Reason | None:
    """Return the doubt on which figures rest too, however wide the domains are."""
    is_imported = done.context.trust and not done.target.is_script
    of_files = done.target.codebase.outside.doubt(done.discoveries.words, is_imported)
    return done.doubt or of_files or _file_of_another_route(done) or _guessed_class(done)


def _file_of_another_route(done: Translation) -> Reason | None:
    """Return the doubt about a file that is read, and that another route of the app may write."""
    codebase = done.target.codebase
    names = [name for name in codebase.outside.read_files() if name not in done.discoveries.words]
    if not (done.target.app and names and isinstance(codebase, SourceCodebase)):
        return None
    for module in codebase.read.values():
        functions = {each.name: each for each in module.source.tree.body if isinstance(each, _FUNCTIONS)}
        for route in (each for each in functions.values() if _is_route(each) and each is not done.node):
            reached = [route]
            for function in reached:
                used = (functions.get(name_of(node) or "") for node in ast.walk(function))
                reached += [each for each in dict.fromkeys(used) if each and each not in reached]
            nodes = [node for function in reached for each in function.body for node in ast.walk(each)]
            patterns = files_written(nodes, module.namespace)
            for name in (name for name in names if any(fnmatch.fnmatchcase(name, each) for each in patterns)):
                sentence = f"the proof holds only if `{route.name}` leaves {name} as it is"
                return Reason("guess-hides-code", f"{sentence}; if so, add --domain {name}=default")
    return None


def _is_route(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    calls = (each for each in function.decorator_list if isinstance(each, ast.Call))
    return any(name_of(call.func) in ROUTING for call in calls)


def _guessed_class(done: Translation) -> Reason | None:
    """Return the doubt about an input whose class is guessed. Another class may have the same methods."""
    for name, cls in done.discoveries.inferred.classes.items():
        text = f"`{name}` is only guessed to be a `{cls.__name__}`; if it is one, annotate it"
        return Reason("guess-hides-code", text)
    return None


def _edge_values(done: Translation) -> dict[str, tuple[object, ...]]:
    """Return the values just outside the domain of each input that the source describes."""
    if any(row.form is not RowForm.PLAIN for row in done.contract.open_records()):
        return {}
    edges: dict[str, tuple[object, ...]] = {}
    for leaf in done.contract.leaves():
        item = done.inputs.get(leaf.name)
        if (
            not item
            or leaf.is_text
            or item.source not in (DomainSource.USE, DomainSource.ANNOTATION, DomainSource.ASSERT)
        ):
            continue
        if leaf.source is DomainSource.USE:
            other = _BESIDE_A_BOOL if True in item.domain else _BESIDE_TEXT
            beside = _BESIDE_A_NUMBER if has_numbers(item.domain) else other
            edges[item.name] = tuple(value for value in beside if value not in item.domain)
        elif leaf.domain and not leaf.checks and TYPE_DOMAINS[int].parts[0] not in leaf.domain.parts:
            # An annotation of `float` admits an integer, which prints differently.
            whole = [number for number in _USUAL_INTEGERS if float(number) in item.domain]
            edges[item.name] = tuple(number for number in whole if number not in item.domain)
    return {name: values for name, values in edges.items() if values}
