"""One Cassandra node, faked at the wire from version 4 of the native protocol. No real one can be installed here."""

import asyncio
import re
import struct
from contextlib import suppress

from tests.support.broker_tls import PASSWORD, USERNAME

ERROR, STARTUP, READY, AUTHENTICATE = range(4)
OPTIONS, SUPPORTED, QUERY, RESULT, PREPARE, EXECUTE, REGISTER = range(5, 12)
AUTH_RESPONSE, AUTH_SUCCESS = 0x0F, 0x10
_HAS_PAGING_STATE = 0x08
VARCHAR = b"\x00\x0d"
# Each column's type, as the protocol spells it.
COLUMNS = {
    "id": b"\x00\x09",
    "firing": VARCHAR,
    "note": VARCHAR,
    "seen": b"\x00\x0b",
    "total": b"\x00\x06",
    "tags": b"\x00\x22" + VARCHAR,
}
_LOCAL = {
    "cluster_name": "fake",
    "data_center": "dc1",
    "rack": "r1",
    "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner",
    "release_version": "4.1.0",
}


def _int(number):
    return struct.pack(">i", number)


def _string(text):
    return struct.pack(">H", len(text)) + text.encode()


def _bytes(value):
    return _int(-1) if value is None else _int(len(value)) + value


def _specs(columns):
    return _string("shop") + _string("orders") + b"".join(_string(name) + kind for name, kind in columns.items())


def _rows(columns, rows, paging_state=None):
    cells = b"".join(_bytes(row.get(name)) for row in rows for name in columns)
    head = _int(3) + _int(len(columns)) + _bytes(paging_state) if paging_state else _int(1) + _int(len(columns))
    return RESULT, _int(2) + head + _specs(columns) + _int(len(rows)) + cells


class Cassandra:
    """It has one table. An insert adds its bound values to `rows`, as bytes, and a select gives them all back."""

    def __init__(self, tls=None):
        self.rows, self.statements, self.consistencies, self.refusal = [], [], [], ""
        self.page_sizes = []
        self._tls, self._writers = tls, set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self._tls)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.hang_up()

    def hang_up(self):
        for writer in self._writers:
            writer.close()

    async def _serve(self, reader, writer):
        self._writers.add(writer)
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, OSError):
            while True:
                _, _, stream, opcode, length = struct.unpack(">BBhBi", await reader.readexactly(9))
                opcode, body = self._answer(opcode, await reader.readexactly(length))
                writer.write(struct.pack(">BBhBi", 0x84, 0, stream, opcode, len(body)) + body)
        writer.close()

    def _answer(self, opcode, body):
        if opcode == OPTIONS:
            versions = _string("CQL_VERSION") + b"\x00\x01" + _string("3.4.5")
            return SUPPORTED, b"\x00\x02" + versions + _string("COMPRESSION") + b"\x00\x00"
        if opcode == STARTUP:
            return AUTHENTICATE, _string("org.apache.cassandra.auth.PasswordAuthenticator")
        if opcode == AUTH_RESPONSE:
            if body[4:].decode() == f"\0{USERNAME}\0{PASSWORD}":
                return AUTH_SUCCESS, _bytes(None)
            return ERROR, _int(0x0100) + _string("Provided username and/or password are incorrect")
        if opcode == REGISTER:
            return READY, b""
        if opcode == EXECUTE:
            return self._execute(body)
        text = body[4 : 4 + struct.unpack_from(">i", body)[0]].decode()
        return self._prepare(text) if opcode == PREPARE else self._query(text)

    def _query(self, text):
        if text.startswith("USE"):
            return RESULT, _int(3) + _string(text.split()[1].strip('"'))
        columns = dict.fromkeys(_LOCAL, VARCHAR) | {"host_id": b"\x00\x0c", "rpc_address": b"\x00\x10"}
        local = {name: value.encode() for name, value in _LOCAL.items()}
        local |= {"host_id": b"\x01" * 16, "rpc_address": bytes([127, 0, 0, 1])}
        return _rows(columns, [local] if "system.local" in text else [])

    def _prepare(self, text):
        self.statements.append(text)
        markers = {name: COLUMNS[name] for name in re.findall(r":(\w+)", text)}
        statement_id = struct.pack(">HH", 2, len(self.statements) - 1)
        bound = _int(1) + _int(len(markers)) + _int(0) + _specs(markers)
        return RESULT, _int(4) + statement_id + bound + _int(4) + _int(0)

    def _execute(self, body):
        _, index, consistency, flags, count = struct.unpack_from(">HHHBH", body)
        self.consistencies.append(consistency)
        if self.refusal:
            return ERROR, _int(0x2200) + _string(self.refusal)
        values, at = [], 9
        for _ in range(count):
            size = struct.unpack_from(">i", body, at)[0]
            values.append(None if size < 0 else body[at + 4 : at + 4 + size])
            at += 4 + max(size, 0)
        if self.statements[index].startswith("select"):
            size, start = struct.unpack_from(">i", body, at)[0], 0
            if flags & _HAS_PAGING_STATE:
                start = struct.unpack_from(">i", body, at + 8)[0]
            self.page_sizes.append(size)
            end = start + size
            return _rows(COLUMNS, self.rows[start:end], _int(end) if end < len(self.rows) else None)
        self.rows.append(dict(zip(re.findall(r":(\w+)", self.statements[index]), values, strict=True)))
        return RESULT, _int(1)
