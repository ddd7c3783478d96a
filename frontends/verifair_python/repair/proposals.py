"""Gets from a target to its file, and from the rewrites of that file to candidates with their diffs."""

import difflib
import enum
import functools
import inspect
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import libcst as cst

from verifair.frontend.repairs import Candidate, Edit, RepairTask
from verifair.runtime.errors import VerifairError, unreadable
from verifair_python.loading.locate import locate
from verifair_python.repair.reads import Code, Read, ReadFinder, Scope
from verifair_python.repair.rewriting import rewritten
from verifair_python.repair.search import Search
from verifair_python.repair.values import compared_in, constants_near, values_to_try
from verifair_python.syntax.source import MAX_SOURCE_BYTES

_CONTEXT_LINES = 2


def propose(task: RepairTask) -> Iterator[Candidate]:
    """Yield rewrites of the target's file, or raise an error if the secret is read in another file."""
    path, named = _file_of(task.target)
    if os.path.splitext(task.out)[1].lower() not in (".py", ".pyw"):
        raise VerifairError("bad-option", f"--out {task.out} must end in .py, since {path} is Python source")
    enums = {type(v) for item in task.secrets for v in item.domain.listed if isinstance(v, enum.Enum)}
    code = Code(_parsed(path), {each.__name__: each for each in enums})
    root = _definition(code, path, task)
    member = named or (root.name.value if isinstance(root, cst.FunctionDef) else None)
    wrap = functools.partial(_candidate, path, task.out, code, root, member)
    if task.already_passes:
        yield wrap("copy it, since it passes as it is", code.module.bytes)
        return
    # Finding the reads takes some values of each secret, and the reads then tell which values matter.
    everywhere = [*compared_in(code, root), *sorted(task.program.known_texts)]
    values = {item.name: values_to_try(item.domain, everywhere) for item in task.secrets}
    finder = ReadFinder(code, root, {secret: each for secret, each in values.items() if each})
    reads = finder.reads()
    for item in task.secrets:
        own = [read for read in reads if read.secret == item.name]
        written = [value for read in own for value in constants_near(read, code)]
        if not written or any(isinstance(code.parents[read.node], cst.Arg) for read in own):
            written += everywhere  # what it is compared with may be in another function
        values[item.name] = values_to_try(item.domain, written)
    lines = {span.line for span in task.flow if _is_file(span.file, path)}

    def search(keeps_arrays: bool) -> Search:
        return Search(
            task,
            {secret: each or [None] for secret, each in values.items()},
            lambda plan, for_tuning: rewritten(code, plan, finder.definitions, for_tuning, keeps_arrays),
            wrap,
        )

    is_found = False
    on_path = [read for read in reads if _is_on(lines, read, code)]
    # An `assert` that is not on the secret's path only states its domain.
    every = [
        r for r in reads if r in on_path or not any(isinstance(n, cst.Assert) for n in code.ancestors(r.node))
    ]
    for keeps_arrays in (False, True):  # the plainer edit will do, unless the array is what is returned
        for candidate in () if is_found else search(keeps_arrays).candidates(on_path, every):
            is_found = True
            yield candidate
    if not is_found and (
        foreign := next((span for span in task.flow if not _is_file(span.file, path)), None)
    ):
        message = f"the secret is read in {foreign.file}, and repair edits only the target's own file"
        hint = f"repair the function there, as in `verifair repair {foreign.file}:FUNCTION`"
        raise VerifairError("no-repair", message, hint, foreign)
    if not every:
        message = f"no expression of {path} reads {' or '.join(values)}, so there is nothing to edit"
        hint = "`verifair check` shows how the secret reaches the outcome, as through other inputs"
        raise VerifairError("no-repair", message, hint)


def _file_of(target: Any) -> tuple[str, str | None]:
    """Return the path of the target's file, and the name of its function if the target gives one."""
    if isinstance(target, str | os.PathLike):
        location = locate(os.fspath(target))
        return location.path, location.function
    function = inspect.unwrap(target)
    path = function.__code__.co_filename
    if inspect.ismethod(function) or "<" in function.__qualname__ or not os.path.isfile(path):
        message = f"{function.__name__} is not defined at the top of a file, so there is no file to repair"
        raise VerifairError("unsupported-target", message, 'save it in one, and pass "FILE.py:FUNCTION"')
    return path, function.__qualname__


def _parsed(path: str) -> cst.Module:
    try:
        with open(path, "rb") as file:
            content = file.read()
        module = cst.parse_module(content)
    except OSError as error:
        raise unreadable(path, error) from None
    except cst.ParserSyntaxError as error:
        message = f"LibCST cannot parse line {error.raw_line} of {path}"
        raise VerifairError("unsupported-target", message, "pip install --upgrade libcst") from None
    if module.bytes != content:
        module = module.with_changes(has_trailing_newline=not module.has_trailing_newline)
    if module.bytes != content:
        message = f"{path} cannot be edited without changing its layout elsewhere"
        raise VerifairError("unsupported-target", message, "run a formatter on it first")
    return module


def _is_file(name: str, path: str) -> bool:
    return os.path.realpath(name) == os.path.realpath(path)


def _definition(code: Code, path: str, task: RepairTask) -> Scope:
    """Return the target's function, or the whole module for a script."""
    functions = [node for node in code.scope_of if isinstance(node, cst.FunctionDef)]
    span, name = task.program.span, task.program.name.rpartition(".")[2]
    named = [each for each in functions if each.name.value == name]
    placed = [
        each for each in named if span and _is_file(span.file, path) and code.line(each.name) == span.line
    ]
    return (placed or named)[-1] if named else code.module


def _is_on(lines: set[int], read: Read, code: Code) -> bool:
    """Return whether the statement or the clause of a read has one of the lines."""
    place = code.positions[code.clause_of(read.node)]
    return not lines.isdisjoint(range(place.start.line, place.end.line + 1))


def _candidate(
    path: str,
    out: str,
    code: Code,
    root: Scope,
    member: str | None,
    summary: str,
    content: bytes,
    extent: int = 0,
) -> Candidate:
    module = code.module
    old, new = (re.split(r"\r\n?|\n", text) for text in (module.code, content.decode(module.encoding)))
    blocks = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    edits = tuple(
        Edit(path, start + 1, "\n".join(old[start:end]), "\n".join(new[first:last]))
        for tag, start, end, first, last in blocks
        if tag != "equal"
    )
    sides = (lines[:-1] if lines[-1] == "" else lines for lines in (old, new))
    diff = "\n".join(difflib.unified_diff(*sides, path, out, n=_CONTEXT_LINES, lineterm=""))  # type: ignore
    size = extent * (MAX_SOURCE_BYTES + 1) + len(content)  # of equal edits, the one that leaves less code
    return Candidate(summary, content, member, edits, diff, size, _other_functions(code, root, edits))


def _other_functions(code: Code, root: Scope, edits: Sequence[Edit]) -> tuple[str, ...]:
    """Return the names of the edited functions, apart from the target and those that it defines."""
    lines = {edit.line + step for edit in edits for step in range(edit.old.count("\n") + 1)}
    return tuple(
        scope.name.value
        for scope in sorted(code.nodes, key=code.line)
        if isinstance(scope, cst.FunctionDef)
        and root not in (scope, *code.ancestors(scope))
        and not lines.isdisjoint(range(code.line(scope), code.positions[scope].end.line + 1))
    )
