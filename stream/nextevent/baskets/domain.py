"""Shoppers: subjects who fill baskets. A basket counts in the population, within its `share`."""

from collections.abc import Iterator

from nextevent.baskets import repeats
from nextevent.baskets.events import ShopEvent
from nextevent.baskets.handler import BasketHandler
from nextevent.baskets.presentation import GUIDE, WORDS
from nextevent.baskets.statistics import AFTER, DECLARED, TOGETHER
from nextevent.core.domain import Domain, PopulationTerms
from nextevent.core.models.registry import MODELS, PLACEMENTS
from nextevent.core.pipeline.handler import EventHandler, HandlerParts
from nextevent.core.population.updates import SUBTRACT, CountUpdate
from nextevent.core.subjects.merging import Handover
from nextevent.core.subjects.subject import Subject

_CLINICAL_SETTINGS = "visits", "horizon", "predict", "min_subjects", "roll_up", "risk_assessments"


class Baskets(Domain):
    event = ShopEvent
    sources_class = "nextevent.baskets.sources.shop:ShopSources"
    site_class = "nextevent.baskets.site:ShopSite"
    models = MODELS
    placements = PLACEMENTS
    unusable = dict.fromkeys(_CLINICAL_SETTINGS, "without --profile clinical")
    words = WORDS
    guide = GUIDE

    declared = DECLARED
    terms = PopulationTerms(undirected=TOGETHER, directed=AFTER)
    unit = "--profile retail"

    def count_updates(self, subject: Subject) -> Iterator[CountUpdate]:
        return (CountUpdate(b.items, hour=b.hour) for b in subject.history if b.in_population)

    def updates_for(self, subject: Subject, statistics: int) -> list[CountUpdate]:
        updates = super().updates_for(subject, statistics)
        if statistics & repeats.REPEAT_SUMS:
            found = repeats.repeats_in(subject.history)
            updates += repeats.changes_between(repeats.NO_REPEATS, found)
        return updates

    def trim_share(self, subject: Subject) -> list[CountUpdate]:
        history = subject.history
        counts_repeats = (subject.counted or 0) & repeats.REPEAT_SUMS
        before = repeats.repeats_in(history) if counts_repeats else None
        updates = [CountUpdate(b.items, SUBTRACT, hour=b.hour) for b in history.trim_share()]
        if before and updates:
            updates += repeats.changes_between(before, repeats.repeats_in(history))
        return updates

    def left_counted(self, handover: Handover) -> list[CountUpdate]:
        return [CountUpdate(basket.items) for basket in handover.history if basket.in_population]

    def handler(self, parts: HandlerParts) -> EventHandler:
        return BasketHandler(parts, self)
