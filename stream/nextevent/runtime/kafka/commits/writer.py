"""A worker's one transactional producer, and how it gets the sole right to write a partition.

One transaction covers all of a worker's partitions, which costs the worker and the broker far less
than one each. So a transactional id belongs to a worker, and cannot itself fence a partition's last
owner. A *claim* does, in these steps:

1. Start a producer with the partition's own id. That fences any earlier claim still under way.
2. Read the changelog. Its last checkpoint names the writer, unless the partition was released.
3. Fence that writer, which also settles its open transaction, and read the rest.
4. Commit a checkpoint that names the new writer, under the partition's id.

If a later claim has begun, step 4 fails. If step 4 succeeds, any later claim finds the new writer
and fences it. A writer that has failed once is never started again.
"""

import asyncio
import socket
import uuid
import zlib
from collections.abc import Sequence
from pathlib import Path

from nextevent.runtime.kafka.client import internals
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.outbox import OutgoingRecords, new_producer, send_all


def partition_id(prefix: str, number: int) -> str:
    return f"{prefix}.partition-{number}"


def worker_stem(prefix: str, state: Path) -> str:
    """Starts every id of the worker that uses this folder. Only one at a time can."""
    place = f"{socket.gethostname()}:{state.resolve()}".encode(errors="replace")
    return f"{prefix}.worker-{zlib.crc32(place):08x}-"


def new_worker_id(stem: str) -> str:
    return stem + uuid.uuid4().hex[:12]


class Writer:
    def __init__(self, connection: Connection, transactional_id: str, timeout: float) -> None:
        """`timeout` is in seconds, for one transaction."""
        self.id = transactional_id
        self._timeout = timeout
        self._is_started = False
        self._producer = new_producer(
            connection,
            transactional_id=transactional_id,
            transaction_timeout_ms=int(3000 * timeout),
        )

    async def start(self) -> None:
        """Fences whoever else has this id, and waits until its last transaction is settled."""
        if not self._is_started:
            await self._producer.start()
            self._is_started = True

    async def commit(self, outgoing: Sequence[OutgoingRecords]) -> list[int]:
        """Send it all in one transaction. Returns the offset of each entry's last record.

        After KafkaError or TimeoutError, only the changelog knows whether it committed.
        """
        async with asyncio.timeout(self._timeout):
            with internals.reporting_failure(self._producer):
                offsets = await self._send(outgoing)
                await self._end()
        return offsets

    async def close(self) -> None:
        """Without waiting for the broker."""
        await internals.discard(self._producer)

    async def _send(self, outgoing: Sequence[OutgoingRecords]) -> list[int]:
        await self._producer.begin_transaction()
        return await send_all(self._producer, outgoing)

    async def _end(self) -> None:
        await self._producer.commit_transaction()


async def fence(connection: Connection, transactional_id: str, timeout: float) -> None:
    writer = Writer(connection, transactional_id, timeout)
    try:
        await writer.start()
    finally:
        await writer.close()
