"""Finds the syntax of a code object, and makes sure that it is what the code was compiled from.

A file may have been edited since it was imported, and a proof about the new text would say nothing of the
running function. So the text is compiled again, and must give an equal code object.
"""

import __future__

import ast
import inspect
import linecache
import os
import types
from collections import defaultdict
from typing import Any

from verifair.files.drafts import is_file
from verifair.runtime.errors import Span, VerifairError
from verifair_python.codebase.finding import is_installed
from verifair_python.codebase.trusted import LIBRARIES
from verifair_python.syntax.bindings import FunctionNode
from verifair_python.syntax.code_objects import nested_code
from verifair_python.syntax.source import Source, read_source

POSTPONED_ANNOTATIONS = __future__.annotations.compiler_flag
_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")


class CodeIndex:
    """Maps code objects to their definitions in the source."""

    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}
        self._compiled: dict[str, set[types.CodeType]] = defaultdict(set)
        self._tried: set[tuple[str, int]] = set()
        self._nodes: dict[Source, dict[tuple[str, int], list[FunctionNode]]] = {}

    def add(self, source: Source, code: types.CodeType) -> None:
        """Record that the code, and all code nested in it, was compiled from the source."""
        self._sources[source.path] = source
        self._compiled[source.path].update(nested_code(code))

    def has(self, code: types.CodeType) -> bool:
        return code in self._compiled[code.co_filename]

    def find(self, code: types.CodeType, module_globals: dict[str, Any]) -> tuple[Source, FunctionNode]:
        """Return the source and the definition of a function's code, or raise an error if they differ."""
        if not self.has(code):
            self._compile_again(code, module_globals)
        source = self._sources[code.co_filename]
        nodes = self._definitions(source).get((code.co_name, code.co_firstlineno), [])
        if len(nodes) > 1:  # only lambdas can share a line
            nodes = _lambdas_around(code, nodes)
        if len(nodes) != 1 or not self.has(code):
            line = min(code.co_firstlineno, len(source.lines))
            span = Span(source.name, line, 0, 0, source.lines[line - 1])
            if self.has(code):
                hint = "put each on its own line, or use `def`"
                raise VerifairError("no-source", "cannot tell the lambdas on this line apart", hint, span)
            message = f"the source of `{code.co_qualname}` is not what the running code was compiled from"
            raise VerifairError(
                "source-changed", message, "reload the module, and run Python without -O", span
            )
        return source, nodes[0]

    def _compile_again(self, code: types.CodeType, module_globals: dict[str, Any]) -> None:
        """Compile the code's file in each way that Python, pytest or a notebook may have, and record it."""
        path, flags = code.co_filename, code.co_flags & POSTPONED_ANNOTATIONS
        if (path, flags) in self._tried:
            return
        source = self._sources[path] = self._sources.get(path) or _source_of(code, module_globals)
        self._tried.add((path, flags))
        with source.compiling():
            self.add(source, compile(source.text, path, "exec", flags, dont_inherit=True, optimize=0))
            if "@pytest_ar" in module_globals:
                # pytest compiles a test module with its asserts rewritten, which keeps what they do.
                from _pytest.assertion.rewrite import rewrite_asserts

                tree = ast.parse(source.text)
                config = getattr(module_globals.get("__loader__"), "config", None)
                rewrite_asserts(tree, source.text.encode(), path, config)
                self.add(source, compile(tree, path, "exec", flags, dont_inherit=True, optimize=0))
            if not self.has(code):  # a notebook compiles each statement of a cell on its own
                for statement in source.tree.body:
                    alone = ast.Module([statement], [])
                    self.add(source, compile(alone, path, "exec", flags, dont_inherit=True, optimize=0))

    def _definitions(self, source: Source) -> dict[tuple[str, int], list[FunctionNode]]:
        if source not in self._nodes:
            found = self._nodes[source] = defaultdict(list)
            for node in ast.walk(source.tree):
                if isinstance(node, ast.Lambda):
                    found["<lambda>", node.lineno].append(node)
                elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                    found[node.name, min(part.lineno for part in (node, *node.decorator_list))].append(node)
        return self._nodes[source]


def is_library(function: types.FunctionType) -> bool:
    """Return whether the function is in the standard library, or in another that is modeled and not read."""
    path, package = function.__code__.co_filename, str(function.__globals__.get("__name__")).partition(".")[0]
    if package in ("verifair", "verifair_python") or (package in LIBRARIES and is_installed(path)):
        return True
    return path.startswith("<frozen") or (path.startswith(_STANDARD_LIBRARY) and not is_installed(path))


def _source_of(code: types.CodeType, module_globals: dict[str, Any]) -> Source:
    if is_file(code.co_filename):
        return read_source(code.co_filename)
    if lines := linecache.getlines(code.co_filename, module_globals):
        return Source(code.co_filename, "".join(lines))
    raise VerifairError("no-source", f"`{code.co_qualname}` has no source to read", "define it in a file")


def _lambdas_around(code: types.CodeType, nodes: list[FunctionNode]) -> list[FunctionNode]:
    """Return the innermost of several lambdas on one line whose body holds all the code's instructions."""
    places: list[Any] = [place for place in code.co_positions() if None not in place and any(place[2:])]

    def holds(body: Any) -> bool:
        first, last = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
        return all(first <= (top, start) and (bottom, end) <= last for top, bottom, start, end in places)

    around = (node for node in nodes if places and holds(node.body))
    return sorted(around, key=lambda node: node.col_offset)[-1:]


def names_used(function: Any) -> set[str]:
    """Return the names and texts in a function, and in the functions of the project that it may call."""
    names: set[str] = set()
    reached = [inspect.unwrap(function)]
    for each in reached:
        if not isinstance(each, types.FunctionType) or is_library(each):
            continue
        codes = [each.__code__]
        for code in codes:
            codes += (part for part in code.co_consts if isinstance(part, types.CodeType))
            names |= {*code.co_names, *(part for part in code.co_consts if isinstance(part, str))}
            called = (each.__globals__.get(name) for name in code.co_names)
            reached += [one for one in called if isinstance(one, types.FunctionType) and one not in reached]
    return names
