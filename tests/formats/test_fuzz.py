"""Damaged input may be refused, but only with one of our own errors. FUZZ_RUNS makes it longer."""

import json
import os
import random
from contextlib import suppress

import pytest

from nextevent import NexteventError, Predictor
from nextevent.formats.times import read_time
from nextevent.state.store import Store, StoreMemory
from tests.formats.test_tables import TWINS
from tests.support.events import random_events
from tests.support.feeds import as_cloudevent, as_ga4, as_segment, condition, shop_activity

RUNS = int(os.environ.get("FUZZ_RUNS", 1))
ODD_BYTES = [
    b'"',
    b",",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"[",
    b"{",
    b"\\",
    b"-",
    b"9" * 30,
    b" ",
    b"",
]
ODD_VALUES = [
    None,
    "",
    " ",
    0,
    -1,
    1e300,
    10**30,
    True,
    [],
    {},
    [None],
    {"a": {}},
    "x" * 300,
    "9999",
]


def damaged(data, draw):
    data = bytearray(data)
    for _ in range(draw.randint(1, 4)):
        at = draw.randrange(len(data) + 1)
        data[at : at + draw.choice([0, 1, 1, 9])] = draw.choice([*ODD_BYTES, draw.randbytes(1)])
    return bytes(data)


def mangled(value, draw):
    if draw.random() < 0.08:
        return draw.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {k: mangled(each, draw) for k, each in value.items() if draw.random() > 0.05}
    return [mangled(each, draw) for each in value] if isinstance(value, list) else value


def test_files(read):
    draw = random.Random(1)
    seeds = [
        *TWINS.values(),
        "a,b,c\n1,0,1\n",
        "1 2\n3\n",
        "a,b\nc\n",
        json.dumps(shop_activity()[:3]),
    ]
    seeds += [json.dumps(condition("c", "flu", 1), indent=1)]
    for seed in seeds * 3 * RUNS:
        content = damaged(seed.encode() if isinstance(seed, str) else seed, draw)
        with suppress(NexteventError):
            assert read(content, profile=draw.choice(["retail", "clinical"])).events


@pytest.mark.parametrize("profile", ["retail", "clinical"])
def test_feeds(profile):
    draw, resource = random.Random(2), condition("c", "flu", 1, encounter={"reference": "e"})
    seeds = [
        write(e) for write in (as_segment, as_ga4, as_cloudevent) for e in shop_activity()[3:6]
    ]
    seeds += [
        resource,
        {"resourceType": "Bundle", "entry": [{"fullUrl": "e", "resource": resource}]},
    ]
    seeds += [{"person_id": 1, "condition_concept_id": 2, "condition_start_date": "2020"}]
    records = [mangled(seed, draw) for seed in seeds * 200 * RUNS]
    records += [damaged(json.dumps(seed).encode(), draw) for seed in seeds * 100 * RUNS]
    predictor = Predictor(profile=profile)
    rejected = predictor.process(list(map(json.dumps, records[:50])) + records[50:]).rejected
    assert len(records) / 10 < len(rejected) < predictor.summary().events + len(rejected)


def test_times():
    draw = random.Random(3)
    for seed in (
        [b"31/01/2024 10:00 PM +01:00", b"45000.5", b"Jan 2, 1970", b"2024-01"] * 500 * RUNS
    ):
        readings = read_time(damaged(seed, draw).decode("latin-1"), partial=True)
        assert all(time is None or abs(time) < 2**53 for time in readings)


@pytest.mark.parametrize("profile", ["retail", "clinical"])
def test_stored_values(tmp_path, profile):
    draw, events = random.Random(4), random_events(4, 300, erasures=0)
    with Predictor(state=tmp_path, profile=profile) as predictor:
        predictor.process(events)
    store = Store(tmp_path / "subjects", StoreMemory(2**23))
    sound, refusals = dict(store.scan()), 0
    for key in draw.choices(list(sound), k=40 * RUNS):
        flipped = bytearray(sound[key])
        flipped[draw.randrange(len(flipped))] ^= 1 << draw.randrange(8)
        store.write(sound | {key: draw.choice([bytes(flipped), damaged(sound[key], draw)])})
        store.close()
        try:
            with Predictor(state=tmp_path, profile=profile) as predictor:
                predictor.recommend("ann", ["a"])
                predictor.recommend("bob")
        except NexteventError:
            refusals += 1
        store = Store(tmp_path / "subjects", StoreMemory(2**23))
    store.close()
    assert refusals
