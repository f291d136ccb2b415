"""Recipes, run for real where their own tests must assume what a source sends."""

import re

import yaml

from tests.support.kube import KubeCluster
from tests.support.ports import free_port
from tests.support.servers import ROOT
from tests.support.tocsin import Sink, Tocsin, web
from tests.support.waiting import wait_until


def example(name, changes=()):
    text = (ROOT / f"examples/{name}/{name}.yaml").read_text()
    for old, new in dict(changes).items():
        assert old in text
        text = text.replace(old, new)
    return yaml.safe_load_all(text)


def test_a_pod_that_fails_and_goes_on_changing_gets_one_job(tmp_path):
    pods = "/api/v1/namespaces/default/pods"

    def diagnosed():
        jobs = cluster.get("/apis/batch/v1/namespaces/default/jobs")["items"]
        return sorted(job["spec"]["template"]["spec"]["containers"][0]["args"][0] for job in jobs)

    def fail(name):
        spec = {"containers": [{"name": "main", "image": "shop"}], "serviceAccountName": "shop"}
        cluster.post(pods, {"metadata": {"name": name, "labels": {"app": "shop"}}, "spec": spec})
        cluster.patch(f"{pods}/{name}/status", {"status": {"phase": "Failed"}})
        wait_until(lambda: name in diagnosed(), f"a Job for {name}")

    (tmp_path / "kube").mkdir()
    with KubeCluster(tmp_path / "kube") as cluster:
        cluster.kubectl("create", "serviceaccount", "shop", "--namespace=default")
        with Tocsin(tmp_path, *example("job-on-pod-failure"), env={"KUBECONFIG": str(cluster.kubeconfig)}) as tocsin:
            fail("first")
            for mark in "ab":
                cluster.patch(f"{pods}/first", {"metadata": {"labels": {"seen": mark}}})
            # Events are read in order, so this one's Job shows that the changes have been dealt with.
            fail("second")
            assert re.findall(r"^tocsin_firings_total{.*} (.*)", tocsin.get("/metrics").text, re.MULTILINE) == ["2.0"]
        assert diagnosed() == ["first", "second"]


def test_alertmanager_is_sent_a_list_and_an_end_only_when_the_alert_clears(tmp_path):
    port = free_port()
    with Sink() as sink:
        changes = {"12555": str(port), "http://localhost:9093": sink.url, "for: 2m, ": ""}
        with Tocsin(tmp_path, *example("alertmanager", changes)):
            for depth in (5000, 10):
                web.post(f"http://127.0.0.1:{port}/depth", json={"queue": "mail", "depth": depth})
            (raised,), (cleared,) = (call.body for call in sink.wait_for(2, "/api/v2/alerts"))
    assert raised["labels"] == cleared["labels"] == {"alertname": "QueueLong", "queue": "mail"}
    assert ("endsAt" in raised, "endsAt" in cleared) == (False, True)
