"""What feeds say of an order beside its items: how many of each, when, and in which order."""

import json
import random

import pytest

from nextevent import Predictor
from tests.io.test_mapping import NOON, decode
from tests.support.commands import write_events

CLOSE = {"type": "basket-closed", "subject": "who", "item": "lines[].sku", "quantity": "lines[].n"}


def segment(lines, time=None):
    products = [{"product_id": item, "quantity": n} for item, n in lines]
    order = {"event": "Order Completed", "properties": {"products": products}}
    return order | {"type": "track", "userId": "ann", "timestamp": time}


def ga4_row(lines, time=None, name="purchase"):
    items = [{"item_id": item, "quantity": n} for item, n in lines]
    return {"event_name": name, "user_id": "ann", "items": items, "event_timestamp": time}


def ga4_request(lines, time=None):
    events = [{"name": "purchase", "params": {"items": ga4_row(lines)["items"]}}]
    return {"user_id": "ann", "events": events, "timestamp_micros": time}


def mapped(lines, time=None):
    return {"who": "ann", "lines": [{"sku": item, "n": n} for item, n in lines], "at": time}


FEEDS = segment, ga4_row, ga4_request, mapped


@pytest.mark.parametrize("feed", FEEDS)
def test_six_milks_at_two_are_a_revenue_of_twelve(feed, tmp_path):
    (catalogue := tmp_path / "catalogue.csv").write_text("item,price\nmilk,2\ntea,100\n")
    predictor = Predictor(mapping=CLOSE, prior="none", catalogue=str(catalogue), holdout=0.5)
    order = json.dumps(feed([("milk", "4"), ("tea", None), ("milk", 2)]))
    predictor.process(order.replace('"ann"', f'"s{number}"') for number in range(200))
    for arm in predictor.summary().experiment.arms.values():
        assert arm.revenue_per_subject.value == pytest.approx(6 * 2 + 100)


@pytest.mark.parametrize("feed", FEEDS)
def test_an_order_without_quantities_leaves_them_to_the_cart(feed):
    assert "quantities" not in decode(feed([("milk", None)]), CLOSE)[0]


@pytest.mark.parametrize("odd", [0, -1, "many", {}, 1e300])
def test_an_odd_quantity_does_not_lose_the_order(odd):
    (close,) = decode(segment([("milk", 6), ("tea", odd)]), ())
    assert (close["items"], close["quantities"]) == (["milk", "tea"], [6, 1])


@pytest.mark.parametrize("feed", FEEDS)
@pytest.mark.parametrize("count", [NOON // 1000, NOON, NOON * 1000, NOON * 10**6])
def test_a_count_is_read_in_the_unit_that_its_size_shows(feed, count):
    assert decode(feed([("milk", 1)], count), CLOSE | {"time": "at"})[0]["time"] == NOON


def test_a_native_event_in_an_envelope_has_the_time_that_it_has_without():
    event = {"type": "item-added", "subject": "ann", "item": "tea", "time": NOON // 1000}
    cloud = {"specversion": "1.0", "source": "/", "id": "1", "type": "item-added", "data": event}
    for record in (cloud, {"schema": None, "payload": event}):
        assert decode(record, ())[0]["time"] == decode(event, ())[0]["time"]


def test_ga4_rows_of_one_timestamp_go_by_their_batch_fields(nextevent, tmp_path):
    # Microseconds, page, request and event. BigQuery's JSON has integers as text.
    places = [
        (0, 9, 9, 2),
        (0, 9, 9, 10),
        (0, 9, 10, 1),
        (0, 10, 1, 1),
        (0, 10, 1, 2),
        (1, 1, 1, 1),
    ]
    fields = "batch_page_id", "batch_ordering_id", "batch_event_index"
    rows = [
        ga4_row([(f"item-{number}", 1)], NOON * 1000 + late, "add_to_cart")
        | dict(zip(fields, map(str, place), strict=True))
        for number, (late, *place) in enumerate(places)
    ]
    random.Random(1).shuffle(rows)
    found = nextevent.json("inspect", write_events(tmp_path / "rows.jsonl", rows))
    items = [event["item"] for record in found["records"] for event in record["events"]]
    assert items == [f"item-{number}" for number in range(len(places))]
