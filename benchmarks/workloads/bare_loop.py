"""What reading and calling alone cost: python -m benchmarks.workloads.bare_loop filter|call BUS SINK COUNT

It has Tocsin's reader, decoder and HTTP client, and no journal, dedupe, history, metrics, deadlines or retries.
It prints its CPU seconds.
"""

import asyncio
import gc
import sys
import time

import msgspec
import uvloop

from tests.support.secrets import GivenSecrets
from tocsin.bus import wire
from tocsin.bus.address import BusAddress
from tocsin.bus.jetstream.bus import JetStreamBus
from tocsin.net.client import HttpClient


async def main(work, url, sink, count):
    bus = JetStreamBus(BusAddress.model_validate({"url": url}), GivenSecrets())
    await bus.connect()
    reader, left = await bus.events.read(seq=1, subjects=["default.src.a"]), int(count)

    async def post(bodies):
        for body in bodies:
            await http.send("POST", sink, {"Content-Type": "application/json"}, msgspec.json.encode({"a": body["n"]}))

    gc.disable()
    started = time.process_time()
    async with HttpClient() as http:
        while left:
            batch = await reader.take(10)
            left -= len(batch)
            bodies = (wire.decode(message.data, message.arrival).data["body"] for message in batch)
            passed = [body for body in bodies if work == "call" or body["v"] > 98]
            shared = iter(passed)
            await asyncio.gather(*[post(shared) for _ in passed[:64]])
    print(time.process_time() - started)
    await reader.aclose()
    await bus.close()


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
