"""From the life tables to each outcome's figure for one patient: a risk, a range, or neither.

The figure is the cohort's, unless a rule *speaks*: its lower bound, corrected for all rules that
could have been tried, is above the cohort's risk. Otherwise the highest of many estimates would be
mostly noise. Each table is read from the bin that is nearest to how far the patient has come in it.

Where the source states no ends of follow-up, some of the silent may have been lost. The risk then
lies between the estimate that follows them all and the one that stops at each last contact.
"""

import math
from typing import NamedTuple

from nextevent.core.accuracy.life_table import QUARTERS, Estimate, Risk, aalen_johansen, wilson
from nextevent.kernels.arrays import NOTHING, Floats, Ints, Record, Records
from nextevent.kernels.jit import compiled, kernel
from nextevent.kernels.references import reference
from nextevent.timelines import statistics
from nextevent.timelines.models.best_rules import (
    BY_RULE,
    POPULAR,
    WITHIN,
    Evidence,
    RuleOptions,
    Shown,
    at_risk,
    set_rule,
    shown,
    shown_base_rate,
)
from nextevent.timelines.statistics import ENDS, EXPOSED, IN_CONTACT, ONSETS

TOO_FEW, NOT_FOLLOWED, NUMBER, RANGE = range(4)
"""What a rule's `figure` is. For the first two there is none."""
_WINDOWS = statistics.WINDOWS[0].column
_MOST_APART = 1.2
# An item with no estimate is ranked by its counts, after all that have one.
_BEHIND = 1e-6


class Outlook(NamedTuple):
    """Where one patient stands in the life tables."""

    first_bins: Ints
    """By left-hand item: the bin to start from, or NOTHING if its window cannot speak."""
    cohort_bin: int
    cohort: Floats
    """Its life table."""
    cohort_column: int
    """Where each item's part of that starts, among its sums."""
    has_begun: bool
    """If not, what comes next is the patient's first moment, which follows nothing."""
    trusts_silence: bool
    """Whether whoever is not said to have left was followed."""
    table: Floats
    """Room for the exposed, the onsets and the ends, by quarter."""


class _Found(NamedTuple):
    estimate: Estimate
    patients: float
    onsets: float


@compiled
def _estimate(
    outlook: Outlook,
    total: Ints | Floats,
    own: Ints | Floats,
    first: int,
    followed: int,
    of_death: bool,
) -> _Found:
    """`own` is the outcome's part of the `total`. `followed` is the lane of the exposure."""
    exposed, onsets, ends = outlook.table[0], outlook.table[1], outlook.table[2]
    for quarter in range(QUARTERS):
        at = first + quarter
        onsets[quarter] = own[ONSETS + at]
        if of_death:
            exposed[quarter] = total[followed + at] / 2
            ends[quarter] = total[ENDS + at] - onsets[quarter]
        else:
            exposed[quarter] = (total[followed + at] - own[followed + at]) / 2 + onsets[quarter]
            ends[quarter] = total[ENDS + at] - own[ENDS + at]
    return _Found(aalen_johansen(exposed, onsets, ends), exposed[0], onsets.sum())


@compiled
def _take(
    rule: Record,
    outlook: Outlook,
    total: Ints | Floats,
    own: Ints | Floats,
    first: int,
    of_death: bool,
    options: RuleOptions,
) -> None:
    """Give the rule the figure of this table, and its score."""
    estimate, patients, onsets = _estimate(outlook, total, own, first, EXPOSED, of_death)
    at_most = estimate
    if not outlook.trusts_silence:
        at_most = _estimate(outlook, total, own, first, IN_CONTACT, of_death).estimate
    rule.patients = patients
    rule.onsets = onsets
    rule.risk = estimate.value
    rule.risk_low = wilson(estimate.value, estimate.trials).low
    rule.risk_high = wilson(estimate.value, estimate.trials).high
    rule.figure = NUMBER
    if min(onsets, patients - onsets) < options.least_count:
        rule.figure = TOO_FEW
    elif estimate.is_thin or at_most.is_thin:
        rule.figure = NOT_FOLLOWED
    elif at_most.value > _MOST_APART * estimate.value:
        rule.figure = RANGE
        rule.risk_high = max(rule.risk_high, wilson(at_most.value, at_most.trials).high)


@compiled
def _bound_of(found: _Found, options: RuleOptions) -> float:
    if found.onsets < options.least_count:
        return 0.0
    return wilson(found.estimate.value, found.estimate.trials, options.z).low


@compiled
def coarse(risk: Risk, onsets: float, least_count: int) -> Risk:
    """In round steps that are worth about `least_count` of the onsets. The interval only widens.

    It is never 1, which would say that every patient had the event.

    >>> [round(each, 6) for each in coarse(Risk(7 / 19, 0.19, 0.59), 7, 5)]
    [0.4, 0.0, 0.6]
    """
    worth = min(0.5, risk.value * least_count / onsets)
    power = 10.0 ** math.floor(math.log10(worth))
    step = power * (5 if worth >= 5 * power else 2 if worth >= 2 * power else 1)
    value = min(round(risk.value / step) * step, 1 - step)
    low = math.floor(risk.low / step) * step
    high = math.ceil(risk.high / step) * step
    return Risk(value, min(low, value), min(1.0, max(high, value)))


@compiled
def _start_from_cohort(
    rules: Records, evidence: Evidence, outlook: Outlook, options: RuleOptions
) -> None:
    for item, rule in enumerate(rules):
        if not evidence.is_barred[item]:
            own = evidence.sums[item][outlook.cohort_column :]
            _take(rule, outlook, outlook.cohort, own, outlook.cohort_bin, False, options)
            rule.to_beat = rule.risk
            if rule.onsets >= options.least_count:
                counts = shown_base_rate(evidence, item, options.least_count)
                set_rule(rule, NOTHING, counts, rule.score)


@compiled
def _offer_row(
    rules: Records, evidence: Evidence, outlook: Outlook, options: RuleOptions, at: int
) -> None:
    rows, left, first = evidence.rows, evidence.lefts[at], outlook.first_bins[at]
    place = rows.place_of[left]
    own_counts = rows.counts[place, 0]
    for cell in range(1, rows.heads[place].length):
        counts = rows.counts[place, cell]
        item = rows.items[place, cell]
        if counts[WITHIN] < options.least_count or evidence.is_barred[item]:
            continue
        total, own = own_counts[_WINDOWS:], counts[_WINDOWS:]
        bound = _bound_of(_estimate(outlook, total, own, first, EXPOSED, False), options)
        if bound > rules[item].to_beat:
            support = at_risk(counts[WITHIN], counts, own_counts)
            offered = shown(evidence, left, item, counts[WITHIN], support, options.least_count)
            if offered.together:
                _take(rules[item], outlook, total, own, first, False, options)
                set_rule(rules[item], left, offered, 0.0)
                rules[item].to_beat = bound


@compiled
def _finish(rule: Record, outlook: Outlook, options: RuleOptions) -> None:
    """Where counts are shown as bounds, a risk is rounded, so that it cannot give them away."""
    rule.kind = POPULAR if rule.left == NOTHING else BY_RULE
    has_estimate = rule.onsets >= options.least_count
    if has_estimate and (rule.is_bound or rule.patients - rule.onsets < options.least_count):
        exact = Risk(rule.risk, rule.risk_low, rule.risk_high)
        rule.risk, rule.risk_low, rule.risk_high = coarse(exact, rule.onsets, options.least_count)
    if outlook.has_begun:
        by_risk = rule.risk * rule.support / (rule.support + options.k)
        rule.score = by_risk if has_estimate else rule.score * _BEHIND


@kernel
def find_risks(rules: Records, whole: Evidence, all_of: Outlook, options: RuleOptions) -> None:
    """After `find_best_rules`. An item that has an estimate takes its rule, and is scored by it."""
    evidence = reference(whole)
    outlook = reference(all_of)
    if outlook.cohort_bin == NOTHING:
        return
    _start_from_cohort(rules, evidence, outlook, options)
    for at, first in enumerate(outlook.first_bins):
        if first != NOTHING:
            _offer_row(rules, evidence, outlook, options, at)
    for item, rule in enumerate(rules):
        if not evidence.is_barred[item]:
            _finish(rule, outlook, options)


@kernel
def find_risk_of_death(
    rules: Records, whole: Evidence, all_of: Outlook, options: RuleOptions
) -> None:
    """In the first of `rules`. Each item's own table has its deaths."""
    evidence = reference(whole)
    outlook = reference(all_of)
    rule = rules[0]
    set_rule(rule, NOTHING, Shown(0, 0, False), 0.0)
    _take(rule, outlook, outlook.cohort, outlook.cohort, outlook.cohort_bin, True, options)
    to_beat = rule.risk
    for at, first in enumerate(outlook.first_bins):
        if first != NOTHING:
            left = evidence.lefts[at]
            total = evidence.rows.counts[evidence.rows.place_of[left], 0][_WINDOWS:]
            bound = _bound_of(_estimate(outlook, total, total, first, EXPOSED, True), options)
            if bound > to_beat:
                _take(rule, outlook, total, total, first, True, options)
                rule.left = left
                to_beat = bound
