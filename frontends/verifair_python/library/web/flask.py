"""Models of Flask's set-up, of its request and session, and of the functions that make a reply."""

import functools
import logging
import sys
from dataclasses import dataclass, field
from typing import Any

from verifair.calling.contract import Leaf
from verifair.calling.web.replies import Page
from verifair.ir.program.domains import listing
from verifair.ir.program.inputs import DomainSource
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import (
    NONE,
    Atom,
    Items,
    Record,
    SymbolicDict,
    Value,
    constant_or_none,
    is_atom,
    items,
    keyed_by_name,
)
from verifair.runtime.errors import unsupported
from verifair.semantics import containers
from verifair.semantics.pure import Pure, call_pure, call_total
from verifair_python.library.builtins import formatting
from verifair_python.library.web import encoding, request_parts, responses, setup
from verifair_python.library.web.request_parts import BODY, HEADERS, QUERY, RequestUses
from verifair_python.library.web.serving import Serving, doubt, reveal, serving
from verifair_python.objects.called_inputs import called_input
from verifair_python.objects.handlers import TypeHandler, handles
from verifair_python.objects.heap import Heap
from verifair_python.objects.kinds import Declaration, Foreign, ModeledMethod, held
from verifair_python.objects.registry import Model, models, register_models
from verifair_python.objects.run import Run


@dataclass
class FlaskRequest:
    """The request that is being served."""

    rule: Any = None
    methods: tuple[str, ...] = ()  # of the route, the likeliest first
    session: Value = NONE
    given_keys: frozenset[str] = frozenset()  # of the session, as the request brings it
    shared: Value = NONE  # `flask.g`
    pages: list[tuple[Term, Value]] = field(default_factory=list)  # each template's name and arguments


@dataclass(eq=False)
class _NewApp(setup.NewApp):
    pass


@dataclass
class _Proxy(Foreign):
    """One of `request`, `session`, `g` and `current_app`, which stand for a part of the current request."""

    name: str


@dataclass(eq=False)
class _Config(Foreign):
    real: Any  # None for an app that the statement being vetted will make


# Setting an app up.


def _new_app(run: Run, import_name: Value, options: dict[str, Value]) -> Value:
    setup.check_set_up(run, "Flask", *options.values())
    if not isinstance(name := constant_or_none(import_name), str):
        raise unsupported("an app or blueprint whose import name is not a string")
    run.state(setup.ImportNames).names.add(name)
    return Atom(_NewApp())


_HOOKS = ("before_request", "after_request", "before_app_request", "after_app_request")
_UNCALLED = ("teardown_request", "teardown_appcontext", "context_processor")
_VERBS = ("route", "get", "post", "put", "patch", "delete")
_APP_METHODS: dict[str, Model] = {
    **{name: setup.decorator_from(name) for name in (*_VERBS, "errorhandler", "app_errorhandler")},
    "template_filter": setup.decorator_from("template_filter"),
    **{name: setup.registers(name) for name in (*_HOOKS, *_UNCALLED)},
    **{
        name: setup.sets_up(name) for name in ("register_blueprint", "register_error_handler", "add_url_rule")
    },
}


@handles(_NewApp, "flask.app.Flask", "flask.blueprints.Blueprint")
class _AppHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        run.escapes.check_object(app := held(value))
        if name == "config":
            return Atom(_Config(vars(app).get(name)))
        if name == "logger":
            return run.heap.lift(logging.getLogger())
        if name == "root_path" and name in vars(app):
            return run.heap.lift(app.root_path)
        return Atom(ModeledMethod(name, _APP_METHODS[name])) if name in _APP_METHODS else None

    def set_attribute(self, run: Run, value: Value, name: str, new: Value) -> bool:
        if is_known := name in ("secret_key", "debug", "permanent_session_lifetime"):
            setup.check_set_up(run, name, new)
        return is_known


def _note_setting(run: Run, key: Value) -> None:
    if constant_or_none(key) == "DEBUG" and run.state(Serving).may_debug:
        doubt(run, "the handler reads `DEBUG`, which depends on how the app is started")


@handles(_Config)
class _ConfigHandler(TypeHandler):
    def _table(self, run: Run, value: Value) -> Value:
        if (real := held(value).real) is None or "config" in run.heap.reassigned:
            raise unsupported("reading an app's `config` in the statement that sets it")
        run.escapes.check_object(real)
        return run.heap.lift(dict(real))

    def item(self, run: Run, value: Value, key: Value) -> Value:
        _note_setting(run, key)
        return run.get_item(self._table(run, value), key)

    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        if name in ("update", "from_mapping"):
            run.heap.reassigned.add("config")
            return Atom(ModeledMethod(name, setup.sets_up(name)))

        def get(run: Run, key: Value, /, *default: Value) -> Value:
            _note_setting(run, key)
            return run.call(run.get_attribute(self._table(run, value), name), [key, *default])

        return Atom(ModeledMethod(name, get)) if name == "get" else None

    def set_item(self, run: Run, value: Value, key: Value, new: Value) -> bool:
        setup.check_set_up(run, "changing the app's `config`", key, new)
        run.heap.reassigned.add("config")
        return True


# The request.


def _choice(run: Run, name: str, options: tuple[str, ...]) -> Any:
    """Return an input that says how the request is sent. In a population it is the first of the options."""
    first, span = run.terms.const(options[0]), run.terms.here[0]
    leaf = Leaf(name, span, listing(options), DomainSource.REQUEST, has_default=True, default=options[:1])
    return (len(options) > 1 and called_input(run, leaf)) or first


def _has_body(run: Run, wanted: str) -> Term:
    """Return the condition that the request has a body in this format."""
    uses, terms = run.state(RequestUses), run.terms
    uses.learn_format(wanted)
    method = _choice(run, "method", run.state(FlaskRequest).methods)
    is_in_format = run.compare("==", _choice(run, "sent_as", tuple(uses.formats)), terms.const(wanted))
    return terms.and_(run.compare("!=", method, terms.const("GET")), is_in_format)


def _get_json(run: Run, /, force: Value = NONE, silent: Value = NONE, cache: Value = NONE) -> Value:
    errors, machine = sys.modules["werkzeug.exceptions"], run.machine

    def fail() -> Value:
        cls = errors.BadRequest if constant_or_none(force) else errors.UnsupportedMediaType
        return machine.branch(run.truth(silent), lambda: NONE, lambda: responses.raise_from_flask(run, cls))

    return machine.branch(_has_body(run, "json"), lambda: request_parts.row(run, BODY), fail)


def _form(run: Run) -> Value:
    nothing = functools.partial(request_parts.fields, run, BODY, is_sent=False)
    return run.machine.branch(_has_body(run, "form"), lambda: request_parts.fields(run, BODY), nothing)


def _values(run: Run) -> Value:
    """Return `request.values`.

    Its fields are sent in the query of a GET, and else in the form.
    """
    methods = run.state(FlaskRequest).methods
    if methods == ("GET",):
        return request_parts.fields(run, QUERY)
    if QUERY in run.guesses.called:
        raise unsupported(
            "reading both `request.values` and `request.args`", "read `request.form` and `request.args`"
        )
    run.state(RequestUses).has_body_in_query = True
    is_get = run.compare("==", _choice(run, "method", methods), run.terms.const("GET"))
    run.state(RequestUses).learn_format("form")
    return run.machine.branch(is_get, lambda: request_parts.fields(run, BODY), lambda: _form(run))


def _of_request(run: Run, name: str) -> Value:
    request, lift = run.state(FlaskRequest), run.heap.lift
    run.state(Serving).reads_its_route |= name in ("method", "endpoint", "path")
    match name:
        case "json":
            return _get_json(run)
        case "get_json":
            return Atom(ModeledMethod(name, _get_json))
        case "is_json":
            return _has_body(run, "json")
        case "form":
            return _form(run)
        case "values":
            return _values(run)
        case "args" | "headers":
            return request_parts.fields(run, QUERY if name == "args" else HEADERS)
        case "method":
            return _choice(run, "method", request.methods)  # type: ignore[no-any-return]
        case "endpoint":
            return lift(request.rule.endpoint)
        case "path" if not request.rule.arguments:
            return lift(request.rule.rule)
    raise unsupported(f"`request.{name}`", "see docs/reference/apps.md for what is supported")


def _session(run: Run, key: Value | None = None) -> Value:
    """Return the session as a dict, for code that reads this key of it."""
    serving(run, "`session`")
    request = run.state(FlaskRequest)
    if key is not None and (name := constant_or_none(key)) not in request.given_keys:
        is_set = containers.lookup(run.machine, run.heap.content(request.session), key)[0]  # type: ignore[arg-type]
        if run.machine.decide(is_set) is not run.terms.true:
            hint = f"say what it holds, as in --domain session.{name or 'KEY'}=SPEC"
            doubt(run, f"the handler reads the session, which an earlier request may have filled; {hint}")
    return request.session


@handles(_Proxy, "werkzeug.local.LocalProxy")
class _ProxyHandler(TypeHandler):
    def lift(self, heap: Heap, real: Any) -> Value:
        known = vars(sys.modules["flask"]) if "flask" in sys.modules else {}
        names = (name for name in ("request", "session", "g", "current_app") if known.get(name) is real)
        return Atom(_Proxy(next(names, "a proxy")))

    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        owner = held(value).name
        app = serving(run, f"`{owner}`").app
        if owner == "request":
            return _of_request(run, name)
        if owner == "session" and name in ("get", "pop", "setdefault"):

            def read(run: Run, key: Value, /, *default: Value) -> Value:
                return run.call(run.get_attribute(_session(run, key), name), [key, *default])

            return Atom(ModeledMethod(name, read))
        if owner == "session" and name in ("clear", "update"):
            return run.get_attribute(_session(run), name)
        if owner == "g" and name not in ("get", "pop", "setdefault"):
            return run.get_attribute(run.state(FlaskRequest).shared, name)
        return run.get_attribute(Atom(app), name) if owner == "current_app" else None

    def set_attribute(self, run: Run, value: Value, name: str, new: Value) -> bool:
        serving(run, f"`{(owner := held(value).name)}`")
        if owner == "g":
            run.set_attribute(run.state(FlaskRequest).shared, name, new)
        return bool(owner == "g")

    def item(self, run: Run, value: Value, key: Value) -> Value | None:
        return run.get_item(_session(run, key), key) if held(value).name == "session" else None

    def set_item(self, run: Run, value: Value, key: Value, new: Value) -> bool:
        if is_session := held(value).name == "session":
            run.set_item(_session(run), key, new)
        return bool(is_session)

    def contains(self, run: Run, value: Value, wanted: Value) -> Value | None:
        return run.compare("in", wanted, _session(run, wanted)) if held(value).name == "session" else None


# The reply.


@models("flask.jsonify")
def _jsonify(run: Run, /, *args: Value, **keywords: Value) -> Value:
    serving(run, "`jsonify`")
    if args and keywords:
        run.machine.throw(TypeError)
    whole = keyed_by_name(run.terms, keywords) if keywords else items(run.terms, list, args) if args else NONE
    return responses.response(
        run, encoding.encoded(run, args[0] if len(args) == 1 else whole, encoding.FLASK)
    )


@models("flask.render_template")
def _render_template(run: Run, template: Value, /, **arguments: Value) -> Value:
    app = serving(run, "`render_template`").app
    if not (isinstance(template, Term) and template.sort is str):
        raise unsupported("a template's name that is not a string")
    processors = (each for listed in app.template_context_processors.values() for each in listed)
    if any(not each.__module__.startswith("flask.") for each in processors):
        doubt(run, "a context processor gives the template further arguments, which are not compared")
    if (shared := run.heap.content(run.state(FlaskRequest).shared)).fields:  # type: ignore[union-attr]
        reveal(run, "`g`, which the template can read,", shared)
    shown = encoding.encoded(run, keyed_by_name(run.terms, arguments), encoding.SHOWN)
    run.state(FlaskRequest).pages.append((template, shown))
    return responses.response(run, Record(Page, {"template": template, "arguments": shown}))


@models("flask.redirect")
def _redirect(run: Run, /, location: Value, code: Value | None = None) -> Value:
    serving(run, "`redirect`")
    quoted = call_total(run.machine, "iri_to_uri", sys.modules["werkzeug.urls"].iri_to_uri, str, location)
    return responses.response(run, quoted, code or 302)


@models("flask.url_for")
def _url_for(run: Run, endpoint: Value, /, **values: Value) -> Value:
    app, name = serving(run, "`url_for`").app, constant_or_none(endpoint)
    if isinstance(name, str) and name.startswith("."):
        name = f"{run.state(FlaskRequest).rule.endpoint.rpartition('.')[0]}{name}".lstrip(".")
    is_routed = name in app.view_functions and all(
        rule.arguments <= values.keys() for rule in app.url_map.iter_rules(name)
    )
    if not is_routed or any(key.startswith("_") for key in values):
        raise unsupported("`url_for` with anything but the name and the arguments of a route that is read")

    def build(*given: object) -> object:
        return app.url_map.bind("localhost").build(name, dict(zip(values, given, strict=True)))

    return call_pure(
        run.machine, Pure(f"url_for {name} {list(values)}", build, str, ()), list(values.values())
    )


@models("flask.flash")
def _flash(run: Run, /, message: Value, category: Value | None = None) -> None:
    key, terms = run.terms.const("_flashes"), run.terms
    listed = run.call(run.get_attribute(_session(run), "setdefault"), [key, run.heap.new(Items(list, ()))])
    run.call(
        run.get_attribute(listed, "append"),
        [items(terms, tuple, [category or terms.const("message"), message])],
    )


@models("flask.abort")
def _abort(run: Run, /, code: Value, description: Value = NONE) -> Value:
    serving(run, "`abort`")

    def fail(status: int) -> Value:
        if (cls := sys.modules["werkzeug.exceptions"].default_exceptions.get(status)) is None:
            run.machine.throw(LookupError)
        if status in (405, 416) and not is_atom(description, None):
            raise unsupported(f"`abort` with the status {status} and a description")
        responses.raise_from_flask(run, cls, description)

    return responses.with_status(run, code, fail)


def as_response(run: Run, returned: Value) -> Value:
    """Return the response that Flask makes of what a view or a hook returns."""

    def apply(option: Value) -> Value:
        content = run.heap.content(option)
        if held(option, responses.Response):
            return option
        if isinstance(content, Items) and content.cls is tuple and content.definite:
            return of_tuple(*(entry.value for entry in content.entries))
        if isinstance(content, Items | SymbolicDict) and content.cls in (list, dict):
            return _jsonify(run, option)
        if formatting.is_any_text(option):
            return responses.response(run, responses.text_body(run, option))
        if isinstance(option, Term) or is_atom(option, None):
            run.machine.throw(TypeError)
        raise unsupported("a view that returns anything but text, JSON or a response")

    def add_headers(headers: Value, made: Value) -> None:
        responses.set_headers(held(made), run, headers)

    def of_tuple(*parts: Value) -> Value:
        if len(parts) not in (2, 3):
            run.machine.throw(TypeError)
        made = as_response(run, parts[0])
        for part in parts[1:]:
            if isinstance(run.heap.content(part), Items | SymbolicDict):
                run.machine.cases(made, functools.partial(add_headers, part))
            else:
                run.set_attribute(made, "status_code", part)
        return made

    return run.machine.cases(returned, apply)


@models("flask.make_response")
def _make_response(run: Run, first: Value, /, *rest: Value) -> Value:
    return as_response(run, items(run.terms, tuple, [first, *rest]) if rest else first)


register_models(
    {
        "flask.Flask": lambda run, /, import_name, **options: _new_app(run, import_name, options),
        "flask.Blueprint": lambda run, /, name, import_name, **options: _new_app(run, import_name, options),
        "flask_cors.CORS": setup.sets_up("CORS", Atom(Declaration("CORS"))),
        "flask_cors.cross_origin": setup.decorator_from("cross_origin"),
    }
)
