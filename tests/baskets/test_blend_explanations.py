"""Every reason that the blend gives is recounted from the raw events."""

import random
import zlib
from collections import Counter

import pytest

from nextevent import Predictor
from nextevent.baskets.models.blend import causes, declare
from tests.support.events import HOUR, shop_for
from tests.support.oracle_sums import is_burst

NAMES = [f"i{number}" for number in range(200)]
SUBJECTS = [f"s{number}" for number in range(12)]


def orders_of(seed):
    """Who, at which hour, and what: with habits, rhythms, offers, and pairs side by side."""
    draw = random.Random(seed)
    bought_at = {}
    for hour in range(150):
        who = draw.choice(SUBJECTS)
        own = NAMES[SUBJECTS.index(who) % 3 :: 3]
        items = [*draw.sample(own[:6], 3), *draw.sample(own, draw.choice([3, 20]))]
        items += [f"offer {hour // 30}"] * draw.randrange(2)
        if hour - bought_at.get(who, -99) > 24:
            bought_at[who] = hour
            items.append("nappies")
        draw.shuffle(items)
        if hour % 4 == 0:
            items[:2] = "bread", f"spread {draw.randrange(8)}"
        yield who, hour, list(dict.fromkeys(items))


def refills():
    """Each shopper buys what has run out. Visits are irregular, so only the clock tells what."""
    draw = random.Random(0)
    bought_at = {}
    for hour in range(300):
        who = draw.choice(SUBJECTS)
        items = ["bread"]
        for number, item in enumerate(NAMES[:12]):
            lasts = (14, 24, 36, 60)[(number + SUBJECTS.index(who)) % 4]
            if hour - bought_at.setdefault((who, item), hour - draw.randrange(lasts)) >= lasts:
                bought_at[who, item] = hour
                items.append(item)
        draw.shuffle(items)
        yield who, hour, items


def count(baskets, lefts, item, within=None):
    holding = [basket for basket in baskets if set(lefts) <= set(basket)]
    both = [basket for basket in holding if item in basket]
    if within:
        both = [each for each in both if abs(each.index(item) - each.index(lefts[0])) <= within]
    return len(both), len(holding)


def check(entry, who, now, cart, past):
    because = entry.because
    item = entry.item
    own = [(hour, items) for owner, hour, items in past if owner == who]
    mine = [items for _, items in own]
    everyone = [items for *_, items in past]
    baskets = mine if because.source == "personal" else everyone
    assert (because.together, because.support) == count(baskets, because.if_, item, because.within)
    assert because.together and set(because.if_) <= set(cart) and item not in cart
    assert bool(because.if_) == (because.kind == "rule")
    for kind in ("habit", "interval", "trend", "taste"):
        assert (getattr(because, kind) is not None) == (because.kind == kind)

    if habit := because.habit:
        assert (habit.together, habit.support) == count(mine[-habit.support :], (), item)
    if interval := because.interval:
        days = [hour / 24 for hour, items in own if item in items]
        usual = (days[-1] - days[0]) / (len(days) - 1)
        assert (interval.days, interval.days_since) == pytest.approx(
            (usual, now / 24 - days[-1]), abs=0.051
        )
    if trend := because.trend:
        # A basket is in the trends once subjects of three slots have shopped.
        slots = [zlib.crc32(owner.encode()) % 15 for owner, *_ in past]
        first = next(n for n in range(len(past)) if len(set(slots[: n + 1])) == 3)
        owners, hours, _ = zip(*past, strict=True)
        trending = [past[n] for n in range(first, len(past)) if not is_burst(hours, owners, n)]
        weights = [
            (0.5 ** ((trending[-1][1] - hour) / 24 / trend.half_life_days), item in items)
            for _, hour, items in trending
        ]
        expected = sum(weight for weight, has in weights if has), sum(w for w, _ in weights)
        assert (trend.together, trend.support) == pytest.approx(expected, abs=0.051)
        assert trend.together / trend.support > because.together / because.support
    if taste := because.taste:
        assert any(taste.item in items for items in mine)
        assert (taste.together, taste.support) == count(everyone, [taste.item], item)


def test_every_explanation_has_real_counts():
    seen = Counter()
    for orders in (orders_of(0), orders_of(1), refills()):
        predictor = Predictor(model="blend", top=8)
        past = []
        for who, hour, items in orders:
            outputs = predictor.process(shop_for(items, str(hour), who, time=hour * HOUR))
            for record in outputs.recommendations[:4]:
                for entry in record.items:
                    check(entry, who, hour, items[: record.step], past)
                    seen[entry.because.kind, entry.because.source] += 1
            past.append((who, hour, items))
    kinds = {"rule", "popular", "habit", "interval", "trend", "taste"}
    assert {kind for kind, _ in seen} == kinds and seen["rule", "population"]


def test_the_cause_given_is_the_one_that_contributed_most():
    kinds = {causes.HABIT: {"habit"}, causes.POPULARITY: {"popular", "trend"}}
    kinds |= dict.fromkeys(range(causes.RULE_KINDS), frozenset({"rule"}))
    predictor = Predictor(model="blend")
    orders = list(orders_of(0))
    for who, hour, items in orders:
        predictor.process(shop_for(items, str(hour), who, time=hour * HOUR))
    agreed = Counter()
    for who, _, items in orders[-80:]:
        for entry in predictor.recommend(who, items[:2], contributions=True):
            by_cause = Counter()
            for each in declare.reranking_features():
                by_cause[each.cause] += entry.contributions.get(each.name, 0)
            # That part may belong to any cause, so only a lead beyond it is certain.
            doubt = abs(by_cause.pop(causes.VARIES))
            del by_cause[causes.NONE]
            (leading, most), (_, second) = by_cause.most_common(2)
            if most - second > doubt and leading in kinds:
                agreed[entry.because.kind in kinds[leading]] += 1
    # The rest are those whose leading cause rests on one basket, or on none.
    assert agreed[True] > 40 and agreed[True] > 9 * agreed[False]
