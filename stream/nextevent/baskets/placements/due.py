"""`due`: which of its own items the subject will buy at a given time.

The score is the chance that the item is in a basket opened then. It is made in three parts:

1. A logistic model over how often and how lately the item was bought puts the items in order.
2. That model counts small baskets for more, so its chances run low. A second one, learned from the
   listed items alone, shifts all of a list's log odds by how long the subject has been away.
3. The chances fade once the subject has been away longer than any history can speak for.

What has only just been bought is not listed. Both models learn from their log loss at each close.
It is judged on the whole basket, by the list for an empty one, against the subject's most frequent
items.
"""

import math
from typing import NamedTuple

import numpy as np

from nextevent.baskets.models.days import days_ago
from nextevent.baskets.models.habits import give_habit, give_interval
from nextevent.baskets.placements.placement import Closing, Trial, ranks_in
from nextevent.baskets.placements.table import Table, TablePlacement, TableScorer, ensure_row
from nextevent.baskets.purchase_index import PurchaseIndex
from nextevent.baskets.query import CartQuery
from nextevent.core.models.model import Environment
from nextevent.core.models.weights import Weights, logistic, weighted_sum
from nextevent.kernels.arrays import NOTHING, Floats, Ints, Record, Records, Singles
from nextevent.kernels.jit import compiled
from nextevent.kernels.vocabulary import NO_ITEMS
from nextevent.settings import ModelSettings

# Each feature of an item b, with its first weight. Age counts the subject's m baskets back from 0,
# and S(r) is b's share of them, each weighted r^age, with 1 added below.
_FIRST_WEIGHTS = {
    "constant": -1.0,
    "frequency": 0.2,  # ln S(1)
    "recent frequency": 0.3,  # ln(S(0.9) + 0.01)
    "latest frequency": 0.1,  # ln(S(0.7) + 0.01)
    "share of basket": 0.4,  # ln(S(0.97) + 0.001), where a basket counts as 1 / its size
    "count": 0.5,  # ln #b
    "rate since first": 0.0,  # ln(#b / (b's oldest age + 2))
    "in last basket": 0.1,
    "age": 0.3,  # ln(1 + b's newest age)
    "lapse": -0.1,  # ln(1 + days since)
    "due": 0.0,  # ln((1 + days since) / (1 + the mean interval)), if #b > 1
    "off schedule": -0.2,  # The absolute value of that.
    "idle": 0.3,  # ln(1 + days since the last basket)
    "basket size": 0.2,  # The log of the mean.
    "too soon": -0.6,  # ln #b x (1 - days since / the shortest interval)^4, until that is over
    "same day": 0.0,  # 1 / (1 + days since)
    "same visit": 0.0,  # 1 / (1 + minutes since / 10)
}
# The same for the shift. The last two are 1 / (1 + the days since the last basket / 1 or 30).
_FIRST_SHIFTS = {"constant": 0.0, "here today": 0.0, "here this month": 0.0}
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
"""By rate, and then by age."""
_TOTALS = 1 + _FADING.cumsum(axis=1)
"""The denominators of S: by rate, and then by the oldest basket's age."""


class _Context(NamedTuple):
    table: Table
    history: PurchaseIndex
    days_ago: Floats
    dates: Floats
    """These two are by basket: see `days_ago`."""
    weights: Singles
    features: Records
    """By row of the table."""
    idle: float
    """The days since the last basket."""
    shift: float
    fading: float


class _Timing(NamedTuple):
    """Of one item, in days."""

    since: float
    interval: float
    """The mean."""
    shortest: float
    """Interval. It is 0 for an item that was bought once."""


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
    too_soon = min(1.0, _TOO_SOON_SHARE * timing.shortest) if count >= _LEAST_REGULAR else 0.0
    return timing.since < max(too_soon, _JUST_BOUGHT_DAYS)


@compiled
def _describe(context: _Context, slot: int, timing: _Timing, features: Record) -> None:
    """Set each feature of `_FIRST_WEIGHTS`, for the item in this slot of the history."""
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
    totals = _TOTALS[:, min(baskets - 1, _OLDEST)]
    lapse = math.log(1 + timing.since - max(0.0, context.idle - _MOST_IDLE_DAYS))
    earliness = 1 - timing.since / timing.shortest if timing.since < timing.shortest else 0.0
    features["constant"] = 1
    features["frequency"] = math.log(count / (baskets + 1))
    features["recent frequency"] = math.log(slow / totals[0] + 0.01)
    features["latest frequency"] = math.log(fast / totals[1] + 0.01)
    features["share of basket"] = math.log(share / totals[2] + 0.001)
    features["count"] = math.log(count)
    features["rate since first"] = math.log(count / (baskets - oldest + 1))
    features["in last basket"] = newest == baskets - 1
    features["age"] = math.log(baskets - newest)
    features["lapse"] = lapse
    features["due"] = lapse - math.log(1 + timing.interval) if count > 1 else 0.0
    features["off schedule"] = abs(features["due"])
    features["idle"] = math.log(1 + min(context.idle, _MOST_IDLE_DAYS))
    features["basket size"] = math.log(history.starts[baskets] / baskets)
    features["too soon"] = features["count"] * earliness**4
    features["same day"] = 1 / (1 + timing.since)
    features["same visit"] = 1 / (1 + timing.since / (10 * _MINUTE))


class _Scorer(_Context, TableScorer):
    __slots__ = ()

    def fill_table(self, basket: Ints) -> None:
        history = self.history
        for slot, bought in enumerate(history.slots[: history.slot_count]):
            age = history.basket_count - 1 - history.purchases[bought.latest].basket
            if bought.count == 1 and age >= _BASKETS_FOR_SINGLES:
                continue
            timing = _timing_of(self, slot)
            if _is_just_bought(timing, bought.count):
                continue
            index = ensure_row(self.table, bought.item)
            _describe(self, slot, timing, self.features[index])
            log_odds = self.shift + weighted_sum(self.weights, self.features[index]["all"])
            chance = 1 / (1 + math.exp(-log_odds))
            # Fading empties no list: a subject who does come back is still best shown its own.
            self.table.rows[index].score = self.fading * chance if chance >= _LEAST_CHANCE else 0.0
            self.table.rows[index].cause = slot

    def explain_row(self, row: Record, entry: Record) -> None:
        if not give_interval(self.history, row.cause, self.days_ago, self.dates, entry):
            give_habit(self.history, row.cause, entry)


class Due(TablePlacement):
    reads_time = True
    learns_into = "due"

    def __init__(self, settings: ModelSettings, environment: Environment) -> None:
        super().__init__(settings, environment)
        self._learned = environment.learned
        self._weights = self._learned.weights("due", Weights(_FIRST_WEIGHTS, rate=0.3))
        self._shifts = self._learned.weights("due shift", Weights(_FIRST_SHIFTS, rate=0.6))
        self._absence = np.ones(1, self._shifts.record)
        """The shift's features, for the latest list."""

    def scorer_for(self, query: CartQuery) -> _Scorer:
        days, dates = days_ago(query.history, query.time)
        idle, longest_ago = (days.min(), days.max()) if len(days) else (0.0, 0.0)
        usual_gap = (longest_ago - idle) / max(1, len(days) - 1)
        overstayed = max(0.0, idle - max(_MOST_IDLE_DAYS, usual_gap))
        self._absence["here today"] = 1 / (1 + idle)
        self._absence["here this month"] = 1 / (1 + idle / 30)
        return _Scorer(
            self.table,
            query.history.index,
            days,
            dates,
            self._weights.arrays.served,
            self.by_item(self._weights.record),
            idle,
            shift=self._shifts.scores(self._absence).item(),
            fading=1 / (1 + (overstayed / _HALVING_DAYS) ** 2),
        )

    def judge_and_learn(self, closing: Closing) -> Trial:
        query = closing.query
        if not query.history:
            return Trial()
        listed = self.list_for(query, NO_ITEMS)
        came = query.basket.tolist()
        self._learn(listed, came)
        slots = query.history.index.slots[: query.history.index.slot_count]
        slots = slots[~self.table.blocked[slots["item"]]]
        frequent = slots["item"][np.lexsort((-slots["latest"], -slots["count"]))[: query.top]]
        return Trial(ranks_in(listed, came), ranks_in(frequent.tolist(), came))

    def _learn(self, listed: list[int], came: list[int]) -> None:
        """From the list that has just been made, and the basket that came."""
        candidates = self.table.rows["item"][: self.table.used.item()].tolist()
        features = self.by_item(self._weights.record)[: len(candidates)]
        were_bought = np.array(list(map(set(came).__contains__, candidates)))
        if shown := list(map(candidates.index, listed)):
            unshifted = self._weights.scores(features)[shown]
            absence = self._absence.repeat(len(shown))
            self._shifts.learn(absence, lambda by: logistic(unshifted + by) - were_bought[shown])
        # As in the blend: between counting every item alike, and every basket.
        importance = (10 / len(came)) ** 0.5
        self._weights.learn(features, lambda scores: importance * (logistic(scores) - were_bought))
        self._learned.note_basket()
