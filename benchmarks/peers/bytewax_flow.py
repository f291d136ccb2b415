"""One work as a Bytewax dataflow, with recovery on: python bytewax_flow.py filter|call|alert BUS SINK"""

import asyncio
import sys
import tempfile
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import aiohttp
import bytewax.operators as op
import msgspec
import nats
import uvloop
from bytewax.dataflow import Dataflow
from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

work, bus, sink = sys.argv[1:]
wait = uvloop.new_event_loop().run_until_complete


class Reader(StatefulSourcePartition):
    """Like Tocsin, it acknowledges nothing, and keeps its place with its state."""

    def __init__(self, last_seq):
        self.last_seq = last_seq
        start = {"deliver_policy": DeliverPolicy.BY_START_SEQUENCE, "opt_start_seq": last_seq + 1}
        config = ConsumerConfig(ack_policy=AckPolicy.NONE, mem_storage=True, **start)
        self.consumer = wait(wait(nats.connect(bus)).jetstream().pull_subscribe("default.src.a", config=config))

    def next_batch(self):
        with suppress(TimeoutError):
            messages = wait(self.consumer.fetch(1000, timeout=0.2))
            self.last_seq = messages[-1].metadata.sequence.stream
            return [msgspec.json.decode(message.data)["data"]["body"] for message in messages]
        return []

    def snapshot(self):
        return self.last_seq


class Events(FixedPartitionedSource):
    def list_parts(self):
        return ["default"]

    def build_part(self, step_id, for_part, resume_state):
        return Reader(resume_state or 0)


class Caller(StatelessSinkPartition):
    session = None

    def write_batch(self, items):
        wait(self.post_all(items))

    async def post_all(self, items):
        self.session = self.session or aiohttp.ClientSession()
        rest = iter(items)

        async def post():
            for item in rest:
                async with self.session.post(sink, data=msgspec.json.encode(item), raise_for_status=True):
                    pass

        await asyncio.gather(*[post() for _ in range(min(64, len(items)))])


class Calls(DynamicSink):
    def build(self, step_id, worker_index, worker_count):
        return Caller()


def alert(is_open, body):
    is_hot = body["v"] > 98
    return is_hot or None, [{"hot": body["n"]}] if is_hot and not is_open else []


flow = Dataflow("bench")
bodies = op.input("read", flow, Events())
if work == "alert":
    raised = op.stateful_flat_map("alert", op.key_on("key", bodies, lambda body: str(body["k"])), alert)
    calls = op.key_rm("unkey", raised)
else:
    passed = op.filter("filter", bodies, lambda body: body["v"] > 98) if work == "filter" else bodies
    calls = op.map("payload", passed, lambda body: {"a": body["n"]})
op.output("call", calls, Calls())
recovery = Path(tempfile.mkdtemp(dir="."))
init_db_dir(recovery, 1)
cli_main(flow, epoch_interval=timedelta(seconds=1), recovery_config=RecoveryConfig(recovery, timedelta(0)))
