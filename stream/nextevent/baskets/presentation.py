"""What a shop sees of nextevent: its words, its main settings and its sample."""

from nextevent import samples
from nextevent.core.presentation import Demo, Guide, Words

WORDS = Words(
    subject="shopper",
    baseline="each shopper's most frequent items",
    subject_placements={
        "basket": "Your usual order: the whole next basket, repeats and new items together",
        "due": "Buy it again: what the shopper will need now",
        "discover": "New for you: what they have never bought",
    },
    item_placements={"together": "Goes with this item", "substitutes": "Instead of this item"},
    limit="Whether it sells more is another question, which an experiment with a holdout answers.",
)
GUIDE = Guide(
    main_settings=("shadow", "catalogue"),
    reports_blend=True,
    advises_blend=True,
    demo=Demo(samples.GROCERIES, 20, "nextevent.baskets.demo:walk_through_a_cart"),
)
