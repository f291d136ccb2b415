"""The operator's process: restarts, election, idleness and a namespaced install."""

import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

from tests.support.operator import HOME, OperatorCluster
from tests.support.resources import external_bus, managed_bus, sensor, webhook_source
from tests.support.waiting import wait_until
from tocsin.controller.loop.kopf_runner import kopf_settings

KINDS = ("ConfigMap", "Deployment", "EventBus", "EventSource", "Pod", "Secret", "Sensor", "Service", "StatefulSet")
PASSES = "tocsin_operator_reconcile_duration_seconds_count"
LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{HOME}/leases/tocsin"


def wait_for_passes(operator, count):
    for kind in ("EventBus", "EventSource", "Sensor"):
        series = f'{PASSES}{{kind="{kind}"}}'
        goal = operator.metric(series) + count
        wait_until(lambda series=series, goal=goal: operator.metric(series) >= goal, f"passes over each {kind}")


def test_an_idle_operator_writes_only_its_lease_and_a_restart_changes_nothing(cluster, space, kubelet):
    def versions():
        return [found["metadata"]["resourceVersion"] for kind in KINDS for found in space.list(kind, labels="")]

    with cluster.operator("--resync=1") as operator:
        space.create(managed_bus(), webhook_source(), sensor())
        for pod in kubelet.new_pods("default", 3):
            kubelet.run_silently(pod)
        kubelet.run(*kubelet.new_pods("hooks"))
        kubelet.run(*kubelet.new_pods("ci"))
        for kind, name in [("EventBus", "default"), ("EventSource", "hooks"), ("Sensor", "ci")]:
            space.wait_for_reason(kind, name, "Running")
        wait_for_passes(operator, 2)
        earlier, before = len(cluster.requests()), (versions(), space.events("ci"))
        wait_for_passes(operator, 3)
        idle = cluster.requests()[earlier:]
    assert operator.process.returncode == 0
    assert {each["objectRef"]["resource"] for each in idle if each["verb"] not in ("get", "list", "watch")} <= {
        "leases"
    }

    with cluster.operator("--resync=1") as operator:
        wait_for_passes(operator, 2)
        assert (versions(), space.events("ci")) == before

    cluster.kubectl("delete", "namespace", space.name, "--timeout=120s")


def test_one_of_two_operators_works_and_the_other_takes_over(cluster, space):
    with cluster.operator() as first:
        wait_until(first.leads)
        with cluster.operator() as second:
            wait_until(lambda: second.get("/readyz").is_success)
            space.create(external_bus("before"))
            space.wait_for_reason("EventBus", "before", "External")
            assert not second.leads()
            assert second.metric(PASSES) == 0

            first.kill()
            space.create(external_bus("after"))
            space.wait_for_reason("EventBus", "after", "External")
            assert second.leads()
    assert cluster.get(LEASE)["spec"]["holderIdentity"] == ""


def test_an_operator_that_loses_the_lease_ends(cluster):
    with cluster.operator() as operator:
        wait_until(operator.leads)
        cluster.patch(LEASE, {"spec": {"holderIdentity": "another"}})
        assert operator.process.wait(60) == 1
    assert "could not renew the Lease" in operator.log.read_text()
    assert cluster.get(LEASE)["spec"]["holderIdentity"] == "another"
    cluster.api.delete(LEASE)


def test_a_namespaced_install_needs_only_roles_and_serves_only_its_namespaces(tmp_path):
    with OperatorCluster(tmp_path) as cluster:
        command = [Path(sys.executable).with_name("tocsin"), "operator", "--image=tocsin:dev"]
        early = subprocess.run(command, env={"KUBECONFIG": str(cluster.kubeconfig)}, capture_output=True, text=True)
        assert (early.returncode, "is its CRD installed?" in early.stderr) == (1, True)

        served, other = [cluster.restricted(), cluster.restricted()], cluster.restricted()
        cluster.install({"watchNamespaces": [space.name for space in served]}, controllers="")
        assert "tocsin" not in cluster.kubectl("get", "clusterroles,clusterrolebindings").stdout
        with cluster.operator():
            for space in (other, *served):
                space.create(managed_bus(), webhook_source(), sensor(replicas=2))
            for space in served:
                space.wait_for_reason("EventSource", "hooks", "Progressing")
                space.wait_for_reason("Sensor", "ci", "Progressing")
        assert other.get("Sensor", "ci")["status"] == {"observedGeneration": -1}
        assert cluster.refusals() == []


def test_a_forbidden_namespace_waits_alone_but_a_watch_that_cannot_go_on_ends_the_process(tmp_path):
    with OperatorCluster(tmp_path) as cluster:
        allowed, forbidden = cluster.restricted(), cluster.restricted()
        cluster.install({"watchNamespaces": [allowed.name, forbidden.name]}, controllers="")
        binding = forbidden.kubectl("get", "rolebinding/tocsin", "-o", "json")
        forbidden.kubectl("delete", "rolebinding/tocsin")
        with cluster.operator() as operator:
            for space in (allowed, forbidden):
                space.create(external_bus())
            allowed.wait_for_reason("EventBus", "default", "External")
            wait_until(lambda: f"/namespaces/{forbidden.name}/" in operator.log.read_text())
            cluster.kubectl("create", "-f", "-", stdin=binding)
            forbidden.wait_for_reason("EventBus", "default", "External")

            cluster.kubectl("delete", "crd", "sensors.tocsin.dev")
            assert operator.process.wait(90) == 1
        assert re.search("NotFound|could not find", operator.log.read_text().splitlines()[-1])
        assert cluster.get(LEASE)["spec"]["holderIdentity"] == ""


def test_a_refused_watch_is_never_given_up():
    waits = kopf_settings().networking.error_backoffs
    for _ in range(2):
        assert list(islice(waits, 1000))[::999] == [1, 30]


@pytest.mark.parametrize(
    ("flag", "saying"), [("--pod-resources=[1]", "JSON object"), ("--lease=tocsin", "NAMESPACE/NAME")]
)
def test_a_wrong_option_is_wrong_usage(flag, saying):
    command = [Path(sys.executable).with_name("tocsin"), "operator", "--image=tocsin:dev", flag]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, saying in done.stderr) == (2, True)


def test_on_openshift_no_pod_names_a_user_id(cluster, space):
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    names = {"kind": "SecurityContextConstraints", "plural": "securitycontextconstraints"}
    path, name = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", f"{names['plural']}.security.openshift.io"
    spec = {"group": "security.openshift.io", "scope": "Cluster", "names": names, "versions": [version]}
    cluster.post(path, {"metadata": {"name": name}, "spec": spec})
    try:
        wait_until(lambda: cluster.get("/apis/security.openshift.io/v1"), "OpenShift's API")
        with cluster.operator():
            space.create(managed_bus(), sensor())
            made = [wait_until(lambda kind=kind: space.list(kind), kind)[0] for kind in ("StatefulSet", "Deployment")]
    finally:
        cluster.api.delete(f"{path}/{name}")
    assert not re.search(r"'(runAsUser|runAsGroup|fsGroup)'", str([each["spec"] for each in made]))
