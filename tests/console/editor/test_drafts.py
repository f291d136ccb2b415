"""What a draft hides, which faults it has, and what saving it makes of the file."""

import json
import re

import pytest
import yaml

from tests.support.commands import tocsin
from tests.support.servers import ROOT
from tocsin.console.editor.messages import Brief
from tocsin.console.editor.text.concealing import MARK
from tocsin.console.editor.work.drafts import Drafts
from tocsin.core.errors import TocsinError
from tocsin.resources.loading.manifests import load

# Everything that must not be shown has "hush" in it.
FILE = """\
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: hush-0}
--- # the Sensor
# Pages the on-call.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: pager
  annotations: {note: hush-1}
spec:
  template:
    container:
      env: [{name: KEY, value: hush-2}]
  dependencies:
  - {name: a, eventSourceName: src, eventName: a, filters: {data: [{path: env, type: string, value: [prod]}]}}
  triggers:
  # was https://old.example/hush-3
  - template:
      name: page
      http:
        url: 'https://pager.example/hooks/hush-4?x=1'   # the new one
        headers:
          X-Key: "hush-5"
          # X-Old: hush-6
        header: {X-Misspelt: hush-7}
        payload:
        - {src: {dependencyName: a, value: hush-8}, dest: routing_key}
        - {src: {dependencyName: a, dataKey: env}, dest: env}
  - template:
      name: job
      k8s:
        source:
          resource:
            apiVersion: v1  # inside
            kind: ConfigMap
            metadata: {generateName: made-}
            data:
              script: |
                echo hush-9
  - template: {name: tell, emit: {eventName: told, payloadFrom: a}}  # the token is hush-10
---
# The end.
"""


def drafts_of(file=FILE, name="pager"):
    return Drafts(Brief("default", name, file))


def changed(drafts, change):
    text = drafts.open()["text"]
    value = drafts.check(text, None)["value"]
    change(value["spec"])
    return drafts.check(text, value)


def errors(checked):
    return [(fault.path, fault.message) for fault in checked["faults"] if not fault.warning]


def as_json(file):
    return json.dumps(list(yaml.safe_load_all(file))[1], indent=4) + "\n"


def as_list(file):
    return "# A list.\n" + yaml.safe_dump(
        {"apiVersion": "v1", "kind": "List", "items": list(yaml.safe_load_all(file))[:2]}
    )


def with_alias(file):
    return file.replace('"hush-5"', '&key "hush-5"').replace("value: hush-8", "value: *key")


SPELLINGS = {
    "plain": str,
    "windows": lambda file: "\ufeff" + file.replace("\n", "\r\n"),
    "no last line end": lambda file: file.partition("\n---\n# The end")[0] + "\n---",
    "json": as_json,
    "list": as_list,
    "alias": with_alias,
    "tabs and emoji": lambda file: file.replace("name: pager", "name:\tpager # é🔔").replace("[prod]", "[prod?, é🔔]"),
    "twice": lambda file: file.replace("        url: '", "        url: https://pager.example/hush-11\n        url: '"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_nothing_hidden_is_shown_and_an_edit_changes_one_word_of_the_file(spelling):
    file = SPELLINGS[spelling](FILE)
    drafts = drafts_of(file)
    checked = changed(drafts, lambda spec: spec["dependencies"][0].update(eventName="renamed"))
    assert not errors(checked)
    assert "hush" not in repr([checked, drafts.export(checked["text"])])
    assert drafts.saved(checked["text"]) == re.sub(r'(eventName"?: "?)a\b', r"\1renamed", file)


def test_the_draft_has_the_files_own_comments_and_layout():
    text = drafts_of().open()["text"]
    assert text.startswith("# Pages the on-call.\n")
    assert "value: [prod]" in text
    assert "url: https://pager.example/(MARK)   # the new one" in MARK.sub("(MARK)", text)


def test_hidden_values_follow_their_trigger_and_survive_edits_around_them():
    def change(spec):
        http = spec["triggers"][0]["template"]["http"]
        http["url"] = http["url"].replace("pager.example", "other.example")
        http["headers"] = {"X-Renamed": http["headers"]["X-Key"]}
        spec["triggers"].reverse()

    drafts = drafts_of()
    saved = drafts.saved(changed(drafts, change)["text"] + "# typed in the draft\n")
    _, job, page = (each["template"] for each in list(yaml.safe_load_all(saved))[1]["spec"]["triggers"])
    assert (page["http"]["url"], page["http"]["headers"]) == (
        "https://other.example/hooks/hush-4?x=1",
        {"X-Renamed": "hush-5"},
    )
    assert job["k8s"]["source"]["resource"]["data"] == {"script": "echo hush-9\n"}
    for comment in ("# inside", "# was https://old.example/hush-3", "# the token is hush-10", "# typed in the draft"):
        assert comment in saved


@pytest.mark.parametrize(
    "move",
    [
        lambda spec, mark: spec.update(lateness=mark),
        lambda spec, mark: spec.update(rules=[{"name": "r", "from": ["a"], "steps": [{"set": {"x": f"'{mark}'"}}]}]),
        lambda spec, mark: spec["triggers"][2]["template"].update(
            emit={"eventName": "told", "payload": [{"src": {"dependencyName": "a", "value": mark}, "dest": "x"}]}
        ),
    ],
)
def test_a_hidden_value_cannot_be_moved_to_where_it_would_show(move):
    checked = changed(
        drafts_of(), lambda spec: move(spec, spec["triggers"][0]["template"]["http"]["payload"][0]["src"]["value"])
    )
    assert any("cannot be moved here" in message for _, message in errors(checked))
    assert "hush" not in repr(checked)


def test_an_export_says_what_it_left_out():
    drafts = drafts_of()
    export = drafts.export(drafts.open()["text"])
    places = [each["place"] for each in export["leftOut"]]
    assert len(places) == 10
    assert {"in a comment", "in spec.triggers[0].template.http.headers.X-Key"} <= set(places)
    assert all(f"#   {each['mark']} {each['place']}\n" in export["text"] for each in export["leftOut"])


def test_the_faults_are_those_of_validate(tmp_path):
    def change(spec):
        spec["rules"] = [{"name": "r", "from": ["a"], "steps": [{"where": "data.x >"}, {"alert": {"wen": "true"}}]}]

    drafts = drafts_of()
    checked = changed(drafts, change)
    (file := tmp_path / "draft.yaml").write_text(drafts.concealed.as_written(checked["text"]))
    told = tocsin("validate", file)
    assert len(errors(checked)) >= 1
    assert all(fault.message in told.out + told.err for fault in checked["faults"])
    with pytest.raises(TocsinError, match="the draft has a fault on line"):
        drafts.saved(checked["text"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "kind: Sensor"),
        ("a: [", "not valid YAML"),
        ("kind: Sensor\n---\na: 1", "second document"),
        ("kind: Sensor", "apiVersion"),
    ],
)
def test_text_that_is_no_sensor(text, words):
    checked = drafts_of().check(text, None)
    assert checked["value"] is None
    assert words in errors(checked)[0][1]


def test_a_draft_may_not_take_another_sensors_name():
    drafts = Drafts(Brief("default", others=[("default", "taken"), ("default", "new-sensor")]))
    text = drafts.open()["text"]
    assert not errors(drafts.check(text, None))
    assert errors(drafts.check(text.replace("new-sensor-2", "taken"), None)) == [
        (("metadata", "name"), "another Sensor has this name")
    ]


def test_every_example_opens_without_a_fault_and_is_saved_as_it_was():
    files = [file for file in sorted(ROOT.glob("examples/*/*.yaml")) if "kind: Sensor\n" in file.read_text()]
    assert len(files) > 20
    for file in files:
        for sensor in load([str(file)]).sensors:
            drafts = Drafts(Brief(sensor.identity().namespace, sensor.metadata.name, file.read_text(), is_local=False))
            assert drafts.saved(drafts.open()["text"]) == file.read_text(), file


def test_an_older_draft_keeps_the_hidden_comments_of_a_file_that_has_gained_a_comment():
    older = drafts_of().open()["text"]
    assert drafts_of(FILE.replace("name: pager", "name: pager # new")).saved(older) == FILE


def test_the_mark_of_a_comment_that_is_gone_is_not_saved_in_its_place():
    older = drafts_of().open()["text"]
    with pytest.raises(TocsinError, match="stands for a comment that the file no longer has"):
        drafts_of(FILE.replace("  # the token is hush-10", "")).saved(older)


def with_items(*items, place="payload"):
    if place == "tolerations":
        return FILE.replace("    container:", f"    tolerations: [{', '.join(items)}]\n    container:")
    line = "        - {src: {dependencyName: a, value: hush-8}, dest: routing_key}\n"
    return FILE.replace(line, "".join(f"        {item}\n" for item in items))


@pytest.mark.parametrize(
    ("place", "one", "other"),
    [
        ("tolerations", "{key: a, value: hush-a}", "{key: b, value: hush-b}"),
        ("tolerations", "{key: 'https://a.example/hush-a'}", "{key: 'https://a.example/hush-b'}"),
        (
            "payload",
            "- {src: {dependencyName: a, value: hush-a}, dest: x}",
            "- {src: {dependencyName: a, value: hush-b}, dest: x, operation: append}",
        ),
        ("payload", "# token: hush-a", "# token: hush-b"),
    ],
)
def test_an_older_draft_never_swaps_the_hidden_values_of_items_that_have_no_name(place, one, other):
    before = with_items(one, other, place=place)
    older = drafts_of(before).open()["text"]
    assert "hush" not in older
    assert drafts_of(with_items(other, one, place=place)).saved(older) == before
    with pytest.raises(TocsinError):
        drafts_of(with_items(other, place=place)).saved(older)


def test_an_older_draft_keeps_the_values_of_many_items_whose_order_has_changed():
    items = [f"- {{src: {{dependencyName: a, value: hush-{n}-}}, dest: d{n}}}" for n in range(700)]
    older = drafts_of(with_items(*items)).open()["text"]
    assert drafts_of(with_items(*reversed(items))).saved(older) == with_items(*items)


def test_a_mark_that_goes_by_its_value_tells_nothing_of_it_without_the_consoles_key():
    file = with_items("{key: 'https://a.example/hush-a'}", "{key: 'https://a.example/hush-b'}", place="tolerations")
    here, there = (Drafts(Brief("default", "pager", file, mark_key=key)).open()["text"] for key in ("one", "other"))
    assert len(set(MARK.findall(here)) - set(MARK.findall(there))) == 2
