"""What a real Kafka broker does and librdkafka's mock does not, added by rewriting the mock's replies."""

import io
import socket
import socketserver
import struct
import threading
from contextlib import suppress

from aiokafka.protocol import commit, fetch, group, metadata
from aiokafka.record.util import calc_crc32c

from tests.support.kafka import receive_frame, send_frame

_FETCH, _METADATA, _OFFSET_FETCH, _JOIN, _SYNC, _VERSIONS = 1, 3, 9, 11, 14, 18
_REPLIES = {
    _JOIN: (group, "JoinGroup"),
    _FETCH: (fetch, "Fetch"),
    _METADATA: (metadata, "Metadata"),
    _OFFSET_FETCH: (commit, "OffsetFetch"),
}
_TRANSACTIONAL, _MARKER = 0x10, 0x20


class Front(socketserver.ThreadingTCPServer):
    """Stands before a mock cluster, for clients that connect to `url`.

    partitions           how many of each topic's partitions exist so far
    forgets_offsets      the groups' offsets have expired
    aborts_transactions  every transaction was aborted, which a fetch reports only if it asks for committed messages
    """

    daemon_threads = True
    partitions, forgets_offsets, aborts_transactions = None, False, False

    def __init__(self, cluster):
        super().__init__(("127.0.0.1", 0), _Session)
        self.cluster, self.url = cluster, f"127.0.0.1:{self.server_address[1]}"
        self.followers_synced = threading.Semaphore(0)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def rewritten(self, session, request, reply):
        kind, version, _, name_length = struct.unpack_from(">hhih", request)
        # Wherever the broker gives its own address.
        host = b"127.0.0.1"
        reply = reply.replace(host + self.cluster.port.to_bytes(4), host + self.server_address[1].to_bytes(4))
        if kind not in _REPLIES:
            return reply
        module, name = _REPLIES[kind]
        shape = getattr(module, f"{name}Response_v{version}")
        found = shape.decode(io.BytesIO(reply[4:]))
        if kind == _JOIN:
            session.members = len(found.members)
        elif kind == _METADATA:
            found.topics = [(*topic[:-1], topic[-1][: self.partitions]) for topic in found.topics]
        elif kind == _OFFSET_FETCH and self.forgets_offsets:
            found.topics = [(topic, [(one[0], -1, *one[2:]) for one in parts]) for topic, parts in found.topics]
        elif kind == _FETCH:
            # A fetch's isolation level follows four integers.
            reports = self.aborts_transactions and request[10 + name_length + 16]
            found.topics = [
                (topic, [_fetched(one, version, reports) for one in parts]) for topic, parts in found.topics
            ]
        return reply[:4] + found.encode()


def _fetched(partition, version, reports_aborted):
    """The mock lists no aborted transactions, and gives the markers that end them no checksum."""
    rest, batches, aborted = partition[-1] or b"", b"", []
    while rest:
        offset, length, _, _, _, attributes, _, _, _, producer = struct.unpack_from(">qiibihiqqq", rest)
        batch, rest = rest[: 12 + length], rest[12 + length :]
        if attributes & _MARKER:
            batch = batch[:17] + calc_crc32c(batch[21:]).to_bytes(4) + batch[21:]
        elif attributes & _TRANSACTIONAL and reports_aborted:
            aborted.append((producer, offset))
        batches += batch
    fields = [*partition[:-1], batches]
    fields[-3 if version >= 11 else -2] = aborted
    return tuple(fields)


class _Session(socketserver.BaseRequestHandler):
    # How many the group had when this client last joined it, if it was made the leader.
    members = 0

    def handle(self):
        with suppress(OSError, EOFError), socket.create_connection(("127.0.0.1", self.server.cluster.port)) as broker:
            while True:
                request = receive_frame(self.request)
                is_sync = int.from_bytes(request[:2]) == _SYNC
                if is_sync and self.members > 1:
                    self._let_followers_go_first(broker)
                send_frame(broker, request)
                if is_sync and not self.members:
                    self.server.followers_synced.release()
                send_frame(self.request, self.server.rewritten(self, request, receive_frame(broker)))

    def _let_followers_go_first(self, broker):
        """Unlike a real broker, the mock refuses a member that asks for its share after the leader gave them out."""
        for _ in range(self.members - 1):
            self.server.followers_synced.acquire(timeout=10)
        # Once this is answered, the mock has read what was sent before it.
        send_frame(broker, struct.pack(">hhih", _VERSIONS, 0, 0, -1))
        receive_frame(broker)
