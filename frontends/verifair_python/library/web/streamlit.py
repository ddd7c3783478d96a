"""Models of Streamlit's commands. A widget is an input, and what the script displays goes on a list."""

import functools
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

from verifair.calling.guesses import Guess, Relation
from verifair.calling.web import streamlit_commands as commands
from verifair.calling.web.streamlit_client import Command, Container, SessionState, Stop
from verifair.calling.web.streamlit_commands import Widget
from verifair.ir.terms import ops
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import (
    NONE,
    UNBOUND,
    Atom,
    Entry,
    Items,
    NotConstant,
    Value,
    constant,
    is_atom,
    is_same,
    items,
    merge,
    options_of,
    present,
    terms_in,
)
from verifair.runtime.errors import unsupported
from verifair.semantics.machine import Cell
from verifair_python.library.web import encoding
from verifair_python.library.web.serving import doubt, reveal, reveal_values, serving
from verifair_python.objects import iteration, raising, unordered
from verifair_python.objects.called_inputs import called_input
from verifair_python.objects.handlers import TypeHandler, handler_of, handles
from verifair_python.objects.heap import Heap
from verifair_python.objects.inferred_types import InputsRevised
from verifair_python.objects.kinds import ContextManager, Foreign, Function, ModeledMethod, Unmodeled, held
from verifair_python.objects.run import Run
from verifair_python.syntax.bindings import parameters

_PICKED_IN_ANY_ORDER = Guess(
    "picked-in-any-order",
    "the options of a multiselect are picked in their order",
    "the options of a multiselect are picked in any order",
    "pass its list through `sorted`",
    Relation.BESIDE,
    verdicts=("proved",),
)
_WIDGETS = "whether a widget is shown, or how,"
_STATE = "what the script keeps in `session_state` for other pages"
_DOMAIN_ARGUMENTS = ("label", "key", "min_value", "max_value", "step", "index", "accept_new_options")


@dataclass
class Screen:
    """What one run of a script has shown and stored."""

    widgets: Any = None
    shown: Any = None  # the cell with the list of elements
    places: Any = None  # the cell with each element's own number as a container, in the same order
    inside: Any = None  # the cell with the number of the container that `with` has entered
    state: Value = NONE  # `st.session_state`
    # The container around each container, by their numbers. The page is 0 and the sidebar is 1.
    parents: list[Term | None] = field(default_factory=lambda: [None, None])
    slots: set[int] = field(default_factory=set)  # those that hold one element, which the next one replaces
    read: set[object] = field(default_factory=set)  # the keys of the state that no widget had set by then
    # What `cache_resource` shares among all sessions, each with its contents when it was made.
    resources: list[tuple[Value, Value]] = field(default_factory=list)
    kept: list[Value] = field(default_factory=list)  # what the script has put into the state
    widget_places: list[Term] = field(default_factory=list)  # the container of each widget
    of_widgets: set[object] = field(default_factory=set)
    is_shown: dict[Widget, Cell] = field(default_factory=dict)


@dataclass
class _Place(Foreign):
    number: int


@dataclass
class _State(Foreign):
    pass


def _screen(run: Run, name: str) -> Screen:
    serving(run, f"`streamlit.{name}`")
    if (screen := run.state(Screen)).widgets is None:
        raise unsupported(f"`streamlit.{name}` outside a Streamlit script")
    return screen


def _command(name: str, place: Term | None, run: Run, /, *args: Value, **keywords: Value) -> Value:
    if name.startswith("cache_"):
        cache = functools.partial(_cache, name == "cache_resource")
        return cache(run, *args) if args else Atom(ModeledMethod(name, cache))
    screen = _screen(run, name)
    if keywords.keys() & {"on_click", "on_change", "on_select"}:
        raise unsupported("a widget's callback", "test the widget's value in the script instead")
    if name not in ("stop", "rerun", "set_page_config"):
        place = place or screen.inside.value
        _clear_if_slot(run, screen, place)
    if name in commands.WIDGETS:
        screen.widget_places.append(cast(Term, place))
        return _widget(run, screen, name, commands.named_arguments(name, args, keywords))
    if name == "stop":
        run.machine.throw(Stop)
    if name == "rerun":
        run.machine.give_up("`st.rerun` starts another run of the script")
    if name == "file_uploader":
        doubt(run, "no file is uploaded, and the script may decide on what one holds")
    if name in ("file_uploader", "set_page_config"):
        reveal(run, "the style or the heading of a part of the page", *args, *keywords.values())
        return NONE
    if name in commands.LAYOUTS:
        return _layout(run, screen, name, place, [*args, *keywords.values()])
    parts = [*args, *(keywords[key] for key in commands.CONTENT if key in keywords)]
    _reveal_if_varying(run, *(part for key, part in keywords.items() if key not in commands.CONTENT))
    shown = [encoding.encoded(run, part, encoding.SHOWN) for part in parts]
    if name == "progress" and shown:
        _check_progress(run, shown[0])
    own = _new_place(screen, place, is_slot=True)
    element = items(run.terms, tuple, [run.terms.const(name), *shown])
    for cell, value in ((screen.shown, element), (screen.places, run.terms.const(held(own).number))):
        run.machine.write(cell, Items(list, (*cell.value.entries, Entry(run.terms.true, value))))
    if name == "download_button":
        return Atom(Unmodeled())  # whether it is pressed is not an input
    return NONE if name == "write" else own


def changes_a_resource(run: Run, screen: Screen) -> bool:
    """Return whether the run has changed an object that the next person's session gets too."""
    made = [(value, before) for value, before in screen.resources if run.heap.content(value) is not UNBOUND]
    return not all(is_same(run.heap.snapshot(value, as_result=True), before) for value, before in made)


def reveal_the_end(run: Run, screen: Screen) -> None:
    """Record in which container each element is, and what has become of the objects in the state."""
    places = (_container_of(run, screen, entry.value) for entry in screen.places.value.entries)
    reveal_values(run, "where on the page an element is", *places)
    cells = (held(option, Cell) for option in options_of(*screen.kept))
    reveal_values(run, _STATE, *(cell.value for cell in cells if cell))


def _container_of(run: Run, screen: Screen, element: Term) -> Term:
    if element.op is ops.ITE:
        return run.terms.ite(element.args[0], *(_container_of(run, screen, arm) for arm in element.args[1:]))
    return (element.is_const and screen.parents[element.value]) or element


def _is_in(run: Run, screen: Screen, place: Term | None, wanted: Callable[[int], Term]) -> Term:
    """Return the condition that the place, or a container around it, is one of those wanted."""
    if place is None:
        return run.terms.false
    if place.op is ops.ITE:
        return run.terms.ite(place.args[0], *(_is_in(run, screen, arm, wanted) for arm in place.args[1:]))
    if not place.is_const:
        raise unsupported("a container that is picked in this way")
    return run.terms.or_(wanted(place.value), _is_in(run, screen, screen.parents[place.value], wanted))


def _clear_if_slot(run: Run, screen: Screen, place: Any) -> None:
    """Take off the page what a placeholder or an element holds, since something else is put there."""
    terms = run.terms
    if place.is_const and place.value not in screen.slots:
        return

    def is_replaced(number: int) -> Term:
        return terms.eq(place, number) if number in screen.slots else terms.false

    if any(_is_in(run, screen, each, is_replaced) is not terms.false for each in screen.widget_places):
        reveal(run, _WIDGETS, place)
    gone = [_is_in(run, screen, entry.value, is_replaced) for entry in screen.places.value.entries]
    for cell in (screen.shown, screen.places):
        pairs = zip(cell.value.entries, gone, strict=True)
        kept = (each._replace(guard=terms.and_(each.guard, terms.not_(is_gone))) for each, is_gone in pairs)
        run.machine.write(cell, Items(list, present(kept)))


def _check_progress(run: Run, value: Value) -> None:
    def check(option: Value) -> None:
        top = run.heap.lift(1.0 if getattr(option, "sort", int) is float else 100)
        is_valid = run.terms.and_(
            run.compare("<=", run.terms.const(0), option), run.compare("<=", option, top)
        )
        run.machine.give_up_if(run.terms.not_(is_valid), "`st.progress` can get a value that it rejects")

    run.machine.cases(value, check)


def _reveal_if_varying(run: Run, *values: Value) -> None:
    if any(not term.is_const for value in values for term in terms_in(run.heap.snapshot(value))):
        reveal(run, "the style or the heading of a part of the page", *values)


def _new_place(screen: Screen, parent: Term | None, is_slot: bool = False) -> Value:
    number = len(screen.parents)
    screen.parents.append(parent)
    if is_slot:
        screen.slots.add(number)
    return Atom(_Place(number))


def _layout(run: Run, screen: Screen, name: str, place: Term | None, arguments: list[Value]) -> Value:
    _reveal_if_varying(run, *arguments)
    if name in ("expander", "status", "popover", "spinner", "tabs"):  # its heading is a message too
        reveal(run, "the heading of a part of the page")
    if name not in ("columns", "tabs"):
        return _new_place(screen, place, is_slot=name == "empty")
    wanted = arguments[0] if isinstance(arguments[0], Term) else iteration.size(run, arguments[0])
    if not (wanted.is_const and wanted.sort is int and 0 < wanted.value < 100):
        raise unsupported(f"`{name}` whose number depends on a widget")
    return run.heap.new(items(run.terms, list, [_new_place(screen, place) for _ in range(wanted.value)]))


def _cache(is_shared: bool, run: Run, function: Value, /) -> Value:
    """Apply `cache_data` or `cache_resource`. In a new session, a cache gives what its function would."""
    if defined := held(function, Function):
        names = [each.arg for each in parameters(defined.node.args)]
    elif real := held(function, types.FunctionType):
        names = list(real.__code__.co_varnames[: real.__code__.co_argcount])
    else:
        raise unsupported("caching anything but a function")

    def call(run: Run, /, *args: Value, **keywords: Value) -> Value:
        result = run.call(function, args, keywords)
        unhashed = [v for n, v in [*zip(names, args, strict=False), *keywords.items()] if n.startswith("_")]
        # Such a result would come from whoever called first.
        hidden = unhashed if names else [result]
        if any(not term.is_const for value in hidden for term in terms_in(run.heap.snapshot(value))):
            raise unsupported("a cached function that reads a widget other than through a hashed argument")
        if is_shared:
            run.state(Screen).resources.append((result, run.heap.snapshot(result, as_result=True)))
        return result

    return function if run.heap.vetting else Atom(ModeledMethod("a cached function", call))


def _widget(run: Run, screen: Screen, kind: str, given: dict[str, Value]) -> Value:
    terms, widgets = run.terms, screen.widgets
    options = _options(run, given["options"]) if "options" in given else []
    try:
        known = {name: constant(given[name]) for name in _DOMAIN_ARGUMENTS if name in given}
        known |= (
            {"options": [constant(run.heap.snapshot(each)) for each in options]} if "options" in given else {}
        )
    except NotConstant:
        raise unsupported("a widget whose label, options or bounds depend on another widget") from None
    reveal(run, _WIDGETS, *(part for name, part in given.items() if name not in ("options", "format_func")))
    if "format_func" in given:
        reveal(run, "the text of an option", *(run.call(given["format_func"], [each]) for each in options))
    is_disabled = run.truth(given.get("disabled", terms.false))
    if is_disabled is terms.true and kind not in commands.BUTTONS:
        if "value" not in given or "key" in given:
            raise unsupported("a disabled widget with a `key` or without a `value`", "show its value as text")
        return given["value"]
    if "value" in given:
        known["value"] = _initial_value(run, given["value"])
    widget = commands.widget_of(kind, known)
    if kind not in commands.BUTTONS:  # two that look alike share an input, so a run may show only one
        shown = screen.is_shown.setdefault(widget, Cell(terms.false))
        reason = f"two widgets with the label {widget.label!r} can be shown at once; give each a `key`"
        run.machine.give_up_if(run.truth(shown.value), reason)
        run.machine.write(shown, terms.true)
    is_new = widget not in widgets.names
    leaves = widgets.add(widget, known, terms.here[0])
    if is_new:
        run.guesses.called |= {leaf.name: leaf for leaf in leaves}
        raise InputsRevised
    values: list[Any] = [called_input(run, leaf) for leaf in leaves]
    if kind in commands.BUTTONS:
        pressed = values[0] or terms.const(widgets.pressed)
        is_pressed = run.compare("==", pressed, terms.const(widgets.names[widget]))
        value: Value = terms.and_(is_pressed, terms.not_(is_disabled))
    elif kind == "multiselect":
        entries = (Entry(run.truth(on), each) for on, each in zip(values, options, strict=True))
        picked = Items(list, present(entries))
        in_any_order = widgets.guesses.takes_other(_PICKED_IN_ANY_ORDER)
        value = unordered.wrap(run, picked) if in_any_order else run.heap.new(picked)
    else:
        value = values[0]
        for option, real in zip(options, known.get("options", ()), strict=True):
            if not (isinstance(option, Term) or is_atom(option, None)):  # the input has only its name
                is_picked = run.compare("==", values[0], run.heap.lift(commands.option_name(real)))
                value = merge(terms, is_picked, option, value)
    if widget.key is not None:
        run.set_item(screen.state, run.heap.lift(widget.key), value)
        screen.of_widgets.add(widget.key)
    return value


def _options(run: Run, listed: Value) -> list[Value]:
    if (cls := handler_of(listed).class_of(listed)) and hasattr(cls, "tolist"):
        listed = run.call(run.get_attribute(listed, "tolist"))
    entries = iteration.collect(run, listed)
    if not all(entry.guard.is_const for entry in entries):
        raise unsupported("a widget whose options depend on another widget")
    return [entry.value for entry in entries]


def _initial_value(run: Run, value: Value) -> object:
    """Return a widget's first value. One that depends on another widget only tells the type."""
    try:
        return constant(run.heap.snapshot(value))
    except NotConstant:
        if not isinstance(value, Term):
            raise unsupported("a widget whose first value has several types") from None
        return value.sort()


@handles(Command)
class _CommandHandler(TypeHandler):
    def lift(self, heap: Heap, real: Command) -> Value:
        return Atom(ModeledMethod(real.name, functools.partial(_command, real.name, None)))


@handles(Container, _Place)
class _PlaceHandler(TypeHandler):
    def lift(self, heap: Heap, real: object) -> Value:
        return Atom(_Place(1))

    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        command = functools.partial(_command, name, run.terms.const(held(value).number))
        return Atom(ModeledMethod(name, command)) if hasattr(Container(), name) else None

    def context_manager(self, run: Run, value: Value) -> ContextManager:
        inside = _screen(run, "container").inside
        before = inside.value

        def enter() -> Value:
            run.machine.write(inside, run.terms.const(held(value).number))
            return value

        def leave(exception: object) -> Value:
            run.machine.write(inside, before)
            return NONE

        return ContextManager(enter, leave)


def _state(run: Run, key: Value, written: Value | None = None) -> Value:
    """Return the session's state as a dict, and record that this key is read or written."""
    screen = _screen(run, "session_state")
    if not (isinstance(key, Term) and key.is_const):
        raise unsupported("a computed key of `session_state`")
    if written is not None:
        reveal(run, _STATE, written)
        screen.kept.append(written)
    elif key.value not in screen.of_widgets:
        screen.read.add(key.value)
    return screen.state


@handles(SessionState, _State)
class _StateHandler(TypeHandler):
    def lift(self, heap: Heap, real: object) -> Value:
        return Atom(_State())

    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        def method(run: Run, key: Value, /, *default: Value) -> Value:
            return run.call(run.get_attribute(_state(run, key), name), [key, *default])

        if hasattr(dict, name):
            return Atom(ModeledMethod(name, method)) if name in ("get", "setdefault") else None
        read = functools.partial(self.item, run, value, run.terms.const(name))
        return raising.except_for(run, read, KeyError, lambda: run.machine.throw(AttributeError))

    def set_attribute(self, run: Run, value: Value, name: str, new: Value) -> bool:
        return self.set_item(run, value, run.terms.const(name), new)

    def item(self, run: Run, value: Value, key: Value) -> Value:
        return run.get_item(_state(run, key), key)

    def set_item(self, run: Run, value: Value, key: Value, new: Value) -> bool:
        run.set_item(_state(run, key, new), key, new)
        return True

    def contains(self, run: Run, value: Value, wanted: Value) -> Value:
        return run.compare("in", wanted, _state(run, wanted))
