"""Finds the inputs that a function cannot use, because its text never mentions them or only logs them.

The argument needs only the text, so it holds even where the translation was cut off, as in a long loop. It
fails if the function can reach a variable without naming it, as `locals()` does, is behind a wrapper, or may
be replaced by another. Then no input counts as ignored.
"""

import ast
import dataclasses
from collections.abc import Collection, Iterator

from verifair.calling.contract import Contract, Leaf, RecordShape, walk_shape
from verifair.ir.program.program import FunctionText, InputPlace
from verifair_python.objects import classes
from verifair_python.syntax.bindings import FunctionNode, key_of, name_of, parameters

_REFLECTION = {"locals", "vars", "eval", "exec", "super", "_getframe", "currentframe", "stack", "f_locals"}


def ignored_inputs(
    function: ast.AST, contract: Contract, logging_calls: Collection[ast.Call]
) -> FunctionText | None:
    """Return the text with its ignored inputs. `logging_calls` are known to do nothing but print or log."""
    nodes = list(ast.walk(function))
    if contract.wrapped or not _REFLECTION.isdisjoint(map(name_of, nodes)):
        return None
    parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
    uses: dict[str, list[ast.AST]] = {name: [] for name in contract.shapes}
    logged = {name for call in logging_calls for name in _names_logged_by(call)}
    for node in (node for node in nodes if isinstance(node, ast.Name) and node.id in uses):
        if not _is_logged(node, parents[node], contract, logged):
            uses[node.id].append(parents[node])
    declared = {each.arg for each in parameters(function.args)} if isinstance(function, FunctionNode) else ()
    ignored: dict[str, tuple[InputPlace, ...]] = {}
    for name, shape in contract.shapes.items():
        if name not in declared:  # it is read in another way, as from `**kwargs`
            continue
        if isinstance(shape, Leaf) and not uses[name]:
            ignored[shape.name] = (InputPlace(name),)
        elif isinstance(shape, RecordShape) and _only_holds_fields(shape):
            read = {key_of(use) for use in uses[name]}
            if read <= shape.fields.keys():
                others = tuple(key for key in shape.fields if key in read)
                for key, part in shape.fields.items():
                    if key not in read and isinstance(part, Leaf):
                        ignored[part.name] = (InputPlace(name, key, others),)
    return FunctionText(function, logging_calls, ignored)


def _names_logged_by(call: ast.Call) -> Iterator[ast.AST]:
    """Yield the arguments that are passed as they are, or written into an f-string with no format."""
    for argument in call.args:
        for part in argument.values if isinstance(argument, ast.JoinedStr) else [argument]:
            yield part.value if isinstance(part, ast.FormattedValue) and not part.format_spec else part


def _is_logged(name: ast.Name, parent: ast.AST, contract: Contract, logged: Collection[ast.AST]) -> bool:
    """Return whether this use only logs an input that is always there, and that has no `__str__` to run."""
    shape = contract.shapes[name.id]
    if isinstance(shape, RecordShape) and parent in logged:
        shape = shape.fields.get(key_of(parent), shape)
    elif name not in logged:
        return False
    values = shape.domain.listed if isinstance(shape, Leaf) and shape.domain else [...]
    return all(type(value) in (bool, int, float, str, type(None)) for value in values)


def _only_holds_fields(shape: RecordShape) -> bool:
    """Return whether building the record runs none of the user's code, which could mix its fields."""
    return all(
        part.is_open
        or part.cls in (dict, tuple)
        or (
            (dataclasses.is_dataclass(part.cls) or classes.is_named_tuple(part.cls))
            and not classes.user_special_methods(part.cls)
        )
        for part in walk_shape(shape)
        if isinstance(part, RecordShape)
    )
