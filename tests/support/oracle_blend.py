"""The blend in plain numpy, from its definitions in docs/blend.md. Every item is a candidate."""

from math import cos, exp, log, pi, sqrt

import numpy as np

from tests.support.oracle_catalogue import Described
from tests.support.oracle_rules import neighbour_counts, population_counts
from tests.support.oracle_sums import HALF_LIVES

CARRIED_BY_THIRDS = (
    "frequency",
    "recent frequency",
    "share of basket",
    "adjusted confidence",
    "popularity",
    *HALF_LIVES,
)


def root(share):
    return 3 * sqrt(share)


def squashed(share):
    return log(1 + 100 * share)


class Scorer:
    """`own` holds the subject's baskets, oldest first, and `days` how long ago each was."""

    def __init__(self, own, days, everyone, sums, listings=()):
        self.described = Described(self, listings) if listings else None
        self.sums = sums
        self.own, self.days, self.total = own[::-1], days[::-1], len(everyone)
        self.supports, self.pairs = population_counts(everyone)
        self.near, self.next = (neighbour_counts(everyone, g) for g in ((-2, -1, 1, 2), (1,)))

    def ages(self, *items):
        return [age for age, basket in enumerate(self.own) if set(items) <= set(basket)]

    def faded(self, basket, factor, strength):
        return 3 * sqrt(sum(factor**n * strength(a) for n, a in enumerate(basket[::-1])))

    def gaps(self, a, b):
        return [(age, self.own[age].index(b) - self.own[age].index(a)) for age in self.ages(a, b)]

    def scores(self, basket, b):
        own, m, ages, supports = self.own, len(self.own), self.ages(b), self.supports

        def share(counts, of=None):
            return lambda a: counts.get((a, b), 0) / (supports.get(of or a, 0) + 20)

        def mean(strength):
            return 3 * sqrt(sum(map(strength, basket)) / max(1, len(basket)))

        def own_rule(a):
            return sum(0.95**n for n in self.ages(a, b)) / (sum(0.95**n for n in self.ages(a)) + 1)

        def neighbour(a):
            near = sum(0.95**age * (1 if gap > 0 else -0.6) / gap for age, gap in self.gaps(a, b))
            return near / (len(self.ages(a)) + 1)

        def lift(a):
            expected = supports.get(a, 0) * supports[b] / self.total
            return max(0, self.pairs.get((a, b), 0) - expected) / (supports.get(a, 0) + 20)

        popular = supports[b] / (self.total + 20)
        rules = [
            (len(self.ages(a, b)) + 5 * share(self.pairs)(a)) / (len(self.ages(a)) + 5)
            for a in basket
        ]
        places = [log(1 + own[age].index(b)) for age in ages]
        latest = list(dict.fromkeys(item for each in own for item in each[::-1]))[:30]
        trends = {
            name: log(1 + 300 * self.sums[name][b] / (self.sums[name][None] + 20))
            for name in HALF_LIVES
        }
        return trends | {
            "taste": root(sum(map(share(self.pairs), latest)) / max(1, len(latest))),
            "frequency": squashed(len(ages) / (m + 1)),
            "recent frequency": squashed(
                sum(0.9**n for n in ages) / (sum(0.9**n for n in range(m)) + 1)
            ),
            "share of basket": squashed(3 * sum(1 / len(own[n]) for n in ages) / (m + 1)),
            "bought": float(bool(ages)),
            "fresh": 2 / (2 + self.days[ages[0]]) if ages else 0,
            "lapse": log(1 + self.days[ages[0]]) / 2 if ages else 0,
            "position": abs(np.mean(places) - log(1 + len(basket))) if ages else 0,
            "mean rule": mean(own_rule),
            "neighbour": self.faded(basket, 0.5, neighbour),
            "follower": self.faded(
                basket,
                0.2,
                lambda a: sum(g == 1 for _, g in self.gaps(a, b)) / (len(self.ages(a)) + 1),
            ),
            "adjusted confidence": squashed(max([(len(ages) + 5 * popular) / (m + 5), *rules])),
            "popularity": log(1 + supports[b]),
            "lift": mean(lift),
            "population neighbour": self.faded(basket, 0.4, share(self.near)),
            "population follower": self.faded(basket, 0.2, share(self.next)),
            "population area": self.faded(basket, 0.85, share(self.near)),
            "reverse neighbour": self.faded(basket, 0.5, share(self.near, b)),
        }

    def context(self, basket):
        step, m, order = len(basket), len(self.own), np.zeros(2)
        for n, item in enumerate(basket):
            came = self.scores(basket[:n], item)
            order += ([came["neighbour"], came["population neighbour"]] - order) / 3
        familiar = (2 * sum(bool(self.ages(item)) for item in basket) - step) / (step + 2)
        by_history = 1 / (1 + m), log(1 + m) / 4 - 0.5, familiar * (m > 0)
        return np.array([1, step == 0, log(1 + step) / 2 - 1, *by_history, *order])

    def fine_scores(self, basket, b):
        own, ages, n = self.own, self.ages(b), self.supports[b]
        days = [self.days[age] for age in ages]
        last = basket[-1] if basket else None
        due = 0
        if len(ages) > 1:
            due = log((1 + days[0]) / (1 + np.mean(np.diff(days)))) / 2
        likeness = [exp(3 * (cos(2 * pi * each) - 1)) for each in self.days]
        places = [(own[age].index(b) + 0.5) / len(own[age]) - 0.5 for age in ages]
        missing = [[item for item in each if item not in basket] for each in own]
        in_line = sum(0.95 ** (2 * age) / (missing[age].index(b) + 1) for age in ages if age < 20)
        gaps = [each for a in basket for each in self.gaps(a, b)]
        before = sum(0.95**age for age, gap in gaps if gap < 0)
        after = sum(0.95**age for age, gap in gaps if gap > 0)

        def beside(holds):
            weights = {age: 0.95**age for age in self.ages(last)}
            found = sum(w for age, w in weights.items() if holds(own[age], own[age].index(last)))
            return root(found / (sum(weights.values()) + 1))

        def in_population(counts):
            return root(counts.get((last, b), 0) / (self.supports.get(last, 0) + 20))

        opened = sum(0.9**age for age in ages if own[age][0] == b)
        expected_likeness = len(ages) * np.mean(likeness or [0])
        return {
            "in last basket": 0 in ages,
            "in second last basket": 1 in ages,
            "in third last basket": 2 in ages,
            "lately": sum(0.6**age for age in ages),
            "age": log(1 + ages[0]) / 2 if ages else 0,
            "rate since first": 2 * len(ages) / (ages[-1] + 2) if ages else 0,
            "count": log(len(ages) or 1),
            "this month": log(1 + sum(2 ** (-each / 30) for each in days)),
            "due": due,
            "off schedule": abs(due),
            "time of day": log((sum(likeness[age] for age in ages) + 1) / (expected_likeness + 1)),
            "opens own baskets": root(opened / (sum(0.9**age for age in range(len(own))) + 1)),
            "own place": 4 * sum(places) / (len(ages) + 1),
            "next in line": root(
                in_line / (1 + sum(0.95 ** (2 * a) for a in range(len(own[:20]))))
            ),
            "usually before": 2 * before / (before + after + 2),
            "usually after": 2 * after / (before + after + 2),
            "directly after": beside(lambda each, at: each[at + 1 : at + 2] == [b]),
            "directly before": beside(lambda each, at: at and each[at - 1] == b),
            "first missing after": beside(
                lambda each, at: [item for item in each[at:] if item not in basket][:1] == [b]
            ),
            "population directly after": in_population(self.next),
            "population beside": in_population(self.near),
            "rebought at once": root((self.sums["prompt repeats"][b] + 1) / (n + 5)),
            "rebought": 2 * (self.sums["repeats"][b] + 1) / (n + 3),
            "opens baskets": root((self.sums["openings"][b] + 0.5) / (n + 5)),
            "usual share": root((self.sums["shares"][b] + 0.5) / (n + 5)),
            "usual place": 4 * self.sums["places"][b] / (n + 5),
        }

    def stages(self, basket, first_weights):
        """The candidates, and each stage's logits as a function of its weights, by feature."""
        items = sorted(self.supports.keys() - set(basket))
        context = self.context(basket)
        scores = [self.scores(basket, item) for item in items]
        fine = [self.fine_scores(basket, item) for item in items]
        for item, own, own_fine in zip(items, scores, fine, strict=True) if self.described else ():
            own |= self.described.scores(basket, item)
            own_fine |= self.described.fine_scores(basket, item)

        def first(weights):
            slopes = {name: row @ context for name, row in weights.items()}
            return np.array([sum(slopes[name] * x for name, x in own.items()) for own in scores])

        base = first(first_weights)
        rows = [
            own_fine
            | {name: x / (3 if name in CARRIED_BY_THIRDS else 1) for name, x in own.items()}
            | {"first stage": max(-3, 2 + log_chance / 2)}
            for own_fine, own, log_chance in zip(fine, scores, log_softmax(base), strict=True)
        ]
        knots = np.arange(12) / 3 - 1
        curves = [slice(20, 32) if self.ages(item) else slice(8, 20) for item in items]

        def second(weights):
            return base + [
                sum(
                    own[:8] @ context * row[name] + np.interp(row[name], knots, own[curve])
                    for name, own in weights.items()
                    if name in row
                )
                for row, curve in zip(rows, curves, strict=True)
            ]

        return items, first, second


def log_softmax(logits):
    return logits - np.logaddexp.reduce(logits)


def slope_of_loss(logits_for, weights, came, name):
    """Of the log loss, in one feature's weights, by central differences."""
    slope = np.zeros(len(weights[name]))
    for place, nudge in enumerate(1e-4 * np.eye(len(slope))):
        up, down = (
            -log_softmax(logits_for(weights | {name: weights[name] + way * nudge}))[came]
            for way in (1, -1)
        )
        slope[place] = (up - down) / 2e-4
    return slope
