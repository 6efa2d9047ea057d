"""The topics of one pipeline: their names, their creation and their removal.

The inputs, the changelog and the top rows are co-partitioned: partition n of each belongs to one
worker. Their partition count never changes, because it decides where a subject's state is.
"""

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
from nextevent.runtime.kafka.connection import Connection, admin_client
from nextevent.runtime.kafka.manifest import agree
from nextevent.settings import KafkaSettings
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


class TopicNames(NamedTuple):
    """The topic of each role. The default is PREFIX.ROLE, so no field may be renamed."""

    events: tuple[str, ...]
    recommendations: str
    accuracy: str
    totals: str
    rejected: str
    flags: str
    catalogue: str
    learned: str
    """Count updates, on their way to the partitions that count their items."""
    handovers: str
    """The state of merged subjects, on its way to the subjects that they join."""
    rows: str
    """The population's top rows, which every worker reads whole."""
    status: str
    forwarded: str
    """Events that arrived outside their subject's home partition."""
    changelog: str
    manifest: str

    @classmethod
    def of(cls, kafka: KafkaSettings) -> "TopicNames":
        """Raises BrokerError if two roles are given the same topic."""
        events = tuple(dict.fromkeys(kafka.events_topic)) or (f"{kafka.prefix}.events",)
        others = [
            getattr(kafka, f"{role}_topic", None) or f"{kafka.prefix}.{role}"
            for role in cls._fields
            if role != "events"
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
        by_role = self._asdict()
        return tuple(by_role[role] for role in by_role if role not in ("events", "catalogue"))


class Topology(NamedTuple):
    """A pipeline's topics as the broker has them. `partitions` counts the co-partitioned ones."""

    names: TopicNames
    partitions: int
    partitions_of: dict[str, int]
    """By topic. An output topic may have any number."""
    tombstone_retention_ms: int


class _Manifest(msgspec.Struct):
    format: int
    partitions: int = 0


@lru_cache(maxsize=2**15)
def home_partition(subject: str, partitions: int) -> int:
    """Where Java's and aiokafka's producers send a record with this key."""
    return int(murmur2(subject.encode()) & 0x7FFFFFFF) % partitions


async def prepare(connection: Connection) -> Topology:
    """Create the topics that are missing, and wait until the broker shows them.

    Raises BrokerError if the broker refuses or a partition count is wrong, and StateError if the
    state is of a newer format.
    """
    names = TopicNames.of(connection.kafka)
    wanted = {*names.events, names.catalogue, *names.derived}
    async with admin_client(connection) as admin:
        counts = await partition_counts(admin, wanted)
        aligned = [
            topic for topic in (names.changelog, names.rows, *names.inputs) if topic in counts
        ]
        partitions = connection.kafka.partitions or (
            counts[aligned[0]] if aligned else _DEFAULT_PARTITIONS
        )
        _check_counts(names, counts, partitions)
        if missing := wanted - counts.keys():
            await _create(admin, connection.kafka.replication, names, missing, partitions)
            counts = await _await_topics(admin, wanted, present=True)
            _check_counts(names, counts, partitions)
        retention = await _tombstone_retention(admin, names.changelog)
    manifest = await agree(connection, names.manifest, b"manifest", _Manifest(FORMAT, partitions))
    if manifest.format > FORMAT:
        raise StateError(
            f"{names.changelog} holds state of format {manifest.format}, and this release reads "
            f"up to format {FORMAT}. Upgrade nextevent."
        )
    if manifest.partitions != partitions:
        raise _wrong_partition_count(names.changelog, partitions, manifest.partitions)
    return Topology(names, partitions, counts, retention)


async def delete(connection: Connection, topics: Iterable[str]) -> list[str]:
    """Delete those of the topics that exist, wait until they are gone, and return them.

    Raises BrokerError while a worker is running.
    """
    async with admin_client(connection) as admin:
        (described,) = await admin.describe_consumer_groups([connection.kafka.prefix])
        (group,) = described.to_object()["groups"]
        if members := group["members"]:
            raise BrokerError(
                f"Workers of {connection.kafka.prefix!r} are running ({len(members)}). "
                "Stop them first."
            )
        existing = await partition_counts(admin, set(topics))
        if existing:
            response = await admin.delete_topics(list(existing))
            _check_answers(
                response.topic_error_codes, "delete", errors.UnknownTopicOrPartitionError
            )
            await _await_topics(admin, set(existing), present=False)
    return sorted(existing)


def _wrong_partition_count(topic: str, has: int, wanted: int) -> BrokerError:
    return BrokerError(
        f"{topic} has {has} partitions where {wanted} are expected, and another count would "
        "scatter subjects from their state. Keep the count, or start again under a new --prefix."
    )


def _check_counts(names: TopicNames, counts: dict[str, int], partitions: int) -> None:
    for topic in (names.changelog, names.rows, *names.inputs):
        if counts.get(topic, partitions) != partitions:
            raise _wrong_partition_count(topic, counts[topic], partitions)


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
    admin: AIOKafkaAdminClient,
    replication: int | None,
    names: TopicNames,
    topics: set[str],
    partitions: int,
) -> None:
    replicas = replication or min(3, len((await admin.describe_cluster())["brokers"]))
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
    (described,) = response.to_object()["resources"]
    config = {each["config_names"]: each["config_value"] for each in described["config_entries"]}
    if (policy := config.get("cleanup.policy", "compact")) != "compact":
        raise BrokerError(
            f"{changelog} has cleanup.policy={policy}, which would lose state. Set it to compact."
        )
    return int(config.get("delete.retention.ms", _COMPACTED["delete.retention.ms"]))
