"""How long the operator takes to put the objects of many Sensors in place on a real API server, and in what memory.

Run it from the repository's root: python -m benchmarks.operator_scale [--sensors 500]
"""

import argparse
import tempfile
import time

import psutil

from tests.support.operator import OperatorCluster
from tests.support.resources import dependency, external_bus, ready_condition, sensor, webhook_source
from tests.support.waiting import wait_until

TRIGGER = {"template": {"name": "call", "conditions": "a && b", "http": {"url": "http://receiver", "payloadFrom": "a"}}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensors", type=int, default=500)
    count = parser.parse_args().sensors
    with tempfile.TemporaryDirectory() as folder, OperatorCluster(folder) as cluster:
        cluster.install(controllers="")
        space = cluster.restricted()
        space.create(external_bus(), webhook_source())
        dependencies = [dependency("a"), dependency("b")]
        space.create(*(sensor(f"s{n}", dependencies=dependencies, triggers=[TRIGGER]) for n in range(count)))

        started, peak = time.monotonic(), 0
        with cluster.operator() as operator:
            process = psutil.Process(operator.process.pid)

            def settled():
                nonlocal peak
                time.sleep(1)
                peak = max(peak, process.memory_info().rss)
                if operator.metric('tocsin_resource_state{kind="Sensor"') < count:
                    return False
                return all(ready_condition(each).get("reason") == "Progressing" for each in space.list("Sensor", ""))

            wait_until(settled, "every Sensor to have its objects", timeout=900)
            seconds, cpu = time.monotonic() - started, sum(process.cpu_times()[:2])
            requests = len(cluster.requests())
        assert len(space.names("Deployment")) == len(space.names("ConfigMap")) == count + 1
    print(f"{count} Sensors in place {seconds:.0f} s after the operator started")
    print(f"operator: {cpu:.0f} s of CPU, {peak / 2**20:.0f} MiB at most, {requests} requests")


if __name__ == "__main__":
    main()
