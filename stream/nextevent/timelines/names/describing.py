"""Keeps a patient's wordings in step with their record, for timelines and for visits alike.

Every wording that a patient has is in the shard's tallies exactly once. It leaves them when the
patient is erased or merged, or loses the item.

A visit's list is written out some time after its event, with the names of that later time. So
before a shared name or category changes, the waiting lists are written, and no result depends on
batch size.
"""

import re
from collections.abc import Callable, Container, Iterable
from functools import partial

from nextevent.core.pipeline.handler import HandlerParts
from nextevent.timelines.events import Coded
from nextevent.timelines.names.tallies import Tallies
from nextevent.timelines.names.wordings import WITHOUT_CODE, HasWordings, Wording, is_uncoded
from nextevent.timelines.sources.qualifiers import split_qualifier

# Such as E11.9 or 428.0. A source's own code is often all that an unmapped OMOP row has.
_CODE = re.compile(r"[A-Z]?\d[\dA-Z]*(\.[\dA-Z]+)?")


class Describing:
    def __init__(self, parts: HandlerParts, write_lists: Callable[[], None] = lambda: None) -> None:
        """`write_lists` writes out those that are waiting, where the handler lets any wait."""
        assert isinstance(parts.side_table, Tallies)
        self._tallies = parts.side_table
        self._population = parts.population
        self._vocabulary = parts.toolkit.vocabulary
        self._share = partial(self._tallies.names.settle, write_lists)

    def hear(self, subject: HasWordings, add: Coded) -> None:
        """Field by field, the patient's latest word on an item replaces their earlier one."""
        if add.item and (add.name or add.category):
            old = subject.wordings.of(add.item) or Wording(add.item)
            new = Wording(add.item, add.name or old.name, _category_of(add) or old.category)
            if new != old:
                self._put(subject, add.item, new)
                self._share()

    def take_over(
        self, subject: HasWordings, wordings: Iterable[Wording], held: Container[str]
    ) -> None:
        """After a merge. `held` are the items that the patient now has. Their own words stand."""
        for wording in wordings:
            if wording.item in held and not subject.wordings.of(wording.item):
                self._put(subject, wording.item, wording)
        self.keep_only(subject, held)

    def keep_only(self, subject: HasWordings, held: Container[str]) -> None:
        for item in [each.item for each in subject.wordings if each.item not in held]:
            self._put(subject, item, None)
        self._share()

    def withdraw(self, subject: HasWordings, erased_items: Iterable[str]) -> None:
        """Call this while the population still counts the patient."""
        for wording in subject.wordings:
            self._tallies.count(wording, -1)
        supports = self._population.popularity.support
        number_of = self._vocabulary.number_of
        for item in erased_items:
            if item not in number_of or supports[number_of[item]] <= 1:
                self._tallies.disinherit(item)
        self._share()

    def _put(self, subject: HasWordings, item: str, new: Wording | None) -> None:
        """In place of the patient's wording for the item, if they have one."""
        subject.needs_whole_write = True
        if old := subject.wordings.of(item):
            subject.wordings.remove(old)
            self._tallies.count(old, -1)
        if new:
            subject.wordings.add(new)
            self._tallies.count(new, 1)


def _category_of(add: Coded) -> str | None:
    if is_uncoded(add.category) and _CODE.fullmatch(split_qualifier(add.item or "")[1]):
        return (add.category or "").removeprefix(WITHOUT_CODE)
    return add.category
