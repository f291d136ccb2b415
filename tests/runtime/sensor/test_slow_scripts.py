"""A script that runs holds up its own Sensor's events, and nothing else."""

import asyncio
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

import psutil
import pytest
from aiohttp.test_utils import TestClient, TestServer

from tests.support.in_process import Endpoint, open_bus, publish, running, sensor, status_of
from tests.support.ports import free_port
from tests.support.tocsin import dependencies, web, webhooks
from tests.support.waiting import eventually
from tocsin.console.app import console_app
from tocsin.languages.scripts.jq import jq_script
from tocsin.languages.scripts.suspension import suspendable
from tocsin.languages.scripts.workers import MOST_SLOW, MOST_WORKERS, Workers
from tocsin.languages.templates.sandbox import sandboxed

# Each runs until it is stopped if the event's `text` is long, and otherwise passes the event.
JQ = "if .text | length > 9 then 0 | until(false; .) else . end"
LUA = "return #event.text < 9 or ('a'):rep(60):find(('a*'):rep(30) .. 'b')"
PATTERN = "^ok|a[ab]{999}[ab]{999}[ab]{999}[ab]{999}c"
LONG = {"text": "".join(random.Random(1).choices("ab", k=100_000))}
SHORT = {"text": "ok"}


def with_dependency(**fields):
    return {"dependencies": dependencies("a", **fields)}


RULE = {"rules": [{"name": "r", "from": ["a"], "steps": [{"where": f'data.text.matches("{PATTERN}")'}]}]}
DATA_FILTER = {"data": [{"path": "text", "type": "string", "value": [PATTERN]}]}
SLOW = [
    pytest.param(with_dependency(transform={"jq": JQ}), "jq", "transform_error", id="a jq transform"),
    pytest.param(with_dependency(transform={"jq": JQ}, split="[data]"), "jq", "transform_error", id="a split's"),
    pytest.param(with_dependency(filters={"script": LUA}), "lua", "filter_error", id="a Lua filter"),
    pytest.param(with_dependency(filters=DATA_FILTER), "patterns", "filter_error", id="a filter's pattern"),
    pytest.param(RULE, "patterns", "unusable", id="a rule's pattern"),
]


def busy_worker(language):
    """One that has used more CPU since this was called than starting takes, and is still running."""

    def cpu_of_workers():
        found = {}
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if child.cmdline()[-1:] == [language]:
                    found[child] = sum(child.cpu_times()[:2])
        return found

    before = cpu_of_workers()
    return lambda: next((each for each, cpu in cpu_of_workers().items() if cpu > before.get(each, 0) + 0.3), None)


@asynccontextmanager
async def held_in_its_script(process, language):
    """Sends the long text, and freezes the worker halfway through it for the length of the block."""
    async with held_while(publish(process, LONG), language) as sending:
        yield
    await sending


@asynccontextmanager
async def held_while(work, language):
    busy, task = busy_worker(language), asyncio.ensure_future(work)
    worker = await eventually(busy, "the loop to turn while the script runs")
    worker.suspend()
    try:
        yield task
        assert worker.status() == psutil.STATUS_STOPPED
    finally:
        with suppress(psutil.NoSuchProcess):
            worker.send_signal(signal.SIGPROF)  # as its own timer would, most of a second later
            worker.resume()


@pytest.mark.parametrize(("spec", "language", "reason"), SLOW)
async def test_a_neighbour_with_the_same_script_acts_meanwhile(tmp_path, spec, language, reason):
    async with Endpoint() as endpoint:
        name = "r" if "rules" in spec else "a"
        slow = sensor(endpoint.trigger("slow", name, name), name="slow", **spec)
        neighbour = sensor(endpoint.trigger("neighbour", name, name), name="neighbour", **spec)
        neighbour["spec"]["dependencies"] = [each | {"eventName": "b"} for each in slow["spec"]["dependencies"]]
        async with running(open_bus(tmp_path), slow, neighbour) as process:
            async with held_in_its_script(process, language):
                await publish(process, SHORT)
                await publish(process, SHORT, "b")
                await eventually(lambda: endpoint.to("/neighbour"), "the neighbour's action")
                assert process.status().ready
                assert not endpoint.to("/slow")
            await eventually(lambda: endpoint.to("/slow"), "the next event's action")
            assert status_of(process, 0).dropped == {reason: 1}


@pytest.mark.parametrize(("spec", "language", "reason"), [SLOW[0], SLOW[-1]])
async def test_heartbeats_go_on_and_a_crash_meanwhile_loses_nothing(tmp_path, spec, language, reason):
    async with Endpoint() as endpoint:
        name = "r" if "rules" in spec else "a"
        slow = sensor(endpoint.trigger("slow", name, name), **spec)
        async with running(open_bus(tmp_path), slow) as process:
            writer = process.sensors[0].lease.writer
            async with held_in_its_script(process, language):
                await publish(process, SHORT)
                since = asyncio.get_running_loop().time()
                await eventually(lambda: writer.renewed_at > since, "a heartbeat")
        async with running(open_bus(tmp_path), slow) as process:
            await eventually(lambda: endpoint.to("/slow"), "the next event's action")
            assert status_of(process).dropped == {reason: 1}


async def test_a_quick_script_is_served_among_more_slow_ones_than_there_are_workers():
    slow = [asyncio.create_task(jq_script(JQ).fetch_ahead([LONG])) for _ in range(3 * MOST_WORKERS)]
    try:
        await asyncio.sleep(0)
        assert await suspendable(jq_script(JQ), SHORT) == [SHORT, 0]
        assert sum(task.done() for task in slow) <= MOST_SLOW
    finally:
        for task in slow:
            task.cancel()
        await asyncio.wait(slow)


async def test_the_engine_finds_every_answer_waiting(tmp_path, monkeypatch):
    monkeypatch.setattr("tocsin.languages.scripts.script.suspend", None)
    small = {"data": [{"path": "n", "type": "number", "comparator": "<", "value": ["6"]}]}
    scripted = dependencies(
        "a",
        transform={"jq": "{items: [{n: .n}, {n: (.n + 1)}]}"},
        split="data.items",
        filters=small | {"script": "return event.n % 2 == 0"},
    )
    async with Endpoint() as endpoint:
        spec = sensor(endpoint.trigger(), dependencies=[scripted[0] | {"eventName": "*"}])
        async with running(open_bus(tmp_path), spec) as process:
            await asyncio.gather(*(publish(process, {"n": n}, f"name{n % 3}") for n in range(0, 10, 2)))
            await eventually(lambda: len(endpoint.calls) == 3 and status_of(process).received == 5)
            assert status_of(process).dropped == {"filtered": 7}


@pytest.mark.parametrize("route", ["why?id=long", "events?node=dependency/a&since=60000000"], ids=["why", "tap"])
async def test_the_process_answers_while_the_console_runs_a_slow_script(tmp_path, route):
    async with Endpoint() as endpoint:
        spec = sensor(endpoint.trigger(), state={"history": 0}, **with_dependency(transform={"jq": JQ}))
        async with running(open_bus(tmp_path), spec) as process, TestClient(TestServer(console_app(process))) as client:
            await publish(process, LONG, event_id="long")
            await eventually(lambda: process.sensors[0].view.place.position.seq, "the Sensor to be past the event")

            async def ask():
                return await (await client.get(f"/api/{route}")).text()

            async with held_while(ask(), "jq") as asking:
                await publish(process, SHORT)
                await eventually(lambda: endpoint.calls, "the next event's action")
                assert not asking.done()
            assert ("the script was stopped" in await asking) == route.startswith("why")


async def test_a_webhook_takes_other_requests_while_its_filter_is_slow(tmp_path):
    source = webhooks(port := free_port(), "a")
    source["spec"]["webhook"]["a"]["filter"] = {"expression": f'body.text matches "{PATTERN}"'}

    def post(data):
        return asyncio.to_thread(web.post, f"http://127.0.0.1:{port}/a", json=data)

    async with Endpoint() as endpoint, running(open_bus(tmp_path), source, sensor(endpoint.trigger())):
        async with held_while(post(LONG), "patterns") as posting:
            await post(SHORT)
            await eventually(lambda: endpoint.calls, "the other request's action")
        await posting
        assert [call.body["body"] for call in endpoint.calls] == [SHORT]


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ('{{ regexMatch "[0-9]+x" .Input }}', "false"),
        ('{{ range splitList " " .Input }}{{ $_ := upper . }}{{ end }}done', "done"),
    ],
    ids=["a search", "a loop"],
)
async def test_the_loop_turns_while_a_template_works_on_a_long_text(template, expected):
    rendering = asyncio.create_task(suspendable(sandboxed(template), "1 " * 5000))
    await asyncio.sleep(0)
    assert not rendering.done()
    assert await rendering == expected


async def test_other_firings_go_on_while_a_parameters_template_searches(tmp_path, monkeypatch):
    may_search = threading.Event()
    with ThreadPoolExecutor(1) as searchers:
        monkeypatch.setattr("tocsin.languages.templates.functions._searchers", searchers)
        searchers.submit(may_search.wait, 30)
        async with Endpoint() as endpoint:
            trigger = endpoint.trigger(payload=None)
            source = {"dependencyName": "a", "dataTemplate": '{{ regexFind "[a-z]+" .Input.text }}'}
            trigger["template"]["http"]["payload"] = [{"src": source, "dest": "word"}]
            async with running(open_bus(tmp_path), sensor(trigger)) as process:
                await publish(process, {"text": "1" * 2000 + "long"})
                await publish(process, SHORT)
                await eventually(lambda: endpoint.calls)
                may_search.set()
                await eventually(lambda: len(endpoint.calls) == 2)
    assert [call.body for call in endpoint.calls] == [{"word": "ok"}, {"word": "long"}]


@pytest.mark.parametrize(("texts", "count"), [([b'"."'], 1), ([b'"."', b'".a"'], 2)])
async def test_several_scripts_keep_a_worker_ready_for_when_one_runs_away(texts, count):
    before, workers = set(psutil.Process().children()), Workers("jq")
    for text in texts * 3:
        assert await workers.quick_turn(text, [b"{}"])
    assert len(set(psutil.Process().children()) - before) == count
