"""Lists the values that a translation holds fixed by a guess, though the real program may vary them.

These are a parameter that keeps its default, a global or attribute that another function sets, a date that is
read on import, and a test of a type that was guessed. For example, `SURCHARGE = 0` makes `price + SURCHARGE *
(gender == "F")` fair only until somebody calls `set_surcharge`. If `taint` finds that such a value meets the
secret, nothing is proved until the user settles the guess.
"""

import ast
import itertools
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from verifair.calling.contract import Contract
from verifair.ir.program.inputs import Input
from verifair_python.syntax.bindings import bound_by, name_of
from verifair_python.translation.taint import HeldValue, field, variable
from verifair_python.translation.unreached import Unreached

_MUTATORS = {"add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_TYPE_TESTS = {"isinstance", "hasattr", "getattr", "type", "__class__", "callable"}

HeldValues = dict[Hashable, HeldValue]  # by the place or the expression that holds each


def place_of(name: str, function: ast.AST) -> Hashable:
    """Return where an input is read: in a parameter of the function, or in a field."""
    return field(name.rpartition(".")[2]) if "." in name else variable(function, name)


def defaults(names: Iterable[str], function: ast.AST) -> HeldValues:
    """Return the places of the parameters and fields that are left to their defaults."""
    advice = "{0} keeps its default; add --domain {0}=default, or give it a domain"
    return {place_of(name, function): HeldValue(name, advice.format(name)) for name in names}


def with_setters(
    modules: Sequence[ast.Module],
    run: Collection[ast.AST],
    objects: Mapping[str, type],
    are_globals_fresh: bool,
) -> Iterator[tuple[Hashable, HeldValue]]:
    """Yield the globals, and the attributes of new `objects`, that a function outside `run` sets.

    So may a main block, which runs where the file is started as a script.
    """
    of_module = {module: _globals_of(module) if are_globals_fresh else {} for module in modules}
    everywhere = {name for names in of_module.values() for name in names}
    for module, own in of_module.items():
        nodes = list(ast.walk(module))
        imported = {bound_by(each): each.name for each in nodes if isinstance(each, ast.alias)}
        owners = {method: cls.name for cls in nodes if isinstance(cls, ast.ClassDef) for method in cls.body}
        for setter in (each for each in nodes if _is_setter(each) and each not in run):
            title = f"`{setter.name}`" if isinstance(setter, _FUNCTIONS) else "the main block"
            for changed in _changed_by(setter):
                root, last = next(_names_in(changed), ""), name_of(changed) or ""
                if root in own or (root in imported and not everywhere.isdisjoint((imported[root], last))):
                    names = [root]
                elif isinstance(changed, ast.Attribute) and isinstance(setter, _FUNCTIONS):
                    names = _instances(owners.get(setter), root == "cls", objects, own)
                else:
                    continue
                places = [field(last)] if isinstance(changed, ast.Attribute) else [variable(None, root)]
                if len(modules) > 1 and last in everywhere:  # one module's global is another's attribute
                    places = [field(last), variable(None, last)]
                for name, place in itertools.product(names, places):
                    advice = f"{title} has not changed {name}; if so, add --domain {name}=new"
                    yield place, HeldValue(name, advice)


def _is_setter(node: ast.AST) -> bool:
    return node.name not in _CONSTRUCTORS if isinstance(node, _FUNCTIONS) else _is_main_block(node)


def _is_main_block(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def _globals_of(module: ast.Module) -> dict[Any, str | None]:
    """Return the variables and classes of a module, each with the name of the class that makes it."""
    found: dict[Any, str | None] = {}
    for statement in _outside_functions(module):
        if isinstance(statement, ast.ClassDef):
            found[statement.name] = statement.name
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            maker = getattr(getattr(statement.value, "func", None), "id", None)
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            found |= {name: maker for target in targets for name in _names_in(target)}
    return found


def _names_in(node: ast.AST) -> Iterator[str]:
    return (part.id for part in ast.walk(node) if isinstance(part, ast.Name))


def _instances(
    owner: str | None, is_the_class: bool, objects: Mapping[str, type], own: Mapping[str, str | None]
) -> list[str]:
    """Return the names that a method of `owner` may be called on: its known instances, or else any."""
    found = [name for name, cls in objects.items() if any(base.__name__ == owner for base in cls.__mro__)]
    found += [
        name for name, maker in own.items() if owner and maker == owner and (name != owner or is_the_class)
    ]
    return found or [*objects, *(name for name, maker in own.items() if maker in own and maker != name)]


def _outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the parts of a module that run when it is imported."""
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, (*_FUNCTIONS, ast.Lambda)) or _is_main_block(child)):
            yield child
            yield from _outside_functions(child)


def _changed_by(function: ast.AST) -> Iterator[ast.AST]:
    """Yield the attributes and the globals that a function assigns to, or changes in place."""
    nodes = list(ast.walk(function))
    shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    local |= stored - shared if isinstance(function, _FUNCTIONS) else set()
    for node in nodes:
        changed = node if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) else None
        if isinstance(callee := getattr(node, "func", None), ast.Attribute) and callee.attr in _MUTATORS:
            changed = callee.value
        while isinstance(changed, ast.Subscript):
            changed = changed.value
        if changed and getattr(changed, "id", None) not in local:
            yield changed


def _reads_the_clock(call: ast.Call) -> bool:
    name = name_of(call.func)
    is_timer = name in ("time", "monotonic", "perf_counter") and not (call.args or call.keywords)
    return (
        is_timer
        or name in ("today", "now", "utcnow")
        or ast.unparse(call.func) in ("strftime", "time.strftime")
    )


def dates_of_import(module: ast.Module) -> HeldValues:
    """Return the places where a module reads the date as it is imported."""
    advice = "the module is imported today; pass the date in as a parameter, or add --domain today=now"
    return {
        node: HeldValue("today", advice)
        for node in _outside_functions(module)
        if isinstance(node, ast.Call) and _reads_the_clock(node)
    }


def guessed_types(
    contract: Contract, inputs: Mapping[str, Input], inspected: Iterable[str], containers: Collection[str]
) -> dict[str, str]:
    """Return the advice for each `inspected` input whose type is a guess, or that is in `containers`."""
    advice, leaves = {}, {leaf.name: leaf for leaf in contract.leaves()}
    for name in inspected:
        item = inputs.get(name)
        if item and leaves[name].source.is_guess and (item.source.is_guess or item.source.is_declared):
            advice[name] = f"{name} is in {item.domain}; say what callers pass with --domain {name}=SPEC"
        elif name in containers:
            advice[name] = f"{name} has the type that was guessed; add --domain {name}=dict or =list"
    return advice


def type_tests(code: Iterable[Unreached], guesses: Mapping[str, str]) -> HeldValues:
    """Return the type tests that keep some code out of reach. `guesses` has the advice for each input."""
    held: HeldValues = {}
    for each in code:
        parts = [part for test in each.tests for part in ast.walk(test)]
        words = {part.value if isinstance(part, ast.Constant) else name_of(part) for part in parts}
        if guesses and not each.only_raises and (isinstance(each.branch, ast.Match) or words & _TYPE_TESTS):
            name = min(guesses, key=lambda name: (name.rpartition(".")[2] not in words, name))
            held |= dict.fromkeys(each.tests, HeldValue(name, guesses[name]))
    return held
