"""The `minio` source: a bucket's notifications, from MinIO's own listening API.

That API keeps nothing for a listener that is away. So the source remembers up to when it has listened, and at its next
start lists the bucket for what was written since.
"""

from __future__ import annotations

import asyncio
import hashlib
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from fnmatch import fnmatchcase
from functools import partial
from typing import Annotated

import msgspec
from pydantic import AfterValidator, Field

from tocsin.clients.aws import AwsError, load_aws
from tocsin.clients.broker import explained, farewell, host_and_port, split_address, until_one_ends
from tocsin.clients.minio import Bucket, Listed
from tocsin.core.event import Json
from tocsin.core.spec import SecretRef, Spec
from tocsin.core.times import MILLISECOND, SECOND, Micros, format_time
from tocsin.sources.base import Source, SourceContext
from tocsin.sources.cloud.object_keys import KeyFilter
from tocsin.sources.patience import save
from tocsin.sources.relay import Backlog, Message, relay

SAVE_SECONDS = 10.0
# A notification can come this long after its object's time.
_OVERLAP = 10 * SECOND
_MOST_RECENT = 5000
_WRITES = tuple(f"s3:ObjectCreated:{how}" for how in ("Put", "CompleteMultipartUpload", "Post", "Copy"))


def _endpoint(text: str) -> str:
    split_address(text, "https", "http")
    return text


class WatchedBucket(Spec):
    name: str = Field(pattern=r"^[-\w.]+$", description="The bucket's name.")
    key: str = Field("", description="Has no effect: use filter.")


class MinioSource(Source):
    """Changes to the objects in a MinIO bucket. Objects that are written while it is away are found afterwards."""

    endpoint: Annotated[str, AfterValidator(_endpoint)] = Field(description="The server, as HOST:PORT.")
    bucket: WatchedBucket = Field(description="The bucket.")
    access_key: SecretRef = Field(description="The access key.")
    secret_key: SecretRef = Field(description="The secret key.")
    events: list[Annotated[str, Field(pattern=r"^s3:[\w:*]+$")]] = Field(
        [], description="Such as s3:ObjectCreated:Put. Without any, every creation and removal."
    )
    filter: KeyFilter | None = Field(None, description="Which objects count.")
    region: str = Field("", description="The server's region. Without it, us-east-1.")
    insecure: bool = Field(False, description="Use plain HTTP.")
    ca_certificate: SecretRef | None = Field(None, description="The CA to trust, in place of the system's.")

    @property
    def wanted_events(self) -> list[str]:
        return self.events or ["s3:ObjectCreated:*", "s3:ObjectRemoved:*"]

    def load_client(self) -> None:
        load_aws()

    def inspect(self, saved: Json) -> Json:
        return saved and {"bucket": saved["bucket"], "since": format_time(saved["since"])}

    async def run(self, context: SourceContext) -> None:
        backlog = Backlog(context)
        await until_one_ends(backlog.fill_from(self._listen(context, backlog)))

    async def _listen(self, context: SourceContext, backlog: Backlog) -> None:
        address = split_address(self.endpoint, *(("http", "https") if self.insecure else ("https", "http")))
        read = context.secrets.read
        with explained(f"MinIO at {host_and_port(address)}, bucket {self.bucket.name}"):
            tls = ssl.create_default_context(cadata=read(self.ca_certificate) if self.ca_certificate else None)
            url = f"{address.scheme}://{host_and_port(address)}/{self.bucket.name}"
            async with Bucket(url, self.region, lambda: (read(self.access_key), read(self.secret_key)), tls) as bucket:
                await _Listener(self, context, backlog, bucket).run()


class _Listener:
    def __init__(self, source: MinioSource, context: SourceContext, backlog: Backlog, bucket: Bucket) -> None:
        self._source, self._context, self._backlog, self._bucket = source, context, backlog, bucket
        self._filter = source.filter or KeyFilter.model_validate({})
        self._watching = {"bucket": source.bucket.name, **self._filter.model_dump()}
        # Every write before `_since` is on the bus, by the server's clock, as are the later ones in `_recent`.
        self._since: Micros = 0
        self._recent: dict[str, Micros] = {}
        # When the last sign of life came, by the server's clock.
        self._heard: Micros = 0
        self._overflowed = False

    async def run(self) -> None:
        query = {"prefix": self._filter.prefix, "suffix": self._filter.suffix}
        async with self._bucket.listening(self._source.wanted_events, **query) as (opened, lines):
            saved = self._context.checkpoint.load() or {}
            resumes = saved.items() >= self._watching.items()
            self._since, self._recent = (saved["since"], dict(saved["recent"])) if resumes else (opened, {})
            await self._save()
            self._context.ready()
            if resumes and not all(name.startswith("s3:ObjectCreated:") for name in self._source.wanted_events):
                self._context.dropped(
                    "gap", f"any removals or reads from {format_time(self._since)} to {format_time(opened)} are lost"
                )
            try:
                await until_one_ends(self._receive(opened, lines), self._keep_place(resumes))
            finally:
                await farewell(self._save())

    async def _receive(self, opened: Micros, lines: AsyncIterator[list[Json]]) -> None:
        started = time.monotonic()
        async for records in lines:
            self._heard = opened + int((time.monotonic() - started) * SECOND)
            for record in records:
                message, stored = self._message(record)
                if not self._backlog.offer(message, len(msgspec.json.encode(record)), stored):
                    self._overflowed = True
                    self._context.dropped("overflow", "a notification was dropped: too many are waiting for the bus")
        raise ConnectionError

    async def _keep_place(self, resumes: bool) -> None:
        while True:
            heard = self._heard
            if resumes or self._overflowed:
                resumes = self._overflowed = False
                await self._catch_up()
            await self._backlog.emptied()
            if not self._overflowed:
                self._since = max(self._since, heard - _OVERLAP)
            await self._save()
            await asyncio.sleep(SAVE_SECONDS)

    async def _catch_up(self) -> None:
        names = [name for name in _WRITES if any(fnmatchcase(name, one) for one in self._source.wanted_events)]
        if not names:
            return
        try:
            async with aclosing(self._bucket.objects(self._filter.prefix)) as objects:
                async for found in objects:
                    if found.written >= self._since and self._filter.passes(found.key):
                        await self._send_found(found, names)
        except AwsError as error:
            if error.status != 403:
                raise
            self._context.dropped("gap", "objects written while the source was away are not known: allow s3:ListBucket")

    async def _send_found(self, found: Listed, names: list[str]) -> None:
        # A listing does not say how an object was written, except that one in parts has their number in its tag.
        name = _WRITES["-" in found.etag]
        if name not in names:
            return
        details = {"key": found.key, "size": found.size, "eTag": found.etag, "sequencer": f"{found.written * 1000:X}"}
        record = {
            "eventVersion": "2.0",
            "eventSource": "minio:s3",
            "eventTime": format_time(found.written),
            "eventName": name,
            "s3": {"s3SchemaVersion": "1.0", "bucket": {"name": self._source.bucket.name}, "object": details},
        }
        message, stored = self._message(record)
        if message.id not in self._recent:
            await relay(self._context, message)
            stored()

    def _message(self, record: Json) -> tuple[Message, partial[None]]:
        """A write has the same ID whether it is heard of or found. Call the second once the bus has it."""
        found, written = record["s3"].get("object", {}), 0
        if record["eventName"] in _WRITES and found.get("sequencer"):
            # The sequencer is the object's time in nanoseconds, which a listing gives in milliseconds.
            written = int(found["sequencer"], 16) // 1_000_000 * MILLISECOND
        identity = (found["key"], found.get("eTag"), written) if written else record
        event_id = hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:32]
        message = Message(lambda: self._source.with_metadata({"notification": [record]}), event_id)
        return message, partial(self._remember, event_id, written)

    def _remember(self, event_id: str, written: Micros) -> None:
        if written >= self._since:
            self._recent[event_id] = written
            if len(self._recent) > _MOST_RECENT:
                del self._recent[next(iter(self._recent))]

    async def _save(self) -> None:
        self._recent = {event_id: written for event_id, written in self._recent.items() if written >= self._since}
        await save(self._context, {**self._watching, "since": self._since, "recent": dict(self._recent)})
