"""Runs one source entry with no runtime, and records what it does."""

import asyncio
import json
import secrets as random_tokens
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import aiohttp
from pydantic import ValidationError

from tests.support.secrets import GivenSecrets
from tests.support.waiting import eventually
from tocsin.core.errors import BusUnavailable, EventRejected
from tocsin.core.identity import Identity
from tocsin.core.spec import all_faults, format_path
from tocsin.net.server import HttpServers
from tocsin.sources.base import SourceContext
from tocsin.sources.registry import Sources

# The connection strings of the tests' own servers, which every Recorder can read.
SERVER_SECRETS = {}


@dataclass
class Published:
    id: str
    data: object
    traceparent: str
    sender: str


class Recorder:
    """The bus, checkpoint and status of one entry. Run a source on it again to stand for a restart.

    events      what the bus stored; a repeated ID goes to `duplicates`, and what the filter drops to `filtered`
    bus_down    while true, publishing raises BusUnavailable, and is counted in `refused`
    rejects     a test of the data; where true, publishing raises EventRejected
    gate        an asyncio.Event: clear it to hold publishes, which are counted in `waiting`
    drops       a (reason, sentence) pair a message; `warning` is the present warning, and `saved` the checkpoint
    failures    the exceptions that ended a run; as in the runtime, the source is then run again
    """

    def __init__(self, secrets=None, *, name="example", servers=None, identity=None):
        self.secrets = GivenSecrets(SERVER_SECRETS | (secrets or {}))
        self.events, self.duplicates, self.filtered, self.drops, self.failures = [], [], [], [], []
        self.bus_down, self.refused, self.waiting = False, 0, 0
        self.rejects = lambda data: False
        self.gate = asyncio.Event()
        self.gate.set()
        self.is_ready, self.warning, self.saved, self.saves = False, "", None, 0
        self.source = self.task = None
        self._ids = set()
        self.context = SourceContext(
            identity=identity or Identity("EventSource", "test"),
            event_name=name,
            publisher=self,
            secrets=self.secrets,
            checkpoint=self,
            servers=servers or HttpServers("127.0.0.1"),
            ready=lambda: setattr(self, "is_ready", True),
            dropped=lambda reason, sentence, count=1: self.drops.extend([(reason, sentence)] * count),
            warn=lambda message: setattr(self, "warning", message),
        )

    @property
    def data(self):
        return [event.data for event in self.events]

    @property
    def ids(self):
        return [event.id for event in self.events]

    @property
    def reasons(self):
        return [reason for reason, _ in self.drops]

    async def received(self, count, timeout=60):
        """The data of all events, once there are at least that many."""
        await eventually(lambda: len(self.events) >= count, f"{count} events", timeout)
        return self.data

    @asynccontextmanager
    async def running(self, source, *, wait=True):
        """Run the source until the block ends; with `wait`, the block starts once it is ready."""
        self.source, self.is_ready = source, False
        source.load_client()
        self.task = asyncio.create_task(self._supervise())
        try:
            if wait:
                await self.ready()
            yield self
        finally:
            self.task.cancel()
            with suppress(asyncio.CancelledError):
                await self.task

    async def ready(self, timeout=60):
        try:
            await eventually(lambda: self.is_ready, "the source to be ready", timeout)
        except AssertionError as error:
            raise error from (self.failures[-1] if self.failures else None)

    async def _supervise(self):
        while True:
            try:
                return await self.source.run(self.context)
            except Exception as error:
                self.is_ready = False
                self.failures.append(error)
                await asyncio.sleep(0.1)

    async def publish(self, data, *, event_id=None, traceparent="", sender=""):
        event = Published(event_id or random_tokens.token_hex(16), _as_stored(data), traceparent, sender)
        if self.source and self.source.rejection(data):
            self.filtered.append(event)
            return event.id
        self.waiting += 1
        try:
            await asyncio.sleep(0)
            await self.gate.wait()
        finally:
            self.waiting -= 1
        if self.bus_down:
            self.refused += 1
            raise BusUnavailable("the bus is down")
        if self.rejects(data):
            raise EventRejected("too_large", "the event is larger than the bus takes")
        (self.duplicates if (sender, event.id) in self._ids else self.events).append(event)
        self._ids.add((sender, event.id))
        return event.id

    async def publish_together(self, events):
        sending = (self.publish(data, event_id=event_id) for event_id, data in events)
        outcomes = await asyncio.gather(*sending, return_exceptions=True)
        return [outcome if isinstance(outcome, BaseException) else None for outcome in outcomes]

    def load(self):
        return self.saved

    async def save(self, value):
        await asyncio.sleep(0)
        if self.bus_down:
            raise BusUnavailable("the bus is down")
        self.saved = _as_stored(value)
        self.saves += 1


def _as_stored(value):
    """Fails on what is not plain JSON in UTF-8."""
    return json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode())


def entry(kind, **fields):
    """A valid entry of that type, which is also checked to survive the trip into a pod's configuration."""
    sources = Sources.model_validate({kind: {"example": fields}})
    assert not [fault for fault in all_faults(sources) if not fault.warning]
    assert Sources.model_validate(sources.model_dump(mode="json", exclude_unset=True)) == sources
    [(_, _, source)] = sources.entries()
    return source


def faults_in(spec):
    """Each fault and warning in the sources of a spec, as "path: message" on a line."""
    try:
        found = [(fault.path, fault.message) for fault in all_faults(Sources.model_validate(spec))]
    except ValidationError as error:
        found = [(problem["loc"], problem["msg"]) for problem in error.errors()]
    return "\n".join(f"{format_path(path)}: {message}" for path, message in found)


def secret(key):
    """A reference to what Recorder's secrets hold as "s/KEY"."""
    return {"name": "s", "key": key}


async def send(port, body=b"{}", headers=None, *, path="/in", method="POST", tls=None, **options):
    """One request on a connection of its own; a dict or list goes as JSON. The reply's text is in `.said`."""
    data = json.dumps(body).encode() if isinstance(body, dict | list) else body
    url = f"{'https' if tls else 'http'}://127.0.0.1:{port}{path}"
    headers = {"Content-Type": "application/json"} | (headers or {})
    async with (
        aiohttp.ClientSession() as session,
        session.request(method, url, data=data, headers=headers, ssl=tls or True, **options) as reply,
    ):
        reply.said = await reply.text()
        return reply
