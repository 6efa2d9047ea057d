"""How the risks of one outcome did on later patients: observed over expected, and the AUC.

Observed risk allows for those who were lost or died. A patient may have been asked about several
times, so intervals come from resampling patients. That of observed over expected also allows for
the risks' own intervals. No figure rests on under `--min-subjects` onsets, or as few non-onsets.
"""

from itertools import groupby
from math import comb, hypot, sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from nextevent.core.accuracy.life_table import QUARTERS, aalen_johansen, wilson
from nextevent.core.presentation import counted
from nextevent.kernels.arrays import Floats
from nextevent.timelines.risk.forecasts import Course

_RESAMPLES = 200
_CLOSE_ENOUGH = 0.8, 1.25
_MOST_BANDS = 5
_ALPHA = 0.05
# A rounded risk may have 0 for its lower limit, and nothing can be divided by that.
_WIDEST = 100
_TESTED = "holds", "holds-for-rules", "too-high", "too-low", "range"
SEXES = {"female": "Women", "male": "Men"}
AGES = {18: "Under 18", 45: "18 to 44", 65: "45 to 64", 80: "65 to 79", 10**4: "80 and over"}
"""By the age at which each group ends."""

Verdict = Literal[
    "holds", "holds-for-rules", "too-high", "too-low", "range", "no-figure", "too-few"
]


class Case(NamedTuple):
    """One patient, asked about at one time."""

    patient: int
    groups: tuple[str, ...]
    risk: float | None
    limits: tuple[float, float] | None
    """Its interval, or the range that was given in its place."""
    course: Course
    has_rule: bool = False


class Figure(Struct):
    """With its 95% interval."""

    value: float
    low: float
    high: float


class Fit(Struct, omit_defaults=True):
    """Of some cases that were given a risk."""

    expected: float
    observed: Figure
    observed_over_expected: Figure
    auc: Figure | None = None


class Performance(Struct, omit_defaults=True):
    """`too-high` and `too-low` are of the risks that were given, beside what then came.

    With `holds-for-rules`, the rules' risks held, and the cohort's average held for the cohort. But
    it overstates the risk of those whom no rule picked out.
    """

    outcome: str
    name: str
    verdict: Verdict
    events: int | None = None
    """Among the cases that the verdict is about. None if they are too few to show."""
    fit: Fit | None = None
    bands: list[Fit] = []
    """By rising risk, for a calibration plot."""
    groups: dict[str, Fit] = {}
    """By sex and by age."""
    mean_range: tuple[float, float] | None = None
    observed: Figure | None = None
    """These two are for an outcome that mostly got ranges."""
    errors: float = 0.0
    """If the risks were off, by how many standard errors."""


class Validation(Struct):
    learned_patients: int
    tested_patients: int
    outcomes: list[Performance]

    @property
    def has_failed(self) -> bool:
        """Of many outcomes, chance alone puts some off. Either one is far off, or too many are."""
        tested = sum(each.verdict in _TESTED for each in self.outcomes)
        errors = [each.errors for each in self.outcomes if each.errors]
        as_many = range(len(errors), tested + 1)
        by_chance = sum(comb(tested, n) * _ALPHA**n * (1 - _ALPHA) ** (tested - n) for n in as_many)
        far_off = NormalDist().inv_cdf(1 - _ALPHA / 4 / max(1, tested))
        return by_chance < _ALPHA / 2 or max(errors, default=0.0) > far_off

    @property
    def has_held(self) -> bool:
        """Whether some outcome's risks were tested and found true."""
        return any(each.verdict in ("holds", "holds-for-rules") for each in self.outcomes)

    @property
    def headline(self) -> str:
        verdicts = [each.verdict for each in self.outcomes]
        partly, ranges = verdicts.count("holds-for-rules"), verdicts.count("range")
        held = verdicts.count("holds") + partly
        failed = verdicts.count("too-high") + verdicts.count("too-low")
        off = f"off for {failed} of {counted(held + ranges + failed, 'outcome')}"
        if self.has_failed:
            return f"Do not rely on its risks: on later patients they were {off}."
        if failed:
            return f"On later patients its risks were {off}, which chance could explain."
        if held:
            said = f"On later patients its risks held, for {counted(held, 'outcome')}."
            aucs = [each.fit.auc for each in self.outcomes if each.fit and each.fit.auc]
            if partly:
                overstated = "the cohort's average overstates the risk of patients with no rule"
                return f"{said} But for {partly}, {overstated}."
            is_blind = aucs and all(auc.low <= 0.5 for auc in aucs)
            return f"{said} But they did not tell those patients apart." if is_blind else said
        if ranges:
            return "It gives only ranges of risk, since the data does not say who was followed."
        return (
            "Its risks could not be tested: there are too few patients, or too few were followed."
        )


def performance_of(outcome: str, name: str, cases: list[Case], least: int) -> Performance:
    given = [each for each in cases if each.risk is not None]
    ranged = [each for each in cases if each.limits and each.risk is None]
    result = Performance(outcome, name, "too-few" if given or ranged else "no-figure")
    judged = given if len(given) >= len(ranged) else ranged
    if _may_be_shown(judged, least):
        result.events = _onsets_in(judged)
    if not judged:
        return result
    if judged is ranged:
        low, high = np.mean([each.limits or () for each in ranged], axis=0).tolist()
        result.mean_range = low, high
        result.verdict = "range"
        if result.events:
            result.observed = _Sample(ranged).observed()
            # Losses that nobody reported can only hide events, so fewer than the range is no miss.
            if result.observed.low > high:
                result.verdict = "too-low"
                result.errors = _errors(result.observed, Figure(high, high, high))
        return result

    sample = _Sample(given)
    fit = sample.fit()
    ratio = fit.observed_over_expected
    if _holds(ratio):
        result.verdict = "holds" if result.events else "too-few"
    elif ratio.value < 1 and result.events and _holds_as_labelled(given, fit.observed):
        result.verdict = "holds-for-rules"
    else:
        result.verdict = "too-low" if ratio.value > 1 else "too-high"
        result.errors = _errors(fit.observed, sample.expected)
    if result.events:
        result.fit = fit
        result.bands = [_Sample(band).fit() for band in _bands_of(given, least)]
        for group in (*SEXES.values(), *AGES.values()):
            own = [each for each in given if group in each.groups]
            others = [each for each in given if group not in each.groups]
            if _may_be_shown(own, least) and not 0 < _onsets_in(others) < least:
                result.groups[group] = _Sample(own).fit()
    return result


def _holds(ratio: Figure) -> bool:
    return _CLOSE_ENOUGH[0] <= ratio.value <= _CLOSE_ENOUGH[1] or ratio.low <= 1 <= ratio.high


def _holds_as_labelled(cases: list[Case], of_all: Figure) -> bool:
    """Whether the rules' risks hold for their patients, and the cohort's average for everyone."""
    ruled = [each for each in cases if each.has_rule]
    others = [each for each in cases if not each.has_rule]
    if not (ruled and others):
        return False
    of_rules = _Sample(ruled).fit().observed_over_expected
    return _holds(of_rules) and _holds(_ratio(of_all, _Sample(others).expected))


def _onsets_in(cases: list[Case]) -> int:
    return round(sum(sum(each.course.onsets) for each in cases))


def _may_be_shown(cases: list[Case], least: int) -> bool:
    return least <= _onsets_in(cases) <= len(cases) - least


def _bands_of(cases: list[Case], least: int) -> list[list[Case]]:
    """About equal in onsets. Cases with the same risk stay together."""
    wanted = max(least, _onsets_in(cases) // _MOST_BANDS)
    bands: list[list[Case]] = [[]]
    for _, alike in groupby(sorted(cases, key=_risk_of), _risk_of):
        if _onsets_in(bands[-1]) >= wanted and _may_be_shown(bands[-1], least):
            bands.append([])
        bands[-1] += alike
    if len(bands) > 1 and not _may_be_shown(bands[-1], least):
        bands[-2:] = [bands[-2] + bands[-1]]
    return bands


def _risk_of(case: Case) -> float:
    return case.risk or 0.0


class _Sample:
    """Some cases, and how often each counts: once in the first row, and then in each resample."""

    def __init__(self, cases: list[Case]) -> None:
        self._risks = np.array(list(map(_risk_of, cases)))
        limits = np.mean([each.limits or () for each in cases], axis=0).tolist()
        self.expected = Figure(float(self._risks.mean()), *limits)
        self._courses = np.array([each.course for each in cases])
        _, patients = np.unique([each.patient for each in cases], return_inverse=True)
        draws = np.random.default_rng(0).poisson(size=(1 + _RESAMPLES, patients.max() + 1))
        draws[0] = 1
        self._weights = draws[:, patients].astype(float)
        tables = np.tensordot(self._weights, self._courses, 1).tolist()
        self._estimates = [aalen_johansen(*table) for table in tables]

    def observed(self) -> Figure:
        """Resampling says too little where events are few, so Wilson's interval is its floor."""
        resampled = _figure(np.array([each.value for each in self._estimates]))
        _, low, high = wilson(*self._estimates[0][:2])
        return Figure(resampled.value, min(low, resampled.low), max(high, resampled.high))

    def fit(self) -> Fit:
        observed = self.observed()
        return Fit(self.expected.value, observed, _ratio(observed, self.expected), self._auc())

    def _auc(self) -> Figure | None:
        """The chance that one who had the outcome got a higher risk than one who was spared."""
        exposed, onsets, ends = self._courses.transpose(1, 0, 2)
        came = onsets.any(axis=1)
        spared = ~came & (ends.any(axis=1) | (exposed[:, QUARTERS - 1] == 1))
        levels, level_of = np.unique(self._risks, return_inverse=True)
        if not (came.any() and spared.any()):
            return None
        at_level = level_of[:, None] == np.arange(len(levels))
        had, had_not = (self._weights @ (at_level & each[:, None]) for each in (came, spared))
        wins = (had * (had_not.cumsum(axis=1) - had_not / 2)).sum(axis=1)
        pairs = had.sum(axis=1) * had_not.sum(axis=1)
        return _figure(wins[pairs > 0] / pairs[pairs > 0])


def _ratio(top: Figure, bottom: Figure) -> Figure:
    """With Fieller's interval, from the limits of both in place of their variances.

    >>> round(_ratio(Figure(0.2, 0.1, 0.3), Figure(0.1, 0.1, 0.1)).high, 6)
    3.0
    """
    product = top.value * bottom.value

    def terms(top_limit: float, bottom_limit: float) -> tuple[float, float, float]:
        of_top = top_limit * (2 * top.value - top_limit)
        of_bottom = bottom_limit * (2 * bottom.value - bottom_limit)
        return of_top, of_bottom, product + sqrt(max(0.0, product**2 - of_top * of_bottom))

    of_top, _, for_low = terms(top.low, bottom.high)
    _, of_bottom, for_high = terms(top.high, max(bottom.low, bottom.value / _WIDEST))
    return Figure(top.value / bottom.value, of_top and of_top / for_low, for_high / of_bottom)


def _errors(one: Figure, other: Figure) -> float:
    """How many standard errors apart they are."""
    lower, higher = sorted((one, other), key=lambda each: each.value)
    margin = hypot(lower.high - lower.value, higher.value - higher.low)
    return NormalDist().inv_cdf(1 - _ALPHA / 2) * (higher.value - lower.value) / max(margin, 1e-9)


def _figure(values: Floats) -> Figure:
    """From the value, and then its resamples."""
    low, high = np.percentile(values, [2.5, 97.5]).tolist()
    return Figure(float(values[0]), low, high)
