"""Flattens a function's parameters into named inputs, and builds its arguments back from them."""

import ast
import inspect
import sys
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from verifair.errors import Span, VerifairError
from verifair.ir.builder import Terms
from verifair.ir.domains import PLAIN, Domain, listing
from verifair.ir.semantics.machine import Machine
from verifair.ir.values import NotConstant, constant
from verifair_python.annotations import Resolve, declared_by, record_fields
from verifair_python.bindings import FunctionNode, parameters
from verifair_python.code_index import CodeIndex, is_standard_library
from verifair_python.escapes import Escapes
from verifair_python.inference import inferred_domain
from verifair_python.interpreter import Interpreter
from verifair_python.runtime import Scope
from verifair_python.source import Source

_MAX_RECORD_DEPTH = 10
_EMPTY = inspect.Parameter.empty


@dataclass(frozen=True)
class Leaf:
    """One input. Without a domain, `source` says why there is none."""

    name: str
    span: Span
    domain: Domain | None
    source: str
    checks: tuple[object, ...] = ()
    has_default: bool = False


@dataclass(frozen=True)
class Compound:
    cls: type
    fields: dict[str, "Shape"]


Shape: TypeAlias = Leaf | Compound


@dataclass(frozen=True)
class Signature:
    shapes: dict[str, Shape]
    positional: int  # how many of the first parameters cannot be passed by name
    span: Span

    def leaves(self) -> list[Leaf]:
        return [leaf for shape in self.shapes.values() for leaf in _leaves(shape)]

    def arguments(
        self, values: dict[str, Any], build: Callable[[type, dict[str, Any]], Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """The arguments of a call. An input that has no value is left to its default."""

        def made(shapes: dict[str, Shape]) -> dict[str, Any]:
            return {
                name: build(shape.cls, made(shape.fields))
                if isinstance(shape, Compound)
                else values[shape.name]
                for name, shape in shapes.items()
                if isinstance(shape, Compound) or shape.name in values
            }

        keywords = made(self.shapes)
        return [keywords.pop(name) for name in list(self.shapes)[: self.positional]], keywords


def _leaves(shape: Shape) -> Iterator[Leaf]:
    if isinstance(shape, Leaf):
        yield shape
    else:
        for field in shape.fields.values():
            yield from _leaves(field)


class SignatureReader:
    def __init__(self, terms: Terms, index: CodeIndex, escapes: Escapes) -> None:
        self.terms = terms
        self.index = index
        self.escapes = escapes

    def read(self, target: types.FunctionType | types.MethodType) -> Signature:
        function: Any = getattr(target, "__func__", target)
        annotations = function.__annotations__
        # A wrapper that passes everything on has the signature of what it wraps.
        while _takes_anything(function) and isinstance(
            getattr(function, "__wrapped__", None), types.FunctionType
        ):
            function = function.__wrapped__
        source, node = self.index.find(function.__code__, function.__globals__)
        listed = list(inspect.signature(function, follow_wrapped=False).parameters.values())
        places = {parameter.arg: source.span(parameter) for parameter in parameters(node.args)}
        innermost = inspect.unwrap(function)
        resolve = self._resolver(getattr(innermost, "__globals__", function.__globals__))
        shapes: dict[str, Shape] = {}
        positional = 0
        for parameter in listed[isinstance(target, types.MethodType) :]:
            name, span = parameter.name, places[parameter.name]
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                message = f"`{name}` stands for any number of inputs"
                hint = "name each parameter, or in a decorator, use `functools.wraps`"
                raise VerifairError("missing-domain", message, hint, span)
            positional += parameter.kind is parameter.POSITIONAL_ONLY
            can_be_left_out = (
                parameter.default is not _EMPTY and parameter.kind is not parameter.POSITIONAL_ONLY
            )
            hint = function.__annotations__.get(name, annotations.get(name, Any))
            if hint is Any:
                shape: Shape = self._inferred(function, node, parameter, span)
            else:
                shape = self._shape(name, hint, resolve, span)
            shapes[name] = _with_default(shape, parameter.default, can_be_left_out)
        return Signature(shapes, positional, source.span(node))

    def _inferred(
        self, function: types.FunctionType, node: FunctionNode, parameter: inspect.Parameter, span: Span
    ) -> Leaf:
        default = parameter.default
        if default is not _EMPTY and type(default) not in (*PLAIN, type(None)):
            declared = declared_by(type(default), lambda text: Any)
            return Leaf(parameter.name, span, declared and declared.domain, "inferred from its default")
        domain = inferred_domain(node, parameter.name, default, function.__globals__, self._syntax_of)
        return Leaf(
            parameter.name,
            span,
            domain,
            "inferred from use" if domain else "it is used as a container or object",
        )

    def _syntax_of(self, function: types.FunctionType) -> FunctionNode | None:
        try:
            code = function.__code__
            return None if is_standard_library(code) else self.index.find(code, function.__globals__)[1]
        except VerifairError:
            return None

    def _shape(self, name: str, hint: object, resolve: Resolve, span: Span) -> Shape:
        try:
            if declared := declared_by(hint, resolve):
                return Leaf(name, span, declared.domain, "annotation", declared.checks)
            record = record_fields(hint, resolve)
        except VerifairError as error:
            return Leaf(name, span, None, f"its annotation cannot be read: {error.message}")
        if record is None or name.count(".") >= _MAX_RECORD_DEPTH:
            text = hint if isinstance(hint, str) else inspect.formatannotation(hint)
            return Leaf(name, span, None, f"its type `{text}` gives none")
        cls, hints = record
        module = sys.modules.get(cls.__module__) if cls not in (dict, tuple) else None
        inner = self._resolver(vars(module)) if module else resolve
        return Compound(
            cls, {field: self._shape(f"{name}.{field}", part, inner, span) for field, part in hints.items()}
        )

    def _resolver(self, namespace: dict[str, Any]) -> Resolve:
        def resolve(text: str) -> object:
            source = Source("<annotation>", f"({text})")
            machine = Machine(Terms(self.terms.deadline))
            run, (statement, *rest) = Interpreter(machine, self.index, self.escapes), source.tree.body
            if isinstance(statement, ast.Expr) and not rest:
                behavior = machine.run(lambda: run.evaluate(statement.value, Scope(source, namespace)))
                if not behavior.exceptions and not behavior.cutoffs:
                    try:
                        return constant(behavior.result)
                    except NotConstant:
                        pass
            raise VerifairError("missing-domain", f"`{text}` is not a type")

        return resolve


def _takes_anything(function: types.FunctionType) -> bool:
    return bool(function.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS))


def _with_default(shape: Shape, default: object, can_be_left_out: bool) -> Shape:
    """A default is always a possible input, as in `limit: int = None`."""
    if not isinstance(shape, Leaf):
        return shape
    domain = shape.domain
    if domain and type(default) in (*PLAIN, type(None)) and default not in domain:
        same_number = type(default) is int and abs(default) < 2**53 and float(default) in domain
        domain = domain if same_number else domain | listing([default])
    return Leaf(shape.name, shape.span, domain, shape.source, shape.checks, can_be_left_out)
