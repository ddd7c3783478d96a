"""The values that a translation holds fixed by a guess, and that the owner's program may well change."""

import ast
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping

from verifair_python.inputs.flow import Held, field, variable
from verifair_python.inputs.unreached import Unreached

_MUTATORS = {"add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}
_TYPE_TESTS = {"isinstance", "hasattr", "getattr", "type", "__class__", "callable"}

HeldValues = dict[Hashable, Held]


def place_of(name: str, function: ast.AST) -> Hashable:
    """Return where an input is read: in a parameter of the function, or in a field."""
    return field(name.rpartition(".")[2]) if "." in name else variable(function, name)


def defaults(names: Iterable[str], function: ast.AST) -> HeldValues:
    """These parameters or fields are left to their defaults."""
    return {
        place_of(name, function): Held(
            f"{name} keeps its default; add --domain {name}=default, or give it a domain"
        )
        for name in names
    }


def with_setters(
    modules: Iterable[ast.Module], run: Collection[ast.AST], objects: Collection[str], are_globals_fresh: bool
) -> HeldValues:
    """Return the globals, and the attributes of new `objects`, that some function other than `run` sets."""
    held: HeldValues = {}
    for module in modules:
        own = {
            node.id
            for statement in module.body
            for node in getattr(statement, "targets", [getattr(statement, "target", None)])
            if isinstance(node, ast.Name)
        }
        for function in ast.walk(module):
            if not isinstance(function, ast.FunctionDef) or function in run or function.name.startswith("__"):
                continue
            for changed in _changed_by(function):
                if isinstance(changed, ast.Attribute) and objects:
                    name, place = min(objects), field(changed.attr)
                elif isinstance(changed, ast.Name) and changed.id in own and are_globals_fresh:
                    name, place = changed.id, variable(None, changed.id)
                else:
                    continue
                held[place] = Held(
                    f"`{function.name}` has not changed {name}; if so, add --domain {name}=new"
                )
    return held


def _changed_by(function: ast.FunctionDef) -> Iterator[ast.AST]:
    """Yield the attributes and the globals that a function assigns to, or changes in place."""
    nodes = list(ast.walk(function))
    shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    } - shared
    for node in nodes:
        changed: ast.AST | None = node if isinstance(getattr(node, "ctx", None), ast.Store) else None
        if (
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Attribute)
            and node.func.attr in _MUTATORS
        ):
            changed = node.func.value
        while isinstance(changed, ast.Subscript):
            changed = changed.value
        if changed and getattr(changed, "id", None) not in local:
            yield changed


def dates_of_import(modules: Iterable[ast.Module]) -> HeldValues:
    """Return the places where a module reads the date as it is imported."""
    held = Held("the module is imported today; pass the date in as a parameter, or add --domain today=now")
    return {
        node: held
        for module in modules
        for statement in module.body
        if isinstance(statement, ast.Assign | ast.AnnAssign)
        for node in ast.walk(statement)
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) in ("today", "now")
    }


def type_tests(code: Iterable[Unreached], guesses: Mapping[str, str]) -> HeldValues:
    """Return the tests of a type that keep some code out of reach. Each input tested is in `guesses`."""
    held: HeldValues = {}
    for each in code:
        words = {
            getattr(part, "id", None) or getattr(part, "attr", None) or getattr(part, "value", None)
            for test in each.tests
            for part in ast.walk(test)
            if isinstance(part, ast.Name | ast.Attribute | ast.Constant)
        }
        if guesses and not each.only_raises and (isinstance(each.branch, ast.Match) or words & _TYPE_TESTS):
            name = min(guesses, key=lambda name: (name.rpartition(".")[2] not in words, name))
            held |= dict.fromkeys(each.tests, Held(guesses[name]))
    return held
