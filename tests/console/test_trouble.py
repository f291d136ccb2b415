"""The commands when things are not well: a short history, a standby, a slow viewer, and no bus."""

import itertools
import json
import socket
import threading

import nats
import pytest

from tests.support.console import ask, emit, publish, records, started
from tests.support.servers import NatsServer
from tests.support.tocsin import Sink, Tocsin, dependencies, manifest
from tests.support.waiting import wait_until

_numbers = itertools.count()


def sensor(sink):
    def post(name, conditions):
        return {"template": {"name": name, "conditions": conditions, "http": {"url": f"{sink.url}/{name}"}}}

    in_prod = {"data": [{"path": "env", "type": "string", "value": ["prod"]}]}
    return manifest(
        "Sensor",
        "ci",
        dependencies=dependencies("build", filters=in_prod) + dependencies("scan", "bad", "slow", "noise"),
        rules=[{"name": "all-noise", "from": ["noise"]}],
        triggers=[post("deploy", "build && scan"), post("broken", "bad"), post("wait", "slow")],
        state={"history": 20, "maxPendingFirings": 2},
    )


@pytest.fixture(scope="module")
def bus(tmp_path_factory):
    with NatsServer(tmp_path_factory.mktemp("nats")) as bus:
        yield bus


@pytest.fixture(scope="module")
def sink():
    with Sink() as sink:
        sink.answer = lambda call: 500
        yield sink


@pytest.fixture(scope="module")
def running(tmp_path_factory, bus, sink):
    with Tocsin(tmp_path_factory.mktemp("leader"), sensor(sink), bus=bus.url) as running:
        yield running


def flood(running, bus, count, padding=""):
    before = running.status()["received"]
    publish(bus, "src/noise", {f"noise-{next(_numbers)}": {"padding": padding} for _ in range(count)})
    wait_until(lambda: running.status()["received"] >= before + count, "the flood to be read")


def ending(running, event_id):
    last = records(running, "why", event_id)[-1]
    return last["summary"], last["inferred"]


def test_why_pieces_together_what_has_left_the_history(running, bus):
    failed = running.status()["failed"]
    staging, prod = (emit(running, "src/build", {"env": env}) for env in ("staging", "prod"))
    bad, noise = emit(running, "src/bad", {}), emit(running, "src/noise", {}, 'an "odd" ID')
    wait_until(lambda: running.status()["failed"] > failed)
    flood(running, bus, 25_000)
    assert ending(running, staging) == (
        "dropped at dependency/build (filtered): filter data[0]: env is 'staging', wanted prod",
        True,
    )
    assert ending(running, prod)[0].startswith("held at trigger/deploy")
    assert ending(running, noise)[0] == "passed dependency/noise; the rest is no longer known"
    assert ending(running, bad)[0].startswith("fired trigger/broken, which failed for good")
    assert "pieced together" in ask(running, "why", bad).err

    running.stop()
    running.start().wait_ready()
    assert ending(running, bad)[0].startswith("fired trigger/broken, which failed for good")


def test_why_says_that_an_event_waits_behind_pending_firings(running, sink, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(sink, "answer", lambda call: release.wait(60) and 200)
    try:
        sent = [emit(running, "src/slow", {}) for _ in range(3)]
        sink.wait_for(2, "/wait")
        assert ending(running, sent[0])[0] == "fired trigger/wait, which has not finished an attempt yet"
        assert ending(running, sent[2])[0] == "it waits on the bus, since too many firings are pending"
    finally:
        release.set()
    sink.wait_for(3, "/wait")


def test_a_viewer_that_reads_nothing_holds_up_nothing(running, bus):
    with socket.socket() as viewer:
        viewer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        viewer.connect(("127.0.0.1", running.console_port))
        viewer.sendall(b"GET /api/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert viewer.recv(15) == b"HTTP/1.1 200 OK"
        flood(running, bus, 3000, "x" * 5000)
        assert running.is_ready()


def test_tap_of_a_source_misses_nothing_in_a_flood(running, bus):
    with started("tap", "src/noise", "--limit", "3000", "-o", "jsonl", "--console", running.console) as tap:
        tap.stderr.readline()
        flood(running, bus, 3000)
        out, _ = tap.communicate(timeout=60)
    numbers = [int(json.loads(line)["id"].partition("-")[2]) for line in out.splitlines()]
    assert numbers == list(range(numbers[0], numbers[0] + 3000))


async def test_tap_goes_on_where_it_was_when_the_bus_forgets_its_reader(running, bus):
    with started("tap", "src/noise", "--limit", "2", "-o", "jsonl", "--console", running.console) as tap:
        tap.stderr.readline()
        assert emit(running, "src/noise", {}) == json.loads(tap.stdout.readline())["id"]
        async with await nats.connect(bus.url) as client:
            for consumer in await client.jetstream().consumers_info("default"):
                await client.jetstream().delete_consumer("default", consumer.name)
        assert emit(running, "src/noise", {}) == json.loads(tap.stdout.readline())["id"]


def test_tap_of_a_rule_says_when_it_missed_events(running, bus):
    with started("tap", "all-noise", "--console", running.console) as tap:
        tap.stderr.readline()
        flood(running, bus, 1000)
        assert "may have been missed" in tap.stderr.readline()
        assert tap.stdout.readline().startswith("TIME")


def test_a_standby_lists_and_emits_but_names_the_leader_for_the_rest(running, bus, sink, tmp_path):
    with Tocsin(tmp_path, sensor(sink), bus=bus.url) as standby:
        sent = ask(standby, "emit", "src/bad").out.strip()
        wait_until(lambda: sent in [each["events"]["bad"]["id"] for each in records(standby, "failed", "list")])
        for command in ("state", f"why {sent}", "failed retry --all"):
            done = ask(standby, *command.split(), status=1)
            assert done.err.startswith("tocsin: sensor/ci is on standby here: ask its leader, ")
            assert done.err.endswith(f"{running.port}\n")


def test_one_line_while_the_bus_is_away(running, bus):
    with started("tap", "--console", running.console) as tap:
        tap.stderr.readline()
        bus.stop()
        assert tap.wait(60) == 1
        assert tap.stderr.read().startswith("tocsin: the bus is away")
    for command in ("emit src/scan", "tap --since 1h", "failed list", "failed retry --all"):
        done = ask(running, *command.split(), status=1)
        assert done.err.startswith("tocsin: the bus is away: ")
        assert done.err.count("\n") == 1
    bus.start()
    running.wait_ready()


def test_why_names_the_cause_of_a_firing_whose_attempt_alone_is_in_the_history(tmp_path):
    released = threading.Event()
    with Sink() as sink, Tocsin(tmp_path, sensor(sink)) as running:
        sink.answer = lambda _: released.wait(60) and 200
        cause = emit(running, "src/slow", {})
        (call,) = sink.wait_for(1)
        for _ in range(10):
            emit(running, "src/noise", {})
        wait_until(lambda: running.status()["received"] == 11)
        released.set()
        wait_until(lambda: not running.status()["pending"])
        steps = [(step["outcome"], step["causes"]) for step in records(running, "why", call.id) if "outcome" in step]
    assert steps == [("fired", [cause]), ("succeeded", [])]
