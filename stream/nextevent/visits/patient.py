"""A patient whose visits are baskets.

#(a and b) counts the patients who had both in one visit. So a visit adds to the population only
what none of the patient's other visits holds, and no patient weighs more than another.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import field
from msgspec.structs import asdict

from nextevent.baskets.belongings import ShopperBelongings
from nextevent.baskets.history import ClosedBasket
from nextevent.baskets.shopper import Shopper
from nextevent.core.events import Event, Listing
from nextevent.core.population.updates import (
    ADD,
    CountUpdate,
    pair_block,
    supports_only,
    whole_basket,
)
from nextevent.core.subjects.subject import Parts, Stored
from nextevent.timelines.names.shared_names import words_by_item
from nextevent.timelines.names.wordings import WORDINGS, Wording, Wordings
from nextevent.visits.events import VisitEvent


class VisitBelongings(ShopperBelongings):
    wordings: list[Wording] = field(default_factory=list)

    def as_events(
        self, subject_id: str, suffix: str, listings: Mapping[str, Listing]
    ) -> Iterator[list[Event]]:
        words_for = words_by_item(self.wordings, listings)
        for events in super().as_events(subject_id, suffix, listings):
            yield [VisitEvent(**asdict(e), **words_for(e.item)) if e.item else e for e in events]


class VisitingPatient(Shopper):
    def __init__(self, subject_id: str, stored: Stored) -> None:
        super().__init__(subject_id, stored)
        self.wordings = Wordings(stored.parts(WORDINGS, list[Wording]))

    def items(self) -> Iterator[str]:
        """Those of the open visits first."""
        for cart in self.carts.values():
            yield from cart.quantities
        for visit in self.history:
            yield from visit.items

    def updates_of(
        self, baskets: Iterable[ClosedBasket], others: Iterable[ClosedBasket], sign: int
    ) -> list[CountUpdate]:
        counted = [other.items for other in others if other.in_population]
        updates: list[CountUpdate] = []
        for visit in baskets:
            if visit.in_population:
                updates += _news_in(visit.items, counted, sign)
                counted.append(visit.items)
        # The first visit to be added is the last to leave.
        return updates if sign == ADD else updates[::-1]

    def make_room_for(self, basket: ClosedBasket) -> list[ClosedBasket]:
        return []

    def trim_share(self) -> list[CountUpdate]:
        return []

    def belongings(self) -> VisitBelongings:
        return VisitBelongings(**asdict(super().belongings()), wordings=list(self.wordings))

    def own_names(self) -> dict[str, str]:
        return self.wordings.names()

    def footprint(self) -> int:
        return super().footprint() + self.wordings.footprint()

    def parts(self) -> Parts:
        return super().parts() | {WORDINGS: (self.wordings.segments, self.wordings.changed)}


def _news_in(
    visit: Sequence[str], others: Sequence[Sequence[str]], sign: int
) -> Iterator[CountUpdate]:
    """The items and pairs that a visit holds, and none of the patient's other visits does."""
    items = frozenset(visit)
    met_elsewhere: dict[str, set[str]] = defaultdict(set)
    for shared in map(items.intersection, others):
        for item in shared:
            met_elsewhere[item] |= shared
    # The patient counts in the population with their first visit.
    yield from (supports_only if others else whole_basket)(items - met_elsewhere.keys(), sign)
    # Items with the same new partners share a block.
    lefts_of: dict[frozenset[str], list[str]] = defaultdict(list)
    for item in visit:
        lefts_of[items.difference(met_elsewhere[item])].append(item)
    for rights, lefts in lefts_of.items():
        yield from pair_block(lefts, rights, sign)
