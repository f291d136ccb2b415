"""The rights that a Sensor checks at its start, on a real API server."""

import pytest

from tests.support.in_process import open_bus, running, sensor, status_of
from tests.support.kube import KubeCluster
from tests.support.secrets import GivenSecrets
from tests.support.waiting import eventually
from tocsin.resources.models.trigger import Trigger
from tocsin.triggers.kubernetes.rights import needs_of

JOB = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"generateName": "run-"}}
WORKFLOW = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": "w", "namespace": "argo"}}


def trigger(resource, name="t", kind="k8s", outer=(), **block):
    return {"template": {"name": name, kind: {"source": {"resource": resource}, **block}}, "parameters": list(outer)}


def into(dest):
    return [{"src": {"dependencyName": "a", "dataKey": "x"}, "dest": dest}]


async def test_the_role_that_it_prints_would_do(tmp_path, monkeypatch):
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    granted = [{"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["settings"], "verbs": ["patch"]}]
    document = sensor(trigger(JOB, "run"), trigger(settings, "set", operation="patch"))
    with KubeCluster(tmp_path / "kube") as cluster:
        monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig_for("default", "sensor", granted)))
        async with running(open_bus(tmp_path / "bus"), document) as process:
            (warning,) = await eventually(lambda: status_of(process).warnings, "a warning")
            lack, _, role = warning.message.partition(". Bind its ServiceAccount to ")
            assert (warning.reason, lack) == ("RightsMissing", "trigger run may not create jobs.batch in default")
            assert status_of(process).ready
            cluster.kubectl("apply", "-f", "-", stdin=role)
            cluster.kubectl("create", "rolebinding", "b", "--role=s-sensor", "--serviceaccount=default:sensor")
            await eventually(lambda: not status_of(process).warnings, "the warning to end")


@pytest.mark.parametrize(
    ("given", "needs"),
    [
        (trigger(JOB) | {"policy": {"k8s": {"until": "true"}}}, ["Job home create get"]),
        (trigger(JOB, outer=into("k8s.source.resource.spec.x"), parameters=into("spec.y")), ["Job home create"]),
        (trigger(JOB, parameters=into("metadata.namespace")), []),
        (trigger(JOB, outer=into("k8s.source.resource.kind")), []),
        (trigger(JOB, outer=into("k8s.operation")), []),
        (
            trigger(WORKFLOW, kind="argoWorkflow", operation="retry"),
            ["Workflow argo get update", "Pod argo list delete"],
        ),
        (
            trigger(WORKFLOW | {"kind": "CronWorkflow"}, kind="argoWorkflow", operation="submit-from"),
            ["CronWorkflow argo get", "Workflow argo create"],
        ),
    ],
)
def test_only_what_is_known_beforehand_is_checked(given, needs):
    model = Trigger.model_validate(given)
    found = needs_of("t", model.template.action, model.parameters, model.policy, "home", GivenSecrets())
    assert [" ".join((need.kind, need.namespace, *need.verbs)) for need in found] == needs
