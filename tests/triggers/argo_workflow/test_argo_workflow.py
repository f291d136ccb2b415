"""On a real API server with Argo Workflows' kinds. No workflow controller runs: the tests write each status."""

import base64
import gzip
import json

import pytest

from tests.support.actions import failure_of, firing_of, item, perform
from tests.support.kube import KubeCluster
from tocsin.core.errors import CompileError
from tocsin.triggers.argo_workflow.args import parse_args

PREFIX = "workflows.argoproj.io/"
API = "/apis/argoproj.io/v1alpha1"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with KubeCluster(tmp_path_factory.mktemp("kube")) as cluster:
        for kind in ("Workflow", "WorkflowTemplate", "CronWorkflow", "ClusterWorkflowTemplate"):
            scope = "Cluster" if kind.startswith("Cluster") else "Namespaced"
            cluster.define("argoproj.io", "v1alpha1", kind, f"{kind.lower()}s", scope)
        yield cluster


class Argo:
    def __init__(self, cluster):
        self.cluster, self.namespace = cluster, cluster.namespace()
        self.pods = f"/api/v1/namespaces/{self.namespace}/pods"

    def make(self, kind="Workflow", metadata=None, spec=None, **fields):
        where = "" if kind.startswith("Cluster") else f"/namespaces/{self.namespace}"
        body = {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": "wf"} | (metadata or {})}
        return self.cluster.post(
            f"{API}{where}/{kind.lower()}s", body | {"spec": spec or {"entrypoint": "main"}} | fields
        )

    def workflows(self):
        return {
            found["metadata"]["name"]: found
            for found in self.cluster.get(f"{API}/namespaces/{self.namespace}/workflows")["items"]
        }

    def do(self, operation, *args, kind="Workflow", firing=None, resource=None, policy=None, **block):
        resource = resource or {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": "wf"}}
        block |= {"operation": operation, "args": args, "source": {"resource": resource}}
        return perform({"argoWorkflow": block}, firing, namespace=self.namespace, policy=policy)

    def phases(self):
        return {name: found["phase"] for name, found in self.workflows()["wf"]["status"]["nodes"].items()}


@pytest.fixture
def argo(cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    return Argo(cluster)


def nodes(*rows):
    """Each row is a name, which is the ID too, a type, a phase, and the children."""
    return {
        name: {
            "id": name,
            "name": name,
            "displayName": name.rpartition(".")[2],
            "type": kind,
            "phase": phase,
            "children": children,
        }
        for name, kind, phase, *children in rows
    }


async def test_submit_takes_a_templates_manifest_and_unquoted_parameters(argo):
    step = {"arguments": {"parameters": [{"name": "b", "value": True}]}, "withItems": [{"parameters": [{"value": 1}]}]}
    template = {"inputs": {"parameters": [{"name": "c", "default": 1.5, "enum": [1.5, "x"]}]}, "steps": [[step]]}
    spec = {"arguments": {"parameters": [{"name": "a", "value": 3}]}, "templates": [template]}
    await argo.do("submit", resource={"kind": "WorkflowTemplate", "metadata": {"name": "wf"}, "spec": spec})
    sent = argo.workflows()["wf"]["spec"]
    assert sent["arguments"]["parameters"] == [{"name": "a", "value": "3"}]
    assert sent["templates"][0] == {
        "inputs": {"parameters": [{"name": "c", "default": "1.5", "enum": ["1.5", "x"]}]},
        "steps": [[step | {"arguments": {"parameters": [{"name": "b", "value": "true"}]}}]],
    }


async def test_submit_applies_parameters_then_args_once(argo):
    given = [{"name": "a", "value": "old"}, {"name": "b", "value": "old"}]
    resource = {"metadata": {"generateName": "x-"}, "spec": {"arguments": {"parameters": given}}}
    args = ["-p", "a=1=2", "--entrypoint=other", "--generate-name", "ci-", "-l", "team=red", "--priority", "0"]
    firing, parameters = firing_of({"v": "new"}), [item("spec.arguments.parameters.1.value", "v")]
    for _ in range(2):
        await argo.do(
            "submit",
            *args,
            resource=resource,
            firing=firing,
            parameters=parameters,
            policy={"k8s": {"labels": {"team": "red"}, "errorOnBackoffTimeout": True}},
        )
    [(name, workflow)] = argo.workflows().items()
    assert name == f"ci-{firing.id[:16]}"
    assert workflow["metadata"]["labels"]["events.argoproj.io/trigger"] == "act"
    assert workflow["spec"] == {
        "entrypoint": "other",
        "priority": 0,
        "arguments": {"parameters": [{"name": "a", "value": "1=2"}, {"name": "b", "value": "new"}]},
    }


@pytest.mark.parametrize(
    ("kind", "label", "spec"),
    [
        ("WorkflowTemplate", "workflow-template", {"workflowTemplateRef": {"name": "wf"}}),
        (
            "ClusterWorkflowTemplate",
            "cluster-workflow-template",
            {"workflowTemplateRef": {"name": "wf", "clusterScope": True}},
        ),
        ("CronWorkflow", "cron-workflow", {"entrypoint": "nightly"}),
    ],
)
async def test_submit_from(argo, kind, label, spec):
    assert "not found" in str(await failure_of(argo.do("submit-from", kind=kind)))
    template = argo.make(kind, spec={"workflowSpec": {"entrypoint": "nightly"}})
    firing = await argo.do("submit-from", "--serviceaccount", "runner", kind=kind)
    await argo.do("submit-from", "--serviceaccount", "runner", kind=kind, firing=firing)
    [workflow] = argo.workflows().values()
    assert workflow["spec"] == spec | {"serviceAccountName": "runner"}
    assert workflow["metadata"]["labels"][PREFIX + label] == "wf"
    owners = [owner["uid"] for owner in workflow["metadata"].get("ownerReferences", ())]
    assert owners == ([template["metadata"]["uid"]] if kind == "CronWorkflow" else [])


async def test_resubmit_starts_a_clean_copy(argo):
    labels = {PREFIX + "phase": "Failed", PREFIX + "completed": "true", "team": "red", "tocsin.dev/firing": "old"}
    argo.make(metadata={"labels": labels}, spec={"entrypoint": "main", "shutdown": "Stop"}, status={"phase": "Failed"})
    firing = await argo.do("resubmit")
    copy = argo.workflows()[f"wf-{firing.id[:16]}"]
    assert (copy["spec"], copy.get("status")) == ({"entrypoint": "main"}, None)
    assert {key: value for key, value in copy["metadata"]["labels"].items() if not key.startswith("events.")} == {
        "team": "red",
        PREFIX + "resubmitted-from-workflow": "wf",
        "tocsin.dev/firing": firing.id,
    }


@pytest.mark.parametrize(
    ("operation", "change"),
    [("suspend", {"suspend": True}), ("stop", {"shutdown": "Stop"}), ("terminate", {"shutdown": "Terminate"})],
)
async def test_a_running_workflow_is_steered_and_an_ended_one_is_not(argo, operation, change):
    argo.make(status={"phase": "Running"})
    firing = await argo.do(operation)
    assert argo.workflows()["wf"]["spec"] == {"entrypoint": "main"} | change
    argo.cluster.patch(f"{API}/namespaces/{argo.namespace}/workflows/wf", {"status": {"phase": "Failed"}})
    await argo.do(operation, firing=firing)
    assert "it has ended" in str(await failure_of(argo.do(operation)))


APPROVALS = nodes(("wf.one", "Suspend", "Running"), ("wf.two", "Suspend", "Running"), ("wf.pod", "Pod", "Running"))


@pytest.mark.parametrize(
    ("command", "one", "two"),
    [
        (["resume"], "Succeeded", "Succeeded"),
        (["resume", "--node-field-selector", "displayName=one,phase!=Failed"], "Succeeded", "Running"),
        (["stop", "--node-field-selector=displayName==two", "--message", "no"], "Running", "Failed"),
    ],
)
async def test_waiting_nodes_are_ended(argo, command, one, two):
    argo.make(spec={"suspend": True}, status={"phase": "Running", "nodes": APPROVALS})
    await argo.do(*command)
    assert argo.phases() == {"wf.one": one, "wf.two": two, "wf.pod": "Running"}
    assert argo.workflows()["wf"]["spec"] == ({} if command == ["resume"] else {"suspend": True})


async def test_a_repeated_resume_does_not_pass_the_next_approval(argo):
    argo.make(status={"phase": "Running", "nodes": APPROVALS})
    firing = await argo.do("resume")
    later = {"status": {"nodes": nodes(("wf.three", "Suspend", "Running"))}}
    argo.cluster.patch(f"{API}/namespaces/{argo.namespace}/workflows/wf", later)
    await argo.do("resume", firing=firing)
    assert argo.phases()["wf.three"] == "Running"


async def test_resume_reads_compressed_nodes_and_fills_in_defaults(argo):
    outputs = {"parameters": [{"name": "ok", "valueFrom": {"supplied": {}, "default": "yes"}}]}
    packed = base64.b64encode(gzip.compress(json.dumps({"n": APPROVALS["wf.one"] | {"outputs": outputs}}).encode()))
    argo.make(status={"phase": "Running", "compressedNodes": packed.decode()})
    await argo.do("resume")
    node = json.loads(gzip.decompress(base64.b64decode(argo.workflows()["wf"]["status"]["compressedNodes"])))["n"]
    assert (node["phase"], node["outputs"]["parameters"]) == ("Succeeded", [{"name": "ok", "value": "yes"}])


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (["resume"], {"offloadNodeStatusVersion": "fnv:1"}, "Argo's database"),
        (["resume", "--node-field-selector", "displayName=pod"], {"nodes": APPROVALS}, "no waiting suspend node"),
        (["retry"], {"phase": "Running"}, "its phase is Running"),
        (["retry"], {"phase": "Succeeded"}, "its phase is Succeeded"),
    ],
)
async def test_what_cannot_be_done_changes_nothing(argo, command, status, message):
    before = argo.make(status=status)
    assert message in str(await failure_of(argo.do(*command)))
    assert argo.workflows()["wf"] == before


STEPS = nodes(
    ("wf", "Steps", "Failed", "wf[0]"),
    ("wf[0]", "StepGroup", "Succeeded", "wf[0].build"),
    ("wf[0].build", "Retry", "Succeeded", "wf[0].build(0)", "wf[0].build(1)"),
    ("wf[0].build(0)", "Pod", "Failed"),
    ("wf[0].build(1)", "Pod", "Succeeded", "wf[1]"),
    ("wf[1]", "StepGroup", "Failed", "wf[1].test", "wf[1].lint"),
    ("wf[1].test", "Pod", "Failed"),
    ("wf[1].lint", "Pod", "Succeeded"),
    ("wf.onExit", "Pod", "Succeeded"),
)
DAG = nodes(
    ("wf", "DAG", "Failed", "wf.a", "wf.may-fail"),
    ("wf.may-fail", "Pod", "Failed", "wf.after"),
    ("wf.after", "Pod", "Succeeded"),
    ("wf.a", "Pod", "Succeeded", "wf.set"),
    ("wf.set", "Pod", "Failed", "wf.set.x", "wf.set.y"),
    ("wf.set.x", "Container", "Succeeded"),
    ("wf.set.y", "Container", "Failed", "wf.c"),
    ("wf.c", "Skipped", "Omitted"),
)


@pytest.mark.parametrize(
    ("graph", "args", "forgotten", "running"),
    [
        (STEPS, [], {"wf[1].test", "wf.onExit"}, {"wf", "wf[1]"}),
        (
            STEPS,
            ["--restart-successful", "--node-field-selector", "displayName=lint"],
            {"wf[1].test", "wf[1].lint", "wf.onExit"},
            {"wf", "wf[1]"},
        ),
        (DAG, [], {"wf.set", "wf.set.x", "wf.set.y", "wf.c"}, {"wf"}),
        (nodes(("wf", "Pod", "Error")), [], {"wf"}, set()),
    ],
)
async def test_retry_forgets_what_failed_and_deletes_its_pods(argo, graph, args, forgotten, running):
    labels = {PREFIX + "phase": "Failed", PREFIX + "completed": "true"}
    status = {"phase": "Failed", "finishedAt": "2026-01-05T00:00:00Z", "nodes": graph}
    argo.make(metadata={"labels": labels}, spec={"shutdown": "Stop"}, status=status)
    pods = {name for name, node in graph.items() if node["type"] == "Pod"}
    for name in pods:
        metadata = {
            "generateName": "p-",
            "labels": {PREFIX + "workflow": "wf"},
            "annotations": {PREFIX + "node-id": name},
        }
        argo.cluster.post(argo.pods, {"metadata": metadata, "spec": {"containers": [{"name": "c", "image": "none"}]}})
    await argo.do("retry", *args)
    workflow = argo.workflows()["wf"]
    status = workflow["status"]
    kept = {
        name: "Running" if name in running else node["phase"] for name, node in graph.items() if name not in forgotten
    }
    assert argo.phases() == kept
    assert all(set(node["children"]) <= kept.keys() for node in status["nodes"].values())
    assert (status["phase"], status["finishedAt"], workflow["spec"]) == ("Running", None, {})
    assert workflow["metadata"]["labels"] == {PREFIX + "phase": "Running"}
    left = {pod["metadata"]["annotations"][PREFIX + "node-id"] for pod in argo.cluster.get(argo.pods)["items"]}
    assert left == pods - forgotten


@pytest.mark.parametrize(
    ("operation", "args", "message"),
    [
        ("submit", ["--wait"], "--wait is not supported yet"),
        ("submit", ["--parameter-file=x"], "--parameter-file is not supported yet"),
        ("terminate", ["-l", "a=b"], "terminate takes no args"),
        ("submit", ["-p"], "needs a value"),
        ("submit", ["-p", "a"], "NAME=VALUE"),
        ("resume", ["--node-field-selector", "a"], "FIELD=VALUE"),
    ],
)
def test_other_args_are_refused_by_name(operation, args, message):
    with pytest.raises(CompileError, match=message):
        parse_args(operation, args)
