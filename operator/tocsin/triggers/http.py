"""The `http` trigger."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field

from tocsin.core.errors import NO_RESULT, ActionFailed, ActionResult
from tocsin.core.spec import Fault
from tocsin.languages.parameters import Parameter, resolve_text
from tocsin.net.auth import BasicAuth, SecureHeader
from tocsin.net.headers import BROKEN_VALUE, CONTROL_CHARACTER, header_faults, name_fault
from tocsin.net.replies import reply_data
from tocsin.net.tls import TlsConfig
from tocsin.net.urls import split_url
from tocsin.triggers.framework.base import (
    ATTEMPT_SECONDS,
    Abort,
    Attempt,
    Columns,
    PayloadAction,
    TriggerContext,
    refusal,
)
from tocsin.triggers.framework.policy import Policy, is_success
from tocsin.triggers.framework.urls import url_faults

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient
    from tocsin.net.transports.base import Reply, Request

Value = TypeVar("Value")

_OWN_HEADERS = {name.lower(): name for name in ("Idempotency-Key", "Content-Type", "traceparent")}


def _method(value: object) -> object:
    return (value.upper() or "POST") if isinstance(value, str) else value


class HttpTrigger(PayloadAction):
    """Sends one request. The firing's ID goes in the Idempotency-Key header."""

    policy_kind = "status"
    url_fields = ("url",)
    sender_fields = ("tls",)
    needs_payload = False
    takes_bare_body = True
    begins_at_once = True
    column_fields = ("url", "headers")

    url: str = Field(description="Where to send the request.")
    method: Annotated[
        Literal["GET", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(_method, json_schema_input_type=str)
    ] = Field("POST", description="GET, POST, PUT, PATCH or DELETE.")
    timeout: int = Field(ATTEMPT_SECONDS, ge=0, le=86400, description="Seconds that one attempt may take. 0 means 60.")
    host: str = Field("", description="The Host header, if it is not the URL's host.")
    headers: dict[str, str] = Field({}, description="Fixed headers.")
    dynamic_headers: list[Parameter] = Field([], description="Headers from the events; dest is the header's name.")
    secure_headers: list[SecureHeader] = Field([], description="Headers from Secrets or ConfigMaps.")
    basic_auth: BasicAuth | None = Field(None, description="HTTP basic authentication.")
    tls: TlsConfig | None = Field(None, description="A private CA or a client certificate.")

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        yield from header_faults(self.headers, self.secure_headers, self.host)
        for index, item in enumerate(self.dynamic_headers):
            if fault := name_fault(item.dest):
                yield Fault(("dynamicHeaders", index, "dest"), fault)

    def unready(self) -> Iterator[Fault]:
        return url_faults(self.url, ("url",))

    def has_sound_text(self) -> bool:
        headers = self.headers
        is_broken = any(map(name_fault, headers)) or CONTROL_CHARACTER.search("".join(headers.values()) + self.host)
        return not is_broken and split_url(self.url) is not None

    def seconds_allowed(self, policy: Policy | None) -> float:
        return self.timeout or ATTEMPT_SECONDS

    def load_client(self) -> None:
        import tocsin.net.client  # noqa: F401

    def open_sender(self, context: TriggerContext) -> HttpClient:
        return context.http(self.tls)

    async def send(self, sender: HttpClient, attempt: Attempt) -> ActionResult:
        reply = await sender.complete(self._request(sender, attempt), attempt.answer)
        result = self._result(reply) if attempt.result_bytes else NO_RESULT
        if not is_success(reply.status, attempt.policy):
            raise refusal("the server", reply, result)
        return result

    def begin(self, sender: HttpClient, attempt: Attempt, answered: Callable[[Attempt, Any], None]) -> Abort | None:
        return sender.begin(self._request(sender, attempt), answered, attempt)

    @property
    def begins_alike(self) -> bool:
        return not self.dynamic_headers

    def begin_all(
        self,
        sender: HttpClient,
        attempts: Sequence[Attempt],
        columns: Columns,
        answered: Callable[[Attempt, Any], None],
    ) -> list[Abort] | None:
        first, firings = attempts[0], [attempt.firing for attempt in attempts]
        payloads = [attempt.payload for attempt in attempts if attempt.payload]
        own: dict[str, str | list[str]] = {"Idempotency-Key": [firing.id for firing in firings]}
        if len(are_json := {payload.is_json for payload in payloads}) > 1:
            return None
        if True in are_json:
            own["Content-Type"] = "application/json"
        written = {key: texts for (_, key), texts in columns.items() if key}
        if any(map(name_fault, written)) or any(CONTROL_CHARACTER.search("".join(each)) for each in written.values()):
            return None
        if any([event.traceparent for firing in firings for event in firing.events.values()]):  # noqa: C419 (quicker)
            own["traceparent"] = parents = [firing.traceparent for firing in firings]
            if not all(parents) or CONTROL_CHARACTER.search("".join(parents)):
                return None
        urls = columns.get(("url", None)) or self.url
        given: dict[str, str | list[str]] = {**self.headers, **written}
        headers = _replaced(own, self._given_headers(first, given))
        bodies = [payload.body for payload in payloads] or [b""] * len(attempts)
        return sender.begin_all(self.method, urls, headers, bodies, first.reply_bytes, answered, attempts)

    def success_of(self, attempt: Attempt) -> ActionResult | None:
        reply = attempt.answer
        if reply is None or isinstance(reply, Exception):
            return None
        if 300 <= reply.status < 400 or not is_success(reply.status, attempt.policy):
            return None
        return self._result(reply) if attempt.result_bytes else NO_RESULT

    def _request(self, sender: HttpClient, attempt: Attempt) -> Request:
        payload, firing = attempt.payload, attempt.firing
        own = {"Idempotency-Key": firing.id}
        if payload and payload.is_json:
            own["Content-Type"] = "application/json"
        if (traceparent := firing.traceparent) and not CONTROL_CHARACTER.search(traceparent):
            own["traceparent"] = traceparent
        headers = _replaced(own, self._given_headers(attempt, self.headers))
        return sender.request(self.method, self.url, headers, payload.body if payload else None, attempt.reply_bytes)

    def _result(self, reply: Reply) -> ActionResult:
        secret = [header.name.lower() for header in self.secure_headers] if self.secure_headers else ()
        return ActionResult(reply_data(reply, secret), reply.cut)

    def _given_headers(self, attempt: Attempt, fixed: Mapping[str, Value]) -> Mapping[str, Value | str]:
        """A later header replaces an earlier one, in whatever case each is spelled."""
        if self.dynamic_headers or self.secure_headers or self.basic_auth or self.host:
            return _last_of_each([*fixed.items(), *self._worked_out_headers(attempt)])
        return _last_of_each(fixed.items()) if len(fixed) > 1 else fixed

    def _worked_out_headers(self, attempt: Attempt) -> Iterator[tuple[str, str]]:
        # An absent dependency's `value` goes first, so that a present one's event replaces it.
        for item in sorted(self.dynamic_headers, key=lambda item: item.src.dependency_name in attempt.firing.events):
            if (text := resolve_text(item, attempt.firing)) is not None:
                yield _checked(item.dest, text)
        for header in self.secure_headers:
            yield _checked(header.name, header.read(attempt.secrets))
        if self.basic_auth:
            yield "Authorization", self.basic_auth.header(attempt.secrets)
        if self.host:
            yield "Host", self.host


def _last_of_each(headers: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    return dict({name.lower(): (name, value) for name, value in headers}.values())


def _replaced(own: dict[str, Value], given: Mapping[str, Value]) -> dict[str, Value]:
    for name in given:
        own.pop(_OWN_HEADERS.get(name.lower(), ""), None)
    own.update(given)
    return own


def _checked(name: str, value: str) -> tuple[str, str]:
    if CONTROL_CHARACTER.search(value):
        raise ActionFailed(f"the value for header {name} {BROKEN_VALUE}")
    return name, value
