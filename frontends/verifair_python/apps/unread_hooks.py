"""Looks for code that may take part in a request, and that loading the app's module has not run.

The app that is checked is the one which importing its module builds. The one that is deployed may get more
from a `wsgi.py` that imports it, from the block that starts the server, or from an app around it. That code
is only searched, so a find blocks a proof and a miss is an assumption.
"""

import ast
import contextlib
import itertools
import os
import re
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from verifair.runtime.host import ignored_warnings
from verifair_python.apps.finding import texts_in
from verifair_python.apps.handlers import Handler
from verifair_python.apps.other_users import changing_lines
from verifair_python.codebase.finding import is_installed
from verifair_python.codebase.mentions import is_request_proxy
from verifair_python.loading.loader import Module
from verifair_python.syntax.bindings import name_of

_HOOK = re.compile(
    r"\.((before|after)_(app_)?request|(app_)?errorhandler|register_error_handler|(add_)?middleware"
    r"|(add_)?exception_handler|on_event|add_event_handler)\b(?![.\w]| import)"
    r"|\.(wsgi_app\s*=|dependency_overrides\b)|\.include_router\([^@]*?dependencies\s*="
    r"|\b(FastAPI|APIRouter)\([^@]*?(dependencies|middleware)\s*="
)
_APP_WIDE_HOOK = re.compile(r"\.((before|after)_app_request|app_errorhandler)\b")
_TURNS_ON_DEBUG = re.compile(r"\bdebug('\])? ?=(?! ?False)", re.IGNORECASE)
_NOT_DEPLOYED = ("tests", "test", "site-packages", "node_modules", "__pycache__")
_SERVERS = ("run", "serve", "Config")
_MAX_FOLDERS = 500


def unread_hooks(handler: Handler, read: Mapping[str, Module], folders: Sequence[str]) -> str:
    """Return a sentence about such code, or an empty one if none is found."""
    own = {name: each for name, each in read.items() if not is_installed(each.source.path)}
    found = itertools.chain(
        _around_the_app(handler.app, own), _in_main_blocks(own), _in_other_files(handler, own, folders)
    )
    return next(found, "")


def starts_in_debug_mode(read: Mapping[str, Module]) -> bool:
    """Return whether a main block may turn debug mode on, as `app.run(debug=True)` does."""
    blocks = (block for module in read.values() for block in _main_blocks(module))
    return any(_TURNS_ON_DEBUG.search(ast.unparse(block)) for block in blocks)


def _main_blocks(module: Module) -> Iterator[ast.If]:
    for block in module.source.tree.body:
        if isinstance(block, ast.If) and ast.unparse(block.test) == "__name__ == '__main__'":
            yield block


def _around_the_app(app: Any, modules: Mapping[str, Module]) -> Iterator[str]:
    for module in modules.values():
        for name, value in module.namespace.items():
            if callable(value) and not (_is_app(value) or isinstance(value, type) or is_request_proxy(value)):
                is_around = any(part is app for part in getattr(value, "__dict__", {}).values())
            else:
                is_around = _is_app(value) and _has_middleware_around(value, app)
            if is_around:
                yield f"`{name}` in {module.source.name} serves the app, and may change its replies"


def _is_app(value: object) -> bool:
    return type(value).__name__ in ("FastAPI", "Flask", "APIRouter", "Blueprint")


def _has_middleware_around(outer: Any, app: Any, has_any: bool = False) -> bool:
    has_any = has_any or bool(getattr(outer, "user_middleware", None))
    mounted = [route.app for route in getattr(outer, "routes", ()) if type(route).__name__ == "Mount"]
    return any(has_any if each is app else _has_middleware_around(each, app, has_any) for each in mounted)


def _in_main_blocks(modules: Mapping[str, Module]) -> Iterator[str]:
    for module in modules.values():
        for block in _main_blocks(module):
            nodes = [node for statement in block.body for node in ast.walk(statement)]
            if any(isinstance(node, ast.Call) and name_of(node.func) in _SERVERS for node in nodes):
                for node in (node for node in nodes if _sets_up(node, module.namespace)):
                    place = f"{module.source.name}:{getattr(node, 'lineno', block.lineno)}"
                    yield f"{place} changes the app only when it is run as a script; move it to the top level"


def _sets_up(node: ast.AST, namespace: Mapping[str, object]) -> bool:
    """Return whether the code may add a hook, hand the app on, or change a setting."""
    match node:
        case ast.Name(name, ast.Store()):
            return name in namespace
        case ast.Attribute(owner, ctx=ast.Store()) | ast.Subscript(owner, ctx=ast.Store()):
            is_harmless = re.search(r"debug|secret_key|reload", ast.unparse(node), re.IGNORECASE)
            return not is_harmless and re.split(r"\W", ast.unparse(owner))[0] in namespace
        case ast.Attribute(ast.Attribute(attr="config"), method):
            return method != "get"
        case ast.Attribute(owner, method) if _is_app(namespace.get(ast.unparse(owner))):
            return bool(_HOOK.match(f".{method}")) or method in ("include_router", "register_blueprint")
        case ast.Call(function, args, keywords) if name_of(function) not in (*_SERVERS, "CORS"):
            given = (*args, *(keyword.value for keyword in keywords))
            return any(isinstance(each, ast.Name) and _is_app(namespace.get(each.id)) for each in given)
    return False


def _in_other_files(handler: Handler, modules: Mapping[str, Module], folders: Sequence[str]) -> Iterator[str]:
    """Yield each unread file that has a hook and imports a module which holds an app or a router."""
    holders = [name for name, each in modules.items() if any(map(_is_app, each.namespace.values()))]
    stems = "|".join(re.escape(name.rpartition(".")[2]) for name in holders)
    imports = re.compile(rf"^\s*(from|import)\s[^\n(]*(\([^)]*)?\b({stems})\b", re.MULTILINE)
    known = {os.path.realpath(each.source.path) for each in modules.values()}
    texts = {
        path: text
        for folder in dict.fromkeys(each for root in folders for each in _folders_under(root))
        for path, text in texts_in(folder)
        if os.path.realpath(path) not in known
    }
    advice = (
        "is not imported by the app;"
        f" name the file that the server loads, as in FILE:{handler.function.__name__}"
    )
    for path, text in texts.items():
        is_hook = _HOOK.search(text) and imports.search(text) and not _has_its_own_app(text)
        if is_hook or (handler.is_alone and _APP_WIDE_HOOK.search(text)):
            yield f"{os.path.relpath(path)} may put a hook before the handler, and {advice}"
    apps = {
        name.rpartition(".")[2]: {key for key, value in each.namespace.items() if _gives_an_app(value)}
        for name, each in modules.items()
    }
    for path, line in changing_lines(_parsed(texts, apps), apps):
        yield f"{os.path.relpath(path)}:{line} may change the app, and {advice}"


def _gives_an_app(value: object) -> bool:
    names = value.__code__.co_names if isinstance(value, types.FunctionType) else (type(value).__name__,)
    return not {"FastAPI", "Flask"}.isdisjoint(names)


def _parsed(texts: Mapping[str, str], apps: Mapping[str, set[str]]) -> dict[str, ast.Module]:
    """Return the trees of the files, if any of them mentions a module that has an app."""
    stems, trees = [stem for stem, names in apps.items() if names], {}
    if any(stem in text for text in texts.values() for stem in stems):
        for path, text in texts.items():
            with contextlib.suppress(SyntaxError, ValueError, RecursionError), ignored_warnings():
                trees[path] = ast.parse(text.lstrip("\ufeff"))
    return trees


def _has_its_own_app(text: str) -> bool:
    """Return whether the file makes an app that serves nothing of another file's."""
    makes = re.search(r"\b(FastAPI|Flask)\(", text)
    return bool(makes) and not re.search(r"include_router|register_blueprint|mount\(|Dispatcher", text)


def _folders_under(root: str) -> Iterator[str]:
    for folder, inner, _ in itertools.islice(os.walk(root), _MAX_FOLDERS):
        inner[:] = sorted(
            name
            for name in inner
            if name.isidentifier()
            and name not in _NOT_DEPLOYED
            and not os.path.exists(os.path.join(folder, name, "pyvenv.cfg"))
        )
        yield folder
