"""Manifests in the docs are valid, and links lead somewhere."""

import re
import textwrap
import tomllib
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


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text().split("\n## Manual\n")[1]
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize(
    "section", (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:], ids=lambda text: text.split("\n")[0]
)
def test_a_recipe_quotes_its_example(section):
    name = re.search(r"\(\.\./examples/([\w-]+)\)", section)[1]
    example = " ".join((ROOT / f"examples/{name}/{name}.yaml").read_text().split())
    quoted = [" ".join(body.split()) for language, body in FENCED.findall(section) if language == "yaml"]
    assert quoted
    assert [text for text in quoted if text not in example] == []


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_the_files_that_a_page_names_exist(page):
    named = re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / page).read_text())
    assert len(named) > 5
    assert [name for name in named if not any((top / name).exists() for top in (ROOT, ROOT / "operator/tocsin"))] == []


def test_the_table_of_layers_is_the_one_that_is_enforced():
    layers = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]["layers"]
    section = (ROOT / "docs/architecture.md").read_text().split("\n## The layers\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    assert [" | ".join(re.findall(r"`(\w+)/`", row)) for row in rows] == layers
