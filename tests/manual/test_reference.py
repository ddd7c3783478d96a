"""The generated reference is complete and current, and every link in the docs leads somewhere."""

import re
from typing import get_args

import pytest

import reference
import verifair
from support import ROOT
from verifair.ir.program.inputs import DomainSource
from verifair.runtime import codes, error_codes


@pytest.mark.slow
def test_the_generated_pages_are_current():
    stale = [path.name for path, text in reference.pages().items() if path.read_text("utf-8") != text]
    assert not stale, "run `make reference`"


def test_the_api_page_names_all_that_is_public():
    page = (ROOT / "docs/reference/api.md").read_text("utf-8")
    assert [name for name in verifair.__all__ if not re.search(rf"\b{name}\b", page)] == []


def test_members_that_only_python_has_exist():
    for name, members in reference.PYTHON_MEMBERS.items():
        cls = getattr(verifair, name)
        is_error = issubclass(cls, Exception)
        assert set(members) <= set(dir(cls("bad-option", "")) if is_error else reference.member_types(cls))


@pytest.mark.parametrize("module", [codes, error_codes])
def test_every_code_has_a_meaning(module):
    listed = [(name, code) for name, alias in vars(module).items() for code in get_args(alias)]
    described = list(reference.described_codes(module))
    assert [(each.alias, each.code) for each in described] == listed
    assert [each.code for each in described if not each.meaning.endswith(".")] == []


def test_every_error_has_a_fix():
    assert {each.meaning.count(" Fix: ") for each in reference.described_codes(error_codes)} == {1}


def test_the_sources_of_domains_are_those_described():
    assert sorted(each.code for each in DomainSource) == sorted(get_args(codes.DomainSourceCode))


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"])
def test_the_links_of_a_page_outside_the_site(name):
    """MkDocs checks the others."""
    for path, anchor in re.findall(
        r'(?:\]\(|src=")([\w./-]+)(?:#([\w-]+))?', (ROOT / name).read_text("utf-8")
    ):
        assert (ROOT / path).is_file(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", (ROOT / path).read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
