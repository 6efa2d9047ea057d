"""One shard's tallies of its patients' wordings: how many have each name and category of an item.

Every wording that a patient of the shard has is in the tallies exactly once, so it leaves them when
the patient is erased or merged, or loses the item. `shared_names` decides what others see.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from nextevent.core.events import Listing
from nextevent.core.subjects.subject import Subject
from nextevent.timelines.names.shared_names import SharedNames, Tally, harmless
from nextevent.timelines.names.wordings import WITHOUT_CODE, Wording, Wordings, is_uncoded
from nextevent.timelines.sources.qualifiers import split_qualifier

# Such as E11.9 or 428.0. A source's own code is often all that an unmapped OMOP row has.
_CODE = re.compile(r"[A-Z]?\d[\dA-Z]*(\.[\dA-Z]+)?")


class Descriptions:
    def __init__(
        self, names: SharedNames, stored: Iterable[Tally | Listing], shard: int = 0
    ) -> None:
        """`stored` has the shard's tallies, and the listings that formats 1 and 2 kept instead."""
        self.names = names
        self._shard = shard
        self._tallies: Counter[Wording] = Counter()
        self._inherited: dict[str, Listing] = {}
        self._unstored: dict[Wording | str, Tally | Listing] = {}
        for each in stored:
            if isinstance(each, Tally):
                self._tallies[each.wording] = each.patients
                continue
            self._inherited[each.item] = kept = harmless(each)
            if kept != each:
                self._unstored[each.item] = kept

    @property
    def unstored(self) -> list[Tally | Listing]:
        """What has changed since `note_stored`. An empty one is to be deleted."""
        return list(self._unstored.values())

    def note_stored(self) -> None:
        self._unstored = {}

    def open(self) -> None:
        """From now on, the process goes by these tallies for this shard."""
        self.names.describe(self._inherited.values())
        self.names.hold(self._shard, self._tallies)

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

    def hear(self, subject: Subject, add: Any) -> None:
        """Field by field, the patient's latest word on an item replaces their earlier one."""
        if not (add.item and (add.name or add.category)):
            return
        old = subject.wordings.of(add.item) if subject.wordings else None
        earlier = old or Wording(add.item)
        new = Wording(add.item, add.name or earlier.name, _category_of(add) or earlier.category)
        if new != old:
            self.drop(subject, add.item)
            self.take_over(subject, [new])

    def take_over(self, subject: Subject, wordings: Iterable[Wording]) -> None:
        """Give the patient those that are of items for which they have none."""
        for wording in wordings:
            if subject.wordings is None:
                subject.wordings = Wordings({})
            if not subject.wordings.of(wording.item):
                subject.wordings.add(wording)
                subject.needs_whole_write = True
                self.count([wording])

    def drop(self, subject: Subject, item: str) -> None:
        if subject.wordings and (wording := subject.wordings.of(item)):
            subject.wordings.remove(wording)
            subject.needs_whole_write = True
            self.count([wording], -1)

    def disinherit(self, items: Iterable[str]) -> None:
        """Delete what formats 1 and 2 stored of these items, whose last patient is being erased."""
        gone = [Listing(item) for item in items if self._inherited.pop(item, None)]
        self._unstored.update((each.item, each) for each in gone)
        self.names.describe(gone)


def _category_of(add: Any) -> Any:
    if is_uncoded(add.category) and _CODE.fullmatch(split_qualifier(add.item or "")[1]):
        return (add.category or "").removeprefix(WITHOUT_CODE)
    return add.category
