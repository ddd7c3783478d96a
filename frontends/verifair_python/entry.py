"""Gets from a target to the real function that it means."""

import ast
import os
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from verifair.errors import VerifairError, suggestion
from verifair.ir.builder import Terms
from verifair.ir.inputs import matching_names
from verifair.ir.limits import deep_recursion
from verifair_python.code_index import CodeIndex
from verifair_python.escapes import Escapes
from verifair_python.locate import locate
from verifair_python.module import Module, load_module
from verifair_python.runtime import Skipped
from verifair_python.signature import SignatureReader
from verifair_python.source import Source, read_source


@dataclass
class Reading:
    name: str
    function: Any
    index: CodeIndex
    escapes: Escapes
    notes: list[str]  # assumptions


@contextmanager
def reading(target: Any, terms: Terms, secrets: Sequence[str]) -> Iterator[Reading]:
    """Inside the block, there is room to follow deeply nested code."""
    index = CodeIndex()
    escapes = Escapes(index)
    location = locate(os.fspath(target)) if isinstance(target, str | os.PathLike) else None
    source = location and read_source(location.path)  # under the usual limit, which guards the parser's stack
    try:
        with deep_recursion():
            if location is None or not isinstance(source, Source):
                yield Reading(target.__name__, target, index, escapes, [])
                return
            module = load_module(source, location.module, index, escapes, terms.deadline)
            reader = SignatureReader(terms, index, escapes)
            name, function = _pick_function(
                module,
                location.function,
                secrets,
                escapes,
                lambda f: [leaf.name for leaf in reader.read(f).leaves()],
            )
            notes = [
                f"skipped line {span.line} of {span.file}, `{span.text.strip()[:60]}`: {skipped.reason}"
                for skipped in module.skipped
                for span in [skipped.span]
            ]
            yield Reading(name, function, index, escapes, notes)
    except RecursionError:
        raise VerifairError("too-large", "the program is nested too deeply to follow") from None


def _pick_function(
    module: Module,
    wanted: str | None,
    secrets: Sequence[str],
    escapes: Escapes,
    input_names: Callable[[types.FunctionType], list[str]],
) -> tuple[str, types.FunctionType]:
    namespace, file = module.namespace, module.source.name
    definitions = {s.name: s for s in module.source.tree.body if isinstance(s, ast.FunctionDef)}
    functions = [
        name
        for name, value in namespace.items()
        if name in definitions or (isinstance(value, types.FunctionType) and value.__globals__ is namespace)
    ]

    def inputs_of(name: str) -> list[str]:
        if isinstance(namespace[name], types.FunctionType):
            try:
                return input_names(namespace[name])
            except VerifairError:
                pass
        return (
            [p.arg for p in ast.walk(definitions[name].args) if isinstance(p, ast.arg)]
            if name in definitions
            else []
        )

    stem = os.path.splitext(os.path.basename(file))[0]
    name = wanted or (stem if stem in functions else _only_taker(file, functions, secrets, inputs_of))
    found = namespace.get(name.partition(".")[0])
    if isinstance(found, Skipped):
        error = escapes.refusal(f"`{name}` comes from", found)
        error.span = found.span
        raise error
    if name not in functions and found is None:
        raise VerifairError(
            "target-not-found", f"{file} has no function `{name}`{suggestion(name, functions)}"
        )
    if "." in name or not isinstance(found, types.FunctionType):
        hint = "write a function that takes the inputs and calls it"
        raise VerifairError("unsupported-target", f"`{name}` in {file} is not a plain function", hint)
    return name, found


def _only_taker(
    file: str, functions: list[str], secrets: Sequence[str], inputs_of: Callable[[str], list[str]]
) -> str:
    public = {name: inputs_of(name) for name in functions if not name.startswith("_")}
    takers = [name for name, inputs in public.items() if all(matching_names(s, inputs) for s in secrets)]
    candidates = takers or list(public)
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise VerifairError("target-not-found", f"{file} defines no public function")
    hint = f"name one, as in {file}:{candidates[0]}"
    if takers:
        which = "that take the secret" if secrets else "to choose from"
        raise VerifairError(
            "ambiguous-target", f"{file} has several functions {which}: {', '.join(takers)}", hint
        )
    known = sorted({name.rpartition(".")[2] for inputs in public.values() for name in inputs})
    unknown = next((secret for secret in secrets if secret.rpartition(".")[2] not in known), None)
    near = suggestion(unknown, known) if unknown else ""
    message = (
        f"none of {', '.join(candidates)} in {file} takes {' and '.join(f'`{s}`' for s in secrets)}{near}"
    )
    raise VerifairError("unknown-name", message, hint)
