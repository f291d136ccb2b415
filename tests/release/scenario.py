"""The manifests of a release's samples, run by that release or by today's code on one of three stores."""

import json
import tarfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from string import Template

import yaml

from tests.support.ports import free_port
from tests.support.servers import NatsServer
from tests.support.tocsin import TOCSIN, Sink, Tocsin, web

DATA = Path(__file__).parent / "data"
RELEASES = sorted(path.parent for path in DATA.glob("*/manifests.yaml"))
# A store's name, and how many partitions its Sensors have.
STORES = {"embedded": 1, "jetstream-1": 1, "jetstream-3": 3}
# One for each of three partitions.
KEYS = ("a", "b", "g")


class Scenario:
    def __init__(self, tocsin, sink, port):
        self.tocsin, self.sink, self.port = tocsin, sink, port

    def send(self, event_name, value, event_id=""):
        """One event for each key."""
        for key in KEYS:
            headers = {"Idempotency-Key": f"{event_id or event_name}-{value}-{key}"}
            reply = web.post(f"http://127.0.0.1:{self.port}/{event_name}", json={"k": key, "v": value}, headers=headers)
            assert reply.status_code == 200

    def records(self, *arguments):
        return [json.loads(line) for line in self.tocsin.ask(*arguments, "--output", "jsonl").stdout.splitlines()]

    def resources(self):
        return self.tocsin.get("/status").json()["resources"]

    def total(self, count, sensor=None):
        return sum(each[count] for each in self.resources() if sensor in (None, each["name"]))

    def positions(self):
        return {line["node"]: line["state"] for line in self.records("state", "eventsource/src")}


@contextmanager
def running(
    release, store, folder, *, program=TOCSIN, answer=lambda call: 200, prepare_bus=lambda url: None, partitions=0
):
    with ExitStack() as stack:
        sink, port = stack.enter_context(Sink()), free_port()
        sink.answer = answer
        text = Template((release / "manifests.yaml").read_text())
        documents = yaml.safe_load_all(
            text.substitute(PORT=port, SINK=sink.url, PARTITIONS=partitions or STORES[store])
        )
        bus = None if store == "embedded" else stack.enter_context(NatsServer(folder / "nats")).url
        if bus:
            prepare_bus(bus)
        yield Scenario(stack.enter_context(Tocsin(folder, *documents, bus=bus, program=program)), sink, port)


def pack(release, store, folder):
    stored = "state" if store == "embedded" else "nats/jetstream"
    with tarfile.open(release / f"{store}.tar.xz", "w:xz") as archive:
        archive.add(folder / stored, stored)


def unpack(release, store, folder):
    with tarfile.open(release / f"{store}.tar.xz") as archive:
        # The filter came with Python 3.11.4.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
