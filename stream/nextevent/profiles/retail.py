"""Shoppers: subjects who fill baskets. Each closed basket counts once in the population."""

from collections.abc import Iterator

from nextevent.models.model import PopulationTerms
from nextevent.pipeline.profile import EventHandler, HandlerParts, Profile
from nextevent.population.statistics.after import AFTER
from nextevent.population.statistics.together import TOGETHER
from nextevent.population.updates import CountUpdate
from nextevent.profiles.baskets import BasketHandler
from nextevent.subjects.merging import Handover
from nextevent.subjects.subject import Subject


class Retail(Profile):
    terms = PopulationTerms(undirected=TOGETHER, directed=AFTER)
    unit = "--profile retail"

    def count_updates(self, subject: Subject) -> Iterator[CountUpdate]:
        return (CountUpdate(basket.items) for basket in subject.history if basket.in_population)

    def left_counted(self, handover: Handover) -> list[CountUpdate]:
        return [CountUpdate(basket.items) for basket in handover.history if basket.in_population]

    def handler(self, parts: HandlerParts) -> EventHandler:
        return BasketHandler(parts, self)
