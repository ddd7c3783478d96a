"""Flattens a function's parameters into named inputs, and builds its arguments back from them."""

import ast
import enum
import inspect
import sys
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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

INFERRED = "inferred from use"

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
    has_default: bool = False  # and so can be left out of the call
    default: tuple[object, ...] = ()  # its value, if that is in the domain
    has_hints: bool = True  # whether anything in the source speaks for the domain


@dataclass(frozen=True)
class Compound:
    cls: type
    fields: dict[str, "Shape"]
    has_default: bool = False


Shape: TypeAlias = Leaf | Compound


@dataclass(frozen=True)
class Signature:
    shapes: dict[str, Shape]
    positional: int  # how many of the first parameters cannot be passed by name
    in_order: tuple[str, ...]  # the parameters that can be passed by position
    wrapped: bool  # these are the parameters of a function inside a wrapper that takes anything
    span: Span

    def leaves(self) -> list[Leaf]:
        return [leaf for shape in self.shapes.values() for leaf in _leaves(shape)]

    def arguments(
        self,
        values: dict[str, Any],
        build: Callable[[type, dict[str, Any]], Any],
        positional: int | None = None,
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
        return [keywords.pop(name) for name in self.in_order[: positional or self.positional]], keywords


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
        self._places: dict[FunctionNode, dict[str, Span]] = {}

    def read(self, target: types.FunctionType | types.MethodType) -> Signature:
        layers: list[Any] = [getattr(target, "__func__", target)]
        # A wrapper that passes everything on has the signature of what it wraps.
        while _takes_anything(layers[-1]) and len(layers) < _MAX_RECORD_DEPTH:
            if not isinstance(inner := getattr(layers[-1], "__wrapped__", None), types.FunctionType):
                break
            layers.append(inner)
        *wrappers, function = layers
        listed = _real_parameters(function)[isinstance(target, types.MethodType) :]
        shapes = {parameter.name: self._parameter(function, parameter) for parameter in listed}
        for wrapper in wrappers:
            own = [p for p in _real_parameters(wrapper) if p.kind is p.KEYWORD_ONLY and p.name not in shapes]
            shapes |= {parameter.name: self._parameter(wrapper, parameter) for parameter in own}
        source, node = self.index.find(function.__code__, function.__globals__)
        positional = sum(parameter.kind is parameter.POSITIONAL_ONLY for parameter in listed)
        in_order = tuple(
            parameter.name for parameter in listed if parameter.kind is not parameter.KEYWORD_ONLY
        )
        return Signature(shapes, positional, in_order, bool(wrappers), source.span(node))

    def _parameter(self, function: types.FunctionType, parameter: inspect.Parameter) -> Shape:
        source, node = self.index.find(function.__code__, function.__globals__)
        if node not in self._places:
            self._places[node] = {argument.arg: source.span(argument) for argument in parameters(node.args)}
        name, span = parameter.name, self._places[node].get(parameter.name) or source.span(node)
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            hint = "name each parameter, or in a decorator, use `functools.wraps`"
            raise VerifairError("missing-domain", f"`{name}` stands for any number of inputs", hint, span)
        annotation = function.__annotations__.get(name, Any)
        if annotation is Any:
            shape: Shape = self._inferred(function, node, parameter, span)
        else:
            # `functools.wraps` copies annotations, which then belong to the wrapped function's module.
            namespace = getattr(inspect.unwrap(function), "__globals__", function.__globals__)
            shape = self._shape(name, annotation, self._resolver(namespace), span)
        can_be_left_out = parameter.default is not _EMPTY and parameter.kind is not parameter.POSITIONAL_ONLY
        return replace(_with_default(shape, parameter.default), has_default=can_be_left_out)

    def _inferred(
        self, function: types.FunctionType, node: FunctionNode, parameter: inspect.Parameter, span: Span
    ) -> Leaf:
        default = parameter.default
        if default is not _EMPTY and type(default) not in (*PLAIN, type(None)):
            declared = declared_by(type(default), lambda text: Any)
            return Leaf(parameter.name, span, declared and declared.domain, "inferred from its default")
        domain, has_hints = inferred_domain(
            node, parameter.name, default, function.__globals__, self._syntax_of
        )
        return Leaf(
            parameter.name,
            span,
            domain,
            INFERRED if domain else "it is used as a container or object",
            has_hints=has_hints,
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
        defaults = _field_defaults(cls)
        fields = {field: self._shape(f"{name}.{field}", part, inner, span) for field, part in hints.items()}
        return Compound(
            cls, {field: _with_default(shape, defaults.get(field, _EMPTY)) for field, shape in fields.items()}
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


def _field_defaults(cls: type) -> dict[str, object]:
    declared = getattr(cls, "__dataclass_fields__", {})
    return {name: field.default for name, field in declared.items()} | getattr(cls, "_field_defaults", {})


def _takes_anything(function: types.FunctionType) -> bool:
    return bool(function.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS))


def _real_parameters(function: Any) -> list[inspect.Parameter]:
    """Those of its code. `inspect.signature` would believe `__signature__` and `__wrapped__`."""
    bare = types.FunctionType(function.__code__, {}, None, function.__defaults__, function.__closure__)
    bare.__kwdefaults__ = function.__kwdefaults__
    return list(inspect.signature(bare).parameters.values())


def _with_default(shape: Shape, default: Any) -> Shape:
    """A default is always a possible input, as in `limit: int = None`."""
    is_constant = type(default) in (*PLAIN, type(None)) or isinstance(default, enum.Enum)
    if not (isinstance(shape, Leaf) and shape.domain and is_constant):
        return shape
    as_float = type(default) is int and abs(default) < 2**53 and float(default) in shape.domain
    domain = shape.domain if as_float or default in shape.domain else shape.domain | listing([default])
    return replace(shape, domain=domain, default=(default,))
