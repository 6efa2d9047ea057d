"""The checkpoint, which ends each transaction's records in a partition's changelog.

It says how far the inputs have been read, who may write, and when. The *clock* is a Lamport clock
that keeps up with the real one: a commit's clock is above that of every commit whose forwarded
events or handovers it has taken in. So the commits up to any one clock make a consistent cut.
"""

import time
import uuid
from contextlib import suppress
from typing import NamedTuple

from aiokafka import TopicPartition
from msgspec import Struct, field

from nextevent.runtime.backups.snapshot import POSITIONS_KEY
from nextevent.runtime.kafka.client.batches import Record
from nextevent.state.codec import Codec, Writes

CHECKPOINT_KEY = b"p"
_STAMP = "nextevent-sent"


class Checkpoint(Struct, array_like=True):
    lineage: bytes = field(default_factory=lambda: uuid.uuid4().bytes)
    """Chosen when the changelog is empty. A reset gives another."""
    positions: dict[str, int] = {}
    """The next offset to read, by `position_key`."""
    writer: str = ""
    """The transactional id that may write this partition. Empty if it has been released."""
    clock: int = 0
    """In microseconds."""
    topic_ids: dict[str, str] = {}
    """By name, the id of the topic that the positions are in."""

    def advance_clock(self, past: int = 0) -> None:
        self.clock = max(self.clock + 1, past + 1, time.time_ns() // 1000)

    def as_writes(self) -> Writes:
        return {CHECKPOINT_KEY: CHECKPOINT.encode(self)}


CHECKPOINT = Codec(Checkpoint)
# A backup holds every key that starts with that of the positions.
TOPIC_IDS_KEY = POSITIONS_KEY + b"/topic-ids"
TOPIC_IDS = Codec(dict[str, str])
"""In a backup, by `position_key`: the id of the topic that each position is in."""


def position_key(source: TopicPartition) -> str:
    return f"{source.topic}:{source.partition}"


def source_of(key: str) -> TopicPartition:
    topic, _, number = key.partition(":")
    return TopicPartition(topic, int(number))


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
        for name, value in record.headers:
            if name == _STAMP and value:
                with suppress(TypeError, ValueError):  # Any producer can write such a header.
                    return cls(*map(int, value.split()))
        return None
