"""Sequential rules by brute force, from the formulas in docs/models.md."""

AFTER = [0.7**places for places in range(4)]


def places(basket, a, b):
    """How far b came after a, or None unless the basket has both."""
    return basket.index(b) - basket.index(a) if a in basket and b in basket else None


def whole_counts(baskets, left, item, within=None):
    """What an explanation with this left side must say: `together` and `support`."""
    holding = [basket for basket in baskets if set(left) <= set(basket)]
    together = [basket for basket in holding if item in basket]
    if within:
        together = [basket for basket in together if abs(places(basket, *left, item)) <= within]
    return len(together), len(holding)


def nearness(distance):
    if abs(distance) > len(AFTER):
        return 0
    return AFTER[abs(distance) - 1] * (1 if distance > 0 else 0.5) * 1.4 / (1.5 * sum(AFTER))


def score(own, everyone, basket, b, k=30, half_life=20):
    """`own` is oldest first. `everyone` has each basket with its age in days."""
    own = [(past, 2 ** (-age / half_life)) for age, past in enumerate(reversed(own))]
    recent = sum(2 ** (-days / 3) / len(past) for past, days in everyone if b in past)
    usual = sum(b in past for past, _ in everyone) / (len(everyone) + 20)
    trend = (recent + usual) / (sum(2 ** (-days / 3) for _, days in everyone) + 10)
    if not basket:
        spread = sum(weight / len(past) for past, weight in own if b in past)
        return (spread + 3 * trend) / (sum(weight for _, weight in own) + 3)
    count = sum(weight for past, weight in own if b in past)
    share = (count + 20 * trend) / (sum(weight * len(past) for past, weight in own) + 20)

    def rule(a):
        both = [(past, weight) for past, weight in own if a in past and b in past]
        together = sum(w * (nearness(places(past, a, b)) + 1 / len(past)) for past, w in both)
        gaps = [places(past, a, b) for past, _ in everyone]
        near = sum(0.25 * (gap in (-2, -1, 1, 2)) + 0.15 * (gap == 1) for gap in gaps)
        had = sum(a in past for past, _ in everyone)
        prior = 0.55 * share + 0.45 * max(0, near - 0.2) / (had + 20)
        return (max(0, together - 0.2) + k * prior) / (sum(w for past, w in own if a in past) + k)

    return max(0.8**since * rule(a) for since, a in enumerate(basket[::-1][:4]))
