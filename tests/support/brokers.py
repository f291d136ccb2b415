"""For each broker source: how to set it up on a real server, send it a message, and what should come of it."""

import asyncio
import json
import uuid
from contextlib import ExitStack, asynccontextmanager
from functools import cached_property
from types import MappingProxyType
from unittest.mock import ANY
from urllib.parse import quote

import aio_pika
import aiomqtt
import nats
import pytest
import redis

from tests.support import broker_servers
from tests.support.broker_tls import PASSWORD, USERNAME, WRONG_PASSWORD, Pki
from tests.support.kafka import kafka_cluster
from tests.support.servers import NatsServer
from tests.support.sources import Recorder
from tests.support.waiting import eventually
from tocsin.core.errors import TocsinError
from tocsin.core.spec import all_faults
from tocsin.sources.registry import Sources


def entry(kind, fields):
    """A source as it is read from a manifest."""
    sources = Sources.model_validate({kind: {"example": fields}})
    assert not [fault for fault in all_faults(sources) if not fault.warning]
    return next(sources.entries())[2]


class Servers(ExitStack):
    """Each server is started when it is first wanted."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.pki = folder, Pki(folder / "pki")

    def started(self, server):
        self.callback(getattr(server, "close", server.stop))
        return server.start()

    nats = cached_property(lambda self: self.started(NatsServer(self.folder / "nats")))
    kafka = cached_property(lambda self: self.started(kafka_cluster()))
    mqtt = cached_property(lambda self: self.started(broker_servers.Mosquitto(self.folder / "mqtt", self.pki)))
    amqp = cached_property(lambda self: self.started(broker_servers.RabbitMq(self.folder / "amqp", self.pki)))
    redis = cached_property(lambda self: self.started(broker_servers.Redis(self.folder / "redis", self.pki)))
    sqs = cached_property(lambda self: self.started(broker_servers.Moto(self.folder / "sqs")))
    grpc = cached_property(lambda self: self.started(broker_servers.EventingServer(self.pki)))


def module_servers():
    """A fixture, for `servers = module_servers()`."""

    @pytest.fixture(scope="module")
    def servers(tmp_path_factory):
        with Servers(tmp_path_factory.mktemp("brokers")) as started:
            yield started

    return servers


async def failure_of(source, secrets=None):
    """Why the source cannot start. It must not give a password away."""
    async with Recorder(secrets).running(source, wait=False) as bus:
        message = str((await eventually(lambda: bus.failures, "a failure"))[0])
    assert isinstance(bus.failures[0], TocsinError)
    assert not any(secret in message for secret in (PASSWORD, quote(PASSWORD, safe=""), WRONG_PASSWORD))
    return message


class Feed:
    """One test's own subject, topic or queue, called `name`."""

    # Whether the broker keeps a message until it is acknowledged, and whether it has the same ID when it comes again.
    keeps = has_ids = True
    # Whether a message is bytes, which jsonBody may read.
    has_body = True
    # Variables that its source needs.
    environment = MappingProxyType({})

    def __init__(self, servers):
        self.server, self.name = getattr(servers, self.server_name), f"t{uuid.uuid4().hex[:12]}"
        self.address = f"127.0.0.1:{getattr(self.server, 'port', '')}"

    def source(self, **changes):
        return entry(self.kind, {"jsonBody": True, **self.fields(), **changes})

    async def prepare(self):
        return self

    async def send_json(self, *values):
        await self.send(*(json.dumps(value).encode() for value in values))

    def bodies(self, recorder):
        return [data["body"] for data in recorder.data]

    async def settled(self):
        async def nothing_left():
            return not await self.unacknowledged()

        await eventually(nothing_left, "every message to be acknowledged")

    async def unacknowledged(self):
        """None if the broker does not tell; it then sends them again as soon as the source is back."""

    def has_saved_all(self, recorder):
        """For a source whose checkpoint stands in for acknowledgements."""
        return True


class NatsFeed(Feed):
    kind = server_name = "nats"
    keeps = has_ids = False

    def fields(self):
        return {"url": self.server.url, "subject": f"{self.name}.*"}

    @asynccontextmanager
    async def client(self):
        async with await nats.connect(self.server.url, allow_reconnect=False) as client:
            yield client

    async def send(self, *bodies, headers=None):
        async with self.client() as client:
            for body in bodies:
                await client.publish(f"{self.name}.a", body, headers=headers)

    def shape(self, body):
        return {"subject": f"{self.name}.a", "body": body}


class JetStreamFeed(NatsFeed):
    kind = "jetstream"
    keeps = has_ids = True

    def fields(self):
        return {**super().fields(), "stream": self.name}

    async def prepare(self, **config):
        async with self.client() as client:
            await client.jetstream().add_stream(name=self.name, subjects=[f"{self.name}.>"], **config)
        return self

    async def send(self, *bodies, headers=None, last="a"):
        async with self.client() as client:
            for body in bodies:
                await client.jetstream().publish(f"{self.name}.{last}", body, headers=headers)

    async def unacknowledged(self):
        async with self.client() as client:
            (consumer,) = await client.jetstream().consumers_info(self.name)
        return consumer.num_ack_pending + consumer.num_pending


class KafkaFeed(Feed):
    kind = server_name = "kafka"
    sent = 0

    def fields(self):
        return {"url": self.server.url, "topic": self.name, "consumerGroup": {"groupName": self.name}}

    async def prepare(self, partitions=1):
        self.server.create_topic(self.name, partitions)
        return self

    async def send(self, *bodies, **fields):
        self.sent += len(bodies)
        fields = {"key": "k", "headers": {"h": "v"}, "timestamp": 1767323045678, **fields}
        await asyncio.to_thread(self.server.produce, self.name, *bodies, **fields)

    def shape(self, body):
        timestamp = "2026-01-02 03:04:05.678 +0000 UTC"
        return {
            "topic": self.name,
            "key": "k",
            "partition": 0,
            "body": body,
            "timestamp": timestamp,
            "headers": {"h": "v"},
        }

    async def unacknowledged(self):
        return self.sent - await asyncio.to_thread(self.server.committed, self.name, self.name)


class KafkaPartitionFeed(KafkaFeed):
    def fields(self):
        return {"url": self.server.url, "topic": self.name, "partition": "0"}

    unacknowledged = Feed.unacknowledged

    def has_saved_all(self, recorder):
        return recorder.saved["offset"] == self.sent


class MqttFeed(Feed):
    kind = server_name = "mqtt"
    has_ids = False

    def fields(self):
        return {"url": f"tcp://{self.address}", "topic": f"{self.name}/+", "clientId": self.name}

    async def send(self, *bodies, last="a", qos=1, retain=False):
        async with aiomqtt.Client("127.0.0.1", self.server.port) as client:
            for body in bodies:
                await client.publish(f"{self.name}/{last}", body, qos, retain)

    def shape(self, body):
        return {"topic": f"{self.name}/a", "messageId": 1, "body": body}


class AmqpFeed(Feed):
    kind = server_name = "amqp"
    has_ids = False

    @property
    def url(self):
        return f"amqp://{USERNAME}:{quote(PASSWORD, safe='')}@{self.address}"

    def fields(self):
        exchange = {"exchangeName": self.name, "exchangeType": "topic", "routingKey": "orders.*"}
        queue = {"queueDeclare": {"name": self.name, "durable": True}, "consume": {"autoAck": True}}
        return {"url": self.url, **exchange, **queue}

    @asynccontextmanager
    async def channel(self):
        async with await aio_pika.connect(self.url) as connection:
            yield await connection.channel()

    async def send(self, *bodies, **properties):
        async with self.channel() as channel:
            exchange = await channel.get_exchange(self.name)
            for body in bodies:
                await exchange.publish(
                    aio_pika.Message(body, delivery_mode=2, message_id="m", **properties), "orders.a"
                )

    def shape(self, body):
        empty = dict.fromkeys(["contentType", "contentEncoding", "correlationId", "replyTo", "expiration"], "")
        sent = {"deliveryMode": 2, "priority": 0, "messageId": "m", "timestamp": "0001-01-01 00:00:00 +0000 UTC"}
        return {**empty, **sent, "type": "", "appId": "", "exchange": self.name, "routingKey": "orders.a", "body": body}


class RedisFeed(Feed):
    kind = server_name = "redis"
    keeps = has_ids = False

    def fields(self):
        return {"hostAddress": self.address, "channels": [self.name, "other"]}

    def client(self):
        return redis.Redis("127.0.0.1", self.server.port, protocol=2)

    async def send(self, *bodies):
        with self.client() as client:
            for body in bodies:
                client.publish(self.name, body)

    def shape(self, body):
        return {"channel": self.name, "pattern": "", "body": body}


class RedisStreamFeed(RedisFeed):
    kind = "redisStream"
    keeps = has_ids = True
    has_body = False

    def fields(self):
        return {"hostAddress": self.address, "streams": [self.name]}

    async def send(self, *bodies):
        with self.client() as client:
            return [client.xadd(self.name, {"json": body}).decode() for body in bodies]

    def bodies(self, recorder):
        return [json.loads(data["values"]["json"]) for data in recorder.data]

    def shape(self, body):
        return {"stream": self.name, "message_id": ANY, "values": {"json": json.dumps(body)}}

    async def unacknowledged(self):
        with self.client() as client:
            (group,) = client.xinfo_groups(self.name)
        return group["pending"] + group["lag"]


class SqsFeed(Feed):
    kind = server_name = "sqs"

    def fields(self):
        return {"region": "us-east-1", "endpoint": self.server.url, "queue": self.name, "waitTimeSeconds": 1}

    async def prepare(self, **attributes):
        self.url = self.server.create_queue(self.name, **attributes)
        return self

    async def send(self, *bodies, **fields):
        send = self.server.sqs.send_message
        return [send(QueueUrl=self.url, MessageBody=body.decode(), **fields)["MessageId"] for body in bodies]

    def shape(self, body):
        return {"messageId": ANY, "messageAttributes": None, "body": body}

    async def unacknowledged(self):
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        counts = self.server.sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=names)["Attributes"]
        return sum(map(int, counts.values()))


class GenericFeed(Feed):
    kind, server_name = "generic", "grpc"
    keeps = has_ids = False

    def fields(self):
        return {"url": self.address, "insecure": True, "config": self.name}

    async def send(self, *bodies):
        for body in bodies:
            self.server.feed(self.name).put(self.server.pair("example", body))

    def shape(self, body):
        return {"body": body}


FEEDS = {
    "nats": NatsFeed,
    "jetstream": JetStreamFeed,
    "kafka-group": KafkaFeed,
    "kafka-partition": KafkaPartitionFeed,
    "mqtt": MqttFeed,
    "amqp": AmqpFeed,
    "redis": RedisFeed,
    "redisStream": RedisStreamFeed,
    "sqs": SqsFeed,
    "generic": GenericFeed,
}
