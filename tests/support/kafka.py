"""Kafka for tests: librdkafka's mock cluster, or the real one that KAFKA_BOOTSTRAP names.

The mock has no TLS and no SASL, so `Gate` stands before it and does both, from Kafka's protocol guide and RFC 5802.
"""

import base64
import ctypes
import hashlib
import hmac
import os
import socket
import socketserver
import ssl
import struct
import threading
from contextlib import suppress

import confluent_kafka
import psutil
import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support.broker_tls import PASSWORD, USERNAME
from tocsin.sources.brokers.kafka import ConsumerGroup

PRODUCE, _LIST_OFFSETS, FIND_COORDINATOR, _HANDSHAKE, _VERSIONS, _AUTHENTICATE = 0, 2, 10, 17, 18, 36
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
_AUTHENTICATION_FAILED = 58


@pytest.fixture(autouse=True)
def brief_sessions(monkeypatch):
    """The mock broker makes a member that joins again wait for nearly a whole session."""
    options = ConsumerGroup.options
    brief = {"session_timeout_ms": 5000, "heartbeat_interval_ms": 500}
    monkeypatch.setattr(ConsumerGroup, "options", lambda group: options(group) | brief)


def kafka_cluster():
    return RealKafka(os.environ["KAFKA_BOOTSTRAP"]) if os.environ.get("KAFKA_BOOTSTRAP") else MockKafka()


class _Cluster:
    """Written to and read by librdkafka, which shares no code with the client under test."""

    def _settings(self, **more):
        return {"bootstrap.servers": self.url, "log_level": 0, **more}

    def produce(self, topic, *values, partition=0, settings=None, **fields):
        producer, errors = confluent_kafka.Producer(self._settings(**settings or {})), []
        for value in values:
            producer.produce(topic, value, partition=partition, on_delivery=lambda e, _: errors.append(e), **fields)
        assert producer.flush(30) == 0
        assert not any(errors)

    def produce_and_abort(self, topic, value):
        producer = confluent_kafka.Producer(self._settings(**{"transactional.id": topic}))
        producer.init_transactions(30)
        producer.begin_transaction()
        producer.produce(topic, value, partition=0)
        assert producer.flush(30) == 0
        producer.abort_transaction(30)

    def committed(self, group, topic, partition=0):
        consumer = confluent_kafka.Consumer(self._settings(**{"group.id": group}))
        try:
            return consumer.committed([confluent_kafka.TopicPartition(topic, partition)], 30)[0].offset
        finally:
            consumer.close()

    def messages(self, topic, partitions=1):
        options = {"group.id": "reader", "enable.partition.eof": True, "enable.auto.commit": False}
        consumer, found = confluent_kafka.Consumer(self._settings(**options, **{"fetch.wait.max.ms": 10})), []
        consumer.assign([confluent_kafka.TopicPartition(topic, index, 0) for index in range(partitions)])
        while partitions:
            message = consumer.poll(30)
            if message.error():
                partitions -= 1
            else:
                found.append(message)
        consumer.close()
        return found


class RealKafka(_Cluster):
    def __init__(self, url):
        self.url = url

    def create_topic(self, name, partitions=1):
        admin = AdminClient(self._settings())
        admin.create_topics([NewTopic(name, partitions)])[name].result(30)

    def start(self):
        return self

    def stop(self):
        pytest.skip("the broker that KAFKA_BOOTSTRAP names is not ours to stop")

    def close(self):
        pass


class MockKafka(_Cluster):
    """Stopping it closes its port and its connections; its topics and offsets stay."""

    def __init__(self):
        # The Python package loads the library, but does not wrap the mock's controls.
        path = next(part.path for part in psutil.Process().memory_maps() if "/librdkafka" in part.path)
        self._library = library = ctypes.CDLL(path)
        library.rd_kafka_conf_new.restype = library.rd_kafka_new.restype = ctypes.c_void_p
        library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
        library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        settings = ctypes.c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(settings, b"log_level", b"0", None, 0)
        self._handle = ctypes.c_void_p(library.rd_kafka_new(0, settings, None, 0))
        self._cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(self._handle, 1))
        self.url = self.control("cluster_bootstraps").decode()
        self.port = int(self.url.rpartition(":")[2])
        self.control("group_initial_rebalance_delay_ms", 0)

    def control(self, name, *arguments):
        return getattr(self._library, f"rd_kafka_mock_{name}")(self._cluster, *arguments)

    def create_topic(self, name, partitions=1):
        self.control("topic_create", name.encode(), partitions, 1)

    def count(self, topic):
        """The messages in partition 0: a ListOffsets, asked directly, whatever address the broker gives out."""
        header = struct.pack(">hhih", _LIST_OFFSETS, 1, 0, -1)
        with socket.create_connection(("127.0.0.1", self.port)) as broker:
            send_frame(
                broker, header + struct.pack(f">iih{len(topic)}siiq", -1, 1, len(topic), topic.encode(), 1, 0, -1)
            )
            return int.from_bytes(receive_frame(broker)[-8:])

    def refuse_next(self, request, *codes):
        self.control("push_request_errors_array", request, len(codes), (ctypes.c_int * len(codes))(*codes))

    def start(self):
        self.control("broker_set_up", 1)
        return self

    def stop(self):
        self.control("broker_set_down", 1)

    def freeze(self):
        self.control("broker_set_rtt", 1, 600_000)
        return lambda: (self.control("broker_set_rtt", 1, 0), self.stop(), self.start())

    def close(self):
        self.control("cluster_destroy")
        self._library.rd_kafka_destroy(self._handle)


class Gate(socketserver.ThreadingTCPServer):
    """A mock cluster whose one listener wants mutual TLS and a login. `logins` has (mechanism, first message)."""

    daemon_threads = True

    def __init__(self, pki):
        super().__init__(("127.0.0.1", 0), _Session)
        self.url, self.logins, self.cluster = f"127.0.0.1:{self.server_address[1]}", [], MockKafka()
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pki.ca)
        self.tls.load_cert_chain(pki.cert, pki.key)
        self.tls.verify_mode = ssl.CERT_REQUIRED
        self.cluster.control("broker_set_host_port", 1, b"127.0.0.1", self.server_address[1])
        # librdkafka logs in with every mechanism too, which checks the gate itself.
        self.cluster._settings = lambda **more: {
            "bootstrap.servers": self.url,
            "log_level": 0,
            "security.protocol": "SASL_SSL",
            "sasl.mechanism": self.mechanism,
            "sasl.username": USERNAME,
            "sasl.password": PASSWORD,
            "ssl.ca.location": str(pki.ca),
            "ssl.certificate.location": str(pki.cert),
            "ssl.key.location": str(pki.key),
            **more,
        }
        self.mechanism = "PLAIN"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
        self.cluster.close()


class _Session(socketserver.BaseRequestHandler):
    def handle(self):
        with (
            suppress(OSError, EOFError),
            self.server.tls.wrap_socket(self.request, server_side=True) as self.client,
            socket.create_connection(("127.0.0.1", self.server.cluster.port)) as self.broker,
        ):
            if self._log_in():
                while True:
                    request = receive_frame(self.client)
                    send_frame(self.client, self._ask_broker(request))

    def _ask_broker(self, request):
        send_frame(self.broker, request)
        reply = receive_frame(self.broker)
        kind, version = struct.unpack_from(">hh", request)
        if kind != _VERSIONS or reply[4:6] != b"\0\0":
            return reply
        added = [struct.pack(">hhh", _HANDSHAKE, 0, 1), struct.pack(">hhh", _AUTHENTICATE, 0, 0)]
        if version >= 3:
            return reply[:6] + bytes([reply[6] + 2]) + b"\0".join(added) + b"\0" + reply[7:]
        return reply[:6] + struct.pack(">i", int.from_bytes(reply[6:10]) + 2) + b"".join(added) + reply[10:]

    def _expect(self, wanted):
        while struct.unpack_from(">h", request := receive_frame(self.client))[0] == _VERSIONS:
            send_frame(self.client, self._ask_broker(request))
        kind, _, self._correlation, client_id = struct.unpack_from(">hh4sh", request)
        if kind != wanted:
            raise EOFError
        return request[10 + max(client_id, 0) :]

    def _answer(self, token=b"", error=0):
        send_frame(self.client, self._correlation + struct.pack(">hhi", error, -1, len(token)) + token)
        return not error

    def _log_in(self):
        mechanism = self._expect(_HANDSHAKE)[2:].decode()
        names = b"".join(struct.pack(">h", len(name)) + name.encode() for name in _MECHANISMS)
        send_frame(self.client, self._correlation + struct.pack(">hi", 0, len(_MECHANISMS)) + names)
        first = self._expect(_AUTHENTICATE)[4:].decode()
        self.server.logins.append((mechanism, first))
        if mechanism.startswith("SCRAM"):
            return self._scram(mechanism.removeprefix("SCRAM-").replace("-", "").lower(), first)
        right = mechanism == "OAUTHBEARER" or first.split("\0")[1:] == [USERNAME, PASSWORD]
        return self._answer(error=0 if right else _AUTHENTICATION_FAILED)

    def _scram(self, digest, first):
        bare, salt = first.split(",", 2)[2], os.urandom(16)
        given = dict(part.split("=", 1) for part in bare.split(","))
        challenge = f"r={given['r']}{os.urandom(8).hex()},s={base64.b64encode(salt).decode()},i=4096"
        self._answer(challenge.encode())
        final, _, proof = self._expect(_AUTHENTICATE)[4:].decode().rpartition(",p=")
        salted = hashlib.pbkdf2_hmac(digest, PASSWORD.encode(), salt, 4096)
        transcript, key = f"{bare},{challenge},{final}".encode(), hmac.digest(salted, b"Client Key", digest)
        signature = hmac.digest(hashlib.new(digest, key).digest(), transcript, digest)
        if (given["n"], base64.b64decode(proof)) != (
            USERNAME,
            bytes(a ^ b for a, b in zip(key, signature, strict=True)),
        ):
            return self._answer(error=_AUTHENTICATION_FAILED)
        verifier = hmac.digest(hmac.digest(salted, b"Server Key", digest), transcript, digest)
        return self._answer(b"v=" + base64.b64encode(verifier))


def send_frame(connection, frame):
    connection.sendall(len(frame).to_bytes(4) + frame)


def receive_frame(connection):
    def exactly(count):
        data = b""
        while len(data) < count:
            if not (part := connection.recv(count - len(data))):
                raise EOFError
            data += part
        return data

    return exactly(int.from_bytes(exactly(4)))
