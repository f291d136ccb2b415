"""The events that a draft is run on: from a console's bus, or from a file."""

from collections.abc import Collection, Iterator

import httpx
import msgspec

from tocsin.bus import wire
from tocsin.console.editor.messages import BusSupply, FileSupply
from tocsin.console.protocol import CONTENT_TYPE
from tocsin.core.errors import EventRejected, TocsinError
from tocsin.core.event import Event
from tocsin.core.printable import counted
from tocsin.core.times import Micros, format_time
from tocsin.core.wildcards import Subject
from tocsin.offline.recordings.recording import Recording
from tocsin.resources.loading.manifests import Manifests

Arrival = tuple[Event, Micros]

_SILENCE_SECONDS = 45


class _Batch(msgspec.Struct):
    """A line of routes/stretch.py."""

    arrivals: list[Micros] = []
    messages: list[bytes] = []
    share: float = 0
    oldest: Micros | None = None
    problem: str = ""


class FromBus:
    def __init__(self, supply: BusSupply, subjects: Collection[Subject], **query: int) -> None:
        self._supply, self._since = supply, query.get("since")
        self._query: dict[str, str | int] = {"subjects": msgspec.json.encode(sorted(subjects)).decode(), **query}
        self.share, self._oldest, self._unreadable = 0.0, 0, 0

    def __iter__(self) -> Iterator[Arrival]:
        for batch in self._batches():
            if batch.problem:
                raise TocsinError(batch.problem)
            self.share, self._oldest = batch.share, batch.oldest or self._oldest
            for message, arrival in zip(batch.messages, batch.arrivals, strict=True):
                try:
                    yield wire.decode(message, arrival), arrival
                except EventRejected:
                    self._unreadable += 1

    def _batches(self) -> Iterator[_Batch]:
        url, decode = f"http://{self._supply.console}/api/stretch", msgspec.json.Decoder(_Batch).decode
        try:
            with httpx.stream(
                "GET",
                url,
                params=self._query,
                headers=self._supply.headers,
                timeout=_SILENCE_SECONDS,
                trust_env=False,
                verify=False,
            ) as reply:
                if reply.headers.get("Content-Type") != CONTENT_TYPE:
                    raise TocsinError(f"the bus cannot be read: the answer was HTTP {reply.status_code}")
                yield from map(decode, filter(None, reply.iter_lines()))
        except (httpx.HTTPError, msgspec.DecodeError):
            raise TocsinError("the connection was lost while the bus was being read") from None

    def remarks(self) -> Iterator[str]:
        if self._since and self._oldest > self._since:
            yield f"the bus holds nothing from before {format_time(self._oldest)[:19].replace('T', ' ')} UTC"
        if self._unreadable:
            yield f"passed over for being no CloudEvent: {counted(self._unreadable, 'message')}"


class FromFile:
    def __init__(self, supply: FileSupply, manifests: Manifests) -> None:
        self._recording = Recording(supply.path, manifests, supply.subject)
        self._recording.name = supply.name

    @property
    def share(self) -> float:
        done, size = self._recording.progress()
        return done / size if size else 0

    def __iter__(self) -> Iterator[Arrival]:
        try:
            yield from self._recording
        except TocsinError as error:
            raise TocsinError(str(error).replace("add --as SOURCE/EVENT", "choose which event it holds")) from None

    def remarks(self) -> Iterator[str]:
        for oddity in self._recording.oddities.values():
            more = f" (and {counted(oddity.count - 1, 'more line')})" if oddity.count > 1 else ""
            yield f"{self._recording.name}:{oddity.line}: {oddity.message}{more}"


def subjects_read(manifests: Manifests) -> set[Subject]:
    return {
        (each.event_source_name, each.event_name) for sensor in manifests.sensors for each in sensor.spec.dependencies
    }
