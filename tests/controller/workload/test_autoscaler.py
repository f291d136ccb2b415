"""The example's HorizontalPodAutoscaler, run by Kubernetes' own controller. Only the metrics adapter is a stand-in."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from tests.support.kube import KubeCluster
from tests.support.servers import ROOT
from tests.support.waiting import wait_until
from tocsin.runtime.process import metrics

GROUP, VERSION = "external.metrics.k8s.io", "v1beta1"
SENSOR = "/apis/tocsin.dev/v1alpha1/namespaces/default/sensors/meters"


class Adapter(BaseHTTPRequestHandler):
    def do_GET(self):
        url, body = (
            urlsplit(self.path),
            {"kind": "APIResourceList", "groupVersion": f"{GROUP}/{VERSION}", "resources": []},
        )
        if "/namespaces/" in url.path:
            name = url.path.rpartition("/")[2]
            self.server.asked.add((name, *parse_qs(url.query)["labelSelector"]))
            item = {"metricName": name, "timestamp": "2026-01-05T00:00:00Z", "value": str(self.server.lag)}
            body = {"kind": "ExternalMetricValueList", "apiVersion": f"{GROUP}/{VERSION}", "items": [item]}
        self.send_response(200 if VERSION in url.path else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        """Keeps the tests' output clean."""


@pytest.fixture
def cluster(tmp_path):
    with KubeCluster(tmp_path) as cluster:
        cluster.kubectl("apply", "-f", ROOT / "crds")
        cluster.kubectl("wait", "--for=condition=Established", "--timeout=120s", "-f", ROOT / "crds")
        yield cluster


@pytest.fixture
def adapter(cluster):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.ca, cluster.ca.with_suffix(".key"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Adapter) as server:
        server.socket, server.lag, server.asked = tls.wrap_socket(server.socket, server_side=True), 0, set()
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        service = {"metadata": {"name": "adapter"}, "spec": {"type": "ExternalName", "externalName": "localhost"}}
        cluster.post("/api/v1/namespaces/default/services", service)
        spec = {"group": GROUP, "version": VERSION, "groupPriorityMinimum": 100, "versionPriority": 100}
        spec |= {"service": {"namespace": "default", "name": "adapter", "port": server.server_port}}
        registration = {"metadata": {"name": f"{VERSION}.{GROUP}"}, "spec": spec | {"insecureSkipTLSVerify": True}}
        cluster.post("/apis/apiregistration.k8s.io/v1/apiservices", registration)
        cluster.kubectl("wait", "--for=condition=Available", f"apiservice/{VERSION}.{GROUP}", "--timeout=120s")
        yield server
        server.shutdown()


def test_the_autoscaler_follows_the_lag(cluster, adapter):
    def settle(lag, count):
        adapter.lag = lag
        wait_until(lambda: cluster.get(SENSOR)["spec"]["partitions"] == count, f"{count} partitions")
        # As the operator does: see test_workloads.py.
        cluster.patch(f"{SENSOR}/status", {"status": {"partitions": count, "selector": "sensor-name=meters"}})

    example = ROOT / "examples/autoscale/autoscale.yaml"
    cluster.kubectl("apply", "-f", example)
    # Its waits, of minutes and hours, are cut out.
    behavior = list(yaml.safe_load_all(example.read_text()))[-1]["spec"]["behavior"]
    for way in behavior.values():
        way["stabilizationWindowSeconds"], way["policies"][0]["periodSeconds"] = 0, 1
    autoscaler = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers/meters"
    cluster.patch(autoscaler, {"spec": {"behavior": behavior}})
    settle(0, 1)
    cluster.start_controllers("horizontalpodautoscaling", "--horizontal-pod-autoscaler-sync-period=1s")

    for lag, count in ((90_000, 2), (190_000, 4), (5_000_000, 8), (0, 1)):
        settle(lag, count)
    assert adapter.asked == {("tocsin_sensor_lag_events", "sensor_name=meters")}
    assert "sensor_name" in metrics.METRICS["sensor_lag_events"][1]
