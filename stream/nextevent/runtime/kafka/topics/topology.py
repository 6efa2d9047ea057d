"""The topics of one pipeline: their names, their creation and their removal.

The internal topics are co-partitioned: partition n of each belongs to one worker. Their count is
the manifest's, and decides where a subject's state is, so only a backup and a restore can change
it. The input and output topics may have any count.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from nextevent.errors import BrokerError, StateError
from nextevent.runtime.kafka.client.connection import Connection, admin_client
from nextevent.runtime.kafka.topics.configs import (
    DAY_MS,
    Config,
    Fault,
    config_faults,
    kept_for,
    partition_faults,
    plan_for,
    warn,
)
from nextevent.runtime.kafka.topics.creation import answers_in, check_answers, create_topics
from nextevent.runtime.kafka.topics.manifest import LAYOUT_KEY, Layout, Manifest, created_records
from nextevent.settings import KafkaSettings
from nextevent.state.codec import FORMAT

_DEFAULT_PARTITIONS = 4


class TopicNames(NamedTuple):
    """The topic of each role. The default is PREFIX.ROLE, so no field may be renamed."""

    events: tuple[str, ...]
    recommendations: str
    accuracy: str
    totals: str
    rejected: str
    flags: str
    assessments: str
    """Lists as FHIR RiskAssessments. It exists only under `--risk-assessments`."""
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
    carried: str
    """What outlives `reset`. It exists only after one."""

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

    @classmethod
    def default(cls, prefix: str) -> "TopicNames":
        return cls.of(KafkaSettings(prefix=prefix))

    def role_of(self, topic: str) -> str:
        return "events" if topic in self.events else self._fields[self.index(topic)]

    @property
    def between_partitions(self) -> tuple[str, ...]:
        return self.forwarded, self.learned, self.handovers

    @property
    def inputs(self) -> tuple[str, ...]:
        """What a worker consumes."""
        return (*self.events, *self.between_partitions)

    @property
    def co_partitioned(self) -> tuple[str, ...]:
        return self.changelog, self.rows, *self.between_partitions

    @property
    def internal(self) -> tuple[str, ...]:
        return (*self.co_partitioned, self.status, self.manifest)

    @property
    def outputs(self) -> tuple[str, ...]:
        """Those of every pipeline."""
        return self.recommendations, self.accuracy, self.totals, self.rejected, self.flags

    @property
    def all(self) -> tuple[str, ...]:
        """Those that a running pipeline needs."""
        return (*self.events, self.catalogue, *self.outputs, *self.internal)


class Topology(NamedTuple):
    """A pipeline's topics as the broker has them. `partitions` counts the co-partitioned ones."""

    names: TopicNames
    partitions: int
    partitions_of: dict[str, int]
    """By topic. A worker keeps those of the inputs up to date."""
    tombstone_retention_ms: int


async def prepare(
    connection: Connection,
    notes: Mapping[bytes, object] | None = None,
    with_assessments: bool = False,
) -> tuple[Topology, Manifest]:
    """Create the topics that are missing, and wait until the broker shows them.

    `notes` go into the manifest. Raises BrokerError if the broker refuses or a topic is unfit,
    and StateError if the state is of a newer format.
    """
    names = TopicNames.of(connection.kafka)
    wanted = {*names.all, names.assessments} if with_assessments else set(names.all)
    created: set[str] = set()
    async with admin_client(connection) as admin:
        counts = await partition_counts(admin, wanted)
        known = [counts[t] for t in (*names.co_partitioned, *names.events) if t in counts]
        partitions = connection.kafka.partitions or next(iter(known), _DEFAULT_PARTITIONS)
        _check_counts(names, counts, partitions)
        # Before anything is created, so that a refusal leaves nothing behind.
        configs = await topic_configs(admin, counts)
        _check_topics(names, counts, configs)
        if missing := wanted - counts.keys():
            new = {topic: plan_for(names.role_of(topic), partitions) for topic in missing}
            created = await create_topics(admin, connection.kafka.replication, new)
            counts = await _await_topics(admin, wanted, present=True)
            _check_counts(names, counts, partitions)
            configs |= await topic_configs(admin, missing)
            _check_topics(names, {topic: counts[topic] for topic in missing}, configs)
    retention = int(configs.get(names.changelog, {}).get("delete.retention.ms", DAY_MS))
    manifest = Manifest(connection, names.manifest)
    await manifest.read()
    proposal = Layout(FORMAT, partitions)
    await manifest.propose({LAYOUT_KEY: proposal, **(notes or {}), **created_records(created)})
    layout = _readable(manifest, names) or proposal
    if layout.partitions != partitions:
        raise _wrong_partition_count(names.changelog, partitions, layout.partitions)
    return Topology(names, partitions, counts, retention), manifest


async def existing_manifest(connection: Connection, names: TopicNames) -> Manifest | None:
    """Creates nothing."""
    async with admin_client(connection) as admin:
        if not await partition_counts(admin, {names.manifest}):
            return None
    manifest = Manifest(connection, names.manifest)
    await manifest.read()
    return manifest if _readable(manifest, names) else None


async def create_carried(connection: Connection, topic: str, lifetime_ms: int | None) -> None:
    """Unless it exists. With no lifetime, it keeps its records for good."""
    async with admin_client(connection) as admin:
        if not await partition_counts(admin, {topic}):
            await create_topics(admin, connection.kafka.replication, {topic: kept_for(lifetime_ms)})
            await _await_topics(admin, {topic}, present=True)


async def delete_topics(admin: AIOKafkaAdminClient, topics: list[str]) -> None:
    """Waits until they are gone."""
    if topics:
        response = await admin.delete_topics(topics)
        check_answers(
            answers_in(response.topic_error_codes), "delete", errors.UnknownTopicOrPartitionError
        )
        await _await_topics(admin, set(topics), present=False)


def _readable(manifest: Manifest, names: TopicNames) -> Layout | None:
    layout = manifest.get(LAYOUT_KEY, Layout)
    if layout and layout.format > FORMAT:
        raise StateError(
            f"{names.changelog} holds state of format {layout.format}, and this release reads "
            f"up to format {FORMAT}. Upgrade nextevent."
        )
    return layout


def _wrong_partition_count(topic: str, has: int, wanted: int) -> BrokerError:
    return BrokerError(
        f"{topic} has {has} partitions where {wanted} are expected, and another count would "
        "scatter subjects from their state. Keep the count, or change it with `nextevent backup` "
        "and `nextevent restore --partitions`."
    )


def _check_counts(names: TopicNames, counts: dict[str, int], partitions: int) -> None:
    for topic in names.co_partitioned:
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


async def topic_configs(admin: AIOKafkaAdminClient, topics: Iterable[str]) -> dict[str, Config]:
    """A topic that this client may not describe has an empty one."""
    resources = [ConfigResource(ConfigResourceType.TOPIC, topic) for topic in topics]
    return {
        described["resource_name"]: {
            each["config_names"]: each["config_value"]
            for each in described["config_entries"]
            if each["config_value"] is not None
        }
        for response in await admin.describe_configs(resources)
        for described in response.to_object()["resources"]
    }


def _check_topics(
    names: TopicNames, counts: Mapping[str, int], configs: Mapping[str, Config]
) -> None:
    """Raises BrokerError, with every fatal fault at once. Warns of the others."""
    topics_with: dict[Fault, list[str]] = defaultdict(list)
    for topic, count in sorted(counts.items()):
        role = names.role_of(topic)
        for fault in (*partition_faults(role, count), *config_faults(role, configs.get(topic, {}))):
            topics_with[fault].append(topic)
    fatal = []
    for fault, topics in topics_with.items():
        message = f"{', '.join(topics)} {'each ' * (len(topics) > 1)}has {fault.text}"
        if fault.is_fatal:
            fatal.append(message)
        else:
            warn(message)
    if fatal:
        raise BrokerError(" ".join(fatal))
