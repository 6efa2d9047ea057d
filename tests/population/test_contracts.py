"""What every statistic and every pair store must do."""

import random
from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from nextevent.kernels.vocabulary import Vocabulary
from nextevent.population.hashed_pairs import HashedPairs
from nextevent.population.pair_store import Pairs
from nextevent.population.shard import Placement, PopulationShard
from nextevent.population.statistics import STATISTICS
from nextevent.population.top_rows import WIDTH, TopRows
from nextevent.population.updates import ADD, CountUpdate, pair_block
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
STORES = {"hashed": lambda vocabulary, top_rows: HashedPairs(vocabulary, top_rows, None)}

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
    shards = [
        PopulationShard(vocabulary, [statistic], None, Placement(number, partitions))
        for number in range(partitions)
    ]
    for shard in shards:
        for basket in [*gone[:40], *kept, *gone[40:]]:
            shard.apply(CountUpdate(basket))
        for basket in gone:
            shard.apply(CountUpdate(basket).undone(erases=True))
    assert counts_in(shards, statistic) == brute_force(statistic, kept)


@every_statistic
def test_a_block_adds_its_pairs_and_nothing_else(statistic):
    shard = PopulationShard(Vocabulary(), [statistic], None)
    shard.apply(*pair_block("ab", "bc", ADD))
    assert counts_in([shard], statistic) == (0, {}, {("a", "b"): 1, ("a", "c"): 1, ("b", "c"): 1})


@pytest.fixture(params=STORES)
def store(request):
    vocabulary = Vocabulary()
    top_rows = TopRows(vocabulary)
    return STORES[request.param](vocabulary, top_rows), top_rows, vocabulary


def all_pairs(basket, vocabulary):
    size = len(basket)
    spans = np.array([(0, size)] * size, np.int32)
    return Pairs(vocabulary.numbers(basket), np.arange(size, dtype=np.int32), spans)


def test_a_store_keeps_exact_rows_with_their_largest_on_top(store):
    (pairs, top_rows, vocabulary), draw, held = store, random.Random(3), []
    for step, basket in enumerate(baskets(4, 200)):
        held.append(basket)
        pairs.add(all_pairs(basket, vocabulary))
        if step % 3 == 0:
            pairs.subtract(all_pairs(held.pop(draw.randrange(len(held))), vocabulary))
    expected = Counter(pair for basket in held for pair in permutations(basket, 2))
    for item, left in vocabulary.number_of.items():
        row = {b: count for (a, b), count in expected.items() if a == item}
        rights, counts = pairs.row(left)
        assert dict(zip(vocabulary.names_of(rights), counts.tolist(), strict=True)) == row
        top = sorted(row, key=lambda b: (-row[b], b))[:WIDTH]
        assert len(row) > WIDTH and top_rows.of(left) == (tuple(top), [row[b] for b in top])


def test_a_store_goes_on_from_a_loaded_row_and_never_below_zero(store):
    pairs, top_rows, vocabulary = store
    a, b, c = vocabulary.numbers("abc").tolist()
    pairs.load_row(a, np.array([b, c], np.int32), np.array([1, 5], np.int32))
    for _ in range(2):
        pairs.subtract(all_pairs("ab", vocabulary))
    pairs.add(all_pairs("abc", vocabulary))
    assert top_rows.of(a) == (("c", "b"), [6, 1])
