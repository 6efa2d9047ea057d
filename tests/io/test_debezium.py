"""Debezium's change events as its PostgreSQL connector writes them by default.

A column that the database did not log is null if it may be, and otherwise its type's zero
(`JdbcValueConverters.convertValue`). A large one that an update left alone is a placeholder
(`UnchangedToastedPlaceholder`).
"""

import base64
import json

import pytest

from nextevent.core.events import Batch
from nextevent.io.feeds import FeedDecoder
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings.loading import load_settings
from tests.io.test_mapping import LINE, NOON, ROW, TEA, decode

MARK = "__debezium_unavailable_value"
ERASING = {"type": "ignore", "subject": "who", "time": "at", "on_delete": "subject-erased"}
ERASED = {"type": "subject-erased", "time": NOON}
PAID = {"type": "basket-closed", "subject": "who", "basket": "no", "item": "skus[]"}


def change(op, before, after, connector="postgresql"):
    source = {"connector": connector, "ts_ms": NOON}
    return {"before": before, "after": after, "op": op, "source": source}


@pytest.mark.parametrize("filler", [0, 0.0, "", "0.00", "00000000-0000-0000-0000-000000000000"])
def test_a_filled_in_subject_is_not_erased(filler):
    row = {"id": 7, "who": filler, "at": None}
    for record in (change("d", row, None), row | {"__deleted": "true"}):
        (refusal,) = decode(record, ERASING)
        assert "REPLICA IDENTITY FULL" in refusal
    (refusal,) = decode(change("d", row, None), ERASING | {"subject": "$before.who"})
    assert "REPLICA IDENTITY FULL" in refusal


def test_a_deletes_key_is_enough_to_erase_at_the_time_of_the_delete():
    assert decode(change("d", {"who": 7, "at": 0}, None), ERASING) == [ERASED | {"subject": "7"}]
    # The key is never filled in, and other databases log whole rows.
    zero, expected = {"who": 0, "at": 0}, [ERASED | {"subject": "0"}]
    by_key = ERASING | {"subject": "$key.who"}
    assert decode(change("d", zero, None), by_key, key=b'{"who": 0}') == expected
    assert decode(change("d", zero, None, "mysql"), ERASING) == expected
    flattened = {"who": 7, "at": "1970-01-01T00:00:00Z", "__deleted": "true"}
    assert decode(flattened, ERASING) == [{"type": "subject-erased", "subject": "7"}]


@pytest.mark.parametrize(
    ("row", "more"),
    [({"no": 0}, {}), ({"no": ""}, {}), ({"no": None}, {}), ({"is": ""}, {"when": {"is": "paid"}})],
)
def test_a_delete_that_may_be_partial_neither_retracts_another_order_nor_vanishes(row, more):
    mapping = PAID | {"on_delete": "basket-retracted"} | more
    (refusal,) = decode(change("d", {"who": "ann", "no": 5} | row, None), mapping)
    assert "REPLICA IDENTITY FULL" in refusal


def test_a_cart_line_is_right_without_its_old_rows():
    settings = load_settings({"mapping": LINE, "prior": "none"})
    decoder = FeedDecoder(settings.inputs)
    runtime = Embedded(settings)

    def cart_after(*arguments):
        runtime.process(Batch.of(decoder.decode(json.dumps(change(*arguments)).encode())))
        return [
            each.quantities for each in runtime.shard.cache.for_reading("ann").export().open_baskets
        ]

    assert cart_after("c", None, ROW) == [{"tea": 2}]
    assert cart_after("c", None, ROW | {"sku": "jam"}) == [{"tea": 2, "jam": 2}]
    assert cart_after("u", None, ROW | {"n": 3}) == [{"tea": 3, "jam": 2}]
    assert cart_after("u", {"who": "ann"}, ROW | {"n": 5}) == [{"tea": 5, "jam": 2}]
    assert cart_after("d", ROW | {"n": 0}, None) == [{"jam": 2}]


@pytest.mark.parametrize(
    "placeholder", [[MARK], [base64.b64encode(MARK.encode()).decode()], list(MARK.encode())]
)
def test_a_value_that_was_not_logged_is_the_old_one_or_is_missing(placeholder):
    mapping = PAID | {"when": {"is": "paid"}}
    old = {"who": "ann", "no": 5, "is": "new", "skus": ["tea"]}
    new = old | {"is": "paid", "skus": placeholder}
    assert decode(change("u", old, new), mapping)[0]["items"] == ["tea"]
    assert "REPLICA IDENTITY FULL" in decode(change("u", None, new), mapping)[0]


def test_a_placeholder_is_no_item_and_no_name():
    for record in (change("u", None, ROW | {"sku": MARK}), ROW | {"sku": MARK}):
        (refusal,) = decode(record)
        assert refusal.startswith("missing-field")
    assert decode(ROW | {"title": MARK}, LINE | {"name": "title"}) == [TEA]


HOUR = 3_600_000


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("io.debezium.time.Timestamp", NOON, NOON - HOUR),
        ("io.debezium.time.MicroTimestamp", NOON * 1000, NOON - HOUR),
        ("io.debezium.time.Date", 20_513, NOON - 13 * HOUR),
        (None, NOON * 1000, NOON - HOUR),
        ("io.debezium.time.ZonedTimestamp", "2026-03-01T12:00:00Z", NOON),
        ("org.apache.kafka.connect.data.Timestamp", NOON, NOON),
    ],
)
def test_a_time_without_a_zone_is_in_the_mappings(name, value, expected):
    """Paris is an hour ahead on 1 March."""
    record = change("c", None, ROW | {"at": value})
    if name:
        schema = {"fields": [{"field": "after", "fields": [{"field": "at", "name": name}]}]}
        record = {"schema": schema, "payload": record}
    mapping = LINE | {"time": "at", "time_zone": "Europe/Paris"}
    assert decode(record, mapping)[0]["time"] == expected
    assert decode(record, mapping | {"time": "$source.ts_ms"})[0]["time"] == NOON
