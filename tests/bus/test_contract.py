"""One suite for both buses."""

import asyncio
import base64
import json
import sqlite3
from contextlib import aclosing, closing, suppress

import pytest

from tests.support.secrets import GivenSecrets
from tests.support.waiting import eventually
from tocsin.bus import names, wire
from tocsin.bus.address import BusAddress
from tocsin.bus.interface import StreamFull, StreamMissing
from tocsin.bus.jetstream.bus import JetStreamBus
from tocsin.bus.sqlite.bus import EmbeddedBus
from tocsin.bus.subjects import SubjectIndex, newest_of, subjects_of
from tocsin.core.errors import EventRejected
from tocsin.core.event import Event, key_hash
from tocsin.core.identity import Identity
from tocsin.core.times import parse_time
from tocsin.core.waiting import alongside

OWNER = Identity("Sensor", "with.dot")


@pytest.fixture(params=["embedded", "jetstream"])
async def bus(request, tmp_path, monkeypatch):
    if request.param == "embedded":
        opened = EmbeddedBus(tmp_path)
    else:
        # These tests call the bus with no retry, and a busy machine can outlast its usual time-out, which
        # jetstream/test_jetstream.py checks.
        monkeypatch.setattr("tocsin.bus.jetstream.connection.REQUEST_SECONDS", 30)
        address = BusAddress.model_validate({"url": request.getfixturevalue("nats_server").url})
        opened = JetStreamBus(address, GivenSecrets())
    maintenance = asyncio.create_task(opened.maintain())
    await eventually(lambda: not opened.trouble)
    yield opened
    maintenance.cancel()
    await opened.close()


def event(number, name="a", data=None):
    return Event(f"id-{number}", "src", name, "webhook", parse_time("2026-01-05T00:00:00.5Z"), data or {"n": number})


async def read(stream, count, **start):
    found = []
    async with asyncio.timeout(60), aclosing(await stream.read(**start)) as reader:
        while len(found) < count:
            found += await reader.take(1)
    return found


async def test_an_event_comes_back_whole_on_argos_subject(bus):
    sent = event(1, data={"big": 2**70, "text": "é\n"})
    assert await bus.publish(sent)
    (message,) = await read(bus.events, 1)
    assert message.subject == "default.src.a"
    assert json.loads(message.data)["specversion"] == "1.0"
    assert wire.decode(message.data, message.arrival) == sent


@pytest.mark.parametrize("event_id", ["plain", "line\r\nbreak", "é" * 500])
async def test_a_repeated_id_is_stored_once_for_each_event_name(bus, event_id):
    first, other = Event(event_id, "src", "a", "t", 0, 1), Event(event_id, "src", "b", "t", 0, 1)
    assert [await bus.publish(each) for each in (first, first, other)] == [True, False, True]
    assert (await bus.events.bounds()).count == 2


async def test_a_long_backlog_is_read_in_order(bus):
    for start in range(0, 2500, 100):
        await asyncio.gather(*(bus.publish(event(n, data="x" * 4000)) for n in range(start, start + 100)))
    assert [message.seq for message in await read(bus.events, 2500)] == list(range(1, 2501))


async def test_a_backlog_of_many_small_events_comes_whole_in_bounded_batches(bus):
    for start in range(0, 13_000, 500):
        assert all(await bus.publish_together([event(n) for n in range(start, start + 500)]))
    seqs = []
    async with aclosing(await bus.events.read()) as reader:
        while len(seqs) < 13_000:
            batch = await reader.take(10)
            assert 0 < len(batch) <= 1000
            seqs += [message.seq for message in batch]
            assert len(seqs) == 13_000 or await reader.backlog() > 0
    assert seqs == list(range(1, 13_001))


async def test_reading_starts_at_a_sequence_or_a_time_and_takes_the_subjects_asked_for(bus):
    for number, name in enumerate("abab"):
        await bus.publish(event(number, name))
    third = await bus.events.get(3)
    assert [m.seq for m in await read(bus.events, 2, seq=3)] == [3, 4]
    assert [m.seq for m in await read(bus.events, 2, time=third.arrival)] == [3, 4]
    assert [m.seq for m in await read(bus.events, 2, subjects=["default.src.b"])] == [2, 4]
    assert await bus.events.newest("default.src.a") == third
    assert await bus.events.newest("default.src.c") is None


async def test_wildcards_become_filters_that_read_and_newest_accept(bus):
    sent = [("git", "push.web"), ("git", "tag"), ("c[i]", "push.api"), ("other", "x"), ("c[i]", "done")]
    for number, (source, name) in enumerate(sent):
        await bus.publish(Event(f"e{number}", source, name, "t", 0, 1))
    pushes = subjects_of(bus, [("*", "push.*"), ("git", "push.web")])
    assert [m.seq for m in await read(bus.events, 5, subjects=pushes) if m.subject in pushes] == [1, 3]
    (of_ci,) = subjects_of(bus, [("c[i]", "*")])
    assert [m.seq for m in await read(bus.events, 2, subjects=[of_ci])] == [3, 5]
    newest = [await bus.events.newest(f"default.{each}") for each in ("git.*", "*.x", "*.*", "c[i].*", "none.*")]
    assert [message and message.seq for message in newest] == [2, 4, 5, 5, None]


@pytest.mark.parametrize("others", [0, 20])
async def test_an_event_with_a_partition_key_goes_to_its_shard(bus, others):
    # crc32 gives these keys the shards 3, 57 and 47.
    for number, (name, key) in enumerate([("a", "a"), ("a", "b"), ("a", ""), ("a~s3", "a"), ("a", "c")]):
        await bus.publish(Event(f"e{number}", "src", name, "t", 0, 1, partition_key=key))
    first = await bus.events.get(1)
    assert (first.subject, wire.decode(first.data, 0).partition_key) == ("default.src.a~s3", "a")
    wanted = [("src", "a"), *((f"other-{number}", "x") for number in range(others))]
    for shards, seqs in ((range(64), [1, 2, 3, 5]), (range(3, 64, 4), [1, 3, 5]), (range(1), [3])):
        subjects = subjects_of(bus, wanted, {("src", "a"): shards})
        found = await read(bus.events, len(seqs), subjects=subjects)
        assert [m.seq for m in found if m.subject in subjects] == [seq for seq in seqs if seq <= found[-1].seq]
        assert sorted(m.seq for m in await newest_of(bus.events, subjects)) == seqs


async def test_the_server_leaves_out_other_shards_if_it_can(bus):
    await bus.publish_together([Event(f"e{n}", "src", "a", "t", 0, 1, partition_key=str(n)) for n in range(400)])
    subjects = subjects_of(bus, [("src", "a")], {("src", "a"): range(0, 64, 8)})
    async with aclosing(await bus.events.read(subjects=subjects)) as reader:
        takes_one_filter = isinstance(bus, JetStreamBus) and bus._connected().is_before_2_10
        own = sum(key_hash(str(n)) % 8 == 0 for n in range(400))
        assert await reader.backlog() == (400 if takes_one_filter else own)


async def test_a_partition_is_given_little_but_its_own_shards(bus):
    for start in range(0, 12_000, 500):
        keys = map(str, range(start, start + 500))
        await bus.publish_together([Event(key, "src", "a", "t", 0, 1, partition_key=key) for key in keys])
    subjects = subjects_of(bus, [("src", "a")], {("src", "a"): range(0, 64, 8)})
    own = [n + 1 for n in range(12_000) if key_hash(str(n)) % 8 == 0]
    async with aclosing(await bus.events.read(subjects=subjects)) as reader:
        found = await reader.take(30)
        while found[-1].seq < own[-1]:
            found += await reader.take(30)
    assert [each.seq for each in found if each.subject in subjects] == own
    assert len(found) < 5 * len(own)


async def test_a_reader_of_much_of_the_stream_has_no_filter_on_a_server_that_is_slow_with_one(bus):
    for start in range(0, 2400, 400):
        await bus.publish_together([event(number, "ab"[number % 2]) for number in range(start, start + 400)])
    async with aclosing(await bus.events.read(subjects=["default.src.a"])) as reader:
        is_slow = isinstance(bus, JetStreamBus) and bus._connected().recounts_backlogs
        assert await reader.backlog() == (2400 if is_slow else 1200)


async def test_a_waiting_reader_is_woken_and_knows_its_backlog(bus):
    async with aclosing(await bus.events.read()) as reader:
        assert await reader.take(0.05) == []
        waiting = asyncio.create_task(reader.take(60))
        await bus.publish(event(1))
        assert len(await waiting) == 1
        await bus.publish(event(2))

        async def one_waits():
            return await reader.backlog() == 1

        await eventually(one_waits)


async def test_what_is_too_large_or_too_deep_is_refused_and_the_bus_lives_on(bus):
    deep = []
    for _ in range(101):
        deep = [deep]
    for data, reason in (("x" * bus.max_payload, "too_large"), (deep, "too_deep")):
        with pytest.raises(EventRejected) as refusal:
            await bus.publish(event(1, data=data))
        assert refusal.value.reason == reason
    assert await bus.publish(event(1, data=deep[0]))
    assert await bus.publish(event(2, data="x" * (bus.max_payload - 200)))


async def test_a_journal_is_trimmed_without_reusing_sequences(bus):
    journal = bus.journal(OWNER)
    with pytest.raises(StreamMissing):
        await journal.bounds()
    await journal.ensure()
    assert [await journal.append(b"%d" % n) for n in range(4)] == [1, 2, 3, 4]
    await journal.trim(1)
    assert (await journal.bounds()).count == 4
    await journal.trim(3)
    bounds = await journal.bounds()
    assert (bounds.count, bounds.first, bounds.last) == (2, 3, 4)
    assert await journal.get(2) is None
    assert await journal.get(5) is None
    assert await journal.append(b"next") == 5


async def test_failures_replace_by_name_and_refuse_more_than_their_cap(bus):
    failures = bus.failures(OWNER, 10 << 20)
    await failures.ensure()
    await failures.append(b"old", "same")
    newest = await failures.append(b"new", "same")
    assert [message.data for message in await read(failures, 1)] == [b"new"]
    await failures.delete(newest)
    await failures.delete(newest)
    for number in range(20):
        await failures.append(b"x" * 500_000, str(number))
    with pytest.raises(StreamFull):
        await failures.append(b"x" * 500_000, "more")
    assert (await failures.bounds()).count == 20


@pytest.mark.parametrize("size", [1700, 1774, 1850])
async def test_a_full_store_of_failures_never_drops_an_old_one(bus, size):
    failures, kept = bus.failures(OWNER, 100_000), []
    await failures.ensure()
    for number in range(100):
        with suppress(StreamFull):
            kept.append(await failures.append(b"x" * size, f"{number:032}"))
    assert 40 < len(kept) < 60
    assert (await failures.bounds()).count == len(kept)


async def test_a_mark_belongs_to_one_sensor(bus):
    await bus.mark(OWNER)
    await bus.mark(OWNER)
    assert await bus.is_marked(OWNER)
    assert not await bus.is_marked(Identity("Sensor", "with.dot", uid="another"))


async def test_what_a_resource_stored_is_listed_and_discarded(bus):
    other = Identity("Sensor", "other")
    for owner in (OWNER, other):
        for stream in (bus.journal(owner), bus.failures(owner, 1000)):
            await stream.ensure()
        await bus.journal(owner).append(b"kept")
        await bus.mark(owner)
    stored = {names.stored_name(purpose, OWNER) for purpose in ("journal", "failed", "reader")}
    assert stored < await bus.stored_names()
    await bus.discard(stored)
    assert not stored & await bus.stored_names()
    assert [await bus.is_marked(owner) for owner in (OWNER, other)] == [False, True]
    with pytest.raises(StreamMissing):
        await bus.journal(OWNER).bounds()
    assert (await bus.journal(other).get(1)).data == b"kept"


def test_argos_base64_data_is_read():
    sent = {"id": "1", "source": "s", "subject": "e", "data_base64": base64.b64encode(b'{"a": 1}').decode()}
    assert wire.decode(json.dumps(sent).encode(), 7) == Event("1", "s", "e", "", 7, {"a": 1})


@pytest.mark.parametrize("text", [b"", b"\xff", b"[]", b'{"id": "1"}', b"[" * 100_000])
def test_what_is_no_cloud_event_is_refused(text):
    with pytest.raises(EventRejected):
        wire.decode(text, 0)


async def test_a_backlog_is_counted_across_stretches(bus, monkeypatch):
    monkeypatch.setattr("tocsin.bus.sqlite.bus._STRETCH", 7)
    await bus.publish_together([event(number) for number in range(30)])
    async with aclosing(await bus.events.read(seq=3)) as reader:
        assert await reader.backlog() == 28


@pytest.mark.parametrize("bus", ["embedded"], indirect=True)
async def test_reading_and_trimming_cross_stretches(bus, monkeypatch):
    monkeypatch.setattr("tocsin.bus.sqlite.bus._STRETCH", 3)
    monkeypatch.setattr("tocsin.bus.sqlite.bus._TRIMMED_BYTES", 300)
    for number in range(1, 31):
        await bus.publish(event(number, "rare" if number in (14, 29) else "common"))
    rare = subjects_of(bus, [("src", "rare")])
    assert [each.seq for each in await read(bus.events, 2, subjects=rare)] == [14, 29]
    assert (await read(bus.events, 1, time=(await bus.events.get(20)).arrival))[0].seq == 20
    await bus.events.trim(25)
    assert [each.seq for each in await read(bus.events, 6)] == list(range(25, 31))


@pytest.mark.parametrize("bus", ["embedded"], indirect=True)
async def test_the_embedded_bus_lets_others_run_during_long_work(bus):
    await bus.store_again([(bus.subject("src", "common"), "", b"{}")] * 60_000)

    async def turns_during(work):
        task, turns = asyncio.ensure_future(work), 0
        while not task.done():
            turns += 1
            await asyncio.sleep(0)
        await task
        return turns

    for wanted in ("rare", "r*"):
        async with aclosing(await bus.events.read(subjects=subjects_of(bus, [("other", wanted)]))) as reader:
            assert await turns_during(reader.backlog()) >= 10
            # A reader of names has no long work: the index leads it past the others' events.
            assert (await turns_during(reader.take(0)) >= 10) == ("*" in wanted)
    assert await turns_during(bus.events.read(time=2**62)) >= 10
    assert await turns_during(bus.events.trim(20_001)) >= 10


async def test_the_embedded_bus_forgets_every_old_id_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr("tocsin.bus.sqlite.bus._STRETCH", 3)
    bus, events = EmbeddedBus(tmp_path), [event(number) for number in range(20)]
    await bus.events.ensure()
    with monkeypatch.context() as patched:
        patched.setattr("tocsin.bus.sqlite.bus.wall_clock", lambda: 1)
        await bus.publish_together(events[::2])
    await bus.publish_together(events[1::2])
    with closing(sqlite3.connect(tmp_path / "bus.sqlite")) as database:
        async with alongside(bus.maintain()):
            await eventually(lambda: database.execute("SELECT count(*) FROM recent_ids").fetchone() == (10,))
    assert await bus.publish_together(events) == [True, False] * 10
    await bus.close()


@pytest.mark.parametrize("bus", ["embedded"], indirect=True)
async def test_an_index_of_subjects_agrees_with_asking_everyone(bus):
    readers = {
        "plain": subjects_of(bus, [("src", "a"), ("src", "b.c")]),
        "some shards": subjects_of(bus, [("src", "a")], {("src", "a"): range(32)}),
        "wildcard": subjects_of(bus, [("src", "b*"), ("other", "a")]),
    }
    subjects = [bus.subject(s, n, key) for s in ("src", "other") for n in ("a", "b.c", "z") for key in ("", *"klmn")]
    index = SubjectIndex()
    for reader, wanted in readers.items():
        index.add(reader, wanted)
    while readers:
        for subject in subjects:
            assert sorted(index.readers_of(subject)) == [name for name in readers if subject in readers[name]]
        index.remove(*readers.popitem())


USUAL = [
    Event("1", "src", "a", "t", 5, {"é": [None]}),
    Event("2", "s.rc", "b", "", 0, None, "00-1-2-01", "text/plain", via=("s/a b", "t/c"), partition_key="k"),
    Event("3", "src", "a", "t", 5, [[]] * 200),
]


@pytest.mark.parametrize(
    "other",
    [
        USUAL[0],
        Event("a b", "src", "a", "t", 5, 1),
        Event("é", "src", "a", "t", 5, 1),
        Event("x" * 200, "src", "a", "t", 5, 1),
        Event("4", "src", "a", "t", 5, 1, sender="/s"),
        Event("4", "src", "a", "t", 5, object()),
        Event("4", "src", "a", "t", 5, "x" * (9 << 20)),
        Event("4", "src", "a", "t", 5, json.loads("[" * 102 + "]" * 102)),
    ],
)
async def test_events_published_together_are_stored_as_each_would_be_alone(bus, other):
    async def alone(each):
        try:
            return await bus.publish(each)
        except EventRejected as rejected:
            return rejected.reason

    events = [*USUAL, other]
    outcomes = [getattr(each, "reason", each) for each in await bus.publish_together(events)]
    is_usable = outcomes[-1] in (True, False)
    assert outcomes == [True, True, True, other is not USUAL[0] if is_usable else await alone(other)]
    stored = await read(bus.events, outcomes.count(True), seq=1)
    assert [(message.subject, message.data) for message in stored] == [
        (bus.subject(each.source, each.subject, each.partition_key), wire.encode(each, bus.max_payload))
        for each in events[: len(stored)]
    ]
    # So they had the same IDs.
    assert not any([await alone(each) for each in events[: len(stored)]])
