"""What the models of an app's set-up share.

They only vet a statement, and CPython then builds the real app.
"""

import ast
import contextlib
import types
from dataclasses import dataclass, field
from typing import Any

from verifair.ir.values.symbolic import NONE, Atom, Value
from verifair.runtime.errors import unsupported
from verifair_python.library.builtins.type_expressions import check_inert
from verifair_python.objects.kinds import Declaration, Foreign, Function, ModeledMethod, held
from verifair_python.objects.registry import Model, models
from verifair_python.objects.run import Run

ROUTING = {"route", "api_route", "get", "post", "put", "patch", "delete", "head", "options", "websocket"}
_PACKAGES = ("fastapi", "flask")


@dataclass(eq=False)
class NewApp(Foreign):
    """An app, router or blueprint that the statement being vetted will make."""


@dataclass
class ImportNames:
    """The modules that Flask looks up to find its folder.

    It would import the package of one that it lacks.
    """

    names: set[str] = field(default_factory=set)


def check_set_up(run: Run, name: str, *values: Value) -> None:
    """Refuse a call that sets an app up, unless a module is loading and its arguments are harmless."""
    if not run.heap.vetting:
        raise unsupported(f"`{name}` while a request is served", "set the app up at the top level")
    for value in values:
        check_inert(run, value)


def sets_up(name: str, result: Value = NONE) -> Model:
    """Return the model of a call that only stores its arguments."""

    def model(run: Run, /, *args: Value, **keywords: Value) -> Value:
        check_set_up(run, name, *args, *keywords.values())
        return result

    return model


def registers(name: str) -> Model:
    """Return the model of a decorator that stores a function, and returns it as it is."""

    def model(run: Run, function: Value, /) -> Value:
        check_set_up(run, name)
        if not held(function, (Function, types.FunctionType, Declaration)):
            raise unsupported(f"`{name}` on anything but a function")
        return function

    return model


def decorator_from(name: str, decorator: Model | None = None) -> Model:
    """Return the model of a call such as `app.route("/")`, whose result is such a decorator."""
    return sets_up(name, Atom(ModeledMethod(name, decorator or registers(name))))


@models(contextlib.asynccontextmanager)
def _lifespan(run: Run, function: Value, /) -> Value:
    registers("asynccontextmanager")(run, function)
    return Atom(Declaration(contextlib.asynccontextmanager))


def without_routing(node: ast.AST, namespace: dict[str, Any]) -> ast.AST:
    """Return what a skipped statement can still do, if all that it does to an app is to add a route or a key.

    Another route does not take part in a request to the target, and the key only signs cookies. So the app
    need not count as changed.
    """

    def is_of_an_app(use: ast.expr, names: set[str]) -> bool:
        if not (isinstance(use, ast.Attribute) and use.attr in names and isinstance(use.value, ast.Name)):
            return False
        return type(namespace.get(use.value.id)).__module__.partition(".")[0] in _PACKAGES

    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            calls = [each for each in node.decorator_list if isinstance(each, ast.Call)]
            routes = [call for call in calls if is_of_an_app(call.func, ROUTING)]
            if routes:
                others = [each for each in node.decorator_list if each not in routes]
                others += [
                    part for call in routes for part in (*call.args, *(k.value for k in call.keywords))
                ]
                is_called = len(routes) < len(node.decorator_list)  # by a decorator that is not known
                fields: Any = vars(node) | {"decorator_list": others, "body": node.body if is_called else []}
                return type(node)(**fields)
        case ast.Assign([ast.Subscript(owner, ast.Constant("SECRET_KEY"))]) if is_of_an_app(
            owner, {"config"}
        ):
            return ast.copy_location(ast.Expr(node.value), node)
        case ast.Assign([target]) if is_of_an_app(target, {"secret_key"}):
            return ast.copy_location(ast.Expr(node.value), node)
    return node
