"""The same activity, as each tool would write it."""

import random

from tests.support.events import event


def shop_activity(seed=0, subjects=3, orders=12):
    draw, time, events = random.Random(seed), 1_770_000_000_000, []
    for _ in range(orders):
        subject, items = f"u{draw.randrange(subjects)}", draw.sample("abcdefg", 4)
        own = [event("item-added", subject, item=item, quantity=2) for item in items]
        own += [event("item-removed", subject, item=items[1], quantity=2)]
        own += [event("basket-closed", subject, items=[items[0], *items[2:]])]
        events += [each | {"time": (time := time + 1000), "id": f"e{time}"} for each in own]
    return events


def as_segment(native):
    names = {"item-added": "Product Added", "item-removed": "Product Removed"}
    products = [{"product_id": item, "price": 1} for item in native.get("items", ())]
    own = {"cart_id": "always", "product_id": native.get("item"), "quantity": 2}
    return {
        "type": "track",
        "event": names.get(native["type"], "Order Completed"),
        "userId": native["subject"],
        "anonymousId": "a-browser",
        "messageId": native["id"],
        "timestamp": native["time"],
        "properties": {"order_id": native["id"], "products": products} if products else own,
    }


def as_ga4(native):
    names = {"item-added": "add_to_cart", "item-removed": "remove_from_cart"}
    items = native.get("items") or [native["item"]]
    return {
        "event_name": names.get(native["type"], "purchase"),
        "event_timestamp": str(native["time"] * 1000),
        "user_id": None,
        "user_pseudo_id": native["subject"],
        "ecommerce": {"transaction_id": "(not set)"},
        "items": [{"item_id": item, "item_name": "x", "quantity": "2"} for item in items],
    }


def as_cloudevent(native):
    data = {name: value for name, value in native.items() if name not in ("type", "subject", "id")}
    outer = {"specversion": "1.0", "source": "/shop", "id": native["id"], "data": data}
    return outer | {"type": f"example.shop.{native['type']}", "subject": native["subject"]}


def condition(name, code, day, patient="p1", status="confirmed", **more):
    return {
        "resourceType": "Condition",
        "id": name,
        "subject": {"reference": f"Patient/{patient}"},
        "code": {"coding": [{"system": "sct", "code": code, "display": code.title()}]},
        "verificationStatus": {"coding": [{"code": status}]},
        "onsetDateTime": f"2026-01-{day:02}",
    } | more
