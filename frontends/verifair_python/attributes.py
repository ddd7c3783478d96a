"""Reading and writing attributes."""

from __future__ import annotations

import dataclasses
import enum
import types
from typing import TYPE_CHECKING

from verifair.errors import VerifairError, suggestion, unsupported
from verifair.ir.semantics import containers
from verifair.ir.semantics.equality import plain
from verifair.ir.semantics.machine import Cell
from verifair.ir.term import Term
from verifair.ir.values import UNBOUND, Atom, Items, Record, Table, Value, holds_for, is_atom, type_of
from verifair_python import classes
from verifair_python.bindings import check_not_mangled
from verifair_python.library import declarations, predictions
from verifair_python.runtime import BuiltinMethod, Declaration, Method, held

if TYPE_CHECKING:
    from verifair_python.interpreter import Interpreter


def get(run: Interpreter, owner: Value, name: str) -> Value:
    check_not_mangled(name)
    if name.startswith("__") and name not in ("__init__", "__post_init__"):
        raise unsupported(f"the attribute `{name}`")
    return run.machine.cases(owner, lambda option: _get(run, option, name))


def _get(run: Interpreter, owner: Value, name: str) -> Value:
    content = run.heap.content(owner)
    if isinstance(content, Record) and held(owner, Cell):
        return _of_instance(run, owner, content, name)
    if isinstance(content, Items) and content.cls not in (list, tuple):
        run.escapes.check_attribute(content.cls, name)
        return containers.field_of(content, name) or _from_class(run, owner, content.cls, name)
    if isinstance(content, Term | Items | Table) or is_atom(owner, None):
        if not hasattr(type_of(content), name):
            run.machine.throw(AttributeError)
        if isinstance(classes.lookup(type_of(content), name), types.MethodDescriptorType):
            return Atom(BuiltinMethod(owner, type_of(content), name))
    elif member := predictions.attribute(run, owner, name) or _of_namespace(run, owner, name):
        return member
    raise unsupported(f"the attribute `{name}` of a `{type_of(content).__name__}`")


def _of_namespace(run: Interpreter, owner: Value, name: str) -> Value | None:
    """An attribute of a module, class or enum member."""
    obj = held(owner)
    if type(obj) is types.ModuleType:
        run.escapes.check_attribute(obj, name)
        if name not in vars(obj):
            raise VerifairError(
                "unknown-name", f"`{obj.__name__}` has no `{name}`{suggestion(name, vars(obj))}"
            )
        return run.heap.lift(vars(obj)[name])
    if isinstance(obj, enum.Enum):
        if name in ("name", "value") and classes.lookup(type(obj), name) is vars(enum.Enum)[name]:
            return run.heap.lift(getattr(obj, f"_{name}_"))
        run.escapes.check_attribute(obj, name)
        if name in vars(obj) and not isinstance(classes.lookup(type(obj), name), property):
            return run.heap.lift(vars(obj)[name])
        if isinstance(classes.lookup(type(obj), name), types.MethodDescriptorType):
            return get(run, plain(run.terms, owner), name) if isinstance(obj, str) else None
        return _from_class(run, owner, type(obj), name)
    if isinstance(obj, enum.EnumType) and name in obj.__members__:
        return run.heap.lift(obj.__members__[name])
    if type(obj) in (type, enum.EnumType) and not run.heap.is_machinery(obj):
        return _from_class(run, None, obj, name)
    if isinstance(obj, Declaration) and obj.by is property and name in ("setter", "getter", "deleter"):
        return Atom(declarations.PROPERTY_PART)
    return None


def _of_instance(run: Interpreter, owner: Value, record: Record, name: str) -> Value:
    run.escapes.check_attribute(record.cls, name)
    member = classes.lookup(record.cls, name)
    if hasattr(type(member), "__set__") and not isinstance(member, types.MemberDescriptorType):
        return _from_class(run, owner, record.cls, name)
    own = record.fields.get(name, UNBOUND)
    return run.machine.branch(
        holds_for(run.terms, own, lambda option: option is UNBOUND),
        lambda: _from_class(run, owner, record.cls, name),
        lambda: run.machine.throw_on(own, UNBOUND, AttributeError),
    )


def _from_class(run: Interpreter, instance: Value | None, cls: type, name: str) -> Value:
    run.escapes.check_attribute(cls, name)
    member, lift = classes.lookup(cls, name), run.heap.lift
    if member is classes.MISSING and (instance is None or issubclass(cls, enum.Enum | tuple)):
        known = [other for other in dir(cls) if not other.startswith("_")]
        raise VerifairError("unknown-name", f"`{cls.__name__}` has no `{name}`{suggestion(name, known)}")
    if member is classes.MISSING or (instance and isinstance(member, types.MemberDescriptorType)):
        run.machine.throw(AttributeError)
    if type(member) is types.FunctionType:
        return Atom(Method(lift(member), instance)) if instance else lift(member)
    if type(member) is staticmethod:
        return lift(member.__func__)
    if type(member) is classmethod:
        return Atom(Method(lift(member.__func__), lift(cls)))
    if type(member) is property and instance and member.fget:
        return run.call(lift(member.fget), [instance])
    if hasattr(type(member), "__get__"):
        raise unsupported(f"the attribute `{cls.__name__}.{name}`")
    return lift(member)


def put(run: Interpreter, owner: Value, name: str, value: Value, initializing: bool = False) -> None:
    """`initializing` passes over a frozen dataclass's guard, as its own `__init__` does."""
    check_not_mangled(name)

    def apply(target: Value) -> None:
        cell, record = held(target, Cell), run.heap.content(target)
        if not (cell and isinstance(record, Record)) or name.startswith("__"):
            raise unsupported("setting an attribute of anything but an instance")
        run.escapes.check_attribute(record.cls, name)
        if not initializing and _is_frozen(record.cls, name):
            run.machine.throw(dataclasses.FrozenInstanceError)
        member = classes.lookup(record.cls, name)
        is_slot = isinstance(member, types.MemberDescriptorType)
        if type(member) is property and member.fset:
            run.call(run.heap.lift(member.fset), [target, value])
        elif type(member) is property or not (is_slot or record.cls.__dictoffset__):
            run.machine.throw(AttributeError)
        elif hasattr(type(member), "__set__") and not is_slot:
            raise unsupported(f"setting the descriptor `{record.cls.__name__}.{name}`")
        else:
            run.heap.write(cell, Record(record.cls, {**record.fields, name: value}))

    run.machine.cases(owner, apply)


def _is_frozen(cls: type, name: str) -> bool:
    guards = [base for base in cls.__mro__ if classes.is_generated(vars(base).get("__setattr__"))]
    if any("__slots__" in vars(base) and name not in vars(base)["__dataclass_fields__"] for base in guards):
        raise unsupported("setting a new attribute on a frozen dataclass with slots")
    return any(base is cls or name in {field.name for field in dataclasses.fields(base)} for base in guards)
