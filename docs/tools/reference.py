"""Write the pages of `docs/reference` that follow from the code. Run it with `make reference`.

The pages are committed, so that they can be read without building the site. A test fails if one is stale.
"""

import ast
import inspect
import json
import os
import re
import sys
import textwrap
import types
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, NotRequired, get_args, get_origin

import click

import json_keys
import verifair
import verifair.explain
from verifair.cli.commands import root
from verifair.runtime import codes, error_codes

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "docs/reference"

# Members that JSON has no key for, or holds in another form. All others are described in `json_keys`.
PYTHON_MEMBERS = {
    "AuditResult": {
        "checks": "The check of each secret.",
        "selection": "The selection rates.",
        "scoring": "The scoring rates.",
        "recourse": "The cost of recourse.",
        "proxies": "The proxies of each secret.",
        "exhibits": "The [JSON of each part](json.md#auditparts), an alternative's among them.",
    },
    "Estimate": {"exact": "The figure, if it is known exactly."},
    "Outcome": {"raised": "The class of the exception, if the run raised one."},
    "PoisoningResult": {"queries": "The costs of each query, as the fractions `before` and `after`."},
    "VerifairError": {
        "code": "Its [stable code](errors.md).",
        "message": "What is wrong.",
        "file": "The file that it is in, or `None`.",
        "line": "The line that it is on, or `None`.",
        "hint": "What to do about it, or `None`. The terminal and the JSON show this as `help`.",
    },
    "Witness": {"flow": "The lines from the secret to the outcome, each with `file`, `line` and `text`."},
}


def pages() -> dict[Path, str]:
    """Return the text of each generated page, by its path."""
    written = {
        "options.md": ("the commands in verifair/cli", options_page()),
        "json.md": ("docs/tools/json_keys.py", json_page()),
        "errors.md": ("verifair/runtime/error_codes.py", errors_page()),
        "codes.md": ("verifair/runtime/codes.py", codes_page()),
        "api.md": ("the docstrings of verifair.__all__", api_page()),
    }
    notice = "<!-- `make reference` writes this page from {}. Edit the source. -->"
    return {
        REFERENCE / name: "\n\n".join([notice.format(source), *filter(None, blocks)]) + "\n"
        for name, (source, blocks) in written.items()
    }


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"

    header = list(header)
    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


# Options


def commands(group: click.Group, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    """Yield every command that can be run, with its name, such as `poisoning prove`."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def help_as_markdown(text: str) -> str:
    """Put options and quoted examples into code spans, and keep Markdown from reading `*`, `[` and `<`."""
    text = re.sub(r"(?<= )'[^'`]+'(?=[ .,]|$)", r"`\g<0>`", text)
    parts = re.split(r"(`[^`]*`)", text)
    for index in range(0, len(parts), 2):
        escaped = re.sub(r"([*\[])", r"\\\1", parts[index]).replace("<", "&lt;")
        parts[index] = re.sub(r"(?<![\w-])--\w[\w-]*", r"`\g<0>`", escaped)
    return "".join(parts)


def options_page() -> Iterator[str]:
    yield "# Commands and options"
    yield (
        "`verifair COMMAND --help` prints the same, with examples, and `verifair --version` the release.\n"
        "EXPR is a [condition](conditions.md), and SPEC is a [domain](domains.md#with-domain). "
        "An option `--never-worse` is\nthe keyword `never_worse` in [Python](api.md), and the key of that "
        "name in [`pyproject.toml`](../guide/ci.md)."
    )
    for name, command in commands(root):
        context = click.Context(command)
        yield f"## `{name}`"
        yield f"```text\nverifair {name} {' '.join(command.collect_usage_pieces(context))}\n```"
        statuses = []
        text = f"{inspect.cleandoc(command.help or '')}\n\n{command.epilog or ''}"
        for paragraph in text.replace("\b\n", "").split("\n\n"):
            if paragraph.startswith("Exit status"):
                statuses = re.findall(r"^ +(\d+) +(.*)", paragraph, re.M)
            elif not paragraph.startswith("Example"):  # they name files that the reader does not have
                yield help_as_markdown(paragraph)
        options = [each for each in command.params if isinstance(each, click.Option)]
        records = filter(None, (option.get_help_record(context) for option in options))
        yield table(["Option", "Meaning"], ([f"`{flag}`", help_as_markdown(text)] for flag, text in records))
        if statuses:
            yield table(["Exit status", "Meaning"], ([n, help_as_markdown(text)] for n, text in statuses))


# Codes


class DescribedCode(NamedTuple):
    alias: str  # the `Literal` that lists it
    heading: str  # the last plain comment above it
    code: str
    meaning: str


def described_codes(module: types.ModuleType) -> Iterator[DescribedCode]:
    """Yield each code in the module, with the `#:` comments above it or beside it."""
    alias, heading, comments = "", "", []
    for line in inspect.getsource(module).splitlines():
        if found := re.match(r"(\w+) = Literal\[", line):
            alias = found[1]
        elif found := re.match(r" +# (.*)", line):
            heading = found[1]
        elif found := re.match(r" +#: (.*)", line):
            comments.append(found[1])
        elif found := re.match(r' +"([a-z-]+)",(?: +#: (.*))?$', line):
            meaning = " ".join(filter(None, [*comments, found[2]]))
            yield DescribedCode(
                alias, heading, found[1], re.sub(r"docs/[\w/-]+\.md(#[\w-]+)?", link, meaning)
            )
            comments = []


def link(path: re.Match[str]) -> str:
    """Turn a path such as `docs/guide/ci.md` into a link that shows the page's title."""
    page = ROOT / path[0].partition("#")[0]
    title = re.search(r"^# (.*)", page.read_text("utf-8"), re.M)[1]
    return f"[{title}]({Path(os.path.relpath(page, REFERENCE)).as_posix()}{path[1] or ''})"


def errors_page() -> Iterator[str]:
    yield "# Error codes"
    yield (
        "An error exits 2, and is a `VerifairError` in Python. "
        "It names its code and, where there is one, its line."
    )
    yield "```console\n$ verifair check examples/loan.py --secret gendre\nerror[unknown-name]: ...\n```"
    found = list(described_codes(error_codes))
    for heading in dict.fromkeys(each.heading for each in found):
        yield f"## {heading}"
        rows = [
            [f"`{each.code}`", *each.meaning.split(" Fix: ")] for each in found if each.heading == heading
        ]
        yield table(["Code", "Cause", "Fix"], rows)


def codes_page() -> Iterator[str]:
    yield "# Codes of assumptions, warnings and reasons"
    yield (
        "The words of a sentence can change in any release. Its code does not, so a program should read the "
        "code:\n[`note.code`](../guide/library.md#read-the-notes) in Python, or [the key `codes`]"
        "(json.md#codes) in JSON. [Errors](errors.md) have codes of their own."
    )
    headings = {
        "AssumptionCode": ("Assumptions", "What the result takes to be true"),
        "CaveatCode": ("Warnings", "What the reader should know"),
        "ReasonCode": ("Reasons", "Why nothing was decided"),
        "DomainSourceCode": ("Sources of a domain", "Where the domain comes from"),
    }
    found = list(described_codes(codes))
    for alias in dict.fromkeys(each.alias for each in found):
        heading, column = headings[alias]
        yield f"## {heading}"
        yield table(["Code", column], ([f"`{c.code}`", c.meaning] for c in found if c.alias == alias))


# JSON


def described_keys(name: str, inherited: bool = False) -> dict[str, str]:
    """Return the docstring under each key of a class in `json_keys`."""
    node = JSON_CLASSES[name]
    own = {
        key.target.id: text.value.value
        for key, text in zip(node.body, node.body[1:], strict=False)
        if isinstance(key, ast.AnnAssign)
    }
    if inherited:
        for base in json_bases(name):
            own |= described_keys(base, inherited=True)
    return own


def json_bases(name: str) -> list[str]:
    return [base.id for base in JSON_CLASSES[name].bases if base.id in JSON_CLASSES]


JSON_SOURCE = inspect.getsource(json_keys)
JSON_CLASSES = {node.name: node for node in ast.parse(JSON_SOURCE).body if isinstance(node, ast.ClassDef)}


def json_type(hint: Any) -> str:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is NotRequired:
        return f"{json_type(parts[0])}, optional"
    if origin is Literal:
        return ", ".join(sorted(f"`{json.dumps(part)}`" for part in parts))
    if origin in (typing.Union, types.UnionType):
        return " or ".join(map(json_type, parts))
    if origin is list:
        return f"list of {json_type(parts[0])}"
    if origin is dict:
        return "object" if parts[1] is Any else f"map to {json_type(parts[1])}"
    scalars = {
        str: "string",
        int: "integer",
        float: "number",
        bool: "boolean",
        type(None): "null",
        Any: "any",
    }
    return scalars.get(hint) or f"[{hint.__name__}](#{hint.__name__.lower()})"


def json_page() -> Iterator[str]:
    yield "# JSON"
    yield (
        "With `--format json`, standard output is one object, also for an error. In Python, `to_json()` "
        "returns the same.\nA release may add keys, and the ones here stay. In a person's inputs and "
        "outcome, an enum member is written by name,\nNaN and the infinities as strings, and a dataclass as "
        "an object."
    )
    for heading, name in re.findall(r"^(?:# (.*)|class (\w+))", JSON_SOURCE, re.M):
        if heading:
            yield f"## {heading}"
            continue
        yield f"### {name}"
        bases = ", ".join(f"[{base}](#{base.lower()})" for base in json_bases(name))
        yield ast.get_docstring(JSON_CLASSES[name]) + (f" It also has the keys of {bases}." if bases else "")
        hints = typing.get_type_hints(getattr(json_keys, name), include_extras=True)
        rows = ([f"`{key}`", json_type(hints[key]), text] for key, text in described_keys(name).items())
        yield table(["Key", "Type", "Meaning"], rows)


# The API


def python_type(hint: Any) -> str:
    """Write a type as the source does, without the modules that it comes from."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Literal:
        return " | ".join(sorted(map(repr, parts)))  # `typing` caches them in the order first imported
    if origin in (typing.Union, types.UnionType):
        written = (each for part in parts for each in python_type(part).split(" | "))
        is_flat = all(get_origin(part) is Literal for part in parts)  # these may share a value
        return " | ".join(sorted(set(written)) if is_flat else written)
    if origin:
        return f"{origin.__name__}[{', '.join(map(python_type, parts))}]"
    if isinstance(hint, str | typing.ForwardRef):
        return getattr(hint, "__forward_arg__", hint)
    return {type(None): "None", ...: "..."}.get(hint) or hint.__name__


def signature(name: str, function: Any) -> str:
    """Return a block with the parameters and their defaults. Their types would triple its length."""
    full = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in full.parameters.values() if each.name != "self"]
    text = f"{name}{inspect.Signature(bare)}"
    lines = textwrap.wrap(text, 85, subsequent_indent="    ", break_on_hyphens=False)
    if not inspect.isclass(function) and full.return_annotation is not full.empty:
        lines[-1] += f" -> {python_type(full.return_annotation)}"
    return "\n".join(["```text", *lines, "```"])


def docstring(thing: Any) -> str:
    text = inspect.cleandoc(thing.__doc__ or "")
    if text.startswith(f"{thing.__name__}("):  # `dataclass` made it up
        return ""
    paragraphs = [textwrap.dedent(each) for each in text.split("\n\n")]
    return "\n\n".join(f"```pycon\n{each}\n```" if each.startswith(">>>") else each for each in paragraphs)


def member_types(cls: type) -> dict[str, Any]:
    hints: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        hints |= inspect.get_annotations(base)
        for name, member in vars(base).items():
            if getter := getattr(member, "fget", None) or getattr(member, "func", None):
                hints[name] = inspect.get_annotations(getter).get("return", Any)
    return hints


def members(cls: type) -> str:
    """Return a table of the public members: those that JSON has a key for, and `PYTHON_MEMBERS`."""
    name, hints = cls.__name__, member_types(cls)
    meanings = {}
    if name in JSON_CLASSES:
        json_hints = typing.get_type_hints(getattr(json_keys, name))
        for key, text in described_keys(name, inherited=True).items():
            parts = re.findall(r"\[(\w+)\]\((#\w+)\)", json_type(json_hints[key]))
            links = [
                f" See [{part}](json.md{anchor})." for part, anchor in parts if part not in dir(verifair)
            ]
            if key in hints:
                meanings[key] = text + "".join(links)
    meanings |= PYTHON_MEMBERS.get(name, {})
    rows = [
        [f"`{key}`", f"`{python_type(hints[key])}`" if key in hints else "", text]
        for key, text in meanings.items()
    ]
    return table(["Member", "Type", "Meaning"], rows) if rows else ""


def api_page() -> Iterator[str]:
    yield "# Python API"
    yield (
        "The public API is what this page lists, with `verifair.__version__`. Everything else may change. "
        "[Call verifair from\nPython](../guide/library.md) shows it in use, and "
        "[Commands and options](options.md) says what each keyword means."
    )
    public = {name: getattr(verifair, name) for name in verifair.__all__ if not name.startswith("_")}
    yield "## Functions"
    for name, function in public.items():
        if not inspect.isclass(function):
            yield from (f"### `{name}`", signature(f"verifair.{name}", function), docstring(function))
    yield "## Results and errors"
    yield (
        "Results and their parts are frozen dataclasses, which may gain members. A member has the name of "
        "its key in the [JSON](json.md).\nA result prints as its command does, and its `to_json()` returns "
        "the command's JSON as a string.\n[`to_frame()`](../guide/library.md#work-in-a-notebook) returns "
        "one of its tables, and a `RecourseResult` also has\n"
        "[`to_csv()`](../guide/recourse.md#write-a-spreadsheet)."
    )
    for name, cls in public.items():
        if inspect.isclass(cls):
            yield from (f"### `{name}`", docstring(cls), members(cls))
    yield "## `verifair.explain`"
    yield "Use these to [test your own audit](../guide/explain.md#test-your-own-procedure)."
    for name in verifair.explain.__all__:
        thing = getattr(verifair.explain, name)
        yield from (f"### `{name}`", signature(f"verifair.explain.{name}", thing), docstring(thing))
        if inspect.isclass(thing):
            methods = [
                each for key, each in vars(thing).items() if inspect.isfunction(each) and key[0] != "_"
            ]
            for method in methods:
                yield from (signature(f"{name}.{method.__name__}", method), docstring(method))


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
        print(f"wrote {path.relative_to(ROOT)}", file=sys.stderr)
