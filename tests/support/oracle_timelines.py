"""Every count of timelines by its definition. A timeline is a list of (time, item, ...)."""

from collections import Counter, defaultdict
from fractions import Fraction

from nextevent.timelines import statistics
from nextevent.timelines.statistics import COLUMNS
from tests.support.population import counts_in

OF_RULES = statistics.FOLLOWERS, statistics.WOMEN, statistics.MEN


def firsts(own):
    return {item: min(t for t, i, *_ in own if i == item) for _, item, *_ in own}


def brute_counts(timelines, horizon=None, sexes=None):
    """By each statistic's name: its counts by pair, or by item. Timelines are by patient."""
    counts = defaultdict(Counter)
    for patient, own in timelines.items():
        first = firsts(own)
        counts["patients"][()] += bool(own)
        counts["supports"].update(first.keys())
        if sex := {"female": "women", "male": "men"}.get((sexes or {}).get(patient)):
            counts[sex].update(first.keys())
        for a in first:
            times = sorted({t for t, i, *_ in own if i == a})
            for b, onset in first.items():
                sign = (first[a] > onset) - (first[a] < onset)
                counts[("ties", "trails", "leads")[sign]][a, b] += 1
                if earlier := [t for t in times if t < onset]:
                    counts["followers"][a] += 1
                    age = len({t for t, *_ in own if earlier[-1] < t < onset})
                    counts["recent"][a, b] += 128 >> age
                    if horizon and onset - earlier[-1] <= horizon:
                        counts["within"][a, b] += 1
    return defaultdict(Counter, {name: +each for name, each in counts.items() if +each})


def stored_counts(shards):
    """The same, as some shards of the population hold them. oracle_risk has the life tables."""
    counts = defaultdict(Counter)
    for statistic in (each for each in COLUMNS if each not in statistics.WINDOWS):
        counts[statistic.name].update(counts_in(shards, statistic)[2])
    patients, supports, _ = counts_in(shards, statistics.LEADS)
    counts["patients"][()] = patients
    counts["supports"].update(supports)
    for shard in shards:
        sums = shard.counts.view.item_sums.arrays.of
        for statistic in (each for each in OF_RULES if each.column < sums.shape[1]):
            column = sums[:, statistic.column].tolist()
            for item, value in zip(shard.vocabulary.names, column, strict=False):
                counts[statistic.name][item] += value
    # Not `+each`, which would hide a count below zero.
    kept = {name: Counter({k: n for k, n in each.items() if n}) for name, each in counts.items()}
    return defaultdict(Counter, {name: each for name, each in kept.items() if each})


def at_risk(timelines, a, b):
    """The patients who had a before any b, or never had b."""
    each = map(firsts, timelines.values())
    return sum(a in first and first[a] < first.get(b, first[a] + 1) for first in each)


def shown_counts(counts, a, b, together, support, least):
    """The least that must be given up of a rule, by trying every count. `a` may be None."""
    everyone = counts["patients"][()]
    had_a, had_b = (min(counts["supports"][item], everyone - least) for item in (a, b))
    if least == 1:
        return together, support
    if a is None:
        return had_b * (had_b >= least), everyone
    if support > had_a - least:
        support = counts["supports"][a] if had_a == counts["supports"][a] else everyone

    def is_safe(both):
        b_first = max(0, had_a - support)
        groups = had_b - both, had_b - both - b_first, everyone - had_b - support + both
        return support - both >= least and not any(size in range(1, least) for size in groups)

    return max(filter(is_safe, range(least, min(together, had_b) + 1)), default=0), support


def brute_scores(own, timelines, k, least):
    """The default model's list, best first, with no horizon."""
    counts = brute_counts(timelines)
    supports, had = counts["supports"], firsts(own)
    rules = [(None, b, n, counts["patients"][()]) for b, n in supports.items()]
    leads = counts["leads"].items()
    rules += [(a, b, n, at_risk(timelines, a, b)) for (a, b), n in leads if a in had]
    scores = {}
    for a, b, *exact in rules:
        together, support = shown_counts(counts, a, b, *exact, least)
        if together >= least and b not in had:
            scores[b] = max(scores.get(b, 0), Fraction(together, support + k))
    return sorted(scores.items(), key=lambda each: (-each[1], -supports[each[0]], each[0]))
