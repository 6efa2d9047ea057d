"""What the recorded fixtures are too small to hold: format 1's population, half folded."""

import struct
from contextlib import closing

import msgspec
import pytest

from nextevent.baskets.statistics import DECLARED
from nextevent.core.population.shard import PopulationShard
from nextevent.errors import CorruptStateError
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.state.codec import numbered_key
from nextevent.state.journal import Journal
from nextevent.state.store import MB, Store, StoreMemory
from tests.support.population import counts_in

MILK, BREAD, SECRET = 1, 2, 3


def ints(*numbers):
    return struct.pack(f"<{len(numbers)}i", *numbers)


# Page 0 had two baskets of milk and bread, and is folded. Page 1 has a third, and one of milk and a
# secret, which page 2 erases. Only milk's snapshot holds page 1.
FORMAT_1 = {
    b"q": [[0], 3, 1, 0, 1, 3, False],
    numbered_key(b"qn", 0): ["", "milk", "bread", "secret"],
    numbered_key(b"qr", MILK): [2, 4, {0: [ints(BREAD, SECRET), ints(3, 1)]}],
    numbered_key(b"qr", BREAD): [1, 2, {0: [ints(MILK), ints(2)]}],
    numbered_key(b"qj", 1): [ints(MILK, BREAD, MILK, SECRET), [[2, 1, 0], [2, 1, 0]]],
    numbered_key(b"qj", 2): [ints(MILK, SECRET), [[2, -1, 0]]],
}
COUNTS = 3, {"milk": 3, "bread": 3}, {("milk", "bread"): 3, ("bread", "milk"): 3}


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "store", StoreMemory(8 * MB), durable=False)) as store:
        store.write({key: b"\1" + msgspec.msgpack.encode(each) for key, each in FORMAT_1.items()})
        yield store


def opened(store):
    shard = PopulationShard(Vocabulary(), DECLARED)
    return shard, Journal(store, shard, budget=MB)


def test_it_opens_whole_and_unchanged_and_its_erasure_is_then_finished(store):
    before = list(store.scan())
    shard, journal = opened(store)
    assert counts_in([shard]) == COUNTS
    assert list(store.scan()) == before
    while journal.holds_erased:
        store.write(journal.take_writes())
    assert not any(b"secret" in value for _, value in store.scan())
    assert counts_in([opened(store)[0]]) == COUNTS


@pytest.mark.parametrize("page", [b"\xc1", msgspec.msgpack.encode([ints(9), [[1, 1, 0]]]), b"\x07"])
def test_damage_in_it_is_reported(store, page):
    store.write({numbered_key(b"qj", 2): b"\1" + page})
    with pytest.raises(CorruptStateError, match="damaged population counts"):
        opened(store)
