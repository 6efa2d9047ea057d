"""A transactional producer. One that has failed once is never started again.

A worker has one, and one transaction covers all its partitions. That costs the worker and the
broker far less than one each. But its id cannot fence a partition's last owner: `takeover` does.
"""

import asyncio
import socket
import uuid
import zlib
from contextlib import aclosing
from pathlib import Path

from aiokafka.errors import IllegalOperation, KafkaError

from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.internals import discard
from nextevent.runtime.kafka.client.sending import Offsets, Outbox, new_producer, send_all


def new_worker_id(prefix: str, folder: Path) -> str:
    """Its start is the same for every worker that uses this folder, as only one at a time can."""
    place = f"{socket.gethostname()}:{folder.resolve()}".encode(errors="replace")
    return f"{prefix}.worker-{zlib.crc32(place):08x}-{uuid.uuid4().hex[:12]}"


def are_of_one_worker(one_id: str, other_id: str) -> bool:
    return one_id.rpartition("-")[0] == other_id.rpartition("-")[0]


class Writer:
    def __init__(self, connection: Connection, transactional_id: str, timeout: float) -> None:
        """`timeout` is in seconds, for one transaction."""
        self.id = transactional_id
        self.timeout = timeout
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

    async def commit(self, outbox: Outbox) -> Offsets:
        """Send it all in one transaction.

        After KafkaError or TimeoutError, only the changelog knows whether it committed.
        """
        try:
            async with asyncio.timeout(self.timeout):
                await self._producer.begin_transaction()
                offsets = await send_all(self._producer, outbox)
                await self._producer.commit_transaction()
        # Once fenced, a producer answers each call as if the caller had misused it.
        except (IllegalOperation, AssertionError) as error:
            raise KafkaError("The transaction has failed.") from error
        return offsets

    async def aclose(self) -> None:
        """Without waiting for the broker."""
        await discard(self._producer)


async def fence(connection: Connection, transactional_id: str, timeout: float) -> None:
    async with aclosing(Writer(connection, transactional_id, timeout)) as writer:
        await writer.start()
