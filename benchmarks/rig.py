"""A nats-server, a sink, and events in Argo Events' wire format, for one measurement."""

import asyncio
import base64
import json
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import nats
import psutil

from tests.support.ports import free_port, port_is_open
from tests.support.servers import ROOT, NatsServer, Server
from tests.support.tocsin import Tocsin, manifest, web

MIB = 2**20


def cloud_event(number, name, body, size=300, plain=False):
    """Padded to about that many bytes on the wire. Its data is in base64, as Argo Events writes it, unless `plain`."""
    envelope = {
        "specversion": "1.0",
        "id": f"{number:032x}",
        "source": "src",
        "type": "webhook",
        "subject": name,
        "datacontenttype": "application/json",
        "time": "2026-01-05T00:00:00Z",
    }
    data = {"body": {"n": number, **body, "pad": "x" * max(0, (size - 275) * 3 // 4)}}
    if plain:
        return json.dumps(envelope | {"data": data}).encode()
    return json.dumps(envelope | {"data_base64": base64.b64encode(json.dumps(data).encode()).decode()}).encode()


def cpu_seconds(server):
    """With its children, which run scripts."""
    process = psutil.Process(server.process.pid)
    return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children()))


def memory_mib(server):
    return psutil.Process(server.process.pid).memory_info().rss / MIB


def medians(results):
    return [median(column) for column in zip(*results, strict=True)]


def watch(condition, every=0.02, limit=900):
    """The time at which the condition came to hold."""
    deadline = time.time() + limit
    while not condition():
        assert time.time() < deadline, "gave up waiting"
        time.sleep(every)
    return time.time()


@dataclass
class Rig:
    folder: Path
    bus: NatsServer
    sink: Server
    stack: ExitStack

    @property
    def sink_url(self):
        return f"http://127.0.0.1:{self.sink.port}"

    def count_calls(self):
        return web.get(f"{self.sink_url}/count").json()

    def take_calls(self):
        return web.get(f"{self.sink_url}/take").json()

    def trigger(self, conditions, name="call", **delivery):
        names = conditions.split(" && ")
        payload = [{"src": {"dependencyName": n, "dataKey": "body.n", "useRawData": True}, "dest": n} for n in names]
        http = {"url": self.sink_url, "payload": payload}
        return {"template": {"name": name, "conditions": conditions, "http": http}, **delivery}

    def sensor(self, spec, *flags):
        return self.tocsin(manifest("Sensor", "bench", **spec), *flags)

    def tocsin(self, resource, *flags):
        tocsin = Tocsin(self.folder, resource, bus=self.bus.url, flags=flags)
        self.stack.callback(tocsin.stop)
        return tocsin

    def start(self, tocsin):
        """Returns the time at which it was ready."""
        tocsin.launch()
        return watch(lambda: port_is_open(tocsin.port) and tocsin.is_ready(), every=0.01)

    def place(self, tocsin):
        """Run it once, so that what is published from now on is its backlog."""
        self.start(tocsin)
        tocsin.stop()

    def connected(self, work):
        async def main():
            client = await nats.connect(self.bus.url)
            try:
                return await work(client)
            finally:
                await client.close()

        return asyncio.run(main())

    def preload(self, events):
        """`events` gives each event's name and text."""

        async def publish(client):
            stream = client.jetstream()
            remaining = iter(events)
            while batch := list(islice(remaining, 2000)):
                for number, (name, text) in enumerate(batch, 1):
                    # The stream stores them in order, so its answer to the last covers them all.
                    send = client.publish if number < len(batch) else partial(stream.publish, timeout=60)
                    await send(f"default.src.{name}", text, headers={"Nats-Msg-Id": text[30:62].decode()})

        self.connected(publish)


@contextmanager
def rig():
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder, port = Path(scratch), free_port()
        sink = Server([sys.executable, "-m", "benchmarks.sink", port], port, folder, {"PYTHONPATH": str(ROOT)})
        yield Rig(folder, stack.enter_context(NatsServer(folder / "nats")), stack.enter_context(sink), stack)
