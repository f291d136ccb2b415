"""As much of an AMQP 1.0 server as Microsoft's SDKs use: frames, links, credit, and requests to a node."""

import io
import itertools
import socket
import socketserver
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from tests.support.cloud.amqp_codec import Described, array, decode, encode, int32, symbol, ubyte, uint, ulong, ushort
from tests.support.ports import free_port

OPEN, BEGIN, ATTACH, FLOW, TRANSFER, DISPOSITION, DETACH, END, CLOSE = range(0x10, 0x19)
ERROR, ACCEPTED, REJECTED, SOURCE, TARGET = 0x1D, 0x24, 0x25, 0x28, 0x29
ANNOTATIONS, PROPERTIES, APPLICATION_PROPERTIES, DATA, VALUE = 0x72, 0x73, 0x74, 0x75, 0x77
_MECHANISMS, _INIT, _OUTCOME = 0x40, 0x41, 0x44
_WINDOW = uint(2**31 - 1)
LARGEST_MESSAGE = 262_144


class Refused(Exception):
    """Its argument is an AMQP condition."""

    @property
    def error(self):
        return Described(ERROR, [symbol(self.args[0]), self.args[-1], None])


@dataclass(eq=False)
class Link:
    peer: "Peer"
    channel: int
    handle: int
    address: str
    # Whether we send on it.
    sends: bool
    filters: dict
    credit: int = 0
    sent: int = 0
    # What the service keeps for it, and the start of a message that takes several frames.
    state: dict = field(default_factory=dict)
    partial: tuple = ()

    def deliver(self, sections, tag=b"tag", settled=True):
        number = next(self.peer.deliveries[self.channel])
        self.credit, self.sent = self.credit - 1, self.sent + 1
        fields = [uint(self.handle), uint(number), tag, uint(0), settled, False, None, None, False, False, False]
        self.peer.send(self.channel, TRANSFER, fields, b"".join(encode(Described(*part)) for part in sections.items()))
        return number


class AmqpServer:
    """A subclass gives the service's behaviour, which runs under `lock`. Stopping it keeps its state."""

    def __init__(self, tls=None):
        self.port, self.tls, self.lock, self.peers = free_port(), tls, threading.RLock(), set()

    def start(self):
        self._listener = _Listener(("127.0.0.1", self.port), Peer)
        self._listener.service = self
        threading.Thread(target=self._listener.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def stop(self):
        self._listener.shutdown()
        self._listener.server_close()
        for peer in list(self.peers):
            with suppress(OSError):
                peer.request.shutdown(socket.SHUT_RDWR)

    def links(self):
        return [link for peer in self.peers for link in peer.links.values()]


class _Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True


class Peer(socketserver.BaseRequestHandler):
    def handle(self):
        self.service, self.links, self.deliveries = self.server.service, {}, {}
        try:
            with suppress(OSError, struct.error):
                self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self.service.tls:
                    self.request = self.service.tls.wrap_socket(self.request, server_side=True)
                with self.service.lock:
                    self.service.peers.add(self)
                with self.request, self.request.makefile("rb") as stream:
                    self._read(stream)
        finally:
            with self.service.lock:
                self.service.peers.discard(self)

    def send(self, channel, kind, fields, payload=b""):
        body = encode(Described(kind, fields)) + payload
        with suppress(OSError):
            self.request.sendall(struct.pack(">IBBH", 8 + len(body), 2, kind >= _MECHANISMS, channel) + body)

    def _read(self, stream):
        while True:
            head = stream.read(8)
            if head.startswith(b"AMQP"):
                self.request.sendall(head)
                if head[4] == 3:
                    self.send(0, _MECHANISMS, [array([symbol("MSSBCBS"), symbol("ANONYMOUS")])])
                continue
            size, _, _, channel = struct.unpack(">IBBH", head)
            if size > 8:
                body = io.BytesIO(stream.read(size - 8))
                kind, fields = decode(body)
                with self.service.lock:
                    self._on_frame(channel, kind, fields + [None] * 14, body.read())
                    self.service.pump()

    def _on_frame(self, channel, kind, fields, payload):
        if kind == _INIT:
            self.send(0, _OUTCOME, [ubyte(0), None])
        elif kind == OPEN:
            self.send(0, OPEN, ["fake", None, uint(65536), ushort(4999), uint(240_000), *[None] * 5])
        elif kind == BEGIN:
            self.deliveries[channel] = itertools.count()
            self.send(channel, BEGIN, [ushort(channel), uint(0), _WINDOW, _WINDOW, uint(255), None, None, None])
        elif kind == ATTACH:
            self._attach(channel, *fields[:7])
        elif kind == FLOW and (link := self.links.get((channel, fields[4]))) and link.sends:
            link.credit = (fields[5] or 0) + fields[6] - link.sent
        elif kind == TRANSFER:
            self._transfer(self.links[channel, fields[0]], fields, payload)
        elif kind == DISPOSITION and fields[0]:
            self.service.settled(self, channel, fields[1], fields[4].code if fields[4] else None)
            if not fields[3]:
                self._settle(channel, False, fields[1], Described(fields[4].code, []))
        elif kind == DETACH and self.links.pop((channel, fields[0]), None):
            self.send(channel, DETACH, [uint(fields[0]), True, None])
        elif kind in (END, CLOSE):
            self.send(channel, kind, [None])

    def _attach(self, channel, name, handle, sends, send_mode, receive_mode, source, target):
        terminus = (source if sends else target).value + [None] * 8
        link = Link(self, channel, handle, terminus[0], sends, terminus[7] or {})
        ends = [Described(SOURCE, [link.address, *[None] * 10]), Described(TARGET, [link.address, *[None] * 6])]
        refusal = None
        try:
            if "$" not in link.address.rpartition("/")[2]:
                self.service.attached(link)
        except Refused as refused:
            ends, refusal = [None, None], refused.error
        modes = [ubyte(2 if send_mode is None else send_mode), ubyte(receive_mode or 0)]
        rest = [None, False, uint(0), ulong(LARGEST_MESSAGE), None, None, None]
        self.send(channel, ATTACH, [name, uint(handle), not sends, *modes, *ends, *rest])
        if refusal:
            self.send(channel, DETACH, [uint(handle), True, refusal])
            return
        self.links[channel, handle] = link
        if not sends:
            credit = [uint(handle), uint(0), uint(100_000), None, False, False, None]
            self.send(channel, FLOW, [uint(0), _WINDOW, uint(0), _WINDOW, *credit])

    def _transfer(self, link, fields, payload):
        number, start = link.partial or (fields[1], b"")
        link.partial = (number, start + payload) if fields[5] else ()
        if link.partial:
            return
        stream, sections, outcome = io.BytesIO(start + payload), {}, Described(ACCEPTED, [])
        while stream.tell() < len(start) + len(payload):
            code, sections[code] = decode(stream)
        is_request = "$" in link.address.rpartition("/")[2]
        try:
            if not is_request:
                self.service.received(link, sections)
        except Refused as refused:
            outcome = Described(REJECTED, [refused.error])
        self._settle(link.channel, True, number, outcome)
        if is_request:
            self._answer(link, sections)

    def _settle(self, channel, as_receiver, number, outcome):
        self.send(channel, DISPOSITION, [as_receiver, uint(number), None, True, outcome, False])

    def _answer(self, link, request):
        status, value = self.service.requested(request[APPLICATION_PROPERTIES], request.get(VALUE))
        # Service Bus spells these one way for tokens, and another for everything else.
        said = {"status-code": int32(status), "statusCode": int32(status)}
        said |= {"status-description": str(status), "statusDescription": str(status)}
        properties = [*[None] * 5, request[PROPERTIES][0], *[None] * 7]
        back = next(one for one in self.links.values() if one.sends and one.address == link.address)
        back.deliver({PROPERTIES: properties, APPLICATION_PROPERTIES: said, VALUE: value})
