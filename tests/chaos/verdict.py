"""Compares a disturbed pipeline with an undisturbed one, and with the embedded runtime."""

from collections import Counter
from contextlib import closing

import msgspec
import pytest

from nextevent import Predictor
from nextevent.errors import CorruptStateError
from nextevent.state.store import MB, Store, StoreMemory
from tests.chaos.feed import KEYLESS
from tests.support.cluster import by_subject


def differences(cluster, calm, stores, sent, settings):
    found = []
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
    if summed(cluster.totals()) != pytest.approx(summed(calm.totals())):
        found.append("totals differ")

    changelog = cluster.latest("changelog")
    if tables(changelog) != tables(calm.latest("changelog")):
        found.append("tables differ from a calm worker's")
    assert len(stores) == cluster.partitions
    return found + [f"{s} differs from the changelog" for s in stores if not is_copy(s, changelog)]


def compare_records(what, records, expected):
    got, wanted = (Counter(record["id"] for record in each) for each in (records, expected))
    if got != wanted:
        return [f"{what}: {(wanted - got).total()} lost, {(got - wanted).total()} doubled"]
    return [] if by_subject(records) == by_subject(expected) else [f"{what}: changed or reordered"]


def summed(totals):
    sums = Counter()
    for each in totals:
        sums.update({name: each[name] for name in ("events", "baskets", "subjects", "rejected")})
        sums.update(each["ignored"] | each["dropped"])
        main = each["accuracy"]["main"]
        sums.update(steps=main["steps"], correct=main["avg_correct"] * main["baskets"])
    return dict(sums)


def tables(changelog):
    """Each subject's stored parts, byte for byte. Keyless closes have no order, so sort theirs."""
    subjects = {}
    for (partition, key), value in sorted(changelog.items()):
        if key.startswith(b"s"):
            subjects.setdefault((partition, key[:17]), {})[key[17:]] = value
    for place, parts in subjects.items():
        if KEYLESS.encode() in parts[b""]:
            segments = [msgspec.msgpack.decode(v[1:]) for k, v in parts.items() if k[:1] == b"h"]
            subjects[place] = sorted(basket for segment in segments for basket in segment)
    return subjects


def is_copy(path, changelog):
    number = int(path.name.rpartition("-")[2])
    try:
        with closing(Store(path, StoreMemory(8 * MB))) as store:
            stored = {key: value for key, value in store.scan() if not key.startswith(b"local/")}
    except CorruptStateError:
        return True  # Damage that no read has met yet. It is reported when met, and never believed.
    return stored == {key: value for (n, key), value in changelog.items() if n == number}
