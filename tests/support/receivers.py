"""Servers on loopback that triggers act on. Each is an async context manager with a `port`."""

import asyncio
import email
import email.policy
import json
import ssl
from contextlib import suppress
from dataclasses import dataclass

import grpc
from aiohttp import web
from aiosmtpd.smtp import SMTP, AuthResult

from tests.support.broker_tls import PASSWORD, USERNAME


def server_tls(pki, *, client_certificate=False):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pki.ca)
    context.load_cert_chain(pki.cert, pki.key)
    context.verify_mode = ssl.CERT_REQUIRED if client_certificate else ssl.CERT_NONE
    return context


@dataclass
class Request:
    method: str
    # As it was on the wire.
    target: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class WebServer:
    """Records requests. `answer(request)` gives each one's response, and may be a coroutine function."""

    def __init__(self, answer=None, tls=None):
        self.requests, self.answer, self._tls = [], answer or (lambda _: web.Response(text="fine")), tls

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._tls, backlog=512).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _handle(self, incoming):
        request = Request(incoming.method, incoming.raw_path, incoming.headers, await incoming.read())
        self.requests.append(request)
        response = self.answer(request)
        return await response if asyncio.iscoroutine(response) else response


class MailServer:
    """aiosmtpd. It refuses addresses that start with nobody, and everything while `refusal` is set."""

    def __init__(self, tls=None):
        self.mails, self.refusal, self.logins, self._tls = [], None, [], tls

    async def __aenter__(self):
        def session():
            options = {"authenticator": self._log_in, "auth_require_tls": bool(self._tls), "tls_context": self._tls}
            return SMTP(self, hostname="localhost", **options)

        self._server = await asyncio.get_running_loop().create_server(session, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()

    def _log_in(self, server, session, envelope, mechanism, given):
        self.logins.append("tls" if session.ssl else "plain")
        return AuthResult(
            success=(given.login, given.password) == (USERNAME.encode(), PASSWORD.encode()), handled=False
        )

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address.startswith("nobody"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if not self.refusal:
            self.mails.append(
                (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
            )
        return self.refusal or "250 OK"


def wire_field(number, content):
    """One length-delimited protobuf field, written by hand so that the tests do not share the product's encoder."""
    assert len(content) < 128
    return bytes([number << 3 | 2, len(content)]) + content


class TriggerService:
    """Argo Events' triggers.Trigger. `replies` holds each method's reply, as it goes on the wire."""

    def __init__(self, pki=None):
        self.calls, self.refusal, self._pki = [], None, pki
        self.replies = {
            "FetchResource": wire_field(1, b'{"size":1}'),
            "Execute": wire_field(1, b"done"),
            "ApplyPolicy": b"\x08\x01",
        }

    async def __aenter__(self):
        self._server = grpc.aio.server()
        methods = {name: grpc.unary_unary_rpc_method_handler(self._method(name)) for name in self.replies}
        self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("triggers.Trigger", methods)])
        if self._pki:
            pair = self._pki.key.read_bytes(), self._pki.cert.read_bytes()
            self.port = self._server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
        else:
            self.port = self._server.add_insecure_port("127.0.0.1:0")
        await self._server.start()
        return self

    async def __aexit__(self, *_):
        await self._server.stop(None)

    def _method(self, name):
        async def answer(request, call):
            if self.refusal:
                await call.abort(grpc.StatusCode.PERMISSION_DENIED, self.refusal)
            self.calls.append((name, request, dict(call.invocation_metadata())))
            return self.replies[name]

        return answer


class Relay:
    """Passes TCP on to a port, counting connections. It can fall silent, or hang up on everyone."""

    def __init__(self, target):
        self.accepted, self.silent, self.down = 0, False, False
        self._target, self._open = target, set()

    @property
    def open(self):
        return len(self._open)

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self.hang_up()

    async def hang_up(self):
        for task in self._open:
            task.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)

    async def _serve(self, reader, writer):
        self.accepted += 1
        self._open.add(asyncio.current_task())
        writers, pipes = [writer], []
        try:
            with suppress(asyncio.CancelledError):
                if not self.down:
                    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
                    writers.append(far_writer)
                    pipes = [
                        asyncio.create_task(self._pipe(*ends)) for ends in ((reader, far_writer), (far_reader, writer))
                    ]
                    await asyncio.wait(pipes, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pipe in pipes:
                pipe.cancel()
            for end in writers:
                end.close()
            self._open.discard(asyncio.current_task())

    async def _pipe(self, reader, writer):
        with suppress(ConnectionError):
            while chunk := await reader.read(65536):
                if not self.silent:
                    writer.write(chunk)
