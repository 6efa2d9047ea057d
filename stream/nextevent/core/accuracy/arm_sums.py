"""The sums of an experiment's arms, and the figures and intervals that follow from them.

The subject is the unit: it is what was randomised, and one subject's baskets are not independent.
So each arm keeps sums, and sums of squares, of its subjects' running totals. Those of several
partitions add up. They are stored as they stand: add fields at the end only.
"""

import math
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, field

from nextevent.core.accuracy.intervals import FEW_SUBJECTS, Ratio, limits_of_amount, standard_errors
from nextevent.core.records import ArmResult, Estimate
from nextevent.core.subjects.exposure import Outcomes

# A false alarm withholds every verdict, so it may ever come in only one experiment of a hundred.
_FALSE_ALARMS = 0.01


class Moments(Struct, array_like=True, gc=False):
    """Of one figure, over an arm's subjects."""

    total: float = 0.0
    squares: float = 0.0

    def change(self, old: float, new: float) -> None:
        self.total += new - old
        self.squares += new * new - old * old


class ArmSums(Struct, array_like=True):
    subjects: int = 0
    items: Moments = field(default_factory=Moments)
    revenue: Moments = field(default_factory=Moments)
    shown: Moments = field(default_factory=Moments)
    adds: Moments = field(default_factory=Moments)
    adds_by_shown: float = 0.0
    credited: float = 0.0
    orders: int = 0

    @property
    def observations(self) -> int:
        """The figures move with every order, also once no new subject comes."""
        return self.subjects + self.orders

    def change(self, old: Outcomes, new: Outcomes) -> None:
        """One subject's totals have changed."""
        self.items.change(old.items, new.items)
        self.revenue.change(old.revenue, new.revenue)
        self.shown.change(old.shown, new.shown)
        self.adds.change(old.adds, new.adds)
        self.adds_by_shown += new.adds * new.shown - old.adds * old.shown
        self.credited += new.credited - old.credited
        self.orders += new.orders - old.orders

    def adds_per_list(self) -> Estimate | None:
        shown, adds = self.shown, self.adds
        if not shown.total:
            return None
        ratio = Ratio(
            self.subjects, shown.total, adds.total, shown.squares, adds.squares, self.adds_by_shown
        )
        limits = ratio.limits()
        value = adds.total / shown.total
        return Estimate(value, max(0.0, limits[0]), limits[1]) if limits else Estimate(value)


class PerSubject:
    """One figure's mean in each of the arms, which must all have subjects."""

    def __init__(self, arms: Mapping[str, ArmSums], figure: Literal["items", "revenue"]) -> None:
        self._arms = arms
        self._means: dict[str, float] = {}
        scatters = {}
        for name, arm in arms.items():
            moments: Moments = getattr(arm, figure)
            self._means[name] = moments.total / arm.subjects
            scatters[name] = max(0.0, moments.squares - moments.total**2 / arm.subjects)
        # A small arm seldom has one of the big spenders, and so looks steadier than it is. Its
        # subjects are taken to vary at least as much as those of all the arms do.
        pooled = sum(scatters.values()) / max(1, sum(arm.subjects - 1 for arm in arms.values()))
        self._variances = {
            name: max(pooled, scatters[name] / (arm.subjects - 1)) / arm.subjects
            for name, arm in arms.items()
            if arm.subjects >= FEW_SUBJECTS and pooled
        }
        """Of the means that can have an interval."""

    def of(self, name: str) -> Estimate:
        mean = self._means[name]
        if name not in self._variances:
            return Estimate(mean)
        limits = limits_of_amount(mean, self._variances[name], self._arms[name].observations)
        return Estimate(mean, *limits or ())

    def lead(self, name: str, control: str) -> Estimate:
        lead = self._means[name] - self._means[control]
        if not (name in self._variances and control in self._variances):
            return Estimate(lead)
        errors = standard_errors(self._arms[name].observations + self._arms[control].observations)
        margin = errors * math.sqrt(self._variances[name] + self._variances[control])
        return Estimate(lead, lead - margin, lead + margin)


def mismatch(arms: Mapping[str, ArmResult]) -> str | None:
    """A warning, if an arm's size is further from its share than chance explains."""
    everyone = sum(arm.subjects for arm in arms.values())
    errors = standard_errors(max(1, everyone), _FALSE_ALARMS)
    for name, arm in arms.items():
        expected = everyone * arm.share
        spread = math.sqrt(expected * max(0.0, 1 - arm.share))
        if abs(arm.subjects - expected) > 1 + errors * spread:
            return (
                f"The arm {name} has {arm.subjects:,} of {everyone:,} subjects, where about "
                f"{expected:,.0f} were due. Check that every arm's events are sent, with a "
                "list-shown even for an empty list."
            )
    return None
