"""The rule that did most for a candidate, with its real counts.

A feature's *contribution* is its weight times the candidate's lead in it over the mean candidate.
Contributions are summed by kind of rule, and the strongest rule of the leading kind is shown.
"""

import numpy as np

from nextevent.kernels.arrays import NOTHING, Record, Singles
from nextevent.kernels.jit import compiled, vectorised
from nextevent.models.blend.candidates import find_column
from nextevent.models.blend.context import BlendContext, Workspace
from nextevent.models.blend.feature import (
    OWN_FREQUENCY,
    OWN_NEIGHBOUR,
    OWN_RULE,
    POPULARITY,
    RULE_KINDS,
    VARIES,
)
from nextevent.population.statistics.near import NEAR_PLACES
from nextevent.population.top_rows import TopRowArrays, top_row
from nextevent.subjects.purchase_index import PurchaseIndex


@vectorised
def _sum(values: Singles, size: int) -> float:
    total = np.float32(0)
    for column in range(size):
        total += values[column]
    return float(total)


@compiled
def measure_means(space: Workspace) -> None:
    columns = space.progress[0].columns
    for feature in range(len(space.means)):
        space.means[feature] = _sum(space.features[feature], columns) / max(1, columns)


@compiled
def _has_rule(context: BlendContext, column: int, kind: int) -> bool:
    candidate = context.space.candidates[column]
    if kind == OWN_FREQUENCY:
        return column < context.history.slot_count
    if kind == POPULARITY:
        return context.options.reads_population and context.popularity.support[candidate.item] > 0
    return bool(candidate.lefts[kind] != NOTHING)


@compiled
def _leading_kind(context: BlendContext, column: int) -> int:
    space = context.space
    totals = space.by_rule_kind
    for kind in range(RULE_KINDS):
        totals[kind] = 0
    for feature, explained_by in enumerate(space.rule_kinds):
        kind = space.candidates[column].varying_kind if explained_by == VARIES else explained_by
        lead = space.features[feature, column] - space.means[feature]
        totals[kind] += space.weights[feature] * lead
    best = NOTHING
    for kind in range(RULE_KINDS):
        if _has_rule(context, column, kind) and (best == NOTHING or totals[kind] > totals[best]):
            best = kind
    return best


@compiled
def _own_together(history: PurchaseIndex, slot: int, other_slot: int) -> int:
    """#(a and b), by walking both items' purchases back in step."""
    one = history.slots[slot].latest
    other = history.slots[other_slot].latest
    count = 0
    while one != NOTHING and other != NOTHING:
        lead = history.purchases[one].basket - history.purchases[other].basket
        count += lead == 0
        if lead >= 0:
            one = history.purchases[one].previous
        if lead <= 0:
            other = history.purchases[other].previous
    return count


@compiled
def _count_in(rows: TopRowArrays, left: int, item: int) -> int:
    for cell in top_row(rows, left):
        if cell.item == item:
            return int(cell.count)
    return 0


@compiled
def explain(context: BlendContext, column: int, entry: Record) -> None:
    kind = _leading_kind(context, column)
    if kind == NOTHING:
        return
    history = context.history
    popularity = context.popularity
    left = entry.first = context.space.candidates[column].lefts[kind]
    entry.from_population = kind >= POPULARITY
    if kind == OWN_FREQUENCY:
        entry.together = history.slots[column].count
        entry.support = history.basket_count
    elif kind in (OWN_RULE, OWN_NEIGHBOUR):
        slot = find_column(context, left)
        entry.together = _own_together(history, slot, column)
        entry.support = history.slots[slot].count
    elif kind == POPULARITY:
        entry.prior_together = popularity.support[entry.item]
        entry.prior_support = popularity.sizes[0].baskets
    else:
        entry.prior_together = _count_in(context.together, left, entry.item)
        entry.prior_support = popularity.support[left]
        if not entry.prior_together:  # Only the largest pairs are published.
            entry.prior_together = _count_in(context.near, left, entry.item)
            entry.within = NEAR_PLACES
