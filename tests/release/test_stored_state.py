"""Today's `tocsin run` opens what a release stored, and carries on from there."""

import json
import subprocess
from contextlib import nullcontext

import pytest

from tests.release.scenario import KEYS, RELEASES, STORES, running, unpack
from tests.support.servers import NatsServer
from tests.support.tocsin import TOCSIN
from tests.support.waiting import wait_until

# The release was sent a: 10, 20 and 90, and timed: 7 and 5, for each key. Each key is still owed these calls.
OVERDUE = {
    "burst": [{"total": 12}],
    "tumbling": [{"total": 12}],
    "sliding": [{"peak": 7}] * 2,
    "silent": [{"alert": {"state": "raised"}, "body": {"v": 5}}],
    "lasting": [{"body": {"v": 5}}],
    "stuck": [{"fsm": {"from": "open", "to": "stuck"}}],
    "absent": [{"body": {"v": 5}}],
    "waited": [{"all": [5, 7]}],
    "pending": [{"body": {"v": 1}}],
}
AFTER_B_AND_A = {
    "held": [{"body": {"v": 90}}],
    "followed": [{"body": {"v": 90}}],
    "join": [{"a": {"body": {"v": 90}}, "b": {"body": {"v": 1}}}],
    "recalled": [{"before": 90}],
    "window": [{"all": [10, 20, 90, 20], "middle": 20, "kinds": 3}],
    "rolling": [{"events": 4, "oldest": 10, "peak": 90, "mean": 35}],
    "zscore": [{"zscore": pytest.approx(-0.562, abs=0.001)}],
    "fell": [{"detect": {"value": 20, "previous": 90}}],
    "often": [{"body": {"v": 20}}],
    "alert": [{"alert": {"state": "cleared"}}],
    "fsm": [{"fsm": {"from": "high", "to": "low"}}],
    "throttle": [],
}


def shaped_like(value, model):
    return {name: shaped_like(value.get(name), part) for name, part in model.items()} if type(model) is dict else value


def assert_calls(scenario, owed):
    for name, bodies in owed.items():
        calls = scenario.sink.wait_for(len(bodies) * len(KEYS), f"/{name}")
        assert [shaped_like(call.body, bodies[0] if bodies else {}) for call in calls] == bodies * len(KEYS), name


def through_a_backup(store, old, new):
    for command, folder in [("backup", old), ("restore", new)]:
        with nullcontext() if store == "embedded" else NatsServer(folder / "nats") as server:
            where = ["--bus", server.url] if server else ["--state-dir", folder / "state"]
            done = subprocess.run([*TOCSIN, command, old / "file", *where], capture_output=True, text=True, timeout=120)
            assert done.returncode == 0, done.stderr
    return new


@pytest.mark.parametrize("way", ["in place", "through a backup", "resized"])
@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_release_is_carried_on(release, store, way, tmp_path):
    facts = json.loads((release / "facts.json").read_text())[store]
    unpack(release, store, tmp_path)
    folder = through_a_backup(store, tmp_path, tmp_path / "new") if way == "through a backup" else tmp_path
    partitions = {"embedded": 2, "jetstream-1": 3, "jetstream-3": 2}[store] if way == "resized" else STORES[store]
    with running(release, store, folder, partitions=partitions) as scenario:
        wait_until(lambda: all(each["leader"] and not each["resizing"] for each in scenario.resources()))
        assert_calls(scenario, OVERDUE)
        assert sorted(call.id for call in scenario.sink.to("/pending")) == facts["firings"]["pending"]

        # The release saw these IDs, so they change nothing.
        scenario.send("a", 10)
        scenario.send("b", 1)
        scenario.send("a", 20, event_id="new")
        assert_calls(scenario, AFTER_B_AND_A)

        kept = scenario.records("failed", "list")
        assert sorted(firing["id"] for firing in kept) == facts["firings"]["kept"]
        assert sorted(firing["events"]["job"]["data"]["body"]["k"] for firing in kept) == sorted(KEYS)
        assert scenario.total("failed") == len(KEYS)
        assert scenario.records("failed", "retry", "--all") == [{"retried": len(KEYS)}]
        assert sorted(call.id for call in scenario.sink.wait_for(len(KEYS), "/kept")) == facts["firings"]["kept"]

        before, now = facts["positions"], scenario.positions()
        assert now["source/src/made"]["count"] == before["source/src/made"]["count"] == 3
        assert scenario.records("tap", "src/made", "--since", "1m") == []
        # The calendar keeps the rhythm of its first start, to the microsecond, and makes up for the ticks since.
        ticks = wait_until(lambda: scenario.records("tap", "src/minute", "--since", "10m"), "a missed tick")
        assert ticks[0]["id"].rpartition(":")[2] == before["source/src/minute"]["last"].rpartition(":")[2]

        wait_until(lambda: scenario.total("pending") == scenario.total("failed") == 0, "every firing to end")
        assert [
            each["warnings"] for each in scenario.tocsin.get("/status").json()["resources"] if each["warnings"]
        ] == []
        assert_calls(scenario, OVERDUE | AFTER_B_AND_A)
