"""The memory that the population's rows may take, shared by all shards of a process."""

from typing import Protocol
from weakref import WeakSet


class Holder(Protocol):
    @property
    def bytes_held(self) -> int: ...


class Budget:
    """It only keeps the account. Each holder asks before it grows, and shrinks when it is over."""

    def __init__(self, limit: float = float("inf")) -> None:
        self.limit = limit
        self._holders: WeakSet[Holder] = WeakSet()

    def charge(self, holder: Holder) -> None:
        self._holders.add(holder)

    def release(self, holder: Holder) -> None:
        self._holders.discard(holder)

    @property
    def room(self) -> float:
        """In bytes. It is negative when the holders are over the limit."""
        return self.limit - sum(holder.bytes_held for holder in self._holders)

    def has_room(self, more: int = 0) -> bool:
        return more <= self.room
