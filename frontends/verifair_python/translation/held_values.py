"""Lists the values that a translation holds fixed by a guess, though the real program may vary them.

These are a parameter that keeps its default, a global or attribute that another function sets, a date that is
read on import, `__debug__`, and a test of a type that was guessed. For example, `SURCHARGE = 0` makes
`price + SURCHARGE * (gender == "F")` fair only until somebody calls `set_surcharge`. If `taint` finds that
such a value meets the secret, nothing is proved until the user settles the guess.
"""

import ast
import itertools
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from verifair.calling.contract import Contract
from verifair.ir.program.inputs import Input
from verifair_python.syntax.bindings import bound_by, name_of
from verifair_python.translation.rebinding import indirect_bindings, makers_of
from verifair_python.translation.taint import HeldValue, field, variable
from verifair_python.translation.unreached import Unreached
from verifair_python.translation.writes import Writes, is_cached, is_main_block, names_in, outside_functions

DEBUG = "__debug__"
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
    writes = Writes(modules)
    for module, own in of_module.items():
        functions = {each.name for each in module.body if isinstance(each, _FUNCTIONS) and are_globals_fresh}
        nodes = list(ast.walk(module))
        imported = {bound_by(each): each.name for each in nodes if isinstance(each, ast.alias)}
        classes: dict[ast.AST, ast.ClassDef] = {
            method: cls for cls in nodes if isinstance(cls, ast.ClassDef) for method in cls.body
        }
        owners = {method: cls.name for method, cls in classes.items()}
        yield from _closures_with_setters(module, own, run)
        for setter in (each for each in nodes if _is_setter(each) and each not in run):
            title = f"`{setter.name}`" if isinstance(setter, _FUNCTIONS) else "the main block"
            replaced = (name for node in ast.walk(setter) for name in indirect_bindings(node))
            changes = [*writes.changed_by(setter, own, classes.get(setter))]
            changes += (ast.Name(name) for name in replaced if name in functions)
            results = _results_of_demos(setter, functions)
            for changed in (each for each in changes if each not in results):
                root, last = next(names_in(changed), ""), name_of(changed) or ""
                is_imported = root in imported and not everywhere.isdisjoint((imported[root], last))
                if root in own or root in functions or is_imported:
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


def _results_of_demos(setter: ast.AST, functions: Collection[str]) -> Collection[ast.AST]:
    """Return the targets in a main block's `premium = premium(...)`, which leaves no function to call."""
    found = set[ast.AST]()
    for node in ast.walk(setter) if is_main_block(setter) else ():
        match node:
            case ast.Assign([ast.Name(name) as target], ast.Call(ast.Name(called))) if name == called:
                found |= {target} if name in functions else set()
    return found


def _closures_with_setters(
    module: ast.Module, own: Mapping[str, str | None], run: Collection[ast.AST]
) -> Iterator[tuple[Hashable, HeldValue]]:
    """Yield the variables that an inner function outside `run` sets, in a closure that a global holds."""
    for outer in (each for each in module.body if isinstance(each, _FUNCTIONS)):
        made = [name for name, maker in own.items() if maker == outer.name][:1]
        inner = (each for each in ast.walk(outer) if isinstance(each, _FUNCTIONS) and each not in run)
        for name, setter in itertools.product(made, inner):
            advice = f"`{setter.name}` has not changed {name}; if so, add --domain {name}=new"
            for statement in (each for each in setter.body if isinstance(each, ast.Nonlocal)):
                yield from ((variable(None, each), HeldValue(name, advice)) for each in statement.names)


def _is_setter(node: ast.AST) -> bool:
    return node.name not in _CONSTRUCTORS if isinstance(node, _FUNCTIONS) else is_main_block(node)


def _globals_of(module: ast.Module) -> dict[Any, str | None]:
    """Return the variables and classes of a module, each with the name of the class that makes it."""
    found: dict[Any, str | None] = {}
    for statement in outside_functions(module):
        if isinstance(statement, ast.ClassDef):
            found[statement.name] = statement.name
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            maker = getattr(getattr(statement.value, "func", None), "id", None)
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            found |= {name: maker for target in targets for name in names_in(target)}
        elif isinstance(statement, ast.For):
            found |= dict.fromkeys(names_in(statement.target))
    return found


def _instances(
    owner: str | None, is_the_class: bool, objects: Mapping[str, type], own: Mapping[str, str | None]
) -> list[str]:
    """Return the names that a method of `owner` may be called on: its known instances, or else any."""
    found = [name for name, cls in objects.items() if any(base.__name__ == owner for base in cls.__mro__)]
    found += [
        name for name, maker in own.items() if owner and maker == owner and (name != owner or is_the_class)
    ]
    return found or [*objects, *(name for name, maker in own.items() if maker in own and maker != name)]


def _reads_the_clock(call: ast.Call) -> bool:
    name = name_of(call.func)
    is_timer = name in ("time", "monotonic", "perf_counter") and not (call.args or call.keywords)
    is_by_word = name in ("Timestamp", "to_datetime") and any(
        getattr(each, "value", None) in ("today", "now") for each in call.args
    )
    return (
        is_timer
        or is_by_word
        or name in ("today", "now", "utcnow")
        or ast.unparse(call.func) in ("strftime", "time.strftime")
    )


def dates_of_import(modules: Sequence[ast.Module]) -> HeldValues:
    """Return the places where the clock is read once: as a module is imported, or to fill a cache."""
    named: dict[object, list[ast.AST]] = defaultdict(list)
    once: list[ast.AST] = [*modules]
    headers: list[ast.AST] = []  # the defaults and the decorators
    for owner in (node for module in modules for node in ast.walk(module)):
        for function in (each for each in ast.iter_child_nodes(owner) if isinstance(each, _FUNCTIONS)):
            is_constructor = function.name in _CONSTRUCTORS
            named[getattr(owner, "name", None) if is_constructor else function.name].append(function)
            if is_cached(function):
                once.append(function)
            if not isinstance(owner, _FUNCTIONS):
                headers.append(function.args)
                headers += (ast.Expr(each) for each in makers_of(function))
    once += headers
    advice = "the module is imported today; pass the date in as a parameter, or add --domain today=now"
    found: HeldValues = {}
    for code in once:
        for call in (node for node in outside_functions(code) if isinstance(node, ast.Call)):
            if _reads_the_clock(call):
                found[call] = HeldValue("today", advice)
            once += named.pop(name_of(call.func), ())
    return found


def debug_flags(modules: Sequence[ast.Module]) -> HeldValues:
    """Return the places where `__debug__` is read. It is false under `python -O`."""
    held = HeldValue(DEBUG, f"Python runs without -O; if so, add --domain {DEBUG}=default")
    nodes = (node for module in modules for node in ast.walk(module))
    return {node: held for node in nodes if isinstance(node, ast.Name) and node.id == DEBUG}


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
