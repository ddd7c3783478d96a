"""Finds where the secret meets a value that a translation holds fixed, from the text of the code alone.

A translation is exact only for the values that it is given. It cannot see that `penalty[gender] *
len(children)` is unfair while `children` keeps its default of `[]`. This taint analysis follows labels
instead of values: it labels the secret and each held value, and reports where both flow into the result or an
exception. It ignores types and the order of statements, and treats all fields of one name as one, so it errs
toward reporting a meeting.
"""

import ast
import builtins
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from verifair_python.syntax.bindings import bound_by, contains, key_of, name_of, parameters
from verifair_python.translation.rebinding import indirect_bindings, makers_of

SECRET = "the secret"
RECORD = "a record that holds the secret"
_LOGGING = {"print", "debug", "info", "warning", "warn", "error", "exception", "critical", "log"}
_CAN_RAISE = (ast.Raise, ast.Assert, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.Subscript)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class HeldValue(NamedTuple):
    """The label of a value that is held fixed. `advice` states the guess, and the option that settles it."""

    name: str
    advice: str


class Meeting(NamedTuple):
    """The label of what is computed from both the secret and a held value."""

    held: HeldValue
    node: ast.AST


Labels = frozenset[Hashable]
NO_LABELS: Labels = frozenset()


def variable(function: ast.AST | None, name: str) -> Hashable:
    """Return the place of a function's variable, or of a global if `function` is None."""
    return function, name


def control_of(function: ast.AST) -> Hashable:
    """Return the place of what decides that a function runs."""
    return function, "<control>"


def field(name: object) -> Hashable:
    """Return the place of every attribute and key of that name."""
    return "field", name


def _items_of(name: str) -> Hashable:
    """Return the place of the held values that were stored in a variable under constant keys."""
    return "items", name


def is_logging(statement: ast.AST) -> bool:
    """Return whether the statement looks like a call that only prints or logs."""
    callee = getattr(getattr(statement, "value", None), "func", None)
    return isinstance(statement, ast.Expr) and name_of(callee) in _LOGGING


def _key_of(node: ast.AST) -> object:
    """Return the name of the field that an expression reads, if that is written out."""
    if isinstance(node, ast.Call) and name_of(node.func) in ("get", "pop") and node.args:
        return node.args[0].value if isinstance(node.args[0], ast.Constant) else None
    return key_of(node)


class Taint:
    """Propagates labels from the `seeds`, which are places or expressions, until nothing changes.

    It starts from the `functions` that a translation has run. The first is the target, which callers reach
    through the `target_places`. Afterward, `meetings` has those that can affect how the target
    ends, and `of_node` has the labels of each node.
    """

    def __init__(
        self,
        functions: Sequence[ast.AST],
        modules: Iterable[ast.Module],
        seeds: Mapping[Hashable, Hashable],
        target_places: Iterable[Hashable],
    ) -> None:
        self._places: dict[Hashable, Labels] = defaultdict(frozenset)
        self._places |= {place: frozenset([label]) for place, label in seeds.items()}
        self._named: dict[object, list[Any]] = defaultdict(list)
        top_level: list[ast.stmt] = []
        makers: list[tuple[Any, ast.expr]] = []
        for module in modules:
            for owner in (node for node in ast.walk(module) if isinstance(node, ast.Module | ast.ClassDef)):
                top_level += (each for statement in owner.body for each in _as_imported(statement))
                makers += ((each, maker) for each in owner.body for maker in makers_of(each))
                for function in (each for each in owner.body if isinstance(each, _FUNCTIONS)):
                    is_constructor = function.name in ("__init__", "__post_init__")
                    called_as = getattr(owner, "name", None) if is_constructor else function.name
                    self._named[called_as].append(function)
        self.of_node: dict[ast.AST, Labels] = {}  # for a statement, the labels of what decides that it runs
        self._reached: dict[Any, None] = dict.fromkeys(functions)
        self._function: Any = None
        self._callees: set[ast.AST] = set()
        self._read_by_key: set[ast.AST] = set()  # the expressions of which only one named field is read
        self._has_changed = True
        while self._has_changed:
            self._has_changed, self._function = False, None
            self._block(top_level, NO_LABELS)
            for definition, maker in makers:
                self._store(ast.Name(definition.name), _held_in(self._value(maker, NO_LABELS)))
            for reached in list(self._reached):
                self._function, body = reached, reached.body
                for name, default in _defaults(reached.args):  # which may be `Depends(function)`
                    self._add(variable(reached, name), self._value(default, NO_LABELS))
                statements = body if isinstance(body, list) else [ast.copy_location(ast.Return(body), body)]
                self._block(statements, self._places[control_of(reached)])
        ends = self._places[functions[0], "<result>"] | self._places[None, "<raised>"]
        for each in parameters(functions[0].args) if isinstance(functions[0], _FUNCTIONS) else ():
            ends |= self._places[variable(functions[0], each.arg)]  # what is written into an argument
        # If a held value picks the target's own definition, the other one may read the secret.
        picked_by = _held_in(NO_LABELS.union(*(self._places[place] for place in target_places)))
        ends |= self._combined(functions[0], picked_by | {SECRET})
        self.meetings = sorted(
            (each for each in ends if isinstance(each, Meeting)),
            key=lambda each: (getattr(each.node, "lineno", 0), each.held),
        )

    def _add(self, place: Hashable, labels: Labels) -> None:
        if not labels <= self._places[place]:
            self._places[place] |= labels
            self._has_changed = True

    def _combined(self, node: ast.AST, labels: Labels) -> Labels:
        """Return the labels of what is computed from values with these labels."""
        if SECRET not in labels:
            return labels
        met = {each.held for each in labels if isinstance(each, Meeting)}
        return labels | {
            Meeting(each, node) for each in labels if isinstance(each, HeldValue) and each not in met
        }

    def _block(self, statements: Iterable[ast.stmt], control: Labels) -> Labels:
        """Follow some statements, and return the labels of what decides whether the next one runs."""
        for statement in statements:
            self.of_node[statement] = control
            if not is_logging(statement):
                control = self._statement(statement, control)
        return control

    def _statement(self, node: Any, control: Labels) -> Labels:
        """Follow one statement, and return the labels of what decides whether the next one runs."""
        parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        parts += [item.context_expr for item in getattr(node, "items", ())]
        read = [part for part in parts if not isinstance(getattr(part, "ctx", None), ast.Store)]
        values = NO_LABELS.union(*(self._value(part, control) for part in read))
        if isinstance(node, ast.AugAssign):
            values = self._combined(node, values | self._value(node.target, control))
        labels = self._combined(node, values | control) if control else values
        for target in (part for part in parts if part not in read):
            self._store(target, labels)
        for name in indirect_bindings(node):  # the secret's own flow is left to the translation
            self._add(field(name), _held_in(labels))
            self._add(variable(None, name), _held_in(labels) if self._function is None else NO_LABELS)
        computed = [node, getattr(node, "op", None), *(part for each in read for part in ast.walk(each))]
        if any(isinstance(part, _CAN_RAISE) for part in computed):
            self._add((None, "<raised>"), labels)
        match node:
            case ast.Return() | ast.Expr(ast.Yield() | ast.YieldFrom()):
                self._add((self._function, "<result>"), labels)
            case ast.Expr(ast.Call(ast.Attribute(receiver))):
                self._store(receiver, labels)  # as `append` does
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                self._add(variable(self._function, name), control | _held_in(values))
            case ast.Import(names) | ast.ImportFrom(names=names):
                for each in names:
                    self._add(variable(self._function, bound_by(each)), control)
        inner = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
        blocks = [getattr(node, name, []) for name in ("body", "orelse", "finalbody")]
        if not (any(blocks) or inner):
            return control
        guards = [self._value(each.guard, control) for each in inner if getattr(each, "guard", None)]
        within = self._combined(node, labels.union(*guards)) - {RECORD}
        for block in blocks:
            self._block(block, within)
        if isinstance(node, ast.Try):  # any part of its body can decide that a handler runs
            tried = (self.of_node.get(part, NO_LABELS) for each in node.body for part in ast.walk(each))
            within = within.union(*tried) - {RECORD}
        for each in inner:
            self._block(each.body, within)
        leaves = any(isinstance(part, ast.Return | ast.Break | ast.Continue) for part in ast.walk(node))
        return control | within if leaves and not isinstance(node, _FUNCTIONS) else control

    def _store(self, target: ast.AST, labels: Labels) -> None:
        if isinstance(target, ast.Name):
            self._add(variable(self._function, target.id), labels)
            if self._function is None:  # it is also an attribute of its module or class
                self._add(field(target.id), labels)
        elif (key := _key_of(target)) is not None:
            self._add(field(key), labels)
            # Whoever is handed the whole object can read the field.
            meetings = frozenset(each for each in labels if isinstance(each, Meeting))
            is_item = isinstance(target, ast.Subscript)
            for part in ast.walk(target):
                if isinstance(part, ast.Name):
                    self._add(variable(self._function, part.id), meetings)
                    self._add(_items_of(part.id), _held_in(labels) if is_item else NO_LABELS)
        elif isinstance(target, ast.Subscript):  # its key or mask decides where the value goes
            self._store(target.value, self._combined(target, labels | self._value(target.slice, NO_LABELS)))
            for key in (part.value for part in ast.walk(target.slice) if isinstance(part, ast.Constant)):
                self._add(field(key), labels)
        else:
            for part in ast.iter_child_nodes(target):
                self._store(part, labels)

    def _value(self, node: Any, control: Labels) -> Labels:
        """Return the labels of an expression. `control` has those of what decides that it is evaluated."""
        labels = self._places.get(node, NO_LABELS)
        if isinstance(node, ast.Name):
            labels |= self._places[variable(self._function, node.id)] | self._places[variable(None, node.id)]
            if node not in self._read_by_key:
                labels |= self._places[_items_of(node.id)]
            if node not in self._callees:  # whoever is handed a function may call it, as `apply` does
                labels |= self._call(self._named.get(node.id, []), [], {}, control)
        elif (key := _key_of(node)) is not None:
            if node not in self._callees:
                self._read_by_key.update(_operands(node))
            parts = NO_LABELS.union(*(self._value(part, control) for part in _operands(node)))
            labels |= (parts - {RECORD}) | self._places[field(key)]
            labels = self._combined(node, labels) if isinstance(node, ast.Call) else labels
            if isinstance(node, ast.Attribute):  # which may be a property
                labels |= self._call(self._named.get(key, []), [], {}, control)
        elif isinstance(node, ast.Call):
            labels |= self._of_call(node, control)
        else:
            for clause in getattr(node, "generators", ()):
                self._store(clause.target, self._value(clause.iter, control))
            if isinstance(node, ast.NamedExpr):
                self._store(node.target, self._value(node.value, control))
            labels = labels.union(*(self._value(part, control) for part in _operands(node)))
            if isinstance(node, ast.Subscript) and RECORD in labels:  # a computed key may be the secret's
                labels |= {SECRET}
            keeps_items_apart = isinstance(node, ast.Dict | ast.List | ast.Tuple | ast.Set)
            if not keeps_items_apart:
                labels = self._combined(node, labels)
        self.of_node[node] = labels
        return labels

    def _of_call(self, node: ast.Call, control: Labels) -> Labels:
        self._callees.add(node.func)
        name, callee = name_of(node.func), self._value(node.func, control)
        if isinstance(node.func, ast.Attribute):  # a method such as `copy` may give the record again
            callee |= self.of_node[node.func.value] & {RECORD}
        args = [self._value(each, control) for each in node.args]
        keywords = {each.arg: self._value(each.value, control) for each in node.keywords}
        given = callee.union(*args, *keywords.values())
        if isinstance(node.func, ast.Name) and name and name[:1].isupper() and not hasattr(builtins, name):
            for keyword, labels in keywords.items():  # a record, which keeps its fields apart
                self._add(field(keyword), labels)
            return given | self._call(self._named.get(name, []), args, keywords, control)
        if functions := self._named.get(name):
            is_rebound = isinstance(node.func, ast.Name) and _held_in(
                callee
            )  # the other may use every argument
            return self._combined(
                node, (given if is_rebound else callee) | self._call(functions, args, keywords, control)
            )
        is_handed_the_secret = RECORD in given and not hasattr(builtins, name or "")
        return self._combined(node, given | {SECRET} if is_handed_the_secret else given)

    def _call(
        self, functions: list[Any], args: list[Labels], keywords: Mapping[Any, Labels], control: Labels
    ) -> Labels:
        """Pass the labels to each function that may be meant, and return those of their results."""
        for function in functions:
            self._has_changed |= function not in self._reached
            self._reached[function] = None
            self._add(control_of(function), control)
            names = [each.arg for each in parameters(function.args) if each.arg not in ("self", "cls")]
            for name, labels in [*zip(names, args, strict=False), *keywords.items()]:
                for receiver in [name] if name in names else names:
                    self._add(variable(function, receiver), labels)
        return NO_LABELS.union(*(self._places[function, "<result>"] for function in functions))


def _held_in(labels: Labels) -> Labels:
    return frozenset(each for each in labels if isinstance(each, HeldValue))


def _as_imported(statement: ast.stmt) -> Iterator[ast.stmt]:
    """Yield what a statement of a module or a class does to its variables on import."""
    match statement:
        case ast.ImportFrom(names=names):
            for each in (each for each in names if each.asname):
                yield ast.Assign([ast.Name(each.asname or "", ast.Store())], ast.Name(each.name, ast.Load()))
        case ast.If(test) if ast.unparse(test) == "__name__ == '__main__'":
            return
        case _ if not isinstance(statement, (*_FUNCTIONS, ast.ClassDef)):
            yield statement


def _operands(node: ast.AST) -> Iterator[ast.AST]:
    for part in ast.iter_child_nodes(node):
        if not isinstance(part, ast.arguments):
            yield from [part] if isinstance(part, ast.expr) else _operands(part)


def _defaults(given: ast.arguments) -> Iterator[tuple[str, ast.expr]]:
    """Yield each parameter's name with its default, and with its annotation if that holds a call."""
    positional = [*given.posonlyargs, *given.args]
    pairs = [
        *zip(reversed(positional), reversed(given.defaults), strict=False),
        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
        *((each, each.annotation) for each in parameters(given) if contains(each, ast.Call)),
    ]
    return ((each.arg, value) for each, value in pairs if value)
