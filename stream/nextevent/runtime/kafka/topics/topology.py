"""The topics of one pipeline: their names, and how many partitions they have.

The internal topics are co-partitioned: partition n of each belongs to one worker. Their count is
the manifest's, and decides where a subject's state is, so only a backup and a restore can change
it. The input and output topics may have any count.
"""

from typing import NamedTuple

from aiokafka import TopicPartition

from nextevent.errors import BrokerError
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.settings import KafkaSettings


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
    """A pipeline's topics as the broker has them. `preparing.prepare` finds that out."""

    connection: Connection
    names: TopicNames
    partitions: int
    """Of the state, and so of each co-partitioned topic."""
    partitions_of: dict[str, int]
    """By topic. A worker keeps those of the inputs up to date."""
    tombstone_retention_ms: int
    """The changelog's."""

    def sources(self, *topics: str) -> list[TopicPartition]:
        """Every partition of these topics."""
        return [TopicPartition(t, n) for t in topics for n in range(self.partitions_of[t])]

    def owner_of(self, source: TopicPartition) -> int:
        """The number of the state's partition that reads this partition of an input."""
        return int(source.partition % self.partitions)
