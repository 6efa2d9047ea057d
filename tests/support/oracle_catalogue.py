"""The blend's features of names, categories and prices, from the formulas that declare them."""

from math import log, sqrt

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer


def name_vectors(names):
    """By item, from scikit-learn. `names` is by item, and their words are between spaces."""
    matrix = TfidfVectorizer(binary=True, token_pattern=r"\S+").fit_transform(names.values())
    return dict(zip(names, matrix.toarray(), strict=True))


class Described:
    """Adds to a `Scorer`. Each listing is a dictionary, and may lack any field but `item`."""

    def __init__(self, scorer, listings):
        self.scorer = scorer
        names, self.categories, prices = (
            {each["item"]: each[field] for each in listings if field in each}
            for field in ("name", "category", "price")
        )
        self.vectors = name_vectors(names)
        self.no_name = 0 * next(iter(self.vectors.values()))
        median = np.median(list(prices.values()))
        self.levels = {item: log(price / median) for item, price in prices.items()}

    def vector(self, item):
        return self.vectors.get(item, self.no_name)

    def cosine(self, b, weights):
        total = sum((weight * self.vector(a) for a, weight in weights.items()), self.no_name)
        return total @ self.vector(b) / (np.linalg.norm(total) or 1)

    def similarity(self, items, b):
        """With the one item, or 0 if there is none."""
        return self.cosine(b, dict.fromkeys(items, 1))

    def rarity(self, b):
        return 5 / (5 + self.scorer.supports[b])

    def scores(self, basket, b):
        last = 2.5 * self.similarity(basket[-1:], b)
        latest = sum(0.7**n * self.similarity([a], b) for n, a in enumerate(basket[::-1]))
        bought = {a: 0.9 ** self.scorer.ages(a)[0] for each in self.scorer.own for a in each}
        return {
            "name like last": last,
            "name like latest": latest,
            "rare and like last": self.rarity(b) * last,
            "rare and like latest": self.rarity(b) * latest,
            "name like history": 2.5 * self.cosine(b, bought),
        }

    def fine_scores(self, basket, b):
        return self.of_name(basket, b) | self.of_category(basket, b) | self.of_price(basket, b)

    def of_name(self, basket, b):
        others = {a: round(self.similarity(basket[-1:], a), 6) for a in self.vectors}
        like = [a for a in sorted(others) if others[a] >= 0.2 and a != basket[-1]]
        like.sort(key=lambda a: -others[a])
        return {
            "rarity": 2 * self.rarity(b),
            "name like second last": 2.5 * self.similarity(basket[-2:-1], b),
            "name like basket": 2.5 * self.similarity(basket, b),
            "name rank": 2 / sqrt(1 + like.index(b)) if b in like else 0,
        }

    def of_category(self, basket, b):
        scorer, category = self.scorer, self.categories.get(b)
        alike = {item for item, each in self.categories.items() if each == category}
        weights = [(0.95**age, a) for age, each in enumerate(scorer.own) for a in each]
        in_category = sum(weight for weight, a in weights if a in alike)
        days = [days for days, each in zip(scorer.days, scorer.own, strict=True) if alike & {*each}]
        near = {item: count for (a, item), count in scorer.near.items() if [a] == basket[-1:]}
        near_in_category = sum(near.get(item, 0) for item in alike)
        found = {
            "category share": log(1 + 100 * in_category / (sum(w for w, _ in weights) + 1)) / 2,
            "share of category": 2 * sum(w for w, a in weights if a == b) / (in_category + 1),
            "category lapse": log(1 + days[0]) / 2 if days else -1,
            "category in basket": log(1 + len(alike & set(basket))),
            "category of last": len(alike & set(basket[-1:])),
            "category near last": 3 * sqrt(near_in_category / (sum(near.values()) + 20)),
        }
        return found if category else dict.fromkeys(found, 0)

    def of_price(self, basket, b):
        def distance(items):
            levels = [self.levels[a] for a in items if a in self.levels]
            return sqrt(abs(self.levels[b] - np.mean(levels))) if levels and b in self.levels else 1

        return {
            "price": self.levels.get(b, 0) / 3,
            "price from history": distance(a for each in self.scorer.own for a in each),
            "price from basket": distance(basket),
            "price from last": distance(basket[-1:]),
        }
