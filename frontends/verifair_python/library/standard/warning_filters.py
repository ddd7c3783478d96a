"""Detects warning filters that turn a warning into an exception.

Such exceptions are not modeled. The run gives up on the inputs that could raise one, so nothing is proved.
"""

import ast
import contextlib
import inspect
import types
import warnings

from verifair.ir.terms.term import Term
from verifair.runtime.errors import VerifairError
from verifair_python.codebase.codebase import Codebase
from verifair_python.codebase.mentions import mentions_in
from verifair_python.codebase.skipped import Skipped
from verifair_python.objects.run import Run


def note_filters_of(target: object, codebase: Codebase) -> None:
    """Record a filter that the module of a live function sets. A test runner may have undone it since."""
    function = inspect.unwrap(getattr(target, "__func__", target))  # type: ignore[arg-type]
    if not isinstance(function, types.FunctionType):
        return
    with contextlib.suppress(VerifairError):  # reading the function says why it has no source
        source = codebase.index.find(function.__code__, function.__globals__)[0]
        namespace = {"__name__": "", **function.__globals__}
        for statement in source.tree.body:
            if isinstance(statement, ast.Expr) and mentions_in(statement, namespace).makes_warnings_raise:
                codebase.escapes.warning_errors = Skipped(source.span(statement), "it sets a filter")


def on_warning(run: Run, category: type, where: Term) -> None:
    """Give up on the inputs that satisfy `where`, if a warning of this category may be an exception."""
    if cause := raising_filter(run, category):
        run.machine.give_up_if(where, f"a {category.__name__} is an exception, because of {cause}")


def raising_filter(run: Run, category: type) -> str | None:
    """Return what may turn a warning of this category into an exception, if anything does."""
    if skipped := run.escapes.warning_errors:
        return f"line {skipped.span.line} of {skipped.span.file}"
    for action, message, kind, module, line in warnings.filters if run.codebase.is_live else ():
        if issubclass(category, kind) and action == "error":
            return "a warnings filter of this process"
        if issubclass(category, kind) and not (message or module or line):
            break
    return None
