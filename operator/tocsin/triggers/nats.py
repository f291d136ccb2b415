"""The `nats` trigger."""

from collections.abc import Iterator

from pydantic import Field

from tocsin.clients.broker import until_one_ends
from tocsin.clients.nats import Connection, NatsServer, subject_faults
from tocsin.core.errors import TocsinError
from tocsin.core.spec import Fault
from tocsin.triggers.framework.base import Attempt, PayloadAction
from tocsin.triggers.framework.pool import Lease

_HEADER_FRAME = len("NATS/1.0\r\n\r\n")


class NatsTrigger(PayloadAction, NatsServer):
    """Publishes one message, and waits until the server has it. The firing's ID goes in the Nats-Msg-Id header."""

    subject: str = Field(description="The subject to publish to.")

    def unready(self) -> Iterator[Fault]:
        yield from self.url_faults()
        yield from subject_faults(self.subject, wildcards=False)

    async def perform(self, attempt: Attempt) -> None:
        def lease() -> Lease[Connection]:
            return attempt.client((self.url, self.auth, self.tls), lambda: self.connected(attempt.secrets))

        with self.explained():
            # A connection that ended while it lay idle is no failure of this firing.
            async with (idle := lease()) as connection:
                if not connection.client.is_connected:
                    idle.discard()
            async with (used := lease()) as connection:
                headers = self._headers(attempt, connection.client.max_payload)
                try:
                    await until_one_ends(self._send(connection, attempt.body, headers), connection.watch(self.subject))
                except BaseException:
                    used.discard()
                    raise

    def _headers(self, attempt: Attempt, limit: int) -> dict[str, str]:
        headers = {"Nats-Msg-Id": attempt.firing.id}
        if traceparent := attempt.traceparent:
            headers["traceparent"] = traceparent
        # The server counts headers too, which the client does not, and hangs up on a message that is too long.
        size = len(attempt.body) + _HEADER_FRAME + sum(len(f"{name}: {value}\r\n") for name, value in headers.items())
        if size > limit:
            raise TocsinError(f"the message is {size} bytes, and the server takes at most {limit}")
        return headers

    async def _send(self, connection: Connection, body: bytes, headers: dict[str, str]) -> None:
        await connection.client.publish(self.subject, body, headers=headers)
        await connection.confirm(self.subject)
