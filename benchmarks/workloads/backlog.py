"""One backlog that several programs drain in turn, so that their costs can be compared."""

import io
import subprocess
import sys
import tarfile
import time
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.rig import cpu_seconds, memory_mib, rig, watch
from benchmarks.throughput import ALL, FILTER, Result, check_calls
from tests.support.ports import port_is_open
from tests.support.servers import ROOT
from tests.support.tocsin import TOCSIN, Tocsin, manifest


@dataclass(frozen=True)
class Code:
    """A version of Tocsin, which runs on this environment's libraries."""

    source: Path

    @classmethod
    def of(cls, checkout_or_revision, scratch):
        if (source := Path(checkout_or_revision).resolve() / "operator").is_dir():
            return cls(source)
        archive = subprocess.run(["git", "archive", checkout_or_revision, "operator"], cwd=ROOT, capture_output=True)
        if archive.returncode:
            sys.exit(f"{checkout_or_revision} is neither a checkout of Tocsin nor a git revision")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(scratch, filter="data")
        return cls(Path(scratch) / "operator")

    def tocsin(self, bench, *sensors):
        tocsin = Tocsin(bench.folder, *sensors, bus=bench.bus.url, env={"PYTHONPATH": str(self.source)}, program=TOCSIN)
        bench.stack.callback(tocsin.stop)
        return tocsin


PRESENT = Code(ROOT / "operator")
# In place of a Code, for FILTER and ALL only: see bare_loop.py.
BARE_LOOP = "A bare loop"


def _cpu_once_idle(tocsin):
    """The last ends are journalled after the last call, and a snapshot may follow."""
    process, earlier = psutil.Process(tocsin.process.pid), None
    while (now := cpu_seconds(tocsin)) != earlier or process.status() == psutil.STATUS_RUNNING:
        earlier = now
        time.sleep(0.1)
    return now


class Backlog:
    def __init__(self, bench, count):
        self.bench, self.count = bench, count
        # By code and work, the Sensors that have yet to drain it.
        self._sensors = {}

    def place(self, turns):
        """Run a Sensor for each turn once, so that it will read what is published from now on."""
        for code in {code for code, _ in turns} - {BARE_LOOP}:
            manifests = []
            for number, (its_code, work) in enumerate(turns):
                if its_code == code:
                    manifests.append(manifest("Sensor", f"s{number}", **work.spec(self.bench)))
                    self._sensors.setdefault((code, work), deque()).append(manifests[-1])
            self.bench.place(code.tocsin(self.bench, *manifests))

    def drain(self, code, work):
        return self._drain_bare(work) if code == BARE_LOOP else self._drain(code, work)

    def _drain_bare(self, work):
        arguments = [{ALL: "call", FILTER: "filter"}[work], self.bench.bus.url, self.bench.sink_url, str(self.count)]
        command = [sys.executable, "-m", "benchmarks.workloads.bare_loop", *arguments]
        spent = float(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True, timeout=600).stdout)
        return Result(self.checked_rate(work.calls(self.count)), spent / self.count * 1e6, 0)

    def _drain(self, code, work):
        bench, count, wanted = self.bench, self.count, work.calls(self.count)
        sensor = self._sensors[code, work].popleft()
        tocsin, stored = code.tocsin(bench, sensor), self._stored()
        tocsin.launch()
        # A busy Sensor answers late, so the CPU is read before each question.
        cpu = []
        watch(lambda: cpu.append(cpu_seconds(tocsin)) or (port_is_open(tocsin.port) and tocsin.is_ready()), 0.01)
        watch(lambda: bench.count_calls() >= len(wanted), every=0.05)
        watch(lambda: not work.emits or self._stored() >= stored + count, every=0.1)
        spent, memory = _cpu_once_idle(tocsin) - cpu[-1], memory_mib(tocsin)
        # Only now, since the first such question makes a process load its HTTP server.
        assert ((status := tocsin.status())["received"], status["pending"]) == (count, 0), "it had not finished"
        tocsin.kill()
        assert self._stored() == stored + work.emits * count, (
            f"{work.title} made {self._stored() - stored} events of {count}"
        )
        rate = self.checked_rate(wanted) if wanted else count / self._seconds_between(stored + 1, stored + count)
        if work.emits:
            # Or each later turn would have these to pass over too, besides the backlog.
            made = f"default.{sensor['metadata']['name']}.*"
            bench.connected(lambda client: client.jetstream().purge_stream("default", subject=made))
        return Result(rate, spent / count * 1e6, memory)

    def checked_rate(self, wanted):
        """Events a second from the first call to the last, each of which is within a hundred events of an end."""
        calls = self.bench.take_calls()
        check_calls(calls, wanted)
        return self.count / (calls[-1][0] - calls[0][0])

    def _stored(self):
        return self.bench.connected(lambda client: client.jetstream().stream_info("default")).state.last_seq

    def _seconds_between(self, *seqs):
        async def time_of(client, seq):
            return (await client.jetstream().get_msg("default", seq)).time

        first, last = (self.bench.connected(lambda client, seq=seq: time_of(client, seq)) for seq in seqs)
        return (last - first).total_seconds()


@contextmanager
def backlog(events, count, turns):
    """`turns` has a code and a work for each time that Tocsin will drain it."""
    with rig() as bench:
        made = Backlog(bench, count)
        made.place(turns)
        bench.preload(events)
        yield made
