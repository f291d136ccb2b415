"""The operator as the chart installs it, on a real API server: the same arguments, and exactly the same roles."""

import json
import sys
from pathlib import Path

import httpx

from tests.support.chart import one, render
from tests.support.kube import KubeCluster
from tests.support.ports import free_port
from tests.support.resources import ready_condition
from tests.support.servers import Server
from tests.support.waiting import wait_until
from tocsin.controller.children import KINDS

HOME = "tocsin-system"
_CONTROLLERS = "garbagecollector,namespace,serviceaccount,deployment,replicaset,statefulset,pvc-protection"
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "userGroups": [f"system:serviceaccounts:{HOME}"]}],
}


class OperatorCluster(KubeCluster):
    """Pods are made, under the restricted level, but nothing runs them."""

    def __init__(self, folder):
        flags = ["--audit-policy-file=audit.json", "--audit-log-path=audit.log"]
        super().__init__(folder, *flags, "--enable-admission-plugins=OwnerReferencesPermissionEnforcement")
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, "audit.json").write_text(json.dumps(_AUDIT_POLICY))

    def install(self, values=None, controllers=_CONTROLLERS):
        documents = render(values, "--skip-tests", namespace=HOME)
        self.container = one(documents, "Deployment")["spec"]["template"]["spec"]["containers"][0]
        if not self.get(f"/api/v1/namespaces/{HOME}"):
            self.restricted(HOME)
        self.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": documents}))
        self.kubectl("wait", "--for=condition=Established", "crd", "--all", "--timeout=120s")
        if controllers:
            self.start_controllers(controllers)

    def restricted(self, name=None):
        name = name or f"test-{next(self._names)}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.post("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        return Namespace(self, name)

    def operator(self, *flags):
        port = free_port()
        # A test that wants the other ports gives addresses on loopback.
        arguments = [each for each in self.container["args"] if "-listen=" not in each]
        command = [Path(sys.executable).with_name("tocsin"), *arguments, f"--listen=127.0.0.1:{port}"]
        env = {variable["name"]: variable["value"] for variable in self.container["env"]}
        env["KUBECONFIG"] = str(self.kubeconfig_for(HOME, "tocsin"))
        return Operator([*command, *flags], port, self.folder, env)

    def requests(self):
        """Everything that the operator has asked of the API server."""
        lines = (self.folder / "audit.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines]

    def refusals(self):
        statuses = [request.get("responseStatus", {}) for request in self.requests()]
        return [
            status["message"] for status in statuses if status.get("code") == 403 and " cannot " in status["message"]
        ]


class Operator(Server):
    def get(self, path):
        return httpx.get(f"http://127.0.0.1:{self.port}{path}", trust_env=False, timeout=30)

    def metric(self, name):
        """The sum of the samples that start with that name, labels included."""
        lines = self.get("/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))

    def leads(self):
        return self.metric("tocsin_operator_leader") == 1


class Namespace:
    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name

    def path(self, kind, name=None, subresource=""):
        return KINDS[kind].path(self.name, name, subresource)

    def create(self, *documents):
        for document in documents:
            self.cluster.post(self.path(document["kind"]), document)

    def get(self, kind, name):
        return self.cluster.get(self.path(kind, name))

    def wait_for(self, kind, name, holds=bool):
        def found():
            document = self.get(kind, name)
            return document and holds(document) and document

        return wait_until(found, f"{kind} {name}")

    def list(self, kind, labels="app.kubernetes.io/managed-by=tocsin"):
        return self.cluster.get(f"{self.path(kind)}?labelSelector={labels}")["items"]

    def names(self, kind):
        return [document["metadata"]["name"] for document in self.list(kind)]

    def edit(self, kind, name, **spec):
        return self.cluster.patch(self.path(kind, name), {"spec": spec})

    def delete(self, kind, name):
        self.cluster.api.delete(self.path(kind, name)).raise_for_status()

    def kubectl(self, *arguments):
        return self.cluster.kubectl("--namespace", self.name, *arguments).stdout

    def wait_for_reason(self, kind, name, reason, saying=""):
        def reached():
            document = self.get(kind, name)
            ready = last[0] = ready_condition(document)
            return ready.get("reason") == reason and saying in ready["message"] and document

        last = [None]
        try:
            return wait_until(reached, f"{kind} {name} to be {reason}")
        except AssertionError as error:
            raise AssertionError(f"{error}; Ready is {last[0]}") from None

    def events(self, name):
        events = self.list("Event", labels="")
        return [(event["type"], event["reason"]) for event in events if event["involvedObject"]["name"] == name]
