"""What the console's history costs."""

import os
import time

from benchmarks.rig import cpu_seconds, rig, watch
from benchmarks.throughput import check_calls
from tests.support.ports import port_is_open
from tests.support.tocsin import manifest


def _is_idle(sensors):
    before = sum(map(cpu_seconds, sensors))
    time.sleep(0.5)
    return sum(map(cpu_seconds, sensors)) - before < 0.05


def rate_lost(work):
    """Two Sensors, with history and without, drain one backlog at once on one core, so both suffer the same noise."""
    with rig() as bench:
        specs = {"with": work.spec(bench), "without": work.spec(bench) | {"state": {"history": 0}}}
        sensors = [bench.tocsin(manifest("Sensor", name, **spec)) for name, spec in specs.items()]
        for sensor in sensors:
            bench.place(sensor)
        bench.preload(work.backlog(work.events))
        for sensor in sensors:
            sensor.launch()
            os.sched_setaffinity(sensor.process.pid, {min(os.sched_getaffinity(0))})
        at_start = {}

        def both_started():
            # Not by /readyz: a busy Sensor answers late, and the other's start would be seen late too.
            for sensor in sensors:
                if sensor not in at_start and port_is_open(sensor.console_port):
                    at_start[sensor] = cpu_seconds(sensor)
            return len(at_start) == len(sensors)

        watch(both_started, every=0.005)
        wanted = [call for call in work.calls(work.events) for _ in sensors]
        watch(lambda: bench.count_calls() >= len(wanted), every=0.2)
        # A snapshot may follow the last call, and must count for both or for neither.
        watch(lambda: _is_idle(sensors))
        with_history, without = (cpu_seconds(sensor) - at_start[sensor] for sensor in sensors)
        check_calls(bench.take_calls(), wanted)
        return 1 - without / with_history
