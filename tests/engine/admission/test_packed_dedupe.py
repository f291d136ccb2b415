import random
import tracemalloc

import pytest

from tocsin.engine.admission.dedupe import Dedupe
from tocsin.engine.admission.packed_dedupe import PackedDedupe


@pytest.mark.parametrize(("window", "limit"), [(50, 10**6), (10**6, 40), (5000, 3000), (0, 5), (50, 1)])
def test_it_finds_the_duplicates_that_the_live_sensor_did(window, limit):
    rng, now, both = random.Random(1), 0, [Dedupe(window, limit), PackedDedupe(window, limit)]
    for _ in range(20_000):
        now += rng.choice([0, 1, 2]) if rng.random() < 0.9999 else 10**5
        subject, event_id = ("src", rng.choice("ab")), str(rng.randrange(rng.choice([30, 5000])))
        live, packed = (each.is_new(each.of(subject), event_id, now) for each in both)
        assert packed == live


def test_an_id_takes_few_bytes():
    dedupe = PackedDedupe(10**9, 10**6)

    def traced_after(numbers):
        for n in numbers:
            dedupe.is_new(dedupe.of(("src", "a")), f"{n:032x}", n)
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before = traced_after(range(40_000))
        assert (traced_after(range(40_000, 80_000)) - before) / 40_000 < 30
    finally:
        tracemalloc.stop()
