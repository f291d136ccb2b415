"""Record what a release stores and offers, for the tests in this folder.

    python -m tests.release.record /path/to/its/checkout/.venv/bin/tocsin

Write data/VERSION/manifests.yaml first. Use the oldest supported nats-server, since newer ones open its files.
"""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nats

from tests.release import surface
from tests.release.scenario import DATA, KEYS, STORES, pack, running, unpack
from tests.support.waiting import wait_until


def make_lasting_stream(url):
    """One whose events never expire, so that a sample stays as it was."""

    async def make():
        async with await nats.connect(url) as connection:
            await connection.jetstream().add_stream(name="default", subjects=["default.*.*"])

    asyncio.run(make())


def refuse_jobs(call):
    return {"/pending": 503, "/kept": 400}.get(call.path, 200)


def fill(scenario):
    """Leave state of every kind behind, and return what the tests cannot know beforehand."""
    for value in (10, 20, 90):
        scenario.send("a", value)
    scenario.send("job", 1)
    wait_until(lambda: scenario.total("failed") == scenario.total("pending") == len(KEYS), "the firings to settle")
    positions = scenario.positions()
    # No window of a minute may close before the process has stopped.
    wait_until(lambda: time.time() % 60 < 45, "a new minute")
    for value in (7, 5):
        scenario.send("timed", value)
    for sensor in ("timers", "waiting"):
        wait_until(lambda name=sensor: scenario.total("keys", name) == len(KEYS), "the events to be read")
    wait_until(lambda: scenario.total("lag") == 0, "the events to be read")
    time.sleep(1)
    ids = {name: sorted({call.id for call in scenario.sink.to(f"/{name}")}) for name in ("pending", "kept")}
    return {"firings": ids, "positions": positions}


def main(program):
    version = subprocess.run([program, "--version"], capture_output=True, text=True, check=True).stdout.split()[1]
    release, facts = DATA / version, {}
    for store in STORES:
        with tempfile.TemporaryDirectory() as name:
            options = {"program": [program], "answer": refuse_jobs, "prepare_bus": make_lasting_stream}
            with running(release, store, Path(name), **options) as scenario:
                facts[store] = fill(scenario)
            pack(release, store, Path(name))
    (release / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")
    record_surface(release, program)


def record_surface(release, program):
    with tempfile.TemporaryDirectory() as name:
        unpack(release, "embedded", Path(name))
        with running(release, "embedded", Path(name), program=[program]) as scenario:
            offered = surface.observed(scenario) | surface.declared(program.parents[2], program.with_name("python"))
    (release / "surface").mkdir(exist_ok=True)
    for part, lines in offered.items():
        (release / "surface" / f"{part}.txt").write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
