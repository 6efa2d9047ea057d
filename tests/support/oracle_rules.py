"""Ranking by brute force: try every rule against every basket, in exact fractions."""

from fractions import Fraction


def rank(history, basket, model="adjusted-confidence", k=5, theta=2, top=5, **_):
    def count(*items):
        return sum(set(items) <= set(past) for past in history)

    def score(left, item):
        together, support = count(*left, item), count(*left)
        if together == 0 or (model == "min-support" and support < theta):
            return 0
        return together / (support + Fraction(str(k) if model == "adjusted-confidence" else 0))

    lefts = [()] + ([] if model == "support" else [(item,) for item in basket])
    entries = []
    for item in {item for past in history for item in past} - set(basket):
        left = max(lefts, key=lambda left: (score(left, item), count(*left)))
        because = {"if": list(left), "together": count(*left, item), "support": count(*left)}
        if score(left, item) > 0:
            entries.append(
                {
                    "item": item,
                    "score": score(left, item),
                    "because": because | {"source": "personal"},
                }
            )
    return sorted(entries, key=lambda e: (-e["score"], -count(e["item"]), e["item"]))[:top]
