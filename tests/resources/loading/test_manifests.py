import json
import subprocess
import sys

import pytest
import yaml

from tests.support.commands import dependency, resource, sensor, tocsin
from tocsin.core.errors import MissingReference
from tocsin.core.spec import ConfigMapRef, SecretRef
from tocsin.resources.loading.manifests import load

SENSOR = """\
apiVersion: argoproj.io/v1alpha1
kind: Sensor
metadata:
  name: night
spec:
  dependencies:
    - name: a
      eventSourceName: src
      eventName: a
      filters:
        time: {start: 22:00:00, stop: 06:00:00}
  triggers:
    - template:
        name: go
        log: {}
"""
SOURCE = resource(
    "EventSource",
    {"webhook": {"a": {"port": "12000", "endpoint": "/a", "authSecret": {"name": "hook", "key": "token"}}}},
    "src",
)


def stored(kind, name="hook", namespace=None, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


@pytest.fixture
def write(tmp_path):
    def write(*documents, name="m.yaml"):
        (tmp_path / name).write_text("---\n".join(d if isinstance(d, str) else yaml.safe_dump(d) for d in documents))
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize(
    "saved",
    [
        SENSOR.replace("\n", "\r\n"),
        "\ufeff" + SENSOR,
        f"# A title\n---\n---\n{SENSOR}...\n---\n",
        f"apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: a, name: b}}\n---\n{SENSOR}",
        "apiVersion: v1\nkind: List\nitems:\n- " + SENSOR.replace("\n", "\n  "),
        json.dumps(yaml.safe_load(SENSOR.replace("22:00:00", "'22:00:00'")), indent="\t"),
    ],
    ids=["CRLF", "BOM", "empty documents", "another kind", "List", "JSON"],
)
def test_a_manifest_reads_the_same_however_it_is_saved(write, saved):
    clean, other = (load([write(text)], cross_check=False) for text in (SENSOR, saved))
    assert len(clean.sensors) == 1
    assert (other.sensors, other.problems) == (clean.sensors, [])


def test_every_fault_has_its_file_line_and_path(write):
    path = write(SOURCE | {"spec": {}}, name="a.yaml")
    wrong = SENSOR.replace("      eventName: a\n", "").replace("log: {}", "log: {intervalSeconds: soon}")
    other = write("kind: Namespace\napiVersion: v1\n", wrong, name="b.yaml")
    done = tocsin("validate", path, other)
    assert done.status == 1
    assert [line.split(": ")[:3] for line in done.err.splitlines()] == [
        [f"{path}:5", "error", "spec"],
        [f"{other}:10", "error", "spec.dependencies[0].eventName"],
        [f"{other}:17", "error", "spec.triggers[0].template.log.intervalSeconds"],
        ["3 errors found"],
    ]


def test_a_fault_in_a_list_is_on_its_own_line(write):
    text = "apiVersion: v1\nkind: List\nitems:\n- " + SENSOR.replace("name: night", "name: Night").replace("\n", "\n  ")
    [problem] = load([write(text)]).problems
    assert (problem.line, problem.path) == (7, ("metadata", "name"))


@pytest.mark.parametrize("slip", ["  replicsa: 2\n", "  replicas: 1\n  replicas: 2\n"])
def test_strict_makes_errors_of_unknown_and_duplicate_fields(write, monkeypatch, slip):
    path = write(SENSOR + slip)
    assert tocsin("validate", path).status == 0
    assert tocsin("validate", "--strict", path).status == 1
    monkeypatch.setenv("TOCSIN_STRICT", "true")
    assert tocsin("validate", path).status == 1


def test_a_folder_gives_its_manifests_once_and_not_its_tests(write, tmp_path):
    path = write(SENSOR)
    write("tests: [", name="m.test.yaml")
    write("[", name="notes.txt")
    write("[1]", name="events.json")
    (tmp_path / "old").mkdir()
    write("[", name="old/m.yaml")
    found = load([str(tmp_path), path], cross_check=False)
    assert found.ok
    assert [file.name for file in found.files] == ["events.json", "m.yaml"]
    assert [problem.message.split(":")[0] for problem in found.problems] == [
        "folders in it, such as old, are not read",
        "is not a manifest",
    ]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "No such file"),
        (b"", "found no EventBus"),
        (b"just text", "is not a manifest"),
        (SENSOR.encode("utf-16"), "save it as UTF-8"),
        (SENSOR.replace("kind: Sensor", "kind: sensor").encode(), "did you mean Sensor?"),
        (SENSOR.replace("argoproj.io", "tocsin.io").encode(), "tocsin.dev/v1alpha1"),
        (SENSOR.replace("kind: Sensor", "kind: [1]").encode(), "found no EventBus"),
    ],
)
def test_a_file_with_nothing_usable_fails_with_the_cause(tmp_path, content, said):
    if content is not None:
        (tmp_path / "m.yaml").write_bytes(content)
    done = tocsin("validate", tmp_path / "m.yaml")
    assert done.status == 1
    assert said in done.err


def test_standard_input_is_read():
    done = subprocess.run(
        [sys.executable, "-m", "tocsin", "validate", "-"], input=SENSOR, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "Valid: 1 Sensor (1 warning)\n")
    assert done.stderr.startswith("<stdin>:8: warning: spec.dependencies[0].eventSourceName")


def test_secrets_and_config_maps_serve_references_within_their_namespace(write):
    found = load(
        [
            write(
                stored("Secret", data={"token": "b2xk", "other": "aGkK"}, stringData={"token": "new\n"}),
                stored("Secret", namespace="prod", stringData={"token": "prod"}),
                stored("ConfigMap", namespace="prod", data={"token": "plain"}),
            )
        ]
    )
    token = SecretRef(name="hook", key="token")
    assert found.secrets_in("default").read(token) == "new"
    assert found.secrets_in("default").read(SecretRef(name="hook", key="other")) == "hi"
    assert found.secrets_in("prod").read(token) == "prod"
    assert found.secrets.read(ConfigMapRef(name="hook", key="token")) == "plain"
    with pytest.raises(MissingReference, match="ConfigMap hook"):
        found.secrets_in("default").read(ConfigMapRef(name="hook", key="token"))


def test_a_wrong_secret_is_reported_without_its_value(write):
    done = tocsin("validate", write(stored("Secret", data={"a": "hunter2!"}, stringData={"b": 424242}), SENSOR))
    assert done.status == 1
    assert "data.a: is not base64" in done.err
    assert "stringData.b: must be text" in done.err
    assert "hunter2" not in done.err
    assert "424242" not in done.err


def test_a_missing_secret_is_an_error_only_where_it_is_needed(write):
    path = write(SOURCE, stored("Secret", stringData={"tokn": "x"}))
    assert load([path]).ok
    [problem] = load([path], need_references=True).problems
    assert not problem.warning
    assert "has no key token: did you mean tokn?" in problem.message


def test_resources_that_do_not_meet_get_warnings(write):
    reader = sensor(dependencies=[dependency("aa"), dependency("b", eventSourceName="srcs")], eventBusName="other")
    default = resource("EventBus", {"jetstreamExotic": {"url": "nats://bus:4222"}}, "default")
    found = load([write(SOURCE, reader, default, stored("Secret", stringData={"token": "x"}))])
    assert found.ok
    assert sorted(problem.message for problem in found.problems) == [
        "EventBus other is not among the manifests: choose from default",
        "EventSource src has no event aa: did you mean a?",
        "EventSource srcs is not among the manifests: did you mean src?",
        "src publishes on EventBus default, which this Sensor does not read",
    ]


def test_of_two_resources_with_one_name_the_last_counts(write):
    found = load([write(sensor(), sensor(replicas=2))], cross_check=False)
    assert [each.spec.replicas for each in found.sensors] == [2]
    assert "also defined at" in found.problems[0].message


def test_recursive_reads_inner_folders_and_passes_over_other_tools_files(write, tmp_path):
    for folder in ("a/b", ".git"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "a/loop").symlink_to(tmp_path)
    write(SENSOR, name="a/b/m.yaml")
    write("[", name=".git/m.yaml")
    write("resources: [b/m.yaml]", name="a/kustomization.yaml")
    write("apiVersion: v2", name="Chart.yaml")
    found = load([str(tmp_path), str(tmp_path / "a/kustomization.yaml")], cross_check=False, recursive=True)
    assert (len(found.sensors), found.problems) == (1, [])
    assert "add --recursive" in load([str(tmp_path)]).problems[0].message


K8S = {"source": {"resource": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}}}


def sensor_with(template=None, **fields):
    read = {"name": "a", "eventSourceName": "src", "eventName": "a"} | fields
    return resource(
        "Sensor", {"dependencies": [read], "triggers": [{"template": {"name": "t", **(template or {"log": {}})}}]}, "s"
    )


@pytest.mark.parametrize(
    ("document", "hint"),
    [
        (sensor_with({"k8s": K8S | {"resource": "pods"}}), "retired"),
        (sensor_with({"http": {"url": "http://a", "serverURL": "http://a"}}), "now called url"),
        (SOURCE | {"spec": SOURCE["spec"] | {"type": "webhook"}}, "retired"),
        (SOURCE | {"spec": SOURCE["spec"] | {"hdf": {}}}, "check its spelling"),
        (SOURCE | {"spec": SOURCE["spec"] | {"leftOver": None}}, None),
    ],
)
def test_the_hint_for_an_unknown_field_is_true(write, document, hint):
    messages = [problem.message for problem in load([write(document)], cross_check=False).problems]
    assert [hint in message for message in messages] == ([True] if hint else [])


HOOK = {"port": "12000", "endpoint": "/a"}
GITHUB = {"github": {"a": {"webhook": HOOK}}}
NATS = {"url": "nats://a", "subject": "a"}


def filtering(path, **fields):
    return sensor_with(filters={"data": [{"path": path, "type": "string", "value": ["x"]}]}, **fields)


def sending(**source):
    return sensor_with(
        {"http": {"url": "http://a", "payload": [{"dest": "x", "src": {"dependencyName": "a", **source}}]}}
    )


@pytest.mark.parametrize(
    ("source", "reader", "said"),
    [
        (GITHUB, filtering("header.X-Github-Event"), "has no header: did you mean headers?"),
        (GITHUB, filtering("headers.X-GitHub-Event.0"), "spelled as in X-Github-Event"),
        ({"webhook": {"a": HOOK}}, sending(dataKey="data.body.x"), "leave out data."),
        ({"webhook": {"a": HOOK}}, sending(dataTemplate="{{ .Input.headers.Host }}"), "did you mean header?"),
        ({"webhook": {"a": HOOK}}, sensor_with(key="data.device"), "has no device"),
        ({"nats": {"a": NATS}}, filtering("body.x"), "jsonBody: true"),
        ({"nats": {"a": NATS | {"jsonBody": True}}}, filtering("body.x"), None),
        (GITHUB, filtering("body.X-GitHub-Event"), None),
        (GITHUB, filtering("head*.X-Github-*"), None),
        (GITHUB, filtering("[body.a,header].0"), None),
        (GITHUB, filtering("header", transform={"jq": "{header: 1}"}), None),
    ],
)
def test_a_path_that_its_source_can_never_match_gets_a_warning(write, source, reader, said):
    found = load([write(resource("EventSource", source, "src"), reader)])
    warnings = [problem.message for problem in found.problems if "never match" in problem.message]
    assert found.ok
    assert [said in message for message in warnings] == ([True] if said else [])
