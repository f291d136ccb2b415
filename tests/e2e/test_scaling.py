"""`kubectl scale` on a Sensor with real pods, while events flow."""

import json

import pytest

from tests.e2e.live import until
from tests.e2e.test_cluster import call
from tests.support.resources import dependency, sensor, webhook_source

pytestmark = pytest.mark.timeout(1500)

KEYS = 30


def test_scaling_up_and_down_keeps_every_keys_state_and_fires_each_pair_once(space, peer, hooks):
    source = webhook_source("sharded", events=("left", "right"))
    for entry in source["spec"]["webhook"].values():
        entry["partitionKey"] = "data.body.key"
    halves = [dependency(half, "sharded", key="context.partitionKey") for half in ("left", "right")]
    trigger = call("pair", peer.url("scaled"), "left && right", left="left:body.n", right="right:body.n")
    space.apply(source, sensor("scaled", dependencies=halves, triggers=[trigger]))

    def send(half, turn):
        peer.send(half, *({"key": f"k{n}", "n": turn * KEYS + n} for n in range(KEYS)), source="sharded")

    def reports():
        pods = space.pods("sensor-name=scaled")
        return [json.loads(space.from_pod(pod, 7777, "/status"))["resources"][0] for pod in pods]

    try:
        space.wait_ready("eventsources/sharded", "sensors/scaled")
        for turn, count in enumerate((3, 2, 1)):
            # One half is held by the old partitions, and the other comes while they are being replaced.
            send("left", turn)
            until(lambda: sum(each["keys"] for each in reports()) == KEYS, "the held events")
            space.kubectl("scale", "sensors.tocsin.dev/scaled", f"--replicas={count}")
            if turn % 2:
                send("right", turn)
            until(lambda count=count: space.get("sensors/scaled")["status"].get("partitions") == count, "the resize")
            space.wait_ready("sensors/scaled")
            assert sorted(each["partition"] for each in reports() if each["keys"]) == list(range(count))
            if not turn % 2:
                send("right", turn)
            peer.wait_for_calls("scaled", KEYS * (turn + 1))

        bodies = sorted((each["body"] for each in peer.calls("scaled")), key=lambda body: body["left"])
        assert bodies == [{"left": n, "right": n} for n in range(3 * KEYS)]
        assert "losses" not in space.get("sensors/scaled")["status"]
    finally:
        space.delete("sensors/scaled", "eventsources/sharded")
