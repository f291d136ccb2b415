"""Manifests in the docs are valid, and links lead somewhere."""

import re
import textwrap
from urllib.parse import unquote

import pytest

from tests.support.servers import ROOT
from tocsin.resources.loading.manifests import load

PAGES = sorted(
    [*ROOT.glob("*.md")]
    + [page for name in ("docs", "examples", "charts", "deploy", "benchmarks") for page in (ROOT / name).rglob("*.md")]
)
FENCED = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def manifests():
    for page in PAGES:
        text = page.read_text()
        for block in FENCED.finditer(text):
            body = textwrap.dedent(block[2])
            if block[1] == "yaml" and all(
                re.search(rf"^{name}:", body, re.MULTILINE) for name in ("apiVersion", "kind")
            ):
                line = text.count("\n", 0, block.start()) + 1
                yield pytest.param(body, id=f"{page.relative_to(ROOT)}:{line}")


def anchors(page):
    found = []
    for title in re.findall(r"^#+ +(.*)", FENCED.sub("", page.read_text()), re.MULTILINE):
        found.append(re.sub(r"[^\w-]", "", title.strip().lower().replace(" ", "-")))
    return {slug + (f"-{count}" if (count := found[:index].count(slug)) else "") for index, slug in enumerate(found)}


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text()))
    for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)", prose):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("text", list(manifests()))
def test_a_manifest_in_the_docs_is_valid(text, tmp_path):
    (tmp_path / "block.yaml").write_text(text)
    found = load([str(tmp_path / "block.yaml")], strict=True)
    assert [str(problem) for problem in found.problems if not problem.warning] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert list(broken_links(page)) == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# A `b` c\n[1](#a-b-c) [2](a.md#gone) [3](gone.md) [4](https://example.org/) `[5](code)`")
    assert list(broken_links(page)) == ["a.md#gone", "gone.md"]
