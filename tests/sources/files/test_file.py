import os
import shutil
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from tests.support.sources import Recorder, entry, faults_in
from tests.support.waiting import eventually
from tocsin.sources.files import file

OPS = {"CREATE": 1, "WRITE": 2, "REMOVE": 4, "RENAME": 8, "CHMOD": 16}
both_ways = pytest.mark.parametrize("polling", [False, True], ids=["watching", "polling"])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def watching(folder, event_type="CREATE", polling=False, **which):
    config = {"directory": str(folder)} | (which or {"pathRegexp": r"\.csv$"})
    return entry("file", eventType=event_type, polling=polling, watchPathConfig=config)


def names(bus):
    return [Path(data["name"]).name for data in bus.data]


def append(path):
    with path.open("a") as opened:
        opened.write("more")


@both_ways
async def test_each_kind_of_change(folder, polling):
    for name in ("written", "removed", "renamed", "locked", "untouched"):
        (folder / f"{name}.csv").write_text(name)
    (folder / "below").mkdir()
    buses = {op: Recorder() for op in OPS}
    async with AsyncExitStack() as stack:
        for op, bus in buses.items():
            await stack.enter_async_context(bus.running(watching(folder, op, polling)))
        (folder / "below/nested.csv").write_text("not watched")
        (folder / "other.txt").write_text("not matched")
        append(folder / "written.csv")
        (folder / "removed.csv").unlink()
        (folder / "renamed.csv").rename(folder / "arrived.csv")
        (folder / "locked.csv").chmod(0o400)
        for bus in buses.values():
            await bus.received(1)
    expected = {"CREATE": "arrived", "WRITE": "written", "REMOVE": "removed", "RENAME": "renamed", "CHMOD": "locked"}
    prefix = "" if polling else f"{folder}/"
    assert {op: bus.data for op, bus in buses.items()} == {
        op: [{"name": f"{prefix}{name}.csv", "op": OPS[op], "metadata": None}] for op, name in expected.items()
    }


@both_ways
@pytest.mark.parametrize("op", OPS)
async def test_changes_made_while_it_was_stopped_are_sent_once(folder, polling, op):
    for name in ("written", "removed", "renamed", "locked", "untouched"):
        (folder / f"{name}.csv").write_text(name)
    bus, source = Recorder(), watching(folder, op, polling)
    async with bus.running(source):
        before = bus.saved
    append(folder / "written.csv")
    (folder / "removed.csv").unlink()
    (folder / "renamed.csv").rename(folder / "arrived.csv")
    (folder / "locked.csv").chmod(0o400)
    async with bus.running(source):
        await bus.received(1, 10)
    async with bus.running(source):
        assert bus.duplicates == []
    # As after a crash just before the save.
    bus.saved = before
    async with bus.running(source):
        await eventually(lambda: bus.duplicates)
    expected = {"CREATE": "arrived", "WRITE": "written", "REMOVE": "removed", "RENAME": "renamed", "CHMOD": "locked"}
    assert names(bus) == [f"{expected[op]}.csv"]


async def test_a_change_that_waited_for_the_bus_at_a_stop_is_not_forgotten(folder):
    bus, source = Recorder(), watching(folder)
    async with bus.running(source):
        bus.gate.clear()
        (folder / "a.csv").touch()
        await eventually(lambda: bus.waiting)
    bus.gate.set()
    async with bus.running(source):
        await bus.received(1, 10)


async def test_a_file_that_comes_and_goes_twice_is_two_events(folder):
    (aside := folder.with_name("a.csv")).touch()
    async with Recorder().running(watching(folder, polling=True)) as bus:
        for count in (1, 3):
            aside.rename(folder / "a.csv")
            await bus.received(count, 10)
            (folder / "a.csv").rename(aside)
            (folder / f"mark-{count}.csv").touch()
            await bus.received(count + 1, 10)
    assert names(bus) == ["a.csv", "mark-1.csv", "a.csv", "mark-3.csv"]


async def test_a_pattern_that_is_edited_starts_afresh(folder):
    (folder / "old.txt").touch()
    bus = Recorder()
    async with bus.running(watching(folder)):
        pass
    async with bus.running(watching(folder, pathRegexp=".")):
        (folder / "new.txt").touch()
        await bus.received(1)
    assert names(bus) == ["new.txt"]


async def test_a_rename_in_the_middle_of_a_poll_is_no_removal(folder, monkeypatch):
    (folder / "old.csv").write_text("x")
    read_entries = file._read_entries

    def rename_then_read(*arguments):
        if (folder / "old.csv").exists():
            (folder / "old.csv").rename(folder / "new.csv")
        return read_entries(*arguments)

    async with Recorder().running(watching(folder, "RENAME", polling=True)) as bus:
        monkeypatch.setattr(file, "_read_entries", rename_then_read)
        await bus.received(1)
    assert names(bus) == ["old.csv"]


@both_ways
@pytest.mark.parametrize("slash", ["", "/"])
async def test_a_path_needs_no_slash_after_the_directory(folder, polling, slash):
    bus = Recorder()
    async with bus.running(watching(f"{folder}{slash}", "create", polling, path="x.txt")):
        (folder / "ax.txt").touch()
        (folder / "x.txt").touch()
        await bus.received(1)
    assert names(bus) == ["x.txt"]


async def test_watching_sees_a_file_that_comes_and_goes_and_one_that_is_replaced(folder):
    (folder / "replaced.csv").write_text("old")
    bus = Recorder()
    async with bus.running(watching(folder)):
        (folder / "brief.csv").touch()
        (folder / "brief.csv").unlink()
        await bus.received(1)
        (folder / "draft").write_text("new")
        (folder / "draft").rename(folder / "replaced.csv")
        await bus.received(2)
    assert names(bus) == ["brief.csv", "replaced.csv"]


@both_ways
async def test_a_mounted_config_maps_change_is_a_write(folder, polling, monkeypatch):
    monkeypatch.setattr(file, "_RESCAN_SECONDS", 0.1)
    for version in ("..1", "..2"):
        (folder / version).mkdir()
        (folder / version / "limits.csv").write_text(version)
    (folder / "..data").symlink_to("..1")
    (folder / "limits.csv").symlink_to("..data/limits.csv")
    bus = Recorder()
    async with bus.running(watching(folder, "WRITE", polling)):
        (folder / "..next").symlink_to("..2")
        (folder / "..next").rename(folder / "..data")
        await bus.received(1)
    assert names(bus) == ["limits.csv"]


@both_ways
async def test_changes_wait_for_the_bus_and_each_is_sent_once(folder, polling, monkeypatch):
    monkeypatch.setattr(file, "_RESCAN_SECONDS", 0)
    bus, made = Recorder(), [f"{number:03}.csv" for number in range(300)]
    async with bus.running(watching(folder, polling=polling)):
        bus.bus_down = True
        (folder / made[0]).touch()
        await eventually(lambda: bus.refused > 1)
        for name in made[1:]:
            (folder / name).touch()
        bus.bus_down = False
        await bus.received(300)
        (folder / "last.csv").touch()
        await eventually(lambda: "last.csv" in names(bus))
    assert sorted(names(bus)) == [*made, "last.csv"]


@both_ways
async def test_a_folder_that_is_missing_or_goes_is_a_failure_until_it_is_back(folder, polling):
    folder.rmdir()
    bus = Recorder()
    async with bus.running(watching(folder, polling=polling), wait=False):
        for count in (1, 2):
            await eventually(lambda: bus.failures and not bus.is_ready)
            assert f"cannot watch {folder}: FileNotFoundError" in str(bus.failures[-1])
            folder.mkdir()
            await bus.ready()
            (folder / "a.csv").touch()
            await bus.received(count)
            shutil.rmtree(folder)


@both_ways
async def test_a_name_that_is_not_utf8_is_counted_and_passed_over(folder, polling):
    bus = Recorder()
    async with bus.running(watching(folder, polling=polling)):
        (folder / os.fsdecode(b"caf\xe9.csv")).touch()
        await eventually(lambda: bus.drops)
        (folder / "café.csv").touch()
        await bus.received(1)
    assert (names(bus), bus.reasons, bus.failures) == (["café.csv"], ["bad_message"], [])


@pytest.mark.parametrize(
    ("config", "fault"),
    [
        ({"directory": "in", "path": "x"}, "directory: must be an absolute path"),
        ({"directory": "/in"}, "exactly one of path and pathRegexp"),
        ({"directory": "/in", "path": "sub/x"}, "path: must be a bare file name"),
        ({"directory": "/in", "pathRegexp": "*.csv"}, "pathRegexp: Value error"),
    ],
)
def test_faults(config, fault):
    assert fault in faults_in({"file": {"a": {"eventType": "CREATE", "watchPathConfig": config}}})
