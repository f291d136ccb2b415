import random

import pytest

from tocsin.core.times import SECOND
from tocsin.runtime.telemetry.counters import BUCKET_SECONDS, Timings


def test_a_batch_of_times_is_counted_as_they_are_one_by_one():
    rng, together, singly = random.Random(1), Timings(), Timings()
    near_bounds = [round(bound * SECOND) + off for bound in (0, *BUCKET_SECONDS) for off in (-1, 0, 1)]
    for _ in range(200):
        times = rng.choices(near_bounds, k=rng.randrange(8))
        for time in times:
            singly.observe(max(time, 0) / SECOND)
        together.observe_all(times)
        assert (together.buckets, together.total) == (singly.buckets, pytest.approx(singly.total))
