"""`basket` and `due`: what the subject will buy in a basket that it opens at a given time.

Both list from one model, `models/next_basket`, so an item has the same score in each: the chance
that it is in that basket. `basket` lists repeats and new items together, and `due` only repeats.
`due` is a reminder, so it also leaves out what has only just been bought.

Each is judged on the whole basket, by the list for an empty one, against the subject's most
frequent items. For `basket`, the most popular fill up what those leave of the list.
"""

from typing import ClassVar, NamedTuple

import numpy as np
from msgspec.structs import replace

from nextevent.baskets.lists.writer import ListWriter
from nextevent.baskets.models.habits import give_habit, give_interval
from nextevent.baskets.models.next_basket.candidates import Evidence
from nextevent.baskets.models.next_basket.model import ITEM_SUMS, NAME, Forecast, NextBasketModel
from nextevent.baskets.models.popularity import give_popularity
from nextevent.baskets.placements.placement import Closing, Purpose, Trial, most_popular, ranks_in
from nextevent.baskets.placements.table import Table, TablePlacement, TableScorer, ensure_row
from nextevent.baskets.purchase_index import PurchaseIndex, most_bought_first
from nextevent.baskets.query import CartQuery
from nextevent.core.models.model import Environment, Ranking
from nextevent.kernels.arrays import NOTHING, Floats, Ints, Record
from nextevent.kernels.vocabulary import NO_ITEMS
from nextevent.settings import ModelSettings

# Below this chance an item is not due. It applies before fading, which so empties no list: a
# subject who does come back is still best shown its own.
_LEAST_DUE = 0.005
# A quantity is written in millionths, which must fit in 64 bits.
_MOST_SHOWN = 1e12


class _Context(NamedTuple):
    table: Table
    history: PurchaseIndex
    evidence: Evidence
    items: Ints
    slots: Ints
    scores: Floats
    """These three are as in a `Forecast`. The candidates without a score are left out."""


class _Scorer(_Context, TableScorer):
    __slots__ = ()

    def fill_table(self, basket: Ints) -> None:
        for index, score in enumerate(self.scores):
            row = self.table.rows[ensure_row(self.table, self.items[index])]
            row.score = score
            row.cause = self.slots[index] if index < len(self.slots) else NOTHING

    def explain_row(self, row: Record, entry: Record) -> None:
        past = self.evidence.past
        if row.cause == NOTHING:
            give_popularity(self.evidence.popularity, self.evidence.item_sums, entry)
        elif not give_interval(self.history, row.cause, past.days_ago, past.dates, entry):
            give_habit(self.history, row.cause, entry)


class Basket(TablePlacement):
    purpose = Purpose()
    reads_time = True
    item_sums = ITEM_SUMS
    learns_into = NAME
    lists_new_items: ClassVar[bool] = True

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        super().__init__(settings, environment)
        self._model = NextBasketModel(environment)

    def rank(self, query: CartQuery, lists: int) -> Ranking:
        ranking = super().rank(query, lists)
        if lists:
            items = [self.toolkit.vocabulary.names[item] for item in ranking.items]
            usual = query.history.usual_quantities(items, self.toolkit.catalogue.succession)
            quantities = [min(_MOST_SHOWN, usual.get(item, 0)) for item in items]
            self.toolkit.shared(ListWriter).give_quantities(quantities)
        return ranking

    def scorer_for(self, query: CartQuery) -> _Scorer:
        return self._scorer_of(self._model.forecast(query, self.lists_new_items))

    def judge_and_learn(self, closing: Closing) -> Trial:
        query = closing.query
        empty = replace(query, basket=NO_ITEMS, first_ranked=0)
        model = self._model
        forecast = model.forecast_and_learn(query) if closing.teaches else model.forecast(empty)
        if not (query.history or self.lists_new_items):
            return Trial()
        listed = self.rank_by(lambda _: self._scorer_of(forecast), empty, 0).items
        came = query.basket.tolist()
        return Trial(ranks_in(listed, came), ranks_in(self._baseline(empty), came))

    def _scorer_of(self, forecast: Forecast) -> _Scorer:
        evidence = forecast.evidence
        own = forecast.chances[: len(forecast.slots)]
        if self.lists_new_items:
            scores = np.concatenate((forecast.fading * own, forecast.chances[len(own) :]))
        else:
            is_due = (own >= _LEAST_DUE) & ~evidence.own["just_bought"][forecast.slots]
            scores = forecast.fading * own * is_due
        history = evidence.past.history
        return _Scorer(self.table, history, evidence, forecast.items, forecast.slots, scores)

    def _baseline(self, query: CartQuery) -> list[int]:
        slots = query.history.index.slots[: query.history.index.slot_count]
        slots = slots[~self.table.blocked[slots["item"]]]
        listed: list[int] = most_bought_first(slots)[: query.top].tolist()
        if self.lists_new_items and len(listed) < query.top:
            listed += most_popular(query, self.toolkit.catalogue, set(listed))
        return listed[: query.top]


class Due(Basket):
    purpose = Purpose(foretells=False)
    lists_new_items = False
