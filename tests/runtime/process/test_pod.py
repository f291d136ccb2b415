"""`tocsin pod`, with its Secrets and ConfigMaps as files."""

import json
import os
import re
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tests.support.tocsin import TOCSIN, Tocsin
from tests.support.waiting import wait_until
from tests.test_layout import HEAVY
from tocsin.bus.address import BusAddress
from tocsin.bus.jetstream import connection
from tocsin.controller.bus.credentials import credentials_for
from tocsin.controller.bus.objects import client_data
from tocsin.core.clock import wall_clock
from tocsin.core.times import format_time
from tocsin.runtime.process.mounts import MountedValues


@pytest.fixture
def start_pod(nats_rig):
    def start(resource, created, generation=1, uid="uid-1"):
        pod = Tocsin(nats_rig.folder)
        resource["metadata"] |= {"uid": uid, "generation": generation, "creationTimestamp": format_time(created)}
        pod.file.write_text(json.dumps({"resource": resource, "bus": {"url": nats_rig.bus}}))
        addresses = ["--listen", f"127.0.0.1:{pod.port}", "--console", pod.console]
        pod.command = [*TOCSIN, "pod", str(pod.file), "--mounts", str(nats_rig.folder), *addresses]
        nats_rig.started.append(pod)
        return pod.start()

    return start


def mount(folder, path, text):
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / "next").write_text(text)
    (folder / "next").replace(folder / path)


def test_a_sensor_starts_at_its_creation_and_afresh_under_a_new_uid(nats_rig, start_pod):
    rig = nats_rig
    rig.start(rig.source())
    rig.send("a", "before")
    created = wall_clock()
    rig.send("a", "while the pod starts")
    pod = start_pod(rig.sensor(rig.call()), created)
    rig.sink.wait_for(1)
    pod.stop()
    rig.send("a", "between")
    start_pod(rig.sensor(rig.call()), wall_clock(), uid="uid-2")
    rig.send("a", "after")
    assert rig.bodies(2) == [{"a": "while the pod starts"}, {"a": "after"}]


def test_an_older_generation_never_takes_the_lease(nats_rig, start_pod):
    rig, created = nats_rig, wall_clock()
    start_pod(rig.sensor(rig.call()), created, generation=2).wait_ready().stop()
    old = start_pod(rig.sensor(rig.call()), created, generation=1)
    wait_until(lambda: (old.status()["problem"] or {}).get("reason") == "Superseded")
    assert not old.status()["leader"]


def test_a_standby_takes_over_with_the_newest_good_table_and_secret(nats_rig, start_pod):
    rig, created = nats_rig, wall_clock()
    mount(rig.folder, "config/owners/table.yaml", "k: old")
    mount(rig.folder, "secrets/api/token", "old\n")
    lookup = {"by": "data.body.v", "as": "owner", "configMap": {"name": "owners", "key": "table.yaml"}}
    header = {"name": "X-Token", "valueFrom": {"secretKeyRef": {"name": "api", "key": "token"}}}
    http = {"url": f"{rig.sink.url}/call", "payloadFrom": "owned", "secureHeaders": [header]}
    sensor = rig.sensor(
        rig.call(conditions="owned", template={"http": http}),
        rules=[{"name": "owned", "from": ["a"], "steps": [{"lookup": lookup}]}],
    )
    rig.start(rig.source())
    leader, standby = (start_pod(sensor, created).wait_ready() for _ in range(2))
    mount(rig.folder, "secrets/api/token", "new\n")
    mount(rig.folder, "config/owners/table.yaml", "k: new")
    wait_until(lambda: all("changed lookup table" in pod.log.read_text() for pod in (leader, standby)))
    mount(rig.folder, "config/owners/table.yaml", "[broken")
    wait_until(lambda: "LookupTableInvalid" in leader.warnings())
    rig.send("a", "k")
    rig.sink.wait_for(1)
    leader.stop()
    rig.send("a", "k")
    assert [(call.body["owner"], call.headers["x-token"]) for call in rig.sink.wait_for(2)] == [("new", "new")] * 2


def test_a_plain_sensors_pod_imports_nothing_heavy_until_its_console_is_asked(nats_rig, start_pod, monkeypatch):
    rig = nats_rig
    rig.start(rig.source())
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHONVERBOSE", "1")
    pod = start_pod(rig.sensor(rig.call()), wall_clock()).wait_ready()
    rig.send("a", 1)
    rig.sink.wait_for(1)
    assert [pod.get(path).status_code for path in ("/healthz", "/status", "/metrics?x=1")] == [200] * 3

    def imported():
        return set(re.findall(r"^import '([\w.]+)'", pod.log.read_text(), re.MULTILINE))

    unwanted = HEAVY - {"nats"} | {
        "opentelemetry",
        "prometheus_client",
        "yaml",
        "yarl",
        "sqlite3",
        "urllib.request",
        "tocsin.runtime.source.runner",
        "tocsin.triggers.slack",
        "tocsin.triggers.kubernetes.k8s",
        "tocsin.sources.registry",
        "tocsin.console.app",
        "tocsin.controller",
    }
    assert ("nats" in imported(), imported() & unwanted) == (True, set())
    assert pod.ask("state").returncode == 0
    assert "aiohttp" in imported()


def test_nats_still_finds_its_websocket_library_after_a_slim_import():
    code = (
        "import asyncio, sys; from tocsin.cli.slimming import import_slimly; import_slimly()\n"
        "from nats.aio.transport import WebSocketTransport; assert 'aiohttp' not in sys.modules\n"
        "async def main(): WebSocketTransport()\n"
        "asyncio.run(main()); assert 'aiohttp' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, env={}, capture_output=True)


def test_the_managed_buses_login_is_read_from_its_mount_without_a_yaml_parser(tmp_path, monkeypatch):
    credentials = credentials_for("localhost", {}, datetime.now(UTC))
    mount(tmp_path, "secrets/bus/auth", client_data(credentials)["client-auth"])
    address = BusAddress.model_validate({"url": "nats://bus", "accessSecret": {"name": "bus", "key": "auth"}})
    monkeypatch.setitem(sys.modules, "yaml", None)
    assert connection._login(address, MountedValues(tmp_path)) == {"user": "tocsin", "password": credentials.password}
