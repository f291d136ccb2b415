"""A running Tocsin mends what happens to its bus, with no restart, and says what was lost."""

import asyncio
import json
import shutil

import nats
import pytest
from aiohttp.test_utils import TestClient, TestServer

from tests.support.secrets import GivenSecrets
from tests.support.servers import NatsServer
from tests.support.tocsin import dependencies, manifest
from tests.support.waiting import eventually, wait_until
from tocsin.bus.sqlite.bus import EmbeddedBus, EmbeddedStream
from tocsin.core.waiting import alongside
from tocsin.resources.models.sensor import Sensor
from tocsin.runtime.journal import lease
from tocsin.runtime.process.health import health_app
from tocsin.runtime.process.process import Process


@pytest.fixture
def admin(nats_server):
    def do(action):
        async def connected():
            client = await nats.connect(nats_server.url)
            try:
                return await action(client.jetstream())
            finally:
                await client.close()

        return asyncio.run(connected())

    return do


@pytest.fixture
def delete_stream(admin, nats_server, nats_rig):
    def delete(name):
        # Any of them would make the stream again too soon.
        running = [tocsin for tocsin in nats_rig.started if tocsin.process.poll() is None]
        for tocsin in running:
            tocsin.freeze()
        admin(lambda js: js.delete_stream(name))
        nats_server.wait_until_deleted(name)
        for tocsin in running:
            tocsin.thaw()

    return delete


async def journal_of(js):
    return next(info for info in await js.streams_info() if "journal" in info.config.name)


@pytest.mark.parametrize("outage", ["restart", "freeze"])
def test_while_the_bus_is_away_nothing_is_accepted_and_afterwards_all_goes_on(nats_rig, nats_server, outage):
    rig = nats_rig
    tocsin = rig.run(rig.call(conditions="a && b"))
    rig.send("a", 1)
    nats_server.kill() if outage == "restart" else nats_server.freeze()
    assert rig.post("a", 1).status_code == 503
    wait_until(lambda: tocsin.get("/readyz").status_code == 503)
    assert tocsin.status()["problem"]["reason"] == "BusUnreachable"
    assert tocsin.get("/healthz").status_code == 200
    assert [rig.post("a", 1).status_code for _ in range(50)] == [503] * 50
    nats_server.start() if outage == "restart" else nats_server.thaw()
    tocsin.wait_ready()
    rig.send("b", 2)
    assert rig.bodies(1) == [{"a": "1", "b": "2"}]
    wait_until(lambda: not tocsin.warnings(), "the warnings to end")
    assert len(tocsin.log.read_text().splitlines()) < 30


def test_it_waits_for_a_bus_that_is_not_there_yet(nats_rig, nats_server):
    rig = nats_rig
    tocsin = rig.run(rig.call())
    tocsin.stop()
    nats_server.stop()
    tocsin.start()
    wait_until(lambda: "cannot connect" in tocsin.get("/readyz").text)
    nats_server.start()
    tocsin.wait_ready()
    rig.send("a", 1)
    assert rig.bodies(1) == [{"a": "1"}]


def test_a_deleted_consumer_and_a_foreign_message_stop_nothing(nats_rig, admin):
    rig = nats_rig
    tocsin = rig.run(rig.call())
    rig.send("a", 1)
    rig.sink.wait_for(1)

    async def meddle(js):
        for consumer in await js.consumers_info("default"):
            await js.delete_consumer("default", consumer.name)
        await js.publish("default.src.a", b"not an event")

    admin(meddle)
    rig.send("a", 2)
    assert rig.bodies(2) == [{"a": "1"}, {"a": "2"}]
    assert tocsin.status()["dropped"] == {"not_cloudevent": 1}


@pytest.mark.parametrize("sensor_is_down", [False, True])
@pytest.mark.parametrize("new_events", [1, 8])
def test_a_recreated_stream_is_read_from_its_start(nats_rig, delete_stream, sensor_is_down, new_events):
    rig = nats_rig
    rig.start(rig.source())
    tocsin = rig.start(rig.sensor(rig.call()))
    rig.send("a", 1, 2, 3)
    rig.settle(tocsin, fired=3, pending=0)
    if sensor_is_down:
        tocsin.stop()
    delete_stream("default")
    rig.send("a", *range(4, 4 + new_events))
    if sensor_is_down:
        tocsin.start()
    assert sorted(int(body["a"]) for body in rig.bodies(3 + new_events)) == list(range(1, 4 + new_events))
    assert tocsin.warnings() == {"StreamRecreated"}


def test_events_that_the_bus_cannot_read_are_never_passed_over_in_silence(nats_rig, nats_server, admin):
    rig, files = nats_rig, nats_server.files_of("default")
    source, tocsin = rig.start(rig.source()), rig.start(rig.sensor(rig.call()))
    rig.send("a", 1)
    rig.settle(tocsin, fired=1, pending=0)
    tocsin.stop()
    rig.send("a", 2, 3)
    source.stop()
    # A restart empties the server's cache.
    nats_server.stop()
    nats_server.start()
    (files / "msgs").rename(files / "away")
    tocsin.start()
    wait_until(lambda: "cannot read them" in str(tocsin.status()["problem"]) or "StreamGap" in tocsin.warnings())
    if "StreamGap" in tocsin.warnings():
        # Newer servers write off the messages of a missing file.
        assert admin(lambda js: js.stream_info("default")).state.messages == 0
        return
    assert tocsin.get("/readyz").status_code == 503
    (files / "away").rename(files / "msgs")
    assert sorted(body["a"] for body in rig.bodies(3)) == ["1", "2", "3"]
    tocsin.wait_ready()


def test_a_message_deleted_by_hand_does_not_pass_for_an_unreadable_stream(nats_rig, admin):
    rig = nats_rig
    tocsin = rig.run(rig.call(conditions="a -> !b", template={"conditionsWithin": "4s"}))
    rig.send("a", 1)
    rig.settle(tocsin, received=1)
    tocsin.stop()
    _, last = (admin(lambda js: js.publish("default.other.c", b"{}")) for _ in range(2))
    admin(lambda js: js.delete_msg("default", last.seq))
    tocsin.start()
    assert rig.bodies(1) == [{"a": "1"}]


def test_a_bus_that_lost_everything_is_set_up_again(nats_rig, nats_server):
    rig = nats_rig
    tocsin = rig.run(rig.call())
    rig.send("a", 1)
    rig.settle(tocsin, fired=1, pending=0)
    nats_server.kill()
    shutil.rmtree(nats_server.folder / "jetstream")
    nats_server.start()
    wait_until(lambda: rig.post("a", 2, **{"Idempotency-Key": "second"}).status_code == 200)
    assert rig.bodies(2) == [{"a": "1"}, {"a": "2"}]
    assert "JournalLost" in tocsin.warnings()


def test_events_dropped_unread_are_reported_as_a_gap(nats_rig, admin):
    rig = nats_rig
    rig.start(rig.source())
    tocsin = rig.start(rig.sensor(rig.call()))
    rig.send("a", 1)
    rig.settle(tocsin, fired=1, pending=0)
    tocsin.stop()
    rig.send("a", 2, 3, 4)
    admin(lambda js: js.purge_stream("default", keep=1))
    tocsin.start()
    assert rig.bodies(2) == [{"a": "1"}, {"a": "4"}]
    (warning,) = wait_until(lambda: tocsin.status()["warnings"])
    assert (warning["reason"], "up to 2 events" in warning["message"]) == ("StreamGap", True)


@pytest.mark.parametrize("sensor_is_down", [False, True])
def test_a_lost_journal_never_refires_history(nats_rig, admin, delete_stream, sensor_is_down):
    rig = nats_rig
    tocsin = rig.run(rig.call())
    rig.send("a", 1)
    rig.settle(tocsin, fired=1, pending=0)
    if sensor_is_down:
        tocsin.stop()
    delete_stream(admin(journal_of).config.name)
    if sensor_is_down:
        tocsin.start()
    wait_until(lambda: "JournalLost" in tocsin.warnings())
    tocsin.wait_ready()
    rig.send("a", 2)
    assert rig.bodies(2) == [{"a": "1"}, {"a": "2"}]


def test_snapshots_keep_the_journal_short(nats_rig, admin):
    rig = nats_rig
    tocsin = rig.run(rig.call(), rig.call("pair", "a && b"), state={"snapshotEvery": {"events": 10}})
    rig.send("a", *range(100))
    rig.settle(tocsin, fired=100, pending=0)
    wait_until(lambda: (state := admin(journal_of).state).messages < state.last_seq / 2)
    tocsin.kill()
    tocsin.start().wait_ready()
    rig.send("b", 1)
    assert rig.bodies(1, "/pair") == [{"a": "99", "b": "1"}]


@pytest.mark.parametrize(("record", "said"), [(b'{"v": 99}\n{}', "format version 99"), (b"\x00junk", "damaged")])
def test_a_newer_or_damaged_journal_is_refused_and_left_untouched(nats_rig, admin, record, said):
    tocsin = nats_rig.run(nats_rig.call())
    tocsin.stop()
    name = admin(journal_of).config.name
    last = admin(lambda js: js.publish(name, record)).seq
    done = tocsin.run_to_its_end()
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert admin(journal_of).state.last_seq == last


def test_a_stream_that_deletes_what_is_read_is_refused(nats_rig, admin, delete_stream):
    tocsin = nats_rig.run(nats_rig.call())
    tocsin.stop()
    delete_stream("default")
    admin(lambda js: js.add_stream(name="default", subjects=["default.*.*"], retention="workqueue"))
    done = tocsin.run_to_its_end()
    assert (done.returncode, "limits retention" in done.stderr) == (1, True)


async def test_a_stuck_loop_fails_healthz(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "_STUCK_SECONDS", 3)
    triggers = [{"template": {"name": "say", "log": {}}}]
    sensor = Sensor.model_validate(manifest("Sensor", "s", dependencies=dependencies("a"), triggers=triggers))
    process = Process(EmbeddedBus(tmp_path), "127.0.0.1")
    process.add(sensor, sensor.identity(), GivenSecrets(), "here")
    async with alongside(process.run()), TestClient(TestServer(health_app(process))) as client:
        await eventually(lambda: process.status().ready)
        assert (await client.get("/healthz")).status == 200
        monkeypatch.setattr(EmbeddedStream, "append", lambda *_: asyncio.Future())

        async def unhealthy():
            return (await client.get("/healthz")).status == 503

        await eventually(unhealthy)


def test_events_at_reused_sequences_are_read_after_the_stream_lost_its_end(nats_rig, nats_server):
    rig, stream, backup = nats_rig, nats_server.files_of("default"), nats_rig.folder / "backup"
    source, tocsin = rig.start(rig.source()), rig.start(rig.sensor(rig.call()))
    rig.send("a", 1)
    shutil.copytree(stream, backup)
    rig.send("a", 2, 3)
    rig.settle(tocsin, fired=3, pending=0)
    tocsin.stop()
    nats_server.stop()
    shutil.rmtree(stream)
    shutil.copytree(backup, stream)
    nats_server.start()
    source.wait_ready()
    rig.send("a", 4, 5, 6)
    tocsin.start()
    assert sorted(body["a"] for body in rig.bodies(6)) == list("123456")
    assert tocsin.warnings() == {"StreamRecreated"}


@pytest.mark.parametrize(
    ("denied", "reason"),
    [
        ("CONSUMER.MSG.NEXT.default.>", "BusUnreachable"),
        ("STREAM.CREATE.tocsin_marks", "UpkeepFailing"),
        ("STREAM.CREATE.tocsin_failed_sensor_default_s_local_0", "FailedStoreFull"),
    ],
)
def test_what_the_bus_will_not_do_shows_in_the_status(embedded_rig, tmp_path, denied, reason):
    rig, settings = embedded_rig, tmp_path / "nats.conf"
    user = {"user": "me", "password": "hunter2", "permissions": {"publish": {"deny": [f"$JS.API.{denied}"]}}}
    settings.write_text(f"authorization: {json.dumps({'users': [user]})}")
    rig.sink.answer = lambda _: 500
    with NatsServer(tmp_path / "nats", "-c", settings) as server:
        rig.bus = server.url.replace("//", "//me:hunter2@")
        tocsin = rig.run(rig.call())
        rig.send("a", 1)
        wait_until(lambda: reason in tocsin.get("/status").text, reason)
    assert "lacks a permission" in tocsin.log.read_text()
    assert "hunter2" not in tocsin.log.read_text() + tocsin.get("/status").text
