"""The features of the timelines' blend, for some candidates b and a patient's items a.

    hazard      ln h, where h = (#b + 1/2) / (the first occurrences among those without b + 20)
    next        the sum of u(a) L(RECENT, a, h r), where r is the share of #a that is at risk of b
    together    the sum of L(LEADS + TRAILS + TIES, a, p), over the root of how many a there are
    same time   the sum of u(a) L(TIES, a, p)

p is b's share of all first occurrences, and u(a) halves with each moment since a, and sums to 1.
L(T, a, e) = ln((T[a, b] + 1) / (e times the sum of a's row + 1)) is a smoothed log lift.

A pair that too few patients back, or that its row does not hold, is *hidden*. It takes the mean of
the row's hidden counts and can only lower a score. So no score tells of a small count.
"""

from typing import NamedTuple

import numpy as np

from nextevent.core.population.column_rows import ColumnArrays
from nextevent.kernels.arrays import Floats, Ints, Longs, Records
from nextevent.kernels.jit import Pinned, compiled, kernel
from nextevent.kernels.references import reference
from nextevent.timelines import statistics
from nextevent.timelines.models.best_rules import LEADS, TIES, TRAILS
from nextevent.timelines.query import PatientQuery

_RECENT = statistics.RECENT.column
_RECENT_UNIT = float(statistics.RECENT_UNIT)
_FOLLOWERS = statistics.FOLLOWERS.column
_AGES = 10
_MOST_LEFTS = 256
_HIDDEN = -1.0
_OF_RECENT, _OF_MEETINGS, _OF_TIES = range(3)


class _Tables(NamedTuple):
    """The first three are by table and then by left-hand item."""

    counts: Floats
    """And by candidate. _HIDDEN where the pair is."""
    totals: Floats
    hidden_means: Floats
    at_risk: Floats
    """r, by left-hand item and candidate."""
    column_of: Ints
    """By item: its place among the candidates, from 1, or 0."""
    items: int
    """How many any patient has had."""


@compiled
def _counts_by_table(counts: Ints | Longs) -> tuple[float, float, float]:
    meetings = counts[LEADS] + counts[TRAILS] + counts[TIES]
    return counts[_RECENT] / _RECENT_UNIT, float(meetings), float(counts[TIES])


@compiled
def _gather_row(tables: _Tables, at: int, rows: ColumnArrays, place: int, least: int) -> None:
    """Copy the row in this place of `rows` to the tables, for the left-hand item `at`."""
    for table, total in enumerate(_counts_by_table(rows.totals[place])):
        hidden_total = tables.totals[table, at] = total
        hidden = tables.items - 1
        for cell in range(1, rows.heads[place].length):
            counts = rows.counts[place, cell]
            by_table = _counts_by_table(counts)
            if (counts[LEADS] if table == _OF_RECENT else by_table[table]) < least:
                continue
            hidden_total -= by_table[table]
            hidden -= 1
            column = tables.column_of[rows.items[place, cell]] - 1
            if column >= 0:
                tables.counts[table, at, column] = by_table[table]
                if table == _OF_RECENT:
                    had = counts[TRAILS] + counts[TIES]
                    patients = max(1, rows.counts[place, 0, TIES])
                    tables.at_risk[at, column] = max(0, 1 - had / patients)
        tables.hidden_means[table, at] = max(0, hidden_total) / max(1, hidden)


@kernel
def _gather(all_tables: _Tables, all_rows: ColumnArrays, lefts: Ints, least: int) -> None:
    tables = reference(all_tables)
    rows = reference(all_rows)
    for at, left in enumerate(lefts):
        _gather_row(tables, at, rows, rows.place_of[left], least)


_GATHER = Pinned(_gather)


def _lifts(tables: _Tables, table: int, lefts: int, expected: Floats) -> Floats:
    """L, for the first so many left-hand items and each candidate."""
    counts = tables.counts[table, :lefts]
    denominators = expected * tables.totals[table, :lefts, None] + 1
    capped = np.minimum(tables.hidden_means[table, :lefts, None] + 1, denominators)
    lifts: Floats = np.log(np.where(counts == _HIDDEN, capped, counts + 1) / denominators)
    return lifts


def set_features(
    features: Records, candidates: Ints, query: PatientQuery, least: int, items: int
) -> None:
    """By candidate. `least` patients must back a pair. `items` is the length of the vocabulary."""
    population = query.population
    supports = population.popularity.support[:items]
    firsts = supports.sum()
    items_had = int(np.count_nonzero(supports))
    smoothed = supports[candidates] + 0.5
    followers = population.item_sums.arrays.of[candidates, _FOLLOWERS]
    hazards = smoothed / (np.maximum(firsts - followers, 0) + 20)
    shares = smoothed / (firsts + items_had / 2)
    features["hazard"] = np.log(hazards)
    lefts = query.basket[:_MOST_LEFTS]
    if not len(lefts):
        return

    tables = _Tables(
        counts=np.full((3, len(lefts), len(candidates)), _HIDDEN),
        totals=np.empty((3, len(lefts))),
        hidden_means=np.empty((3, len(lefts))),
        at_risk=np.ones((len(lefts), len(candidates))),
        column_of=np.zeros(items, np.int32),
        items=items_had,
    )
    tables.column_of[candidates] = np.arange(1, len(candidates) + 1)
    _GATHER.call(tables, population.column_rows.arrays, lefts, least)
    recency = 0.5 ** query.ages[:_MOST_LEFTS][query.ages[:_MOST_LEFTS] < _AGES]
    recency /= recency.sum()
    followed = _lifts(tables, _OF_RECENT, len(recency), hazards * tables.at_risk[: len(recency)])
    features["next"] = recency @ followed
    met = _lifts(tables, _OF_MEETINGS, len(lefts), shares)
    features["together"] = met.sum(axis=0) / len(lefts) ** 0.5
    features["same time"] = recency @ _lifts(tables, _OF_TIES, len(recency), shares)
