"""The sums behind an experiment, and the figures and intervals that follow from them.

The subject is the unit: it is what was randomised, and one subject's baskets are not independent.
So each arm keeps sums, and sums of squares, of its subjects' running totals. Those of several
partitions add up. They are stored as they stand: add fields at the end only.
"""

import math

from msgspec import Struct, field

from nextevent.records import ArmResult, Estimate, ExperimentResult, Lead, Sales
from nextevent.subjects.exposure import Outcomes

_Z_95 = 1.96
# An arm's size is this many standard errors off by chance about once in 2,000 experiments.
_Z_MISMATCH = 3.5


class Moments(Struct, array_like=True, gc=False):
    """Of one figure, over an arm's subjects."""

    total: float = 0.0
    squares: float = 0.0

    def change(self, old: float, new: float) -> None:
        self.total += new - old
        self.squares += new * new - old * old

    def mean_and_variance(self, subjects: int) -> tuple[float, float]:
        """The variance is that of the mean."""
        mean = self.total / subjects
        return mean, max(0.0, self.squares - self.total * mean) / (subjects - 1) / subjects


class ArmSums(Struct, array_like=True):
    subjects: int = 0
    items: Moments = field(default_factory=Moments)
    revenue: Moments = field(default_factory=Moments)
    shown: Moments = field(default_factory=Moments)
    adds: Moments = field(default_factory=Moments)
    adds_by_shown: float = 0.0
    credited: float = 0.0

    def change(self, old: Outcomes, new: Outcomes) -> None:
        """One subject's totals have changed."""
        self.items.change(old.items, new.items)
        self.revenue.change(old.revenue, new.revenue)
        self.shown.change(old.shown, new.shown)
        self.adds.change(old.adds, new.adds)
        self.adds_by_shown += new.adds * new.shown - old.adds * old.shown
        self.credited += new.credited - old.credited

    def adds_per_list(self) -> Estimate | None:
        """A ratio of two sums, whose interval is by the delta method."""
        if not self.shown.total:
            return None
        rate = self.adds.total / self.shown.total
        residues = self.adds.squares - 2 * rate * self.adds_by_shown + rate**2 * self.shown.squares
        variance = max(0.0, residues) * self.subjects / (self.subjects - 1) / self.shown.total**2
        return _estimate(rate, variance)


class ArmDesign(Struct, array_like=True, frozen=True):
    name: str
    share: float
    model: str | None
    """None for the holdout."""


class Experiment(Struct, array_like=True):
    design: tuple[ArmDesign, ...] = ()
    """Empty if there has been none."""
    serial: int = 0
    """How often the design has changed."""
    sums: dict[str, ArmSums] = {}

    def note_design(self, design: tuple[ArmDesign, ...]) -> None:
        """Start afresh if it is another. None at all only pauses it: the flags may be forgotten."""
        if design and design != self.design:
            self.design = design
            self.serial += 1
            self.sums = {}

    def result(self) -> ExperimentResult | None:
        if not self.design:
            return None
        # The holdout if there is one, else the serving model if it has a share, else the first.
        names = [arm.name for arm in self.design]
        control = next((name for name in ("holdout", "main") if name in names), names[0])
        arms = {arm.name: self._result_of(arm, control) for arm in self.design}
        return ExperimentResult(control, arms, _mismatch(arms))

    def _result_of(self, arm: ArmDesign, control_name: str) -> ArmResult:
        sums = self.sums.get(arm.name, ArmSums())
        sales = Sales(round(sums.shown.total), round(sums.adds.total), sums.credited)
        if sums.subjects < 2:
            return ArmResult(arm.model, arm.share, sums.subjects, sales)
        items = sums.items.mean_and_variance(sums.subjects)
        revenue = sums.revenue.mean_and_variance(sums.subjects)
        control = self.sums.get(control_name, ArmSums())
        lead = None
        if control is not sums and control.subjects >= 2:
            lead = Lead(
                _difference(items, control.items.mean_and_variance(control.subjects)),
                _difference(revenue, control.revenue.mean_and_variance(control.subjects)),
            )
        estimates = _estimate(*items), _estimate(*revenue), sums.adds_per_list()
        return ArmResult(arm.model, arm.share, sums.subjects, sales, *estimates, lead)


def _estimate(value: float, variance: float) -> Estimate:
    margin = _Z_95 * math.sqrt(variance)
    return Estimate(value, value - margin, value + margin)


def _difference(one: tuple[float, float], other: tuple[float, float]) -> Estimate:
    """Of two independent means, each with its variance."""
    return _estimate(one[0] - other[0], one[1] + other[1])


def _mismatch(arms: dict[str, ArmResult]) -> str | None:
    everyone = sum(arm.subjects for arm in arms.values())
    for name, arm in arms.items():
        expected = everyone * arm.share
        spread = math.sqrt(expected * max(0.0, 1 - arm.share))
        if abs(arm.subjects - expected) > 1 + _Z_MISMATCH * spread:
            return (
                f"The arm {name} has {arm.subjects:,} of {everyone:,} subjects, where about "
                f"{expected:,.0f} were due. Check that every arm's events are sent, with a "
                "list-shown even for an empty list."
            )
    return None
