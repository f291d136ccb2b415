"""The cluster in KUBECONFIG, driven as a user drives it: with helm and kubectl."""

import json
import os
import subprocess
import time
import uuid
from pathlib import Path

from tests.support.chart import CHART, helm
from tests.support.resources import ready_condition
from tests.support.servers import program

IMAGE = os.environ.get("TOCSIN_E2E_IMAGE") or "tocsin:dev"
BUS_IMAGE = os.environ.get("TOCSIN_E2E_BUS_IMAGE", "")
# Generous: the first pod may have to pull its image, on a busy machine.
PATIENCE = 420


def kubectl(*arguments, stdin=None, check=True):
    done = subprocess.run([program("kubectl"), *arguments], input=stdin, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done.stdout


def until(condition, what):
    """Each look starts a kubectl, so it looks only once a second."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {PATIENCE} s for {what}"
        time.sleep(1)
    return result


class Space:
    """A new namespace that enforces the restricted Pod Security level."""

    def __init__(self, purpose):
        self.name = f"tocsin-e2e-{purpose}-{uuid.uuid4().hex[:6]}"
        metadata = {"name": self.name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        kubectl("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))

    def remove(self):
        kubectl("delete", "namespace", self.name, f"--timeout={PATIENCE}s")

    def kubectl(self, *arguments, **options):
        return kubectl("--namespace", self.name, *arguments, **options)

    def apply(self, *documents):
        self.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": documents}))

    def get(self, *what):
        # By their full names, in case Argo Events is installed too.
        what = [word.replace("/", ".tocsin.dev/") if word.split("/")[0] in _OURS else word for word in what]
        return json.loads(self.kubectl("get", *what, "--output=json"))

    def edit(self, resource, **spec):
        self.kubectl("patch", resource.replace("/", ".tocsin.dev/"), "--type=merge", "-p", json.dumps({"spec": spec}))

    def delete(self, *resources):
        self.kubectl("delete", *(resource.replace("/", ".tocsin.dev/") for resource in resources))

    def pods(self, labels):
        """UIDs by name, of those that are not stopping."""
        pods = [pod["metadata"] for pod in self.get("pods", "--selector", labels)["items"]]
        return {pod["name"]: pod["uid"] for pod in pods if "deletionTimestamp" not in pod}

    def wait_replaced(self, labels, before):
        def replaced():
            uids = {pod["metadata"]["uid"] for pod in self.get("pods", "--selector", labels)["items"]}
            return uids and not uids & set(before.values())

        until(replaced, f"new pods with {labels}")

    def wait_for_reason(self, resource, reason):
        def reached():
            return (ready := ready_condition(self.get(resource))).get("reason") == reason and ready

        return until(reached, f"{resource} to be {reason}")

    def wait_ready(self, *resources):
        for resource in resources:
            self.wait_for_reason(resource, "Running")

    def from_pod(self, pod, port, path):
        return self.kubectl("get", "--raw", f"/api/v1/namespaces/{self.name}/pods/{pod}:{port}/proxy{path}")

    def describe(self):
        state = self.kubectl("get", "tocsin,pods,events", "--output=wide", check=False)
        logs = ["logs", "--selector=app.kubernetes.io/name=tocsin", "--prefix", "--tail=40"]
        return state + self.kubectl(*logs, check=False)


_OURS = ("eventbus", "eventsources", "sensors", "sensorpools")


class Release:
    """The chart, serving one namespace, so that it disturbs nothing else in the cluster."""

    def __init__(self, home, served):
        self.home = home
        repository, _, tag = IMAGE.rpartition(":")
        self.values = {
            "image": {"repository": repository, "tag": tag},
            "bus": {"image": BUS_IMAGE},
            "watchNamespaces": [served.name],
            "replicaCount": 2,
            "viewers": {"enabled": True},
            "podDisruptionBudget": {"enabled": True},
            # CRDs that were there before are used as they are, and stay.
            "crds": {"enabled": not kubectl("get", "crd", "sensors.tocsin.dev", "--ignore-not-found"), "keep": False},
        }

    def helm(self, *arguments, **options):
        return helm(*arguments, "--namespace", self.home.name, f"--timeout={PATIENCE}s", **options)

    def upgrade(self, **changes):
        self.values |= changes
        self.helm("upgrade", "--install", "tocsin", CHART, "--wait", values=self.values)


class Peer:
    """The pod of peer.py, reached through the API server."""

    def __init__(self, space):
        self._space, labels = space, {"app": "peer"}
        container = {
            "name": "peer",
            "image": IMAGE,
            "command": ["python", "-c", Path(__file__).with_name("peer.py").read_text()],
            "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 2, "failureThreshold": 30},
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
        security = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
        pod = {"containers": [container], "securityContext": security, "terminationGracePeriodSeconds": 1}
        service = {"selector": labels, "ports": [{"port": 8080}]}
        until(lambda: space.kubectl("get", "serviceaccount/default", "--ignore-not-found"), "the default account")
        for kind, spec in [("Pod", pod), ("Service", service)]:
            space.apply(
                {"apiVersion": "v1", "kind": kind, "metadata": {"name": "peer", "labels": labels}, "spec": spec}
            )
        space.kubectl("wait", "--for=condition=Ready", "pod/peer", f"--timeout={PATIENCE}s")

    @staticmethod
    def url(name, status=200):
        return f"http://peer:8080/receive/{name}?status={status}"

    def _ask(self, verb, path, body=None):
        address = f"/api/v1/namespaces/{self._space.name}/pods/peer:8080/proxy{path}"
        given = [] if body is None else ["-f", "-"]
        return json.loads(kubectl(verb, "--raw", address, *given, stdin=json.dumps(body)))

    def send(self, event, *bodies, source="hooks"):
        outcomes = self._ask(
            "create", "/send", {"url": f"http://{source}-eventsource-svc:12000/{event}", "bodies": bodies}
        )
        assert set(outcomes) == {"200"}, outcomes

    def calls(self, name):
        return self._ask("get", f"/calls/{name}")

    def wait_for_calls(self, name, count):
        return until(lambda: len(calls := self.calls(name)) >= count and calls, f"{count} calls to {name}")

    def start_load(self, name):
        self._ask("create", f"/loads/{name}", {"url": "http://hooks-eventsource-svc:12000/load"})
        self.wait_flowing(name)

    def wait_flowing(self, name):
        """Until an event that is sent after now has led to its call."""
        later = self._ask("get", f"/loads/{name}")["accepted"] + 20
        until(lambda: any(call["body"]["n"] >= later for call in self.calls(name)), "events to flow")

    def stop_load(self, name):
        return self._ask("delete", f"/loads/{name}")
