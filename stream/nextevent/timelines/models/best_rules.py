"""Finds, for one patient, the best rule for every item that may be listed.

The rule a -> b counts those who were *at risk*: who had a before any b, or never had b. It scores
#(a -> b) / (#at risk + K). The empty left side holds for every patient.

With a horizon a rule is worth its risk instead, times n / (n + K) for the n at risk. The rule with
the highest lower bound is chosen, since the highest of many estimates would overstate the risk.

No rule is used that fewer than `least_count` patients back. Counts are those that may be shown: see
`population.floor`. Where they are bounds, the risk is rounded, so that it cannot give them away.
"""

from typing import Final, NamedTuple

import numpy as np

from nextevent.core.accuracy.life_table import Risk, life_table
from nextevent.core.population.column_rows import ColumnArrays
from nextevent.core.population.floor import shown_count, shown_rule
from nextevent.kernels.arrays import NOTHING, Bools, Floats, Ints, Record, Records
from nextevent.kernels.jit import compiled, kernel
from nextevent.kernels.references import reference
from nextevent.timelines import statistics
from nextevent.timelines.models.risk import coarse, steady_risk

KINDS: Final = None, "rule", "popular", "alongside"
"""Of cause, as an explanation names them."""
NO_KIND, BY_RULE, POPULAR, ALONGSIDE = range(len(KINDS))
RULE = np.dtype(
    [
        ("score", "f8"),  # 0 if the item may not be listed.
        ("risk", "f8"),
        ("risk_low", "f8"),
        ("risk_high", "f8"),
        ("left", "i4"),  # Or NOTHING.
        ("together", "i4"),
        ("support", "i4"),
        ("is_bound", "?"),
        ("kind", "i4"),  # These five are for `explaining`.
        ("companion", "i4"),
        ("both", "i4"),
        ("companion_support", "i4"),
        ("is_companion_bound", "?"),
    ],
    align=True,
)
LEADS = statistics.LEADS.column
TRAILS = statistics.TRAILS.column
TIES = statistics.TIES.column
_WITHIN = statistics.WITHIN.column
_ONSETS = statistics.ONSETS[0].column
_REACHED = statistics.REACHED[0].column
_QUARTERS = statistics.QUARTERS
_TICKS = statistics.TICKS
_INCIDENT = statistics.INCIDENT.column
_TIME_SINCE = statistics.TIME_SINCE.column
_TIME_OBSERVED = statistics.TIME_OBSERVED.column
_WOMEN = statistics.WOMEN.column
_MEN = statistics.MEN.column
SEX_COLUMNS = {"female": _WOMEN, "male": _MEN, "unknown": NOTHING}
# An item is the other sex's if this one has under 1/50 of its due share, which allows for miscoded
# records, and if chance would leave it with none less than one time in 20.
_MISCODED = 0.02
_BY_CHANCE = 0.05


class RuleOptions(NamedTuple):
    k: float
    least_count: int
    has_horizon: bool


class Shown(NamedTuple):
    """A rule's counts as they may be shown. `together` is 0 if they may not."""

    together: int
    support: int
    is_bound: bool


class Evidence(NamedTuple):
    """The population, and one patient. The arrays by item end with the vocabulary."""

    patients: int
    supports: Ints
    sums: Floats
    rows: ColumnArrays
    lefts: Ints
    is_barred: Bools
    """By item: it is blocked, or the patient has had it."""
    sex_column: int
    followed: Ints
    """Room for a count for each length of follow-up."""


@compiled
def _total(evidence: Evidence, column: int) -> float:
    total = 0.0
    for item in range(len(evidence.supports)):
        total += evidence.sums[item, column]
    return total


@compiled
def _bar_other_sex(evidence: Evidence) -> None:
    own = evidence.sex_column
    other = _WOMEN + _MEN - own
    share = _total(evidence, own) / max(1.0, _total(evidence, own) + _total(evidence, other))
    for item in range(len(evidence.supports)):
        both = evidence.sums[item, own] + evidence.sums[item, other]
        if evidence.sums[item, own] < _MISCODED * share * both:
            evidence.is_barred[item] |= (1 - share) ** both < _BY_CHANCE


@compiled
def shown(
    evidence: Evidence, left: int, item: int, together: int, support: int, least_count: int
) -> Shown:
    """From the true counts of a rule."""
    had = evidence.supports
    bound, of = shown_rule(together, support, had[left], had[item], evidence.patients, least_count)
    return Shown(bound, of, bound != together or of != support)


@compiled
def shown_base_rate(evidence: Evidence, item: int, least_count: int) -> Shown:
    together = shown_count(evidence.supports[item], evidence.patients, least_count)
    return Shown(together, evidence.patients, together != evidence.supports[item])


@compiled
def set_rule(rule: Record, left: int, counts: Shown, score: float) -> None:
    rule.left = left
    rule.together = counts.together
    rule.support = counts.support
    rule.is_bound = counts.is_bound
    rule.score = score


@compiled
def _set_risk(rule: Record, risk: Risk, k: float) -> None:
    rule.risk = risk.value
    rule.risk_low = risk.low
    rule.risk_high = risk.high
    rule.score = risk.value * rule.support / (rule.support + k)


@compiled
def _start_from_base_rates(rules: Records, evidence: Evidence, options: RuleOptions) -> None:
    observed = _total(evidence, _TIME_OBSERVED) if options.has_horizon else 0.0
    patients = evidence.patients
    record_length = observed / _TICKS / max(1, patients)
    for item in range(len(evidence.supports)):
        rule = rules[item]
        counts = shown_base_rate(evidence, item, options.least_count)
        rule.score = rule.risk = rule.risk_low = 0.0
        rule.kind = NO_KIND
        evidence.is_barred[item] |= not counts.together
        if evidence.is_barred[item]:
            continue
        if not options.has_horizon:
            set_rule(rule, NOTHING, counts, counts.together / (patients + options.k))
        elif evidence.sums[item, _INCIDENT] >= options.least_count:
            ticks = max(1.0, observed - evidence.sums[item, _TIME_SINCE])
            set_rule(rule, NOTHING, counts, 0.0)
            risk = steady_risk(evidence.sums[item, _INCIDENT], ticks / _TICKS, record_length)
            _set_risk(rule, risk, options.k)


@compiled
def at_risk(together: int, counts: Ints, own_counts: Ints) -> int:
    """From the cells (a, b) and (a, a). On Kafka they can be read amid one event's updates."""
    return int(max(together, own_counts[TIES] - counts[TRAILS] - counts[TIES]))


@compiled
def _risk_of(evidence: Evidence, counts: Ints, own_counts: Ints, least_count: int) -> Risk:
    onsets = counts[_ONSETS : _ONSETS + _QUARTERS]
    if onsets.sum() < least_count:
        return Risk(0.0, 0.0, 0.0)
    for length in range(_QUARTERS + 1):
        evidence.followed[length] = max(
            0, own_counts[_REACHED + length] - counts[_REACHED + length]
        )
    return life_table(onsets, evidence.followed)


@compiled
def _offer_row(rules: Records, evidence: Evidence, options: RuleOptions, left: int) -> None:
    rows = evidence.rows
    place = rows.place_of[left]
    own_counts = rows.counts[place, 0]
    for cell in range(1, rows.heads[place].length):
        counts = rows.counts[place, cell]
        item = rows.items[place, cell]
        together = counts[_WITHIN if options.has_horizon else LEADS]
        if together < options.least_count or evidence.is_barred[item]:
            continue
        support = at_risk(together, counts, own_counts)
        rule = rules[item]
        if options.has_horizon:
            risk = _risk_of(evidence, counts, own_counts, options.least_count)
            if risk.low > rule.risk_low:
                offered = shown(evidence, left, item, together, support, options.least_count)
                if offered.together:
                    set_rule(rule, left, offered, 0.0)
                    _set_risk(rule, risk, options.k)
        elif together / (support + options.k) > rule.score:  # Its bounds can only score less.
            offered = shown(evidence, left, item, together, support, options.least_count)
            score = offered.together / (offered.support + options.k)
            if score > rule.score:
                set_rule(rule, left, offered, score)


@compiled
def _round_risks_of_bounds(rules: Records, options: RuleOptions) -> None:
    for rule in rules:
        if rule.risk and rule.is_bound:
            exact = Risk(rule.risk, rule.risk_low, rule.risk_high)
            _set_risk(rule, coarse(exact, rule.together, options.least_count), options.k)


@kernel
def find_best_rules(rules: Records, all_evidence: Evidence, options: RuleOptions) -> None:
    """Fill `rules`, by item. Of equal rules, that of the earlier left-hand item stands."""
    evidence = reference(all_evidence)
    if evidence.sex_column != NOTHING:
        _bar_other_sex(evidence)
    _start_from_base_rates(rules, evidence, options)
    for left in evidence.lefts:
        _offer_row(rules, evidence, options, left)
    if options.has_horizon:
        _round_risks_of_bounds(rules, options)
