"""What every statistic and the pair store must do."""

import random
from collections import Counter
from itertools import permutations

import pytest

from nextevent.baskets import statistics as baskets_statistics
from nextevent.core.population.budget import Budget
from nextevent.core.population.copy import PopulationCopy
from nextevent.core.population.shard import PopulationShard
from nextevent.core.population.statistic import Declared, ItemSum, Statistic, mask_of
from nextevent.core.population.top_rows import WIDTH
from nextevent.core.population.update_log import ShardId
from nextevent.core.population.updates import ADD, CountUpdate, pair_block
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.timelines import statistics as timeline_statistics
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
PAIRS = (*baskets_statistics.PAIRS, timeline_statistics.PATIENTS)
DECLARED = Declared(*PAIRS)
BUDGETS = {"whole rows": float("inf"), "lagging from the start": 0, "lagging after a while": 50_000}

every_statistic = pytest.mark.parametrize("statistic", PAIRS, ids=lambda s: s.name)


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
    """And their columns: this is the order in which format 2 stored and published them."""
    sums = baskets_statistics.ITEM_SUMS + timeline_statistics.ITEM_SUMS
    every = Declared(*PAIRS, *timeline_statistics.COLUMNS, *sums)
    assert [each.name for each in every.pairs[:5]] == [
        "together",
        "after",
        "patients",
        "near",
        "next",
    ]
    assert [each.key for each in every.pairs] == [
        *range(5),
        *range(14, 18),
        21,
        *range(36, 36 + 32 * 64, 64),
    ]
    assert [each.number for each in every.sums if not each.lane] == [
        *range(5, 14),
        *range(18, 21),
        *range(37, 42),
    ]
    assert [each.column for each in every.sums] == list(range(13 + 4 * 32))


def test_statistics_that_the_package_does_not_know_are_counted_and_published():
    before = Statistic(40, "just before", places_before=1)
    firsts = ItemSum(41, "firsts", column=0, if_first=1, has_leaders=True)
    unused = ItemSum(42, "unused", column=1, constant=1, has_leaders=True)
    declared = Declared(before, firsts, unused)
    shard = PopulationShard(Vocabulary(), declared, ShardId(0, 1))
    updates = [CountUpdate(tuple(each)) for each in ("abc", "ab", "cb")]
    shard.apply(updates, mask_of([before, firsts]))
    copy = PopulationCopy(vocabulary := Vocabulary(), declared, most_bytes=2**20)
    copy.sum_totals[0] = shard.counts.view.item_sums.totals
    copy.update(shard.take_rows(3), own={})
    assert copy.view.top_rows[before].of(vocabulary.number_of["b"]) == (("a", "c"), [2, 1])
    leaders = copy.view.item_sums.arrays.leaders[firsts.column].tolist()
    assert [(vocabulary.names[item], n) for item, n in leaders if n] == [("a", 2), ("c", 1)]
    with pytest.raises(ValueError, match="Statistic 0 is not"):
        shard.apply(updates, mask_of([baskets_statistics.TOGETHER]))


def test_a_copy_that_is_over_its_budget_keeps_the_rows_of_the_commoner_half():
    together, vocabulary = baskets_statistics.TOGETHER, Vocabulary()
    shard = PopulationShard(vocabulary, DECLARED, ShardId(0, 1))
    # More rows than are moved at once. The odd pairs are bought twice.
    pairs = [(f"a{n}", f"b{n}") for n in range(1500)]
    shard.apply([CountUpdate(pair) for pair in pairs + pairs[1::2]], mask_of([together]))
    copy = PopulationCopy(vocabulary, DECLARED, most_bytes=2**20)
    copy.update([], own={0: shard})
    for n, (a, b) in enumerate(pairs):
        expected = ((b,), [2]) if n % 2 else ((), [])
        assert copy.view.top_rows[together].of(vocabulary.number_of[a]) == expected
    assert copy.view.bytes_held < 2**20


@every_statistic
@pytest.mark.parametrize("partitions", [1, 3])
def test_a_statistic_adds_and_subtracts_exactly_however_it_is_sharded(statistic, partitions):
    vocabulary, kept, gone = Vocabulary(), baskets(1), baskets(2)
    shards = [
        PopulationShard(vocabulary, DECLARED, ShardId(n, partitions)) for n in range(partitions)
    ]
    updates = [CountUpdate(basket) for basket in [*gone[:40], *kept, *gone[40:]]]
    updates += [CountUpdate(basket).undone(erases=True) for basket in gone]
    for shard in shards:
        shard.apply(updates, mask_of([statistic]))
    assert counts_in(shards, statistic) == brute_force(statistic, kept)


@every_statistic
def test_a_block_adds_its_pairs_and_nothing_else(statistic):
    shard = PopulationShard(Vocabulary(), DECLARED)
    shard.apply(pair_block("ab", "bc", ADD), mask_of([statistic]))
    assert counts_in([shard], statistic) == (0, {}, {("a", "b"): 1, ("a", "c"): 1, ("b", "c"): 1})


def top_rows_along_the_way(budget, statistic):
    """After each of many changes: one item's support, its true row, and its top row."""
    vocabulary, draw, held = Vocabulary(), random.Random(3), []
    shard = PopulationShard(vocabulary, DECLARED, budget=Budget(BUDGETS[budget]))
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
    assert shard.counts.is_lagging == (budget != "whole rows") or not row


@every_statistic
@pytest.mark.parametrize("budget", BUDGETS)
def test_a_store_shows_true_counts_in_order_and_misses_little(budget, statistic):
    for support, row, top in top_rows_along_the_way(budget, statistic):
        assert top == {item: row[item] for item in top}
        assert list(top) == sorted(top, key=lambda item: (-row[item], item))
        least_shown = min(top.values()) if len(top) == WIDTH else 0
        largest_missed = max((row[item] for item in row.keys() - top.keys()), default=0)
        assert largest_missed <= least_shown + support / 8


@every_statistic
def test_while_whole_rows_fit_nothing_is_missed(statistic):
    for _, row, top in top_rows_along_the_way("whole rows", statistic):
        assert list(top) == sorted(row, key=lambda item: (-row[item], item))[:WIDTH]


def test_a_new_products_row_is_published_before_a_staples_and_every_row_gets_a_turn():
    shard = PopulationShard(Vocabulary(), baskets_statistics.DECLARED, ShardId(0, 1))

    def sell(*items):
        shard.apply([CountUpdate((item,)) for item in items], mask_of([baskets_statistics.NEXT]))

    def published():
        return [row.item for row in shard.take_rows(2, urgent_share=0.5)]

    sell(*["milk"] * 500)
    assert published() == ["milk"]
    sell("rare", *["milk"] * 6, *["novelty"] * 4)
    assert published() == ["rare", "novelty"]
    assert published() == ["milk"]
