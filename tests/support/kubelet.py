"""Stands in for a node: gives pods a status, and answers for them at /status."""

import itertools
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.waiting import wait_until
from tocsin.controller.workload.objects import config_name

# Pods all serve one port, so each gets a loopback address of its own.
_addresses = (f"127.{1 + os.getpid() % 250}.{1 + n // 250}.{1 + n % 250}" for n in itertools.count())


class Kubelet:
    def __init__(self, space):
        self._space, self._servers = space, []

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def new_pods(self, owner, count=1):
        def found():
            pods = self._space.list("Pod", f"owner-name={owner}")
            pods = [pod for pod in pods if pod["status"]["phase"] == "Pending"]
            return len(pods) >= count and pods

        return wait_until(found, f"{count} new pods of {owner}")

    def set_status(self, pod, **status):
        self._space.cluster.patch(self._space.path("Pod", pod["metadata"]["name"], "status"), {"status": status})

    def run_silently(self, pod, address=None):
        address = address or next(_addresses)
        ready = [{"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}]
        self.set_status(pod, phase="Running", podIP=address, podIPs=[{"ip": address}], conditions=ready)

    def run(self, pod, **fields):
        """Returns the pod's report. Change it, and the pod says something else."""
        config = self._space.get("ConfigMap", config_name(pod["spec"]))
        resource = json.loads(config["data"]["pod.json"])["resource"]
        entries = [
            {"name": name, "type": "webhook", "state": "listening"} for name in resource["spec"].get("webhook", ())
        ]
        report = {
            "kind": resource["kind"],
            **{name: resource["metadata"][name] for name in ("namespace", "name", "generation")},
            "partition": int(pod["metadata"]["labels"]["tocsin.dev/partition"]),
            "ready": True,
            "connected": True,
            "leader": True,
            "entries": entries,
            **fields,
        }

        self._serve(pod, lambda: {"ready": report["ready"], "resources": [report]})
        return report

    def run_pool(self, pod):
        """Its mounts are refreshed only when it is annotated. Returns what it says of each member besides, by name."""
        sources, extras, mounted = pod["spec"]["volumes"][0]["projected"]["sources"], {}, {}
        names = {source["configMap"]["name"] for source in sources}

        def status():
            annotations = (self._space.get("Pod", pod["metadata"]["name"]) or pod)["metadata"]["annotations"]
            if annotations != mounted.get("annotations"):
                data = [each["data"] for each in self._space.list("ConfigMap") if each["metadata"]["name"] in names]
                texts = [text for each in data for file, text in each.items() if file.endswith(".json")]
                mounted.update(annotations=annotations, members=[json.loads(t)["resource"]["metadata"] for t in texts])
            leading = {"kind": "Sensor", "ready": True, "connected": True, "leader": True}
            reports = [leading | member | extras.get(member["name"], {}) for member in mounted["members"]]
            return {"ready": True, "resources": reports}

        self._serve(pod, status)
        return extras

    def _serve(self, pod, status):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = json.dumps({"version": "test", **status()}).encode()
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                """Keeps the tests' output clean."""

        server = ThreadingHTTPServer((next(_addresses), 7777), Handler)
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        self._servers.append(server)
        self.run_silently(pod, server.server_address[0])
