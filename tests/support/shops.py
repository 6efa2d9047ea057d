"""An invented shop whose complements and substitutes are known, because they were planted."""

import random

COLAS = "red cola", "blue cola"
DIPS = "salsa", "guacamole"
NOISE = [f"odd {number}" for number in range(80)]


def planted_baskets(count=3000, seed=0):
    """Milk is in 80% of them.

    Chips bring one of the dips, pizza one of the colas, and pasta sauce.
    """
    draw = random.Random(seed)
    for _ in range(count):
        items = draw.sample(NOISE, 3) + ["milk"] * (draw.random() < 0.8)
        for leader, followers in (("chips", DIPS), ("pizza", COLAS), ("pasta", ["sauce"])):
            if draw.random() < 0.12:
                items += [leader] + [draw.choice(followers)] * (draw.random() < 0.8)
        draw.shuffle(items)
        yield items
