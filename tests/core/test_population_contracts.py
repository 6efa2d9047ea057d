"""What every statistic and every pair store must do."""

import random
from collections import Counter
from itertools import permutations

import pytest

from nextevent.core.population.budget import Budget
from nextevent.core.population.hashed_pairs import HashedPairs
from nextevent.core.population.leading_pairs import LeadingPairs
from nextevent.core.population.shard import PopulationShard
from nextevent.core.population.statistic import mask_of
from nextevent.core.population.statistics import STATISTICS
from nextevent.core.population.top_rows import WIDTH
from nextevent.core.population.update_log import ShardId
from nextevent.core.population.updates import ADD, CountUpdate, pair_block
from nextevent.kernels.vocabulary import Vocabulary
from tests.support.population import counts_in

ITEMS = [f"item {number}" for number in range(90)]
# Whether the pair counts, given how many places after a the item b was added.
COUNTS_GAP = {
    "together": lambda gap: True,
    "after": lambda gap: gap > 0,
    "near": lambda gap: abs(gap) <= 2,
    "next": lambda gap: gap == 1,
    "patients": lambda gap: False,
}
RELEASED_NUMBERS = {"together": 0, "after": 1, "patients": 2, "near": 3, "next": 4}
STORES = {HashedPairs: None, LeadingPairs: 0}
"""Each with a budget that brings it into use."""

every_statistic = pytest.mark.parametrize("statistic", STATISTICS.values(), ids=lambda s: s.name)


def baskets(seed, count=80):
    draw = random.Random(seed)
    return [tuple(draw.sample(ITEMS, draw.randint(1, 25))) for _ in range(count)]


def brute_force(statistic, some):
    pairs = Counter(
        (basket[a], basket[b])
        for basket in some
        for a, b in permutations(range(len(basket)), 2)
        if COUNTS_GAP[statistic.name](b - a)
    )
    return len(some), Counter(item for basket in some for item in basket), pairs


def test_released_statistics_keep_their_numbers():
    assert RELEASED_NUMBERS.items() <= {s.name: n for n, s in STATISTICS.items()}.items()


@every_statistic
@pytest.mark.parametrize("partitions", [1, 3])
def test_a_statistic_adds_and_subtracts_exactly_however_it_is_sharded(statistic, partitions):
    vocabulary, kept, gone = Vocabulary(), baskets(1), baskets(2)
    shards = [PopulationShard(vocabulary, ShardId(n, partitions)) for n in range(partitions)]
    updates = [CountUpdate(basket) for basket in [*gone[:40], *kept, *gone[40:]]]
    updates += [CountUpdate(basket).undone(erases=True) for basket in gone]
    for shard in shards:
        shard.apply(updates, mask_of([statistic]))
    assert counts_in(shards, statistic) == brute_force(statistic, kept)


@every_statistic
def test_a_block_adds_its_pairs_and_nothing_else(statistic):
    shard = PopulationShard(Vocabulary())
    shard.apply(pair_block("ab", "bc", ADD), mask_of([statistic]))
    assert counts_in([shard], statistic) == (0, {}, {("a", "b"): 1, ("a", "c"): 1, ("b", "c"): 1})


def top_rows_along_the_way(store, statistic):
    """After each of many changes: one item's support, its true row, and its top row."""
    vocabulary, draw, held = Vocabulary(), random.Random(3), []
    budget = None if STORES[store] is None else Budget(STORES[store])
    shard = PopulationShard(vocabulary, budget=budget)
    view = shard.counts.view
    for step, basket in enumerate(baskets(4, 400)):
        held.append(basket)
        updates = [CountUpdate(basket)]
        if step % 3 == 1:
            updates.append(CountUpdate(held.pop(draw.randrange(len(held)))).undone(erases=False))
        shard.apply(updates, mask_of([statistic]))
        item = basket[0]
        view.prepare(vocabulary.numbers([item]))
        with_item = [each for each in held if item in each]
        row = Counter(
            other
            for each in with_item
            for place, other in enumerate(each)
            if other != item and COUNTS_GAP[statistic.name](place - each.index(item))
        )
        top = view.top_rows[statistic].of(vocabulary.number_of[item])
        yield len(with_item), row, dict(zip(*top, strict=True))
    assert type(shard.counts.stores[statistic]) is store or not row


@every_statistic
@pytest.mark.parametrize("store", STORES)
def test_a_store_shows_true_counts_in_order_and_misses_little(store, statistic):
    for support, row, top in top_rows_along_the_way(store, statistic):
        assert top == {item: row[item] for item in top}
        assert list(top) == sorted(top, key=lambda item: (-row[item], item))
        least_shown = min(top.values()) if len(top) == WIDTH else 0
        largest_missed = max((row[item] for item in row.keys() - top.keys()), default=0)
        assert largest_missed <= least_shown + support / 8


@every_statistic
def test_while_whole_rows_fit_nothing_is_missed(statistic):
    for _, row, top in top_rows_along_the_way(HashedPairs, statistic):
        assert list(top) == sorted(row, key=lambda item: (-row[item], item))[:WIDTH]
