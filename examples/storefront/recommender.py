"""Every call that the shop makes to nextevent.

The tokens stay in this process: the read token can ask for any shopper's list. The shop goes on
selling when nextevent is away. A list is then empty, and events wait to be sent again, in order.
"""

import json
import logging
import os
import threading
import time
import uuid
from collections import deque
from collections.abc import Container
from dataclasses import dataclass
from datetime import UTC, datetime
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

TOP = 4
TIMEOUT_SECONDS = 10
RETRY_SECONDS = 1
DIETS = {"any": None, "vegan": {"vegan": True}, "no nuts": {"allergens": {"not": "nuts"}}}
"""Each with its `where`."""


@dataclass(frozen=True)
class Visitor:
    shopper: str
    store: str
    diet: str


@dataclass(frozen=True)
class Entry:
    item: str
    reason: str
    is_promoted: bool


@dataclass(frozen=True)
class Shelf:
    """A list on a page, best first."""

    id: str
    entries: list[Entry]


class Recommender:
    def __init__(self, address: str) -> None:
        self._address = address.rstrip("/")
        self._read_token = os.environ.get("NEXTEVENT_READ_TOKEN")
        self._write_token = os.environ.get("NEXTEVENT_WRITE_TOKEN")
        # A real shop keeps these with its orders, so that they outlive this process too.
        self._unsent: deque[dict[str, object]] = deque()
        self._sending = threading.Lock()
        self._is_away = False
        threading.Thread(target=self._keep_sending, daemon=True).start()

    def show(
        self, visitor: Visitor, sold: Container[str], placement: str, **fields: object
    ) -> Shelf:
        """Ask for a list, and record that it was shown. Old orders may hold what is not `sold`."""
        question = {"subject": visitor.shopper, "store": visitor.store, "placement": placement}
        question |= {"top": TOP, "where": DIETS[visitor.diet]} | fields
        try:
            answer = self._post("/v1/recommend", self._read_token, question)
        except OSError as error:
            logging.warning("nextevent gave no list: %s", error)
            return Shelf("", [])
        listed = (each for each in answer["items"] if each["item"] in sold)
        entries = [Entry(e["item"], e["because"]["text"], "campaign" in e) for e in listed]
        # An empty list is reported too, or the holdout would miss the shoppers who only look.
        self.tell(visitor, "list-shown", list=answer["id"], items=[each.item for each in entries])
        return Shelf(answer["id"], entries)

    def tell(self, visitor: Visitor, kind: str, **fields: object) -> None:
        event = {"type": kind, "subject": visitor.shopper, "store": visitor.store, **fields}
        # With an id and a time, an event that is sent twice, or late, counts once and for then.
        self._unsent.append(event | {"id": uuid.uuid4().hex, "time": datetime.now(UTC).isoformat()})
        if not self._is_away:  # Or every shopper would wait out the timeout, one after another.
            self._send()

    def _keep_sending(self) -> None:
        while True:
            time.sleep(RETRY_SECONDS)
            self._send()

    def _send(self) -> None:
        with self._sending:
            while self._unsent:
                try:
                    receipt = self._post("/v1/events", self._write_token, self._unsent[0])
                except OSError as error:
                    logging.warning("nextevent did not take an event: %s", error)
                    # Any other refusal may pass, or be mended with another token.
                    if not (isinstance(error, HTTPError) and error.code in (400, 413)):
                        self._is_away = True
                        return
                else:
                    for rejection in receipt["rejected"]:
                        logging.warning("nextevent rejected an event: %s", rejection["detail"])
                self._unsent.popleft()
            self._is_away = False

    def _post(self, path: str, token: str | None, body: object) -> Any:
        """Raises OSError."""
        request = Request(self._address + path, json.dumps(body).encode())
        request.add_header("Content-Type", "application/json")
        if token:
            request.add_header("Authorization", f"Bearer {token}")
        try:
            with urlopen(request, timeout=TIMEOUT_SECONDS) as answer:
                return json.load(answer)
        except HTTPException as error:
            raise OSError(f"the answer was cut short ({error!r})") from None
