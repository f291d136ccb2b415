"""The `nats` trigger."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from pydantic import Field

from tocsin.clients.broker import until_one_ends
from tocsin.clients.nats import Connection, NatsServer, subject_faults
from tocsin.core.errors import TocsinError
from tocsin.core.spec import Fault
from tocsin.triggers.framework.base import Attempt, PayloadAction, TriggerContext

_HEADER_FRAME = len("NATS/1.0\r\n\r\n")


class NatsTrigger(PayloadAction, NatsServer):
    """Publishes one message, and waits until the server has it. The firing's ID goes in the Nats-Msg-Id header."""

    sender_fields = ("url", "auth", "tls")

    subject: str = Field(description="The subject to publish to.")

    def unready(self) -> Iterator[Fault]:
        yield from self.url_faults()
        yield from subject_faults(self.subject, wildcards=False)

    @asynccontextmanager
    async def open_sender(self, context: TriggerContext) -> AsyncIterator[Connection]:
        with self.explained():
            async with self.connected(context.secrets) as connection:
                yield connection

    def is_connected(self, sender: Connection) -> bool:
        return sender.client.is_connected

    async def send(self, sender: Connection, attempt: Attempt) -> None:
        with self.explained():
            headers = self._headers(attempt, sender.client.max_payload)
            attempt.sender_broke = True
            await until_one_ends(self._publish(sender, attempt.body, headers), sender.watch(self.subject))
            attempt.sender_broke = False

    def _headers(self, attempt: Attempt, limit: int) -> dict[str, str]:
        headers = {"Nats-Msg-Id": attempt.firing.id}
        if traceparent := attempt.traceparent:
            headers["traceparent"] = traceparent
        # The server counts headers too, which the client does not, and hangs up on a message that is too long.
        size = len(attempt.body) + _HEADER_FRAME + sum(len(f"{name}: {value}\r\n") for name, value in headers.items())
        if size > limit:
            raise TocsinError(f"the message is {size} bytes, and the server takes at most {limit}")
        return headers

    async def _publish(self, connection: Connection, body: bytes, headers: dict[str, str]) -> None:
        await connection.client.publish(self.subject, body, headers=headers)
        await connection.confirm(self.subject)
