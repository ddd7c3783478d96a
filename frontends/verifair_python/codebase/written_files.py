"""Finds the files that skipped code may write, so that what they hold now is not taken for a constant.

A script may copy or download its model before it loads it. So any call that is given a file's name counts,
unless it is known only to read. A name that the code computes is a pattern, with a wildcard for each part
that is not known. If nothing is known of it, a call that is known to write may write any file.
"""

import ast
import glob
import os
import pathlib
import types
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from verifair_python.syntax.bindings import name_of

_READING_PREFIXES = ("load", "read", "safe_load", "is")
_READING = {
    *("exists", "getsize", "getmtime", "get_untrusted_types", "basename", "dirname", "Booster", "print"),
    *("debug", "info", "warning", "error", "exception", "critical"),
    *(
        "render_template",
        "TemplateResponse",
        "get_template",
        "send_file",
        "send_from_directory",
        "FileResponse",
    ),
}
_MAKING_A_PATH = {"Path", "abspath", "fspath", "join", "joinpath", "normpath", "realpath", "str"}
_WRITING_METHODS = {"open", "write_bytes", "write_text", "symlink_to", "unlink"}  # of a path
# The calls that are known to write, each with the position of the first argument that can name the file.
_WRITERS = {
    **dict.fromkeys(("copyfile", "copy2", "shutil.copy", "shutil.move", "save_model", "savez", "savetxt"), 0),
    **dict.fromkeys(("to_csv", "to_excel", "to_json", "to_parquet", "to_pickle", "np.save", "numpy.save"), 0),
    **dict.fromkeys(("urlretrieve", "os.rename", "os.replace", "os.symlink", "os.link"), 1),
    **dict.fromkeys(("joblib.dump", "sio.dump", "torch.save", "gdown.download", "wget.download"), 1),
    **dict.fromkeys(("download_file", "download_to_filename"), -1),
}
_NAMING_A_FILE = {"dst", "f", "file", "filename", "fname", "out", "output", "path", "path_or_buf", None}
_WRITING_ANY_FILE = {
    *(
        "copytree",
        "extractall",
        "unpack_archive",
        "download_folder",
        "snapshot_download",
        "download_artifacts",
    ),
    *("os.system", "subprocess.run", "subprocess.call", "check_call", "check_output", "Popen"),
}
_UNKNOWN = "\0"  # stands for any text, and is in no path
_MAX_DEPTH, _MAX_NAMES = 8, 200


def files_written(nodes: Sequence[ast.AST], namespace: Mapping[str, Any]) -> set[str]:
    """Return a pattern, as for `fnmatch`, for the last part of each path that a call may write."""
    names: set[str] = set()
    paths = _Paths(nodes, namespace)
    for call in nodes:
        if not isinstance(call, ast.Call) or _only_reads(call) or name_of(call.func) in _MAKING_A_PATH:
            continue
        given = [*call.args, *call.keywords, *([call.func] if name_of(call.func) in _WRITING_METHODS else [])]
        texts = [text for part in given for text in _texts_in(part, namespace)]
        computed = [text for part in (*call.args, *call.keywords) for text in paths.of(part)]
        if name_of(call.func) != "open" or any(map(_is_writing_mode, [*texts, *computed])):
            names.update(map(os.path.basename, texts))
            names.update(name for name in map(os.path.basename, computed) if any(map(str.isalnum, name)))
            names.update(map(os.path.basename, _destinations(call, paths)))
    return {glob.escape(name).replace(_UNKNOWN, "*") for name in names}


def _destinations(call: ast.Call, paths: "_Paths") -> list[str]:
    """Return the paths that a call writes, if it is known to write any."""
    name, owner = name_of(call.func) or "", getattr(call.func, "value", None)
    spellings = (name, f"{name_of(owner) if owner else ''}.{name}")
    if not _WRITING_ANY_FILE.isdisjoint(spellings):
        return [_UNKNOWN]
    named = [each.value for each in call.keywords if each.arg in _NAMING_A_FILE]
    if name in _WRITING_METHODS:
        has_path = name == "open" and call.args and not all(map(_is_writing_mode, paths.of(call.args[0])))
        given = call.args[:1] if has_path else [owner] if owner else named
    elif (start := next((_WRITERS[each] for each in spellings if each in _WRITERS), None)) is not None:
        given = [*(call.args[:1] if "save" in name and not start else call.args[start:]), *named]
        if not given and start:  # the address says what the file is called
            return [_UNKNOWN]
    else:
        return []
    return [text for part in given for text in paths.of(part)]


class _Paths:
    """Works out the texts that an expression in skipped code may give, or hold if it is a container."""

    def __init__(self, nodes: Sequence[ast.AST], namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self._bound: dict[str, list[ast.AST | None]] = defaultdict(list)  # what the code gives each name
        sources: dict[ast.AST, ast.AST] = {}
        for node in nodes:
            if isinstance(node, ast.Assign):
                sources |= dict.fromkeys(node.targets, node.value)
            elif isinstance(node, ast.For | ast.comprehension):
                sources[node.target] = node.iter
        for node in nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self._bound[node.id].append(sources.get(node))
            elif isinstance(node, ast.arg):
                self._bound[node.arg].append(None)

    def of(self, node: ast.AST | None, depth: int = 0) -> set[str]:
        def inner(*parts: ast.AST | None) -> set[str]:
            return {text for part in parts for text in self.of(part, depth + 1)}

        def joined(*parts: ast.AST) -> set[str]:
            texts = {""}
            for part in parts:
                ends = inner(part) or {_UNKNOWN}
                is_small = len(texts) * len(ends) <= _MAX_NAMES
                texts = {start + end for start in texts for end in ends} if is_small else {_UNKNOWN}
            return texts

        match node if depth < _MAX_DEPTH else None:
            case ast.Constant(value):
                return _held_by(value)
            case ast.Name(name) if name in self._bound:
                before = _held_by(self._namespace.get(name))
                return before | inner(*self._bound[name])
            case ast.Name(name) if name in self._namespace:
                return _held_by(self._namespace[name])
            case ast.Attribute(ast.Name(name), field) if name not in self._bound:
                fields = _fields_of(self._namespace.get(name))
                return _held_by(fields[field]) if field in fields else {_UNKNOWN}
            case ast.Subscript(ast.Name(name) as table) if type(self._namespace.get(name)) in (dict, list):
                return inner(table)
            case ast.JoinedStr(parts):
                return joined(*parts)
            case ast.BinOp(left, ast.Add(), right):
                return joined(left, right)
            case ast.keyword(value=last) | ast.FormattedValue(last, -1, None) | ast.BinOp(_, ast.Div(), last):
                return inner(last)
            case ast.Call(function, [*_, last]) if name_of(function) in _MAKING_A_PATH:
                is_of_a_text = isinstance(getattr(function, "value", None), ast.Constant)
                return {_UNKNOWN} if is_of_a_text else inner(last)
            case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                return inner(*parts)
        return {_UNKNOWN}


def _fields_of(owner: object) -> Mapping[str, object]:
    is_plain = (
        isinstance(owner, type | types.ModuleType) or type(owner).__getattribute__ is object.__getattribute__
    )
    return getattr(owner, "__dict__", {}) if is_plain and not hasattr(type(owner), "__getattr__") else {}


def _held_by(value: Any, depth: int = 0) -> set[str]:
    """Return the texts and paths in a real value. Any other object may stand for an unknown path."""
    if type(value) in (str, type(pathlib.Path())):
        return {str(value)}
    if type(value) in (dict, list, tuple, set) and depth < 2 and len(value) <= _MAX_NAMES:
        parts = [*value, *value.values()] if type(value) is dict else value
        return {text for part in parts for text in _held_by(part, depth + 1)}
    return set() if type(value) in (bool, int, float, type(None)) else {_UNKNOWN}


def _only_reads(call: ast.Call) -> bool:
    name = name_of(call.func) or ""
    return name in _READING or name.startswith(_READING_PREFIXES) or name.endswith(("Error", "Exception"))


def _is_writing_mode(text: str) -> bool:
    return set(text) <= set("rwaxbt+") and not set(text) <= set("rbt")


def _texts_in(node: ast.AST, namespace: Mapping[str, Any]) -> Iterator[str]:
    """Yield the texts and paths in an expression. A call that reads a file does not pass on its name."""
    if isinstance(node, ast.Call) and (_only_reads(node) or name_of(node.func) == "open"):
        return
    value = namespace.get(node.id) if isinstance(node, ast.Name) else getattr(node, "value", None)
    if type(value) in (str, type(pathlib.Path())):
        yield str(value)
    for child in ast.iter_child_nodes(node):
        yield from _texts_in(child, namespace)
