"""The `kafka` source: a topic read through a consumer group, or one partition of it."""

import asyncio
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from tocsin.clients.aws import load_aws
from tocsin.clients.broker import HEARTBEAT, TIMEOUT, farewell, until_one_ends
from tocsin.clients.kafka.avro import AvroCodec, AvroMismatch, SchemaRegistry, load_avro
from tocsin.clients.kafka.connection import REQUEST_SECONDS, KafkaCluster, load_kafka
from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, Spec, Unsupported
from tocsin.core.times import MILLISECOND
from tocsin.sources.base import SourceContext, go_time
from tocsin.sources.relay import BackoffSource, BadMessage, Message, patiently, relay

_BATCH = 500
_FETCH_BYTES = 8 * 2**20
# In milliseconds, up to the year 9999. A producer may write any number, such as one in nanoseconds.
_TIMESTAMPS = range(253_402_300_800_000)

_Partition = Annotated[
    Annotated[int, Field(ge=0, lt=2**31)] | None,
    BeforeValidator(lambda value: None if value == "" else value),
    WithJsonSchema({"x-kubernetes-int-or-string": True}),
]


class ConsumerGroup(Spec):
    """A consumer group. Its offsets are committed once the bus has the messages before them."""

    group_name: str = Field(min_length=1, description="The group's name.")
    oldest: bool = Field(False, description="A new group starts at the oldest message, not after the newest.")
    rebalance_strategy: Annotated[
        Literal["range", "roundrobin", "sticky"],
        BeforeValidator(lambda value: str(value).lower() or "range", json_schema_input_type=str),
    ] = Field("range", description="How members share the partitions: range, roundrobin or sticky.")

    def options(self) -> dict[str, Any]:
        from aiokafka.coordinator.assignors.range import RangePartitionAssignor
        from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
        from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

        # The sticky one remembers its partitions in its class, so each consumer needs a class of its own.
        sticky = type("Sticky", (StickyPartitionAssignor,), {})
        assignors = {"range": RangePartitionAssignor, "roundrobin": RoundRobinPartitionAssignor, "sticky": sticky}
        return {
            "group_id": self.group_name,
            "auto_offset_reset": "earliest" if self.oldest else "latest",
            "partition_assignment_strategy": [assignors[self.rebalance_strategy]],
        }


class MskIam(Spec):
    """Log in to Amazon MSK as the pod's IAM identity, over TLS."""

    region: str = Field(pattern=r"^[-a-z0-9]+$", description="The cluster's AWS region.")


class KafkaSource(BackoffSource, KafkaCluster):
    """Messages of a Kafka topic, in each partition's order. None is missed while the source is away."""

    consumer_group: ConsumerGroup | None = Field(None, description="Read the whole topic through this group.")
    partition: _Partition = Field(
        None, description="Without a group: the one partition to read, from the first start on."
    )
    limit_events_per_second: int = Field(0, ge=0, description="The most to read from each partition. 0 is no limit.")
    schema_registry: SchemaRegistry | None = Field(None, description="With jsonBody, bodies are Avro and become JSON.")
    aws_msk_iam_auth: MskIam | None = Field(None, description="Log in with IAM, in place of sasl.")
    config: Unsupported = Field(None, description="Not supported: these are settings of Argo's Go client.")

    def faults(self) -> Iterator[Fault]:
        yield from self.topic_faults()
        if self.partition is None and not self.consumer_group:
            yield Fault((), "give consumerGroup, or partition")
        elif self.partition is not None and self.consumer_group:
            yield Fault(("partition",), "has no effect: consumerGroup reads every partition", warning=True)
        if self.schema_registry and not self.json_body:
            yield Fault(("schemaRegistry",), "has no effect unless jsonBody is set", warning=True)
        if self.aws_msk_iam_auth and self.sasl:
            yield Fault(("sasl",), "has no effect, since awsMskIamAuth is set", warning=True)

    def load_client(self) -> None:
        load_kafka()
        if self.schema_registry:
            load_avro()
        if self.aws_msk_iam_auth:
            load_aws()

    def security(self, secrets: Secrets) -> dict[str, Any]:
        if not self.aws_msk_iam_auth:
            return super().security(secrets)
        from tocsin.clients.kafka.msk import MskTokens

        return {
            "security_protocol": "SASL_SSL",
            "ssl_context": self.tls.context(secrets) if self.tls else ssl.create_default_context(),
            "sasl_mechanism": "OAUTHBEARER",
            "sasl_oauth_token_provider": MskTokens(self.aws_msk_iam_auth.region),
        }

    async def listen(self, context: SourceContext) -> None:
        from aiokafka import AIOKafkaConsumer

        # If the saved offset has been deleted, the oldest that is left loses least.
        options = self.consumer_group.options() if self.consumer_group else {"auto_offset_reset": "earliest"}
        options |= {"enable_auto_commit": False, "fetch_max_bytes": _FETCH_BYTES}
        with self.explained():
            async with AsyncExitStack() as stack:
                consumer = await stack.enter_async_context(self.started(AIOKafkaConsumer, context.secrets, **options))
                avro = None
                if self.schema_registry and self.json_body:
                    avro = await stack.enter_async_context(self.schema_registry.opened(context.secrets))
                reader = (_GroupReader if self.consumer_group else _PartitionReader)(self, context, consumer, avro)
                try:
                    await until_one_ends(reader.read(), reader.watch())
                finally:
                    if reader.unsaved:
                        await farewell(reader.save_offsets(reader.unsaved))


class _Reader(ABC):
    def __init__(self, source: KafkaSource, context: SourceContext, consumer: Any, avro: AvroCodec | None) -> None:
        self.source, self.context, self.consumer, self._avro = source, context, consumer, avro
        # By partition number, the offset after the last message that is stored, in a batch that is under way.
        self.unsaved: dict[int, int] = {}
        self.first_broker = source.url.split(",")[0].strip()
        self._id_prefix = f"{context.identity.name}:{context.event_name}:{self.first_broker}:{source.topic}"

    @abstractmethod
    async def take_position(self, partitions: set[int]) -> None:
        """Start where the last run stopped, given the topic's partitions."""

    @abstractmethod
    async def save_position(self) -> None:
        """Called only when the bus has everything that the consumer has handed out."""

    @abstractmethod
    async def save_offsets(self, offsets: dict[int, int]) -> None:
        """Keep the progress of a batch that is cut short."""

    async def read(self) -> None:
        # The consumer has no public way to wait for one topic, nor to ask whether the cluster is there.
        await self.take_position(await self.consumer._client._wait_on_metadata(self.source.topic))
        # Saved at once, or a restart before the first message would start at the newest again and miss some.
        await self.save_position()
        self.context.ready()
        saved = time.monotonic()
        while True:
            batches = await self._fetch()
            async with asyncio.TaskGroup() as partitions:
                for records in batches:
                    partitions.create_task(self._store(records))
            if batches or time.monotonic() - saved > HEARTBEAT:
                await self.save_position()
                self.unsaved.clear()
                saved = time.monotonic()

    async def skip_deleted(self, offsets: dict[Any, int]) -> None:
        """Given where partitions had stopped. The client would pass over what is gone, and in a group all the rest."""
        for partition, oldest in (await self.consumer.beginning_offsets(list(offsets))).items():
            if offsets[partition] < oldest:
                lost = f"offsets {offsets[partition]} to {oldest - 1} of partition {partition.partition}"
                self.context.dropped("gap", f"{lost} were deleted before they were read")
                self.consumer.seek(partition, oldest)

    async def watch(self) -> None:
        """The consumer itself retries for ever and in silence."""
        while True:
            await asyncio.sleep(HEARTBEAT)
            async with asyncio.timeout(3 * REQUEST_SECONDS):
                if not await self.consumer._client.force_metadata_update():
                    raise TocsinError("no broker answers")

    async def _fetch(self) -> list[list[Any]]:
        limit = self.source.limit_events_per_second
        batches = await self.consumer.getmany(timeout_ms=1000, max_records=min(limit or _BATCH, _BATCH))
        if limit and batches:
            # A second's worth from each partition, or the first would use up the turn of all.
            for partition in self.consumer.assignment() - batches.keys():
                if partition in self.consumer.assignment():
                    batches |= await self.consumer.getmany(partition, max_records=min(limit, _BATCH))
        return list(batches.values())

    async def _store(self, records: list[Any]) -> None:
        limit = self.source.limit_events_per_second
        for record in records:
            started = time.monotonic()
            await relay(self.context, await self._message(record))
            self.unsaved[record.partition] = record.offset + 1
            if limit:
                await asyncio.sleep(started + 1 / limit - time.monotonic())

    async def _message(self, record: Any) -> Message:
        headers = {name: _text(value) for name, value in record.headers}
        stamped = record.timestamp or 0
        decoded = mismatch = None
        if self._avro and record.value is not None:
            try:
                decoded = await self._avro.decode(record.value)
            except AvroMismatch as error:
                mismatch = BadMessage(str(error))

        def read() -> Json:
            if mismatch:
                raise mismatch
            data = {
                "topic": record.topic,
                "key": _text(record.key),
                "partition": record.partition,
                "body": decoded if self._avro or record.value is None else self.source.body(record.value),
                "timestamp": go_time(stamped * MILLISECOND if stamped in _TIMESTAMPS else 0),
                "headers": headers,
            }
            return self.source.with_metadata(data)

        return Message(read, f"{self._id_prefix}:{record.partition}:{record.offset}", headers.get("traceparent", ""))


class _GroupReader(_Reader):
    async def take_position(self, partitions: set[int]) -> None:
        from aiokafka import ConsumerRebalanceListener

        assigned = asyncio.Event()

        class Listener(ConsumerRebalanceListener):  # type: ignore[misc]
            def on_partitions_revoked(self, revoked: object) -> None:
                pass

            def on_partitions_assigned(self, _: object) -> None:
                assigned.set()

        self.consumer.subscribe([self.source.topic], listener=Listener())
        while not assigned.is_set():
            # The client would raise a refusal to join only when asked for messages.
            self.consumer._coordinator.check_errors()
            await asyncio.sleep(0.05)
        # A partition with no leader must not hold up the others.
        with suppress(TimeoutError):
            async with asyncio.timeout(TIMEOUT):
                for partition in self.consumer.assignment():
                    await self.consumer.position(partition)
                committed = {one: await self.consumer.committed(one) for one in self.consumer.assignment()}
                if known := {one: offset for one, offset in committed.items() if offset is not None}:
                    await self.skip_deleted(known)

    async def save_position(self) -> None:
        from aiokafka.errors import CommitFailedError, IllegalStateError

        # After a rebalance the partition's next owner reads the same messages, whose IDs make them duplicates.
        with suppress(CommitFailedError, IllegalStateError):
            async with asyncio.timeout(2 * REQUEST_SECONDS):
                await self.consumer.commit()

    async def save_offsets(self, offsets: dict[int, int]) -> None:
        ours = self.consumer.assignment()
        await self.consumer.commit({one: offsets[one.partition] for one in ours if one.partition in offsets})


class _PartitionReader(_Reader):
    """With no group to keep the offset, the source's checkpoint does."""

    async def take_position(self, partitions: set[int]) -> None:
        from aiokafka import TopicPartition

        if self.source.partition not in partitions:
            raise TocsinError(f"there is no partition {self.source.partition}: the last is {max(partitions)}")
        self._partition = TopicPartition(self.source.topic, self.source.partition)
        self._place = {"broker": self.first_broker, **self._partition._asdict()}
        self.consumer.assign([self._partition])
        saved = self.context.checkpoint.load() or {}
        if saved.items() >= self._place.items():
            self.consumer.seek(self._partition, saved["offset"])
            await self.skip_deleted({self._partition: saved["offset"]})
        else:
            self.consumer.seek(self._partition, (await self.consumer.end_offsets([self._partition]))[self._partition])

    async def save_position(self) -> None:
        await self.save_offsets({self._partition.partition: await self.consumer.position(self._partition)})

    async def save_offsets(self, offsets: dict[int, int]) -> None:
        checkpoint = self.context.checkpoint
        position = {**self._place, "offset": offsets[self._partition.partition]}
        if position != checkpoint.load():
            await patiently(self.context, partial(checkpoint.save, position))


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")
