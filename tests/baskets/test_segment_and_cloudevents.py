"""Forms that Segment's libraries and the CloudEvents bindings allow, beyond the usual ones."""

import json

import pytest

from nextevent import Predictor
from nextevent.baskets.events import ShopEvent
from nextevent.core.events import Refusal
from nextevent.io.feeds import FeedDecoder
from nextevent.settings import Settings
from tests.support.commands import write_events
from tests.support.events import add
from tests.support.feeds import as_cloudevent

ADD = {"type": "track", "event": "Product Added", "userId": "ann", "properties": {"sku": "tea"}}
TEA = ShopEvent("item-added", "ann", item="tea")


def decode(record, headers=()):
    return FeedDecoder(Settings().inputs).decode(json.dumps(record).encode(), headers)


def test_a_delete_erases_but_a_strangers_does_not(nextevent, tmp_path):
    delete = {"type": "delete", "channel": "server", "messageId": "d", "userId": "ann"}
    delete |= {"context": [], "integrations": [], "receivedAt": "2026-01-02T00:00:00Z"}
    file = write_events(tmp_path / "s.jsonl", [ADD | {"timestamp": "2026-01-01T00:00:00Z"}, delete])
    totals = nextevent.json("replay", file)
    assert (totals["subjects"], totals["dropped"]) == (0, {"erased-subjects": 1})
    assert decode({"type": "delete", "userId": "ann"}) == [ShopEvent("subject-erased", "ann")]
    assert isinstance(decode({"type": "delete", "userId": "ann", "sku": "tea"})[0], Refusal)


@pytest.mark.parametrize(
    "record",
    [
        *(ADD | {"event": name} for name in ("Added Product", "product_added", "addedProduct")),
        ADD | {"properties": {"productId": "tea", "name": "Green tea"}},
        ADD | {"properties": {"Product ID": "tea", "product_id": None}},
        ADD | {"properties": {"id": "tea", "name": "Green tea"}},
        ADD | {"properties": {"productId": "7", "sku": "tea"}},  # As release 1 read it.
        {"event": "Product Added", "user_id": "ann", "properties": {"sku": "tea"}},
        {"batch": [{"action": "track", "sessionId": "ann"} | ADD | {"userId": None}]},
    ],
)
def test_other_spellings(record):
    assert decode(record) == [TEA]


def test_an_alias_in_its_old_spelling():
    merge = ShopEvent("subjects-merged", "guest", into="ann")
    assert decode({"type": "alias", "from": "guest", "to": "ann"}) == [merge]


def test_a_bad_product_or_message_spoils_no_other():
    products = [{"productId": "a", "quantity": "two"}, "b", {"sku": "c"}]
    order = ADD | {"event": "Completed Order", "properties": {"orderId": 1, "products": products}}
    bad_message, bad_product, close, added = decode({"batch": [7, order, ADD]})
    assert isinstance(bad_message, Refusal) and isinstance(bad_product, Refusal)
    assert (close.items, close.id, added) == (("a", "c"), "order:1", TEA)


def test_a_batch_may_have_500_kb_and_nothing_else_may():
    padded = ADD | {"context": {"pad": "x" * 24_800}}
    assert decode({"batch": [padded] * 20}) == [TEA] * 20
    large = [{"batch": [padded] * 21}, add("tea", batch="x" * 300_000)]
    assert [each.reason for each in Predictor().process(large).rejected] == ["too-large"] * 2


@pytest.mark.parametrize("typed", [[], [("content-type", b"Application/CloudEvents+json")]])
def test_a_structured_cloudevent_may_repeat_its_attributes_as_headers(typed):
    event = as_cloudevent(add("tea", id="e1"))
    headers = [(f"ce_{name}", value.encode()) for name, value in event.items() if name != "data"]
    assert decode(event, headers + typed) == decode(event["data"], headers) == decode(event)
    assert decode(event)[0].item == "tea"
