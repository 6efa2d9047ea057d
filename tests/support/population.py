"""Reads whole population tables, to compare them with brute force."""

from nextevent.kinds import Kind


def counts_in(stages, kind=0):
    """The baskets, the supports by item and the counts by pair, over all shares."""
    baskets, supports, pairs = 0, {}, {}
    for stage in stages:
        census, names = stage.census, stage.vocabulary.names
        baskets += census.population.baskets
        for number, name in enumerate(names):
            if support := census.population.popularity.support.item(number):
                assert supports.setdefault(name, support) == support
            rights, counts = census.whole_row(Kind(kind), number)
            pairs |= {(name, names[b]): n for b, n in zip(rights, counts.tolist(), strict=True)}
    return baskets, supports, pairs
