"""What the handlers of FastAPI and of Flask have in common."""

import ast
import dataclasses
import inspect
import types
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from verifair.calling.contract import Contract, Leaf, Shape
from verifair.frontend.protocol import LoadContext
from verifair.ir.program.domains import Absence
from verifair.ir.program.inputs import Input
from verifair.ir.program.interface import Container, Interface
from verifair.ir.program.program import Program
from verifair.ir.values.symbolic import Value, constant_or_none
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption, Reason
from verifair_python.apps import request_rows, shadowing
from verifair_python.apps.echoes import without_echoed_secrets
from verifair_python.apps.protocol import Trim
from verifair_python.interpreter.core import Interpreter
from verifair_python.library.web.request_parts import BODY, HEADERS, QUERY, RequestUses
from verifair_python.library.web.serving import Serving
from verifair_python.objects.kinds import Keywords
from verifair_python.signature.interface import KIND, WHOLE, input_ways
from verifair_python.signature.reader import SignatureReader


@dataclass
class Handler:
    """One route of a real app. `home` is the module and the name of the app, or of a router that is alone."""

    home: tuple[str, str]
    app: Any
    route: Any
    is_alone: bool
    uses: RequestUses = field(default_factory=RequestUses)
    notes: dict[Assumption, None] = field(default_factory=dict)
    secrets: tuple[str, ...] = ()  # as the user names them
    unread_app: str = ""  # says what code may take part in a request, and has not been followed
    starts_in_debug_mode: bool = False  # whether a main block may turn that on
    other_routes: list["Handler"] = field(default_factory=list)  # those that lead to the same function

    runner = "in CPython"

    @property
    def view(self) -> Any:
        """The function that the framework calls, which may be a wrapper."""
        raise NotImplementedError

    @property
    def methods(self) -> tuple[str, ...]:
        """The route's methods, the likeliest for a decision first."""
        listed = set(self.route.methods) - {"HEAD", "OPTIONS"} or {"GET"}
        return tuple(sorted(listed, key=lambda method: (method != "POST", method == "GET", method)))

    @property
    def path(self) -> str:
        raise NotImplementedError

    @property
    def function(self) -> Any:
        return inspect.unwrap(self.view)

    @property
    def surroundings(self) -> object:
        """What a request passes on its way. Two routes with the same differ only in address and method."""
        raise NotImplementedError

    def routes(self) -> list[tuple[str, Collection[str]]]:
        """Return the path and the methods of each route of the app that may be tried before this one."""
        raise NotImplementedError

    def parameters(self, reader: SignatureReader) -> dict[str, Shape]:
        """Return the shapes of the inputs that the route declares."""
        raise NotImplementedError

    def page_fields(self) -> tuple[str, dict[str, Any]] | None:
        """Return the page whose form is sent to this route, if any, with the domain of each field."""
        return None

    def contract(self, reader: SignatureReader, context: LoadContext) -> tuple[Contract, ast.AST]:
        if self.unread_app and context.rows_are_people:  # a rate cannot be `unknown` for this reason
            raise VerifairError(
                "skipped-statement", self.unread_app, "name the file that makes the whole app"
            )
        source, node = reader.index.find(self.function.__code__, self.function.__globals__)
        shapes, span, self.secrets = self.parameters(reader), source.span(node), context.secrets
        for name, asked in reader.inferred.called.items():
            if isinstance(asked, Leaf):
                shapes[name] = asked
                continue
            formats = self.uses.formats if name == BODY else {"form": None}
            rows = request_rows.RowReader(reader, context, self.function, name, span, tuple(formats))
            if name in self.uses.read_whole:
                shapes[name], note = rows.whole(self.page_fields() if name == BODY else None)
                self.notes |= dict.fromkeys(note)
            else:
                shapes[name] = rows.inferred()
        return Contract(shapes, 0, (), False, span, has_called_inputs=True), node

    def places(self) -> dict[str, list[str]]:
        """Return where in a request a client may put each part of the contract."""
        body = [f"the {each}" for each in self.uses.formats]
        body += ["the query"] if self.uses.has_body_in_query else []
        return {BODY: body, QUERY: ["the query"], HEADERS: ["the header"]}

    @property
    def usual_status(self) -> int:
        """The status of a reply whose outcome is just its body."""
        return 200

    def interface(self, contract: Contract) -> Interface:
        routes = [self, *self.other_routes]
        calls = (f"{method} {each.path}" for each in routes for method in each.methods)
        status = {WHOLE: frozenset([Container(f"a reply of status {self.usual_status}")])}
        return Interface(KIND, frozenset(calls), input_ways(contract, self.places()), containers=status)

    def respond(self, run: Interpreter, given: Keywords) -> Value:
        """Return what the caller sees of the reply to the request."""
        raise NotImplementedError

    def call(self, run: Interpreter, given: Keywords) -> Value:
        reply = self.respond(run, given)
        route = self.other_route(run.state(Serving).reads_its_route)
        if sentence := self.unread_app or route or self._missing_field(run, given):
            run.state(Serving).doubt = Reason("guess-hides-code", sentence)
        request_rows.add_unreached_keys(run, self.secrets)
        return reply

    def other_route(self, reads_its_route: bool) -> str | None:
        """Return a sentence about another route to the function, if a request may fare differently there."""
        for other in self.other_routes:
            if reads_its_route or other.surroundings != self.surroundings:
                where = f"{other.methods[0]} {other.path}"
                return f"the function also serves {where}, which is not checked; give each route its own"
        return None

    def _missing_field(self, run: Interpreter, given: Keywords) -> str | None:
        """Return a sentence about a field that the code looks for, and the page or the data lacks."""
        for row in self.uses.read_whole & given.keys():
            table: Any = run.heap.content(given[row])
            sent = {f"{row}.{constant_or_none(entry.key)}" for entry in table.entries}
            for name, values in run.probes.tested.items():
                if name.startswith(f"{row}.") and name not in sent and Absence.absent in values:
                    return f"the handler looks for {name}, which is never sent here; add --domain {name}=SPEC"
        return None

    def client(self, modules: Mapping[str, types.ModuleType]) -> Callable[..., object]:
        raise NotImplementedError

    def holder_in(self, modules: Mapping[str, types.ModuleType]) -> Any:
        return vars(modules[self.home[0]])[self.home[1]]

    def trimming(self, run: Interpreter, secrets: Sequence[Input]) -> Trim:
        sentence = f"it serves {self.methods[0]} {self.path}"
        if self.is_alone:
            sentence += f", and no app that includes `{self.home[1]}` has a hook or middleware that matters"
        notes = (Assumption("served", sentence), *self.notes)

        def trim(program: Program) -> Program:
            rivals = [path for path, methods in self.routes() if not set(methods).isdisjoint(self.methods)]
            if taken := shadowing.route_for_some_groups(self.path, rivals, secrets):
                doubt = f"the route {taken} answers some groups in place of {self.path}, and is not checked"
                run.state(Serving).doubt = Reason("guess-hides-code", doubt)
            program = dataclasses.replace(
                program, assumptions=(*notes, *program.assumptions), runner=self.runner
            )
            return run.state(Serving).applied_to(without_echoed_secrets(program, secrets))

        return trim
