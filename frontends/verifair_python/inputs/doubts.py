"""What is left of the guesses once the inputs are as wide as they can be made."""

import ast
import dataclasses
from collections.abc import Iterator

from verifair.calling.contract import Compound, RowForm
from verifair.ir.domains import PLAIN, Interval
from verifair.ir.inputs import DomainSource
from verifair.ir.program import Program
from verifair.notes import Reason
from verifair_python.inputs import unreached
from verifair_python.inputs.unreached import Unreached
from verifair_python.translation import Translation

# Values just outside a guess. Text is empty, since a number may be multiplied by a large one.
_BESIDE_A_NUMBER = (None, "", True)
_BESIDE_A_BOOL = (None, "", "no", 0, 2, 0.5)
_BESIDE_TEXT = (None, 0, 1, float("nan"))


def with_doubts(program: Program, done: Translation) -> Program:
    """Return the program with the values that the runner should try, and with what blocks a proof."""
    secrets, probes = [done.inputs[name] for name in done.secrets], done.lessons.probes
    blocking = (
        Reason(
            "guess-hides-code",
            f"{code.span.file}:{code.span.line} turns on the secret, and is out of reach only if {cause}",
        )
        for code in done.unreached
        for cause in _causes(done, code)
        if not code.only_raises and unreached.turns_on(code, secrets, probes)
    )
    # An edge value may reach code that was never read, and that must not run unless it is trusted.
    is_safe = done.context.trust or not unreached.has_calls(done.unreached)
    return dataclasses.replace(
        program, hidden_code=next(blocking, None), edges=_edges(done) if is_safe else {}
    )


def _causes(done: Translation, code: Unreached) -> Iterator[str]:
    """Yield the guesses that may keep the code out of reach, each with the option that settles it."""
    words, probes = done.lessons.words, done.lessons.probes
    guessed = {
        leaf.name for leaf in done.contract.leaves() if leaf.source.is_guess and leaf.name in done.inputs
    }
    guessed = {name for name in guessed if not done.inputs[name].source.is_from_outside}
    for name in sorted(probes.inspected):
        if name in guessed and done.inputs[name].source is not DomainSource.DATA:
            yield f"{name} is in {done.inputs[name].domain}; say what callers pass with --domain {name}=SPEC"
        elif name in done.lessons.guesses.containers and name not in words:
            yield f"{name} has the type that was guessed; annotate it, or add --domain {name}=dict or =list"
    for name in done.declarer.left_to_defaults:
        if name not in words:
            yield f"{name} keeps its default; add --domain {name}=default, or give it a domain"
    attributes = {
        part.attr for test in code.tests for part in ast.walk(test) if isinstance(part, ast.Attribute)
    }
    for shape in done.contract.parts():
        is_object = isinstance(shape, Compound) and shape.only_on_request and not shape.is_open
        if is_object and shape.name not in words and attributes & _assigned(done, code):
            yield f"nothing has changed {shape.name} since it was made; if so, add --domain {shape.name}=new"
    if "today" not in words and any(note.code == "today" for note in done.reading.notes):
        yield "the module is imported today; pass the date in as a parameter, or add --domain today=now"


def _assigned(done: Translation, code: Unreached) -> set[str]:
    """Return the attributes that the file of the code assigns to."""
    tree = done.lessons.probes.visited[code.branch].source.tree
    return {
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    }


def _edges(done: Translation) -> dict[str, tuple[object, ...]]:
    if any(row.form is not RowForm.PLAIN for row in done.contract.open_records()):
        return {}
    edges: dict[str, tuple[object, ...]] = {}
    for leaf in done.contract.leaves():
        item = done.inputs.get(leaf.name)
        if not item or item.source not in (DomainSource.USE, DomainSource.ANNOTATION, DomainSource.ASSERT):
            continue
        if leaf.source is DomainSource.USE:
            is_number = any(isinstance(part, Interval) for part in item.domain.parts)
            beside = (
                _BESIDE_A_NUMBER if is_number else _BESIDE_A_BOOL if True in item.domain else _BESIDE_TEXT
            )
            edges[item.name] = tuple(value for value in beside if value not in item.domain)
        elif leaf.domain and not leaf.checks and PLAIN[int].parts[0] not in leaf.domain.parts:
            # An annotation of `float` admits an integer, which prints differently.
            edges[item.name] = tuple(
                n for n in (0, 1, 18, 40, 650, 50_000) if float(n) in item.domain and n not in item.domain
            )
    return {name: values for name, values in edges.items() if values}
