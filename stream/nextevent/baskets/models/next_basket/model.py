"""The chance of each candidate to be in a basket that the subject opens at a given time.

It is made in three steps:

1. A logistic model over `features` gives each candidate a *merit*, which puts them in order. It
   counts small baskets for more, since each of their items is a larger part of what was wanted.
2. So merits are not true log odds. A second logistic model, learned from the leading candidates
   alone and counting every basket alike, turns a merit into a chance in the visit's situation.
3. The chances of the subject's own items fade once it has been away longer than any history can
   speak for.

Both models learn from their log loss, once for each basket, however many placements list from them.
"""

from typing import NamedTuple

import numpy as np

from nextevent.baskets import statistics
from nextevent.baskets.models.days import days_ago
from nextevent.baskets.models.next_basket.candidates import OWN_ITEM, Evidence, choose_candidates
from nextevent.baskets.models.next_basket.features import FIRST_WEIGHTS, describe, multiply
from nextevent.baskets.models.next_basket.situation import MOST_IDLE_DAYS, WEIGHED, Past
from nextevent.baskets.query import CartQuery
from nextevent.core.catalogue.filters import popularity_for, traits_for
from nextevent.core.models.model import Environment
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.models.weights import Weights, logistic
from nextevent.core.population.statistic import mask_of
from nextevent.kernels.arrays import Floats, Ints, Records
from nextevent.kernels.jit import Pinned

NAME = "basket"
"""Of its weights."""
ITEM_SUMS = (
    statistics.DAY_TREND,
    statistics.WEEK_TREND,
    statistics.MONTH_TREND,
    statistics.TRENDING_SHARE,
    statistics.SHARES,
    statistics.REPEATS,
    statistics.PROMPT_REPEATS,
)
_SUMS_MASK = mask_of(ITEM_SUMS)

# It begins with those that it shares with the first model, and ends with one for each of `_KNOTS`.
_FIRST_CALIBRATION = {
    "constant": -1.6,
    "experience": -0.09,
    "guest": -0.71,
    "idle": 0.11,
    "same visit": -0.18,
    "same hours": 0.19,
    "smallness": -0.03,
    "smaller at this hour": -0.24,
    "smaller after this gap": -0.18,
    "last size": -0.01,
    "novelty": -0.7,
    "merit": 0.8,
    "lapsed": -0.36,
    "merit, smallness": -0.11,
    "merit, experience": 0.02,
    "merit, lapsed": 0.08,
    "merit near -3": 0.15,
    "merit near -2": 0.18,
    "merit near -1": 0.01,
    "merit near 0": -0.29,
    "merit near 1": -0.03,
    "merit near 2": 0.09,
}
_OF_SITUATION = [place for place, name in enumerate(FIRST_WEIGHTS) if name in _FIRST_CALIBRATION]
_KNOTS = np.arange(-3, 3)
# Beyond the list's length: so many of the subject's items are scored, and so many popular ones.
_SPARE_OWN = 30
_SPARE_POPULAR = 10
# The chances are learned from so many leading candidates, and as many of the subject's own.
_LEADING = 10
# A basket counts as 1 / size to this power. At 1 it would count each basket alike, at 0 each item.
_SIZE_POWER = 0.7
# So long after `MOST_IDLE_DAYS`, or the subject's usual gap if that is longer, chances have halved.
_HALVING_DAYS = 365.0


class Forecast(NamedTuple):
    """Arrays are by candidate. The subject's own items come first."""

    evidence: Evidence
    items: Ints
    slots: Ints
    """In the history, of the subject's own."""
    features: Records
    calibration_features: Records
    chances: Floats
    """Before fading."""
    fading: float
    """What the chances of the subject's own items are multiplied by."""


class _LatestLesson:
    """The basket that was last learned from, with the forecast that was made before that."""

    def __init__(self, toolkit: Toolkit) -> None:
        self.query: CartQuery | None = None
        self.weights: Weights | None = None
        self.forecast: Forecast


class NextBasketModel:
    def __init__(self, environment: Environment) -> None:
        self._catalogue = environment.toolkit.catalogue
        learned = self._learned = environment.learned
        self._weights = learned.weights(NAME, Weights(FIRST_WEIGHTS, rate=0.12))
        self._calibration = learned.weights(
            f"{NAME} calibration", Weights(_FIRST_CALIBRATION, rate=0.15)
        )
        self._latest = environment.toolkit.shared(_LatestLesson)
        self._describe = Pinned(describe)

    def forecast(self, query: CartQuery, with_new: bool = True) -> Forecast:
        """With enough candidates to fill a list, though the query's own items are taken out."""
        return self._forecast(
            query, query.depth + len(query.basket) + len(query.excluded), with_new
        )

    def forecast_and_learn(self, query: CartQuery) -> Forecast:
        """For the query's basket, which is closing, as if it were still empty.

        Asked again with the same query, it gives the same forecast and learns no more. So the
        second placement to be judged on a basket is not helped by what the first has learned.
        """
        latest = self._latest
        if latest.query is not query or latest.weights is not self._weights:
            latest.forecast = self._forecast(query, query.top, with_new=True)
            latest.query, latest.weights = query, self._weights
            self._learn(latest.forecast, query.basket)
        return latest.forecast

    def _forecast(self, query: CartQuery, wanted: int, with_new: bool) -> Forecast:
        query.population.item_sums.start_using(_SUMS_MASK)
        history = query.history.index
        days, dates = days_ago(query.history, query.time)
        idle = float(days.min()) if len(days) else 0.0
        popular = wanted + _SPARE_POPULAR if with_new else 0
        evidence = Evidence(
            Past(history, days, dates, idle, np.zeros(len(days) + 1, WEIGHED)),
            np.zeros(history.slot_count, OWN_ITEM),
            popularity_for(query, self._catalogue, query.top + _SPARE_POPULAR),
            query.population.item_sums.arrays,
            traits_for(query, self._catalogue),
        )
        items, slots = choose_candidates(evidence, wanted + _SPARE_OWN, popular)
        features = np.zeros(len(items), self._weights.record)
        self._describe.call(evidence, items, slots, features)
        multiply(features)
        calibration = self._calibration_features(features, self._weights.scores(features))
        chances = logistic(self._calibration.scores(calibration))
        return Forecast(evidence, items, slots, features, calibration, chances, _fading(days))

    def _calibration_features(self, features: Records, merits: Floats) -> Records:
        """A line in the merit, whose height and slope follow the situation, and bumps on it."""
        own = np.zeros(len(merits), self._calibration.record)
        own["all"][:, : len(_OF_SITUATION)] = features["all"][:, _OF_SITUATION]
        own["all"][:, -len(_KNOTS) :] = np.maximum(0, 1 - np.abs(merits[:, None] - _KNOTS))
        own["merit"] = merits + 2
        own["lapsed"] = np.maximum(0, features["idle"] - 1.2)  # From two weeks on.
        for name in ("smallness", "experience", "lapsed"):
            own[f"merit, {name}"] = own["merit"] * own[name]
        return own

    def _learn(self, forecast: Forecast, basket: Ints) -> None:
        if not len(forecast.items):
            return
        came = np.array(list(map(set(basket.tolist()).__contains__, forecast.items.tolist())))
        importance = (10 / len(basket)) ** _SIZE_POWER
        self._weights.learn(
            forecast.features, lambda scores: importance * (logistic(scores) - came)
        )
        order = np.argsort(-forecast.chances, kind="stable")
        is_leading = np.zeros(len(order), np.bool_)
        is_leading[order[:_LEADING]] = True
        is_leading[order[order < len(forecast.slots)][:_LEADING]] = True
        self._calibration.learn(
            forecast.calibration_features, lambda scores: is_leading * (logistic(scores) - came)
        )
        self._learned.note_basket()


def _fading(days: Floats) -> float:
    """From the days since each of the subject's baskets."""
    if not len(days):
        return 1.0
    idle = days.min()
    usual_gap = (days.max() - idle) / max(1, len(days) - 1)
    overstayed = max(0.0, idle - max(MOST_IDLE_DAYS, usual_gap))
    return float(1 / (1 + (overstayed / _HALVING_DAYS) ** 2))
