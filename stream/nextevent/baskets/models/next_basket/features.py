"""The features of a candidate for the next basket, and the weight that each starts with.

A feature that is named "a, b" is the product of the two. Those of the subject's own purchases are 0
for an item that is new to it. Constants only bring a feature's usual value near 0, where the
learner can tell it from the others.
"""

import math

import numpy as np

from nextevent.baskets import statistics
from nextevent.baskets.models.next_basket import situation as ways
from nextevent.baskets.models.next_basket.candidates import Evidence, trend_of
from nextevent.baskets.models.next_basket.purchases import rates_of, rhythm_of, timing_of
from nextevent.baskets.models.next_basket.situation import MOST_IDLE_DAYS, Past, Situation
from nextevent.core.population.view import SHRINKAGE
from nextevent.kernels.arrays import Ints, Record, Records
from nextevent.kernels.jit import compiled, kernel
from nextevent.kernels.references import reference

# Rounded from one fit over groceries and gifts. docs/benchmarks.md names the data.
FIRST_WEIGHTS = {
    # The situation.
    "constant": -2.85,
    "experience": -0.28,
    "guest": 1.17,
    "idle": 0.07,
    "same visit": -0.58,
    "same hours": -0.06,
    "smallness": -0.43,
    "smaller at this hour": -0.54,
    "smaller after this gap": -0.51,
    "last size": -0.09,
    "novelty": -0.51,
    # What everybody does with the item.
    "popularity": 0.07,
    "rise today": 0.11,
    "rise this week": 0.33,
    "rise this month": 0.08,
    "trending share": 0.1,
    "bought alone": 0.28,
    "rebought": 0.06,
    "rebought at once": 0.1,
    # How much the subject buys it.
    "count": 0.46,
    "frequency": 0.29,
    "share": 0.34,
    "at this hour": 0.44,
    "on this weekday": 0.15,
    "after this gap": 0.34,
    "this month": 0.23,
    "latest share": 0.08,
    # Whether it is time for it again.
    "in last basket": 0.13,
    "lapse": -0.03,
    "due": -0.08,
    "too soon": -0.34,
    "early": -0.04,
    "on time": 0.19,
    "hazard": 0.16,
    "bought today": -0.97,
    "bought this visit": 1.23,
    # What else the subject buys.
    "has category": -0.15,
    "category share": 0.11,
    "category lately": -0.15,
    "new": -2.51,
    # Products. What is bought alone, like fuel, belongs to the visits that look small.
    "bought alone, idle": -0.12,
    "bought alone, same hours": 0.31,
    "bought alone, last size": 0.08,
    "bought alone, smaller at this hour": 0.29,
    "bought alone, smaller after this gap": 0.29,
    "bought alone, novelty": 0.26,
    "new, smallness": 0.09,
    "new, novelty": 0.73,
    "count, smallness": -0.11,
    "count, novelty": 0.24,
    "popularity, novelty": 0.18,
    "lapse, last size": 0.04,
    "lapse, experience": -0.1,
    "new, trending share": 0.45,
    "new, bought alone": -0.27,
    "rebought, popularity": -0.12,
    "rebought, count": -0.12,
    "bought alone, bought today": -0.27,
    "at this hour, count": 0.19,
    "after this gap, count": 0.19,
    "rise this week, count": -0.19,
    "share, share": 0.04,
    "hazard, count": 0.22,
    "rebought at once, in last basket": 0.21,
    "trending share, trending share": 0.03,
    "in last basket, same visit": 0.17,
    "bought alone, bought this visit": 0.33,
}
_PLACE_OF = {name: place for place, name in enumerate(FIRST_WEIGHTS)}
_PRODUCTS, _LEFT_FACTORS, _RIGHT_FACTORS = np.transpose(
    [[_PLACE_OF[each] for each in (name, *name.split(", "))] for name in _PLACE_OF if ", " in name]
)

_DAY = statistics.DAY_TREND.column
_WEEK = statistics.WEEK_TREND.column
_MONTH = statistics.MONTH_TREND.column
_TRENDING_SHARE = statistics.TRENDING_SHARE.column
_SHARES = statistics.SHARES.column
_REPEATS = statistics.REPEATS.column
_PROMPT_REPEATS = statistics.PROMPT_REPEATS.column


@compiled
def _set_situation(situation: Situation, features: Record) -> None:
    """The same for every candidate: see `Situation`."""
    features["constant"] = 1
    features["experience"] = situation.experience - 3
    features["guest"] = situation.experience == 0
    features["idle"] = situation.idle - 1.5
    features["same visit"] = situation.same_visit
    features["same hours"] = situation.same_hours
    features["smallness"] = situation.smallness + 1.5
    features["smaller at this hour"] = situation.smaller_at_this_hour
    features["smaller after this gap"] = situation.smaller_after_this_gap
    features["last size"] = situation.last_size - 2
    features["novelty"] = situation.novelty - 0.5


@compiled
def _rise(evidence: Evidence, item: int, column: int, usual: float) -> float:
    """ln(the item's recent sales / those that its `usual` share of the baskets would give)."""
    sales, baskets = trend_of(evidence, item, column)
    return math.log((sales + 1) / (usual * baskets + 1))


@compiled
def _set_population(evidence: Evidence, item: int, features: Record) -> None:
    """What everybody does with the item. Each rate leans on a few made-up baskets."""
    support = evidence.popularity.support[item]
    sums = evidence.item_sums.of[item]
    usual = (support + 0.5) / (evidence.popularity.sizes[0].baskets + SHRINKAGE)
    shares, baskets = trend_of(evidence, item, _TRENDING_SHARE)
    features["popularity"] = math.log(usual) + 4
    features["rise today"] = _rise(evidence, item, _DAY, usual)
    features["rise this week"] = _rise(evidence, item, _WEEK, usual)
    features["rise this month"] = _rise(evidence, item, _MONTH, usual)
    features["trending share"] = math.log((shares + 0.1) / (baskets + SHRINKAGE)) + 5
    mean_share = (_within(sums[_SHARES], support) + 0.3) / (support + 3)
    features["bought alone"] = math.log(mean_share) + 2.3
    features["rebought"] = 3 * (_within(sums[_REPEATS], support) + 1) / (support + 3) - 1.5
    prompt = (_within(sums[_PROMPT_REPEATS], support) + 0.5) / (support + 5)
    features["rebought at once"] = 5 * math.sqrt(prompt) - 1.5


@compiled
def _within(value: float, support: int) -> float:
    """A server's sums may be half counted, and then out of step with the supports."""
    return max(0.0, min(value, support))


@compiled
def _set_habits(past: Past, slot: int, features: Record) -> None:
    """How much the subject buys the item: see `rates_of`."""
    frequency, share = rates_of(past, slot, ways.RECENT)
    features["count"] = math.log(past.history.slots[slot].count) - 1
    features["frequency"] = math.log(frequency + 0.005) + 2.5
    features["share"] = math.log(share + 0.001) + 4.5
    _, at_this_hour = rates_of(past, slot, ways.SAME_HOUR)
    _, on_this_weekday = rates_of(past, slot, ways.SAME_WEEKDAY)
    _, after_this_gap = rates_of(past, slot, ways.SAME_GAP)
    this_month, _ = rates_of(past, slot, ways.THIS_MONTH)
    _, latest = rates_of(past, slot, ways.LATEST)
    features["at this hour"] = math.log((at_this_hour + 0.003) / (share + 0.003))
    features["on this weekday"] = math.log((on_this_weekday + 0.003) / (share + 0.003))
    features["after this gap"] = math.log((after_this_gap + 0.003) / (share + 0.003))
    features["this month"] = math.log((this_month + 0.01) / (frequency + 0.01))
    features["latest share"] = math.log((latest + 0.003) / (share + 0.003))


@compiled
def _set_timing(past: Past, slot: int, features: Record) -> None:
    """Whether it is time for the item again. See `Timing` and `rhythm_of`."""
    history = past.history
    count = history.slots[slot].count
    latest = history.purchases[history.slots[slot].latest].basket
    timing = timing_of(past, slot)
    lapse = math.log(1 + timing.since - max(0.0, past.idle - MOST_IDLE_DAYS))
    earliness = 1 - timing.since / timing.shortest if timing.since < timing.shortest else 0.0
    alike, longer = rhythm_of(past, slot, timing.since)
    features["in last basket"] = latest == history.basket_count - 1
    features["lapse"] = lapse - 3
    features["due"] = (lapse - math.log(1 + timing.interval)) * (count - 1) / (count + 3)
    features["too soon"] = math.log(count) * earliness**4
    features["early"] = math.log(count) * earliness
    features["on time"] = 3 * alike / (count + 1)
    features["hazard"] = math.log((alike + 0.5) / (alike + longer + 1)) + 0.7
    features["bought today"] = 1 / (1 + timing.since)
    features["bought this visit"] = 1 / (1 + timing.since * 144)


@compiled
def _set_category(evidence: Evidence, item: int, features: Record) -> None:
    """The subject's share of the item's category, and how lately it bought from it."""
    category = evidence.traits.of[item].category
    if not category:
        return
    share = 0.0
    since = math.inf
    for own in evidence.own:
        if own["category"] == category:
            share += own["share"]
            since = min(since, own["since"])
    features["has category"] = 1
    features["category share"] = math.log(1 + 100 * share) - 1
    features["category lately"] = 3 / (1 + since / 3) - 0.5


@kernel
def describe(whole_evidence: Evidence, items: Ints, slots: Ints, by_candidate: Records) -> None:
    """Set the features, which start at 0, of the candidates that `choose_candidates` gave."""
    evidence = reference(whole_evidence)
    situation = ways.situation_of(evidence.past)
    for index, features in enumerate(by_candidate):
        _set_situation(situation, features)
        _set_population(evidence, items[index], features)
        _set_category(evidence, items[index], features)
        if index < len(slots):
            _set_habits(evidence.past, slots[index], features)
            _set_timing(evidence.past, slots[index], features)
        else:
            features["new"] = 1


def multiply(features: Records) -> None:
    """After `describe`: set the features that are products of two others."""
    values = features["all"]
    values[:, _PRODUCTS] = values[:, _LEFT_FACTORS] * values[:, _RIGHT_FACTORS]
