"""Service Bus and Event Hubs, faked at the wire from Microsoft's AMQP guide and the source of its SDKs.

Microsoft's own emulators are container images, which cannot run here.
"""

import base64
import hmac
import itertools
import re
import time
import uuid
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote_plus, urlsplit

from tests.support.cloud import amqp_server as amqp
from tests.support.cloud.amqp_codec import array, symbol, timestamp
from tests.support.cloud.amqp_server import AmqpServer, Refused

KEY_NAME, KEY, IDENTITY_TOKEN = "reader", "ZHVtbXkta2V5", "dummy-token"
# 2026-01-02T03:04:05.678Z
ENQUEUED = 1767323045678


@dataclass(eq=False)
class Stored:
    number: int
    sections: dict
    lock: uuid.UUID | None = None
    locked_until: float = 0
    # The connection, channel and number of its last delivery.
    delivery: tuple = ()
    deliveries: int = 0

    def annotated(self, **more):
        found = {"sequence-number": self.number, "enqueued-time": timestamp(ENQUEUED), **more}
        return {amqp.ANNOTATIONS: {symbol(f"x-opt-{name}"): value for name, value in found.items()}} | self.sections


def sections(body, properties=None):
    """Its message ID is "m". A body that is not bytes goes as an AMQP value."""
    found = {amqp.PROPERTIES: ["m", *[None] * 12]}
    found |= {amqp.APPLICATION_PROPERTIES: properties} if properties else {}
    return found | {amqp.DATA if isinstance(body, bytes) else amqp.VALUE: body}


class AzureMessaging(AmqpServer):
    """`queues` and `dead` hold messages by entity, `hubs` by hub and partition, and `sent` what senders sent."""

    lock_seconds = 60

    def __init__(self, tls=None):
        super().__init__(tls)
        self.queues, self.dead, self.hubs, self.sent, self.refusal = {}, {}, {}, [], None
        self._numbers, self._next_in_partition = itertools.count(1), {}

    def connection_string(self, port=None, key=KEY):
        login = f"SharedAccessKeyName={KEY_NAME};SharedAccessKey={key}"
        return f"Endpoint=sb://127.0.0.1:{port or self.port};{login};UseDevelopmentEmulator=true"

    def enqueue(self, queue, message):
        with self.lock:
            self.queues[queue].append(Stored(next(self._numbers), message))
            self.pump()

    def append(self, hub, partition, message):
        with self.lock:
            number = self._next_in_partition.get((hub, partition), 0)
            self._next_in_partition[hub, partition] = number + 1
            self.hubs[hub].setdefault(partition, []).append(Stored(number, message))
            self.pump()

    def attached(self, link):
        entity = link.state["entity"] = urlsplit(link.address).path.strip("/")
        if entity not in self.queues and entity.split("/")[0] not in self.hubs:
            raise Refused("amqp:not-found")
        for selector in link.filters.values():
            link.state["after"] = int(re.search(r"> '(-?\d+)'", str(selector.value))[1])

    def received(self, link, message):
        if self.refusal:
            raise Refused("amqp:unauthorized-access", self.refusal)
        if len(message[amqp.DATA]) > amqp.LARGEST_MESSAGE:
            raise Refused("amqp:link:message-size-exceeded", "The message is too large")
        self.sent.append((link.state["entity"], message))

    def pump(self):
        for link in self.links():
            if link.sends and "after" in link.state:
                hub, *_, partition = link.state["entity"].split("/")
                for event in [one for one in self.hubs[hub][partition] if one.number > link.state["after"]]:
                    if link.credit > 0:
                        link.state["after"] = event.number
                        link.deliver(event.annotated(offset=str(event.number), **{"partition-key": "k"}))
            elif link.sends and "entity" in link.state:
                for message in self.queues[link.state["entity"]]:
                    if link.credit > 0 and (
                        message.locked_until < time.time() or message.delivery[0] not in self.peers
                    ):
                        self._lend(link, message)

    def _lend(self, link, message):
        message.lock, message.deliveries = uuid.uuid4(), message.deliveries + 1
        annotated = message.annotated(**{"locked-until": self._lock(message)})
        message.delivery = link.peer, link.channel, link.deliver(annotated, message.lock.bytes_le, settled=False)

    def _lock(self, message):
        message.locked_until = time.time() + self.lock_seconds
        return timestamp(int(message.locked_until * 1000))

    def settled(self, peer, channel, number, outcome):
        for name, queue in self.queues.items():
            for message in [one for one in queue if one.delivery == (peer, channel, number)]:
                message.locked_until = 0
                if outcome in (amqp.ACCEPTED, amqp.REJECTED):
                    queue.remove(message)
                if outcome == amqp.REJECTED:
                    self.dead.setdefault(name, []).append(message)

    def requested(self, asked, value):
        operation = asked["operation"]
        if operation == "put-token":
            return 202 if _is_valid(value.decode() if isinstance(value, bytes) else value) else 401, None
        if operation == "com.microsoft:renew-lock":
            locked = [one for queue in self.queues.values() for one in queue if one.lock in value["lock-tokens"]]
            return (200, {"expirations": array(map(self._lock, locked))}) if locked else (410, None)
        if operation == "com.microsoft:peek-message":
            return 204, None
        if (hub := asked["name"]) not in self.hubs:
            return 404, None
        if "partition" not in asked:
            return 200, {"name": hub, "created_at": timestamp(ENQUEUED), "partition_ids": array(self.hubs[hub])}
        events = self.hubs[hub][partition := asked["partition"]]
        last = self._next_in_partition.get((hub, partition), 0) - 1
        return 200, {
            "name": hub,
            "partition": partition,
            "begin_sequence_number": events[0].number if events else last,
            "last_enqueued_sequence_number": last,
            "last_enqueued_offset": str(last),
            "is_partition_empty": not events,
            "last_enqueued_time_utc": timestamp(ENQUEUED),
        }


def _is_valid(token):
    if token == IDENTITY_TOKEN:
        return True
    given = dict(parse_qsl(token.removeprefix("SharedAccessSignature ")))
    signature = hmac.digest(KEY.encode(), f"{quote_plus(given['sr'])}\n{given['se']}".encode(), "sha256")
    return (given["skn"], given["sig"]) == (KEY_NAME, base64.b64encode(signature).decode())
