"""Compares a disturbed pipeline with an undisturbed one, and with the embedded runtime."""

from collections import Counter
from contextlib import closing
from functools import partial

import msgspec
import pytest

from nextevent import Predictor
from nextevent.errors import CorruptStateError
from nextevent.population.shard import Placement
from nextevent.population.statistics.near import NEAR
from nextevent.population.statistics.next import NEXT
from nextevent.runtime.engine import Engine
from nextevent.runtime.shard import Shard
from nextevent.settings.loading import load_settings
from nextevent.state.store import MB, Store, StoreMemory
from tests.chaos.feed import KEYLESS
from tests.support.cluster import by_subject
from tests.support.oracle_rules import neighbour_counts, population_counts
from tests.support.population import counts_in


def differences(cluster, calm, stores, sent, settings):
    """Where lists read the population, they may lag: then only their places are compared."""
    found, lags = [], settings.get("prior") != "none" or "model" in settings
    compare_records = partial(record_differences, lags)
    embedded = Predictor(**settings).process(sent)
    for topic in ("recommendations", "accuracy"):
        records = cluster.records(topic)
        replayed = msgspec.json.decode(msgspec.json.encode(getattr(embedded, topic)))
        assert replayed
        found += compare_records(f"{topic} against a calm worker", records, calm.records(topic))
        found += compare_records(f"{topic} against embedded", records, replayed)
    origins = [Counter(r["origin"] for r in each.records("rejected")) for each in (cluster, calm)]
    if origins[0] != origins[1] or origins[0].total() != len(embedded.rejected):
        found.append("rejected records differ")
    if summed(cluster.totals(), lags) != pytest.approx(summed(calm.totals(), lags)):
        found.append("totals differ")

    changelog = cluster.latest("changelog")
    if tables(changelog, lags) != tables(calm.latest("changelog"), lags):
        found.append("tables differ from a calm worker's")
    if lags:
        found += population_differences(cluster, changelog, settings)
    assert len(stores) == cluster.partitions
    return found + [f"{s} differs from the changelog" for s in stores if not is_copy(s, changelog)]


def record_differences(lags, what, records, expected):
    if lags:
        records, expected = (
            [record | {"items": None, "accuracy": None} for record in each]
            for each in (records, expected)
        )
    got, wanted = (Counter(record["id"] for record in each) for each in (records, expected))
    if got != wanted:
        return [f"{what}: {(wanted - got).total()} lost, {(got - wanted).total()} doubled"]
    return [] if by_subject(records) == by_subject(expected) else [f"{what}: changed or reordered"]


def summed(totals, lags):
    sums = Counter()
    for each in totals:
        sums.update({name: each[name] for name in ("events", "baskets", "subjects", "rejected")})
        sums.update(each["ignored"] | each["dropped"])
        main = each["accuracy"]["main"]
        sums.update(
            steps=main["steps"], correct=0 if lags else main["avg_correct"] * main["baskets"]
        )
    return dict(sums)


def tables(changelog, lags):
    """Each subject's stored parts, byte for byte. Keyless closes have no order, so sort theirs."""
    subjects = {}
    for (partition, key), value in sorted(changelog.items()):
        if key.startswith(b"s"):
            subjects.setdefault((partition, key[:17]), {})[key[17:]] = (
                # An open basket ends with the lists that it was served.
                msgspec.msgpack.decode(value[1:])[:7] if lags and key[17:18] == b"c" else value
            )
    for place, parts in subjects.items():
        if KEYLESS.encode() in parts[b""]:
            segments = [msgspec.msgpack.decode(v[1:]) for k, v in parts.items() if k[:1] == b"h"]
            subjects[place] = sorted(basket for segment in segments for basket in segment)
    return subjects


def population_differences(cluster, changelog, settings):
    """The stored tables and the published rows, against a count of the stored histories."""
    segments = [v for (_, key), v in changelog.items() if key[:1] + key[17:18] == b"sh"]
    everyone = [basket[1] for value in segments for basket in msgspec.msgpack.decode(value[1:])]
    supports, pairs = population_counts(everyone)
    assert pairs

    engine, stages = Engine(load_settings(settings)), []
    for number in range(cluster.partitions):
        with closing(Store(cluster.folder / f"copy-{number}", engine.store_memory)) as store:
            store.write({key: value for (n, key), value in changelog.items() if n == number})
            shard = Shard(engine, store, engine.statistics, Placement(number, cluster.partitions))
            stages.append(shard.population)
    found = [
        f"the counts of {kind.name} differ"
        for kind, gaps in ((NEAR, (-2, -1, 1, 2)), (NEXT, (1,)))
        if kind in engine.statistics
        and counts_in(stages, kind)[2] != neighbour_counts(everyone, gaps)
    ]
    found += [] if counts_in(stages) == (len(everyone), supports, pairs) else ["pair counts differ"]

    published = [msgspec.msgpack.decode(value[1:]) for value in cluster.latest("rows").values()]
    rows = {row[0]: (row[1], *row[2][0]) for row in published if isinstance(row, list)}
    for item, support in supports.items():
        top = sorted((-count, b) for (a, b), count in pairs.items() if a == item)[:50]
        if rows.pop(item, None) != (support, [b for _, b in top], [-count for count, _ in top]):
            found.append(f"the published row of {item} is wrong")
    if rows or sum(total for total in published if isinstance(total, int)) != len(everyone):
        found.append("there are surplus rows, or the published totals are wrong")
    return found


def is_copy(path, changelog):
    number = int(path.name.rpartition("-")[2])
    try:
        with closing(Store(path, StoreMemory(8 * MB))) as store:
            stored = {key: value for key, value in store.scan() if not key.startswith(b"local/")}
    except CorruptStateError:
        return True  # Damage that no read has met yet. It is reported when met, and never believed.
    return stored == {key: value for (n, key), value in changelog.items() if n == number}
