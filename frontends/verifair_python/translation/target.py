"""Picks the function that a target means, among those of its module.

`loan.py:approve` and `loan.py:Policy.approve` name it. A bare `loan.py` means the function called `loan`, or
else the only public function that takes the secrets.
"""

import ast
import functools
import inspect
import os
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, cast

from verifair.frontend.protocol import LoadContext
from verifair.ir.program.inputs import matching_names
from verifair.ir.terms.builder import Terms
from verifair.runtime.errors import Span, VerifairError, suggestion
from verifair.runtime.notes import Assumption
from verifair_python.apps import finding, script_source
from verifair_python.apps.protocol import App
from verifair_python.codebase.codebase import Codebase
from verifair_python.codebase.skipped import Skipped
from verifair_python.library.numba import python_function
from verifair_python.library.standard import caches
from verifair_python.loading.loader import Module
from verifair_python.loading.locate import Location
from verifair_python.loading.sources import SourceCodebase
from verifair_python.objects import classes
from verifair_python.signature.reader import SignatureReader
from verifair_python.syntax.bindings import parameters

_Definition: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef


class NotServedThere(Exception):
    """The app that seemed to include the target's router has no such route."""


@dataclass
class TargetFunction:
    """The function to translate, with the code that it may reach and what finding it has assumed."""

    name: str
    function: Any
    codebase: Codebase
    notes: list[Assumption]
    owner: type | None = None  # for a method, the class whose instance is its first argument
    compiled: Any = None  # what callers call, if numba has compiled the function
    app: App | None = None  # for a handler or a script, how its framework calls it
    is_script: bool = False  # whether the app is a Streamlit script

    @property
    def called(self) -> Any:
        return self.compiled or self.function

    def definition(self) -> Span | None:
        """Return the line that defines the function, or None if it has no code of its own."""
        real = getattr(self.function, "__func__", self.function)
        if not isinstance(real, types.FunctionType):
            return None
        source, node = self.codebase.index.find(real.__code__, real.__globals__)
        return source.span(node)


def owner_of(function: Any) -> type | None:
    """Return the class that an unbound method such as `Policy.premium` belongs to, or else None."""
    name = function.__qualname__.rpartition(".")[0]
    cls = getattr(function, "__globals__", {}).get(name) if isinstance(function, types.FunctionType) else None
    return cls if isinstance(cls, type) and classes.lookup(cls, function.__name__) is function else None


def pick_target(
    module: Module, asked: Location, secrets: Sequence[str], codebase: SourceCodebase, context: LoadContext
) -> TargetFunction:
    """Return the function that the user has `asked` for, as a handler if an app serves it.

    `module` is the one that they named, or that of the app which includes its routes.
    """
    modules = {name: each.real for name, each in codebase.read.items()}
    handlers, refusal = finding.handlers_in(modules, codebase), None
    try:
        if module.source.path == asked.path:
            plain = pick_function(module, asked.function, secrets, codebase, context.terms)
            if asked.function == script_source.FUNCTION:
                from verifair_python.apps.streamlit_scripts import StreamlitScript, widgets_of

                script = StreamlitScript(plain.function, asked.module, widgets_of(module.source, context))
                return replace(plain, name=module.source.name, app=script, is_script=True)
            own = [each for each in handlers if each.function is inspect.unwrap(plain.function)]
            if not own:
                return plain
            # The file's only function may be a health check, beside a router that takes the secret.
            if asked.function or not finding.are_passed_over(own, handlers, secrets):
                handlers = own
    except VerifairError as error:
        if not handlers or error.code not in ("ambiguous-target", "unknown-name", "target-not-found"):
            raise
        refusal = error
    finding.check_unchanged(modules, codebase)
    handler: Any = finding.pick_handler(handlers, asked.path, asked.function, secrets)
    if handler is None and refusal:
        raise refusal
    if module.source.path != asked.path and (handler is None or handler.is_alone):
        raise NotServedThere
    from verifair_python.apps.unread_hooks import starts_in_debug_mode, unread_hooks

    handler.unread_app = unread_hooks(handler, codebase.read, asked.folders)
    handler.starts_in_debug_mode = starts_in_debug_mode(codebase.read)
    return TargetFunction(
        handler.function.__name__, handler.function, codebase, codebase.notes(), app=handler
    )


def pick_function(
    module: Module, wanted: str | None, secrets: Sequence[str], codebase: SourceCodebase, terms: Terms
) -> TargetFunction:
    """Return the function or method named `wanted`, or if that is None, the one that the module implies."""
    namespace, file = module.namespace, module.source.name
    definitions = {s.name: s for s in module.source.tree.body if isinstance(s, _Definition)}
    functions = [
        name
        for name, value in namespace.items()
        if name in definitions or (isinstance(value, types.FunctionType) and value.__globals__ is namespace)
    ]

    def inputs_of(name: str) -> list[str]:
        if isinstance(function := _undecorated(namespace[name]), types.FunctionType):
            try:
                signature = SignatureReader(terms, codebase).read(function)[0]
                keys = _keys_in(definitions.get(name)) if signature.open_records() else []
                return [leaf.name for leaf in signature.leaves()] + keys
            except VerifairError:
                pass
        return [p.arg for p in parameters(definitions[name].args)] if name in definitions else []

    stem, methods = os.path.splitext(os.path.basename(file))[0], _methods(module)
    if not wanted and methods and all(name.startswith("_") for name in functions):
        hint = f"name a method, as in {file}:{methods[0]}"
        raise VerifairError("target-not-found", f"{file} defines no public function", hint)
    name = wanted or (stem if stem in functions else _only_candidate(file, functions, secrets, inputs_of))
    head, *rest = name.split(".")
    codebase.escapes.check_global(namespace, head)
    found, owner = namespace.get(head), None
    if isinstance(found, Skipped):
        error = codebase.escapes.refusal(f"`{name}` comes from", found)
        error.span = found.span
        raise error
    if found is None:
        message = f"{file} has no function `{name}`{suggestion(name, functions + methods)}"
        raise VerifairError("target-not-found", message)
    if len(rest) == 1:
        found, owner = _method(found, name, codebase)
    if len(rest) > 1 or not isinstance(_undecorated(found), types.FunctionType | types.MethodType):
        hint = "write a function that takes the inputs and calls it"
        if isinstance(found, type):
            hint = f"name a method, as in {name}.METHOD"
        raise VerifairError("unsupported-target", f"`{name}` in {file} is not a plain function", hint)
    notes = codebase.notes()
    if owner and type(classes.lookup(owner, rest[0])) is functools.cached_property:
        notes.append(caches.assumption(name))
    return make_target(name, found, codebase, notes, owner)


def make_target(
    name: str, function: Any, codebase: Codebase, notes: list[Assumption], owner: type | None
) -> TargetFunction:
    """Return the target for a function, with any cache removed and noted as an assumption."""
    if caches.is_cache(function):
        notes = [*notes, caches.assumption(name)]
    compiled = None if python_function(function) is function else function
    return TargetFunction(name, _undecorated(function), codebase, notes, owner, compiled)


def _undecorated(function: Any) -> Any:
    return python_function(caches.uncached(function))


def _keys_in(function: _Definition | None) -> list[str]:
    """Return every name that a field of one of the function's rows could have."""
    nodes = list(ast.walk(function)) if function else []
    keys = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    rows = [parameter.arg for parameter in function.args.args] if function else []
    keys += [node.attr for node in nodes if isinstance(node, ast.Attribute)]
    return [f"{row}.{key}" for row in rows for key in dict.fromkeys(keys)]


def _methods(module: Module) -> list[str]:
    owners = [node for node in module.source.tree.body if isinstance(node, ast.ClassDef)]
    methods = [(cls.name, node.name) for cls in owners for node in cls.body if isinstance(node, _Definition)]
    return [f"{owner}.{name}" for owner, name in methods if not name.startswith("_")]


def _method(holder: object, name: str, codebase: Codebase) -> tuple[object, type | None]:
    """Return a method of a class or of a module-level instance, with its class if it is unbound."""
    cls, (head, _, last) = holder if isinstance(holder, type) else type(holder), name.partition(".")
    codebase.escapes.check_attribute(cls, last)
    member = classes.lookup(cls, last)
    if member is classes.MISSING:
        near = suggestion(last, [other for other in dir(cls) if not other.startswith("_")])
        raise VerifairError("target-not-found", f"`{head}` has no method `{last}`{near}")
    if isinstance(member, staticmethod):
        return member.__func__, None
    if isinstance(member, classmethod):
        return types.MethodType(member.__func__, cls), None
    if type(member) is property:
        member = member.fget
    elif type(member) is functools.cached_property:
        member = member.func
    if holder is cls:
        return member, cls
    codebase.escapes.check_object(holder)
    is_plain = isinstance(member, types.FunctionType) and last not in getattr(holder, "__dict__", {})
    return types.MethodType(cast(Any, member), holder) if is_plain else None, None


def _only_candidate(
    file: str, functions: list[str], secrets: Sequence[str], inputs_of: Callable[[str], list[str]]
) -> str:
    """Return the only public function that takes the secrets, or raise an error that lists the choices."""
    public = {name: inputs_of(name) for name in functions if not name.startswith("_")}
    takers = [name for name, inputs in public.items() if all(matching_names(s, inputs) for s in secrets)]
    candidates = takers or list(public)
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        hint = f"name the function to check, as in {file}:FUNCTION"
        raise VerifairError("target-not-found", f"{file} defines no public function", hint)
    hint = f"name one, as in {file}:{candidates[0]}"
    if takers:
        which = "that take the secret" if secrets else "to choose from"
        message = f"{file} has several functions {which}: {', '.join(takers)}"
        raise VerifairError("ambiguous-target", message, hint)
    known = sorted({name.rpartition(".")[2] for inputs in public.values() for name in inputs})
    unknown = next((secret for secret in secrets if secret.rpartition(".")[2] not in known), None)
    near = suggestion(unknown, known) if unknown else ""
    named = " and ".join(f"`{secret}`" for secret in secrets)
    raise VerifairError(
        "unknown-name", f"none of {', '.join(candidates)} in {file} takes {named}{near}", hint
    )
