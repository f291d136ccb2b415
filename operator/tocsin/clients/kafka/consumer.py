"""What the kafka source asks of aiokafka's consumer beyond messages, through its public interface alone."""

import asyncio
from contextlib import suppress
from typing import Any

from tocsin.clients.broker import HEARTBEAT
from tocsin.clients.kafka.connection import REQUEST_SECONDS
from tocsin.core.errors import TocsinError


async def watch_cluster(consumer: Any, partition: Any) -> None:
    """Raises once no broker answers. The consumer itself retries for ever, and in silence."""
    from aiokafka.errors import KafkaError

    while True:
        await asyncio.sleep(HEARTBEAT)
        with suppress(TimeoutError, KafkaError):
            async with asyncio.timeout(HEARTBEAT):
                await consumer.end_offsets([partition])
            continue
        # That partition may only lack a leader. Any broker can list the topics, but the list can be long.
        try:
            async with asyncio.timeout(2 * REQUEST_SECONDS):
                await consumer.topics()
        except KafkaError:
            raise TocsinError("no broker answers") from None


async def offset_range(consumer: Any, partition: Any) -> tuple[int, int]:
    """The oldest offset that is left, and the next that will be readable."""
    oldest, end = await consumer.beginning_offsets([partition]), await consumer.end_offsets([partition])
    return oldest[partition], end[partition]
