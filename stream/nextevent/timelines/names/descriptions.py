"""One shard's tallies of its patients' wordings: how many have each name and category of an item.

Every wording that a patient of the shard has is in the tallies exactly once, so it leaves them when
the patient is erased or merged, or loses the item. `shared_names` decides what others see.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain

from nextevent.core.events import Listing
from nextevent.core.side_table import SideTable
from nextevent.state.codec import Writes
from nextevent.state.store import Store
from nextevent.state.subjects import parts_in
from nextevent.timelines.events import Coded
from nextevent.timelines.names import tallies
from nextevent.timelines.names.shared_names import SharedNames, Tally, harmless
from nextevent.timelines.names.wordings import (
    WITHOUT_CODE,
    WORDINGS,
    HasWordings,
    Wording,
    is_uncoded,
)
from nextevent.timelines.sources.qualifiers import split_qualifier

# Such as E11.9 or 428.0. A source's own code is often all that an unmapped OMOP row has.
_CODE = re.compile(r"[A-Z]?\d[\dA-Z]*(\.[\dA-Z]+)?")


class Descriptions(SideTable):
    def __init__(self, names: SharedNames, store: Store | None, shard: int) -> None:
        """With no store they are of nobody. Else the process goes by them from now on."""
        self.names = names
        self._shard = shard
        self._tallies: Counter[Wording] = Counter()
        self._inherited: dict[str, Listing] = {}
        self._unstored: dict[Wording | str, Tally | Listing] = {}
        """What has changed since the last write. An empty one is to be deleted."""
        self._are_first = store is not None and not tallies.are_in(store)
        if store is not None:
            self._read(store)

    def _read(self, store: Store) -> None:
        for each in tallies.stored_in(store):
            if isinstance(each, Tally):
                self._tallies[each.wording] = each.patients
                continue
            self._inherited[each.item] = kept = harmless(each)
            if kept != each:
                self._unstored[each.item] = kept
        self.names.describe(self._inherited.values())
        self.names.hold(self._shard, self._tallies)
        if self._are_first:
            for segments in parts_in(store, WORDINGS, list[Wording]):
                self.count(chain.from_iterable(segments))
            self.names.settle()

    @property
    def has_changes(self) -> bool:
        return bool(self._unstored)

    def to_publish(self) -> Writes:
        return tallies.published(self._unstored.values())

    def take_writes(self) -> Writes:
        writes = tallies.writes_for(self._unstored.values(), self._are_first)
        self._unstored = {}
        self._are_first = False
        return writes

    def close(self) -> None:
        if self.names.holds(self._shard, self._tallies):
            self.names.hold(self._shard, None)

    def count(self, wordings: Iterable[Wording], sign: int = 1) -> None:
        for wording in wordings:
            patients = self._tallies.pop(wording, 0) + sign
            if patients:
                self._tallies[wording] = patients
            self._unstored[wording] = Tally(wording, patients, self._shard)
            self.names.shift(wording, sign)

    def hear(self, subject: HasWordings, add: Coded) -> None:
        """Field by field, the patient's latest word on an item replaces their earlier one."""
        if not (add.item and (add.name or add.category)):
            return
        old = subject.wordings.of(add.item)
        earlier = old or Wording(add.item)
        new = Wording(add.item, add.name or earlier.name, _category_of(add) or earlier.category)
        if new != old:
            self.drop(subject, add.item)
            self.take_over(subject, [new])

    def take_over(self, subject: HasWordings, wordings: Iterable[Wording]) -> None:
        """Give the patient those that are of items for which they have none."""
        for wording in wordings:
            if not subject.wordings.of(wording.item):
                subject.wordings.add(wording)
                subject.needs_whole_write = True
                self.count([wording])

    def drop(self, subject: HasWordings, item: str) -> None:
        if wording := subject.wordings.of(item):
            subject.wordings.remove(wording)
            subject.needs_whole_write = True
            self.count([wording], -1)

    def disinherit(self, items: Iterable[str]) -> None:
        """Delete what formats 1 and 2 stored of these items, whose last patient is being erased."""
        gone = [Listing(item) for item in items if self._inherited.pop(item, None)]
        self._unstored.update((each.item, each) for each in gone)
        self.names.describe(gone)


def _category_of(add: Coded) -> str | None:
    if is_uncoded(add.category) and _CODE.fullmatch(split_qualifier(add.item or "")[1]):
        return (add.category or "").removeprefix(WITHOUT_CODE)
    return add.category
