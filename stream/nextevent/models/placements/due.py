"""`due`: which of its own items the subject will buy at a given time.

The score is the chance that the item is in a basket opened then, by a logistic model over how often
and how lately it was bought. The weights take one Newton step at each close. It is judged on the
whole basket, by the list for an empty one, against the subject's most frequent items.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec.structs import replace

from nextevent.kernels.arrays import NOTHING, Floats, Ints, Record
from nextevent.kernels.jit import compiled
from nextevent.kernels.vocabulary import NO_ITEMS, Vocabulary
from nextevent.models.days import days_ago
from nextevent.models.habits import give_habit, give_interval
from nextevent.models.model import Environment, Query, Ranking
from nextevent.models.placements.placement import Closing, Placement, Trial, ranks_in
from nextevent.models.placements.table import Table, TableScorer, ensure_row, table_for
from nextevent.models.ranking import PrefixRanker
from nextevent.settings import ModelSettings
from nextevent.subjects.purchase_index import PurchaseIndex

# Each feature of an item b, with its first weight. Age counts the subject's m baskets back from 0,
# and S(r) is b's share of them, each weighted r^age, with 1 added below.
_FIRST_WEIGHTS = {
    "constant": -1.0,
    "ln S(1)": 0.2,
    "ln(S(0.9) + 0.01)": 0.3,
    "ln(S(0.7) + 0.01)": 0.1,
    "ln(b's share of each basket, weighted 0.97^age, + 0.001)": 0.4,
    "ln #b": 0.5,
    "ln(#b / (b's oldest age + 2))": 0.0,
    "in the last basket": 0.1,
    "ln(1 + b's newest age)": 0.3,
    "ln(1 + days since)": -0.1,
    "ln((1 + days since) / (1 + the mean interval)), if #b > 1": 0.0,
    "the absolute value of that": -0.2,
    "ln(1 + days since the last basket)": 0.3,
    "ln(the mean size of a basket)": 0.2,
}
_FEATURES = len(_FIRST_WEIGHTS)
_FIRST_CURVATURE = 20.0
_CURVATURE_KEPT = 1 - 1e-4
_LEAST_CHANCE = 0.005
# An item that was bought once is a candidate for so many baskets.
_BASKETS_FOR_SINGLES = 8
# A subject who has been away longer is ranked as on this day. Few baskets say anything beyond it.
_MOST_IDLE_DAYS = 60.0
_OLDEST = 300
_FADING = np.array([0.9, 0.7, 0.97])[:, None] ** np.arange(_OLDEST + 1)

_Stored: TypeAlias = tuple[list[float], list[list[float]]]


class _Weights:
    def __init__(self) -> None:
        self.values = np.array(list(_FIRST_WEIGHTS.values()))
        self.curvature = np.zeros((_FEATURES, _FEATURES))
        """Of the log loss so far."""

    def stored_form(self) -> _Stored:
        return self.values.tolist(), self.curvature.tolist()

    def mix_in(self, stored: _Stored, share: float) -> None:
        if len(stored[0]) == _FEATURES:
            self.values[:] = (1 - share) * self.values + share * np.array(stored[0])
            self.curvature[:] = (1 - share) * self.curvature + share * np.array(stored[1])

    def learn(self, features: Floats, were_bought: Floats, importance: float) -> None:
        chances = 1 / (1 + np.exp(-np.clip(features @ self.values, -30, 30)))
        self.curvature *= _CURVATURE_KEPT
        self.curvature += importance * (features.T * (chances * (1 - chances))) @ features
        gradient = importance * (chances - were_bought) @ features
        step = np.linalg.solve(self.curvature + _FIRST_CURVATURE * np.eye(_FEATURES), gradient)
        # Far from the truth the loss is almost flat, and a whole step would overshoot.
        self.values -= step / max(1.0, float(np.abs(features @ step).max()))


class _Scratch:
    def __init__(self, vocabulary: Vocabulary) -> None:
        """`fit` makes the array."""

    def fit(self, items: int) -> None:
        self.features = np.zeros((items, _FEATURES))


class _Context(NamedTuple):
    table: Table
    history: PurchaseIndex
    days_ago: Floats
    knows_time: bool
    weights: Floats
    features: Floats
    """By row of the table."""


@compiled
def _total_weight(rate: float, baskets: int) -> float:
    return 1 + (1 - rate**baskets) / (1 - rate)


@compiled
def _describe(
    context: _Context, slot: int, idle: float, totals: tuple[float, float, float], x: Floats
) -> None:
    """In the order of `_FIRST_WEIGHTS`. `idle` is the days since the last basket."""
    history = context.history
    baskets = history.basket_count
    count = history.slots[slot].count
    purchase = history.slots[slot].latest
    newest = oldest = history.purchases[purchase].basket
    slow = fast = share = 0.0
    while purchase != NOTHING:
        oldest = history.purchases[purchase].basket
        age = min(baskets - 1 - oldest, _OLDEST)
        slow += _FADING[0, age]
        fast += _FADING[1, age]
        share += _FADING[2, age] / (history.starts[oldest + 1] - history.starts[oldest])
        purchase = history.purchases[purchase].previous
    since = context.days_ago[newest] - max(0.0, idle - _MOST_IDLE_DAYS)
    interval = max(0.0, context.days_ago[oldest] - context.days_ago[newest]) / max(1, count - 1)
    x[0] = 1.0
    x[1] = math.log(count / (baskets + 1))
    x[2] = math.log(slow / totals[0] + 0.01)
    x[3] = math.log(fast / totals[1] + 0.01)
    x[4] = math.log(share / totals[2] + 0.001)
    x[5] = math.log(count)
    x[6] = math.log(count / (baskets - oldest + 1))
    x[7] = newest == baskets - 1
    x[8] = math.log(baskets - newest)
    x[9] = math.log(1 + since)
    x[10] = x[9] - math.log(1 + interval) if count > 1 else 0.0
    x[11] = abs(x[10])
    x[12] = math.log(1 + min(idle, _MOST_IDLE_DAYS))
    x[13] = math.log(history.starts[baskets] / baskets)


class _Scorer(_Context, TableScorer):
    __slots__ = ()

    def fill_table(self, basket: Ints) -> None:
        history = self.history
        baskets = history.basket_count
        idle = math.inf
        for days in self.days_ago:
            idle = min(idle, days)
        totals = (
            _total_weight(0.9, baskets),
            _total_weight(0.7, baskets),
            _total_weight(0.97, baskets),
        )
        for slot in range(history.slot_count):
            age = baskets - 1 - history.purchases[history.slots[slot].latest].basket
            if history.slots[slot].count == 1 and age >= _BASKETS_FOR_SINGLES:
                continue
            index = ensure_row(self.table, history.slots[slot].item)
            _describe(self, slot, idle, totals, self.features[index])
            logit = 0.0
            for feature in range(_FEATURES):
                logit += self.weights[feature] * self.features[index, feature]
            self.table.rows[index].score = 1 / (1 + math.exp(-logit))
            self.table.rows[index].cause = slot

    def explain_row(self, row: Record, entry: Record) -> None:
        if not (self.knows_time and give_interval(self.history, row.cause, self.days_ago, entry)):
            give_habit(self.history, row.cause, entry)


class Due(Placement):
    reads_time = True
    learns_into = "due"

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        self._toolkit = environment.toolkit
        self._learned = environment.learned
        self._weights = environment.learned.parameters("due", _Weights)
        self._scratch = environment.toolkit.scratch(_Scratch)
        self._ranker = PrefixRanker(environment.toolkit)

    def rank(self, query: Query, lists: int) -> Ranking:
        return self._ranker.rank(self._scorer_for(query), query, lists)

    def judge_and_learn(self, closing: Closing) -> Trial:
        query = closing.query
        if not query.history:
            return Trial()
        empty = replace(query, basket=NO_ITEMS)
        scorer = self._scorer_for(empty)
        listed = self._ranker.rank(scorer, empty, 0).items

        candidates = scorer.table.rows["item"][: scorer.table.used.item()]
        came = query.basket.tolist()
        were_bought = np.array(list(map(set(came).__contains__, candidates.tolist())), np.float64)
        # As in the blend: between counting every item alike, and every basket.
        importance = (10 / len(came)) ** 0.5
        self._weights.learn(scorer.features[: len(candidates)], were_bought, importance)
        self._learned.note_basket()

        slots = query.history.index.slots[: query.history.index.slot_count]
        slots = slots[~scorer.table.blocked[slots["item"]]]
        frequent = slots["item"][np.lexsort((-slots["latest"], -slots["count"]))[: query.top]]
        return Trial(ranks_in(listed, came), ranks_in(frequent.tolist(), came))

    def _scorer_for(self, query: Query) -> _Scorer:
        return _Scorer(
            table_for(query, self._toolkit, _LEAST_CHANCE),
            query.history.index,
            *days_ago(query.history, query.time),
            self._weights.values,
            self._scratch.features,
        )
