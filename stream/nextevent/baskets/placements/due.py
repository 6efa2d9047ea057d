"""`due`: which of its own items the subject will buy at a given time.

The score is the chance that the item is in a basket opened then. It is made in three parts:

1. A logistic model over how often and how lately the item was bought puts the items in order.
2. That model counts small baskets for more, so its chances run low. A second one, learned from the
   listed items alone, shifts all of a list's log odds by how long the subject has been away.
3. The chances fade once the subject has been away longer than any history can speak for.

What has only just been bought is not listed. Both models take one Newton step at each close. It is
judged on the whole basket, by the list for an empty one, against the subject's most frequent items.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from nextevent.baskets.models.days import days_ago
from nextevent.baskets.models.habits import give_habit, give_interval
from nextevent.baskets.models.ranking import PrefixRanker
from nextevent.baskets.placements.placement import Closing, Placement, Trial, ranks_in
from nextevent.baskets.placements.table import Table, TableScorer, ensure_row, table_for
from nextevent.baskets.purchase_index import PurchaseIndex
from nextevent.core.models.model import Environment, Query, Ranking
from nextevent.kernels.arrays import NOTHING, Floats, Ints, Record
from nextevent.kernels.jit import compiled
from nextevent.kernels.vocabulary import NO_ITEMS, Vocabulary
from nextevent.settings import ModelSettings

# Each feature of an item b, with its first weight. Age counts the subject's m baskets back from 0,
# and S(r) is b's share of them, each weighted r^age, with 1 added below.
# Weights are stored by these names. Format 2 stored them without, in this first table's order.
_FORMAT_2_WEIGHTS = {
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
_FIRST_WEIGHTS = _FORMAT_2_WEIGHTS | {
    "ln #b x (1 - days since / the shortest interval)^4, while that is positive": -0.6,
    "1 / (1 + days since)": 0.0,
    "1 / (1 + minutes since / 10)": 0.0,
}
_FEATURES = len(_FIRST_WEIGHTS)
# The same for the shift. The subject has been idle for the days since its last basket.
_FIRST_SHIFTS = {"constant": 0.0, "1 / (1 + idle)": 0.0, "1 / (1 + idle / 30)": 0.0}
_FIRST_CURVATURE = 20.0
_CURVATURE_KEPT = 1 - 1e-4
_LEAST_CHANCE = 0.005
# An item that was bought once is a candidate for so many baskets.
_BASKETS_FOR_SINGLES = 8
# A subject who has been away longer is ranked as on this day. Few baskets say anything beyond it.
_MOST_IDLE_DAYS = 60.0
# So long after that, or after the subject's usual gap if that is longer, the chances have halved.
_HALVING_DAYS = 365.0
_MINUTE = 1 / 1440
# Nothing is due within a minute of its purchase. The rest is left to the model, since tills and
# invoices do split one visit in two. A second short of it allows for rounding.
_JUST_BOUGHT_DAYS = _MINUTE * 59 / 60
# Nor is a regular item due on the same day, within this share of its shortest interval.
_TOO_SOON_SHARE = 0.1
_LEAST_REGULAR = 3
_OLDEST = 300
_FADING = np.array([0.9, 0.7, 0.97])[:, None] ** np.arange(_OLDEST + 1)


class _Weights:
    """Of a logistic model. A feature that stored weights do not name keeps its first weight."""

    def __init__(self, first: dict[str, float]) -> None:
        self.names = list(first)
        self.values = np.array(list(first.values()))
        self.curvature = np.zeros((len(first), len(first)))
        """Of the log loss so far."""

    def stored_form(self) -> tuple[list[float], list[list[float]], list[str]]:
        return self.values.tolist(), self.curvature.tolist(), self.names

    def mix_in(self, stored: Sequence[Any], share: float) -> None:
        values, curvature, names = (*stored, list(_FORMAT_2_WEIGHTS))[:3]
        own = [place for place, name in enumerate(self.names) if name in names]
        theirs = [names.index(self.names[place]) for place in own]
        self.values[own] = (1 - share) * self.values[own] + share * np.array(values)[theirs]
        self.curvature *= 1 - share
        self.curvature[np.ix_(own, own)] += share * np.array(curvature)[np.ix_(theirs, theirs)]

    def learn(
        self, features: Floats, chances: Floats, were_bought: Floats, importance: float
    ) -> None:
        """`chances` are those that the weights gave, a row of `features` each."""
        self.curvature *= _CURVATURE_KEPT
        self.curvature += importance * (features.T * (chances * (1 - chances))) @ features
        gradient = importance * (chances - were_bought) @ features
        first_curvature = _FIRST_CURVATURE * np.eye(len(self.values))
        step = np.linalg.solve(self.curvature + first_curvature, gradient)
        # Far from the truth the loss is almost flat, and a whole step would overshoot.
        self.values -= step / max(1.0, float(np.abs(features @ step).max(initial=0)))


class _Scratch:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.absence = np.zeros(len(_FIRST_SHIFTS))

    def fit(self, items: int) -> None:
        self.features = np.zeros((items, _FEATURES))


class _Context(NamedTuple):
    table: Table
    history: PurchaseIndex
    days_ago: Floats
    dates: Floats
    weights: Floats
    features: Floats
    """By row of the table."""
    shifts: Floats
    absence: Floats
    """The features of `shifts`."""


class _Timing(NamedTuple):
    """Of one item, in days."""

    since: float
    interval: float
    """The mean."""
    shortest: float
    """Interval. It is 0 for an item that was bought once."""


@compiled
def _total_weight(rate: float, baskets: int) -> float:
    return 1 + (1 - rate**baskets) / (1 - rate)


@compiled
def _timing_of(context: _Context, slot: int) -> _Timing:
    history = context.history
    purchase = history.purchases[history.slots[slot].latest]
    since = longest_ago = context.days_ago[purchase.basket]
    shortest = math.inf
    while purchase.previous != NOTHING:  # Baskets may have arrived out of order.
        later = context.days_ago[purchase.basket]
        purchase = history.purchases[purchase.previous]
        days = context.days_ago[purchase.basket]
        since = min(since, days)
        longest_ago = max(longest_ago, days)
        shortest = min(shortest, abs(days - later))
    interval = (longest_ago - since) / max(1, history.slots[slot].count - 1)
    return _Timing(since, interval, min(shortest, interval))


@compiled
def _is_just_bought(timing: _Timing, count: int) -> bool:
    is_too_soon = count >= _LEAST_REGULAR and timing.since < min(
        1.0, _TOO_SOON_SHARE * timing.shortest
    )
    return is_too_soon or timing.since < _JUST_BOUGHT_DAYS


@compiled
def _weighted_sum(weights: Floats, features: Floats) -> float:
    total = 0.0
    for feature in range(len(weights)):
        total += weights[feature] * features[feature]
    return total


@compiled
def _describe(
    context: _Context,
    slot: int,
    timing: _Timing,
    idle: float,
    totals: tuple[float, float, float],
    x: Floats,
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
    since = timing.since - max(0.0, idle - _MOST_IDLE_DAYS)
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
    x[10] = x[9] - math.log(1 + timing.interval) if count > 1 else 0.0
    x[11] = abs(x[10])
    x[12] = math.log(1 + min(idle, _MOST_IDLE_DAYS))
    x[13] = math.log(history.starts[baskets] / baskets)
    x[14] = (
        x[5] * (1 - timing.since / timing.shortest) ** 4 if timing.since < timing.shortest else 0
    )
    x[15] = 1 / (1 + timing.since)
    x[16] = 1 / (1 + timing.since / (10 * _MINUTE))


class _Scorer(_Context, TableScorer):
    __slots__ = ()

    def fill_table(self, basket: Ints) -> None:
        history = self.history
        baskets = history.basket_count
        idle = math.inf
        longest_ago = 0.0
        for days in self.days_ago:
            idle = min(idle, days)
            longest_ago = max(longest_ago, days)
        self.absence[0] = 1.0
        self.absence[1] = 1 / (1 + idle)
        self.absence[2] = 1 / (1 + idle / 30)
        shift = _weighted_sum(self.shifts, self.absence)
        usual_gap = (longest_ago - idle) / max(1, baskets - 1)
        overstayed = max(0.0, idle - max(_MOST_IDLE_DAYS, usual_gap))
        fading = 1 / (1 + (overstayed / _HALVING_DAYS) ** 2)
        totals = (
            _total_weight(0.9, baskets),
            _total_weight(0.7, baskets),
            _total_weight(0.97, baskets),
        )
        for slot in range(history.slot_count):
            age = baskets - 1 - history.purchases[history.slots[slot].latest].basket
            if history.slots[slot].count == 1 and age >= _BASKETS_FOR_SINGLES:
                continue
            timing = _timing_of(self, slot)
            if _is_just_bought(timing, history.slots[slot].count):
                continue
            index = ensure_row(self.table, history.slots[slot].item)
            _describe(self, slot, timing, idle, totals, self.features[index])
            chance = 1 / (1 + math.exp(-shift - _weighted_sum(self.weights, self.features[index])))
            # Fading empties no list: a subject who does come back is still best shown its own.
            self.table.rows[index].score = fading * chance if chance >= _LEAST_CHANCE else 0.0
            self.table.rows[index].cause = slot

    def explain_row(self, row: Record, entry: Record) -> None:
        if not give_interval(self.history, row.cause, self.days_ago, self.dates, entry):
            give_habit(self.history, row.cause, entry)


class Due(Placement):
    reads_time = True
    learns_into = "due"

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        self._toolkit = environment.toolkit
        self._learned = environment.learned
        self._weights = environment.learned.parameters("due", lambda: _Weights(_FIRST_WEIGHTS))
        self._shifts = environment.learned.parameters("due shift", lambda: _Weights(_FIRST_SHIFTS))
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

        rows = scorer.table.rows[: scorer.table.used.item()]
        candidates = rows["item"].tolist()
        came = query.basket.tolist()
        were_bought = np.array(list(map(set(came).__contains__, candidates)), np.float64)
        features = scorer.features[: len(rows)]
        chances = 1 / (1 + np.exp(-np.clip(features @ self._weights.values, -30, 30)))
        # As in the blend: between counting every item alike, and every basket.
        self._weights.learn(features, chances, were_bought, (10 / len(came)) ** 0.5)
        if shown := list(map(candidates.index, listed)):
            absence = np.tile(scorer.absence, (len(shown), 1))
            self._shifts.learn(absence, rows["score"][shown], were_bought[shown], 1.0)
        self._learned.note_basket()

        slots = query.history.index.slots[: query.history.index.slot_count]
        slots = slots[~scorer.table.blocked[slots["item"]]]
        frequent = slots["item"][np.lexsort((-slots["latest"], -slots["count"]))[: query.top]]
        return Trial(ranks_in(listed, came), ranks_in(frequent.tolist(), came))

    def _scorer_for(self, query: Query) -> _Scorer:
        return _Scorer(
            table_for(query, self._toolkit, least_score=0.0),
            query.history.index,
            *days_ago(query.history, query.time),
            self._weights.values,
            self._scratch.features,
            self._shifts.values,
            self._scratch.absence,
        )
