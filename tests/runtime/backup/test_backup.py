"""A backup and a restore move everything, once, and refuse what is damaged or would overwrite."""

import io
import json
import stat
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.support.asking import asked
from tests.support.in_process import open_bus, publish, running, sensor, status_of, stop, warnings_of
from tests.support.tocsin import TOCSIN, dependencies, manifest
from tests.support.waiting import eventually
from tocsin.bus.deeds import Deeds
from tocsin.core.clock import wall_clock
from tocsin.core.errors import BusUnavailable, StoreRefused, TocsinError
from tocsin.core.event import Event
from tocsin.core.identity import Identity
from tocsin.core.times import format_time
from tocsin.core.waiting import alongside
from tocsin.engine.state.format import HEAD
from tocsin.runtime.backup import format as file_format
from tocsin.runtime.backup.contents import check_backup
from tocsin.runtime.backup.restoring import Restore
from tocsin.runtime.backup.writing import Backup
from tocsin.runtime.journal.writer import Writer
from tocsin.runtime.lasting.reading import read_journal

IDLE = manifest("EventSource", "idle", calendar={"tick": {"interval": "9h"}})


@asynccontextmanager
async def connected(where):
    bus = open_bus(where)
    try:
        async with alongside(bus.maintain()):
            await eventually(lambda: not bus.trouble)
            yield bus
    finally:
        await bus.close()


async def back_up(bus, is_local=True):
    return io.BytesIO(b"".join([piece async for piece in Backup(bus, "", is_local, wall_clock()).pieces()]))


async def restore(where, file, scopes=(True,), namespace="", reads_older=None):
    async with connected(where) as bus:
        await Restore(bus, file, check_backup(file), namespace, scopes, wall_clock(), reads_older).run()


def joining(endpoint, name="s", state_id="", **spec):
    joins = endpoint.trigger(name=state_id or name, conditions="a && b")
    return sensor(joins, name=name, dependencies=dependencies("a", "b", key="data"), state={"id": state_id}, **spec)


async def send(process, name, *keys):
    for key in keys:
        await publish(process, key, name)


async def prepared(where, endpoint):
    """Both have fired for 1, kept the firing for 2, and hold 3 to 5. `s` has fired for 3, which `slow` has not read."""
    endpoint.answer = lambda call: 500 if call.body == 2 else 200
    quick, slow = joining(endpoint, partitions=2), joining(endpoint, "slow", "kept")
    async with running(open_bus(where), quick, slow) as process:
        await send(process, "a", 1, 2, 3, 4, 5)
        await send(process, "b", 1, 2)
        await eventually(lambda: len(endpoint.calls) == 4 and sum(r.failed for r in process.status().resources) == 2)
        await stop(process)
    async with running(open_bus(where), quick) as process:
        await send(process, "b", 3)
        await eventually(lambda: len(endpoint.calls) == 5)
        await stop(process)
    async with running(open_bus(where), IDLE) as process:
        await send(process, "b", 4)
        file = await back_up(process.bus)
    endpoint.calls.clear()
    endpoint.answer = lambda call: 200
    return file


async def carry_on(where, endpoint, slow_name="slow"):
    async with running(
        open_bus(where), joining(endpoint, partitions=2), joining(endpoint, slow_name, "kept")
    ) as process:
        await send(process, "b", 5)
        await eventually(lambda: sum(call.body == 5 for call in endpoint.calls) == 2)
        for runner in process.sensors:
            await runner.settle_failed(retry=True)
        await eventually(lambda: len(endpoint.calls) >= 7 and not any(r.pending for r in process.status().resources))
        assert not any(warnings_of(process, index) for index in range(3))
        await stop(process)
    calls, endpoint.calls = endpoint.calls, []
    assert sorted((call.path, call.body) for call in calls) == [
        *(("/kept", key) for key in (2, 3, 4, 5)),
        *(("/s", key) for key in (2, 4, 5)),
    ]
    return {call.id for call in calls if call.body != 5}


async def test_another_bus_carries_on_with_the_firings_and_ids_of_the_first(where, tmp_path, endpoint):
    file = await prepared(tmp_path / "old", endpoint)
    assert check_backup(file).describe() == "the state of 2 Sensors and 1 EventSource, and 2 events"
    await restore(where, file)
    with pytest.raises(TocsinError, match="restored here already"):
        await restore(where, file)
    # And on once more, before anything has read the restored events.
    async with connected(where) as bus:
        await restore(tmp_path / "third", await back_up(bus))
    wanted = await carry_on(tmp_path / "old", endpoint)
    assert await carry_on(where, endpoint, "renamed") == wanted
    assert await carry_on(tmp_path / "third", endpoint) == wanted


async def test_state_that_was_lost_from_a_bus_comes_back_without_a_second_copy_of_its_events(where, endpoint):
    file = await prepared(where, endpoint)
    with pytest.raises(TocsinError, match="already has state on this bus"):
        await restore(where, file)
    async with connected(where) as bus:
        await bus.discard({name for name in await bus.stored_names() if "_local_" in name})
        before = await bus.events.bounds()
        await restore(where, file)
        assert await bus.events.bounds() == before
    await carry_on(where, endpoint)


@pytest.mark.parametrize(("step", "calls"), [("store_again", 1), ("write", 2), ("write", 8), ("mark", 3)])
async def test_an_interrupted_restore_holds_sensors_back_and_can_be_run_again(
    tmp_path, endpoint, monkeypatch, step, calls
):
    file, new = await prepared(tmp_path / "old", endpoint), tmp_path / "new"
    owner, made = Writer if step == "write" else type(open_bus(tmp_path / "unused")), []
    real = getattr(owner, step)

    async def interrupted(self, *arguments, **options):
        await real(self, *([arguments[0][:1]] if step == "store_again" else arguments), **options)
        made.append(step)
        if len(made) == calls:
            raise BusUnavailable("cut off")

    with monkeypatch.context() as patch, pytest.raises(BusUnavailable):  # noqa: PT012
        patch.setattr(owner, step, interrupted)
        await restore(new, file)
    with pytest.raises(StoreRefused, match="being restored"):
        async with running(open_bus(new), joining(endpoint, "slow", "kept")):
            pass
    await restore(new, file)
    async with connected(new) as bus:
        assert (await bus.events.bounds()).count == 2
    await carry_on(new, endpoint)


async def test_the_slower_of_two_restores_leaves_alone_what_has_begun_to_run(tmp_path, endpoint, monkeypatch):
    file, new = await prepared(tmp_path / "old", endpoint), tmp_path / "new"
    restore_states = Restore._restore_states

    async def overtaken(self, *arguments):
        monkeypatch.undo()
        await restore(new, io.BytesIO(file.getvalue()))
        await carry_on(new, endpoint)
        await restore_states(self, *arguments)

    monkeypatch.setattr(Restore, "_restore_states", overtaken)
    with pytest.raises(TocsinError, match="restored here already"):
        await restore(new, file)
    async with running(open_bus(new), joining(endpoint, partitions=2)) as process:
        await eventually(lambda: not any(each.lag or each.pending for each in process.status().resources))
        await send(process, "a", 6)
        await send(process, "b", 6)
        await eventually(lambda: endpoint.calls and endpoint.calls[-1].body == 6)
    assert [call.body for call in endpoint.calls] == [6]


async def test_journals_keep_their_age_so_that_the_operator_reports_no_loss(tmp_path, endpoint):
    async def ages(where):
        async with running(open_bus(where), joining(endpoint, partitions=2), IDLE) as process:
            await eventually(lambda: all(each.journal_since for each in process.status().resources))
            found = [each.journal_since for each in process.status().resources]
            await stop(process)
        return found

    await restore(tmp_path / "new", await prepared(tmp_path / "old", endpoint))
    assert await ages(tmp_path / "new") == await ages(tmp_path / "old")


@pytest.mark.parametrize(("reads_older", "paired"), [(True, [1, 2]), (False, [2])])
async def test_events_that_waited_on_the_new_bus_for_hours_are_not_passed_over_unasked(
    tmp_path, endpoint, monkeypatch, reads_older, paired
):
    async with running(open_bus(tmp_path / "old"), joining(endpoint)) as process:
        await send(process, "a", 1, 2)
        await eventually(lambda: status_of(process).keys == 2)
        await stop(process)
    async with connected(tmp_path / "new") as bus:
        await bus.publish(Event("early", "src", "b", "webhook", 1, 1))
    monkeypatch.setattr("tocsin.runtime.backup.restoring.HOUR", 0)
    async with connected(tmp_path / "old") as bus:
        file = await back_up(bus)
    with pytest.raises(TocsinError, match="--read-older or --skip-older"):
        await restore(tmp_path / "new", file)
    await restore(tmp_path / "new", file, reads_older=reads_older)
    async with running(open_bus(tmp_path / "new"), joining(endpoint)) as process:
        await send(process, "b", 2)
        await eventually(lambda: len(endpoint.calls) == len(paired) and not status_of(process).pending)
    assert sorted(call.body for call in endpoint.calls) == paired


async def test_a_cluster_claims_by_name_once_and_then_tocsin_run_cannot(tmp_path, endpoint):
    await restore(tmp_path / "new", await prepared(tmp_path / "old", endpoint), (True, False), "shop")
    for uid, keys in [("one", 5), ("one", 5), ("", 0), ("two", 0)]:
        made = joining(endpoint, partitions=2)
        made["metadata"] |= {"namespace": "shop", "uid": uid, "creationTimestamp": format_time(wall_clock())}
        async with running(open_bus(tmp_path / "new"), made) as process:
            assert sum(each.keys for each in process.status().resources) == keys
            await stop(process)


async def test_suspended_firings_and_the_firing_log_come_along(where, tmp_path, endpoint):
    def made(suspend):
        return sensor(endpoint.trigger("ran"), endpoint.trigger("waits", suspend=suspend, atLeastOnce=True))

    async with running(open_bus(tmp_path / "old"), made(True)) as process:
        await send(process, "a", *(f"{n:0500}" for n in range(300)))
        await eventually(lambda: len(endpoint.calls) == 300 == status_of(process).pending)
        await stop(process)
    async with connected(tmp_path / "old") as bus:
        assert (await bus.spool(Identity("Sensor", "s")).bounds()).count
        await restore(where, await back_up(bus))
    async with asked(where, made(False)) as tocsin:
        await eventually(lambda: len(endpoint.to("/waits")) == 300)
        assert len(await tocsin.get("log", trigger="ran", limit=1000)) == 300
    assert [int(call.body) for call in endpoint.to("/waits")] == list(range(300))
    assert len(endpoint.to("/ran")) == 300


async def test_a_backup_that_a_trim_overtakes_holds_no_stale_entry(tmp_path, endpoint):
    made = joining(endpoint)
    made["spec"]["state"]["snapshotEvery"] = {"events": 3}
    async with running(open_bus(tmp_path / "old"), made) as process:
        (runner,), pieces = process.sensors, []
        await send(process, "a", 1, 2)
        await eventually(lambda: status_of(process).keys == 2)
        for _ in range(1100):
            await runner._leader.journal.stored()
        async for piece in Backup(process.bus, "", True, wall_clock()).pieces():
            pieces.append(piece)
            if len(pieces) == 3:
                last = runner.lease.writer.last_counted
                await send(process, "b", 1)
                await eventually(lambda: endpoint.calls and not status_of(process).pending)

                async def is_trimmed(last=last):
                    return (await process.bus.journal(runner.identity).bounds()).first > last

                await eventually(is_trimmed)
    file = io.BytesIO(b"".join(pieces))
    assert sum(getattr(frame, "afresh", False) for frame in file_format.read_frames(file)) == 2
    await restore(tmp_path / "new", file)
    async with running(open_bus(tmp_path / "new"), made) as process:
        await send(process, "b", 1, 2)
        await eventually(lambda: endpoint.calls[-1].body == 2)
    # What was pending at the backup may run again, under its ID.
    assert list({call.id: call.body for call in endpoint.calls}.values()) == [1, 2]


async def test_any_cut_or_flipped_byte_is_refused(tmp_path, endpoint):
    whole = (await prepared(tmp_path, endpoint)).getvalue()
    for at in range(len(whole)):
        for spoiled in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            with pytest.raises(TocsinError):
                check_backup(io.BytesIO(spoiled))
    with pytest.raises(TocsinError, match="checksum"):
        check_backup(io.BytesIO(whole + b"\n"))
    with pytest.raises(TocsinError, match="upgrade Tocsin"):
        check_backup(io.BytesIO(whole.replace(b"BACKUP 1", b"BACKUP 2")))


@pytest.mark.parametrize("name", ["fine", "../x", "a.*", "a_b", "a\n", ""])
def test_no_name_in_the_file_is_trusted(name):
    f, encoder = file_format, file_format.Encoder()
    state = f.State("Sensor", "default", name, True, "", 0, "default/s/local", 1)
    frames = [f.Head("0" * 16, 1), state, f.Partition(None, None), f.Tail(f.Position(0, 0), f.Position(0, 0))]
    file = io.BytesIO(encoder.start() + b"".join(map(encoder.frame, frames)) + encoder.end())
    if name == "fine":
        assert check_backup(file).states == [state]
    else:
        with pytest.raises(f.Damaged):
            check_backup(file)


def run(*arguments, **options):
    return subprocess.run([*TOCSIN, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def test_the_commands_move_a_running_tocsin_from_a_laptop_to_a_server(embedded_rig, nats_server, tmp_path):
    rig, file = embedded_rig, tmp_path / "copy.backup"
    old = rig.run(rig.call(conditions="a && b"))
    rig.send("a", "held")
    assert "the state of 1 Sensor and 0 EventSources" in old.ask("backup", file).stdout
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    old.stop()
    before = file.read_bytes()
    assert run("backup", file, "--console", old.console).returncode == 1
    assert (file.read_bytes(), list(tmp_path.glob(".tocsin-*"))) == (before, [])
    assert run("backup", tmp_path / "direct.backup", "--state-dir", tmp_path / "state").returncode == 0

    (tmp_path / "short").write_bytes(before[:-40])
    refused = run("restore", tmp_path / "short", "--state-dir", tmp_path / "untouched")
    assert (refused.returncode, "cut short" in refused.stderr, (tmp_path / "untouched").exists()) == (1, True, False)
    assert "never overwritten" in run("restore", file, "--state-dir", tmp_path / "state").stderr
    assert [run("restore", file, "--bus", nats_server.url).returncode for _ in range(2)] == [0, 1]

    rig.bus = nats_server.url
    rig.run(rig.call(conditions="a && b"))
    rig.send("b", "later")
    assert rig.bodies(1) == [{"a": "held", "b": "later"}]


def test_emit_publishes_what_tap_wrote_and_nothing_of_a_bad_file(embedded_rig, tmp_path):
    rig, file = embedded_rig, tmp_path / "events.jsonl"
    old = rig.run(rig.call(atLeastOnce=True))
    rig.send("a", 1, 2, 3)
    recorded = old.ask("tap", "--since", "1h", "-o", "jsonl").stdout
    file.write_text(recorded)
    assert "3 events not stored again" in old.ask("emit", "--events", file).stderr
    rig.bodies(3)
    old.stop()

    rig.folder = tmp_path / "elsewhere"
    new = rig.run(rig.call(atLeastOnce=True))
    (bad := tmp_path / "bad.jsonl").write_text(recorded + "{oops\n")
    assert f"{bad}:4:" in new.ask("emit", "--events", bad, check=False).stderr
    bad.write_text('{"plain": "data"}\n')
    assert "tap --output jsonl" in new.ask("emit", "--events", bad, check=False).stderr
    assert new.ask("emit", "--events", file).stdout == "published 3 events\n"
    assert [body["a"] for body in rig.bodies(6)] == [*"123123"]
    ids = [json.loads(line)["id"] for line in new.ask("tap", "--since", "1h", "-o", "jsonl").stdout.splitlines()]
    assert ids == [json.loads(line)["id"] for line in recorded.splitlines()]


async def test_a_stored_file_of_format_1_is_restored_whole(tmp_path):
    file = io.BytesIO((Path(__file__).parent / "data/format-1.backup").read_bytes())
    await restore(tmp_path, file)
    async with connected(tmp_path) as bus:
        (deed,) = [deed for deed in await Deeds(bus).of_namespace("") if deed.title.word == "kept"]
        entries = (await read_journal(bus.journal(deed.owner()))).entries
        assert sum(name.startswith(HEAD) and name != HEAD for name in entries) == 5
        assert (await bus.failures(deed.owner(), 0).bounds()).count == 1
        assert check_backup(await back_up(bus)).describe() == "the state of 2 Sensors and 1 EventSource, and 2 events"
