"""Models of FastAPI's set-up, responses and exceptions."""

import ast
import sys
import types
from dataclasses import dataclass
from typing import Any

from verifair.ir.values.symbolic import NONE, Atom, Record, Value, is_atom
from verifair.runtime.errors import unsupported
from verifair_python.library.pydantic.model_classes import vet_annotations
from verifair_python.library.standard import caches
from verifair_python.library.web import encoding, request_parts, responses, setup
from verifair_python.library.web.request_parts import BODY, HEADERS, QUERY, RequestUses
from verifair_python.library.web.serving import Serving
from verifair_python.objects import classes, coroutines
from verifair_python.objects.handlers import TypeHandler, handles
from verifair_python.objects.heap import Heap
from verifair_python.objects.kinds import (
    UNKNOWN_TEXT,
    Declaration,
    Foreign,
    Function,
    ModeledMethod,
    Scope,
    SharedCell,
    held,
)
from verifair_python.objects.registry import Model, models, register_models
from verifair_python.objects.run import Run
from verifair_python.syntax.bindings import parameters
from verifair_python.syntax.lazy_annotations import annotations_of


def _vet_signature(run: Run, callee: Value) -> None:
    """Vet the annotations of an endpoint or a dependency, since FastAPI evaluates even the quoted ones."""
    if defined := held(callee, Function):
        node = defined.node
        hints = [*(each.annotation for each in parameters(node.args)), getattr(node, "returns", None)]
        scope = defined.scope
        vet_annotations(
            run, [run.evaluate(hint, scope) for hint in hints if isinstance(hint, ast.expr)], scope
        )
        return
    real = caches.uncached(held(callee))
    if isinstance(real, type):
        real = classes.lookup(real, "__init__")
    if real is None or real is object.__init__:
        return
    if not classes.is_user_function(real):
        raise unsupported("an endpoint or a dependency that is not one of your functions or plain classes")
    scope = Scope(run.codebase.index.find(real.__code__, real.__globals__)[0], real.__globals__)
    vet_annotations(run, [run.heap.lift(hint) for hint in annotations_of(real).values()], scope)


def _route(run: Run, function: Value, /) -> Value:
    setup.check_set_up(run, "a route")
    _vet_signature(run, function)
    return function


@models("fastapi.Depends")
def _depends(run: Run, /, dependency: Value = NONE, **options: Value) -> Value:
    setup.check_set_up(run, "Depends", *options.values())
    _vet_signature(run, dependency)
    return Atom(Declaration(_depends))


def _add_api_route(run: Run, /, path: Value, endpoint: Value, **options: Value) -> None:
    setup.check_set_up(run, "add_api_route", path, *options.values())
    _route(run, endpoint)


@dataclass(eq=False)
class _NewApp(setup.NewApp):
    pass


def _new_app(run: Run, /, **options: Value) -> Value:
    setup.check_set_up(run, "FastAPI", *options.values())
    if unknown := options.keys() & {"routes", "route_class", "generate_unique_id_function", "telemetry"}:
        raise unsupported(f"an app or router with `{min(unknown)}`")
    return Atom(_NewApp())


_VERBS = ("get", "post", "put", "patch", "delete", "head", "options", "api_route", "websocket")
_STORING = ("include_router", "add_middleware", "add_exception_handler", "add_event_handler", "mount")
_APP_METHODS: dict[str, Model] = {
    **{name: setup.decorator_from(name, _route) for name in _VERBS},
    **{name: setup.decorator_from(name) for name in ("middleware", "on_event", "exception_handler")},
    **{name: setup.sets_up(name) for name in _STORING},
    "add_api_route": _add_api_route,
}


@handles(_NewApp, "fastapi.applications.FastAPI", "fastapi.routing.APIRouter")
class _AppHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        run.escapes.check_object(app := held(value))
        if name in ("state", "title", "version") and name in vars(app):
            return run.heap.lift(vars(app)[name])
        return Atom(ModeledMethod(name, _APP_METHODS[name])) if name in _APP_METHODS else None


@handles("starlette.datastructures.State")
class _StateHandler(TypeHandler):
    def lift(self, heap: Heap, real: Any) -> Value:
        def load() -> Value:
            heap.escapes.check_object(real)
            return Record(
                types.SimpleNamespace, {name: heap.lift(part) for name, part in real._state.items()}
            )

        return Atom(SharedCell("the app's `state`", load))


@dataclass(eq=False)
class Request(Foreign):
    """The request, as a `request: Request` parameter or a middleware gets it."""

    method: str
    path: str
    state: Value
    places: frozenset[str]  # the parts of it from which the route takes parameters


@handles(Request)
class _RequestHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        request: Request = held(value)
        run.state(Serving).reads_its_route |= name in ("method", "url")
        if name in ("app", "method", "state"):
            return {"app": Atom(run.state(Serving).app), "method": run.heap.lift(request.method)}.get(
                name, request.state
            )
        if name == "url":
            return Atom(_Address(request.path))
        if name not in ("json", "form", "query_params", "headers"):
            return None
        if not request.places.isdisjoint(
            {"headers": ["header"], "query_params": ["query"]}.get(name, ["json", "form"])
        ):
            hint = "declare what it reads as a parameter of a dependency"
            raise unsupported(f"reading `request.{name}` of a route that takes parameters from it", hint)
        if name in ("query_params", "headers"):
            return request_parts.fields(run, HEADERS if name == "headers" else QUERY)

        def body() -> Value:
            (uses := run.state(RequestUses)).learn_format(name)
            if len(uses.formats) > 1:
                raise unsupported("reading a request both as JSON and as a form")
            return request_parts.row(run, BODY) if name == "json" else request_parts.fields(run, BODY)

        return Atom(ModeledMethod(name, lambda run: coroutines.coroutine(run, body)))


@dataclass
class _Address(Foreign):
    path: str


@handles(_Address)
class _AddressHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        path = held(value).path
        return (UNKNOWN_TEXT if "{" in path else run.terms.const(path)) if name == "path" else None

    def to_text(self, run: Run, value: Any, convert: Any) -> Value:
        return UNKNOWN_TEXT


def _http_exception(base: str) -> Model:
    def model(run: Run, /, status_code: Value, detail: Value = NONE, headers: Value = NONE) -> Value:
        cls = sys.modules[base].HTTPException
        is_served = run.state(Serving).app is not None
        fields = {"detail": detail, "headers": headers}

        def made(status: int) -> Value:
            if status < 400:
                raise unsupported("an `HTTPException` with a status below 400", "return a response")
            own = {"detail": run.heap.lift(cls(status).detail)} if is_atom(detail, None) else {}
            known = {"status_code": run.terms.const(status), **fields, **own}
            return run.heap.new(Record(responses.error_with_status(cls, status) if is_served else cls, known))

        return responses.with_status(run, status_code, made)

    return model


@models("fastapi.responses.JSONResponse")
def _json_response(
    run: Run, /, content: Value, status_code: Value | None = None, headers: Value = NONE
) -> Value:
    return responses.response(
        run, encoding.encoded(run, content, encoding.STARLETTE), status_code or 200, headers
    )


@models("fastapi.responses.PlainTextResponse", "fastapi.responses.HTMLResponse", "fastapi.responses.Response")
def _text_response(
    run: Run, /, content: Value = NONE, status_code: Value | None = None, headers: Value = NONE
) -> Value:
    return responses.response(run, responses.text_body(run, content), status_code or 200, headers)


@models("fastapi.encoders.jsonable_encoder")
def _jsonable(run: Run, value: Value, /) -> Value:
    return encoding.with_references(
        run, encoding.encoded(run, value, encoding.FASTAPI._replace(non_finite="keep"))
    )


_PARAMETERS = [f"fastapi.{name}" for name in ("Query", "Path", "Body", "Form", "Header", "Cookie", "File")]

register_models({name: setup.sets_up(name, Atom(Declaration(name))) for name in _PARAMETERS})
register_models(
    {
        "fastapi.FastAPI": _new_app,
        "fastapi.APIRouter": _new_app,
        "fastapi.HTTPException": _http_exception("fastapi"),
        "starlette.exceptions.HTTPException": _http_exception("starlette.exceptions"),
        "starlette.staticfiles.StaticFiles": setup.sets_up("StaticFiles", Atom(Declaration("StaticFiles"))),
    }
)
