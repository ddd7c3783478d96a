"""Name mangling: inside `class C`, Python reads `__x` as `_C__x`."""

import ast

from verifair.runtime.errors import VerifairError

_FIELDS: dict[type, str] = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg"}


def _is_private(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


def mangle(tree: ast.AST) -> None:
    """Mangle the private names in the tree, in place. The tree still compiles to the same code.

    This covers variables, attributes and parameters. `check_not_private` refuses other ways to bind one.
    """
    pending = [(tree, "")]
    while pending:
        node, owner = pending.pop()
        if owner and (field := _FIELDS.get(type(node))) and _is_private(name := getattr(node, field)):
            setattr(node, field, f"_{owner}{name}")
        if owner and isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [f"_{owner}{name}" if _is_private(name) else name for name in node.names]
        for child in ast.iter_child_nodes(node):
            is_in_body = isinstance(node, ast.ClassDef) and isinstance(child, ast.stmt)
            pending.append((child, getattr(node, "name", "").lstrip("_") if is_in_body else owner))


def check_not_private(name: str) -> None:
    """Refuse to bind a private name that `mangle` has not rewritten, as `def` or `import` would."""
    if _is_private(name):
        raise VerifairError(
            "unsupported-syntax",
            f"binding the private name `{name}` in this way is not supported",
            "start the name with one underscore, not two",
        )
