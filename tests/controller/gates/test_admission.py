"""The validating webhook, called by a real API server."""

import json

import pytest

from tests.support.operator import HOME, OperatorCluster
from tests.support.ports import free_port
from tests.support.resources import sensor, webhook_source
from tests.support.waiting import wait_until
from tocsin.controller.gates.certificate import CONFIGURATIONS

PORT = free_port()
VALUES = {"validatingWebhook": {"enabled": True}, "watchNamespaces": ["default"]}
WRONG = sensor("wrong", triggers=[{"template": {"name": "say", "conditions": "b", "log": {}}}])


def point_at_this_machine(cluster):
    client = {"service": None, "url": f"https://localhost:{PORT}/validate"}
    change = json.dumps({"webhooks": [{"name": "validate.tocsin.dev", "clientConfig": client}]})
    cluster.kubectl("patch", CONFIGURATIONS.plural, f"tocsin.{HOME}", "--patch", change)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with OperatorCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.install(VALUES, controllers="")
        point_at_this_machine(cluster)
        yield cluster
        assert cluster.refusals() == []


def apply(cluster, document, *flags):
    return cluster.kubectl("apply", "-f", "-", *flags, stdin=json.dumps(document), check=False)


def is_refused(cluster):
    return apply(cluster, WRONG | {"metadata": {"name": "tried"}}, "--dry-run=server").returncode != 0


def test_it_refuses_what_validate_would_and_fails_open(cluster):
    assert apply(cluster, WRONG).returncode == 0
    with cluster.operator(f"--admission-listen=127.0.0.1:{PORT}"):
        wait_until(lambda: is_refused(cluster), "the webhook to be trusted")
        assert "spec.triggers[0].template.conditions" in apply(cluster, WRONG | {"metadata": {"name": "n"}}).stderr
        assert (apply(cluster, sensor(), "--dry-run=server").stderr) == ""
        idle = webhook_source(webhook={"a": {"port": "1", "endpoint": "/a", "rotation": {}}})
        done = apply(cluster, idle, "--dry-run=server")
        assert (done.returncode, "Warning: spec.webhook.a.rotation: has no effect" in done.stderr) == (0, True)

        # One that is invalid already can be stopped, but not edited into another wrong spec.
        cluster.kubectl("label", "sensor", "wrong", "team=a")
        assert apply(cluster, WRONG | {"spec": WRONG["spec"] | {"suspend": True}}).returncode == 0
        assert apply(cluster, WRONG | {"spec": WRONG["spec"] | {"replicas": 2}}).returncode == 1
        cluster.kubectl("delete", "sensor", "wrong")
    assert not is_refused(cluster)


def test_its_certificate_outlives_a_restart_and_a_second_apply_of_the_chart_and_is_made_again_if_lost(cluster):
    def trusted():
        return cluster.get(CONFIGURATIONS.path(None, f"tocsin.{HOME}"))["webhooks"][0]["clientConfig"].get("caBundle")

    def serve():
        with cluster.operator(f"--admission-listen=127.0.0.1:{PORT}"):
            wait_until(lambda: is_refused(cluster), "the webhook to be trusted")
        return trusted()

    first = serve()
    client = {"url": None, "service": {"namespace": HOME, "name": "tocsin"}}
    change = json.dumps({"webhooks": [{"name": "validate.tocsin.dev", "clientConfig": client}]})
    cluster.kubectl("patch", CONFIGURATIONS.plural, f"tocsin.{HOME}", "--patch", change)
    cluster.install(VALUES, controllers="")
    assert trusted() == first
    point_at_this_machine(cluster)
    assert serve() == first
    cluster.kubectl("delete", "secret", "--namespace", HOME, "tocsin-webhook")
    assert serve() != first
