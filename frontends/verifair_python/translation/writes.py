"""Finds, from the text alone, what a function that is not run would change in its module."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from verifair_python.syntax.bindings import name_of, parameters

_MUTATORS = {
    *("append", "appendleft", "clear", "extend", "insert", "pop", "popleft", "remove", "reverse", "sort"),
    *("add", "discard", "popitem", "setdefault", "subtract", "update"),
    *("difference_update", "intersection_update", "symmetric_difference_update"),
    *("fill", "fit", "partial_fit", "set_params", "load_model", "load_state_dict"),
}
_VIEWS = ("loc", "iloc", "at", "iat", "values", "__dict__")  # a write through one reaches its owner
_GETTERS = ("get", "setdefault", "values", "items")  # a write into what one gives reaches its owner
_CACHES = ("cache", "lru_cache", "cached_property", "cache_data", "cache_resource")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def is_main_block(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def is_cached(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    return any(name_of(getattr(each, "func", each)) in _CACHES for each in function.decorator_list)


def names_in(node: ast.AST) -> Iterator[str]:
    return (part.id for part in ast.walk(node) if isinstance(part, ast.Name))


def outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the parts of a module that run when it is imported."""
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, (*_FUNCTIONS, ast.Lambda)) or is_main_block(child)):
            yield child
            yield from outside_functions(child)


class Writes:
    """Finds what the functions of some modules change. Functions of one name are taken as one."""

    def __init__(self, modules: Iterable[ast.Module]) -> None:
        self._getters: set[object] = set()  # the functions that give the same object on each call
        self._changed_parameters: dict[object, set[object]] = defaultdict(set)  # by position and by name
        for function in (each for module in modules for each in module.body if isinstance(each, _FUNCTIONS)):
            nodes = list(ast.walk(function))
            local = _locals_of(function, nodes)
            returned = (_owner(each.value) for each in nodes if isinstance(each, ast.Return) and each.value)
            if is_cached(function) or any(isinstance(e, ast.Name) and e.id not in local for e in returned):
                self._getters.add(function.name)
            written = {getattr(_owner(each), "id", None) for node in nodes for each in _written_by(node)}
            for position, each in enumerate(parameters(function.args)):
                if each.arg in written:
                    self._changed_parameters[function.name] |= {position, each.arg}

    def changed_by(
        self, function: ast.AST, own: Collection[str], cls: ast.ClassDef | None
    ) -> Iterator[ast.AST]:
        """Yield the attributes and the globals that a function assigns to, or changes in place.

        `own` are the globals of its module, and `cls` is the class of which it is a method.
        """
        nodes = list(ast.walk(function))
        local, aliases = _locals_of(function, nodes), self._aliases(nodes)
        for node in nodes:
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load) and node.id not in local:
                yield node
            pending = [_owner(each) for each in (*_written_by(node), *self._changed_arguments(node))]
            for changed in pending:
                name = getattr(changed, "id", None)
                if isinstance(changed, ast.Call) and name_of(changed.func) == "globals":
                    yield from map(ast.Name, own)
                elif name in ("self", "cls") and cls and _is_by_name(node):
                    yield from (ast.Attribute(changed, each) for each in _attributes_of(cls))
                elif name in local:  # as after `limits = SETTINGS["limits"]`
                    pending += [each for each in aliases[name] if each not in pending]
                else:
                    yield changed
                if isinstance(changed, ast.Attribute):
                    wholes = aliases[getattr(changed.value, "id", None)]
                    yield from (ast.Attribute(whole, changed.attr) for whole in wholes)

    def _changed_arguments(self, node: ast.AST) -> Iterator[ast.expr]:
        if isinstance(node, ast.Call) and (changed := self._changed_parameters.get(name_of(node.func))):
            given = [*enumerate(node.args), *((each.arg, each.value) for each in node.keywords)]
            owners = (_owner(value) for place, value in given if place in changed)
            yield from filter(self._may_outlive_the_call, owners)

    def _aliases(self, nodes: Iterable[ast.AST]) -> Mapping[object, list[ast.expr]]:
        """Return, for each variable, the objects of which it may be a part."""
        found: dict[object, list[ast.expr]] = defaultdict(list)
        for node in nodes:
            match node:
                case ast.Assign([ast.Name() as target], value) | ast.For(target, value):
                    for name in names_in(target) if self._may_outlive_the_call(_owner(value)) else ():
                        found[name].append(_owner(value))
        return found

    def _may_outlive_the_call(self, node: ast.expr) -> bool:
        is_fetched = isinstance(node, ast.Call) and name_of(node.func) in self._getters
        return is_fetched or isinstance(node, ast.Name | ast.Attribute)


def _locals_of(function: ast.AST, nodes: Sequence[ast.AST]) -> set[str]:
    shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    given = {node.arg for node in nodes if isinstance(node, ast.arg)}
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return given | (stored - shared if isinstance(function, _FUNCTIONS) else set())


def _written_by(node: ast.AST) -> Iterator[ast.expr]:
    """Yield what a node assigns to, or changes in place."""
    match node:
        case ast.Call(ast.Name("setattr"), [owner, ast.Constant(str(name)), _]):
            yield ast.Attribute(owner, name)
        case ast.Call(ast.Name("setattr"), [owner, _, _]):
            yield owner
        case ast.Call(ast.Attribute(owner, method), _, keywords):
            if method in _MUTATORS or any(each.arg == "inplace" for each in keywords):
                yield owner
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
            yield node


def _owner(part: ast.expr) -> ast.expr:
    """Return the variable or the attribute that changes when this part of it does."""
    match part:
        case ast.Subscript(whole) | ast.Call(ast.Name("vars"), [whole]):
            return _owner(whole)
        case ast.Attribute(whole, name, ast.Load()) if name in _VIEWS and name_of(whole) != "self":
            return _owner(whole)
        case ast.Attribute(whole, "__dict__"):
            return whole
        case ast.Call(ast.Attribute(whole, method)) if method in _GETTERS:
            return _owner(whole)
    return part


def _is_by_name(write: ast.AST) -> bool:
    """Return whether a write picks an attribute by a text, and so may reach any."""
    return any(name_of(part) in ("setattr", "vars", "__dict__") for part in ast.walk(write))


def _attributes_of(cls: ast.ClassDef) -> list[str]:
    stored = (each for each in ast.walk(cls) if isinstance(each, ast.Attribute))
    names = [each.attr for each in stored if isinstance(each.ctx, ast.Store)]
    return names + [each.id for each in outside_functions(cls) if isinstance(each, ast.Name)]
