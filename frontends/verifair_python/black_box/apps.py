"""Finds the inputs of a web handler or a Streamlit script that is only called."""

import contextlib
import functools
import itertools
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from verifair.calling.contract import Contract, RecordShape, Shape
from verifair.calling.imported import Importable, ImportedModule
from verifair.calling.web.replies import repeats, without_echoes
from verifair.calling.web.streamlit_client import ScriptFile, StreamlitClient, run_script
from verifair.calling.web.streamlit_commands import BUTTONS, Widget, is_echo, option_name
from verifair.frontend.protocol import LoadContext
from verifair.ir.program.domains import Interval
from verifair.ir.program.interface import Interface
from verifair.ir.values.plain import with_parts
from verifair.runtime.errors import VerifairError
from verifair_python.apps import finding
from verifair_python.apps.flask_views import FlaskView
from verifair_python.apps.handlers import Handler
from verifair_python.apps.protocol import Replay
from verifair_python.apps.streamlit_scripts import widgets_of
from verifair_python.apps.unread_hooks import unread_hooks
from verifair_python.black_box import unseen
from verifair_python.codebase.codebase import Codebase
from verifair_python.library.web.request_parts import BODY, QUERY
from verifair_python.loading.locate import Location
from verifair_python.objects.inferred_types import InferredTypes
from verifair_python.signature.reader import SignatureReader
from verifair_python.syntax.code_objects import names_used
from verifair_python.syntax.source import Source

_EXPLORING_RUNS = 40

People = Sequence[Mapping[str, Any]]


class CalledApp(NamedTuple):
    """An app as a function of its inputs.

    `trim` leaves echoes of the secrets out of a replay, given some people. `doubt` says why calls may not
    show what the deployed app does.
    """

    name: str
    function: Callable[..., object]
    contract: Contract
    trim: Callable[[Replay, Sequence[str], People], Replay]
    doubt: str | None
    interface: Interface | None = None


def called_script(
    location: Location, source: Source, context: LoadContext
) -> tuple[CalledApp, ImportedModule]:
    """Return the script with the widgets that show up in runs on random values."""
    module = ImportedModule(Importable(location.path, location.module, "", location.folders, is_script=True))
    script, widgets, draw = ScriptFile(location.path), widgets_of(source, context), random.Random(0)
    span = source.span(source.tree.body[0])
    cached: dict[object, Any] = {}

    def answer(widget: Widget, arguments: Mapping[str, Any]) -> Any:
        leaves = widgets.add(widget, arguments, span)
        if widget.kind in BUTTONS:
            return draw.random() < 0.5
        if widget.kind == "multiselect":
            return [option_name(each) for each in arguments["options"] if draw.random() < 0.5]
        assert leaves[0].domain is not None
        if isinstance(part := leaves[0].domain.parts[0], Interval):
            return draw.choice([min(max(part.sort(each), part.lo), part.hi) for each in (1, 40, 10**6)])
        return draw.choice(leaves[0].domain.listed or [arguments.get("value", "")])

    for _ in range(_EXPLORING_RUNS):
        try:
            module.run(lambda: run_script(script, answer, cached))
        except VerifairError:
            raise
        except Exception as error:
            if not widgets.names:
                message = f"running {source.name}, as --trust allows, raises {type(error).__name__}: {error}"
                raise VerifairError("module-raises", message, "install what it needs") from None

    def trim(run: Replay, secrets: Sequence[str], people: People) -> Replay:
        titles = {
            name: [name, *(each.label for each, own in widgets.names.items() if own == name)]
            for name in secrets
        }

        def without(person: Mapping[str, object]) -> object:
            shown: Any = run(person)
            return [
                each
                for each in shown
                if not any(is_echo(each, titles[name], person[name]) for name in secrets)
            ]

        return _without_heading(without, people)

    shapes: dict[str, Shape] = dict(widgets.leaves)
    client = StreamlitClient(script, widgets.names, widgets.pressed)
    contract = Contract(shapes, 0, (), False, span)
    return CalledApp(source.name, client, contract, trim, unseen.around_script(source)), module


def _without_heading(run: Replay, people: People) -> Replay:
    """Return the replay without the first elements that all these people see.

    A page that lacks them is whole.
    """
    pages: list[Any] = []
    for person in people:
        with contextlib.suppress(Exception):
            pages.append(run(person))
    heading = [
        first
        for first, *_ in itertools.takewhile(
            lambda row: row.count(row[0]) == len(row), zip(*pages, strict=False)
        )
    ]

    def without(person: Mapping[str, object]) -> object:
        shown: Any = run(person)
        return shown[len(heading) :] if shown[: len(heading)] == heading else [("another heading",), *shown]

    return without


def called_handler(
    module: ImportedModule, asked: Location, context: LoadContext, words: Mapping[str, str]
) -> CalledApp | None:
    """Return the route that the target means, or None if the imported modules have none."""
    codebase = Codebase(context)
    handlers = finding.handlers_in(module.modules, codebase)
    if not (handler := finding.pick_handler(handlers, asked.path, asked.function, context.secrets)):
        return None
    inferred = InferredTypes()
    if part := _part_read(handler):
        inferred.called[part] = RecordShape(part, dict, {})
        handler.uses.read_whole.add(part)
    reader = SignatureReader(context.terms, codebase, inferred, context.domains, context.secrets, words)
    own = unseen.with_sources(module.modules)
    handler.unread_app = unread_hooks(handler, own, asked.folders)
    contract = handler.contract(reader, context)[0]
    doubt = unseen.around_handler(handler, own, context.domains)
    trim = functools.partial(_with_echoes_masked, context.outcome or "")
    client = handler.client(module.modules)
    return CalledApp(handler.function.__name__, client, contract, trim, doubt, handler.interface(contract))


def _part_read(handler: Handler) -> str | None:
    """Return the part of the request that holds the inputs, going by the names in the handler's code."""
    names = set(names_used(handler.function.__code__))
    is_flask = isinstance(handler, FlaskView)
    if not is_flask and (handler.route.body_field or not handler.route.dependant.request_param_name):
        return None
    formats = (
        ["json"]
        if names & {"json", "get_json"} and "form" not in names
        else ["form"]
        if names & {"form", "values"}
        else []
    )
    if handler.methods[0] == "GET" or (not formats and names & {"args", "query_params"}):
        return QUERY
    if formats or is_flask:
        handler.uses.formats[next(iter(formats), "json")] = None
        return BODY
    return None


def _with_echoes_masked(outcome: str, run: Replay, secrets: Sequence[str], people: People) -> Replay:
    """Return the replay that masks the fields which repeat a secret for all of these people.

    Calls cannot show that every group gets such a field, so it stays and its presence is compared. One that
    `outcome` may read keeps its value too.
    """
    keys = {key: name for name in secrets if (key := name.rpartition(".")[2]) not in outcome}

    def look(part: Any, person: Mapping[str, Any]) -> Any:
        for key, name in list(keys.items()) if isinstance(part, dict) else ():
            if key in part and not repeats(part[key], person[name]):
                del keys[key]
        return with_parts(part, lambda inner: look(inner, person))

    for person in people:
        with contextlib.suppress(Exception):
            look(run(person), person)
    return lambda person: without_echoes(run(person), {key: person[name] for key, name in keys.items()}, keys)
