"""The `email` trigger."""

from __future__ import annotations

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Self

from pydantic import Field

from tocsin.core.errors import ActionFailed, needs_extra
from tocsin.core.spec import Fault, SecretRef
from tocsin.triggers.framework.base import Attempt, EditableAction, TriggerContext

if TYPE_CHECKING:
    from aiosmtplib import SMTP, SMTPRecipientRefused

_IMPLICIT_TLS_PORT = 465
_MOST_CONNECTIONS = 8
_MOST_RECIPIENTS = 100
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ADDRESS = r"[-\w.!#$%&'*+/=?^`{|}~]{1,64}@[-A-Za-z0-9.]{1,255}"
_MAILBOX = re.compile(rf'"?(?P<name>[^<>"]{{0,200}}?)"? ?<(?P<named>{_ADDRESS})>|(?P<bare>{_ADDRESS})', re.ASCII)


def _mailbox(text: str) -> tuple[str, str] | None:
    """The display name and address of exactly one mailbox."""
    match = _MAILBOX.fullmatch(text.strip()) if text.strip().isprintable() else None
    return (match["name"] or "", match["named"] or match["bare"]) if match else None


class _Connections:
    """An SMTP connection carries one mail at a time, so a few are kept."""

    def __init__(self, connect: Callable[[], Awaitable[SMTP]]) -> None:
        self._connect = connect
        self._idle: list[SMTP] = []
        self._room = asyncio.Semaphore(_MOST_CONNECTIONS)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for connection in self._idle:
            connection.close()

    @asynccontextmanager
    async def one(self) -> AsyncIterator[SMTP]:
        async with self._room:
            connection = await self._still_open() or await self._connect()
            try:
                yield connection
            except BaseException:
                connection.close()
                raise
            self._idle.append(connection)

    async def _still_open(self) -> SMTP | None:
        from aiosmtplib import SMTPException

        while self._idle:
            connection, answered = self._idle.pop(), False
            try:
                with suppress(SMTPException):
                    await connection.noop(timeout=5)
                    answered = True
                    return connection
            finally:
                if not answered:
                    connection.close()
        return None


class EmailTrigger(EditableAction):
    """Sends a plain-text mail to each recipient, over SMTP."""

    sender_fields = ("host", "port", "username", "smtp_password")

    host: str = Field(min_length=1, description="The SMTP server.")
    port: int = Field(0, ge=0, le=65535, description="0 means 587. 465 is TLS; others use STARTTLS if it is offered.")
    username: str = Field("", description="The name to log in with.")
    smtp_password: SecretRef | None = Field(None, description="The password. It is sent over TLS only, or on loopback.")
    sender: str = Field("", alias="from", description="The sender's address. Without it, username.")
    to: list[str] = Field([], max_length=_MOST_RECIPIENTS, description="The recipients. Each gets a mail of its own.")
    subject: str = Field("", description="The subject. Line breaks become spaces.")
    body: str = Field("", description="The text.")

    def load_client(self) -> None:
        with needs_extra("email"):
            import aiosmtplib  # noqa: F401

    def unready(self) -> Iterator[Fault]:
        for name in ("to", "subject", "body"):
            if not getattr(self, name):
                yield Fault((name,), "must not be empty")
        addresses = {("from",): self.sender or self.username} | {("to", i): text for i, text in enumerate(self.to)}
        for path, text in addresses.items():
            if not _mailbox(text):
                yield Fault(path, "must be one address, such as ops@example.com or Ops <ops@example.com>")

    def open_sender(self, context: TriggerContext) -> _Connections:
        self.load_client()
        password = context.secrets.read(self.smtp_password) if self.smtp_password else None
        return _Connections(partial(self._connect, password))

    async def send(self, sender: _Connections, attempt: Attempt) -> None:
        from aiosmtplib import SMTPException, SMTPResponseException, SMTPTimeoutError

        try:
            async with sender.one() as connection:
                refused = await self._send_each(connection, attempt.firing.id)
        # A server's own words can quote the login.
        except SMTPResponseException as error:
            message = f"the mail server answered {error.code} ({type(error).__name__})"
            raise ActionFailed(message, status=error.code) from None
        except SMTPTimeoutError:
            raise ActionFailed("timed out waiting for the mail server") from None
        except SMTPException as error:
            raise ActionFailed(f"could not talk to the mail server at {self.host}: {type(error).__name__}") from None
        if refused:
            named = ", ".join(f"to[{index}] with {error.code}" for index, error in refused.items())
            # The mildest code stands for them all, since another attempt may still reach that recipient.
            mildest = min(refused.values(), key=lambda error: error.code)
            raise ActionFailed(f"the mail server refused {named}", status=mildest.code, reply=mildest.message)

    async def _connect(self, password: str | None) -> SMTP:
        from aiosmtplib import SMTP

        connection = SMTP(hostname=self.host, port=self.port or 587, use_tls=self.port == _IMPLICIT_TLS_PORT)
        try:
            await connection.connect()
            if password is not None:
                if self.host not in _LOOPBACK and not connection.get_transport_info("ssl_object"):
                    raise ActionFailed("the mail server offers no TLS, so the password was not sent")
                await connection.login(self.username, password)
        except BaseException:
            connection.close()
            raise
        return connection

    async def _send_each(self, connection: SMTP, firing_id: str) -> dict[int, SMTPRecipientRefused]:
        """One bad address does not keep the mail from the others."""
        from aiosmtplib import SMTPRecipientsRefused

        sender, refused = _mailbox(self.sender or self.username), {}
        for index, recipient in enumerate(map(_mailbox, self.to)):
            assert sender, "unready() checks the addresses"
            assert recipient
            try:
                await connection.sendmail(sender[1], [recipient[1]], self._mail(sender, recipient, firing_id))
            except SMTPRecipientsRefused as error:
                refused[index] = error.recipients[0]
        return refused

    def _mail(self, sender: tuple[str, str], recipient: tuple[str, str], firing_id: str) -> bytes:
        from email.charset import BASE64, SHORTEST, Charset
        from email.header import Header
        from email.mime.nonmultipart import MIMENonMultipart
        from email.utils import formataddr, formatdate

        # Said outright, since Apprise changes the process's default to one that rewrites line ends.
        utf8 = Charset("utf-8")
        utf8.body_encoding, utf8.header_encoding = BASE64, SHORTEST
        mail = MIMENonMultipart("text", "plain")
        mail.set_payload(self.body, utf8)
        mail["From"], mail["To"], mail["Date"] = formataddr(sender), formataddr(recipient), formatdate(usegmt=True)
        subject = " ".join(self.subject.split())
        # Text that looks like an encoded word is encoded itself, or a reader would decode it.
        plain = subject.isascii() and subject.isprintable() and "=?" not in subject and len(subject) < 900
        mail["Subject"] = subject if plain else Header(subject, utf8, header_name="Subject").encode()
        # The same on every attempt, which is how mail systems know a duplicate.
        digest = hashlib.sha256(recipient[1].encode()).hexdigest()[:8]
        mail["Message-ID"] = f"<{firing_id}.{digest}@{sender[1].rpartition('@')[2]}>"
        mail["Auto-Submitted"] = "auto-generated"
        return mail.as_bytes()
