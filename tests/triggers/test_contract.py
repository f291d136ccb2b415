"""What every trigger that has a connection promises. To add one, write a row and put it in ROWS."""

import asyncio
import json
from collections.abc import Callable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field
from types import SimpleNamespace
from urllib.parse import quote

import nats
import pytest
from aiohttp import web

from tests.support.actions import failure_of, firing_of, performing, trigger_of
from tests.support.broker_tls import BASIC_AUTH, PASSWORD, USERNAME, ref
from tests.support.cloud.azure import AzureMessaging
from tests.support.kafka import PRODUCE, MockKafka
from tests.support.kube import KubeCluster
from tests.support.receivers import MailServer, Relay, TriggerService, WebServer
from tests.support.servers import NatsServer
from tests.support.waiting import eventually, wait_until
from tocsin.net.auth import basic_authorization
from tocsin.triggers.registry import Actions

SECRETS = {"login/username": USERNAME, "login/password": PASSWORD}


@dataclass
class Row:
    # Where the receiver listens.
    port: int
    # The trigger's block, given the port to talk to.
    block: Callable[[int], dict]
    # How many firings the receiver has taken.
    taken: Callable[[], int]
    # Makes the receiver refuse from now on, quoting the password if it can.
    refuse: Callable[[], object]
    fields: dict = field(default_factory=dict)
    # How many a client opens. Kafka's first only finds the brokers.
    connections: int = 1


@asynccontextmanager
async def web_row(block, reply=None):
    async with WebServer(lambda _: web.json_response(reply or {})) as server:

        def refuse():
            server.answer = lambda _: web.json_response({"message": PASSWORD}, status=403, reason=PASSWORD)

        yield Row(server.port, block, lambda: len(server.requests), refuse)


def http(_):
    return web_row(lambda port: {"url": f"http://127.0.0.1:{port}/?token={PASSWORD}", "basicAuth": BASIC_AUTH})


def slack(_):
    block = {"slackToken": ref("password"), "channel": "ops", "message": "hello"}
    return web_row(lambda port: block | {"apiURL": f"http://127.0.0.1:{port}"}, {"ok": True})


def open_whisk(_):
    block = {"actionName": "hello", "authToken": ref("password"), "payloadFrom": "a"}
    return web_row(lambda port: block | {"host": f"http://127.0.0.1:{port}"})


def aws_lambda(given):
    def block(port):
        given.monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        keys = {"accessKey": ref("username"), "secretKey": ref("password")}
        return {"functionName": "hello", "region": "eu-west-1", "payloadFrom": "a", **keys}

    return web_row(block)


@asynccontextmanager
async def email(_):
    block = {"host": "127.0.0.1", "from": "a@example.com", "to": ["b@example.com"], "subject": "s", "body": "b"}
    block |= {"username": USERNAME, "smtpPassword": ref("password")}
    async with MailServer() as server:
        yield Row(
            server.port,
            lambda port: block | {"port": port},
            lambda: len(server.mails),
            lambda: setattr(server, "refusal", f"554 not for {PASSWORD}"),
        )


@asynccontextmanager
async def custom(_):
    async with TriggerService() as server:
        yield Row(
            server.port,
            lambda port: {"serverURL": f"127.0.0.1:{port}", "spec": {"a": "b"}},
            lambda: sum(name == "Execute" for name, *_ in server.calls),
            lambda: setattr(server, "refusal", PASSWORD),
        )


@asynccontextmanager
async def kubernetes_row(given, path, resource, operation):
    cluster = given.cluster
    namespace = cluster.namespace()

    def block(port):
        kubeconfig = given.folder / "kubeconfig"
        kubeconfig.write_text(cluster.kubeconfig.read_text().replace(cluster.url, f"https://127.0.0.1:{port}"))
        given.monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
        return {"operation": operation, "source": {"resource": resource | {"metadata": {"generateName": "made-"}}}}

    yield Row(
        cluster.apiserver.port,
        block,
        lambda: len(cluster.get(path.format(namespace))["items"]),
        lambda: refuse_objects(cluster, namespace),
        {"namespace": namespace},
    )


def refuse_objects(cluster, namespace):
    """A namespace that is ending takes no new objects. The API server learns of that a moment later."""
    cluster.api.delete(f"/api/v1/namespaces/{namespace}")
    probe = {"metadata": {"name": "probe"}}
    wait_until(lambda: cluster.api.post(f"/api/v1/namespaces/{namespace}/secrets?dryRun=All", json=probe).is_error)


def k8s(given):
    return kubernetes_row(
        given, "/api/v1/namespaces/{}/configmaps", {"apiVersion": "v1", "kind": "ConfigMap"}, "create"
    )


def argo_workflow(given):
    return kubernetes_row(given, "/apis/argoproj.io/v1alpha1/namespaces/{}/workflows", {"spec": {}}, "submit")


@asynccontextmanager
async def nats_row(given):
    config, messages = given.folder / "nats.conf", []

    def permit(subject):
        user = {"user": USERNAME, "password": PASSWORD, "permissions": {"publish": subject}}
        config.write_text(json.dumps({"authorization": {"users": [user]}}))

    def refuse():
        permit("another")
        server.stop()
        server.start()

    async def take(message):
        messages.append(message)

    permit(">")
    with NatsServer(given.folder / "nats", "-c", config) as server:
        listener = await nats.connect(server.url, user=USERNAME, password=PASSWORD, allow_reconnect=False)
        await listener.subscribe("out", cb=take)
        await listener.flush()
        block = {"subject": "out", "payloadFrom": "a", "auth": {"basic": BASIC_AUTH}}
        try:
            yield Row(
                server.port, lambda port: block | {"url": f"nats://127.0.0.1:{port}"}, lambda: len(messages), refuse
            )
        finally:
            await listener.close()


@asynccontextmanager
async def kafka(given):
    def block(port):
        # A client goes on to the address that the broker gives out.
        cluster.control("broker_set_host_port", 1, b"127.0.0.1", port)
        return {"url": f"127.0.0.1:{port}", "topic": "out", "payloadFrom": "a"}

    given.monkeypatch.setattr("tocsin.clients.kafka.connection.REQUEST_SECONDS", 4)
    with closing(MockKafka()) as cluster:
        cluster.create_topic("out")
        yield Row(cluster.port, block, lambda: cluster.count("out"), lambda: cluster.refuse_next(PRODUCE, 29), {}, 2)


@asynccontextmanager
async def azure_row(given, fields):
    def block(port):
        given.monkeypatch.setitem(SECRETS, "login/azure", server.connection_string(port))
        return fields | {"connectionString": ref("azure"), "payloadFrom": "a"}

    server = AzureMessaging().start()
    server.queues["out"] = []
    try:
        yield Row(server.port, block, lambda: len(server.sent), lambda: setattr(server, "refusal", PASSWORD))
    finally:
        server.stop()


ROWS = {
    "azureEventHubs": lambda given: azure_row(given, {"hubName": "out"}),
    "azureServiceBus": lambda given: azure_row(given, {"queueName": "out"}),
    "http": http,
    "slack": slack,
    "openWhisk": open_whisk,
    "awsLambda": aws_lambda,
    "email": email,
    "custom": custom,
    "k8s": k8s,
    "argoWorkflow": argo_workflow,
    "nats": nats_row,
    "kafka": kafka,
}
# log has no connection.
WITHOUT_A_ROW = {"emit", "log", "sql", "cassandra", "notify"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with KubeCluster(tmp_path_factory.mktemp("kube")) as cluster:
        cluster.define("argoproj.io", "v1alpha1", "Workflow", "workflows")
        yield cluster


@pytest.fixture(params=ROWS)
def given(request, monkeypatch, tmp_path):
    kind = request.param
    cluster = request.getfixturevalue("cluster") if kind in ("k8s", "argoWorkflow") else None
    return SimpleNamespace(kind=kind, monkeypatch=monkeypatch, folder=tmp_path, cluster=cluster)


@pytest.fixture
async def rig(given):
    async with ROWS[given.kind](given) as row, Relay(row.port) as relay:
        template = {given.kind: row.block(relay.port)}
        async with performing(template, SECRETS, **row.fields) as performer:
            performer.load_client()
            yield SimpleNamespace(
                row=row, relay=relay, performer=performer, action=trigger_of(template).template.action
            )


async def discreet_failure(rig):
    message = str(await failure_of(rig.performer.perform(firing_of())))
    for spelling in (PASSWORD, quote(PASSWORD, safe=""), PASSWORD[:4], basic_authorization(USERNAME, PASSWORD)[6:]):
        assert spelling not in message
    return message


def test_every_trigger_has_a_row():
    fields = Actions.model_fields.values()
    assert {field.alias for field in fields if field.annotation is not object} == ROWS.keys() | WITHOUT_A_ROW


async def test_one_connection_is_opened_when_needed_then_reused_and_closed(rig):
    assert rig.performer.preview(firing_of()).error is None
    assert rig.relay.accepted == 0
    for _ in range(3):
        await rig.performer.perform(firing_of())
    await eventually(lambda: rig.row.taken() == 3)
    assert rig.relay.accepted == rig.row.connections
    await rig.performer.close()
    await eventually(lambda: rig.relay.open == 0, "the connection to close", timeout=3)


async def test_firings_may_run_at_once(rig):
    await asyncio.gather(*(rig.performer.perform(firing_of()) for _ in range(20)))
    await eventually(lambda: rig.row.taken() == 20)


async def test_a_refusal_is_a_failure(rig):
    rig.row.refuse()
    assert "timed out" not in await discreet_failure(rig)


@pytest.mark.parametrize("connected", [False, True])
async def test_silence_is_a_failure_and_the_next_attempt_can_succeed(rig, monkeypatch, connected):
    if connected:
        await rig.performer.perform(firing_of())
    rig.relay.silent = True
    with monkeypatch.context() as patch:
        patch.setattr(type(rig.action), "seconds_allowed", lambda *_: 0.3)
        assert await discreet_failure(rig) == "timed out after 0.3s"
    rig.relay.silent = False
    await rig.relay.hang_up()
    await rig.performer.perform(firing_of())


async def test_an_outage_is_a_failure_that_ends_with_it(rig):
    await rig.performer.perform(firing_of())
    await eventually(lambda: rig.row.taken() == 1)
    rig.relay.down = True
    await rig.relay.hang_up()
    await discreet_failure(rig)
    rig.relay.down = False
    await rig.performer.perform(firing_of())
    await eventually(lambda: rig.row.taken() == 2)
