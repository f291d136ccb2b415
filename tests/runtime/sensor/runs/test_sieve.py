"""Taking inert events in runs changes nothing that can be seen."""

import asyncio
import base64
import json
import random
import re
from contextlib import suppress
from operator import attrgetter

import msgspec
import pytest

from tests.support.asking import asked
from tests.support.engines import START, Run, one_rule
from tests.support.in_process import open_bus, running, sensor, status_of
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually
from tocsin.bus import wire
from tocsin.bus.interface import Message
from tocsin.core.errors import EventRejected
from tocsin.core.event import Event
from tocsin.core.times import HOUR, MILLISECOND, SECOND
from tocsin.core.waiting import alongside
from tocsin.engine.admission.partitions import Split
from tocsin.engine.engine import NEVER, Engine
from tocsin.runtime.sensor.runs.sieve import Sieve
from tocsin.runtime.sensor.scripts_ahead import ScriptsAhead

SUBJECTS = {"default.src.m", "default.src.n"}
HIGH = "filters: {data: [{path: v, type: number, comparator: '>', value: ['97']}]}"
LOW = "filters: {data: [{path: v, type: number, comparator: '<', value: ['97']}]}"
ODD = "filters: {exprs: [{expr: v == 3, fields: [{name: v, path: v}]}]}"
ALERT = "alert: {when: data.v > 97"
WINDOW = "{window: {size: 1s, aggregate: {n: count()}}}"
FLAWS = [b'"\xff"', b'"\\ud800"', b"1e999", b"[" * 150 + b"]" * 150, b"[%b1]" % (b"[]," * 150), b"}"]
KEYED = "key: data.k"
IS_HIGH = "{path: v, type: number, comparator: '>', value: ['95']}"
IS_SEVEN = "{path: k, type: number, value: ['7']}"
SCREENED_OR_NOT = [
    f"filters: {{data: [{IS_HIGH}, {IS_SEVEN}]}}",
    f"filters: {{data: [{IS_HIGH}, {IS_SEVEN}], dataLogicalOperator: or}}",
    f"filters: {{data: [{IS_HIGH}], context: {{type: sensor}}}}",
    f"filters: {{data: [{IS_HIGH}], context: {{type: sensor}}}}, filtersLogicalOperator: or",
    f"filters: {{data: [{IS_HIGH}], exprs: [{{expr: k < 25, fields: [{{name: k, path: k}}]}}]}}",
    "filters: {data: [{path: in.word, type: string, value: [^w7$, w11]}]}",
    "filters: {data: [{path: in.word, type: string, value: ['w7[0-3]']}]}",
    "filters: {data: [{path: in.rare, type: bool, value: ['true']}]}",
    "filters: {data: [{path: in.list.0, type: number, value: ['1']}]}",
]
# What else an envelope may hold. The last few are names of an Event's own fields.
ATTRIBUTES = [
    {"sendersource": "/s"},
    {"type": "sensor"},
    {"time": None},
    {"time": "noon"},
    {"id": 5},
    {"hops": "1"},
    {"hops": 2, "hopchain": "a/b"},
    {"partitionkey": 7},
    {"partitionkey": "7"},
    {"datacontenttype": None},
    {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01"},
    {"data_base64": "eyJ2IjogMX0="},
    {"input": "m"},
    {"role": "summary"},
    {"via": ["a/b"]},
    {"arrival": 1},
]


def sensor_of(each_dependency, rules="", fire="m"):
    return f"{{dependencies: [{each_dependency}], rules: [{rules}], fire: {{go: {fire}}}}}"


WITH_RUNS = [
    sensor_of(f"{{name: m, {HIGH}}}"),
    sensor_of(f"{{name: m, {HIGH}}}, {{name: o, eventName: m, {ODD}}}, {{name: n}}", fire="(m || o) && n"),
    *(sensor_of(f"{{name: m, {each}}}") for each in SCREENED_OR_NOT),
    sensor_of(f"{{name: m, eventName: '*', {HIGH}}}, {{name: n, {ODD}}}", fire="m || n"),
    one_rule(WINDOW, f"{KEYED}, time: data.t, {HIGH}", "lateness: 1s"),
    one_rule("{where: data.v > 97}"),
    one_rule(f"{{{ALERT}}}}}"),
    one_rule(f"{{{ALERT}}}}}", KEYED),
    one_rule(f"{{{ALERT}}}}}", f"{KEYED}, {LOW}"),
    one_rule(f"{{{ALERT}, for: 200ms, clearFor: 1s, clearWhen: data.v < 20, repeatEvery: 1s}}}}", KEYED),
    one_rule(f"{{{ALERT}, for: 100ms}}}}", KEYED, "keyTTL: 2s, maxKeys: 45"),
    one_rule(f"{{{ALERT}}}}}", KEYED, "limits: {dedupeWindow: 1s, dedupeIds: 60}"),
    one_rule(
        "{where: \"data.v > 97 || context.id.endsWith('07') && key != '1'\"}, " + WINDOW,
        KEYED,
    ),
    sensor_of(
        f"{{name: m, {KEYED}}}, {{name: n, {KEYED}}}",
        f"{{name: r, from: [m], steps: [{{{ALERT}}}}}]}}, {{name: s, from: [m, n], steps: [{{where: data.v < 2}}]}}",
        "r && s && n",
    ),
]
# In each, an event of which the test is false still does something.
WITHOUT_RUNS = [
    one_rule(f"{{{ALERT}, staleAfter: 1s}}}}", KEYED),
    one_rule(f"{{{ALERT}}}}}", f"{KEYED}, time: data.t"),
    one_rule("{where: \"context.time.endsWith('07Z')\"}"),
    one_rule("{where: data.v > 97}", "key: context.time"),
    sensor_of("{name: m, filters: {time: {start: '00:00:00', stop: '00:00:01'}}}"),
    one_rule("{where: data.v > 97 && has(latest.m)}", KEYED),
    sensor_of("{name: m}", "{name: r, from: [m], steps: [{where: data.v > 97}]}", "r || m"),
    sensor_of("{name: m}", "{name: r, from: [m], key: data.k, steps: [{where: data.v > 97}]}", "r"),
]


def in_base64(text):
    head, data, tail = re.fullmatch(rb'(.*)"data": (.*)(, "time".*)', text, re.DOTALL).groups()
    return b'%b"data_base64": "%b"%b' % (head, base64.b64encode(data), tail)


def messages(rng, count):
    """Mostly plain events, and now and then each thing that must end a run."""
    arrival, oddness = START, rng.choice([0.002, 0.01])

    def rarely():
        return rng.random() < oddness

    for seq in range(1, count):
        arrival += 3 * SECOND if rarely() else -MILLISECOND if rarely() else rng.choice([0, MILLISECOND, 9000])
        name = rng.choice(["n", "other"]) if rarely() or rarely() else "m"
        data = {"k": rng.randrange(50), "v": rng.randrange(100), "t": arrival / SECOND}
        data["in"] = {"word": f"w{data['v']}", "rare": data["v"] == 1, "list": [data["v"]]}
        if rarely():
            odd = {rng.choice(["k", "v", "in"]): rng.choice(["x", "99", True, None, 1.0, 2**70, [], [1], {}])}
            data = rng.choice([None, [1], {"k": 1}, {"v": 1}, data | odd, data | odd, data | {"pad": "x" * 5000}])
        event = {"id": str(seq - rng.randrange(100) if rarely() else seq), "source": "src", "subject": name}
        event |= {"data": data, "time": "2026-03-01T00:00:00Z"}
        if rarely():
            event |= rng.choice(ATTRIBUTES)
        text = json.dumps(event).encode()
        if rarely():
            text = text.replace(b'"k"', b'"flaw": %b, "k"' % rng.choice(FLAWS))
        yield Message(seq, arrival, f"default.src.{name}", in_base64(text) if seq % 3 == 0 else text)


def feed_one(engine, message):
    while engine.next_due <= message.arrival and not engine.advance(message.arrival):
        pass
    if message.subject not in SUBJECTS:
        return
    try:
        engine.feed(wire.decode(message.data, message.arrival), message.arrival, message.data)
    except EventRejected:
        return


def as_shared(message):
    with suppress(EventRejected):
        return msgspec.structs.replace(message, event=wire.decode(message.data, message.arrival))
    return message


def feed_in_runs(engine, batch, sieve=None, allowed=HOUR):
    """How many events were in runs."""
    in_runs = 0
    for inert, start, end in (sieve or Sieve(engine, SUBJECTS)).stretches(batch, range(NEVER), allowed):
        for message in batch[start:end]:
            feed_one(engine, message)
        in_runs += inert
    return in_runs


def told(note):
    return msgspec.structs.replace(note, detail=str(note.detail))


def all_that_shows(run):
    engine, changes = run.engine, run.commit()
    engine.write_notes()
    return {
        "changes": msgspec.json.decode(msgspec.json.encode(changes)),
        "firings": run.firings,
        "counts": engine.counts(),
        "notes": list(map(told, engine.notes)),
        "last drops": {(note.node, note.reason): told(note) for note in engine.last_drops()},
        "keys": (engine.keys("", 100), engine.evicted, engine.timer_count),
        "time": (engine.now, engine.next_due),
    }


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("spec", WITH_RUNS + WITHOUT_RUNS)
def test_runs_decide_count_note_and_store_as_single_events_do(spec, seed):
    rng = random.Random(f"{spec}{seed}")
    options = {"history": (700, 0, 30_000, 50)[seed], "durable": seed != 2, "split": Split(2 if seed == 3 else 1)}
    singly, in_runs, sifted = Run(spec, **options), Run(spec, **options), 0
    left, sieve = list(messages(rng, 1200)), Sieve(in_runs.engine, SUBJECTS)
    while left:
        size = rng.randrange(1, 300)
        batch, left = left[:size], left[size:]
        for message in batch:
            feed_one(singly.engine, message)
        if rng.random() < 0.2:
            batch = list(map(as_shared, batch))
        sifted += feed_in_runs(in_runs.engine, batch, sieve)
        assert all_that_shows(in_runs) == all_that_shows(singly)
        if rng.random() < 0.2:
            singly.restart()
            sieve = Sieve(in_runs.restart().engine, SUBJECTS)
    # Another partition's key ends a run.
    assert sifted > (0 if seed == 3 else 200) if spec in WITH_RUNS else sifted == 0


@pytest.mark.parametrize("seed", range(12))
def test_runs_change_nothing_across_edits_in_any_partition_with_few_looks_at_the_history(seed):
    rng = random.Random(seed)
    count = rng.choice([1, 1, 3])
    options = {"history": rng.choice([1, 7, 900]), "split": Split(count), "partition": rng.randrange(count)}
    singly, in_runs = Run(WITH_RUNS[0], **options), Run(WITH_RUNS[0], **options)
    left, sifted = list(messages(rng, 3000)), 0
    while left:
        spec = rng.choice(WITH_RUNS + WITHOUT_RUNS[:2])
        singly.restart(spec)
        sieve = Sieve(in_runs.restart(spec).engine, SUBJECTS)
        for size in rng.choices(range(1, 200), k=3):
            batch, left = left[:size], left[size:]
            for message in batch:
                feed_one(singly.engine, message)
            sifted += feed_in_runs(in_runs.engine, batch, sieve)
        assert all_that_shows(in_runs) == all_that_shows(singly)
        assert in_runs.journal == singly.journal
    assert sifted


@pytest.mark.parametrize("flaw", [b"1", *FLAWS])
@pytest.mark.parametrize("attributes", ATTRIBUTES)
def test_what_is_skimmed_would_have_been_decoded_alike(attributes, flaw):
    envelope = {"id": "1", "source": "src", "subject": "m", "data": {"v": 1, "flaw": "FLAW"}, "time": None} | attributes
    plain, skimmer = json.dumps(envelope).encode().replace(b'"FLAW"', flaw), wire.Skimmer({("v",)})
    read = attrgetter("unique_id", "source", "subject", "type", "content_type", "partition_key", "role", "input")
    for text in (plain, in_base64(plain)):
        for part in filter(None, [*skimmer.skim_all([text]), skimmer.skim(text, START, bool)]):
            assert (read(part), part.data["v"]) == (read(whole := wire.decode(text, START)), whole.data["v"])


@pytest.mark.parametrize(
    "each_dependency",
    [
        "{name: m, filters: {script: return event.v > 97}}",
        f"{{name: m, filters: {{data: [{IS_HIGH}], script: return event.k > 20}}}}",
        f"{{name: m, transform: {{script: 'if event.k == 3 then return {{1}} end return event'}}, {HIGH}}}",
        f"{{name: m, transform: {{jq: '.w = 1 | if .v == 5 then ., . elif .v == 6 then 1 end'}}, {HIGH}}}",
        f"{{name: m, {HIGH}}}, "
        "{name: o, eventName: m, transform: {jq: '{w: .v}'}, filters: {script: return event.w == 1}}",
    ],
)
async def test_runs_go_by_the_answers_of_scripts_that_were_fetched_ahead(each_dependency):
    singly, in_runs = Run(sensor_of(each_dependency)), Run(sensor_of(each_dependency))
    left, sifted, ready = list(messages(random.Random(each_dependency), 600)), [], asyncio.Event()
    for message in left:
        feed_one(singly.engine, message)

    def apply(batch):
        sifted.append(feed_in_runs(in_runs.engine, batch))
        return len(batch)

    ahead = ScriptsAhead(in_runs.engine, SUBJECTS, ready.set)
    async with alongside() as spawn:
        while left:
            ready.clear()
            if (done := ahead.apply_ready(left, apply, spawn)) is None:
                await ready.wait()
            left = left[done:]
    assert all_that_shows(in_runs) == all_that_shows(singly)
    assert sum(sifted) > 200


@pytest.mark.parametrize(("allowed", "in_runs"), [(-1, 0), (HOUR, 16)])
def test_no_event_is_judged_once_the_time_is_up(allowed, in_runs):
    batch = [Message(n, START, "default.src.m", b'{"id":"%d","source":"src","subject":"m"}' % n) for n in range(16)]
    assert feed_in_runs(Run(WITH_RUNS[0]).engine, batch, allowed=allowed) == in_runs


async def test_a_sensor_drains_a_backlog_in_runs(tmp_path, endpoint, monkeypatch):
    feed_inert, runs = Engine.feed_inert, []
    monkeypatch.setattr(Engine, "feed_inert", lambda *given: runs.append(feed_inert(*given)) or runs[-1])
    hot = {"data": [{"path": "v", "type": "number", "value": ["49"]}]}
    spec = sensor(endpoint.trigger(), dependencies=dependencies("a", filters=hot))
    async with running(open_bus(tmp_path), spec):
        pass
    bus = open_bus(tmp_path)
    async with alongside(bus.maintain()):
        events = [Event(f"e{n}", "src", "a", "webhook", START, {"n": n, "v": n % 50}) for n in range(200)]
        assert all(await bus.publish_together(events))
    await bus.close()
    async with running(open_bus(tmp_path), spec) as process:
        await eventually(lambda: len(endpoint.calls) == 4)
        assert sorted(call.body["n"] for call in endpoint.calls) == [49, 99, 149, 199]
        assert status_of(process).received == 200
    assert sum(runs) > 100


async def answers_after_draining(folder, endpoint, events, pooled):
    """What the console says of a backlog that is read in two halves, with a crash after each."""
    rule = {"name": "hot", "from": ["b"], "steps": [{"alert": {"when": "data.v > 97"}}]}
    hot = {"data": [{"path": "v", "type": "number", "comparator": ">", "value": ["97"]}]}
    both = dependencies("a", filters=hot) + dependencies("b", key="data.k")
    manifests = [sensor(endpoint.trigger(conditions="a || hot", payload=None), dependencies=both, rules=[rule])]
    manifests += [sensor(endpoint.trigger(conditions="c"), name="t", dependencies=dependencies("c"))] * pooled
    answers = []
    async with asked(folder, *manifests):
        pass
    for half in (events[:300], events[300:]):
        bus = open_bus(folder)
        async with alongside(bus.maintain()):
            assert all(await bus.publish_together(half))
        await bus.close()
        async with asked(folder, *manifests) as tocsin:
            await tocsin.until(received=len(half), pending=0)
            whys = [await tocsin.summaries(id=event.id, sensor="s") for event in half[::23]]
            whys += [await tocsin.summaries(key=key, sensor="s") for key in "012"]
            tapped = (await tocsin.get("notes", limit=5000, sensor="s"))[0]
            steps = [note | {"time": None} for note in tapped["notes"] if not note["firing"]]
            engine = tocsin.process.sensors[0].leading().engine
            answers.append((whys, steps, engine.counts(), engine.keys("", 100), status_of(tocsin.process, 0).fired))
    # Arrivals differ, and with them the IDs of what rules give out.
    return re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z|[0-9a-f]{32}|'seconds': [\d.e-]+", "", repr(answers))


@pytest.mark.parametrize("pooled", [False, True])
async def test_why_and_tap_answer_as_they_do_without_the_sieve(tmp_path, endpoint, monkeypatch, pooled):
    rng, feed_inert, runs = random.Random(pooled), Engine.feed_inert, []
    events = [
        Event(f"e{n}", "src", "ab"[n // 100 % 2], "webhook", START, {"k": rng.randrange(9), "v": rng.randrange(100)})
        for n in range(600)
    ]
    monkeypatch.setattr(Engine, "feed_inert", lambda *given: runs.append(feed_inert(*given)) or runs[-1])
    sifted = await answers_after_draining(tmp_path / "sifted", endpoint, events, pooled)
    assert sum(runs) > 100
    assert "wanted > 97" in sifted
    monkeypatch.setattr(Engine, "sift", lambda *_: None)
    assert sifted.split("}") == (await answers_after_draining(tmp_path / "not", endpoint, events, pooled)).split("}")
