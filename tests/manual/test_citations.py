"""Every path and name that the internals cite exists."""

import ast
import functools
import re
import tomllib

import pytest

from support import ROOT

PAGES = [ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs/internals").glob("*.md"))]
SOURCE = [path for folder in ("verifair", "frontends") for path in (ROOT / folder).rglob("*.py")]
TREE = [
    path
    for folder in ("verifair", "frontends", "tests", "docs", "examples", ".ci")
    for path in [ROOT / folder, *(ROOT / folder).rglob("*")]
]
# The tree does not hold these: built, outside the checkout, or invented as an example.
ELSEWHERE = {"site/", "../shared", "SomeDataclass", "libraries/scorecard.py"}
PATH = re.compile(r"([\w./-]+/[\w.-]*|\w+\.py)(?::(\w+))?")
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def cited(page):
    """Return the code spans of a page, and the words of its diagrams that are paths."""
    text = page.read_text("utf-8")
    drawn = [word for kind, block in FENCED.findall(text) if kind == "text" for word in block.split()]
    spans = re.findall(r"`([^`\n]+)`", FENCED.sub("", text))
    return {*spans, *filter(PATH.fullmatch, drawn)} - ELSEWHERE


def paths_ending(ending):
    """A path may be cited by its last parts, as in `prove/check.py`."""
    return [path for path in TREE if path.as_posix().endswith("/" + ending.rstrip("/"))]


def defined_in(path):
    tree = ast.parse(path.read_text("utf-8"))
    assigned = {node.id for top in tree.body for node in getattr(top, "targets", ()) if hasattr(node, "id")}
    return assigned | {node.name for node in tree.body if hasattr(node, "name")}


@functools.cache
def words_of(*paths):
    return {word for path in paths for word in re.findall(r"\w+", path.read_text("utf-8"))}


@each_page
def test_cited_paths_exist(page):
    missing = []
    for found in filter(None, map(PATH.fullmatch, cited(page))):
        paths = paths_ending(found[1])
        if not paths or (found[2] and not any(found[2] in defined_in(path) for path in paths)):
            missing.append(found[0])
    assert missing == []


@each_page
def test_cited_names_exist(page):
    """Each part of a name such as `Subject.secrets` occurs in the source, the tests or the page's code."""
    tests = [path for path in (ROOT / "tests").rglob("*.py") if path.parent.name != "manual"]
    own = "".join(block for kind, block in FENCED.findall(page.read_text("utf-8")) if kind != "text")
    known = words_of(*SOURCE, *tests, ROOT / "Makefile", ROOT / "tests/manual/test_code_blocks.py")
    known = known | set(re.findall(r"\w+", own))
    names = [
        name for name in cited(page) if re.fullmatch(r"[A-Za-z_][\w.]*", name) and not PATH.fullmatch(name)
    ]
    assert [name for name in names if not (set(name.split(".")) <= known or (ROOT / name).exists())] == []


def test_the_table_of_layers_is_the_contract():
    config = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]
    (layers,) = [each["layers"] for each in config["contracts"] if each.get("containers") == ["verifair"]]
    section = (ROOT / "docs/internals/README.md").read_text("utf-8").split("## The core")[1].split("\n## ")[0]
    rows = [re.findall(r"`(\w+)", cell) for cell in re.findall(r"^\| (`.*?) \|", section, re.M)]
    assert rows == [re.findall(r"\w+", layer) for layer in layers if layer != "version"]


def test_the_walk_quotes_the_example():
    (quoted,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/internals/one-check.md").read_text("utf-8"), re.S
    )
    assert quoted in (ROOT / "examples/loan.py").read_text("utf-8")
