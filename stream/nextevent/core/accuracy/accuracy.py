"""The sums behind accuracy, over closed baskets.

Only sums and counts are kept, so those of several partitions or periods add up exactly. Rates are
derived from them, never added. They are stored as they stand: add fields at the end only.
"""

from msgspec import Struct

from nextevent.core.accuracy.intervals import Ratio
from nextevent.core.models.model_set import BASELINE
from nextevent.core.records import MAIN, Accuracy, Difference, Losses
from nextevent.core.subjects.scorecard import Scorecard
from nextevent.core.subjects.sums import Parts

_THOUSANDTHS = 1000
ZERO = "zero"
"""A rival that is never right. The lead over it is AvgCorrect itself."""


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
    """The number and the total of further baskets, of which it is not known whose they were."""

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
    answered: int | None = None
    leads: dict[str, Mean] = {}
    """By rival: this model's AvgCorrect less the rival's. `tallies.count_cards` counts them."""

    def count(self, card: Scorecard) -> None:
        self.baskets += 1
        self.steps += card.steps
        self.correct_shares += card.avg_correct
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

    def accuracy(self) -> Accuracy:
        avg_correct = self.correct_shares / (self.baskets or 1)
        steps = self.steps or 1
        losses = [total / self.baskets_with_losses for total in self.losses or ()]
        own = self.leads.get(ZERO, Mean())
        # An interval of only some of the baskets would not be that of their AvgCorrect.
        limits = own.ratio().limits() if own.baskets == self.baskets else None
        return Accuracy(
            baskets=self.baskets,
            steps=self.steps,
            avg_correct=avg_correct,
            loss=1 - avg_correct,
            hit_rate=self.hits / steps,
            mrr=self.reciprocal_ranks / steps,
            revenue=self.revenue,
            losses=Losses(*losses) if losses else None,
            versus_main=self.leads.get(MAIN, Mean()).difference(),
            coverage=None if self.answered is None else self.answered / steps,
            low=max(0.0, limits[0]) if limits else None,
            high=min(1.0, limits[1]) if limits else None,
            versus_baseline=self.leads.get(BASELINE, Mean()).difference(),
        )
