"""The last so many identifiers of one subject, by which an event sent twice is recognised.

They are stored in chunks, so that adding one never rewrites them all. A chunk leaves when all of it
is past the limit, but an identifier stops counting as soon as it is.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, count
from typing import TypeAlias

CHUNK = 32
IdsHead: TypeAlias = tuple[int, Sequence[str]]
"""How many have ever been added, and the latest, which fill no chunk yet."""


class RecentIds:
    """Chunk n holds the ids numbered from n * CHUNK. Only full chunks leave the tail."""

    __slots__ = ("_limit", "_number_of", "changed", "chunks", "tail", "total")

    def __init__(self, limit: int, head: IdsHead, chunks: dict[int, list[str]]) -> None:
        self._limit = limit
        total, tail = head
        self.total = total
        """How many have ever been added."""
        self.chunks = chunks
        self.tail = list(tail)
        self.changed: set[int] = set()
        first = total - len(self.tail) - CHUNK * len(self.chunks)
        self._number_of = dict(zip(chain(*self.chunks.values(), self.tail), count(first)))

    def __len__(self) -> int:
        return len(self._number_of)

    def __iter__(self) -> Iterator[str]:
        return iter(self._number_of)

    def __contains__(self, identifier: str) -> bool:
        number = self._number_of.get(identifier)
        return number is not None and number >= self.total - self._limit

    @property
    def head(self) -> IdsHead:
        return self.total, self.tail

    def footprint(self) -> int:
        return len(self) * (130 + (len(self.tail[0]) if self.tail else 40))

    def within_limit(self) -> list[str]:
        """Those that still count. Iterating gives all that are stored."""
        return [identifier for identifier in self if identifier in self]

    def latest(self, count: int) -> list[str]:
        """The last so many that were added, which must all be in the tail."""
        return self.tail[len(self.tail) - count :]

    def add(self, identifier: str) -> None:
        self._number_of[identifier] = self.total
        self.tail.append(identifier)
        self.total += 1
        if len(self.tail) == CHUNK:
            number = self.total // CHUNK - 1
            self.chunks[number] = self.tail
            self.tail = []
            self.changed.add(number)
            self._drop_expired_chunks()

    def _drop_expired_chunks(self) -> None:
        for number in [n for n in self.chunks if (n + 1) * CHUNK <= self.total - self._limit]:
            for position, identifier in enumerate(self.chunks.pop(number), number * CHUNK):
                if self._number_of[identifier] == position:
                    del self._number_of[identifier]
            self.changed.add(number)
