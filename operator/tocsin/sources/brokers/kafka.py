"""The `kafka` source: a topic read through a consumer group, or one partition of it."""

import asyncio
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from tocsin.clients.aws import load_aws
from tocsin.clients.broker import HEARTBEAT, farewell, until_one_ends
from tocsin.clients.kafka.avro import AvroCodec, AvroMismatch, SchemaRegistry
from tocsin.clients.kafka.connection import REQUEST_SECONDS, KafkaCluster, load_kafka
from tocsin.clients.kafka.consumer import offset_range, watch_cluster
from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, Spec, Unsupported
from tocsin.core.times import MILLISECOND
from tocsin.sources.base import SourceContext, UnsavedCheckpoint, go_time
from tocsin.sources.relay import BackoffSource, BadMessage, Message, patiently, relay

_BATCH = 500
_FETCH_BYTES = 8 * 2**20
# In milliseconds, up to the year 9999. A producer may write any number, such as one in nanoseconds.
_TIMESTAMPS = range(253_402_300_800_000)
_CONSUMER_OPTIONS: dict[str, Any] = {
    "enable_auto_commit": False,
    # The client would otherwise choose a new place by itself, and tell nobody what it had passed over.
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "fetch_max_bytes": _FETCH_BYTES,
    # How soon a partition that is added is noticed.
    "metadata_max_age_ms": HEARTBEAT * 1000,
}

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
    spread: bool = Field(False, description="Every replica joins consumerGroup, and reads its share of the partitions.")

    @property
    def runs_singly(self) -> bool:
        return not self.spread

    def faults(self) -> Iterator[Fault]:
        yield from self.topic_faults()
        if self.partition is None and not self.consumer_group:
            yield Fault((), "give consumerGroup, or partition")
        elif self.partition is not None and self.consumer_group:
            yield Fault(("partition",), "has no effect: consumerGroup reads every partition", warning=True)
        if self.spread and not self.consumer_group:
            yield Fault(("spread",), "needs consumerGroup, which shares out the partitions")
        if self.schema_registry and not self.json_body:
            yield Fault(("schemaRegistry",), "has no effect unless jsonBody is set", warning=True)
        if self.aws_msk_iam_auth and self.sasl:
            yield Fault(("sasl",), "has no effect, since awsMskIamAuth is set", warning=True)

    def load_client(self) -> None:
        load_kafka()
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
        from aiokafka import AIOKafkaConsumer, TopicPartition

        if self.spread:
            context = replace(context, checkpoint=UnsavedCheckpoint())
        options = _CONSUMER_OPTIONS | (self.consumer_group.options() if self.consumer_group else {})
        with self.explained():
            partitions = await self._partitions(context.secrets)
            async with AsyncExitStack() as stack:
                consumer = await stack.enter_async_context(self.started(AIOKafkaConsumer, context.secrets, **options))
                avro = None
                if self.schema_registry and self.json_body:
                    avro = await stack.enter_async_context(self.schema_registry.opened(context.secrets))
                reader = (_GroupReader if self.consumer_group else _PartitionReader)(self, context, consumer, avro)
                try:
                    await until_one_ends(
                        reader.read(partitions), watch_cluster(consumer, TopicPartition(self.topic, 0))
                    )
                finally:
                    if reader.unsaved:
                        await farewell(reader.save_offsets(reader.unsaved))

    async def _partitions(self, secrets: Secrets) -> set[int]:
        from aiokafka import AIOKafkaConsumer

        # A consumer that is made with a topic waits for it as it starts, and says why if it cannot have it.
        async with self.started(partial(AIOKafkaConsumer, self.topic), secrets) as asking:
            return set(asking.partitions_for_topic(self.topic))


class _Reader(ABC):
    def __init__(self, source: KafkaSource, context: SourceContext, consumer: Any, avro: AvroCodec | None) -> None:
        self.source, self.context, self.consumer, self._avro = source, context, consumer, avro
        # By partition number, the offset after the last message that is stored, in a batch that is under way.
        self.unsaved: dict[int, int] = {}
        self.first_broker = source.url.split(",")[0].strip()
        first_name = context.identity.home.path.partition("/")[2]
        self._id_prefix = f"{first_name}:{context.event_name}:{self.first_broker}:{source.topic}"

    @abstractmethod
    async def take_position(self, partitions: set[int]) -> None:
        """Start where the last run stopped, given the topic's partitions."""

    @abstractmethod
    async def save_position(self) -> None:
        """Called only when the bus has everything that the consumer has handed out."""

    @abstractmethod
    async def save_offsets(self, offsets: dict[int, int]) -> None:
        """Keep the progress of a batch that is cut short."""

    @abstractmethod
    async def begin(self, partition: Any) -> None:
        """Give a place to a partition that has none."""

    async def save_checkpoint(self, position: Json) -> None:
        if position != self.context.checkpoint.load():
            await patiently(self.context, partial(self.context.checkpoint.save, position))

    async def read(self, partitions: set[int]) -> None:
        await self.take_position(partitions)
        # Saved at once, or a restart before the first message would start at the newest again and miss some.
        await self.save_position()
        self.context.ready()
        saved = time.monotonic()
        while True:
            batches = await self._fetch()
            async with asyncio.TaskGroup() as storing:
                for records in batches:
                    storing.create_task(self._store(records))
            if batches or time.monotonic() - saved > HEARTBEAT:
                await self.save_position()
                self.unsaved.clear()
                saved = time.monotonic()

    async def _fetch(self) -> list[list[Any]]:
        limit = self.source.limit_events_per_second
        batches = await self._poll(timeout_ms=1000, max_records=min(limit or _BATCH, _BATCH))
        if limit and batches:
            # A second's worth from each partition, or the first would use up the turn of all.
            for partition in self.consumer.assignment() - batches.keys():
                if partition in self.consumer.assignment():
                    batches |= await self._poll(partition, max_records=min(limit, _BATCH))
        return list(batches.values())

    async def _poll(self, *partitions: Any, **options: int) -> dict[Any, list[Any]]:
        from aiokafka.errors import IllegalStateError, NoOffsetForPartitionError, OffsetOutOfRangeError

        # A partition that a rebalance takes away meanwhile is for its next owner to place.
        with suppress(IllegalStateError):
            try:
                return dict(await self.consumer.getmany(*partitions, **options))
            except NoOffsetForPartitionError as unplaced:
                await self.begin(unplaced.args[0])
            except OffsetOutOfRangeError as gone:
                for partition, offset in gone.args[0].items():
                    await self._cross_gap(partition, offset)
        return {}

    async def _cross_gap(self, partition: Any, offset: int) -> None:
        oldest, end = await offset_range(self.consumer, partition)
        where = f"of partition {partition.partition}"
        if offset < oldest:
            self.consumer.seek(partition, oldest)
            lost = f"offsets {offset} to {oldest - 1} {where} were deleted before they were read"
            self.context.dropped("gap", lost, oldest - offset)
        else:
            # A topic that is made again starts at 0. Any other has lost its newest messages, and we read the rest.
            self.consumer.seek(partition, again := end if oldest else 0)
            self.context.dropped("gap", f"offset {offset} {where} no longer exists, so reading goes on from {again}")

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
    """The group keeps the offsets. The checkpoint has a copy, for a partition whose offset the group lacks."""

    async def take_position(self, partitions: set[int]) -> None:
        from aiokafka import TopicPartition

        assert self.source.consumer_group
        topic, group = self.source.topic, self.source.consumer_group
        self._place = {"broker": self.first_broker, "topic": topic, "group": group.group_name}
        self._offsets: dict[str, int] = {}
        self._copied = 0.0
        saved = self.context.checkpoint.load() or {}
        everyone = [TopicPartition(topic, number) for number in sorted(partitions)]
        if saved.items() >= self._place.items():
            self._offsets = dict(saved["offsets"])
        elif not group.oldest and await self._is_new(everyone):
            ends = await self.consumer.end_offsets(everyone)
            self._offsets = {str(partition.partition): end for partition, end in ends.items()}
            if self.source.spread:
                await self._found_group(ends)
        await self._copy_offsets()
        self.consumer.subscribe([topic])
        # Waits to join the group, or raises its refusal. There is no such partition, so no message is taken.
        await self.consumer.getmany(TopicPartition(topic, -1))

    async def _found_group(self, ends: dict[Any, int]) -> None:
        """With no checkpoint, only the group can keep the start. It refuses this once another replica has joined."""
        from aiokafka import AIOKafkaConsumer
        from aiokafka.errors import CommitFailedError

        assert self.source.consumer_group
        options = _CONSUMER_OPTIONS | self.source.consumer_group.options()
        async with self.source.started(AIOKafkaConsumer, self.context.secrets, **options) as founder:
            founder.assign(list(ends))
            with suppress(CommitFailedError):
                async with asyncio.timeout(2 * REQUEST_SECONDS):
                    await founder.commit(ends)

    async def _is_new(self, partitions: list[Any]) -> bool:
        for partition in partitions:
            if await self.consumer.committed(partition) is not None:
                return False
        return True

    async def begin(self, partition: Any) -> None:
        """One that we have never heard of was added since the first start, so all of it is new."""
        offset = self._offsets.get(str(partition.partition))
        if offset is None:
            offset = (await self.consumer.beginning_offsets([partition]))[partition]
        self.consumer.seek(partition, offset)
        await self._commit({partition: offset})

    async def save_position(self) -> None:
        await self._commit()
        self._offsets |= {str(number): offset for number, offset in self.unsaved.items()}
        if time.monotonic() > self._copied + HEARTBEAT:
            await self._copy_offsets()

    async def _copy_offsets(self) -> None:
        await self.save_checkpoint({**self._place, "offsets": dict(self._offsets)})
        self._copied = time.monotonic()

    async def _commit(self, offsets: dict[Any, int] | None = None) -> None:
        from aiokafka.errors import CommitFailedError, IllegalStateError

        # After a rebalance the partition's next owner reads the same messages, whose IDs make them duplicates.
        with suppress(CommitFailedError, IllegalStateError):
            async with asyncio.timeout(2 * REQUEST_SECONDS):
                await self.consumer.commit(offsets)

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
        await self.begin(self._partition)

    async def begin(self, partition: Any) -> None:
        saved = self.context.checkpoint.load() or {}
        if saved.items() >= self._place.items():
            self.consumer.seek(partition, saved["offset"])
        else:
            self.consumer.seek(partition, (await self.consumer.end_offsets([partition]))[partition])

    async def save_position(self) -> None:
        await self.save_offsets({self._partition.partition: await self.consumer.position(self._partition)})

    async def save_offsets(self, offsets: dict[int, int]) -> None:
        await self.save_checkpoint({**self._place, "offset": offsets[self._partition.partition]})


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")
