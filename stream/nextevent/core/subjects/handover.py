"""What travels when one subject is merged into another, which may live in another shard.

All of it is plain data. It is stored and sent as it stands, so add fields at the end only, with
defaults. What is a domain's own is held as `Any`, and is given its type again by that domain.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Self, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nextevent.core.events import Event, Listing
from nextevent.core.subjects.exposure import Figures
from nextevent.core.subjects.placing import placing_hash

T = TypeVar("T")


def typed(held: Any, wanted: type[T]) -> T:
    """A domain's struct again, whether it has been through MessagePack or has stayed in memory."""
    return msgspec.convert(held, wanted, from_attributes=True)


class Belongings(Struct, omit_defaults=True):
    """A subject's history, apart from the subject. Each domain has a subclass."""

    def in_pieces(self) -> Iterator[Self]:
        """Each fits in a Kafka record."""
        yield self

    def as_events(
        self, subject_id: str, suffix: str, listings: Mapping[str, Listing]
    ) -> Iterator[list[Event]]:
        """Events that give a subject the same history, oldest first, in groups that stay together.

        `suffix` ends each basket's id. `listings` describe items that the subject itself does not.
        """
        raise NotImplementedError


class LateEvent(Struct, array_like=True):
    """An event from before a merge, which came after it."""

    event: Any
    is_known: bool
    """Whether it is about one of the baskets that the merged subject has handed over."""
    identity: bytes = b""
    place: int = 0
    """The hashes of the subject that it is for, since a mark knows no name."""
    merges: int = 0
    """How many it has followed."""


class Handover(Struct, array_like=True):
    """A merged subject, on its way to the one that it joins. It has left the population."""

    into: str
    pieces: list[Any] = []
    """Its `Belongings`."""
    last_time: int | None = None
    last_arrival: int | None = None
    merge: Event | None = None
    """By its time, an erasure of `into` that came after it is known."""
    arrival: int | None = None
    """The Kafka timestamp of the merge, by which an erasure that overtook it is known."""
    figures: Figures | None = None
    continues: bool = False
    """Whether it has more pieces of the handover before it."""
    late: LateEvent | None = None
    """If given, it stands in for `into`. Unless its event is a merge, there is nothing else."""
    still_counted: list[tuple[str, ...]] = []
    """Baskets that its sender left in the population, for the receiver to subtract."""

    @property
    def place(self) -> int:
        """The placing hash of the shard that it is for."""
        return self.late.place if self.late else placing_hash(self.into)

    def in_records(self) -> Iterator["Handover"]:
        """With one piece each."""
        yield replace(self, pieces=self.pieces[:1])
        for piece in self.pieces[1:]:
            yield replace(self, pieces=[piece], continues=True)
