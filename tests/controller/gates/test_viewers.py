"""A user with the viewer's role alone, on a real API server, with the real kubectl, operator and Sensor.

The API server will not proxy to a loopback address, so a relay stands in for that one hop. tests/e2e has it whole.
"""

import base64
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.commands import tocsin
from tests.support.console import emit, started
from tests.support.kubelet import Kubelet
from tests.support.operator import HOME, OperatorCluster
from tests.support.ports import free_port
from tests.support.resources import calling, external_bus, sensor
from tests.support.servers import program
from tests.support.tocsin import Tocsin, web
from tests.support.waiting import wait_until
from tocsin.console.protocol import LOOKING, ONLY_LOOKING, VIEWER_HEADER, VIEWER_KEY_FILE
from tocsin.controller.namespaces import NETWORK_POLICIES

GATE = f"/api/v1/namespaces/{HOME}/services/tocsin:viewers/proxy"
PORT = free_port()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with OperatorCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.install({"viewers": {"enabled": True}, "networkPolicy": {"enabled": True}})
        with cluster.operator(f"--viewers-listen=127.0.0.1:{PORT}") as cluster.running:
            yield cluster
        assert cluster.refusals() == []


class Hop(BaseHTTPRequestHandler):
    def do_GET(self):
        headers = {VIEWER_HEADER: self.headers.get(VIEWER_HEADER, "")}
        reply = web.get(f"http://127.0.0.1:{PORT}{self.path.removeprefix(GATE)}", headers=headers)
        self.send_response(reply.status_code)
        self.send_header("Content-Type", reply.headers["Content-Type"])
        self.end_headers()
        self.wfile.write(reply.content)

    def log_message(self, *_):
        """Keeps the tests' output clean."""


@pytest.fixture(scope="module")
def viewed(cluster, tmp_path_factory):
    """A Sensor with one failed firing. Meanwhile kubectl is the viewer's."""
    folder, space = tmp_path_factory.mktemp("pod"), cluster.restricted()
    document = sensor(triggers=calling(f"http://127.0.0.1:{free_port()}"))
    space.create(external_bus(), document)
    (pod,) = (kubelet := Kubelet(space)).new_pods("ci")
    space.key = base64.b64decode(space.wait_for("Secret", "tocsin-viewer")["data"]["key"]).decode()
    (folder / "key").write_text(space.key)
    space.pod, space.address = pod, f"127.{1 + os.getpid() % 250}.251.1"

    space.kubectl("create", "serviceaccount", "ann")
    space.kubectl("create", "rolebinding", "ann", "--clusterrole=tocsin-viewer", f"--serviceaccount={space.name}:ann")
    space.kubeconfig = cluster.kubeconfig_for(space.name, "ann")
    hop = ThreadingHTTPServer(("127.0.0.1", 0), Hop)
    threading.Thread(target=hop.serve_forever, args=[0.1], daemon=True).start()
    (folder / "kubectl").write_text(
        f'#!/bin/sh\ncase " $* " in *" proxy "*) set -- --server=http://127.0.0.1:{hop.server_port} "$@";; esac\n'
        f'exec {program("kubectl")} --kubeconfig={space.kubeconfig} --cache-dir={folder}/cache "$@"\n'
    )
    (folder / "kubectl").chmod(0o755)

    running = Tocsin(
        folder, document, flags=["--listen", f"{space.address}:7777"], env={VIEWER_KEY_FILE: f"{folder}/key"}
    )
    running.url, running.port = f"http://{space.address}:7777", running.console_port
    with running as space.running, pytest.MonkeyPatch.context() as patch:
        kubelet.run_silently(pod, space.address)
        emit(running, "hooks/a", {"card": "4242"}, "first")
        wait_until(lambda: running.status()["failed"], "a failed firing")
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        yield space
    hop.shutdown()
    hop.server_close()


def ask(space, *arguments):
    return tocsin(*arguments, "-n", space.name, "sensor/ci", "-o", "jsonl")


def test_the_commands_that_look_work(viewed):
    assert [each["events"]["a"]["data"] for each in ask(viewed, "failed", "list").records] == [{"card": "4242"}]
    assert "kept" in [step["outcome"] for step in ask(viewed, "why", "first").records]
    assert [event["id"] for event in ask(viewed, "tap", "--since", "1h").records] == ["first"]
    assert ask(viewed, "state").status == 0


@pytest.mark.parametrize("command", [("failed", "drop", "--all"), ("emit", "hooks/a")])
def test_those_that_act_are_refused_clearly(viewed, command):
    done = ask(viewed, *command)
    assert (done.status, done.err) == (1, f"tocsin: {ONLY_LOOKING}\n")
    assert viewed.running.status()["failed"] == 1


def test_the_page_knows_that_it_may_only_look(viewed):
    with started("console", "--no-browser", "-n", viewed.name, "sensor/ci") as console:
        url = console.stdout.readline().strip().partition("#")[0]
        assert json.loads(web.get(f"{url}api/overview").text.splitlines()[-1])["mayAct"] is False
        assert ONLY_LOOKING in web.post(f"{url}api/drop?all=1", headers={"Tocsin-Command": "1"}).text


def test_neither_the_gate_nor_the_pod_shows_anything_without_the_key_or_acts_with_it(viewed):
    assert not LOOKING & {"emit", "retry", "drop", "backup", "restore", "backfill"}
    gate = f"http://127.0.0.1:{PORT}/{viewed.name}/{viewed.pod['metadata']['name']}/api"
    for base in (gate, f"{viewed.running.url}/look"):
        for headers in ({}, {VIEWER_HEADER: ""}, {VIEWER_HEADER: viewed.key[:-1]}):
            reply = web.get(f"{base}/failed", headers=headers)
            assert (reply.status_code, "4242" in reply.text) == (403, False)
        headers = {VIEWER_HEADER: viewed.key, "Tocsin-Command": "1"}
        assert "4242" in web.get(f"{base}/failed", headers=headers).text
        for method, route in (("POST", "drop?all=1"), ("POST", "failed"), ("GET", "backup"), ("GET", "not-classed")):
            assert web.request(method, f"{base}/{route}", headers=headers).json() == {"problem": ONLY_LOOKING}
    assert viewed.running.status()["failed"] == 1


def test_the_role_reaches_the_gate_and_no_other_port_or_secret(cluster, viewed):
    def refused(path):
        account = f"--as=system:serviceaccount:{viewed.name}:ann"
        return "Forbidden" in cluster.kubectl("get", "--raw", path, account, check=False).stderr

    assert not refused(f"{GATE}/x")
    assert refused(GATE.replace("viewers", "metrics"))
    assert refused(viewed.path("Pod", viewed.pod["metadata"]["name"], "proxy"))
    assert refused(viewed.path("Secret", "another"))


def test_pods_are_given_the_key(viewed):
    (container,), volumes = viewed.pod["spec"]["containers"], viewed.pod["spec"]["volumes"]
    (volume,) = [each["name"] for each in volumes if each.get("secret", {}).get("secretName") == "tocsin-viewer"]
    (path,) = [each["mountPath"] for each in container["volumeMounts"] if each["name"] == volume]
    assert {"name": VIEWER_KEY_FILE, "value": f"{path}/key"} in container["env"]


def test_a_namespace_with_a_bus_has_network_policies_until_they_are_turned_off(cluster, space):
    def policies():
        return {each["metadata"]["name"]: each for each in cluster.get(NETWORK_POLICIES.path(space.name))["items"]}

    space.create(external_bus())
    space.wait_for_reason("EventBus", "default", "External")
    space.create(external_bus("second"))
    space.wait_for_reason("EventBus", "second", "External")
    found = policies()
    ports = {name: [rule["ports"][0]["port"] for rule in each["spec"]["ingress"]] for name, each in found.items()}
    assert ports == {"tocsin-managed-buses": [4222, 6222, 8222], "tocsin-managed-sensors": [7777]}
    assert {len(each["metadata"]["ownerReferences"]) for each in found.values()} == {2}

    cluster.running.stop()
    cluster.install(controllers="")
    with cluster.operator():
        wait_until(lambda: not policies() and not space.get("Secret", "tocsin-viewer"), "them to be removed")
