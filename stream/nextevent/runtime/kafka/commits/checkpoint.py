"""The checkpoint, which ends each transaction's records in a partition's changelog.

It says how far the inputs have been read, who may write, and when. The *clock* is a Lamport clock
that keeps up with the real one: a commit's clock is above that of every commit whose forwarded
events or handovers it has taken in. So the commits up to any one clock make a consistent cut.
"""

import time
from typing import NamedTuple

from aiokafka import TopicPartition
from msgspec import Struct, field

from nextevent.runtime.backups.snapshot import POSITIONS_KEY
from nextevent.runtime.kafka.client.internals import Headers, Record
from nextevent.state.codec import Codec

KEY = b"p"
_STAMP = "nextevent-sent"


class Checkpoint(Struct, array_like=True):
    lineage: bytes
    """Random, and chosen when the changelog is empty. A reset gives another."""
    positions: dict[str, int]
    """The next offset to read, by `position_key`."""
    writer: str = ""
    """The transactional id that may write this partition. Empty if it has been released."""
    clock: int = 0
    """In microseconds. Format 1 had none."""
    topic_ids: dict[str, str] = field(default_factory=dict)
    """By name, the id of the topic that the positions are in. Formats 1 and 2 had none."""

    def advance_clock(self, past: int = 0) -> None:
        self.clock = max(self.clock + 1, past + 1, time.time_ns() // 1000)


CHECKPOINT = Codec(Checkpoint)
# A backup holds every key that starts with that of the positions.
TOPIC_IDS_KEY = POSITIONS_KEY + b"/topic-ids"
TOPIC_IDS = Codec(dict[str, str])
"""In a backup, by TOPIC:PARTITION: the id of the topic that each position is in."""


def position_key(source: TopicPartition, owner: int | None) -> str:
    """TOPIC:PARTITION, or only the topic for the input partition of the owner's own number."""
    return str(source.topic) if source.partition == owner else f"{source.topic}:{source.partition}"


def source_of(key: str, owner: int) -> TopicPartition:
    topic, _, number = key.partition(":")
    return TopicPartition(topic, int(number) if number else owner)


class Stamp(NamedTuple):
    """A header of what one partition sends another."""

    sender: int
    clock: int
    arrival: int
    """The timestamp of the input record that it came from."""

    def header(self) -> tuple[str, bytes]:
        return _STAMP, b"%d %d %d" % self

    @classmethod
    def of(cls, record: Record) -> "Stamp | None":
        headers: Headers = record.headers
        for name, value in headers:
            if name == _STAMP:
                return cls(*map(int, value.split()))
        return None
