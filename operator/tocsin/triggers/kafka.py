"""The `kafka` trigger."""

import random
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any, Literal

from pydantic import Field

from tocsin.clients.kafka.avro import SchemaRegistry, load_avro
from tocsin.clients.kafka.connection import KafkaCluster, load_kafka
from tocsin.core.spec import Fault
from tocsin.net.auth import SecureHeader
from tocsin.triggers.framework.base import Attempt, PayloadAction, TriggerContext

# Larger than any broker's usual limit, so that it is the topic's own that decides.
_LARGEST_MESSAGE = 64 * 2**20


def _partition_for(key: bytes | None, partitions: list[int], available: list[int]) -> int:
    """FNV-1a, as in Argo's client, so that a key stays on its partition, and in order, through a migration."""
    if key is None:
        return random.choice(available or partitions)
    digest = 0x811C9DC5
    for byte in key:
        digest = (digest ^ byte) * 0x01000193 % 2**32
    return min(digest, 2**32 - digest) % len(partitions)


class KafkaTrigger(PayloadAction, KafkaCluster):
    """Sends one message, and waits for the broker's acknowledgement. The firing's ID goes in Idempotency-Key."""

    sender_fields = ("url", "tls", "sasl", "required_acks", "compress", "flush_frequency")

    partitioning_key: str | None = Field(None, description="The message's key. One key always goes to one partition.")
    partition: int = Field(0, description="Has no effect, as in Argo Events: use partitioningKey.")
    headers: dict[str, str] = Field({}, description="Fixed headers.")
    secure_headers: list[SecureHeader] = Field([], description="Headers from Secrets or ConfigMaps.")
    required_acks: Literal[-1, 0, 1] = Field(0, description="1: the leader's word is enough. 0 or -1: all in sync.")
    compress: bool = Field(False, description="Compress with Snappy.")
    flush_frequency: int = Field(0, ge=0, le=10_000, description="Milliseconds to wait for messages to send together.")
    schema_registry: SchemaRegistry | None = Field(None, description="Send the payload as Avro.")

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.partition:
            yield Fault(("partition",), "has no effect: partitioningKey decides the partition", warning=True)

    def unready(self) -> Iterator[Fault]:
        yield from self.topic_faults()
        if self.schema_registry and not self.schema_registry.schema_id:
            yield Fault(("schemaRegistry", "schemaId"), "give the ID of the schema to write with")

    def load_client(self) -> None:
        load_kafka()
        if self.schema_registry:
            load_avro()

    @asynccontextmanager
    async def open_sender(self, context: TriggerContext) -> AsyncIterator[Any]:
        from aiokafka import AIOKafkaProducer

        options = {
            "acks": self.required_acks or "all",
            "compression_type": "snappy" if self.compress else None,
            "linger_ms": self.flush_frequency,
            "partitioner": _partition_for,
            "max_request_size": _LARGEST_MESSAGE,
        }
        with self.explained():
            async with self.started(AIOKafkaProducer, context.secrets, **options) as producer:
                yield producer

    async def send(self, sender: Any, attempt: Attempt) -> None:
        key = self.partitioning_key.encode() if self.partitioning_key else None
        with self.explained():
            value, headers = await self._value(attempt), self._headers(attempt)
            # After a failure, a producer that knows only brokers that are gone would never go back to `url`.
            attempt.sender_broke = True
            await sender.send_and_wait(self.topic, value, key, headers=headers)
            attempt.sender_broke = False

    async def _value(self, attempt: Attempt) -> bytes:
        if not (registry := self.schema_registry):
            return attempt.body
        async with attempt.client((registry,), lambda: registry.opened(attempt.secrets)) as avro:
            return await avro.encode(attempt.payload.document if attempt.payload else {})

    def _headers(self, attempt: Attempt) -> list[tuple[str, bytes]]:
        headers = {"Idempotency-Key": attempt.firing.id}
        if traceparent := attempt.traceparent:
            headers["traceparent"] = traceparent
        headers |= self.headers | {header.name: header.read(attempt.secrets) for header in self.secure_headers}
        return [(name, value.encode()) for name, value in headers.items()]
