"""The registry of type handlers, which say how the objects of a library behave under Python's operations."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from verifair.ir.program.interface import Container
from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import Boxed
from verifair.ir.values.symbolic import Atom, Items, Value, options_of
from verifair.semantics.machine import Cell
from verifair_python.objects import deferred
from verifair_python.objects.kinds import ContextManager, Feed, Keywords, Scope

if TYPE_CHECKING:
    from verifair_python.objects.heap import Heap
    from verifair_python.objects.run import Run


class TypeHandler:
    """The operations of one type. A subclass overrides those that it models.

    A method that returns None declines, and the interpreter's general rules apply. They refuse to do anything
    with a dataclass that derives from `Foreign`, so leaving a method out for one can only make a program
    unsupported. A subclass of `Cell` instead acts as the list or dict that it holds.

    A lone `value` is of the handler's type. An operand of an operator may be a `Choice`, and at least one
    alternative of one operand is of the handler's type.
    """

    priority = 0  # of two operands' handlers, the higher is asked first
    has_modeled_class = False  # whether a boxed value's methods are its class's, by their own models
    is_network = False  # whether a `predict` of the class is the user's own method, which is read
    is_printable = False  # whether printing it inside a container is known to run none of the user's code

    # The real class and its instances.

    def lift(self, heap: Heap, real: Any) -> Value | None:
        """Return the value of a real instance, such as a module-level constant."""
        return None

    def instantiate(self, run: Run, cls: type, args: list[Value], keywords: Keywords) -> Value | None:
        """Return the result of calling the class, or a subclass of it."""
        return None

    def class_attribute(self, run: Run, cls: type, name: str) -> Value | None:
        return None

    # What a value is.

    def class_of(self, value: Value) -> type | None:
        """Return the class that `type` and `isinstance` see."""
        return None

    def contents(self, value: Value) -> Value | None:
        """Return the single value that this wraps, as a column wraps one person's cell."""
        return None

    def as_result(self, heap: Heap, value: Value) -> Value | None:
        """Return the plain data that the caller of the target sees in the value, as an array is a list."""
        return None

    def container(self, value: Value) -> Container | None:
        """Return what `as_result` leaves out of the value, such as that it is an array."""
        return None

    def has_own_equality_inside(self, value: Value) -> bool:
        """For a type that is held as a dict, return whether `==` sees something other than that dict."""
        return False

    def mutable_parts(self, value: Value) -> dict[object, tuple[Value, ...]] | None:
        """Return what the program can change in place, by name, as a frame has its columns."""
        return None

    def to_array(self, run: Run, value: Value) -> Value | None:
        """Return the NumPy array of a Series or a frame."""
        return None

    def in_each_dtype(self, run: Run, value: Value) -> Value:
        """Return a column of integers in each dtype that other rows may give it."""
        return value

    def numpy_call(self, run: Run, name: str, args: list[Value]) -> Value | None:
        """Return the result of a NumPy function that hands over to this type's method or operator."""
        return None

    def as_condition(self, run: Run, value: Value) -> Value | None:
        """Return what stands for the value as the condition of `np.where`, if not the value itself."""
        return None

    def truth(self, run: Run, value: Value) -> Term | None:
        return None

    def to_number(self, run: Run, value: Value) -> Value | None:
        """Return the single value that `int` and `float` convert in this one's place."""
        return None

    def converted(self, run: Run, value: Value, sort: type) -> Value | None:
        """Return the result of `int` or `float`, for a type that is kept through them."""
        return None

    def to_text(self, run: Run, value: Any, convert: Callable[[Any], str]) -> Value | None:
        """Return the result of `convert`, which is `str`, `repr` or `ascii`."""
        return None

    def format(self, run: Run, value: Any, spec: str) -> Value | None:
        return None

    # Attributes and calls.

    def attribute(self, run: Run, value: Any, name: str) -> Value | None:
        return None

    def set_attribute(self, run: Run, value: Value, name: str, new: Value) -> bool:
        """Set the attribute, and return whether that was done."""
        return False

    def call(self, run: Run, value: Value, args: list[Value], keywords: Keywords) -> Value | None:
        return None

    def context_manager(self, run: Run, value: Value) -> ContextManager | None:
        """Return what `with` does on the value."""
        return None

    # Operators.

    def unary(self, run: Run, symbol: str, operand: Value) -> Value | None:
        return None

    def binary(self, run: Run, symbol: str, left: Value, right: Value) -> Value | None:
        return None

    def in_place(self, run: Run, symbol: str, value: Value, operand: Value) -> Value | None:
        """Return the result of an operator such as `+=`, for a type whose values it changes in place."""
        return None

    def compare(self, run: Run, symbol: str, left: Value, right: Value) -> Value | None:
        """Return the result of `==`, `!=` or an ordering."""
        return None

    def divmod(self, run: Run, left: Value, right: Value) -> Value | None:
        return None

    def round(self, run: Run, operand: Value, digits: Value) -> Value | None:
        return None

    def map(self, run: Run, operands: list[Value], function: Callable[..., Value | None]) -> Value | None:
        """Return the result of an elementwise function, which takes one single value for each operand."""
        return None

    # Containers.

    def size(self, run: Run, value: Value) -> Term | None:
        return None

    def items(self, run: Run, value: Value, needed: int | None = None) -> Items | None:
        """Return what iterating gives. Any item after the first `needed` may be left out."""
        return None

    def feed(self, run: Run, value: Value) -> Feed | None:
        """Return the feed of an iterable whose items cannot be listed, as the rows of a frame cannot."""
        return None

    def zipped(self, run: Run, iterables: list[Value]) -> Feed | None:
        """Return the feed of `zip` on such iterables."""
        return None

    def contains(self, run: Run, value: Value, wanted: Value) -> Value | None:
        return None

    def subscript(self, run: Run, value: Value, key: ast.expr, scope: Scope) -> Value | None:
        """Return `value[key]` from the key's syntax, which may hold slices. Evaluate nothing if declining."""
        return None

    def item(self, run: Run, value: Value, key: Value) -> Value | None:
        return None

    def set_item(self, run: Run, value: Value, key: Value, new: Value) -> bool:
        """Run `value[key] = new`, and return whether that was done."""
        return False

    def delete_item(self, run: Run, value: Value, key: Value) -> bool:
        """Run `del value[key]`, and return whether that was done."""
        return False

    def stored(self, run: Run, value: Value, new: Value) -> Value | None:
        """For a type that is held as a dict, return what a key holds once `new` is assigned to it."""
        return None


_DECLINING = TypeHandler()
# By a class's identity or dotted name, since hashing the class itself could run the user's metaclass.
_OF_ATOMS: dict[int | str, TypeHandler] = {}
_OF_BOXED: dict[int | str, TypeHandler] = {}
_Subclass = TypeVar("_Subclass", bound=type[TypeHandler])


def handles(*classes: type | str, boxed: bool = False) -> Callable[[_Subclass], _Subclass]:
    """Return a decorator that registers a handler for these classes and their subclasses.

    A class may be given by a name such as "numpy.ndarray", so that its library need not be imported. The
    handler gets the `Atom`s that hold an instance, or with `boxed`, the `Boxed` values of the class.
    """

    def register(subclass: _Subclass) -> _Subclass:
        table, handler = _OF_BOXED if boxed else _OF_ATOMS, subclass()
        for cls in classes:
            if table.setdefault(cls if isinstance(cls, str) else id(cls), handler) is not handler:
                raise ValueError(f"{cls!r} already has a handler")
        return subclass

    return register


def _find(table: dict[int | str, TypeHandler], cls: type) -> TypeHandler:
    for base in cls.__mro__[:-1]:
        if handler := table.get(id(base)):
            return handler
        name = f"{base.__module__}.{base.__name__}"
        deferred.load_for_class(name)
        if handler := table.get(id(base)) or table.get(name):
            return handler
    return _DECLINING


def handler_of_class(cls: type) -> TypeHandler:
    return _find(_OF_ATOMS, cls)


def handler_of(value: Value) -> TypeHandler:
    """Return the handler of a value's type, or else one that declines everything."""
    if isinstance(value, Atom):
        cls = type(value.obj)
        return _DECLINING if cls is Cell else _find(_OF_ATOMS, cls)
    return _find(_OF_BOXED, value.cls) if isinstance(value, Boxed) else _DECLINING


def handlers_among(*values: Value) -> list[TypeHandler]:
    """Return the handlers of all that these values may be, in the order in which they are asked."""
    found = {handler_of(option): None for option in options_of(*values) if not isinstance(option, Term)}
    return sorted((each for each in found if each is not _DECLINING), key=lambda each: -each.priority)


def ask_handlers(operands: Sequence[Value], ask: Callable[[TypeHandler], Value | None]) -> Value | None:
    """Return the answer of the first of the operands' handlers that does not decline, or else None."""
    return next(filter(None, map(ask, handlers_among(*operands))), None)


def unwrapped(value: Value) -> Value:
    """Return the single value that this wraps, as a column wraps one person's cell, or else the value."""
    return handler_of(value).contents(value) or value
