"""The examples in docs/triggers.md and docs/parameters.md do what the pages say."""

import re
from pathlib import Path

import yaml

from tests.support.actions import firing_of, item, performer_of
from tocsin.languages.templates import compile_template

DOCS = Path(__file__).parents[2] / "docs"
PARAMETERS = (DOCS / "parameters.md").read_text()
PUSH = {"after": "9f2c1ab77", "commits": [{"id": "a"}] * 2, "pusher": {"name": "ada"}, "repository": {"name": "shop"}}


def first_example(page, **events):
    trigger = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])["spec"]["triggers"][0]
    return performer_of(trigger.pop("template"), **trigger).preview(firing_of(**events))


def test_the_first_trigger_sends_the_order_whole():
    assert first_example((DOCS / "triggers.md").read_text(), order={"body": {"id": 7}}).payload == {"body": {"id": 7}}


def test_the_first_parameters_build_the_payload_and_url_that_are_shown():
    preview = first_example(PARAMETERS, push={"body": PUSH})
    assert preview.payload == yaml.safe_load(re.search(r"this posts `(.*?)`", PARAMETERS)[1])
    assert preview.template["http"]["url"].endswith("/repos/shop")


def test_each_way_of_escaping_gives_what_is_shown():
    firing = firing_of({"v": re.search(r"Appending `(.*?)`", PARAMETERS)[1]})
    shown = dict(re.findall(r"^\| `(segment|path|none)` \| `(.*?)`", PARAMETERS, re.MULTILINE))
    assert len(shown) == 3
    for way, wanted in shown.items():
        parameters = [item("http.url", "v", operation="append", urlEscape=way)]
        preview = performer_of({"http": {"url": "http://h/"}}, parameters=parameters).preview(firing)
        assert preview.template["http"]["url"] == f"http://h/{wanted}"


def test_the_table_of_templates():
    data = {
        "body": PUSH | {"ref": "main", "title": "A B", "day": "2026-03-01"},
        "headers": {"X-Github-Event": ["push"]},
    }
    templates = re.findall(r"^\| [^|]* \| `(.*\{\{.*)` \|$", PARAMETERS, re.MULTILINE)
    outputs = [compile_template(text.replace("\\|", "|"))(data) for text in templates]
    assert outputs == ["main", "push", "dev", "ab", '{"text": "A B"}', "2026-02-28", "a a "]
