"""The cloud providers' queues and streams, as rows of the brokers' contract suite."""

from unittest.mock import ANY

from azure.storage.queue import QueueClient

from tests.support.brokers import Feed
from tests.support.cloud.azure import AzureMessaging, sections
from tests.support.cloud.pubsub import PubSub
from tests.support.cloud.servers import Azurite
from tests.support.sources import SERVER_SECRETS, secret


class CloudFeed(Feed):
    """Its failures name the queue, since the address may be in a Secret."""

    def __init__(self, servers):
        if not hasattr(servers, self.server_name):
            setattr(servers, self.server_name, servers.started(self.make_server(servers.folder / self.server_name)))
        super().__init__(servers)
        self.address = self.name
        if text := getattr(self.server, "connection_string", None):
            SERVER_SECRETS[f"s/{self.name}"] = text() if callable(text) else text


class AzureQueueFeed(CloudFeed):
    kind, server_name, make_server = "azureQueueStorage", "azurite", Azurite

    def fields(self):
        return {"queueName": self.name, "connectionString": secret(self.name), "waitTimeInSeconds": 1}

    def client(self):
        return QueueClient.from_connection_string(self.server.connection_string, self.name)

    async def prepare(self):
        with self.client() as client:
            client.create_queue()
        return self

    async def send(self, *bodies):
        with self.client() as client:
            return [client.send_message(body.decode()).id for body in bodies]

    def shape(self, body):
        return {"messageID": ANY, "insertionTime": ANY, "body": body}

    async def unacknowledged(self):
        with self.client() as client:
            return client.get_queue_properties().approximate_message_count


class ServiceBusFeed(CloudFeed):
    kind, server_name = "azureServiceBus", "azure"

    def make_server(self, _):
        return AzureMessaging()

    def fields(self):
        return {"queueName": self.name, "connectionString": secret(self.name)}

    async def prepare(self):
        self.server.queues[self.name] = []
        return self

    async def send(self, *bodies, properties=None):
        for body in bodies:
            self.server.enqueue(self.name, sections(body, properties))

    def shape(self, body):
        unset = dict.fromkeys(["applicationProperties", "contentType", "correlationID", "replyTo", "subject"])
        return unset | {
            "body": body,
            "messageID": "m",
            "sequenceNumber": ANY,
            "enqueuedTime": "2026-01-02T03:04:05.678Z",
        }

    async def unacknowledged(self):
        return len(self.server.queues[self.name])


class EventHubFeed(ServiceBusFeed):
    kind = "azureEventsHub"
    unacknowledged = Feed.unacknowledged

    def fields(self):
        return {"hubName": self.name, "connectionString": secret(self.name)}

    async def prepare(self):
        self.server.hubs[self.name] = {"0": []}
        return self

    async def send(self, *bodies, partition="0"):
        for body in bodies:
            self.server.append(self.name, partition, sections(body))

    def shape(self, body):
        return {"id": "m", "partitionKey": "k", "body": body}

    def has_saved_all(self, recorder):
        return recorder.saved["places"]["0"] == self.server.hubs[self.name]["0"][-1].number


class PubSubFeed(CloudFeed):
    kind, server_name = "pubSub", "pubsub"

    def __init__(self, servers):
        super().__init__(servers)
        self.topic, self.subscription = (f"projects/p/{kind}/{self.name}" for kind in ("topics", "subscriptions"))
        self.environment = {"PUBSUB_EMULATOR_HOST": f"127.0.0.1:{self.server.port}"}

    def make_server(self, _):
        return PubSub()

    def fields(self):
        return {"projectID": "p", "subscriptionID": self.name}

    async def prepare(self):
        self.server.subscribe(self.subscription, self.topic)
        return self

    async def send(self, *bodies, **attributes):
        return [self.server.publish(self.topic, body, **attributes) for body in bodies]

    def shape(self, body):
        return {"id": ANY, "body": body, "attributes": None, "publishTime": "2026-01-02 03:04:05.678 +0000 UTC"}

    async def unacknowledged(self):
        return len(self.server.held[self.subscription])


CLOUD_FEEDS = {feed.kind: feed for feed in (AzureQueueFeed, ServiceBusFeed, EventHubFeed, PubSubFeed)}
