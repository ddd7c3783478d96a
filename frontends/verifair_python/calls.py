"""Calls: of the user's functions, of classes, and of what the library models."""

from __future__ import annotations

import ast
import dataclasses
import enum
import inspect
import types
import typing
from typing import TYPE_CHECKING, Any

from verifair.errors import VerifairError, unsupported
from verifair.ir.semantics import operators
from verifair.ir.semantics.machine import Label
from verifair.ir.term import Term
from verifair.ir.values import UNBOUND, Atom, Entry, Record, Table, Value, holds_for, is_atom, items
from verifair_python import attributes, classes, library
from verifair_python.bindings import check_not_mangled, function_bindings
from verifair_python.code_index import POSTPONED_ANNOTATIONS, is_standard_library
from verifair_python.runtime import BuiltinMethod, Function, Keywords, Method, ModeledMethod, Scope

if TYPE_CHECKING:
    from verifair_python.interpreter import Interpreter

MAX_CALL_DEPTH = 200
_RECURSIVE_CALL_COST = 30  # in steps: a call that inputs may not reach builds many terms
_ODD_EXCEPTIONS = (StopIteration, OSError, UnicodeError, BaseExceptionGroup, SyntaxError, KeyboardInterrupt)


def call(run: Interpreter, callee: Value, args: list[Value], keywords: Keywords) -> Value:
    if not isinstance(callee, Atom) or callee.obj is None:
        operators.mismatch(run.machine, "a call", lambda sample: sample(), callee)
    target = callee.obj
    if isinstance(target, Function):
        return _call_function(run, target, args, keywords)
    if isinstance(target, Method):
        return run.call(target.function, [target.receiver, *args], keywords)
    if isinstance(target, BuiltinMethod):
        return library.call_method(run, target, args, keywords)
    if isinstance(target, ModeledMethod):
        return library.call_model(run, target.model, target.name, args, keywords)
    if model := library.model_of(target):
        return library.call_model(run, model, _name(target), args, keywords)
    if isinstance(target, types.MethodType):
        return run.call(run.heap.lift(target.__func__), [run.heap.lift(target.__self__), *args], keywords)
    if isinstance(target, types.FunctionType) and not is_standard_library(target.__code__):
        return _call_function(run, read_function(run, target), args, keywords)
    if isinstance(target, type) and (instance := _instantiate(run, target, args, keywords)):
        return instance
    hint = "compute it outside the function and pass it in, or see docs/python-subset.md for what is modeled"
    raise VerifairError("unsupported-call", f"`{_name(target)}` has effects or cannot be read", hint)


def _name(target: object) -> str:
    module, name = getattr(target, "__module__", None), getattr(target, "__qualname__", type(target).__name__)
    return (
        f"{module}.{name}" if isinstance(module, str) and module.isalpha() and module != "builtins" else name
    )


def read_function(run: Interpreter, real: types.FunctionType) -> Function:
    """A real function as it will run: its own code, with its closure, globals and defaults."""
    if real not in run.functions:
        code, heap = real.__code__, run.heap
        source, node = run.index.find(code, real.__globals__)
        captured = zip(code.co_freevars, real.__closure__ or (), strict=True)
        scope = Scope(source, real.__globals__, bool(code.co_flags & POSTPONED_ANNOTATIONS))
        scope.cells = {name: heap.closure_variable(cell, name) for name, cell in captured}
        positional = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(positional, reversed(real.__defaults__ or ()), strict=False)) | (
            real.__kwdefaults__ or {}
        )
        run.functions[real] = Function(
            node, scope, {name: heap.lift(value) for name, value in defaults.items()}
        )
    return run.functions[real]


def enter(run: Interpreter, function: Function, args: list[Value], keywords: Keywords) -> Scope:
    """The scope in which a call's body runs."""
    node = function.node
    if node not in run.bindings:
        run.bindings[node] = function_bindings(node)
    names, declared_global, captures, suspends = run.bindings[node]
    if suspends:
        message, span = "a generator or coroutine is not supported", function.scope.source.span(suspends)
        raise VerifairError("unsupported-syntax", message, "build a list and return it", span)
    given = _bind(run, function, args, keywords)
    scope = function.scope.child({name: run.machine.new_cell(given.get(name, UNBOUND)) for name in names})
    scope.declared_global, scope.function, scope.returned = declared_global, node, Label()
    scope.returned.dead = frozenset(() if captures else scope.cells.values())
    return scope


def _call_function(run: Interpreter, function: Function, args: list[Value], keywords: Keywords) -> Value:
    machine, node = run.machine, function.node
    depth = run.stack.count(node)
    run.step(
        _RECURSIVE_CALL_COST if depth and any(isinstance(a, Term) and not a.is_const for a in args) else 1
    )
    if len(run.stack) >= MAX_CALL_DEPTH:
        machine.give_up(f"calls can nest more than {MAX_CALL_DEPTH} deep")
    if depth in (16, 64) and not machine.is_reachable():
        machine.unreachable()
    scope = enter(run, function, args, keywords)
    assert scope.returned is not None
    run.stack.append(node)
    try:
        if isinstance(node, ast.Lambda):
            return machine.catch(scope.returned, lambda: run.evaluate(node.body, scope))
        return machine.catch(scope.returned, lambda: run.execute(node.body, scope))
    finally:
        run.stack.pop()


def _bind(run: Interpreter, function: Function, args: list[Value], keywords: Keywords) -> Keywords:
    spec = function.node.args
    positional = [parameter.arg for parameter in (*spec.posonlyargs, *spec.args)]
    by_keyword = [parameter.arg for parameter in (*spec.args, *spec.kwonlyargs)]
    given = dict(zip(positional, args, strict=False))
    extra = {name: value for name, value in keywords.items() if name not in by_keyword}
    for name in keywords:
        check_not_mangled(name)
    twice = any(name in given for name in keywords if name in by_keyword)
    given = function.defaults | given | {name: keywords[name] for name in by_keyword if name in keywords}
    missing = any(name not in given for name in (*positional, *by_keyword))
    if twice or missing or (extra and not spec.kwarg) or (len(args) > len(positional) and not spec.vararg):
        run.machine.throw(TypeError)
    if spec.vararg:
        given[spec.vararg.arg] = items(run.terms, tuple, args[len(positional) :])
    if spec.kwarg:
        entries = tuple(Entry(run.terms.true, value, run.terms.const(name)) for name, value in extra.items())
        given[spec.kwarg.arg] = run.heap.new(Table(dict, entries))
    return given


def _instantiate(run: Interpreter, cls: type, args: list[Value], keywords: Keywords) -> Value | None:
    if issubclass(cls, BaseException):
        return _exception(cls, keywords)
    if issubclass(cls, enum.Enum):
        return _member_by_value(run, cls, args[0]) if len(args) == 1 and not keywords else None
    if classes.is_named_tuple(cls):
        given = _bind_real(run, cls.__new__, args, keywords)
        return items(run.terms, cls, [_value(run, argument) for argument in given.values()])
    if typing.is_typeddict(cls):
        return run.call(Atom(dict), args, keywords)
    if not classes.is_plain_class(cls) or run.heap.is_machinery(cls):
        return None
    run.escapes.check_attribute(cls, "__init__")
    instance, initializer = run.heap.new(Record(cls, {})), classes.lookup(cls, "__init__")
    if classes.is_generated(initializer):
        _initialize_dataclass(run, instance, cls, _bind_real(run, initializer, args, keywords))
    elif initializer is not object.__init__:
        returned = run.call(run.heap.lift(initializer), [instance, *args], keywords)
        run.machine.throw_if(
            holds_for(run.terms, returned, lambda option: not is_atom(option, None)), TypeError
        )
    elif args or keywords:
        run.machine.throw(TypeError)
    return instance


def _exception(cls: type, keywords: Keywords) -> Value | None:
    """Only its class is kept, since that is all that an outcome or an `except` clause looks at."""
    constructors = (vars(base) for base in cls.__mro__ if base.__module__ != "builtins")
    if any("__new__" in own or "__init__" in own for own in constructors):
        raise unsupported(f"an exception with its own constructor, such as `{cls.__name__}`,")
    custom = classes.own_operators(cls)
    ordinary = cls is PermissionError or not issubclass(cls, _ODD_EXCEPTIONS)
    return Record(cls, {}) if ordinary and not custom and not keywords and type(cls) is type else None


def _member_by_value(run: Interpreter, cls: type[enum.Enum], wanted: Value) -> Value:
    if any("_missing_" in vars(base) for base in cls.__mro__ if base is not enum.Enum):
        raise unsupported("an enum that defines `_missing_`")
    machine, terms, wanted = run.machine, run.terms, run.heap.snapshot(wanted)
    options = []
    for member in cls:
        value = run.heap.snapshot(attributes.get(run, run.heap.lift(member), "value"))
        itself = holds_for(terms, wanted, lambda option, member=member: is_atom(option, member))  # type: ignore[misc]
        options.append(
            (terms.or_(itself, operators.compare(machine, "==", wanted, value)), run.heap.lift(member))
        )
    machine.throw_if(terms.not_(terms.or_(*(guard for guard, _ in options))), ValueError)
    return machine.select(options, lambda member: member)


@dataclasses.dataclass
class _Given:
    """Marks an argument, as against a real default, while a real signature binds it."""

    value: Value


def _value(run: Interpreter, argument: object) -> Value:
    return argument.value if isinstance(argument, _Given) else run.heap.lift(argument)


def _bind_real(run: Interpreter, method: Any, args: list[Value], keywords: Keywords) -> dict[str, object]:
    """Binds the arguments of a generated method, which has a signature but no source."""
    try:
        bound = inspect.signature(method).bind(
            None, *map(_Given, args), **{n: _Given(v) for n, v in keywords.items()}
        )
    except TypeError:
        run.machine.throw(TypeError)
    bound.apply_defaults()
    return dict(list(bound.arguments.items())[1:])


def _initialize_dataclass(run: Interpreter, instance: Value, cls: type, given: dict[str, object]) -> None:
    owner: Any = next(base for base in cls.__mro__ if "__init__" in vars(base))
    fields = {field.name: field for field in dataclasses.fields(owner)}
    for name, field in fields.items():
        if field.default_factory is not dataclasses.MISSING and not isinstance(given.get(name), _Given):
            value = run.call(run.heap.lift(field.default_factory))
        elif name in given or (field.default is not dataclasses.MISSING and "__slots__" in vars(owner)):
            value = _value(run, given.get(name, field.default))
        else:
            continue  # any default stays an attribute of the class
        attributes.put(run, instance, name, value, initializing=owner.__dataclass_params__.frozen)
    if hasattr(owner, "__post_init__"):
        only_for_init = [name for name in owner.__dataclass_fields__ if name in given and name not in fields]
        run.call(
            attributes.get(run, instance, "__post_init__"),
            [_value(run, given[name]) for name in only_for_init],
        )
