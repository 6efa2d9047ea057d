"""`--roll-up`: replaces items by their groups, in events and in requests, before anything else."""

from collections.abc import Iterable, Mapping
from itertools import chain

from msgspec.structs import replace

from nextevent.events import Batch, Decoded, Event


class RollUp:
    def __init__(self, groups: Mapping[str, str]) -> None:
        """`groups` is by code. A code such as E11* is a prefix, and the longest that fits wins."""
        self._groups = groups

    def item(self, code: str) -> str:
        if not self._groups:
            return code
        prefixes = (f"{code[:length]}*" for length in range(len(code), -1, -1))
        return next(filter(None, map(self._groups.get, chain([code], prefixes))), code)

    def items(self, codes: Iterable[str]) -> Iterable[str]:
        return map(self.item, codes) if self._groups else codes

    def batch(self, batch: Batch) -> Batch:
        return (
            batch._replace(events=list(map(self._event, batch.events))) if self._groups else batch
        )

    def _event(self, event: Decoded) -> Decoded:
        if isinstance(event, Event) and event.items:
            return replace(event, items=tuple(map(self.item, event.items)))
        if (
            isinstance(event, Event)
            and event.item
            and (group := self.item(event.item)) != event.item
        ):
            # The event's name was the code's, not the group's.
            return replace(event, item=group, name=None)
        return event
