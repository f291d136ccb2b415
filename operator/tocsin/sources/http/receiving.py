"""One request's way from the socket to the bus. It is answered 200 only once its events are stored."""

import asyncio
from collections.abc import Awaitable
from functools import partial
from typing import Protocol

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from tocsin.core.errors import BusFull, BusUnavailable, EventRejected, MissingReference
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import SecretRef
from tocsin.core.times import SECOND, format_duration
from tocsin.core.tracing import valid_traceparent
from tocsin.net.server import KeyPair, Route, reply
from tocsin.sources.base import SourceContext, usable_id
from tocsin.sources.http.listener import Listener
from tocsin.sources.http.request import (
    Incoming,
    Reception,
    Refusal,
    Request,
    canonical_name,
    require_match,
    secret_bytes,
    too_large,
)
from tocsin.sources.http.rotating import Rotating

# The bodies that one entry holds at once.
MAX_HELD_BYTES = 32 << 20
_PUBLISHED_AT_ONCE = 100


class _Source(Protocol):
    """As `HttpSource` describes these."""

    @property
    def listener(self) -> Listener: ...

    def verifying_secrets(self) -> list[SecretRef | None]: ...

    def verify(self, request: Request, secrets: Secrets) -> None: ...

    async def receive(self, request: Request, context: SourceContext) -> Reception: ...


class Receiver:
    def __init__(self, source: _Source, context: SourceContext) -> None:
        self._source = source
        self._context = context
        self._listener = listener = source.listener
        self._under_way = 0
        self._held_bytes = 0
        self._max_held_bytes = max(MAX_HELD_BYTES, 2 * listener.max_payload_size)
        self.rotating = (
            Rotating(listener.rotation, context.secrets, listener.auth_secret, source.verifying_secrets())
            if listener.rotation
            else None
        )
        self.route = Route(listener.method, listener.endpoint, self._handle, context.dropped, self._key_pair())

    def check_secrets(self) -> None:
        for ref in (self._listener.auth_secret, *self._source.verifying_secrets()):
            if ref and not ref.optional:
                secret_bytes(self._context.secrets, ref)

    def _key_pair(self) -> KeyPair | None:
        certificate, key = self._listener.server_cert_secret, self._listener.server_key_secret
        if certificate is None or key is None:
            return None
        read = self._context.secrets.read
        return lambda: (read(certificate), read(key))

    async def _handle(self, incoming: web.BaseRequest, path: dict[str, str]) -> web.Response:
        request = Request(
            _headers(incoming), path, incoming.rel_url.raw_query_string, b"", self._listener.max_payload_size
        )
        self._under_way += 1
        inflated_bytes = 0
        try:
            self._admit(request, incoming.content_length or 0)
            await self._read_body(incoming, request)
            if self.rotating:
                self.rotating.check(self.rotating.signing, partial(self._source.verify, request))
            else:
                self._source.verify(request, self._context.secrets)
            inflated_bytes = self._reserve(request.inflate())
            return await self._store(request)
        except Refusal as refusal:
            self._context.dropped(refusal.reason, refusal.account)
            response = reply(refusal.status, str(refusal))
            if refusal.status == 408:
                response.force_close()
            return response
        except MissingReference as error:
            self._context.dropped("secret_missing", str(error))
            return reply(503, "the request cannot be checked: try again")
        except BusFull:
            self._context.dropped("bus_full", "a sender was told to try again, since the bus is full")
            return reply(503, "the event is not stored, since the bus is full: try again")
        except BusUnavailable:
            self._context.dropped("bus_unavailable", "a sender was told to try again, since the bus is away")
            return reply(503, "the event is not stored: try again")
        except EventRejected as error:
            return reply(413, str(error))  # The publisher has counted it.
        finally:
            self._under_way -= 1
            self._held_bytes -= len(request.raw) + inflated_bytes

    def _admit(self, request: Request, declared_size: int) -> None:
        """The checks that need no body."""
        listener = self._listener
        if token := listener.auth_secret:
            if self.rotating:
                self.rotating.check(token, partial(_check_token, request, token))
            else:
                _check_token(request, token, self._context.secrets)
        if declared_size > listener.max_payload_size:
            raise too_large(listener.max_payload_size)
        if self._under_way > listener.max_concurrent_requests:
            raise Refusal(503, "busy", f"{listener.max_concurrent_requests} requests are under way: try again")

    async def _read_body(self, incoming: web.BaseRequest, request: Request) -> None:
        """Sets `request.raw`, whose length stays counted in `_held_bytes`."""
        stream = incoming.content
        body = bytearray()
        try:
            if stream.is_eof():
                # Most bodies come with their headers, and need no timer.
                self._hold(body, stream.read_nowait())
            if not stream.at_eof():
                async with asyncio.timeout(self._listener.read_timeout / SECOND):
                    if request.header("Expect").lower() == "100-continue" and incoming.version == HttpVersion11:
                        await incoming.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                    while chunk := await stream.readany():
                        self._hold(body, chunk)
        except TimeoutError:
            limit = format_duration(self._listener.read_timeout)
            raise Refusal(408, "too_slow", f"the body took more than {limit} (readTimeout)") from None
        except (OSError, HttpProcessingError, web.RequestPayloadError):
            raise Refusal(400, "malformed", "the body was cut short") from None
        finally:
            request.raw = bytes(body)

    def _hold(self, body: bytearray, chunk: bytes) -> None:
        if len(body) + len(chunk) > self._listener.max_payload_size:
            raise too_large(self._listener.max_payload_size)
        self._reserve(len(chunk))
        body += chunk

    def _reserve(self, size: int) -> int:
        if self._held_bytes + size > self._max_held_bytes:
            raise Refusal(503, "busy", f"{self._max_held_bytes} bytes of requests are under way: try again")
        self._held_bytes += size
        return size

    async def _store(self, request: Request) -> web.Response:
        reception = await self._source.receive(request, self._context)
        events, traceparent = reception.events, valid_traceparent(request.header("Traceparent"))
        if len(events) == 1:
            ids = [await self._publish(events[0], traceparent)]
        else:
            ids = await self._publish_many(events, traceparent)
        return reply(200, reception.reply, {"Tocsin-Event-Id": ids[0]} if ids else {})

    def _publish(self, event: Incoming, traceparent: str) -> Awaitable[str]:
        return self._context.publisher.publish(
            event.data,
            event_id=usable_id(event.id),
            traceparent=traceparent or valid_traceparent(event.traceparent),
            sender=usable_id(event.sender) or "",
        )

    async def _publish_many(self, events: list[Incoming], traceparent: str) -> list[str]:
        """One that the bus can never take is reported only after the others are stored."""
        ids, rejection = [], None
        for start in range(0, len(events), _PUBLISHED_AT_ONCE):
            sending = [self._publish(event, traceparent) for event in events[start : start + _PUBLISHED_AT_ONCE]]
            for outcome in await asyncio.gather(*sending, return_exceptions=True):
                if isinstance(outcome, EventRejected):
                    rejection = outcome
                elif isinstance(outcome, BaseException):
                    raise outcome
                else:
                    ids.append(outcome)
        if rejection:
            raise rejection
        return ids


def _check_token(request: Request, ref: SecretRef, secrets: Secrets) -> None:
    scheme, _, token = request.header("Authorization").partition(" ")
    given = [token.strip()] if scheme.lower() == "bearer" else []
    require_match(given, secret_bytes(secrets, ref), "the bearer token")


def _headers(incoming: web.BaseRequest) -> dict[str, list[str]]:
    headers: dict[str, list[str]] = {}
    for name, value in incoming.raw_headers:
        headers.setdefault(canonical_name(name), []).append(value.decode(errors="replace").strip())
    # Argo's events have neither.
    headers.pop("Host", None)
    headers.pop("Transfer-Encoding", None)
    return headers
