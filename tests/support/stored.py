"""What a state folder or a pipeline's changelog holds, in a form that can be compared."""

import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec

from nextevent.baskets.statistics import AFTER, NEAR, NEXT, TOGETHER
from nextevent.core.population.update_log import ShardId
from nextevent.runtime import remembering
from nextevent.runtime.engine import Engine
from nextevent.runtime.shard import Shard
from nextevent.settings import Settings
from nextevent.state import codec
from nextevent.state.store import MB, Store, StoreMemory
from nextevent.state.subjects import heads
from tests.support.oracle_rules import neighbour_counts, population_counts
from tests.support.population import counts_in

BRUTE_FORCE = {
    TOGETHER: lambda baskets: population_counts(baskets)[1],
    AFTER: lambda baskets: population_counts(baskets, True)[1],
    NEAR: lambda baskets: neighbour_counts(baskets, (-2, -1, 1, 2)),
    NEXT: lambda baskets: neighbour_counts(baskets, (1,)),
}


@contextmanager
def shards_of_changelog(changelog, partitions, **chosen):
    """`chosen` are the settings of its domain, if that is not the shop's."""
    engine = Engine(Settings().changed(max_event_ids=10**6, **chosen or {"prior": "none"}))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stores:
        shards = []
        for number in range(partitions):
            store = Store(Path(folder, str(number)), engine.memory.store, durable=False)
            stores.enter_context(closing(store))
            store.write({key: value for (n, key), value in changelog.items() if n == number})
            shards.append((Shard(engine, store, ShardId(number, partitions)), store))
        yield shards


@contextmanager
def shards_of_folder(state):
    with closing(Store(state / "subjects", StoreMemory(8 * MB), read_only=True)) as store:
        domain = remembering.domain_counted_as(codec.UNIT.decode(store.get(codec.UNIT_KEY)))
        engine = Engine(Settings(subjects=domain.settings).changed(max_event_ids=10**6))
        yield [(Shard(engine, store), store)]


def subjects_in(shards):
    """By id, as the API shows them, less the lists that were served: those may lag."""
    found = {}
    for shard, store in shards:
        for head in heads(store.scan(codec.SUBJECTS)):
            assert head.subject not in found, "a subject is stored in two partitions"
            exported = shard.cache.for_reading(head.subject).export()
            exported.open_baskets = [
                (cart.basket, cart.quantities, cart.removed) for cart in exported.open_baskets
            ]
            found[head.subject] = msgspec.to_builtins(exported)
    return found


def baskets_of(subjects):
    return [basket["items"] for each in subjects.values() for basket in each["baskets"]]


def counted_baskets(shards):
    """Those within each subject's share of the population."""
    return [
        list(basket.items)
        for shard, store in shards
        for head in heads(store.scan(codec.SUBJECTS))
        for basket in shard.cache.for_reading(head.subject).history
        if basket.in_population
    ]


def miscounted(shards, baskets, statistics=None):
    """The names of the statistics, or of all that are counted, that are not these baskets'."""
    populations = [shard.population for shard, _ in shards]
    if statistics is None:
        statistics = {s for each in populations for s in each.counts.statistics}
        assert statistics
    supports, _ = population_counts(baskets)
    assert supports
    return [
        each.name
        for each in statistics
        if counts_in(populations, each) != (len(baskets), supports, BRUTE_FORCE[each](baskets))
    ]
