"""The `http` trigger."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tocsin.core.errors import NO_RESULT, ActionFailed, ActionResult
from tocsin.core.spec import Fault
from tocsin.languages.parameters import Parameter, resolve_text
from tocsin.net.auth import BasicAuth, SecureHeader
from tocsin.net.headers import BROKEN_VALUE, CONTROL_CHARACTER, header_faults, name_fault
from tocsin.net.replies import reply_data
from tocsin.net.tls import TlsConfig
from tocsin.net.urls import split_url
from tocsin.triggers.framework.base import ATTEMPT_SECONDS, Attempt, PayloadAction, TriggerContext, refusal
from tocsin.triggers.framework.policy import Policy, is_success
from tocsin.triggers.framework.urls import url_faults

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient
    from tocsin.net.transports.base import Reply, Request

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

    def open_sender(self, context: TriggerContext) -> HttpClient:
        return context.http(self.tls)

    async def send(self, sender: HttpClient, attempt: Attempt) -> ActionResult:
        reply = await sender.complete(self._request(sender, attempt), attempt.answer)
        result = self._result(reply) if attempt.result_bytes else NO_RESULT
        if not is_success(reply.status, attempt.policy):
            raise refusal("the server", reply, result)
        return result

    def begin(
        self, sender: HttpClient, attempt: Attempt, answered: Callable[[Attempt, Any], None]
    ) -> Callable[[], None] | None:
        return sender.begin(self._request(sender, attempt), answered, attempt)

    def success_of(self, attempt: Attempt) -> ActionResult | None:
        reply = attempt.answer
        if reply is None or isinstance(reply, Exception):
            return None
        if 300 <= reply.status < 400 or not is_success(reply.status, attempt.policy):
            return None
        return self._result(reply) if attempt.result_bytes else NO_RESULT

    def _request(self, sender: HttpClient, attempt: Attempt) -> Request:
        payload, firing = attempt.payload, attempt.firing
        headers = {"Idempotency-Key": firing.id}
        if payload and payload.is_json:
            headers["Content-Type"] = "application/json"
        if (traceparent := firing.traceparent) and not CONTROL_CHARACTER.search(traceparent):
            headers["traceparent"] = traceparent
        if given := self._given_headers(attempt):
            for name in given:
                headers.pop(_OWN_HEADERS.get(name.lower(), ""), None)
            headers |= given
        return sender.request(self.method, self.url, headers, payload.body if payload else None, attempt.reply_bytes)

    def _result(self, reply: Reply) -> ActionResult:
        return ActionResult(reply_data(reply, [header.name.lower() for header in self.secure_headers]), reply.cut)

    def _given_headers(self, attempt: Attempt) -> dict[str, str]:
        """A later header replaces an earlier one, in whatever case each is spelled."""
        given = self.headers
        if self.dynamic_headers or self.secure_headers or self.basic_auth or self.host:
            return dict(_last_of_each([*given.items(), *self._worked_out_headers(attempt)]))
        return dict(_last_of_each(given.items())) if len(given) > 1 else given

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


def _last_of_each(headers: Iterable[tuple[str, str]]) -> Iterable[tuple[str, str]]:
    return {name.lower(): (name, value) for name, value in headers}.values()


def _checked(name: str, value: str) -> tuple[str, str]:
    if CONTROL_CHARACTER.search(value):
        raise ActionFailed(f"the value for header {name} {BROKEN_VALUE}")
    return name, value
