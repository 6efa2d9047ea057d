"""Every call that the shop makes to nextevent.

The tokens stay in this process: the read token can ask for any shopper's list. The shop goes on
selling when nextevent is away, so a failed call is logged and gives an empty list.
"""

import json
import logging
import os
import uuid
from dataclasses import dataclass
from typing import Any
from urllib.request import Request, urlopen

TOP = 4
TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Visitor:
    shopper: str
    store: str


@dataclass(frozen=True)
class Shelf:
    """A list on a page."""

    id: str
    reasons: dict[str, str]
    """Each item's sentence, best first."""


class Recommender:
    def __init__(self, address: str) -> None:
        self._address = address.rstrip("/")
        self._read_token = os.environ.get("NEXTEVENT_READ_TOKEN")
        self._write_token = os.environ.get("NEXTEVENT_WRITE_TOKEN")

    def show(self, visitor: Visitor, placement: str, **fields: object) -> Shelf:
        """Ask for a list, and record that it was shown."""
        question = {"subject": visitor.shopper, "store": visitor.store, "placement": placement}
        answer = self._post("/v1/recommend", self._read_token, question | {"top": TOP} | fields)
        if answer is None:
            return Shelf("", {})
        reasons = {entry["item"]: entry["because"]["text"] for entry in answer["items"]}
        # An empty list is reported too, or the holdout would miss the shoppers who only look.
        self.tell(visitor, "list-shown", list=answer["id"], items=list(reasons))
        return Shelf(answer["id"], reasons)

    def tell(self, visitor: Visitor, kind: str, **fields: object) -> None:
        event = {"type": kind, "subject": visitor.shopper, "store": visitor.store, **fields}
        # With an id, an event that a proxy delivers twice counts once.
        receipt = self._post("/v1/events", self._write_token, event | {"id": uuid.uuid4().hex})
        if receipt and receipt["rejected"]:
            logging.warning("nextevent rejected %s: %s", kind, receipt["rejected"][0]["detail"])

    def _post(self, path: str, token: str | None, body: object) -> Any:
        request = Request(self._address + path, json.dumps(body).encode())
        request.add_header("Content-Type", "application/json")
        if token:
            request.add_header("Authorization", f"Bearer {token}")
        try:
            with urlopen(request, timeout=TIMEOUT_SECONDS) as answer:
                return json.load(answer)
        except OSError as error:
            logging.warning("%s failed: %s", request.full_url, error)
            return None
