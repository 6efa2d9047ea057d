"""What a shop sees of nextevent: its words, its main settings and its sample."""

from nextevent import samples
from nextevent.core.presentation import Demo, Guide, Words

WORDS = Words(
    subject="customer",
    basket="order",
    item="product",
    scored="order",
    counted="order",
    simple_lists={
        "best-sellers": "Best-sellers",
        "buy-again": "Buy again",
        "combined": "Buy again mixed with best-sellers",
    },
    baseline="each customer's most frequent products, then the best-sellers",
    kinds_title="Repeat and new products",
    kinds={"repeat": "A product they had bought before", "new": "One that was new to them"},
    subject_placements={
        "basket": "Your usual order: the whole next order, repeats and new products together",
        "due": "Buy it again: what the customer will need now",
        "discover": "New for you: what they have never bought",
    },
    item_placements={
        "together": "Goes with this product",
        "substitutes": "Instead of this product",
    },
    use_of_catalogue="Give --catalogue. The blend also ranks by names, categories and prices.",
    limit="Whether it sells more is another question, which an experiment with a holdout answers.",
)
GUIDE = Guide(
    main_settings=("shadow", "catalogue"),
    reports_blend=True,
    advises_blend=True,
    demo=Demo(samples.GROCERIES, 100, "nextevent.baskets.demo:walk_through_a_cart"),
)
