"""Ranking by brute force: try every rule against every basket, in exact fractions."""

import math
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import combinations


def rank(history, basket, everyone=(), listings=(), **settings):
    return Ranking(history, basket, everyone, {e["item"]: e for e in listings}, **settings).list()


def population_counts(everyone, directed=False):
    """Supports by item, and pair counts by (a, b)."""
    pairs = Counter(pair for past in everyone for pair in combinations(past, 2))
    if not directed:
        pairs += Counter({(b, a): count for (a, b), count in pairs.items()})
    return Counter(item for past in everyone for item in past), pairs


def shown(count):
    return Fraction(math.floor(count * 10**6 + Fraction(1, 2)), 10**6)


@dataclass
class Ranking:
    history: list
    basket: list
    everyone: list
    listings: dict
    model: str = "adjusted-confidence"
    k: float = 5
    theta: int = 2
    top: int = 5
    prior: str = "collaborative"
    min_score: float = 0
    directed: bool = False
    max_left: int = 1
    frequent: int = 0
    half_life: float | None = None
    recency_window: int = 10
    revenue_strength: float = 0.1
    category_left: list = field(default_factory=list)
    negate: list = field(default_factory=list)
    veto: list = field(default_factory=list)
    block: list = field(default_factory=list)

    def __post_init__(self):
        self.adjusts = self.model == "adjusted-confidence"
        self.k = Fraction(str(self.k)) if self.adjusts else 0
        self.theta = self.theta if self.model == "min-support" else 0
        if not self.adjusts and self.prior != "collaborative":
            self.prior = "none"
        window = self.recency_window if self.prior == "recency" else len(self.history)
        base = Fraction(1, 2 ** int(1 / self.half_life)) if self.half_life else Fraction(1)
        weighted = [(past, base**age) for age, past in enumerate(reversed(self.history))]
        self.recent, self.older = weighted[:window], weighted[window:]
        everyone = self.everyone if self.prior == "collaborative" else []
        self.supports, self.pairs = population_counts(everyone, self.directed)

    def names_of(self, item):
        return {item, f"category:{self.listings.get(item, {}).get('category')}"}

    def holds(self, past, left, unless):
        return set(left) <= set(past) and not any(unless in self.names_of(i) for i in past)

    def counts(self, baskets, left, unless, item):
        held = [(past, weight) for past, weight in baskets if self.holds(past, left, unless)]
        together = sum(
            weight
            for past, weight in held
            if item in past
            and not (self.directed and any(past.index(a) > past.index(item) for a in left))
        )
        return together, sum(weight for _, weight in held)

    def is_allowed(self, left):
        seen = sum(set(left) <= set(past) for past in self.history)
        categories = Counter(self.listings.get(item, {}).get("category") for item in left)
        limits = dict(each.split("=") for each in self.category_left)
        within = all(categories[name] <= int(limit) for name, limit in limits.items())
        return within and seen >= max(self.frequent, len(left) > 1)

    @cached_property
    def sides(self):
        """In the order in which a growing basket completes them."""
        if self.model == "support":
            return [((), None)]
        sizes = range(self.max_left + 1)
        lefts = [left for size in sizes for left in combinations(self.basket, size)]
        lefts.sort(key=lambda left: [self.basket.index(item) for item in reversed(left)])
        absent = [name for name in self.negate if self.holds(self.basket, (), name)]
        sides = [(left, name) for left in lefts for name in [None, *absent]]
        return [sides[0], *(side for side in sides[1:] if self.is_allowed(side[0]))]

    @cached_property
    def top_rows(self):
        rows = {
            a: sorted((-count, b) for (left, b), count in self.pairs.items() if left == a)[:50]
            for a in self.basket
        }
        return {a: {b: -count for count, b in row} for a, row in rows.items()}

    def prior_of(self, left, unless, item, support):
        """p, and the left side and counts behind it."""
        if self.prior == "collaborative" and not unless and (self.adjusts or not left):
            found = [((a,), self.top_rows[a].get(item, 0), self.supports[a]) for a in left]
            found = found or [((), self.supports[item], len(self.everyone))]
            best = max(found, key=lambda each: Fraction(each[1], each[2] + 20))
            return Fraction(best[1], best[2] + 20), best
        if self.prior == "recency":
            together, older = self.counts(self.older, left, unless, item)
            return Fraction(together) / (older or 1), (left, together, older)
        if self.prior == "revenue" and (support or not (left or unless)):
            prices = {name: Fraction(each.get("price", 0)) for name, each in self.listings.items()}
            highest = max(prices.values(), default=0) or 1
            return Fraction(self.revenue_strength) * prices.get(item, 0) / highest, None
        return 0, None

    def rule(self, left, unless, item):
        together, support = self.counts(self.recent, left, unless, item)
        p, prior = self.prior_of(left, unless, item, support)
        if self.adjusts:
            score = (together + self.k * p) / (support + self.k) if support else p
        elif together and support >= self.theta:
            score = together / support
        else:
            score = p / (support + 1)
        own = {"if": list(left), "together": shown(together), "support": shown(support)}
        because = own | {"source": "personal"} | ({"unless": [unless]} if unless else {})
        if p and prior:
            other = {"if": list(prior[0]), "together": shown(prior[1]), "support": shown(prior[2])}
            weaker = not together or together < self.k * p or support < self.theta
            if self.prior == "collaborative" and weaker:
                because, other = other | {"source": "population"}, own
            because["other"] = {k: v for k, v in other.items() if k != "if" or len(left) > 1}
        return (score, support, -len(left) - bool(unless)), because

    def strongest_veto(self, item):
        counts = [self.counts(self.recent, *side, item) for side in self.sides if side[0]]
        vetoes = [(s - t) / (s + self.k) for t, s in counts if s and s >= self.theta]
        return max(vetoes, default=0) if self.names_of(item) & set(self.veto) else 0

    def list(self):
        entries = []
        for item in {*self.listings, *self.supports}.union(*self.history) - set(self.basket):
            sides = [side for side in self.sides if side[1] not in self.names_of(item)]
            (score, *_), because = max((self.rule(*s, item) for s in sides), key=lambda r: r[0])
            is_blocked = self.names_of(item) & set(self.block)
            is_available = self.listings.get(item, {}).get("available", True)
            least = max(self.strongest_veto(item), self.min_score)
            if score > 0 and score >= least and is_available and not is_blocked:
                bought = self.counts(self.recent, (), None, item)[0]
                order = -score, -bought, -self.supports[item], item
                entries.append((order, {"item": item, "score": score, "because": because}))
        return [entry for _, entry in sorted(entries)[: self.top]]


def neighbour_counts(baskets, gaps):
    """The baskets in which b came one of these numbers of places after a."""
    places = [{item: place for place, item in enumerate(basket)} for basket in baskets]
    return Counter((a, b) for at in places for a in at for b in at if at[b] - at[a] in gaps)
