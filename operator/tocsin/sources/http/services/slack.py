"""The slack source: the Events API, slash commands and interactions."""

from collections.abc import Iterator

from pydantic import Field

from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef
from tocsin.net.replies import MASK
from tocsin.sources.base import SourceContext
from tocsin.sources.http.base import ServiceSource
from tocsin.sources.http.request import (
    FORM,
    Incoming,
    Reception,
    Refusal,
    Request,
    hex_hmac,
    json_object,
    require_match,
    require_recent,
    secret_bytes,
)

_CREDENTIALS = ("token", "bot_access_token")


class SlackSource(ServiceSource):
    """Receives a Slack app's events, slash commands and interactions."""

    signing_secret: SecretRef | None = Field(None, description="The app's signing secret.")
    token: SecretRef | None = Field(None, description="The app's verification token, which each body must then hold.")

    def faults(self) -> Iterator[Fault]:
        if not (self.signing_secret or self.token):
            yield Fault(("signingSecret",), "give the app's signing secret")

    def verifying_secrets(self) -> list[SecretRef | None]:
        return [self.signing_secret, self.token]

    def verify(self, request: Request, secrets: Secrets) -> None:
        if self.signing_secret and not _is_ssl_check(request):
            timestamp = request.header("X-Slack-Request-Timestamp")
            signature = hex_hmac(secret_bytes(secrets, self.signing_secret), f"v0:{timestamp}:".encode() + request.raw)
            require_match([request.header("X-Slack-Signature")], b"v0=" + signature, "X-Slack-Signature")
            require_recent(timestamp)

    async def receive(self, request: Request, context: SourceContext) -> Reception:
        if _is_ssl_check(request):
            return Reception([], reply="")
        if request.media_type != FORM:
            return self._from_events_api(self._checked(request.json_object(), context), context)
        fields = {name: values[0] for name, values in request.form().items()}
        if "payload" in fields:
            interaction = self._checked(json_object(fields["payload"].encode()), context)
            # Slack takes any body here as an instruction, and shows an error for one that is not.
            return Reception([self._event(interaction, interaction.get("trigger_id"))], reply="")
        command = self._checked(fields, context)
        if "command" not in command:
            raise Refusal(400, "malformed", "the form is neither a slash command nor an interaction")
        return Reception([self._event(command, command.get("trigger_id"))])

    def _checked(self, body: dict[str, Json], context: SourceContext) -> dict[str, Json]:
        if self.token:
            require_match([str(body.get("token", ""))], secret_bytes(context.secrets, self.token), "the token")
        return _masked(body)

    def _from_events_api(self, body: dict[str, Json], context: SourceContext) -> Reception:
        match body:
            case {"type": "url_verification", "challenge": str(challenge)}:
                return Reception([], reply=challenge)
            case {"type": "event_callback", "event": {"type": kind} as inner}:
                return Reception([self._event({"type": kind, "Data": _masked(inner)}, body.get("event_id"))])
            case {"type": "app_rate_limited"}:
                context.dropped("rate_limited", "Slack has stopped sending events for a minute: there were too many")
                return Reception([])
        raise Refusal(400, "malformed", "the body is not one that Slack's Events API sends")

    def _event(self, data: dict[str, Json], sender_id: Json) -> Incoming:
        return Incoming(self.with_metadata(data), sender_id)


def _is_ssl_check(request: Request) -> bool:
    """Slack tries the certificate with this request, which it does not sign. It never makes an event."""
    return request.media_type == FORM and b"ssl_check=1" in request.raw.split(b"&")


def _masked(body: dict[str, Json]) -> dict[str, Json]:
    return body | {name: MASK for name in _CREDENTIALS if name in body}
