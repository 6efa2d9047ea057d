"""The topics of one pipeline: their names, their creation and their removal."""

import asyncio
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import msgspec
from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.partitioner import murmur2

from nextevent.errors import BrokerError, StateError
from nextevent.runtime.kafka.connection import (
    admin_client,
)
from nextevent.runtime.kafka.manifest import agree
from nextevent.settings import Settings
from nextevent.state.codec import FORMAT

_DEFAULT_PARTITIONS = 4
_LARGE = {"max.message.bytes": str(64 * 2**20)}
# Segments roll daily, because the one being written is never compacted.
_COMPACTED = _LARGE | {
    "cleanup.policy": "compact",
    "segment.bytes": str(128 * 2**20),
    "max.compaction.lag.ms": "86400000",
    "delete.retention.ms": "86400000",
}


class Names(NamedTuple):
    events: tuple[str, ...]
    recommendations: str
    accuracy: str
    totals: str
    rejected: str
    flags: str
    catalogue: str
    learned: str
    handovers: str
    rows: str
    status: str
    forwarded: str
    changelog: str
    manifest: str

    @classmethod
    def of(cls, settings: Settings) -> "Names":
        events = tuple(dict.fromkeys(settings.kafka.events_topic)) or (
            f"{settings.kafka.prefix}.events",
        )
        others = [
            getattr(settings.kafka, f"{role}_topic", None) or f"{settings.kafka.prefix}.{role}"
            for role in cls._fields[1:]
        ]
        if len({*events, *others}) < len(events) + len(others):
            raise BrokerError("Two kinds of record would share a topic. Give each its own name.")
        return cls(events, *others)

    @property
    def inputs(self) -> tuple[str, ...]:
        """What a worker consumes. Partition n of each belongs with partition n of the changelog."""
        return (*self.events, self.forwarded, self.learned, self.handovers)

    @property
    def derived(self) -> tuple[str, ...]:
        """What workers write."""
        return tuple(topic for topic in self[1:] if topic != self.catalogue)


class Layout(NamedTuple):
    names: Names
    partitions: int
    partitions_of: dict[str, int]
    tombstone_retention_ms: int


class _Manifest(msgspec.Struct):
    format: int
    partitions: int = 0


@lru_cache(maxsize=2**15)
def home_partition(subject: str, partitions: int) -> int:
    """Where Java's and aiokafka's producers send a record with this key."""
    return int(murmur2(subject.encode()) & 0x7FFFFFFF) % partitions


async def prepare(settings: Settings) -> Layout:
    """Create what is missing, and refuse a layout that would scatter the subjects."""
    names = Names.of(settings)
    wanted = {*names.events, names.catalogue, *names.derived}
    async with admin_client(settings) as admin:
        counts = await partition_counts(admin, wanted)
        aligned = [
            topic for topic in (names.changelog, names.rows, *names.inputs) if topic in counts
        ]
        partitions = settings.kafka.partitions or (
            counts[aligned[0]] if aligned else _DEFAULT_PARTITIONS
        )
        _check_counts(names, counts, partitions)
        if missing := wanted - counts.keys():
            await _create(admin, settings, names, missing, partitions)
            counts = await _await_topics(admin, wanted, present=True)
            _check_counts(names, counts, partitions)
        retention = await _tombstone_retention(admin, names.changelog)
    manifest = await agree(settings, names.manifest, b"manifest", _Manifest(FORMAT, partitions))
    if manifest.format > FORMAT:
        raise StateError(
            f"{names.changelog} holds state of format {manifest.format}, and this release reads "
            f"up to format {FORMAT}. Upgrade nextevent."
        )
    if manifest.partitions != partitions:
        raise _scattered(names.changelog, partitions, manifest.partitions)
    return Layout(names, partitions, counts, retention)


async def delete(settings: Settings, topics: Iterable[str]) -> list[str]:
    """Delete those of the topics that exist, and return them. No worker may be running."""
    async with admin_client(settings) as admin:
        (described,) = await admin.describe_consumer_groups([settings.kafka.prefix])
        if members := described.groups[0][5]:
            raise BrokerError(
                f"Workers of {settings.kafka.prefix!r} are running ({len(members)}). Stop them first."
            )
        existing = await partition_counts(admin, set(topics))
        if existing:
            response = await admin.delete_topics(list(existing))
            _check_answers(
                response.topic_error_codes, "delete", errors.UnknownTopicOrPartitionError
            )
            await _await_topics(admin, set(existing), present=False)
    return sorted(existing)


def _scattered(topic: str, has: int, wanted: int) -> BrokerError:
    return BrokerError(
        f"{topic} has {has} partitions where {wanted} are expected, and another count would "
        "scatter subjects from their state. Keep the count, or start again under a new --prefix."
    )


def _check_counts(names: Names, counts: dict[str, int], partitions: int) -> None:
    for topic in (names.changelog, names.rows, *names.inputs):
        if counts.get(topic, partitions) != partitions:
            raise _scattered(topic, counts[topic], partitions)


async def partition_counts(admin: AIOKafkaAdminClient, topics: set[str]) -> dict[str, int]:
    # Asking by name could make the broker create the topic, with its own defaults.
    return {
        found["topic"]: len(found["partitions"])
        for found in await admin.describe_topics()
        if found["topic"] in topics and found["partitions"]
    }


async def _await_topics(
    admin: AIOKafkaAdminClient, topics: set[str], *, present: bool
) -> dict[str, int]:
    for _ in range(300):
        counts = await partition_counts(admin, topics)
        if len(counts) == (len(topics) if present else 0):
            return counts
        await asyncio.sleep(0.1)
    raise BrokerError(f"The broker is slow to change {min(topics)} and others. Try again.")


async def _create(
    admin: AIOKafkaAdminClient, settings: Settings, names: Names, topics: set[str], partitions: int
) -> None:
    replicas = settings.kafka.replication or min(
        3, len((await admin.describe_cluster())["brokers"])
    )
    configs = {
        names.changelog: _COMPACTED,
        names.totals: _COMPACTED,
        names.rows: _COMPACTED,
        # Rewritten twice a second, and read whole by each worker that starts.
        names.status: _COMPACTED | {"segment.bytes": str(2**22)},
        names.catalogue: _COMPACTED,
        names.manifest: {"retention.ms": "-1"},
    }
    new = [
        NewTopic(
            topic,
            1 if topic in (names.manifest, names.catalogue) else partitions,
            replicas,
            topic_configs=configs.get(topic, _LARGE)
            | {"min.insync.replicas": str(max(1, replicas - 1))},
        )
        for topic in sorted(topics)
    ]
    response = await admin.create_topics(new)
    _check_answers(response.topic_errors, "create", errors.TopicAlreadyExistsError)


def _check_answers(answers: list[tuple[str, int]], verb: str, harmless: type) -> None:
    for topic, code, *_ in answers:
        if (error := errors.for_code(code)) not in (errors.NoError, harmless):
            raise BrokerError(
                f"The broker would not {verb} {topic} ({error.__name__}). "
                "Check this client's permissions, and --replication."
            )


async def _tombstone_retention(admin: AIOKafkaAdminClient, changelog: str) -> int:
    resource = ConfigResource(ConfigResourceType.TOPIC, changelog)
    (response,) = await admin.describe_configs([resource])
    config = {name: value for name, value, *_ in response.resources[0][4]}
    if (policy := config.get("cleanup.policy", "compact")) != "compact":
        raise BrokerError(
            f"{changelog} has cleanup.policy={policy}, which would lose state. Set it to compact."
        )
    return int(config.get("delete.retention.ms", _COMPACTED["delete.retention.ms"]))
