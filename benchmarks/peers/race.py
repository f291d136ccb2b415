"""Tocsin, mq-bridge and Bytewax, each in turn on one backlog, with the calls of each checked."""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.rig import watch
from benchmarks.throughput import ALERT, ALL, FILTER
from benchmarks.workloads.backlog import BARE_LOOP, PRESENT, backlog
from benchmarks.workloads.goals import verdict
from tests.support.ports import free_port
from tests.support.servers import ROOT, Server

HERE = Path(__file__).parent
PEERS = {"mq-bridge 1.2": HERE / "mq_bridge_route.py", "Bytewax 0.21": HERE / "bytewax_flow.py"}
WORKS = {FILTER: "filter", ALL: "call", ALERT: "alert"}
# Works that drain one backlog, and how many events that has.
_GROUPS = (((FILTER, ALERT), 150_000), ((ALL,), 60_000))
# Neither peer is set up to send traces or metrics, and the environment must not switch them on.
_NO_TELEMETRY = {"OTEL_SDK_DISABLED": "true", "DO_NOT_TRACK": "1", "no_proxy": "127.0.0.1"}
# The work, the peers whose best rate it is compared with, and the least ratio.
GOALS = (
    ("The filter ÷ the best peer", FILTER, PEERS, 1),
    ("Calls ÷ mq-bridge", ALL, ["mq-bridge 1.2"], 0.7),
    ("The alert ÷ the best peer", ALERT, PEERS, 2),
)


def _installed(environment):
    """The Python of the peers' own virtual environment."""
    python = Path(environment).resolve() / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    wanted = ["--requirement", HERE / "requirements.txt", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *wanted], check=True)
    return python


async def _delete_consumers(client):
    for consumer in await client.jetstream().consumers_info("default"):
        await client.jetstream().delete_consumer("default", consumer.name)


def _drain(events, python, script, work):
    bench, wanted, label = events.bench, work.calls(events.count), free_port()
    command = [python, script, WORKS[work], bench.bus.url, bench.sink_url]
    peer = Server(command, label, bench.folder / f"peer-{label}", _NO_TELEMETRY)

    def is_done():
        assert peer.process.poll() is None, f"{script.name} ended:\n{peer.log.read_text()[-3000:]}"
        return bench.count_calls() >= len(wanted)

    peer.launch()
    try:
        watch(is_done, every=0.05, limit=120)
    finally:
        peer.kill()
    bench.connected(_delete_consumers)
    return events.checked_rate(wanted)


def peers(runs, environment):
    python, rates = _installed(environment), defaultdict(list)
    for works, count in _GROUPS:
        # As Tocsin's own sources write them: mq-bridge's expressions cannot read base64.
        with backlog(ALL.backlog(count, plain=True), count, [(PRESENT, work) for work in works] * runs) as events:
            for work in works * runs:
                rates["Tocsin", work].append(events.drain(PRESENT, work).rate)
                if work is not ALERT:
                    rates[BARE_LOOP, work].append(events.drain(BARE_LOOP, work).rate)
                for name, script in PEERS.items():
                    rates[name, work].append(_drain(events, python, script, work))
    print("\n| Events/s | A 1% filter | A call for each | A keyed alert, durable |\n|---|---|---|---|")
    for name in ("Tocsin", *PEERS, BARE_LOOP):
        cells = [f"{median(rates[name, work]):,.0f}" if rates[name, work] else "" for work in WORKS]
        print(f"| {name} | {' | '.join(cells)} |")
    print("\n| Ratio | Median | Range | Goal | Met |\n|---|---|---|---|---|")
    for title, work, names, least in GOALS:
        rounds = zip(rates["Tocsin", work], *(rates[name, work] for name in names), strict=True)
        print(verdict(title, [ours / max(others) for ours, *others in rounds], least, is_least=True))
