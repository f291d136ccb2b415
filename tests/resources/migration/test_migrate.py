import json
import re
import textwrap

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from tocsin.cli.main import build
from tocsin.resources.migration.edits import Edit
from tocsin.resources.migration.migrate import migrate

OLD = """\
# Deploys on push.
apiVersion: v1
kind: ConfigMap
metadata: {name: notes}
data: {text: "apiVersion: argoproj.io/v1alpha1"}
---
apiVersion: 'argoproj.io/v1alpha1'   # naïve ✓
kind: Sensor
metadata:
    name: deploy
spec:
    dependencies:
    - gatewayName: old
      name: push
      eventSourceName: hooks
      eventName: push
      filters:
          data:
          - {path: body.env, type: string, comparator: "!=", value: [dev, test]}

    triggers:
    - template:
          name: run
          atLeastOnce: true  # keep order
          k8s:
              group: argoproj.io
              resource: workflows
              source:
                  resource:
                      apiVersion: argoproj.io/v1alpha1
                      kind: Workflow
                      metadata: {generateName: run-}
    # The second one.
    - template:
          name: call
          http: {serverURL: "http://deployer.example/"}
"""
NEW = (
    OLD.replace("'argoproj.io/v1alpha1'", "'tocsin.dev/v1alpha1'")
    .replace("- gatewayName: old\n      name", "- name")
    .replace("          atLeastOnce: true  # keep order\n", "")
    .replace("    # The second", "      atLeastOnce: true  # keep order\n    # The second")
    .replace("              group: argoproj.io\n              resource: workflows\n", "")
    .replace("serverURL", "url")
)
DEPENDENCY = {"name": "a", "eventSourceName": "hooks", "eventName": "push"}
LOG = {"template": {"name": "log", "log": {}}}


def tocsin(*arguments, **options):
    return CliRunner().invoke(build(("migrate", "validate")), list(map(str, arguments)), **options)


def sensor(dependency=(), trigger=LOG, **more):
    spec = {"dependencies": [DEPENDENCY | dict(dependency)], "triggers": [trigger], **more}
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": "Sensor", "metadata": {"name": "s"}, "spec": spec}


def remarks(document, kind):
    return [str(remark) for remark in migrate(yaml.safe_dump(document), "f").remarks if remark.kind == kind]


@pytest.fixture
def file(tmp_path):
    (tmp_path / "sensor.yaml").write_text(OLD, encoding="utf-8")
    return tmp_path / "sensor.yaml"


def test_prints_the_new_text_and_leaves_the_file(file):
    result = tocsin("migrate", file)
    assert (result.exit_code, result.stdout) == (0, NEW)
    assert file.read_text(encoding="utf-8") == OLD
    assert f"{file}:7: changed: apiVersion: Sensor deploy is now tocsin.dev/v1alpha1" in result.stderr
    assert f"{file}:19: differs: spec.dependencies[0].filters.data[0]: != with several values" in result.stderr
    assert f"{file}:24: changed: spec.triggers[0].template.atLeastOnce: moved" in result.stderr


def test_writes_in_place_once(file):
    file.chmod(0o640)
    result = tocsin("migrate", "--write", file.parent)
    assert (result.exit_code, result.stdout, file.read_text(encoding="utf-8")) == (0, "", NEW)
    assert tocsin("validate", "--strict", file).exit_code == 0
    written = file.stat()
    assert written.st_mode & 0o777 == 0o640
    assert "no Argo Events resources" in tocsin("migrate", "--write", file).stderr
    assert file.stat().st_ino == written.st_ino
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    "resave",
    [lambda text: text.replace("\n", "\r\n"), str.rstrip, lambda text: f"---\n{text}---\n# end\n"],
    ids=["crlf", "no last newline", "separators"],
)
def test_layout_is_kept(resave):
    assert tocsin("migrate", "-", input=b"\xef\xbb\xbf" + resave(OLD).encode()).stdout_bytes == resave(NEW).encode()


def test_lone_carriage_returns_become_line_feeds():
    assert migrate(OLD.replace("\n", "\r"), "f").text == NEW


def test_a_resource_that_cannot_be_edited_is_never_passed_over():
    text = json.dumps(sensor()) * 2
    migration = migrate(text, "f")
    assert migration.text == text
    assert ["by hand" in remark.message for remark in migration.remarks] == [True, True]


def test_several_files_make_one_stream(file):
    (file.parent / "a.yaml").write_text(yaml.safe_dump(sensor()).rstrip())
    kinds = [document["kind"] for document in yaml.safe_load_all(tocsin("migrate", file.parent).stdout)]
    assert kinds == ["Sensor", "ConfigMap", "Sensor"]


@pytest.mark.parametrize("indent", [None, "\t"])
def test_a_json_list_from_a_cluster(indent):
    old = sensor(trigger={"template": {"name": "log", "atLeastOnce": True, "log": {}}}) | {"status": {"conditions": []}}
    new = sensor(trigger=LOG | {"atLeastOnce": True}) | {"apiVersion": "tocsin.dev/v1alpha1"}
    text = migrate(json.dumps({"apiVersion": "v1", "kind": "List", "items": [old, old]}, indent=indent), "f").text
    assert json.loads(text)["items"] == [new, new]


def test_what_is_not_supported_is_named_and_fails(file):
    file.write_text(yaml.safe_dump(sensor(trigger={"template": {"name": "p", "pulsar": {"topic": "t"}}})))
    result = tocsin("migrate", file)
    assert result.exit_code == 1
    assert re.search(r":\d+: error: spec.triggers\[0\].template.pulsar: .*not supported yet", result.stderr)


def test_a_filters_old_name_is_removed():
    assert (
        "filters.name: removed" in remarks(sensor({"filters": {"name": "old", "script": "return true"}}), "changed")[1]
    )


def test_a_slip_is_kept_and_shown():
    document = sensor({"filterz": {}})
    assert "filterz" in migrate(yaml.safe_dump(document), "f").text
    assert "did you mean filters?" in remarks(document, "warning")[0]


def test_an_edit_that_would_break_an_alias_is_not_made():
    text = textwrap.dedent("""\
        apiVersion: argoproj.io/v1alpha1
        kind: Sensor
        metadata: {name: s}
        spec:
          dependencies: [{gatewayName: &source hooks, name: a, eventSourceName: *source, eventName: push}]
          triggers: [{template: {name: log, log: {}}}]
    """)
    migration = migrate(text, "f")
    assert migration.text == text.replace("argoproj.io", "tocsin.dev")
    assert any("gatewayName: unknown field" in str(remark) for remark in migration.remarks)


@pytest.mark.parametrize(
    ("content", "message"), [(OLD.encode() + b"---\na: [x\n", "YAML"), (OLD.encode("utf-16"), "UTF-8")]
)
def test_a_file_that_cannot_be_read_is_left_alone(file, content, message):
    file.write_bytes(content)
    result = tocsin("migrate", "--write", file)
    assert (result.exit_code, file.read_bytes()) == (1, content)
    assert message in result.stderr


def test_wrong_usage_and_a_missing_file(tmp_path):
    assert tocsin("migrate", "--write", "-").exit_code == 2
    result = tocsin("migrate", tmp_path / "nope.yaml")
    assert result.exit_code == 1
    assert "No such file" in result.stderr


def number_filter(comparator):
    return {"filters": {"data": [{"path": "n", "type": "number", "comparator": comparator, "value": ["5"]}]}}


def http(**more):
    return {"template": {"name": "call", "http": {"url": "http://a.example/"}}, **more}


def git_host(kind, **fields):
    entry = {"webhook": {"url": "https://hooks.example"}, **fields}
    return sensor() | {"kind": "EventSource", "spec": {kind: {"push": entry}}}


def limited(unit):
    return sensor(trigger=http(rateLimit={"requestsPerUnit": 1, "unit": unit}))


TOKEN = {"name": "git", "key": "token"}


@pytest.mark.parametrize(
    ("words", "affected", "unaffected"),
    [
        ("not a number", sensor(number_filter("<")), sensor(number_filter(">"))),
        ("other than 2xx", sensor(trigger=http()), sensor(trigger=http(policy={"status": {"allow": [200]}}))),
        (
            "retryStrategy now",
            sensor(trigger=http(retryStrategy={})),
            sensor(trigger=http(retryStrategy={}, atLeastOnce=True)),
        ),
        ("now repeated", sensor(), sensor(trigger=LOG | {"atLeastOnce": False})),
        ("unit now counts", limited("minute"), limited("Minute")),
        ("active now", git_host("github", apiToken=TOKEN), git_host("github", apiToken=TOKEN, active=False)),
        ("enableSSLVerification now", git_host("gitlab", accessToken=TOKEN), git_host("gitlab")),
        ("now halts", sensor(errorOnFailedRound=True), sensor(errorOnFailedRound=False)),
    ],
)
def test_a_difference_is_told_only_where_it_applies(words, affected, unaffected):
    assert any(words in line for line in remarks(affected, "differs"))
    assert not any(words in line for line in remarks(unaffected, "differs"))


values = st.recursive(
    st.none() | st.integers() | st.text("aé:#\n ,", max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=5,
)


@given(
    st.dictionaries(st.sampled_from("abc"), values),
    values,
    st.sampled_from([None, ("list", 0, "inner", "y"), ("list", 0, "x")]),
    st.fixed_dictionaries({"default_flow_style": st.sampled_from([True, False, None]), "sort_keys": st.booleans()}),
)
def test_an_edit_to_the_text_is_the_same_edit_to_the_value(others, value, to, style):
    document = {"list": [{"inner": {"x": value, **others}, "last": 1}], "more": 2}
    document = json.loads(json.dumps(document))  # Shared parts would be written as aliases.
    edit = Edit(("list", 0, "inner", "x"), "", to=to)
    assert yaml.safe_load(edit.on_text(yaml.safe_dump(document, allow_unicode=True, **style))) == edit.on_value(
        document
    )


URLS = """\
apiVersion: argoproj.io/v1alpha1
kind: Sensor
metadata: {name: s}
spec:
  dependencies: [{name: a, eventSourceName: hooks, eventName: push}]
  triggers:
    - parameters:
        - {dest: http.url, operation: append, src: {dependencyName: a, dataKey: body.repo}}
        - {dest: http.url, operation: append, src: {dependencyName: a, value: /fixed}}
        - {dest: http.url, operation: append, src: {dependencyName: a, dataKey: body.q, urlEscape: none}}
      template:
        name: t
        http:
          url: http://git.example/
          payload: [{dest: url, src: {dependencyName: a, dataKey: body.repo}}]
          parameters:
            - dest: url
              operation: append
              src:
                dataTemplate: "/{{ .Input.body.sha }}"
                dependencyName: a  # the push
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_events_text_in_a_url_keeps_its_slashes_and_the_report_says_so(line_end):
    migration = migrate(URLS.replace("\n", line_end), "f")
    wanted = URLS.replace("argoproj.io", "tocsin.dev").replace(
        "a, dataKey: body.repo", "a, urlEscape: path, dataKey: body.repo", 1
    )
    assert migration.text == f"{wanted}                urlEscape: path\n".replace("\n", line_end)
    assert [(found.line, found.kind) for found in migration.remarks if "URL" in found.message] == [
        (8, "changed"),
        (19, "changed"),
    ]


def test_a_url_in_json_is_edited_too_and_one_behind_an_anchor_is_only_told():
    migrated = json.loads(migrate(json.dumps(yaml.safe_load(URLS), indent=2), "f").text)
    assert migrated["spec"]["triggers"][0]["parameters"][0]["src"]["urlEscape"] == "path"
    shared = URLS.replace("src: {dependencyName: a, dataKey: body.repo}}]", "src: *repo}]").replace(
        "src: {", "src: &repo {", 1
    )
    assert [found.kind for found in migrate(shared, "f").remarks if "URL" in found.message] == ["differs", "changed"]
