"""Picks the function that a source target means."""

import ast
import os
import types
from collections.abc import Callable, Sequence

from verifair.errors import VerifairError, suggestion
from verifair.ir.inputs import matching_names
from verifair_python.escapes import Escapes
from verifair_python.module import Module
from verifair_python.runtime import Skipped


def pick_function(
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
        raise VerifairError(
            "ambiguous-target", f"several functions in {file} take the secret: {', '.join(takers)}", hint
        )
    known = sorted({name.rpartition(".")[2] for inputs in public.values() for name in inputs})
    unknown = next((secret for secret in secrets if secret.rpartition(".")[2] not in known), None)
    near = suggestion(unknown, known) if unknown else ""
    message = (
        f"none of {', '.join(candidates)} in {file} takes {' and '.join(f'`{s}`' for s in secrets)}{near}"
    )
    raise VerifairError("unknown-name", message, hint)
