"""What a worker writes in one go is split into records that any Kafka topic takes."""

import random

import msgspec

from nextevent.baskets.belongings import ShopperBelongings
from nextevent.baskets.cart import Cart
from nextevent.baskets.history import ClosedBasket
from nextevent.core.population.updates import CountUpdate
from nextevent.core.subjects.handover import Handover
from nextevent.state.patches import PatchLog

DEFAULT_LIMIT = 1_048_588
_draw = random.Random(1)


def names(count):
    return [_draw.randbytes(128).hex() for _ in range(count)]


class Stored(dict):
    def scan(self, _prefix):
        return sorted((key, value) for key, value in self.items() if value is not None)


def test_a_large_commit_of_patches_reads_back_whole():
    stored = Stored()
    log = PatchLog(stored)
    log.unsent_updates.append(CountUpdate(("sent",), 1))
    log.write(stored, clears=False)
    log.take_updates()
    patches = [[f"s{n}", n, n, 1, dict.fromkeys(names(2000), 1.0), {}] for n in range(9)]
    updates = [CountUpdate(tuple(names(600)), 1) for _ in range(30)]
    for patch in patches:
        log.add(patch)
    log.unsent_updates += updates
    log.write(stored, clears=False)
    assert max(map(len, stored.values())) < DEFAULT_LIMIT < sum(map(len, stored.values())) / 4

    again = PatchLog(stored)
    assert list(again.take_stored()) == list(enumerate(patches, 1))
    assert (again.unsent_updates, again.next_number) == (updates, 10)
    again.take_updates()
    again.write(stored, clears=True)
    assert len(stored.scan(b"")) == 1


def test_a_handover_of_the_largest_baskets_and_carts_is_split():
    items = names(2000)
    history = [ClosedBasket(f"b{n}", tuple(items)) for n in range(5)]
    carts = [Cart(n, f"c{n}", "t", 0, 0, 0, dict.fromkeys(items, 1.0)) for n in range(20)]
    whole = Handover("ann", list(ShopperBelongings(history, carts).in_pieces()))
    records = list(whole.in_records())
    pieces = [piece for record in records for piece in record.pieces]
    assert max(len(msgspec.msgpack.encode(record)) for record in records) < DEFAULT_LIMIT
    assert [basket for piece in pieces for basket in piece.history] == history
    assert [cart for piece in pieces for cart in piece.carts] == carts
    assert [record.continues for record in records] == [False] + [True] * 24
