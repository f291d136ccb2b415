"""The generated files, and what a real API server makes of the CRDs."""

import json
import subprocess
import sys

import jsonschema
import pytest
import yaml

from tests.support.commands import dependency, log_trigger, resource, sensor
from tests.support.kube import KubeCluster
from tests.support.servers import ROOT
from tocsin.languages.documents import read_documents
from tocsin.resources.loading.validation import KINDS, check

CRDS = sorted((ROOT / "crds").glob("*.yaml"))
EXAMPLES = {
    f"{path.relative_to(ROOT)}:{document.lines[()]}": document.value
    for path in sorted((ROOT / "examples").glob("*/*.yaml"))
    for document in read_documents(path.read_text(), path.name)
    if document.value.get("kind") in KINDS
}
HOOK = {"webhook": {"a": {"port": "12000", "endpoint": "/a"}}}
KEYED = [dependency("a", key="data.id")]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with KubeCluster(tmp_path_factory.mktemp("kube")) as cluster:
        cluster.kubectl("apply", "-f", ROOT / "crds")
        cluster.kubectl("wait", "--for=condition=Established", "--timeout=120s", "-f", ROOT / "crds")
        yield cluster


def create(cluster, document, namespace="default", dry_run="All"):
    plural = {"EventBus": "eventbus"}.get(document["kind"], f"{document['kind'].lower()}s")
    options = {"fieldValidation": "Strict"} | ({"dryRun": dry_run} if dry_run else {})
    document = document | {"metadata": document["metadata"] | {"namespace": namespace}}
    return cluster.api.post(f"/apis/tocsin.dev/v1alpha1/namespaces/{namespace}/{plural}", json=document, params=options)


def schema(name):
    return jsonschema.Draft7Validator(json.loads((ROOT / "schemas" / f"{name}.json").read_text()))


def undescribed(node, path):
    for name, field in node.get("properties", {}).items():
        if not field.get("description"):
            yield f"{path}.{name}"
        yield from undescribed(field, f"{path}.{name}")
    for inner in filter(None, (node.get("items"), node.get("additionalProperties"))):
        yield from undescribed(inner, path)


@pytest.mark.parametrize("path", CRDS, ids=lambda path: path.name)
def test_a_crd_fits_kubectl_apply_and_describes_every_field(path):
    # kubectl keeps it as JSON in an annotation, and annotations may take 256 KiB.
    assert len(json.dumps(yaml.safe_load(path.read_text()), separators=(",", ":"))) < 200 * 1024
    fields = yaml.safe_load(path.read_text())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    assert [*undescribed(fields["spec"], "spec"), *undescribed(fields["status"], "status")] == []


def test_the_check_notices_an_edited_a_missing_and_a_stray_file(tmp_path):
    def generate(*flags):
        command = [sys.executable, ROOT / "scripts/generate.py", "--root", tmp_path, *flags]
        return subprocess.run(command, capture_output=True, text=True)

    assert generate().returncode == 0
    (tmp_path / "crds/sensors.tocsin.dev.yaml").write_text("edited")
    (tmp_path / "docs/reference/sources/webhook.md").unlink()
    (tmp_path / "schemas/stray.json").write_text("{}")
    done = generate("--check")
    assert done.returncode == 1
    assert [line.split()[0] for line in done.stderr.splitlines()] == [
        "crds/sensors.tocsin.dev.yaml",
        "docs/reference/sources/webhook.md",
        "schemas/stray.json",
    ]


@pytest.mark.parametrize("document", EXAMPLES.values(), ids=EXAMPLES)
def test_an_example_is_stored_as_it_was_written(cluster, document):
    schema(f"{document['kind'].lower()}_v1alpha1").validate(document)
    reply = create(cluster, document)
    assert reply.is_success, reply.text
    # The one default, which the scale subresource needs.
    assert reply.json()["spec"] == ({"partitions": 1} if document["kind"] == "Sensor" else {}) | document["spec"]
    assert check(reply.json(), strict=True)[0] is not None


def test_the_editor_schemas_take_the_example_tests_and_catch_a_slip():
    for path in (ROOT / "examples").glob("*/*.test.yaml"):
        [document] = read_documents(path.read_text(), path.name, for_kubectl=False)
        schema("sensor-test").validate(document.value)
    assert not schema("sensor-test").is_valid({"tests": [{"name": "a", "expct": []}]})
    assert schema("sensor_v1alpha1").is_valid(sensor(template=None))
    assert not schema("sensor_v1alpha1").is_valid(sensor(replicsa=2))


@pytest.mark.parametrize(
    ("document", "said"),
    [
        (sensor(triggers=[]), "at least 1 item"),
        (sensor(triggers=[{"template": {"name": "go"}}]), "exactly one trigger type"),
        (sensor(triggers=[log_trigger(http={"url": "http://a/"})]), "exactly one trigger type"),
        (sensor(triggers=[{"template": {"name": "go", "pulsar": {"url": "x"}}}]), "pulsar is not supported yet"),
        (sensor(triggers=[log_trigger() | {"dlqTrigger": log_trigger()}]), "needs atLeastOnce"),
        (sensor(triggers=[log_trigger() | {"rateLimit": {"requestsPerUnit": 0}}]), "requestsPerUnit"),
        (sensor(partitions=2), "give a dependency a key"),
        (sensor(rules=[{"name": "r", "from": ["a"]}]), "every trigger conditions"),
        (sensor(rules=[{"name": "r"}]), "exactly one of from and join"),
        (sensor(rules=[{"name": "r", "from": ["a"], "steps": [{"where": "true", "sample": 0.5}]}]), "at most 1"),
        (sensor(replicsa=2), "unknown field"),
        (sensor("a" * 64), "63"),
        (resource("EventSource", {}), "add an event"),
        (resource("EventSource", HOOK | {"service": {"ports": [{"port": 12000}]}}, "a.b"), "no dot"),
        (resource("EventSource", HOOK | {"service": {"ports": [{"port": 12000}]}}, "1st"), "starts with a letter"),
        (resource("EventSource", {"hdfs": {"a": {"x": 1}}}), "hdfs is not supported yet"),
        (resource("EventBus", {}), "exactly one"),
        (resource("EventBus", {"kafka": {"url": "k"}}), "kafka is not supported yet"),
        (resource("EventBus", {"nats": {"exotic": {"url": "n"}}}), "exotic is not supported yet"),
        (resource("EventBus", {"jetstream": {"version": "latest", "replicas": 2}}), "3 and more"),
        (resource("EventBus", {"jetstream": {"version": "latest"}}, "a" * 41), "40 characters"),
        (
            resource(
                "EventBus", {"jetstreamExotic": {"url": "n", "tls": {"clientKeySecret": {"name": "a", "key": "b"}}}}
            ),
            "both",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else value["kind"],
)
def test_the_api_server_refuses_what_validate_refuses(cluster, document, said):
    reply = create(cluster, document)
    assert reply.status_code in (400, 422)
    assert said in reply.json()["message"]
    assert check(document, strict=True)[0] is None


@pytest.mark.parametrize(
    ("dependencies", "count", "refusal"),
    [(KEYED, 8, ""), (KEYED, 0, "greater than or equal to 1"), (KEYED, 65, "64"), ([dependency("a")], 2, "a key")],
)
def test_kubectl_scale_changes_partitions(cluster, dependencies, count, refusal):
    namespace = cluster.namespace()
    assert create(cluster, sensor(dependencies=dependencies), namespace, dry_run=None).is_success
    done = cluster.kubectl("scale", "sensor/demo", "-n", namespace, f"--replicas={count}", check=False)
    assert refusal in done.stderr
    scale = cluster.get(f"/apis/tocsin.dev/v1alpha1/namespaces/{namespace}/sensors/demo/scale")
    assert scale["spec"]["replicas"] == (1 if refusal else count)


def test_kubectl_shows_the_status_under_argos_names(cluster):
    namespace = cluster.namespace()
    for document in (sensor(), resource("EventSource", HOOK), resource("EventBus", {"nats": {"native": {}}})):
        assert create(cluster, document, namespace, dry_run=None).is_success
    path = f"/apis/tocsin.dev/v1alpha1/namespaces/{namespace}/sensors/demo"
    assert cluster.get(path)["status"] == {"observedGeneration": -1}
    ready = {"type": "Ready", "status": "False", "reason": "BusUnreachable", "message": "no answer"}
    cluster.patch(f"{path}/status", {"status": {"conditions": [ready], "lag": 7, "failed": 2}})
    header, row = (line.split() for line in cluster.kubectl("get", "sn", "-n", namespace).stdout.splitlines())
    assert header == ["NAME", "READY", "REASON", "LAG", "FAILED", "LEADER", "AGE", "MESSAGE"]
    assert row[:5] + row[6:] == ["demo", "False", "BusUnreachable", "7", "2", "no", "answer"]
    for names in ("tocsin", "eb,es,sn", "eventbus,eventsources,sensors"):
        assert len(cluster.kubectl("get", names, "-n", namespace, "-o", "name").stdout.split()) == 3
