"""A script that runs holds up its own Sensor's events, and nothing else."""

import asyncio
import random
import signal
from contextlib import asynccontextmanager, suppress

import psutil
import pytest

from tests.support.in_process import Endpoint, open_bus, publish, running, sensor, status_of
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually
from tocsin.languages.scripts.jq import jq_script
from tocsin.languages.scripts.suspension import suspendable
from tocsin.languages.scripts.workers import MOST_SLOW, MOST_WORKERS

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
    busy = busy_worker(language)
    await publish(process, LONG)
    worker = await eventually(busy, "the loop to turn while the script runs")
    worker.suspend()
    try:
        yield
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
