"""The blend in plain numpy, from its definitions in docs/blend.md. Every item is a candidate."""

from math import log, sqrt

import numpy as np

from tests.support.oracle_rules import neighbour_counts, population_counts


def squashed(share):
    return log(1 + 100 * share)


class Scorer:
    """`own` holds the subject's baskets, oldest first, and `days` how long ago each was."""

    def __init__(self, own, days, everyone):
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
        return {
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

    def chances(self, basket, weights):
        """`weights` is by score, then by context."""
        items = sorted(self.supports.keys() - set(basket))
        scores = np.array([list(self.scores(basket, item).values()) for item in items])
        odds = np.exp(scores @ weights @ self.context(basket))
        return dict(zip(items, odds / odds.sum(), strict=True))

    def gradient(self, basket, came, weights):
        """Of the log loss, by central differences."""
        items = sorted(self.supports.keys() - set(basket))
        scores = np.array([list(self.scores(basket, item).values()) for item in items])
        context, gradient = self.context(basket), np.zeros_like(weights)

        def loss(moved):
            logits = scores @ moved @ context
            return np.logaddexp.reduce(logits) - logits[items.index(came)]

        for place in np.ndindex(weights.shape):
            nudge = np.zeros_like(weights)
            nudge[place] = 1e-5
            gradient[place] = (loss(weights + nudge) - loss(weights - nudge)) / 2e-5
        return gradient
