"""`--profile clinical --visits`: patients whose visits are baskets, for "what else in this visit".

#(a and b) counts the patients who had both in one visit. So a visit adds to the population only
what none of the patient's other visits holds.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from nextevent.baskets.handler import BasketHandler
from nextevent.baskets.history import ClosedBasket
from nextevent.baskets.statistics import ITEM_SUMS, PAIRS
from nextevent.core.domain import Domain, PopulationTerms
from nextevent.core.events import ADDED, Refusal
from nextevent.core.models.registry import MODELS
from nextevent.core.pipeline.handler import EventHandler, HandlerParts
from nextevent.core.population.statistic import Declared
from nextevent.core.population.updates import (
    ADD,
    CountUpdate,
    pair_block,
    supports_only,
    whole_basket,
)
from nextevent.core.subjects.merging import Handover
from nextevent.core.subjects.subject import Subject
from nextevent.settings import SubjectSettings
from nextevent.timelines.custody import may_restate_the_removed
from nextevent.timelines.domain import NOT_FOR_PATIENTS
from nextevent.timelines.names.describing import Describing
from nextevent.timelines.statistics import PATIENTS
from nextevent.visits.events import VisitEvent
from nextevent.visits.presentation import GUIDE, WORDS

_OF_TIMELINES = "horizon", "directed", "predict", "risk_assessments"


class Visits(Domain):
    event = VisitEvent
    sources_class = "nextevent.visits.sources:VisitSources"
    site_class = "nextevent.timelines.routes.site:PatientSite"
    models = MODELS
    unusable = NOT_FOR_PATIENTS | dict.fromkeys(_OF_TIMELINES, "with --visits")
    words = WORDS
    guide = GUIDE
    unit = "--profile clinical --visits"
    statistics = (PATIENTS,)
    declared = Declared(PATIENTS, *PAIRS, *ITEM_SUMS)

    def __init__(self, settings: SubjectSettings) -> None:
        super().__init__(settings)
        self.terms = PopulationTerms(
            PATIENTS, PATIENTS, settings.min_subjects, counts_subjects=True
        )

    def count_updates(self, subject: Subject) -> Iterator[CountUpdate]:
        visits = [visit.items for visit in subject.history if visit.in_population]
        for number, visit in enumerate(visits):
            yield from _news_in(visit, visits[:number], ADD)

    def handler(self, parts: HandlerParts) -> EventHandler:
        return _VisitHandler(parts, self)


class _VisitHandler(BasketHandler):
    def __init__(self, parts: HandlerParts, profile: Domain) -> None:
        super().__init__(parts, profile)
        self._describing = Describing(parts)

    def apply(self, subject: Subject, event: Any) -> list[Refusal] | None:
        if event.record and may_restate_the_removed(subject, event):
            self._totals.ignore("erased")
            return None
        refusals = super().apply(subject, event)
        if event.type != ADDED:
            self._describing.keep_only(subject, set(_items_of(subject)))
        elif event.item and event.item in _items_of(subject):
            self._describing.hear(subject, event)
        return refusals

    def withdraw(self, subject: Subject, erases: bool) -> None:
        self._describing.withdraw(subject, _items_of(subject) if erases else ())
        super().withdraw(subject, erases)

    def take_over(self, subject: Subject, handover: Handover) -> None:
        super().take_over(subject, handover)
        self._describing.take_over(subject, handover.wordings, set(_items_of(subject)))

    def expire(self, subject: Subject, time: int, idle_since: int | None = None) -> None:
        """A stay in hospital can be quiet for weeks."""

    def _updates_for(
        self, baskets: list[ClosedBasket], others: Iterable[ClosedBasket], sign: int
    ) -> list[CountUpdate]:
        counted = [other.items for other in others if other.in_population]
        updates: list[CountUpdate] = []
        for visit in baskets:
            if visit.in_population:
                updates += _news_in(visit.items, counted, sign)
                counted.append(visit.items)
        # The first visit to be added is the last to leave.
        return updates if sign == ADD else updates[::-1]


def _items_of(subject: Subject) -> Iterator[str]:
    """Those of the open visits first."""
    for cart in subject.carts.values():
        yield from cart.quantities
    for visit in subject.history:
        yield from visit.items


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
