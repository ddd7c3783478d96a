"""Finds the app that serves a target, and the route that the target means."""

from __future__ import annotations

import collections
import inspect
import os
import re
import sys
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from verifair.files.drafts import is_same_file
from verifair.runtime.errors import VerifairError
from verifair_python.codebase.codebase import Codebase
from verifair_python.codebase.finding import is_installed
from verifair_python.loading.locate import Location, locate
from verifair_python.syntax.source import MAX_SOURCE_BYTES, Source

if TYPE_CHECKING:
    from verifair_python.apps.handlers import Handler

_MAKES_AN_APP = re.compile(r"\b(FastAPI|Flask)\(")
_MAKES_A_PART = re.compile(r"\b(APIRouter|Blueprint)\(")
_INCLUDES = re.compile(r"\.(include_router|register_blueprint)\(")
# What may be a hook, or may hand the app to code that adds one.
_HOOKS = re.compile(
    r"middleware|_request\b|dependencies\s*=|_handler|errorhandler|lifespan|on_event|(?<!run)\((app=)?app\b"
)
_DATA = ("state", "config", "extensions", "jinja_env")
_SETTINGS = ("APIRouter", "APIRoute", "Dependant", "Middleware", "Map", "DefaultJSONProvider")
_KINDS = {"fastapi": ("FastAPI", "APIRouter"), "flask": ("Flask", "Blueprint")}

_ONLY_REPLYING = {"jsonify", "redirect", "render_template", "url_for"}


def including_file(location: Location, source: Source) -> Location | None:
    """Return the file that makes the app, if the target's file only makes a router or a blueprint.

    The app's hooks and middleware take part in each request, so it must be read too. It is looked for in the
    target's folder and in those above it, up to the current one or the one that holds its package.
    """
    if _MAKES_AN_APP.search(source.text) or not _MAKES_A_PART.search(source.text):
        return None
    folder, top = os.path.dirname(os.path.abspath(location.path)), os.getcwd()
    folders = [folder]
    while any(
        folders[-1].startswith(os.path.join(root, "")) and folders[-1] != root
        for root in (top, location.folders[0])
    ):
        folders.append(os.path.dirname(folders[-1]))
    texts = {path: text for each in folders for path, text in texts_in(each)}
    apps = [path for path, text in texts.items() if _MAKES_AN_APP.search(text) and _INCLUDES.search(text)]
    stem = re.escape(location.module.rpartition(".")[2])
    apps = [path for path in apps if re.search(rf"\b{stem}\b", texts[path])] or apps
    if not any(_HOOKS.search(texts[path]) for path in apps):
        return None
    if len(apps) > 1:
        listed = " and ".join(map(os.path.relpath, apps))
        hint = f"give the file of the app, as in {os.path.relpath(apps[0])}:{location.function or 'FUNCTION'}"
        raise VerifairError("ambiguous-target", f"{listed} may each serve {source.name}", hint)
    return locate(os.path.relpath(apps[0]))._replace(function=location.function)


def texts_in(folder: str) -> Iterator[tuple[str, str]]:
    """Yield the path and the text of each Python file in the folder, other than tests."""
    for name in sorted(os.listdir(folder)):
        if name.endswith(".py") and not name.startswith(("test_", "conftest")):
            try:
                with open(path := os.path.join(folder, name), encoding="utf-8", errors="replace") as file:
                    yield path, file.read(MAX_SOURCE_BYTES)
            except OSError:
                continue


def _holders(modules: Mapping[str, types.ModuleType]) -> Iterator[tuple[tuple[str, str], Any, str, bool]]:
    """Yield the apps, then the routers and blueprints.

    Each has its place, its framework and whether it is a part.
    """
    for is_part in (False, True):
        kinds = {
            name: getattr(sys.modules[name], each[is_part])
            for name, each in _KINDS.items()
            if name in sys.modules
        }
        for module_name, module in modules.items():
            for name, value in list(vars(module).items()):
                for framework, cls in kinds.items():
                    if issubclass(type(value), cls):
                        yield (module_name, name), value, framework, is_part


def handlers_in(modules: Mapping[str, types.ModuleType], codebase: Codebase) -> list[Handler]:
    """Return one route for each of the user's functions that has any. An app's comes before a router's."""
    found: dict[object, Handler] = {}
    seen: set[int] = set()
    for home, holder, framework, is_part in _holders(modules):
        if id(holder) in seen or (is_part and framework == "flask" and holder._got_registered_once):
            continue
        seen.add(id(holder))
        if framework == "flask":
            from verifair.calling.web.flask_client import flask_app
            from verifair_python.apps.flask_views import FlaskView

            app = flask_app(holder)
            listed: list[Handler] = [
                FlaskView(home, app, rule, is_part, outside=codebase.outside)
                for rule in app.url_map.iter_rules()
            ]
        else:
            from verifair.calling.web.fastapi_client import fastapi_app
            from verifair_python.apps.fastapi_routes import FastAPIRoute, routes_of

            app = fastapi_app(holder)
            listed = [FastAPIRoute(home, app, each, is_part) for each in routes_of(app)]
        for handler in sorted(listed, key=lambda each: each.methods[0] == "GET"):
            function = handler.function
            if isinstance(function, types.FunctionType) and not is_installed(function.__code__.co_filename):
                first = found.setdefault(function, handler)
                if first is not handler and (not is_part or first.app is app):
                    first.other_routes.append(handler)
    return list(found.values())


def check_unchanged(modules: Mapping[str, types.ModuleType], codebase: Codebase) -> None:
    """Raise an error if a skipped statement may have added a hook to an app, a router or a blueprint."""
    for _, holder, _, _ in _holders(modules):
        pending, seen = [holder], set()
        while pending:
            if id(part := pending.pop()) not in seen:
                seen.add(id(part))
                codebase.escapes.check_object(part)
                pending += _settings_in(part)


def _settings_in(part: Any) -> list[object]:
    """Return the containers and framework objects that an app holds. Its data is checked where it is read."""
    if type(part) in (list, dict, collections.defaultdict):
        inside = list(part.values() if isinstance(part, dict) else part)
    else:
        inside = [each for name, each in getattr(part, "__dict__", {}).items() if name not in _DATA]
    return [
        each
        for each in inside
        if type(each) in (list, dict, collections.defaultdict) or type(each).__name__ in _SETTINGS
    ]


def pick_handler(
    handlers: Sequence[Handler], file: str, wanted: str | None, secrets: Sequence[str]
) -> Handler | None:
    """Return the route of the function called `wanted`, or else the only one that seems to take the secrets.

    The routes that the file defines come first. Return None if there is none to choose from.
    """
    named = [each for each in handlers if wanted in (None, each.function.__name__)]
    own = [each for each in named if is_same_file(each.function.__code__.co_filename, file)]
    if own and (wanted or not are_passed_over(own, named, secrets)):
        named = own
    takers = _taking(named, secrets)
    for candidates in (named, takers, [each for each in takers or named if each.methods[0] != "GET"]):
        if len(candidates) == 1:
            return candidates[0]
    if not named:
        return None
    names = [each.function.__name__ for each in takers or named]
    message = f"{os.path.basename(file)} has several routes to choose from: {', '.join(names)}"
    raise VerifairError("ambiguous-target", message, f"name one, as in {os.path.relpath(file)}:{names[0]}")


def are_passed_over(own: Sequence[Handler], handlers: Sequence[Handler], secrets: Sequence[str]) -> bool:
    """Return whether a file's own routes take nothing, like a health check, while another takes the secrets.

    A route that has a parameter or calls a helper could get the secrets without naming them.
    """
    codes = [each.function.__code__ for each in own]
    are_bare = all(not code.co_varnames and {*code.co_names} <= _ONLY_REPLYING for code in codes)
    return are_bare and bool(_taking(handlers, secrets))


def _taking(handlers: Sequence[Handler], secrets: Sequence[str]) -> list[Handler]:
    """Return the routes that seem to take the secrets."""
    words = [secret.rpartition(".")[2] for secret in secrets]
    return [each for each in handlers if all(word in _text_of(each) for word in words)]


def _text_of(handler: Handler) -> str:
    """Return the names and constants of a handler, with its parameters' fields and the lists it names."""
    from verifair_python.apps.fastapi_routes import FastAPIRoute

    function, code = handler.function, handler.function.__code__
    hints = inspect.get_annotations(function).values() if isinstance(handler, FastAPIRoute) else ()
    fields = [list(getattr(hint, "model_fields", ())) for hint in hints if isinstance(hint, type)]
    named = [function.__globals__.get(name) for name in code.co_names]
    listed = [key for each in named if type(each) in (list, tuple, dict) for key in each if type(key) is str]
    return repr([code.co_names, code.co_varnames, code.co_consts, fields, listed])
