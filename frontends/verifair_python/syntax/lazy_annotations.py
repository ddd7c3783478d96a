"""Reading the annotations of a function or class, which Python evaluates only on demand from 3.14 on."""

import ast
import sys
import types
from collections.abc import Mapping
from typing import Any

ARE_LAZY = sys.version_info >= (3, 14)


def is_annotator(function: types.FunctionType) -> bool:
    """Return whether CPython generated the function to evaluate lazy annotations."""
    return ARE_LAZY and function.__code__.co_name == "__annotate__"


def evaluate_calls_in(statement: ast.stmt, namespace: Mapping[str, Any]) -> None:
    """Evaluate the lazy annotations of a definition that has just run, if they call anything.

    They were vetted with the names as they are now. Later, a name may stand for code that was not.
    """
    if not ARE_LAZY or not isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return
    hints = (getattr(node, name, None) for node in ast.walk(statement) for name in ("annotation", "returns"))
    if any(isinstance(part, ast.Call) for hint in hints if hint for part in ast.walk(hint)):
        defined = namespace[statement.name]
        for owner in (defined, *(vars(defined).values() if isinstance(defined, type) else ())):
            if isinstance(owner, type | types.FunctionType):
                annotations_of(owner)


def annotations_of(owner: Any) -> dict[str, Any]:
    """Return the annotations of a function or class, without inherited ones.

    A name that is not defined stays a forward reference.
    """
    if sys.version_info >= (3, 14):
        import annotationlib

        return annotationlib.get_annotations(owner, format=annotationlib.Format.FORWARDREF)
    own: dict[str, Any] = (
        vars(owner).get("__annotations__", {}) if isinstance(owner, type) else owner.__annotations__
    )
    return own if isinstance(own, dict) else {}
