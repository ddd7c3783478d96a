"""Serves a request to a Flask view on symbolic values: its hooks, the view, and its error handlers."""

import functools
import os
import sys
import types
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from verifair.calling.contract import Leaf, RecordShape, Shape
from verifair.calling.web.flask_client import FlaskClient
from verifair.ir.program.domains import Domain, Interval
from verifair.ir.terms.term import possible_values, variables
from verifair.ir.values.symbolic import (
    NONE,
    Entry,
    Record,
    SymbolicDict,
    Value,
    constant_or_none,
    holds_for,
    is_atom,
    present,
    terms_in,
    walk,
)
from verifair.runtime.errors import unsupported
from verifair.runtime.notes import Reason
from verifair.semantics import containers
from verifair.semantics.equality import same_outcome
from verifair_python.apps import html_forms
from verifair_python.apps.handlers import Handler
from verifair_python.codebase.code_index import names_used
from verifair_python.codebase.outside import Outside
from verifair_python.interpreter.core import Interpreter
from verifair_python.library.web import encoding, responses
from verifair_python.library.web.flask import FlaskRequest, as_response
from verifair_python.library.web.request_parts import SESSION
from verifair_python.library.web.serving import Serving, reveal
from verifair_python.library.web.statuses import status_of
from verifair_python.objects import raising
from verifair_python.objects.called_inputs import CalledValues
from verifair_python.objects.kinds import Keywords
from verifair_python.signature.reader import SignatureReader

_MAX_TEMPLATES = 50  # that one call may pick among
_REQUEST_FIELDS = ("form", "get_json", "get_data", "json", "args", "values", "view_args")


def _is_of_cors(function: Any) -> bool:
    """Return whether flask_cors made the function, which then only adds headers."""
    return str(getattr(function, "__globals__", {}).get("__name__")).startswith("flask_cors")


@dataclass
class FlaskView(Handler):
    outside: Outside | None = None

    runner = "in Flask"

    @property
    def view(self) -> Any:
        view = self.app.view_functions[self.route.endpoint]
        return view.__wrapped__ if _is_of_cors(view) else view

    @property
    def path(self) -> str:
        return str(self.route.rule)

    @property
    def _scopes(self) -> list[str | None]:
        """The app, as None, and then each blueprint around the view, the outermost first."""
        names = self.route.endpoint.split(".")[:-1]
        return [None, *(".".join(names[: count + 1]) for count in range(len(names)))]

    @property
    def surroundings(self) -> object:
        return id(self.app), self._scopes, self.route.arguments, self.route.defaults, self.view

    def routes(self) -> list[tuple[str, Collection[str]]]:
        return [(rule.rule, rule.methods or self.methods) for rule in self.app.url_map.iter_rules()]

    def parameters(self, reader: SignatureReader) -> dict[str, Shape]:
        source, node = reader.index.find(self.function.__code__, self.function.__globals__)
        shapes: dict[str, Shape] = {}
        for name, converter in self.route._converters.items():
            kind = type(converter).__name__
            if kind == "IntegerConverter" and not converter.signed and converter.min is converter.max is None:
                shapes[name] = Leaf(name, source.span(node), Domain((Interval(int, 0),)))
            else:
                hint = f"""list its values, as in --domain '{name}={{"a", "b"}}'"""
                shapes[name] = Leaf(
                    name, source.span(node), None, why_none="it is a part of the path", hint=hint
                )
        if any(given.startswith(f"{SESSION}.") for given in reader.overrides):
            row = reader.read_input(SESSION, dict, self.function, source.span(node))
            assert isinstance(row, RecordShape)
            shapes[SESSION] = RecordShape(SESSION, dict, row.fields)
        return shapes

    def places(self) -> dict[str, list[str]]:
        in_path = {name: [f"`{name}` in the path"] for name in self.route.arguments}
        return super().places() | {SESSION: ["the session"]} | in_path

    def page_fields(self) -> tuple[str, dict[str, Any]] | None:
        assert self.outside is not None
        folder = os.path.join(self.app.root_path, self.app.template_folder or "templates")
        return html_forms.form_fields(self.outside, folder, self.path, self.route.endpoint)

    def respond(self, run: Interpreter, given: Keywords) -> Value:
        app, heap = self.app, run.heap
        if any(app.url_value_preprocessors.values()) or self.route.defaults:
            raise unsupported("a route with `defaults` or a `url_value_preprocessor`")
        before: Any = heap.content(given[SESSION]) if SESSION in given else SymbolicDict(dict, ())
        keys = frozenset(entry.key.value for entry in before.entries)
        shared = heap.new(Record(types.SimpleNamespace, {}))
        request = FlaskRequest(self.route, self.methods, heap.new(before), keys, shared)
        may_debug = self.starts_in_debug_mode or app.debug
        run.set_states(Serving(app, may_debug=may_debug), request, CalledValues(given), self.uses)
        hooks = [hook for scope in self._scopes for hook in app.before_request_funcs.get(scope, ())]
        arguments = {name: given[name] for name in self.route.arguments}
        later = [hook for scope in self._scopes for hook in app.after_request_funcs.get(scope, ())]
        later = [hook for hook in reversed(later) if not _is_of_cors(hook)]
        dispatch = functools.partial(self._dispatch, run, hooks, arguments)
        if later or any(any(each.values()) for each in app.error_handler_spec.values()):
            reply = raising.attempt(run, dispatch, functools.partial(self._handle, run))
        else:
            reply = dispatch()
        for hook in later:
            reply = run.call(heap.lift(hook), [reply])
        self._check_teardown(run, request)
        changes = _changes(run, before, request.session)
        run.state(Serving).unseen_uses += self._unseen_uses(request, changes)
        return responses.outcome(run, reply, session=changes)

    def _check_teardown(self, run: Interpreter, request: FlaskRequest) -> None:
        """Block a pass if a teardown function can see the person, since the reply is lost if one raises."""
        hooks = [hook for scope in self._scopes for hook in self.app.teardown_request_funcs.get(scope, ())]
        if not (hooks := [*hooks, *self.app.teardown_appcontext_funcs]):
            return
        kept: Any = run.heap.content(request.shared)
        personal = {
            name for name, part in kept.fields.items() if variables(terms_in(run.heap.snapshot(part, True)))
        }
        personal |= {secret.rpartition(".")[2] for secret in self.secrets}
        for hook in hooks:
            names = names_used(hook)
            if seen := sorted(names & {*personal, *(_REQUEST_FIELDS if "request" in names else ())}):
                sentence = f"the teardown function `{hook.__name__}` reads `{seen[0]}`, and is not checked"
                run.state(Serving).doubt = Reason("not-compared", f"{sentence}; move that to `after_request`")

    def _unseen_uses(self, request: FlaskRequest, changes: SymbolicDict) -> Iterator[str]:
        """Yield the ways in which a template, or a later request, may decide by a secret."""
        keys = [secret.rpartition(".")[2] for secret in self.secrets]
        stored = [each for part in walk(changes) if isinstance(part, SymbolicDict) for each in part.entries]
        if any(constant_or_none(each.key) in keys for each in stored):
            yield "the handler keeps the secret in the session, where a later request may decide by it"
        for template, arguments in request.pages:
            from verifair_python.apps.templates import Templates  # imports Jinja

            assert self.outside is not None
            if not (names := possible_values(template, _MAX_TEMPLATES)):
                yield "the name of a template is computed, and it could decide by the secret"
            templates = Templates(self.app, self.outside, keys)
            yield from filter(None, (templates.hidden_decision(str(name), arguments) for name in names or ()))

    def _dispatch(self, run: Interpreter, hooks: list[Any], arguments: Keywords) -> Value:
        """Run the `before_request` hooks until one answers, and else the view."""
        if not hooks:
            return as_response(run, run.call(run.heap.lift(self.view), [], arguments))
        answer = run.call(run.heap.lift(hooks[0]))
        return run.machine.branch(
            holds_for(run.terms, answer, lambda option: is_atom(option, None)),
            lambda: self._dispatch(run, hooks[1:], arguments),
            lambda: run.machine.cases(
                answer, lambda o: run.machine.unreachable() if is_atom(o, None) else as_response(run, o)
            ),
        )

    def _handle(self, run: Interpreter, raised: Record) -> Value:
        """Answer an exception as Flask does: by the app's handler for it, by its status, or as a crash."""
        status, instance = status_of(raised.cls), raising.instance_of(run, raised)
        if handler := self._handler_for(raised.cls, status):
            return as_response(run, run.call(run.heap.lift(handler), [instance]))
        if status:
            return responses.response(run, run.get_attribute(instance, "description"), status)
        crash = sys.modules["werkzeug.exceptions"].InternalServerError
        if not (
            issubclass(raised.cls, Exception)
            and any(500 in each for each in self.app.error_handler_spec.values())
        ):
            run.machine.leave(run.machine.handler, raised)
        if run.state(Serving).may_debug or self.app.testing or self.app.config["PROPAGATE_EXCEPTIONS"]:
            reveal(run, "whether the view crashes, which no handler hides in debug mode,")
        handler = self._handler_for(crash, 500)
        if handler is None:
            return responses.response(run, NONE, 500)
        return as_response(run, run.call(run.heap.lift(handler), [responses.flask_error(run, crash)]))

    def _handler_for(self, cls: type, status: int | None) -> Any:
        spec = self.app.error_handler_spec
        tables = (
            spec.get(scope, {}).get(code, {}) for code in (status, None) for scope in reversed(self._scopes)
        )
        return next((table[base] for table in tables for base in cls.__mro__ if base in table), None)

    def client(self, modules: Mapping[str, types.ModuleType]) -> Callable[..., object]:
        sent_as = next(iter(self.uses.formats), "form")
        return FlaskClient(
            self.holder_in(modules),
            self.route.endpoint,
            self.methods[0],
            sent_as,
            self.uses.has_body_in_query,
        )


def _changes(run: Interpreter, before: SymbolicDict, session: Value) -> SymbolicDict:
    """Return the keys of the session that the request has set, and with None those that it has removed."""
    terms, machine = run.terms, run.machine
    after: Any = encoding.encoded(run, session, encoding.SHOWN)
    entries = []
    for entry in after.entries:
        was_there, old = containers.lookup(machine, before, entry.key)
        is_kept = terms.and_(was_there, same_outcome(terms, old, entry.value))
        entries.append(entry._replace(guard=terms.and_(entry.guard, terms.not_(is_kept))))
    for entry in before.entries:
        is_gone = terms.not_(containers.lookup(machine, after, entry.key)[0])
        entries.append(Entry(terms.and_(entry.guard, is_gone), NONE, entry.key))
    return SymbolicDict(dict, present(entries))
