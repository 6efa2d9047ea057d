"""The lists that a shop could make without a model."""

from nextevent.offline.holdout import Split


def baseline_lists(split: Split, top: int) -> dict[str, list[list[str]]]:
    """By name: a list for each test. Of a shopper's equal items, the latest bought comes first."""
    best = sorted(split.sales, key=lambda item: (-split.sales[item], item))[:top]
    own = [[item for item, _ in test.bought.most_common(top)] for test in split.tests]
    return {
        "best-sellers": [best] * len(own),
        "buy again": own,
        "buy again, then best-sellers": [list(dict.fromkeys(each + best))[:top] for each in own],
    }
