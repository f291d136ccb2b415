"""Once a connection is open, first attempts have no task. Whatever then happens must end as it would with one."""

import asyncio
import re
from contextlib import aclosing, asynccontextmanager

import pytest
from aiohttp import web

from tests.support.asking import asked
from tests.support.in_process import open_bus, publish, running, sensor, stop
from tests.support.waiting import eventually
from tocsin.bus import wire
from tocsin.core.errors import BusUnavailable
from tocsin.core.event import Event
from tocsin.languages.templates import functions
from tocsin.runtime.delivery.first_attempts import FirstAttempts
from tocsin.runtime.delivery.publications import Publications
from tocsin.runtime.journal.writer import Writer
from tocsin.triggers.framework.launcher import Launcher
from tocsin.triggers.framework.performer import Performer


@pytest.fixture
def with_a_task(monkeypatch):
    """The data of the firings whose attempts began in a task."""
    found, perform = [], Performer.perform

    def noting(self, firing):
        found.append(firing.events["a"].data)
        return perform(self, firing)

    monkeypatch.setattr(Performer, "perform", noting)
    return found


@asynccontextmanager
async def warmed(where, trigger):
    async with asked(where, sensor(trigger)) as tocsin:
        await publish(tocsin.process, "first")
        await tocsin.until(fired=1, pending=0)
        yield tocsin


def call(endpoint, http, **delivery):
    trigger = endpoint.trigger(**delivery)
    trigger["template"]["http"] |= http
    return trigger


async def never():
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("answer", "paths", "outcome", "error"),
    [
        (lambda: 200, ["/call"], "succeeded", ""),
        (lambda: 503, ["/call"], "failed", "the server answered HTTP 503"),
        (lambda: web.Response(status=307, headers={"Location": "/b"}), ["/call", "/b"], "succeeded", ""),
        (never, ["/call"], "failed", "timed out after 1s"),
    ],
    ids=["success", "refusal", "redirect", "silence"],
)
async def test_each_answer_is_acted_on_and_nothing_is_sent_twice(
    tmp_path, endpoint, with_a_task, answer, paths, outcome, error
):
    async with warmed(tmp_path, call(endpoint, {"timeout": 1}, result={"eventName": "r"})) as tocsin:
        endpoint.answer = lambda call: answer() if call.path == "/call" else 200
        await publish(tocsin.process, "second")
        await tocsin.until(fired=2, pending=0)
        newest, _ = await tocsin.get("log")
        assert (newest["outcome"], newest["attempts"], newest.get("error") or "") == (outcome, 1, error)
        assert (await tocsin.process.bus.events.bounds()).count == 4
    assert ([each.path for each in endpoint.calls[1:]], with_a_task) == (paths, ["first"])


async def test_a_connection_that_is_closed_on_a_request_is_no_failure(tmp_path, with_a_task):
    requests = []

    async def answer_once(reader, writer):
        requests.append(await reader.readuntil(b'"first"' if not requests else b'"second"'))
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        await reader.read(1)
        writer.close()

    async with await asyncio.start_server(answer_once, "127.0.0.1", 0) as server:
        http = {"url": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", "payloadFrom": "a"}
        async with warmed(tmp_path, {"template": {"name": "call", "http": http}}) as tocsin:
            await publish(tocsin.process, "second")
            await tocsin.until(fired=2, pending=0, failed=0)
    assert (len(requests), with_a_task) == (2, ["first"])


async def test_a_slow_call_takes_one_place_and_holds_up_no_other(tmp_path, endpoint):
    released, under_way, most = asyncio.Event(), set(), []

    async def answer(call):
        under_way.add(call.id)
        most.append(len(under_way))
        await (released.wait() if call.body == 0 else asyncio.sleep(0.005))
        under_way.remove(call.id)
        return 200

    async with warmed(tmp_path, endpoint.trigger(concurrency=3)) as tocsin:
        endpoint.answer = answer
        for n in range(40):
            await publish(tocsin.process, n)
        await tocsin.until(fired=41, pending=1)
        released.set()
        await tocsin.until(pending=0)
    assert (len(most), max(most)) == (40, 3)


async def test_a_stop_waits_for_a_call_and_for_the_worker_that_follows_its_redirect(tmp_path, endpoint, with_a_task):
    async def redirect_once_stopping(call):
        await eventually(lambda: attempter.stopping)
        await asyncio.sleep(0.05)
        return 200 if call.path == "/b" else web.Response(status=307, headers={"Location": "/b"})

    spec = sensor(endpoint.trigger())
    async with running(open_bus(tmp_path), spec) as process:
        attempter = process.sensors[0].leading().delivery.attempter
        await publish(process, "first")
        await eventually(lambda: endpoint.calls and not process.sensors[0].view.pending)
        endpoint.answer = redirect_once_stopping
        await publish(process, "second")
        await eventually(lambda: len(endpoint.calls) == 2)
        await stop(process)
    async with asked(tmp_path, spec) as tocsin:
        await tocsin.until(pending=0)
    assert ([each.path for each in endpoint.calls], with_a_task) == (["/call", "/call", "/b"], ["first"])


async def test_a_template_that_has_to_wait_is_left_to_a_task(tmp_path, endpoint, with_a_task, monkeypatch):
    monkeypatch.setattr(functions, "_LONG_SEARCH", 50)
    source = {"dependencyName": "a", "dataTemplate": '{{ regexFind "[a-z]" .Input }}'}
    trigger = call(endpoint, {"payload": [{"src": source, "dest": "v"}]}, payload="", atLeastOnce=True)
    async with warmed(tmp_path, trigger) as tocsin:
        for text in ("x", "y" * 100, "z"):
            await publish(tocsin.process, text)
        await tocsin.until(fired=4, pending=0)
    assert ([each.body["v"] for each in endpoint.calls], with_a_task) == (list("fxyz"), ["first", "y" * 100])


@pytest.mark.parametrize("is_stored", [True, False])
async def test_an_event_that_the_bus_does_not_confirm_is_stored_once(nats_server, monkeypatch, is_stored):
    trigger = {"template": {"name": "out", "emit": {"eventName": "out", "payloadFrom": "a"}}}
    async with warmed(nats_server, trigger) as tocsin:
        bus, sent_again = tocsin.process.bus, []
        together, alone = bus.publish_together, bus.publish

        async def unconfirmed(events):
            await together(events if is_stored else [])
            monkeypatch.setattr(bus, "publish", lambda event: sent_again.append(event) or alone(event))
            return [BusUnavailable("the bus did not answer")] * len(events)

        monkeypatch.setattr(bus, "publish_together", unconfirmed)
        await publish(tocsin.process, "second")
        await tocsin.until(fired=2, pending=0)
        assert ((await bus.events.bounds()).count, len(sent_again)) == (4, not is_stored)


async def test_results_that_wait_for_the_bus_hold_up_no_call_that_has_begun(tmp_path, endpoint, monkeypatch):
    """Or the rest of that call would come after its deadline, and after the lease that allowed it."""
    storing, may_store = asyncio.Event(), asyncio.Event()

    async def answer(call):
        if call.body == "warm":
            await eventually(lambda: len(endpoint.calls) == 3)
        elif call.body == "moved" and call.path == "/call":
            await storing.wait()
            return web.Response(status=307, headers={"Location": "/b"})
        elif call.body == "plain":
            await eventually(lambda: len(endpoint.calls) >= 5)
        return 200

    async with warmed(tmp_path, endpoint.trigger(result={"eventName": "r"})) as tocsin:
        endpoint.answer, together = answer, tocsin.process.bus.publish_together

        async def slowly(events):
            storing.set()
            await may_store.wait()
            return await together(events)

        for _ in range(2):
            await publish(tocsin.process, "warm")
        await tocsin.until(fired=3, pending=0)
        monkeypatch.setattr(tocsin.process.bus, "publish_together", slowly)
        for text in ("plain", "moved"):
            await publish(tocsin.process, text)
        await eventually(lambda: endpoint.to("/b"), "the redirect to be followed", 10)
        may_store.set()
        await tocsin.until(fired=5, pending=0, failed=0)
        assert (await tocsin.process.bus.events.bounds()).count == 10


async def test_a_lease_that_lapses_while_a_wide_batch_is_built_ends_the_batch(tmp_path, monkeypatch):
    trigger = {"template": {"name": "out", "emit": {"eventName": "out", "payloadFrom": "a"}}, "concurrency": 2000}
    built, launch = [], Launcher.launch
    async with warmed(tmp_path, trigger) as tocsin:
        journal, may_act = tocsin.delivery.attempter.journal, Writer.may_act
        tocsin.delivery.attempter.stopping = True
        for number in range(1000):
            await publish(tocsin.process, number)
        await tocsin.until(pending=1000)
        await tocsin.journalled()
        with monkeypatch.context() as lapsing:
            lapsing.setattr(Launcher, "launch", lambda self, firings: built.extend(firings) or launch(self, firings))
            lapsing.setattr(Writer, "may_act", lambda self: may_act(self) and not built)
            tocsin.delivery.attempter.stopping = False
            await publish(tocsin.process, "last")
            await eventually(lambda: built)
            await journal.stored()
            assert len(built) <= 256
        await tocsin.until(fired=1002, pending=0)


@pytest.mark.parametrize("kind", ["call", "result", "emit"])
async def test_batches_leave_the_same_history_log_counts_and_events_as_workers(
    nats_server, endpoint, monkeypatch, kind
):
    trigger = endpoint.trigger("go", result={"eventName": "out"}) if kind == "result" else endpoint.trigger("go")
    if kind == "emit":
        trigger = {"template": {"name": "go", "emit": {"eventName": "out", "payloadFrom": "a"}}}
    endpoint.answer = lambda _: web.Response(text="ok", headers={"Date": "today"})

    async def all_that_shows(name):
        async with asked(nats_server, sensor(trigger, name=name)) as tocsin:
            bus, view = tocsin.process.bus, tocsin.process.sensors[0].view
            events = [Event(f"{name}{n}", "src", "a", "webhook", 1, {"n": n, "pad": "x" * 9 * n}) for n in range(150)]
            assert all(await bus.publish_together(events))
            await tocsin.until(fired=150, pending=0)
            logged, counters = (
                await tocsin.get("log", limit=1000),
                tocsin.delivery.attempter.sensor.targets["go"].counters,
            )
            numbers = {note.firing: note.causes[0].removeprefix(name) for note in view.notes if note.outcome == "fired"}
            made = []
            async with aclosing(await bus.events.read(seq=1, subjects=[bus.subject(name, "out")])) as reader:
                while kind != "call" and len(made) < 150:
                    made += [wire.decode(message.data, 0) for message in await reader.take(10)]
            shown = [
                *(
                    [(each.firing, each.node, each.outcome, each.detail) for each in notes]
                    for notes in (view.notes, view.firing_notes)
                ),
                [(each["outcome"], each["attempts"]) for each in logged],
                [(each.id, each.type, each.data, each.via[0].removeprefix(name)) for each in made],
                [counters.succeeded, sum(counters.action_time.buckets), sum(counters.event_to_action.buckets)],
            ]
        return [
            sorted(re.sub("[0-9a-f]{32}", lambda found: numbers[found[0]], str(each)) for each in part)
            for part in shown
        ]

    in_batches = await all_that_shows("one")
    monkeypatch.setattr(Performer, "launcher", lambda _: None)
    assert in_batches == await all_that_shows("two")
    assert list(map(len, in_batches)) == [600, 300, 150, 0 if kind == "call" else 150, 3]


@pytest.mark.parametrize(("concurrency", "begun", "width"), [({}, 256, 64), ({"concurrency": 8}, 8, 8)])
async def test_results_that_wait_for_the_bus_lend_their_places_within_bounds(
    tmp_path, endpoint, monkeypatch, concurrency, begun, width
):
    """And if the bus then fails, the workers that they get make no more calls at once than the trigger allows."""
    may_fail, under_way, most = asyncio.Event(), set(), []

    async def answer(call):
        under_way.add(call.id)
        most.append(len(under_way))
        await asyncio.sleep(0.01 if may_fail.is_set() else 0)
        under_way.remove(call.id)
        return 200

    async def full(_, firing_ids, events):
        await may_fail.wait()
        return [False] * len(events)

    async def late(*given):
        await may_fail.wait()
        await alone(*given)

    async with warmed(tmp_path, endpoint.trigger(result={"eventName": "r"}, **concurrency)) as tocsin:
        bus, alone = tocsin.process.bus, Publications.publish
        events = [Event(f"n{n}", "src", "a", "webhook", 1, n) for n in range(800)]
        endpoint.answer = answer
        monkeypatch.setattr(Publications, "try_together", full)
        monkeypatch.setattr(Publications, "publish", late)
        await bus.publish_together(events)
        await eventually(lambda: len(most) >= begun and not under_way, timeout=20)
        await tocsin.journalled()
        assert len(most) == begun
        monkeypatch.setattr(FirstAttempts, "_may_start", lambda *_: 0)
        may_fail.set()
        await tocsin.until(fired=801, pending=0)
        assert (await bus.events.bounds()).count == 1602
    assert (len(most), max(most) <= width) == (800, True)
