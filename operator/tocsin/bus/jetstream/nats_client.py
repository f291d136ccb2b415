"""nats-py's client, with short cuts for messages. Its own way, by objects and queues, costs as much as the engine.

Only this file uses the client's private parts. They are why pyproject.toml holds nats-py to one minor version.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, repeat

import nats.aio.client
from nats.aio.client import Client
from nats.aio.subscription import Subscription
from nats.protocol.parser import Parser

# Takes a message's subject, reply subject, data and unparsed headers.
Receiver = Callable[[bytes, bytes, bytes, bytes], None]
# Takes all of its whole messages that follow one another in these bytes from this place, and says where they end.
RunReader = Callable[[bytes, int], int]

_AROUND_AN_ID = len("NATS/1.0\r\nNats-Msg-Id: \r\n\r\n")

# As much as the event loop reads at once. With the client's 32 KiB, each such read also pauses and resumes the socket.
nats.aio.client.DEFAULT_BUFFER_SIZE = 256 << 10


class DirectClient(Client):
    """A subscription whose ID is in `receivers` has its messages handed over as they are parsed.

    One that is in `run_readers` too is first offered them unparsed, which spares each of a batch several calls.
    """

    def __init__(self) -> None:
        super().__init__()
        self.receivers: dict[int, Receiver] = {}
        self.run_readers: dict[int, RunReader] = {}
        self._ps = _DirectParser(self)
        self._write_is_due = False

    @property
    def is_clustered(self) -> bool:
        return bool(self._server_info.get("cluster"))

    def hand_over(self, subscription: Subscription, receive: Receiver, read_run: RunReader | None) -> None:
        self.receivers[subscription._id] = receive
        if read_run:
            self.run_readers[subscription._id] = read_run

    def forget(self, subscription: Subscription) -> None:
        del self.receivers[subscription._id]
        self.run_readers.pop(subscription._id, None)

    def post(self, subject: str, body: bytes, reply_to: str, message_id: str = "") -> None:
        """Publish at the end of this turn of the loop. Nothing is checked, so no name may hold white space."""
        if message_id:
            headers = f"NATS/1.0\r\nNats-Msg-Id: {message_id}\r\n\r\n"
            head = f"HPUB {subject} {reply_to} {len(headers)} {len(headers) + len(body)}\r\n{headers}"
        else:
            head = f"PUB {subject} {reply_to} {len(body)}\r\n"
        # The client's own buffer keeps it in order with subscriptions, and is written out at a close.
        self._pending += head.encode(), body, b"\r\n"
        self._pending_data_size += len(head) + len(body) + 2
        self._write_soon()

    def post_all(self, subjects: list[str], bodies: list[bytes], reply_to: str, message_ids: list[str] | None) -> None:
        """`post` for each, with its place among them added to `reply_to`."""
        sizes = enumerate(map(len, bodies))
        if message_ids:
            heads = [
                f"HPUB {subject} {reply_to}{place} {(more := len(its_id) + _AROUND_AN_ID)} {more + size}\r\n"
                f"NATS/1.0\r\nNats-Msg-Id: {its_id}\r\n\r\n"
                for subject, (place, size), its_id in zip(subjects, sizes, message_ids, strict=True)
            ]
        else:
            heads = [
                f"PUB {each} {reply_to}{place} {size}\r\n" for each, (place, size) in zip(subjects, sizes, strict=True)
            ]
        self._pending.append(
            whole := b"".join(chain.from_iterable(zip(map(str.encode, heads), bodies, repeat(b"\r\n"))))
        )
        self._pending_data_size += len(whole)
        self._write_soon()

    def _write_soon(self) -> None:
        if not self._write_is_due:
            self._write_is_due = True
            asyncio.get_running_loop().call_soon(self._write)

    def _write(self) -> None:
        self._write_is_due = False
        if self._pending and self._transport and self.is_connected:
            # uvloop raises this for a connection that has just ended, which the client's reader is about to find.
            with suppress(RuntimeError):
                self._transport.write(b"".join(self._pending))
            self._pending, self._pending_data_size = [], 0


class _DirectParser(Parser):
    def __init__(self, client: DirectClient) -> None:
        super().__init__(client)
        self._receivers, self._run_readers = client.receivers, client.run_readers
        self._chunks: list[bytes] = []
        # How many more bytes the message at the start of the chunks needs.
        self._missing = 0

    async def parse(self, data: bytes = b"") -> None:
        self._chunks.append(data)
        self._missing -= len(data)
        if self._missing > 0:
            return
        data, start = b"".join(self._chunks), 0
        while (body := data.find(b"\r\n", start) + 2) > 1:
            # MSG subject id [reply] size, or HMSG subject id [reply] header_size size, or a line with no body.
            words = data[start:body].split()
            has_headers = words[0] == b"HMSG"
            end, receive = body, None
            if has_headers or words[0] == b"MSG":
                end += int(words[-1]) + 2
                if end > len(data):
                    self._missing = end - len(data)
                    break
                subscription = int(words[2])
                if (read_run := self._run_readers.get(subscription)) and (run_end := read_run(data, start)) > start:
                    start = run_end
                    continue
                receive = self._receivers.get(subscription)
            if receive:
                payload = body + int(words[-2]) if has_headers else body
                reply = words[3] if len(words) == 5 + has_headers else b""
                receive(words[1], reply, data[payload : end - 2], data[body:payload])
            else:
                await super().parse(data[start:end])
            start = end
        self._chunks = [data[start:]] if start < len(data) else []
