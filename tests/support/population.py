"""Reads whole population tables, to compare them with brute force."""

from nextevent.baskets.statistics import TOGETHER


def counts_in(shards, statistic=TOGETHER):
    """The baskets, the supports by item and the counts by pair, over all shards."""
    baskets, supports, pairs = 0, {}, {}
    for shard in shards:
        counts, names = shard.counts, shard.vocabulary.names
        baskets += counts.view.baskets
        for number, name in enumerate(names):
            if support := counts.view.popularity.support.item(number):
                assert supports.setdefault(name, support) == support
            if statistic.bit & counts.mask:
                rights, together = counts.row(statistic, number)
                pairs |= {
                    (name, names[b]): n for b, n in zip(rights, together.tolist(), strict=True)
                }
    return baskets, supports, pairs
