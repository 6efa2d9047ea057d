"""A shop's backend calling the API. Start `nextevent serve`, then: python examples/shop.py [URL]"""

import json
import os
import sys
import uuid
from urllib.request import Request, urlopen

SERVER = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8066"


def call(path, body):
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("NEXTEVENT_ADMIN_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    with urlopen(Request(SERVER + path, json.dumps(body).encode(), headers), timeout=5) as answer:
        return json.load(answer)


def tell(kind, subject, **fields):
    # With an id, an event that is sent again after a timeout counts once.
    call("/v1/events", {"type": kind, "subject": subject, "id": uuid.uuid4().hex, **fields})


for order in (["salsa", "chips"], ["salsa", "chips", "lime"], ["milk"]):
    tell("basket-closed", "ann", items=order)

tell("item-added", "guest-1", item="salsa")
tell("subjects-merged", "guest-1", into="ann")  # The guest logs in.
for entry in call("/v1/recommend", {"subject": "ann", "items": ["salsa"], "top": 2})["items"]:
    because = entry["because"]
    print(f"{entry['item']}: in {because['together']} of {because['support']} baskets")
tell("basket-closed", "ann")
