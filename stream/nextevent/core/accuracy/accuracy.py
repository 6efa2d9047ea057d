"""The sums behind accuracy, over closed baskets.

Only sums and counts are kept, so those of several partitions or periods add up exactly. Rates are
derived from them, never added. They are stored as they stand: add fields at the end only.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from msgspec import Struct, field

from nextevent.core.accuracy.intervals import Ratio
from nextevent.core.records import Accuracy, Difference, Losses
from nextevent.core.subjects.ledger import Parts, figure_key
from nextevent.core.subjects.scorecard import Scorecard

_THOUSANDTHS = 1000
MODELS = "model"
SLICES = "slice"
"""Two groups of tallies. That of a placement is its name."""
# Nearly every subject has a part in these, so they get keys of one byte. Add at the end only.
_USUAL = (
    (MODELS, "main"),
    *((SLICES, name) for name in ("baseline", "repeat", "new", "baseline repeat", "baseline new")),
    *((SLICES, f"history {baskets}") for baskets in ("0", "1-2", "3-9", "10-29", "30+")),
)


class Mean(Struct, array_like=True, gc=False):
    """Of a value that each basket has, such as a lead, with the sums for its interval.

    Those are over subjects, each with n baskets whose values add up to s thousandths.
    """

    baskets: int = 0
    total: float = 0.0
    s_squares: float = 0.0
    products: float = 0.0
    n_squares: int = 0
    subjects: int = 0
    unassigned: list[float] | None = None
    """The number and the total of the baskets of formats 1 and 2, which did not note whose."""

    def __post_init__(self) -> None:
        if self.baskets and not self.n_squares:
            self.unassigned = [self.baskets, self.total]
            self.baskets = 0
            self.total = self.s_squares = 0.0

    def count(self, value: float, parts: Parts, key: int, baskets: int = 1) -> None:
        """`parts` are those of the basket's subject, and `key` is this figure's."""
        n, s = parts.get(key) or (0, 0)
        new_n = n + baskets
        new_s = s + round(value * _THOUSANDTHS)
        parts[key] = new_n, new_s
        self.baskets += baskets
        self.total += value
        self.s_squares += new_s * new_s - s * s
        self.products += new_s * new_n - s * n
        self.n_squares += new_n * new_n - n * n
        if not n:
            self.subjects += 1

    def join(self, one: tuple[int, int], other: tuple[int, int]) -> None:
        """Two subjects, with these parts, have turned out to be the same."""
        (n, s), (other_n, other_s) = one, other
        self.s_squares += 2 * s * other_s
        self.products += s * other_n + other_s * n
        self.n_squares += 2 * n * other_n
        self.subjects -= 1

    def ratio(self) -> Ratio:
        return Ratio(
            self.subjects,
            self.baskets,
            self.total,
            self.n_squares,
            self.s_squares / _THOUSANDTHS**2,
            self.products / _THOUSANDTHS,
        )

    def difference(self) -> Difference | None:
        """With an interval, it leaves out the unassigned baskets. Without, it is of all."""
        if limits := self.ratio().limits():
            low, high = limits
            return Difference(
                self.baskets, self.total / self.baskets, max(-1.0, low), min(1.0, high)
            )
        baskets, total = self.unassigned or (0, 0.0)
        baskets = round(baskets) + self.baskets
        return Difference(baskets, (total + self.total) / baskets) if baskets else None


class Keys(NamedTuple):
    """Under which a subject has its parts in a tally's means."""

    own: int
    versus_main: int
    versus_baseline: int


@cache
def keys_of(group: str, name: str) -> Keys:
    if (group, name) in _USUAL:
        first = len(Keys._fields) * _USUAL.index((group, name))
        return Keys(first, first + 1, first + 2)
    return Keys(*(figure_key(group, name, figure) for figure in Keys._fields))


class Tally(Struct, array_like=True):
    """One model's scorecards, summed."""

    baskets: int = 0
    steps: int = 0
    correct_shares: float = 0.0
    """The sum of the baskets' AvgCorrect."""
    hits: int = 0
    reciprocal_ranks: float = 0.0
    revenue: float | None = None
    losses: list[float] | None = None
    baskets_with_losses: int = 0
    versus_main: Mean | None = None
    answered: int | None = None
    versus_baseline: Mean | None = None
    versus_zero: Mean = field(default_factory=Mean)
    """For the interval of AvgCorrect itself, which has none unless all its baskets are in this."""

    def count(self, card: Scorecard, parts: Parts, keys: Keys) -> None:
        self.baskets += 1
        self.steps += card.steps
        correct_share = card.avg_correct
        self.correct_shares += correct_share
        self.versus_zero.count(correct_share, parts, keys.own)
        self.hits += card.hits
        self.reciprocal_ranks += card.reciprocal_ranks
        if card.revenue is not None:
            self.revenue = (self.revenue or 0.0) + card.revenue
        if card.answered is not None:
            self.answered = (self.answered or 0) + card.answered
        if card.losses:
            self.baskets_with_losses += 1
            so_far = self.losses or [0.0] * len(card.losses)
            self.losses = list(map(sum, zip(card.losses, so_far, strict=True)))

    def compare(self, lead: float, parts: Parts, keys: Keys) -> None:
        self.versus_main = self.versus_main or Mean()
        self.versus_main.count(lead, parts, keys.versus_main)

    def compare_with_baseline(self, lead: float, parts: Parts, keys: Keys) -> None:
        self.versus_baseline = self.versus_baseline or Mean()
        self.versus_baseline.count(lead, parts, keys.versus_baseline)

    def means(self, keys: Keys) -> Iterator[tuple[int, Mean]]:
        means = self.versus_zero, self.versus_main, self.versus_baseline
        return ((key, mean) for key, mean in zip(keys, means, strict=True) if mean)

    def accuracy(self) -> Accuracy:
        avg_correct = self.correct_shares / (self.baskets or 1)
        steps = self.steps or 1
        losses = [total / self.baskets_with_losses for total in self.losses or ()]
        is_whole = self.versus_zero.baskets == self.baskets
        own = self.versus_zero.ratio().limits() if is_whole else None
        return Accuracy(
            baskets=self.baskets,
            steps=self.steps,
            avg_correct=avg_correct,
            loss=1 - avg_correct,
            hit_rate=self.hits / steps,
            mrr=self.reciprocal_ranks / steps,
            revenue=self.revenue,
            losses=Losses(*losses) if losses else None,
            versus_main=self.versus_main.difference() if self.versus_main else None,
            coverage=None if self.answered is None else self.answered / steps,
            low=max(0.0, own[0]) if own else None,
            high=min(1.0, own[1]) if own else None,
            versus_baseline=self.versus_baseline.difference() if self.versus_baseline else None,
        )
