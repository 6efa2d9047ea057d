"""Life tables by their definition in docs/risk.md, a patient and a bin at a time."""

import math
from collections import Counter
from dataclasses import dataclass, field

from nextevent.timelines import statistics
from tests.support.population import counts_in

DEATH = "death"


@dataclass
class Record:
    events: list = field(default_factory=list)
    """Of (time, item, ...)."""
    died_at: int | None = None
    left_at: list = field(default_factory=list)

    def first(self, item):
        if item == DEATH:
            return math.inf if self.died_at is None else self.died_at
        return min((time for time, i, *_ in self.events if i == item), default=math.inf)

    def ended(self, start, competing):
        times = [time for time, item, *_ in self.events if item in competing and time >= start]
        return min([*times, self.first(DEATH)])

    def starts(self, left, horizon, competing):
        """`left` is an item, or else "new" or "known" for the cohort."""
        if left not in ("new", "known"):
            return [self.first(left)] if self.first(left) < math.inf else []
        found = []
        for time in sorted({time for time, *_ in self.events}):
            ends = [t for t, item, *_ in self.events if found and item in competing]
            if not found or time >= found[-1] + horizon or any(found[-1] <= t < time for t in ends):
                found.append(time)
        return found[:1] if left == "new" else found[1:]


def brute_table(records, left, outcome, horizon, settled, competing=()):
    """By what is counted and bin. The exposure is in whole patients, and so may have halves."""
    table = Counter()
    for record in records:
        for start in record.starts(left, horizon, competing):
            onset, ended = record.first(outcome), record.ended(start, competing)
            stated = min((t for t in record.left_at if t >= start), default=start)
            stated = stated if record.left_at else math.inf
            last_contact = max([time for time, *_ in record.events] + [record.died_at or 0])
            for name, lost in (("exposed", stated), ("in contact", min(stated, last_contact))):
                for number in range(8):
                    begin, end = (start + n * horizon // 4 for n in (number, number + 1))
                    if settled is None or end > settled or min(onset, ended, lost) <= begin:
                        break
                    has_happened = min(onset, ended) <= min(end, lost)
                    table[name, number] += 1 if has_happened or lost >= end else 0.5
                    if has_happened and name == "exposed":
                        table["onsets" if onset <= ended else "ends", number] += 1
    return +table


def _lanes(shards):
    """By a row's item or a cohort's name, and then by item or None for all: the counts by lane."""
    found = Counter()
    for statistic in statistics.WINDOWS:
        for (a, b), count in counts_in(shards, statistic)[2].items():
            found[a, None if a == b else b, statistic.lane] += count
    cohorts = {"new": statistics.NEW_PATIENTS, "known": statistics.KNOWN_PATIENTS}
    for shard in shards:
        sums = shard.counts.view.item_sums.arrays.of
        for item, row in zip(shard.vocabulary.names, sums.tolist(), strict=False):
            for name, (parts, totals) in cohorts.items():
                for part, total in zip(parts, totals, strict=True) if row else ():
                    found[name, item, part.lane] += row[part.column]
                    found[name, None, total.lane] += row[total.column]
    return found


def stored_tables(shards):
    """A function that gives the same as `brute_table`, from what the shards hold."""
    lanes = _lanes(shards)

    def table_of(left, outcome):
        table = Counter()
        for number in range(8):
            total, own = (
                {n: lanes[left, b, n + number] for n in (0, 8, 16, 24)} for b in (None, outcome)
            )
            onsets = total[8] if outcome == DEATH else own[8]
            added_back = 0 if outcome == DEATH else onsets
            table["exposed", number] = (total[0] - own[0]) / 2 + added_back
            table["in contact", number] = (total[24] - own[24]) / 2 + added_back
            table["onsets", number] = onsets
            table["ends", number] = total[16] - own[16] - (onsets - added_back)
        return {key: count for key, count in table.items() if count}

    return table_of


def settled_at(latest_times, horizon):
    """From each patient's latest time."""
    step = horizon // 32
    ordered = sorted(latest_times, reverse=True)
    return (ordered[4] - step) // step * step if len(ordered) > 4 else None


def wrong_tables(shards, records, items, horizon, settled, competing=()):
    stored = stored_tables(shards)
    pairs = [(a, b) for a in [*items, "new", "known"] for b in [*items, DEATH] if a != b]
    expected = {p: brute_table(records, *p, horizon, settled, competing) for p in pairs}
    return {p: (stored(*p), dict(expected[p])) for p in pairs if stored(*p) != expected[p]}
