"""Evaluates annotations that are quoted or postponed, in the scope where they were written.

An annotation can hold any expression, so the interpreter evaluates it. `typing.get_type_hints` would run it.
"""

import inspect
import types
import typing
from dataclasses import dataclass
from typing import Any

from verifair.ir.terms.builder import Terms
from verifair.ir.values.symbolic import NotConstant, constant
from verifair.runtime.deadline import Deadline
from verifair.runtime.errors import VerifairError
from verifair.semantics.machine import Machine
from verifair_python.codebase.codebase import Codebase
from verifair_python.interpreter.core import Interpreter
from verifair_python.objects.kinds import Scope
from verifair_python.signature.annotations import Resolve
from verifair_python.syntax.lazy_annotations import annotations_of
from verifair_python.syntax.source import quoted_expression


@dataclass(frozen=True)
class Resolvers:
    """Makes the functions that evaluate the text of an annotation."""

    codebase: Codebase
    deadline: Deadline

    def of_function(self, function: types.FunctionType) -> Resolve:
        # `functools.wraps` copies annotations, which then belong to the wrapped function's module.
        namespace = getattr(inspect.unwrap(function), "__globals__", function.__globals__)
        return self._within(namespace, _class_around(function, namespace))

    def of_field(self, record: type, name: str, hint: object) -> Resolve | None:
        """Return the resolver for a field's annotation, or None if its module is not known."""
        declaring = (base for base in record.__mro__ if name in annotations_of(base))
        home = next(declaring, record)
        # A `TypedDict` copies the annotations of its bases, and marks each with its module.
        namespace = self.codebase.namespace_of(getattr(hint, "__forward_module__", None) or home.__module__)
        return self._within(namespace, home) if namespace else None

    def _within(self, module: dict[str, Any], cls: type | None) -> Resolve:
        namespace = module | nested if cls and (nested := _types_in(cls)) else module

        def resolve(text: str) -> object:
            source, node = quoted_expression(text)
            machine = Machine(Terms(self.deadline))
            run = Interpreter(machine, self.codebase)
            if node is not None:
                behavior = machine.run(lambda: run.evaluate(node, Scope(source, namespace)))
                if not behavior.exceptions and not behavior.cutoffs:
                    try:
                        return constant(behavior.result)
                    except NotConstant:
                        pass
            raise VerifairError("missing-domain", f"`{text}` does not evaluate to a type")

        return resolve


def _class_around(function: types.FunctionType, namespace: dict[str, Any]) -> type | None:
    """Return the class in whose body the function is defined, if there is one."""
    found = None
    for name in function.__qualname__.split(".")[:-1]:
        if not isinstance(found := (vars(found) if found else namespace).get(name), type):
            return None
    return found


def _types_in(cls: type) -> dict[str, Any]:
    """Return the types that a class body defines, which hide those of its module. A field does not."""
    return {
        name: member
        for name, member in vars(cls).items()
        if (isinstance(member, type) or typing.get_origin(member)) and name not in annotations_of(cls)
    }
