"""Every use of a private name of aiokafka or Faust.

Both libraries are pinned exactly. tests/runtime/kafka/test_internals.py fails when an upgrade moves
a name used here, and when any other module reads or overrides a private name of a library.
"""

import asyncio
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, conn
from aiokafka.consumer import fetcher
from aiokafka.errors import IllegalOperation, KafkaError, SaslAuthenticationFailed
from aiokafka.producer import sender
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.structs import OffsetAndMetadata

from nextevent.runtime.kafka.client.odd_batches import UNREADABLE, Batches

if TYPE_CHECKING:
    import faust

Headers = list[tuple[str, bytes]]
Message = tuple[bytes | None, bytes | None]
"""A key and a value, to be sent. A value of None is a tombstone."""


class Record(Protocol):
    """A fetched record. Its timestamp is in milliseconds since 1970, if it has one."""

    offset: int
    timestamp: int | None
    key: bytes | None
    value: bytes | None
    headers: Headers


class Progress(NamedTuple):
    """How far a consumer has read one partition."""

    position: int
    """Where the next fetch starts."""
    end: int
    """Where the committed records ended at the last fetch."""


class _Fetched:
    """aiokafka's `MemoryRecords`, as far as the fetcher asks of it. `Batches` reads its bytes."""

    def __init__(self, data: bytes) -> None:
        batches = MemoryRecords(data)
        self.data = data
        self.has_next = batches.has_next
        self.size_in_bytes = batches.size_in_bytes


class _RawRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self) -> Iterator[Record]:
        fetched = self._records.data
        try:
            self._records: Any = Batches(self._tp, fetched)
            yield from super()._unpack_records()
        except UNREADABLE:
            # aiokafka passes over the records before `next_fetch_offset`, so none comes twice.
            self._records = Batches(self._tp, fetched, is_odd=True)
            self._records.skip_to(self.next_fetch_offset)
            yield from super()._unpack_records()

    def __iter__(self) -> Iterator[Record]:
        records: Iterator[Record] = self._records_iterator
        return records

    def _consumer_record(self, _: object, record: Record) -> Record:
        # The decoded record has all that is needed. Copying it costs as much as scoring it.
        return record

    def _contains_abort_marker(self, batch: object) -> bool:
        # Compaction leaves empty control batches, at which aiokafka stops for good.
        with suppress(KafkaError):
            return bool(super()._contains_abort_marker(batch))
        return False


def read_raw_records() -> None:
    """Make this process's consumers return `Record`s, and read past odd or compacted batches."""
    fetcher.MemoryRecords = _Fetched
    fetcher.PartitionRecords = _RawRecords


class _TokenAuthenticator(conn.OAuthAuthenticator):  # type: ignore[misc]
    """A broker refuses a token with a challenge (RFC 7628), which aiokafka takes for a welcome."""

    def __init__(self, *, sasl_oauth_token_provider: Any) -> None:
        super().__init__(sasl_oauth_token_provider=sasl_oauth_token_provider)
        self._provider = sasl_oauth_token_provider

    async def step(self, payload: bytes | None) -> Any:
        # A welcome is empty, or on MSK some JSON with no status.
        if payload and b'"status"' in payload:
            self._provider.note_refusal()
            raise SaslAuthenticationFailed(payload[:200].decode(errors="replace"))
        return await super().step(payload)


def notice_refused_tokens() -> None:
    """Make this process's connections fail when their token is refused, and tell its provider."""
    conn.OAuthAuthenticator = _TokenAuthenticator


_close_politely = conn.AIOKafkaConnection.close


def _close_at_once(connection: Any, reason: Any = None, exc: Any = None) -> Any:
    writer = connection._writer
    is_open = writer is not None and not writer.is_closing()
    closed = _close_politely(connection, reason, exc)
    if is_open:
        writer.transport.abort()
    return closed


def close_connections_at_once() -> None:
    """Make this process's connections close without waiting for the broker to end TLS.

    With a fetch in flight, or a broker that is away, that wait lasts 30 seconds. Cutting it short
    loses nothing: closing fails every request that has not been answered.
    """
    conn.AIOKafkaConnection.close = _close_at_once


def shorten_transaction_backoff() -> None:
    """A transaction that begins while the last is finishing must retry. That takes under 20 ms."""
    sender.BACKOFF_OVERRIDE = 0.004


def record_batches(
    producer: AIOKafkaProducer,
    messages: Sequence[Message],
    time: int,
    headers: Sequence[Headers] | None = None,
) -> Iterator[Any]:
    """The messages in as few batches as hold them. One larger than a batch gets its own."""
    batch = producer.create_batch()
    size = 0
    append = batch._builder.append
    no_headers: Headers = []
    for index, (key, value) in enumerate(messages):
        own = headers[index] if headers else no_headers
        # The builder answers None when the batch is full.
        if append(size, time, key, value, own) is None:
            batch._relative_offset = size
            yield batch
            batch = producer.create_batch()
            size = 0
            append = batch._builder.append
            append(size, time, key, value, own)
        size += 1
    if size:
        batch._relative_offset = size
        yield batch


async def discard(producer: AIOKafkaProducer) -> None:
    """Stop without flushing. `stop` alone would wait for ever on a broker that is gone."""
    task = producer._sender.sender_task
    while task is not None and not task.done():
        task.cancel()
        await asyncio.wait([task], timeout=0.05)
    producer._closed = True
    await producer.client.close()


@contextmanager
def reporting_failure(producer: AIOKafkaProducer) -> Iterator[None]:
    """Once fenced, a producer answers each call as if the caller had misused it."""
    try:
        yield
    except (IllegalOperation, AssertionError) as error:
        if producer._txn_manager.state.name.endswith("_ERROR"):
            raise KafkaError("The transaction has failed.") from error
        raise


def request_rejoin(consumer: AIOKafkaConsumer) -> None:
    """Start a rebalance, without waiting for it. Call this in the consumer's own thread."""
    consumer._coordinator.request_rejoin()


async def commit_offsets(consumer: AIOKafkaConsumer, positions: Mapping[Any, int]) -> None:
    """Unlike `commit`, this takes partitions that the group has assigned to another member."""
    if assignment := consumer._subscription.subscription.assignment:
        offsets = {
            source: OffsetAndMetadata(position, "") for source, position in positions.items()
        }
        await consumer._coordinator.commit_offsets(assignment, offsets)


def is_in_group(consumer: AIOKafkaConsumer) -> bool:
    """Whether the consumer knows its coordinator, and has no rebalance to join."""
    coordinator = consumer._coordinator
    return (
        coordinator.coordinator_id is not None
        and not coordinator._rejoin_needed_fut.done()
        and not coordinator._coordination_task.done()
    )


def progress_of(consumer: AIOKafkaConsumer, partition: object) -> Progress | None:
    """None until the partition has been assigned and fetched. Asks nothing of the broker."""
    subscription = consumer._subscription.subscription
    state = subscription.assignment and subscription.assignment.state_value(partition)
    if not state or not state.has_valid_position or state.lso is None:
        return None
    return Progress(state.position, state.lso)


@contextmanager
def _without_faust_variables() -> Iterator[None]:
    """Faust reads these as it is imported. They are meant for the user's own Faust apps."""
    names = [name for name in os.environ if name.startswith(("FAUST_", "F_"))]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)


def new_faust_app(
    group_id: str, new_consumer: Callable[[object], AIOKafkaConsumer], **options: Any
) -> "faust.App":
    """A Faust app that starts its consumer and nothing else: no producer, agents or tables.

    Faust calls `new_consumer` in the consumer's own thread, with its partition assignor. No
    environment variable reaches it.
    """
    # Faust is slow to import and only workers need it, so its subclasses are defined in here.
    with _without_faust_variables():
        import faust
        from faust.app.base import BootStrategy
        from faust.transport.drivers import aiokafka as driver

    faust_log = logging.getLogger("faust")

    class _ConsumerThread(driver.AIOKafkaConsumerThread):
        logger = faust_log

        def _create_worker_consumer(self, transport: object) -> AIOKafkaConsumer:
            return new_consumer(self.app.assignor)

    class _Consumer(driver.Consumer):
        logger = faust_log

        def _new_consumer_thread(self) -> _ConsumerThread:
            return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

        def verify_event_path(self, now: float, tp: object) -> None:
            """Faust would report every partition as stuck, since no agent sees its records."""

    class _Transport(driver.Transport):
        Consumer = _Consumer

    class _ConsumerOnly(BootStrategy):
        def server(self) -> Iterable[Any]:
            return [self.app.consumer]

    class _App(faust.App):
        BootStrategy = _ConsumerOnly
        logger = faust_log

        def _new_transport(self) -> _Transport:
            return _Transport(self.conf.broker_consumer, self)

        def _init_fixups(self) -> list[Any]:
            """Faust would set up Django wherever DJANGO_SETTINGS_MODULE is set."""
            return []

        def _create_directories(self) -> None:
            """There are no Faust tables to keep."""

        async def _wait_for_table_recovery_completed(self) -> bool:
            return False

    # Otherwise APP_VERSION, BROKER_URL, TIMEZONE and the like would override the options.
    return _App(group_id, env={}, **options)


def raise_if_crashed(app: "faust.App") -> None:
    """Faust notes why it crashed, and raises that to nobody."""
    if app._crash_reason:
        raise app._crash_reason


def consumer_loop(app: "faust.App") -> asyncio.AbstractEventLoop:
    """The event loop of the thread in which the app's consumer lives."""
    loop: asyncio.AbstractEventLoop = _consumer_thread(app).thread_loop
    return loop


def consumer_of(app: "faust.App") -> AIOKafkaConsumer:
    """Call its methods only in `consumer_loop`. Raises if the app has not started."""
    return _consumer_thread(app)._ensure_consumer()


def _consumer_thread(app: Any) -> Any:
    return app.consumer._thread
