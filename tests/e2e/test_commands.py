"""The commands that talk to running pods, through the port-forwards that they open."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.e2e.live import until
from tests.support.resources import dependency, managed_bus, sensor, webhook_source
from tests.support.servers import program
from tests.support.tocsin import TOCSIN, web

pytestmark = pytest.mark.timeout(1500)

# One for each of two partitions.
KEYS = ("d", "a")


@pytest.fixture(scope="module")
def command(space, peer):
    """With the Sensor `asked`: two partitions of two replicas, whose one trigger always fails."""
    trigger = {"template": {"name": "call", "http": {"url": peer.url("asked", status=500)}}}
    dependencies = [dependency(name, source="asked", key="data.k") for name in "ab"]
    space.apply(
        managed_bus(),
        webhook_source("asked"),
        sensor("asked", partitions=2, replicas=2, dependencies=dependencies, triggers=[trigger]),
    )
    space.wait_ready("eventbus/default", "eventsources/asked", "sensors/asked")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(Path(program("kubectl")).parent), prepend=os.pathsep)
        yield lambda *arguments: [*TOCSIN, *arguments, "-n", space.name]
    space.delete("sensors/asked", "eventsources/asked")


@pytest.fixture
def ask(command):
    def ask(*arguments):
        done = subprocess.run(command(*arguments, "-o", "jsonl"), capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return ask


def test_an_event_is_emitted_held_explained_tapped_and_retried(peer, ask):
    def emit(name, key, *through):
        return ask("emit", *through, f"asked/{name}", "--data", json.dumps({"k": key}))[0]["id"]

    sent = [emit("a", key) for key in KEYS]
    held = [each for each in ask("state", "sensor/asked") if each["kind"] == "held"]
    assert [(each["partition"], each["state"]["id"]) for each in held] == list(enumerate(sent))

    sent += [emit("b", key, "sensor/asked") for key in KEYS]
    kept = until(lambda: len(found := ask("failed", "list", "sensor/asked")) == 2 and found, "two failed firings")
    steps = ask("why", "sensor/asked", sent[1])
    assert [step["outcome"] for step in steps] == ["passed", "passed", "held", "fired", "failed", "kept"]
    assert [event["id"] for event in ask("tap", "eventsource/asked", "--since", "1h")] == sent

    assert ask("failed", "retry", "sensor/asked", kept[1]["id"]) == [{"retried": 1}]
    assert peer.wait_for_calls("asked", 3)[-1]["id"] == kept[1]["id"]


def test_the_page_covers_both_partitions_and_outlives_their_pods(space, command):
    def leaders():
        lines = map(json.loads, filter(None, web.get(f"{url}api/overview").text.splitlines()))
        return [line["partition"] for line in lines if line.get("status", {}).get("leader")]

    with subprocess.Popen(
        command("console", "sensor/asked", "--no-browser"), stdout=subprocess.PIPE, text=True
    ) as page:
        try:
            url = page.stdout.readline().partition("#")[0]
            assert leaders() == [0, 1]
            space.kubectl("delete", "pods", "--selector=sensor-name=asked")
            until(lambda: leaders() == [0, 1], "the page to find the new leaders")
        finally:
            page.terminate()
