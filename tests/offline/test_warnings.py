"""What `replay` and `test` say of a rule that is wrong, though it runs."""

import json

import pytest

from tests.support.commands import resource, tocsin

SENSOR = """
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata: {name: s}
spec:
  colour: red
  dependencies: [{name: e, eventSourceName: src, eventName: e}]
  rules: [{name: r, from: [e], steps: [{set: {a: data.typo}}, {rolling: {aggregate: {c: count(data.v > 1)}}}]}]
  triggers: [{template: {name: go, conditions: r, log: {}}}]
"""
SUITE = "{manifests: [s.yaml], tests: [{name: t, steps: [{event: e, data: {v: 1}}], expect: [{trigger: go}]}]}"
REPLAY = ["replay", "s.yaml", "--events", "e.jsonl", "--as", "src/e"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in (("s.yaml", SENSOR), ("s.test.yaml", SUITE), ("e.jsonl", '{"v": 1}\n{"v": 2}\n')):
        (tmp_path / name).write_text(text)


@pytest.mark.parametrize("command", [REPLAY, ["test", "."]])
def test_the_warnings_of_validate_are_printed_and_strict_refuses(command):
    result = tocsin(*command)
    assert (result.status, result.err.count("countIf"), result.err.count("unknown field")) == (0, 1, 1)
    assert tocsin(*command, "--strict").status == 1


def test_replay_tells_of_a_field_that_fails():
    said = tocsin(*REPLAY).err
    assert "rule/r/0  skipped (unusable_field): the field a is null: data.typo is missing" in said
    assert "values skipped: 2 unusable_field" in said


def test_only_a_source_that_is_among_the_files_is_checked(tmp_path):
    assert "EventSource" not in tocsin(*REPLAY).err
    source = resource("EventSource", {"calendar": {"other": {"interval": "1m"}}}, "src")
    (tmp_path / "s.yaml").write_text(f"{SENSOR}---\n{json.dumps(source)}")
    assert "EventSource src has no event e" in tocsin(*REPLAY).err
