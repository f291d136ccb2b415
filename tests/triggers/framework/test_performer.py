import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from pydantic import ValidationError
from structlog.testing import capture_logs

from tests.support.actions import failure_of, firing_of, item, perform, performer_of, performing, trigger_of
from tests.support.broker_tls import BASIC_AUTH, ref
from tests.support.waiting import eventually
from tocsin.core.spec import all_faults, format_path
from tocsin.triggers import log
from tocsin.triggers.framework.pool import MOST_CLIENTS, ClientPool
from tocsin.triggers.registry import Actions

BASE = "http://127.0.0.1:9"


def test_the_triggers_parameters_come_first_and_may_edit_the_types_own():
    block = {"url": BASE, "payloadFrom": "a", "parameters": [item("host", "v")]}
    outer = [item("http.parameters.0.dest", value="headers.X-V"), item("http.timeout", "n")]
    preview = performer_of({"http": block}, parameters=outer).preview(firing_of({"v": "x", "n": 5}))
    assert (preview.error, preview.payload) == (None, {"v": "x", "n": 5})
    assert preview.template["http"]["headers"] == {"X-V": "x"}
    assert "host" not in preview.template["http"]


@pytest.mark.parametrize(
    ("block", "parameter", "value"),
    [
        ({"http": {"url": BASE, "basicAuth": BASIC_AUTH}}, item("http.basicAuth.password.key", "v"), "other"),
        ({"http": {"url": BASE}}, item("http.basicAuth", "v", useRawData=True), {"password": ref("other")}),
        ({"k8s": {"source": {"file": {"path": "/a"}}}}, item("k8s.source.file.path", "v"), "//var/./run/tocsin/x"),
    ],
)
def test_an_event_cannot_choose_a_secret(block, parameter, value):
    preview = performer_of(block, parameters=[parameter]).preview(firing_of({"v": value}))
    assert preview.error == "a parameter may not choose which Secret or ConfigMap is read"


@pytest.mark.parametrize(
    ("fields", "parameters", "message"),
    [
        ({}, [item("http.method", "v")], "with its parameters applied, http.method: "),
        ({}, [item("http.url", "missing")], "missing is missing"),
        ({"payloadFrom": "b"}, [], "this firing has no event of b"),
    ],
)
async def test_a_firing_that_cannot_be_built_fails_as_its_preview_says(fields, parameters, message):
    firing = firing_of({"v": "BREW"})
    async with performing({"http": {"url": BASE, **fields}}, parameters=parameters) as performer:
        assert message in performer.preview(firing).error
        assert str(await failure_of(performer.perform(firing))) == performer.preview(firing).error


MAIL = {"host": "h", "from": "a@example.com", "subject": "s", "body": "b"}
OBJECT = {"source": {"resource": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}}}
WORKFLOW = {"source": {"resource": {"metadata": {"name": "w"}}}}


@pytest.mark.parametrize(
    ("block", "fields", "path", "message"),
    [
        ({}, {}, "template", "give one trigger type"),
        ({"log": {}, "http": {"url": BASE}}, {}, "template", "http and log"),
        ({"http": {"url": "example.com"}}, {}, "template.http.url", "must be a URL"),
        ({"http": {"url": BASE, "headers": {"a b": "c"}}}, {}, "template.http.headers.a b", "header name"),
        (
            {"http": {"url": BASE, "headers": {"Content-Length": "1"}}},
            {},
            "template.http.headers.Content-Length",
            "remove",
        ),
        ({"http": {"url": BASE, "payloadFrom": "a", "payload": [item("x")]}}, {}, "template.http.payloadFrom", "both"),
        ({"http": {"url": BASE}}, {"parameters": [item("url")]}, "parameters[0].dest", "no effect"),
        ({"http": {"url": BASE}}, {"parameters": [item("http.uri")]}, "parameters[0].dest", "no field uri"),
        (
            {"http": {"url": BASE, "basicAuth": BASIC_AUTH}},
            {"parameters": [item("http.basicAuth.password.name")]},
            "parameters[0].dest",
            "which Secret",
        ),
        ({"log": {}}, {"policy": {"status": {"allow": [200]}}}, "policy.status", "no effect"),
        ({"argoWorkflow": WORKFLOW | {"operation": "stop"}}, {"policy": {"k8s": {}}}, "policy.k8s", "labels or until"),
        ({"k8s": OBJECT | {"operation": "delete"}}, {"policy": {"k8s": {"until": "true"}}}, "policy.k8s", "no effect"),
        (
            {"k8s": OBJECT | {"patchStrategy": "application/merge-patch+json"}},
            {},
            "template.k8s.patchStrategy",
            "patch",
        ),
        ({"email": MAIL}, {}, "template.email.to", "must not be empty"),
        ({"openWhisk": {"host": "h", "actionName": "a"}}, {}, "template.openWhisk.payload", "what to send"),
        ({"k8s": {"source": {}}}, {}, "template.k8s.source", "where the object comes from"),
        ({"k8s": {"source": {"inline": "a: ["}}}, {}, "template.k8s.source.inline", "not valid YAML"),
        ({"k8s": {"source": {"resource": {"apiVersion": "v1"}}}}, {}, "template.k8s.source.resource", "no kind"),
        (
            {"argoWorkflow": WORKFLOW | {"operation": "resubmit", "args": ["--memoized"]}},
            {},
            "template.argoWorkflow.args",
            "--memoized is not supported yet",
        ),
    ],
)
def test_faults_are_found_before_any_event(block, fields, path, message):
    [fault] = faults_of(block, **fields)
    assert format_path(fault.path) == path
    assert message in fault.message


def faults_of(block, **fields):
    return all_faults(trigger_of(block, **fields))


def test_a_field_that_a_parameter_fills_may_be_empty():
    assert faults_of({"email": MAIL}, parameters=[item("email.to.-1", "v")]) == []


@pytest.mark.parametrize("kind", ["pulsar"])
def test_a_type_that_is_not_built_is_refused_by_name(kind):
    with pytest.raises(ValidationError, match=rf"(?s){kind}.*not supported yet"):
        Actions.model_validate({kind: {"url": "x"}})


def test_the_table_loads_no_client():
    script = "import sys, tocsin.triggers.framework.performer; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"kubernetes", "grpc", "botocore", "aiosmtplib", "aiokafka", "cryptography", "httpx"} & set(loaded)


async def test_log_writes_each_event():
    with capture_logs() as lines:
        firing = await perform({"log": {}}, firing_of({"n": 1}, b={"n": 2}))
    assert [(line["dependencyName"], line["data"], line["firing"]) for line in lines] == [
        ("a", {"n": 1}, firing.id),
        ("b", {"n": 2}, firing.id),
    ]


async def test_log_thins_its_output_and_counts_what_it_skipped(monkeypatch):
    with capture_logs() as lines:
        async with performing({"log": {"intervalSeconds": 10}}) as performer:
            for second in (0, 1, 9, 10, 11):
                monkeypatch.setattr(log, "monotonic", lambda second=second: second)
                await performer.perform(firing_of({"at": second}))
    assert [(line["data"]["at"], line["skipped"]) for line in lines] == [(0, 0), (10, 2)]


class Clients:
    def __init__(self):
        self.pool, self.opened, self.closed = ClientPool(), [], []

    def loan(self, name):
        @asynccontextmanager
        async def opener():
            await asyncio.sleep(0)
            self.opened.append(name)
            yield name
            self.closed.append(name)

        return self.pool.lend(name, opener)

    async def use(self, name):
        async with self.loan(name) as client:
            return client


async def test_attempts_that_start_together_share_one_client():
    clients = Clients()
    assert await asyncio.gather(*(clients.use("a") for _ in range(5))) == ["a"] * 5
    await clients.pool.close()
    assert clients.opened == clients.closed == ["a"]


async def test_the_oldest_client_is_closed_but_not_while_in_use():
    clients = Clients()
    async with clients.loan("busy"):
        for number in range(MOST_CLIENTS + 1):
            await clients.use(number)
        await eventually(lambda: clients.closed == [0])
    await eventually(lambda: clients.closed == [0, "busy"])
    await clients.pool.close()
    assert len(clients.closed) == len(clients.opened) == MOST_CLIENTS + 2
