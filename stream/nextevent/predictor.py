"""`Predictor`: the library. It runs the same engine as the workers, with no broker.

Its methods and their arguments are public, so they may be added to but never changed.
"""

import os
import threading
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Self

import msgspec

from nextevent import events
from nextevent.decoding import EventDecoder
from nextevent.errors import InputError
from nextevent.events import Batch, Decoded, Event, Original, Refusal, Sex
from nextevent.formats.feeds import FeedDecoder, with_originals
from nextevent.models.registry import NEXT
from nextevent.questions import QuestionDecoder
from nextevent.records import Answer, Outputs, Recommendation, Summary
from nextevent.runtime.embedded import Embedded
from nextevent.settings.loading import load_settings

Id = str | int


class RecommendationList(list[Recommendation]):
    """A list, best first, with the other fields of the API's answer."""

    id: str
    model: str
    ignored: list[str]
    arm: str | None


_read_answer = msgspec.json.Decoder(Answer).decode


class Predictor:
    """Learns baskets and recommends the next item, with no broker.

    >>> predictor = Predictor(k=1, prior="none")
    >>> predictor.learn("ann", ["salsa", "chips"])
    >>> predictor.recommend("ann", ["salsa"])[0].item
    'chips'

    `settings` are those of docs/settings.md; the environment is not read. With `state`, a folder,
    every call that returns has been stored, and the folder is locked until `close`. Calls from
    several threads take turns.
    """

    def __init__(self, *, state: str | os.PathLike[str] | None = None, **settings: object) -> None:
        checked = load_settings(settings)
        self._decoder = EventDecoder(checked.records)
        self._feeds = FeedDecoder(checked.inputs)
        self._questions = QuestionDecoder(
            checked.limits.max_basket_items, checked.records.max_id_bytes
        )
        self._runtime = Embedded(checked, None if state is None else Path(state))
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def learn(
        self,
        subject: Id,
        items: Iterable[Id],
        *,
        basket: Id | None = None,
        time: datetime | None = None,
    ) -> None:
        """Add a closed basket to the subject's history. A `basket` id is learned only once."""
        event = self._checked(
            type=events.CLOSED, subject=subject, items=_listed(items), basket=basket, time=time
        )
        self._apply(msgspec.structs.replace(event, basket=event.basket or events.NEW_BASKET))

    def recommend(
        self,
        subject: Id | None = None,
        items: Iterable[Id] = (),
        *,
        top: int | None = None,
        exclude: Iterable[Id] = (),
        contributions: bool = False,
        placement: str = NEXT,
        time: datetime | str | float | None = None,
        open_basket: bool = False,
        only: Iterable[Id] | None = None,
        categories: Iterable[str] | None = None,
        store: Id | None = None,
        sex: Sex | None = None,
        deceased: bool | None = None,
    ) -> RecommendationList:
        """A list for a basket holding `items`: by default the likeliest next items.

        The arguments are the fields of docs/placements.md. It changes no history and no other list.
        `sex` and `deceased` describe a patient, for this question only. With no subject, the
        population answers.
        """
        if top is not None:
            top = load_settings({"top": top}).ranking.top
        # Ids are checked as those of an event, which needs a subject.
        owner = "anyone" if subject is None else subject
        basket, excluded = (
            self._checked(type=events.CLOSED, subject=owner, items=_listed(given))
            for given in (items, exclude)
        )
        question = {
            "placement": placement,
            "time": time,
            "open_basket": open_basket,
            "only": None if only is None else _listed(only),
            "categories": None if categories is None else _listed(categories),
            "store": store,
            "sex": sex,
            "deceased": deceased,
        }
        request = self._questions.decode(_as_json(question))
        request.subject = "" if subject is None else basket.subject
        request.items = basket.items or ()
        request.exclude = excluded.items or ()
        request.top = top
        request.contributions = contributions
        with self._lock:
            self._runtime.engine.follow_catalogue_file()
            answer = _read_answer(self._runtime.answer(request))
        listed = RecommendationList(answer.items)
        listed.id = answer.id
        listed.model = answer.model
        listed.ignored = answer.ignored
        listed.arm = answer.arm
        return listed

    def process(self, records: Iterable[Mapping[str, object] | str | bytes]) -> Outputs:
        """Apply events, as mappings or JSON. Those that cannot be used come back as `rejected`."""
        if isinstance(records, Mapping | str | bytes):
            raise InputError("process() got one event, but takes several. Put it in a list.")
        data = list(map(_as_json, records))
        decoded: list[Decoded] = []
        originals: list[Original] = []
        for number, record in enumerate(data, 1):
            whole = Original(f"event {number}", record, len(record))
            for part, original in with_originals(self._feeds.decode(record), whole):
                decoded.append(part)
                originals.append(original)
        batch = Batch(decoded, originals.__getitem__)
        with self._lock:
            self._runtime.engine.follow_catalogue_file()
            return self._runtime.process(batch).decoded()

    def retract(self, subject: Id, basket: Id) -> None:
        """Unlearn a closed basket."""
        self._apply(self._checked(type=events.RETRACTED, subject=subject, basket=basket))

    def erase(self, subject: Id) -> None:
        """Remove everything that is stored about the subject."""
        self._apply(self._checked(type=events.ERASED, subject=subject))

    def update_catalogue(self, listings: Iterable[Mapping[str, object]]) -> None:
        """Set the fields that each gives: `name`, `category`, `price` and `available`."""
        changes = self._decoder.decode_listings(_as_json(list(listings)))
        with self._lock:
            self._runtime.update_catalogue(changes)

    def summary(self) -> Summary:
        """Counts and online accuracy, over the life of the state."""
        with self._lock:
            return self._runtime.shard.summary()

    def close(self) -> None:
        with self._lock:
            self._runtime.close()

    def _checked(self, **fields: object) -> Event:
        event = self._decoder.decode(_as_json(fields))
        if isinstance(event, Refusal):
            raise InputError(event.detail)
        return event

    def _apply(self, event: Event) -> None:
        with self._lock:
            emitted = self._runtime.process(Batch.of([event]))
        if emitted.rejected:
            raise InputError(emitted.rejected[0].detail)


def _listed(items: Iterable[Id]) -> list[Id]:
    if isinstance(items, str | bytes):
        raise InputError(f"Items must be a list, not the text {items!r}. Write [{items!r}].")
    return list(items)


def _plain(value: object) -> object:
    """Unwrap what DataFrames hand out: numpy scalars, and subclasses of datetime."""
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(f"An event cannot hold a {type(value).__name__}. Use text, numbers and lists.")


def _as_json(record: object) -> bytes:
    if isinstance(record, str):
        return record.encode(errors="surrogatepass")
    if isinstance(record, bytes):
        return record
    try:
        return msgspec.json.encode(record, enc_hook=_plain)
    except UnicodeEncodeError:
        raise InputError("An event holds text that is not valid Unicode. Mend it.") from None
