"""Serves a request to a FastAPI route on symbolic values.

The steps are FastAPI's: start-up, the middleware, the dependencies and the validation of the parameters, the
endpoint, and its response model. Each is read from the real app, which the accepted statements have built.
"""

import dataclasses
import functools
import inspect
import itertools
import sys
import types
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Optional

from verifair.calling.contract import Contract, Leaf, RecordShape, Shape, with_shapes
from verifair.calling.web.fastapi_client import WHOLE, FastAPIClient, Route
from verifair.ir.values.records import field_names, is_pydantic
from verifair.ir.values.symbolic import (
    NONE,
    UNBOUND,
    Atom,
    Record,
    Value,
    is_atom,
    keyed_by_name,
    unbound_condition,
)
from verifair.runtime.errors import unsupported
from verifair.runtime.notes import Assumption
from verifair.semantics import operators
from verifair_python.apps import fastapi_startup
from verifair_python.apps.handlers import Handler
from verifair_python.interpreter import calls
from verifair_python.interpreter.core import Interpreter
from verifair_python.library.pydantic import validation
from verifair_python.library.web import NEUTRAL_MIDDLEWARE, encoding, responses
from verifair_python.library.web.fastapi import Request
from verifair_python.library.web.request_parts import BODY, HEADERS, QUERY
from verifair_python.library.web.serving import Serving
from verifair_python.library.web.statuses import status_of
from verifair_python.objects import coroutines, raising
from verifair_python.objects.called_inputs import CalledValues
from verifair_python.objects.kinds import Keywords, ModeledMethod, Unmodeled, held
from verifair_python.signature.reader import SignatureReader

_FILTERS = ("include", "exclude", "exclude_unset", "exclude_defaults")


def routes_of(app: Any) -> list[Any]:
    """Return the routes of an app and of its routers, in the order in which they are tried."""
    routes = getattr(sys.modules["fastapi.routing"], "iter_route_contexts", list)(app.routes)
    return [each for each in routes if hasattr(each, "response_field")]


def _own_fields(dependant: Any) -> Iterator[tuple[str, Any]]:
    """Yield each parameter of an endpoint or dependency that the request gives, with its place there."""
    if dependant.cookie_params:
        raise unsupported("a parameter that is a cookie")
    for place in ("path", "query", "header", "body"):
        for field in getattr(dependant, f"{place}_params"):
            is_form = type(field.field_info).__name__ in ("Form", "File")
            yield ("form" if is_form else "json") if place == "body" else place, field


def _all_fields(dependant: Any) -> Iterator[tuple[str, Any, Any]]:
    for inner in dependant.dependencies:
        yield from _all_fields(inner)
    yield from ((place, field, dependant.call) for place, field in _own_fields(dependant))


def _may_lie_outside(default: object, shape: Shape) -> bool:
    """Return whether only a request that leaves the parameter out may get the default.

    FastAPI does not validate a default. The domain then needs None, which stands for leaving it out.
    """
    if default is None or not (isinstance(shape, Leaf) and shape.domain):
        return False
    return bool(shape.checks) or default not in shape.domain


def _schema(field: Any) -> Any:
    return field._type_adapter.core_schema


@dataclass
class FastAPIRoute(Handler):
    runner = "in FastAPI"

    @property
    def view(self) -> Any:
        return self.route.endpoint

    @property
    def path(self) -> str:
        return str(self.route.path_format)

    @property
    def surroundings(self) -> object:
        route = self.route
        replies = [getattr(route, f"response_model_{name}") for name in (*_FILTERS, "exclude_none")]
        calls = [each.call for each in route.dependant.dependencies]
        return id(self.app), calls, route.response_model, replies, route.status_code

    def routes(self) -> list[tuple[str, Collection[str]]]:
        earlier = itertools.takewhile(lambda each: each.endpoint is not self.view, routes_of(self.app))
        return [(each.path, each.methods) for each in earlier]

    def _places(self) -> dict[str, tuple[str, str]]:
        places: dict[str, tuple[str, str]] = {}
        for place, field, _ in _all_fields(self.route.dependant):
            is_whole = place == "json" and not self.route._embed_body_fields
            where = place, WHOLE if is_whole else getattr(field, "validation_alias", None) or field.alias
            if places.setdefault(field.name, where) != where:
                raise unsupported(f"two parameters called `{field.name}` in different parts of the request")
        return places

    def places(self) -> dict[str, list[str]]:
        return super().places() | {
            name: [f"the {place}" if key == WHOLE else f"the key {key!r} in the {place}"]
            for name, (place, key) in self._places().items()
        }

    @property
    def usual_status(self) -> int:
        return int(self.route.status_code or 200)

    def parameters(self, reader: SignatureReader) -> dict[str, Shape]:
        source, node = reader.index.find(self.function.__code__, self.function.__globals__)
        shapes, declared = {}, dict[str, object]()
        for place, field, _ in _all_fields(self.route.dependant):
            info = field.field_info
            # One input stands for both, and so could not cover two types, or a request that leaves it out.
            if declared.setdefault(field.name, kind := (info.annotation, info.default)) != kind:
                raise unsupported(f"two parameters called `{field.name}` with different types or defaults")
            hint = str if info.annotation is Any and place != "json" else info.annotation
            hint = Annotated[hint, *info.metadata] if info.metadata else hint
            default = () if info.is_required() else (info.default if info.default_factory is None else None,)
            span = source.span(node)
            if default and _may_lie_outside(
                default[0], reader.read_input(field.name, hint, self.function, span)
            ):
                hint = Optional[hint]  # noqa: UP045
            shapes[field.name] = reader.read_input(field.name, hint, self.function, span, *default)

        def as_sent(shape: Shape) -> Shape:
            if isinstance(shape, RecordShape) and field_names(shape.cls) is not None:
                return dataclasses.replace(shape, cls=dict)
            return shape

        return with_shapes(Contract(shapes, 0, (), False, source.span(node)), as_sent).shapes

    def respond(self, run: Interpreter, given: Keywords) -> Value:
        app = self.app
        if app.dependency_overrides:
            raise unsupported("an app with `dependency_overrides`")
        run.set_states(Serving(app), CalledValues(given), self.uses)
        state = run.heap.new(Record(types.SimpleNamespace, fastapi_startup.start(run, app)))
        request = Atom(
            Request(
                self.methods[0], self.path, state, frozenset(place for place, _ in self._places().values())
            )
        )
        middleware = [_dispatcher(each) for each in app.user_middleware]
        own = {
            key: each
            for key, each in app.exception_handlers.items()
            if not each.__module__.startswith("fastapi.")
        }
        on_crash = own.pop(Exception, None) or own.pop(500, None)

        def routed() -> Value:
            def endpoint() -> Value:
                return _Call(run, self.route, given, request, own).response()

            if not (own or any(middleware)):
                return endpoint()
            return raising.attempt(run, endpoint, functools.partial(_handle, run, own, request))

        serve: Callable[[], Value] = routed
        for dispatch in filter(None, reversed(middleware)):
            serve = functools.partial(_through, run, dispatch, request, serve)

        def crashed(raised: Record) -> Value:
            return _call(run, on_crash, [request, raising.instance_of(run, raised)])

        def escaped(raised: Record) -> Value:
            if status_of(raised.cls):  # outside the routes, FastAPI does not answer it
                run.machine.throw(raised.cls.__base__)  # type: ignore[arg-type]
            run.machine.leave(run.machine.handler, raised)

        if on_crash and not (own or any(middleware)):
            serve = functools.partial(
                raising.attempt, run, serve, functools.partial(_handle, run, own, request)
            )
        reply = (
            raising.attempt(run, serve, crashed if on_crash else escaped)
            if on_crash or any(middleware)
            else serve()
        )
        return responses.outcome(run, reply, self.usual_status)

    def client(self, modules: Mapping[str, types.ModuleType]) -> Callable[..., object]:
        body = ("form", "") if "form" in self.uses.formats else ("json", WHOLE)
        called = {BODY: body, QUERY: ("query", ""), HEADERS: ("header", "")}
        places = {name: place for name, place in called.items() if name != BODY or self.uses.formats}
        route = Route(self.methods[0], self.path, self.usual_status, places | self._places())
        return FastAPIClient(self.holder_in(modules), route)


def _call(run: Interpreter, function: object, args: list[Value], keywords: Keywords | None = None) -> Value:
    return coroutines.finished(run, run.call(run.heap.lift(function), args, keywords))


def _dispatcher(middleware: Any) -> Any:
    """Return the user's function of a middleware, or None for one that cannot change a decision."""
    module = getattr(middleware.cls, "__module__", "")
    if module in [f"starlette.middleware.{name}" for name in NEUTRAL_MIDDLEWARE]:
        return None
    if module == "starlette.middleware.base" and "dispatch" in middleware.kwargs:
        return middleware.kwargs["dispatch"]
    what = f"the middleware `{getattr(middleware.cls, '__name__', '?')}`, which could change the reply,"
    raise unsupported(what, 'write it as a function under `@app.middleware("http")`')


def _through(run: Interpreter, dispatch: object, request: Value, inner: Callable[[], Value]) -> Value:
    def call_next(run: Any, passed: Value, /) -> Value:
        if passed is not request:
            raise unsupported("a middleware that passes on another request")
        return coroutines.coroutine(run, inner)

    return _call(run, dispatch, [request, Atom(ModeledMethod("call_next", call_next))])


def _handle(run: Interpreter, handlers: Mapping[Any, Any], request: Value, raised: Record) -> Value:
    """Answer an exception by the app's handler for it, or by its status. Any other is raised again."""
    status, instance = status_of(raised.cls), raising.instance_of(run, raised)
    if handler := next((handlers[key] for key in (status, *raised.cls.__mro__) if key in handlers), None):
        return _call(run, handler, [request, instance])
    if not status:
        run.machine.leave(run.machine.handler, raised)
    fields = run.heap.content(instance).fields  # type: ignore[union-attr]
    detail = run.heap.snapshot(fields.get("detail", NONE))
    return responses.response(run, detail, status, fields.get("headers", NONE))


class _Call:
    """Calls the endpoint of one request, with its dependencies."""

    def __init__(self, run: Interpreter, route: Any, given: Keywords, request: Value, handlers: Any) -> None:
        self.run, self.route, self.given, self.request, self.handlers = run, route, given, request, handlers
        self.settings = responses.response(run, NONE, route.status_code or 200)  # a `response: Response`
        self.solved: dict[int, Value] = {}

    def response(self) -> Value:
        return self.run.machine.cases(self._solve(self.route.dependant, is_endpoint=True), self._reply)

    def _solve(self, dependant: Any, is_endpoint: bool = False) -> Value:
        run, keywords = self.run, {}
        for inner in dependant.dependencies:
            if not (inner.use_cache and id(inner.call) in self.solved):
                value = self._solve(inner)
                self.solved.setdefault(id(inner.call), value)
            keywords[inner.name] = self.solved[id(inner.call)] if inner.use_cache else value
        keywords.pop(None, None)
        values = {field.name: self._validated(place, field) for place, field in _own_fields(dependant)}
        for name, value in values.items():
            run.machine.when(
                unbound_condition(run.terms, value), functools.partial(self._reject, is_endpoint)
            )
            keywords[name] = run.machine.assuming_not(value, UNBOUND)
        unmodeled = Atom(Unmodeled())
        for kind, value in (
            ("request", self.request),
            ("response", self.settings),
            ("background_tasks", unmodeled),
        ):
            if name := getattr(dependant, f"{kind}_param_name"):
                keywords[name] = value
        function = dependant.call
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            node = calls.read_function(run, function).node
            if is_endpoint or not fastapi_startup.ends_at_its_yield(node):
                raise unsupported(
                    f"`{function.__name__}`, which goes on after its `yield`,", "return the value"
                )
            return calls.first_yielded(run, function, keywords)
        return _call(run, function, [], keywords)

    def _reject(self, is_endpoint: bool) -> None:
        invalid = sys.modules["fastapi.exceptions"].RequestValidationError
        if not is_endpoint or any(base in self.handlers for base in invalid.__mro__):
            self.run.machine.give_up(
                "a dependency or the app's own handler deals with a request that is not valid"
            )
        self.run.machine.throw(responses.error_with_status(Exception, 422))

    def _validated(self, place: str, field: Any) -> Value:
        """Return the value of a parameter, or UNBOUND where the request is not valid."""
        run, info = self.run, field.field_info

        def default() -> Value:
            if info.is_required():
                return UNBOUND
            return (
                run.call(run.heap.lift(info.default_factory))
                if info.default_factory
                else run.heap.lift(info.default)
            )

        def apply(option: Value) -> Value:
            def valid() -> Value:
                return validation.validate_value(run, _schema(field), option)

            if is_atom(option, None):
                return default()
            if operators.is_text(option) and place in ("form", "path"):
                is_empty = run.terms.not_(run.truth(option))
                if not info.is_required():
                    return run.machine.branch(is_empty, default, valid)
                # A blank field of a form counts as left out, and such a path is that of another route.
                has_slash = (
                    run.compare("in", run.terms.const("/"), option) if place == "path" else run.terms.false
                )
                if (never := run.terms.or_(is_empty, has_slash)) is not run.terms.false:
                    run.state(Serving).unsendable.append(never)
                    sentence = f"{field.name} is not blank{', and has no slash' if place == 'path' else ''}"
                    run.terms.assumptions[Assumption("served", sentence)] = None
                    run.machine.when(never, functools.partial(self._reject, True))
            return valid()

        return run.machine.cases(self.given.get(field.name, NONE), apply)

    def _reply(self, returned: Value) -> Value:
        run, route = self.run, self.route
        if held(returned, responses.Response):
            return returned
        kind = getattr(route.response_class, "value", route.response_class).__name__
        if kind in ("HTMLResponse", "PlainTextResponse"):
            body = responses.text_body(run, returned)
        elif kind != "JSONResponse":
            raise unsupported(f"a route whose `response_class` is `{kind}`")
        elif route.response_field is None:
            body = encoding.encoded(run, returned, encoding.FASTAPI)
        else:
            body = self._by_response_model(returned)
        made = responses.response(run, body, run.get_attribute(self.settings, "status_code"))
        run.machine.write(made.obj.headers, self.settings.obj.headers.value)
        return made

    def _by_response_model(self, returned: Value) -> Value:
        """Return what the caller gets: the value as the model converts it, with only the model's fields."""
        run, route = self.run, self.route
        if (
            any(getattr(route, f"response_model_{name}") for name in _FILTERS)
            or not route.response_model_by_alias
        ):
            raise unsupported(
                "a route that filters its `response_model` by other options than `exclude_none`"
            )
        declared, content = route.response_field.field_info.annotation, run.heap.content(returned)
        is_model = isinstance(declared, type) and is_pydantic(declared)
        if is_model and isinstance(content, Record) and not issubclass(content.cls, declared):
            wanted = [
                name for name in declared.model_fields if name in content.fields or hasattr(content.cls, name)
            ]
            returned = run.heap.new(
                keyed_by_name(run.terms, {n: run.get_attribute(returned, n) for n in wanted})
            )
        valid = validation.validate_value(run, _schema(route.response_field), returned)
        valid = run.machine.throw_on(
            valid, UNBOUND, sys.modules["fastapi.exceptions"].ResponseValidationError
        )
        style = encoding.PYDANTIC._replace(drops_none=route.response_model_exclude_none)
        return (
            encoding.fields_of(run, valid, declared, style)
            if is_model
            else encoding.encoded(run, valid, style)
        )
