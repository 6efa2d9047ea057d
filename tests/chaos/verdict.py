"""Compares a disturbed pipeline with an undisturbed one, and with the embedded runtime."""

from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import product

import msgspec
import numpy as np
import pytest

from nextevent import Predictor
from nextevent.baskets.statistics import PAIRS
from nextevent.errors import CorruptStateError
from nextevent.runtime.engine import Engine
from nextevent.runtime.kafka.exchange.rows import BASKETS_PREFIX, NUMBER, ROW
from nextevent.settings.loading import load_settings
from nextevent.state.codec import ROWS
from nextevent.state.store import MB, Store, StoreMemory
from tests.chaos.feed import KEYLESS
from tests.support.cluster import by_subject
from tests.support.oracle_rules import population_counts
from tests.support.stored import (
    BRUTE_FORCE,
    counted_baskets,
    miscounted,
    shards_of_changelog,
    shards_of_folder,
    subjects_in,
)


def differences(cluster, calm, stores, first_deliveries, settings):
    """The embedded runtime gets each event once, so it shows that redeliveries changed nothing.

    Where lists read the population, they may lag: then only their places are compared.
    """
    found = []
    lags = settings.get("prior") != "none" or "model" in settings
    compare_records = partial(record_differences, lags)
    with Predictor(state=cluster.folder / "embedded", **settings) as predictor:
        embedded = predictor.process(first_deliveries)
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
    with shards_of_folder(cluster.folder / "embedded") as shards:
        expected = stored_subjects(shards)
    with shards_of_changelog(changelog, cluster.partitions) as shards:
        stored = stored_subjects(shards)
        everyone = counted_baskets(shards)
        mask = Engine(load_settings(settings)).statistics
        statistics = [each for each in PAIRS if mask & each.bit]
        found += [
            f"the counts of {name} differ" for name in miscounted(shards, everyone, statistics)
        ]
    if wrong := sorted(
        name for name in stored | expected if stored.get(name) != expected.get(name)
    ):
        found.append(
            f"{len(wrong)} subjects differ from the embedded runtime's, such as {wrong[0]}"
        )
    if lags:
        found += [f for each in statistics for f in published_differences(cluster, everyone, each)]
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
    # A guest's history that races its member's erasure is ignored on arrival, or erased with it.
    del sums["erased"]
    return dict(sums)


def stored_subjects(shards):
    """Keyless closes have no order, so theirs are sorted. Times of arrival are left out."""
    subjects = subjects_in(shards)
    yesterday = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    for name, subject in subjects.items():
        for basket, field in product(subject["baskets"], ("opened", "closed")):
            if (basket[field] or "") > yesterday:
                basket[field] = None
        if name.startswith(KEYLESS):
            subject["baskets"].sort(key=lambda basket: basket["basket"])
    return subjects


def published_differences(cluster, everyone, statistic):
    found = []
    supports, _ = population_counts(everyone)
    pairs = BRUTE_FORCE[statistic](everyone)
    latest = cluster.latest("rows").items()
    published = [ROW.decode(value) for (_, key), value in latest if key.startswith(ROWS)]
    totals = [NUMBER.decode(value) for (_, key), value in latest if key.startswith(BASKETS_PREFIX)]
    rows = {row.item: (row.support, *unpacked(*row.tops[statistic.number])) for row in published}
    for item, support in supports.items():
        top = sorted((-count, b) for (a, b), count in pairs.items() if a == item)[:50]
        if rows.pop(item, None) != (support, [b for _, b in top], [-count for count, _ in top]):
            found.append(f"the published row of {item} is wrong")
    if rows or sum(totals) != len(everyone):
        found.append("there are surplus rows, or the published totals are wrong")
    return found


def unpacked(names, counts):
    return [name.decode() for name in names.split(b"\xff")[:-1]], np.frombuffer(
        counts, "<i4"
    ).tolist()


def is_copy(path, changelog):
    number = int(path.name.rpartition("-")[2])
    try:
        with closing(Store(path, StoreMemory(8 * MB))) as store:
            stored = {key: value for key, value in store.scan() if not key.startswith(b"local/")}
    except CorruptStateError:
        return True  # Damage that no read has met yet. It is reported when met, and never believed.
    return stored == {key: value for (n, key), value in changelog.items() if n == number}
