"""A rate limit for the whole Sensor, or for each key, holds in every window through crashes and resizes."""

from collections import defaultdict

import pytest

from tests.simulation.test_accounts import SPEC, events_of
from tests.simulation.test_resizing import resizing
from tests.simulation.test_simulation import FAULT_RATE, RETRY, SEEDS, trigger
from tests.simulation.test_suspension import check_log, check_order
from tests.simulation.world import simulate
from tocsin.core.times import MINUTE, SECOND

LIMITED = SPEC | {
    "state": SPEC["state"] | {"maxPendingFirings": 1000},
    "triggers": [
        trigger("whole", "a", retryStrategy=RETRY, rateLimit={"requestsPerUnit": 7, "scope": "sensor"}),
        trigger("slow", "a", rateLimit={"requestsPerUnit": 30, "unit": "Minute", "scope": "sensor"}),
        trigger("each", "a", retryStrategy=RETRY, rateLimit={"requestsPerUnit": 12, "unit": "Minute", "scope": "key"}),
        trigger("narrow", "a", concurrency=1, rateLimit={"requestsPerUnit": 12, "unit": "Minute", "scope": "key"}),
    ],
}


def shortest_span(times, count):
    """Of so many attempts in a row."""
    return min((b - a for a, b in zip(times, times[count - 1 :], strict=False)), default=10 * MINUTE)


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_no_window_holds_more_than_the_limit(seed):
    events = events_of(seed)
    outcome = simulate(seed, LIMITED | {"partitions": 3}, events, FAULT_RATE / 2, 1, [resizing] * (seed % 3 > 0))
    check_log(outcome, LIMITED, events)
    check_order(outcome)
    times = defaultdict(list)
    for each in outcome.attempts:
        times[each.trigger].append(each.time)
        times[each.trigger, each.firing.key].append(each.time)
    assert shortest_span(times["whole"], 8) >= SECOND
    assert shortest_span(times["slow"], 31) >= MINUTE
    for name in ("each", "narrow"):
        assert min(shortest_span(times[name, str(key)], 2) for key in range(20)) >= 5 * SECOND
        assert shortest_span(times[name], 6) < 5 * SECOND, "one key's wait held up the others"
