"""Finds, for one patient, the best rule for every item that may be listed.

The rule a -> b counts those who were *at risk*: who had a before any b, or never had b. It scores
#(a -> b) / (#at risk + K). The empty left side holds for every patient.

With a horizon, b must follow within it. `risk.estimate` then has the last word, wherever there is a
life table to go by.

No rule is used that fewer than `least_count` patients back. Counts are those that may be shown: see
`population.floor`.
"""

from typing import Final, NamedTuple

import numpy as np

from nextevent.core.population.column_rows import ColumnArrays
from nextevent.core.population.floor import shown_count, shown_rule
from nextevent.kernels.arrays import NOTHING, Bools, Floats, Ints, Record, Records
from nextevent.kernels.jit import compiled, kernel
from nextevent.kernels.references import reference
from nextevent.timelines import statistics

KINDS: Final = None, "rule", "popular", "alongside"
"""Of cause, as an explanation names them."""
NO_KIND, BY_RULE, POPULAR, ALONGSIDE = range(len(KINDS))
RULE = np.dtype(
    [
        ("score", "f8"),  # 0 if the item may not be listed.
        ("figure", "i4"),  # These seven are for `risk.estimate`.
        ("risk", "f8"),
        ("risk_low", "f8"),
        ("risk_high", "f8"),
        ("to_beat", "f8"),
        ("patients", "f8"),
        ("onsets", "f8"),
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
WITHIN = statistics.WITHIN.column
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
    z: float = 0.0
    """For a risk: by how many standard errors a rule must beat the cohort."""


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
def _start_from_base_rates(rules: Records, evidence: Evidence, options: RuleOptions) -> None:
    for item, rule in enumerate(rules):
        counts = shown_base_rate(evidence, item, options.least_count)
        evidence.is_barred[item] |= not counts.together
        score = 0.0 if evidence.is_barred[item] else counts.together / (counts.support + options.k)
        set_rule(rule, NOTHING, counts, score)
        rule.kind = NO_KIND
        rule.figure = 0


@compiled
def at_risk(together: int, counts: Ints, own_counts: Ints) -> int:
    """From the cells (a, b) and (a, a). On Kafka they can be read amid one event's updates."""
    return int(max(together, own_counts[TIES] - counts[TRAILS] - counts[TIES]))


@compiled
def _offer_row(rules: Records, evidence: Evidence, options: RuleOptions, left: int) -> None:
    rows = evidence.rows
    place = rows.place_of[left]
    own_counts = rows.counts[place, 0]
    for cell in range(1, rows.heads[place].length):
        counts = rows.counts[place, cell]
        item = rows.items[place, cell]
        together = counts[WITHIN if options.has_horizon else LEADS]
        if together < options.least_count or evidence.is_barred[item]:
            continue
        support = at_risk(together, counts, own_counts)
        rule = rules[item]
        if together / (support + options.k) <= rule.score:  # Its bounds can only score less.
            continue
        offered = shown(evidence, left, item, together, support, options.least_count)
        score = offered.together / (offered.support + options.k)
        if score > rule.score:
            set_rule(rule, left, offered, score)


@kernel
def find_best_rules(rules: Records, all_evidence: Evidence, options: RuleOptions) -> None:
    """Fill `rules`, by item. Of equal rules, that of the earlier left-hand item stands."""
    evidence = reference(all_evidence)
    if evidence.sex_column != NOTHING:
        _bar_other_sex(evidence)
    _start_from_base_rates(rules, evidence, options)
    for left in evidence.lefts:
        _offer_row(rules, evidence, options, left)
