"""`Predictor`: the library. It runs the same engine as the workers, with no broker.

Its methods and their arguments are public, so they may be added to but never changed.
"""

import logging
import os
import sys
import threading
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self

import msgspec

from nextevent.arguments import as_json, items_in, plain, quantities_in, time_in
from nextevent.core import events
from nextevent.core.arrival import as_live, wall_clock
from nextevent.core.catalogue.campaign import CampaignReport, campaign_id, read_campaign
from nextevent.core.catalogue.managing import campaign_reports, check_campaign
from nextevent.core.catalogue.updating import read_updates
from nextevent.core.decoding import EventDecoder
from nextevent.core.events import Batch, Decoded, Event, Listing, Original, Refusal
from nextevent.core.questions import QuestionDecoder
from nextevent.core.records import Answer, Outputs, Summary, decoder_of
from nextevent.errors import InputError, SettingsError, StateError
from nextevent.io.feeds import FeedDecoder, with_originals
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings.loading import load_settings
from nextevent.settings.options import OPTIONS
from nextevent.settings.registry import NEXT
from nextevent.settings.stored import HOW_TABLES_ARE_READ, OF_STATE

if TYPE_CHECKING:
    from nextevent import frames

log = logging.getLogger(__name__)

Id = str | int
# So few always fit in one.
_IDS_AN_EVENT = 100
_USABLE = {*OF_STATE, *HOW_TABLES_ARE_READ, "cache_mb", "format", "date_order"}


class RecommendationList(list[Any]):
    """A list, best first, with the other fields of the API's answer.

    Each entry is a `Recommendation`, with the further fields that the profile gives it.
    """

    id: str
    model: str
    ignored: list[str]
    arm: str | None


class Predictor:
    """Learns baskets and recommends the next item, with no broker.

    >>> predictor = Predictor(k=1, prior="none")
    >>> predictor.learn("ann", ["salsa", "chips"])
    >>> predictor.recommend("ann", ["salsa"])[0].item
    'chips'

    `settings` are those of docs/settings.md; the environment is not read. With `state`, a folder,
    every call that returns has been stored, and the folder is locked until `close`. It remembers
    the settings: `unset` names those that go back to their defaults, and `yes` allows a change that
    deletes history. Calls from several threads take turns.
    """

    def __init__(
        self,
        *,
        state: str | os.PathLike[str] | None = None,
        unset: Iterable[str] = (),
        yes: bool = False,
        **settings: object,
    ) -> None:
        given = load_settings(
            {name: plain(value) for name, value in settings.items()},
            unset=[unset] if isinstance(unset, str) else unset,
            is_confirmed=yes,
            is_whole=False,
        )
        if useless := given.intent.flags - _USABLE:
            raise SettingsError(
                f"{min(useless)} has no meaning for a Predictor, which has no broker, server or "
                "input files. Leave it out."
            )
        self._runtime = Embedded(given, None if state is None else Path(state))
        for change in self._runtime.changes:
            log.warning(change)
        in_force = self._runtime.engine.settings
        domain = self._runtime.engine.domain
        self._decoder = EventDecoder(in_force.records, domain.event)
        self._feeds = FeedDecoder(in_force.inputs)
        # A long list of items holds up no other caller here, as it would on a server.
        self._questions = QuestionDecoder(
            sys.maxsize, in_force.records.max_id_bytes, domain.question
        )
        self._read_answer = decoder_of(Answer, domain.entry).decode
        self._lock = threading.Lock()
        self._frame_kind: frames.Kind | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise StateError(
            "A Predictor cannot be pickled or copied. To keep what it learns, give it a folder: "
            'Predictor(state="folder"). `nextevent backup` copies that.'
        )

    def learn(
        self,
        subject: Id,
        items: Iterable[Id],
        *,
        basket: Id | None = None,
        time: date | str | float | None = None,
    ) -> None:
        """Add a closed basket to the subject's history. A `basket` id is learned only once.

        `items` may map each to its quantity. With no `time` the basket is undated.
        """
        event = self._checked(
            type=events.CLOSED,
            subject=subject,
            items=items_in(items),
            quantities=quantities_in(items),
            basket=basket,
            time=time_in(time),
        )
        basket = event.basket or events.NEW_BASKET
        self._apply(msgspec.structs.replace(event, basket=basket, is_live=event.time is None))

    def fit(
        self,
        orders: Any,
        *,
        subject: str | None = None,
        basket: str | None = None,
        item: str | None = None,
        time: str | None = None,
        **reading: object,
    ) -> Self:
        """Add a table of orders to the histories: a pandas, Polars or Arrow frame, or a path.

        It is read as `nextevent replay --backfill` reads a file. The keywords name the columns that
        it does not find by itself, and `reading` takes the other settings of input files.
        """
        from nextevent import frames

        options = {"subject": subject, "basket": basket, "item": item, "time": time, **reading}
        with self._lock:
            frames.learn_orders(self._runtime, orders, options)
        self._frame_kind = frames.kind_of(orders) or self._frame_kind
        return self

    def lists(
        self,
        placement: str = NEXT,
        *,
        top: int | None = None,
        time: date | str | float | None = None,
        store: Id | None = None,
        where: Mapping[str, object] | None = None,
        per_category: int | None = None,
        kind: "frames.Kind | None" = None,
    ) -> Any:
        """Every subject's list, or every item's, as a frame with a row for each entry.

        The columns are those of `nextevent lists`, and the arguments those of `recommend`. The
        frame is of the `kind` that `fit` was given.
        """
        from nextevent import frames

        question = {"placement": placement, "top": top, "time": time_in(time), "store": store}
        request = self._questions.decode(
            as_json(question | {"where": where, "per_category": per_category})
        )
        request.in_usual_store = True
        with self._lock:
            return frames.lists_as_frame(self._runtime, request, kind or self._frame_kind)

    def recommend(
        self,
        subject: Id | None = None,
        items: Iterable[Id] = (),
        *,
        top: int | None = None,
        exclude: Iterable[Id] | None = (),
        contributions: bool = False,
        placement: str = NEXT,
        time: date | str | float | None = None,
        open_basket: bool = False,
        only: Iterable[Id] | None = None,
        categories: Iterable[str] | None = None,
        store: Id | None = None,
        where: Mapping[str, object] | None = None,
        per_category: int | None = None,
        sex: Literal["female", "male", "unknown"] | None = None,
        deceased: bool | None = None,
    ) -> RecommendationList:
        """A list for a basket holding `items`: by default the likeliest next items.

        The arguments are the fields of docs/placements.md. It changes no history and no other list.
        `sex` and `deceased` describe a patient, for this question only. With no subject, the
        population answers.
        """
        question: dict[str, Any] = {
            "subject": subject,
            "items": items_in(items),
            "top": None if top is None else OPTIONS["top"].checked(plain(top), "top"),
            "exclude": items_in(exclude),
            "contributions": bool(contributions),
            "placement": placement,
            "time": time_in(time),
            "open_basket": open_basket,
            "only": None if only is None else items_in(only),
            "categories": None if categories is None else items_in(categories),
            "store": store,
            "where": where,
            "per_category": per_category,
            "sex": sex,
            "deceased": deceased,
        }
        # An id that no event could have is a mistake. The API would take it for an unknown one.
        ids = question["items"] + question["exclude"]
        who = "-" if subject is None else subject
        for start in range(0, len(ids) or 1, _IDS_AN_EVENT):
            self._checked(type=events.CLOSED, subject=who, items=ids[start : start + _IDS_AN_EVENT])
        given = {name: value for name, value in question.items() if value is not None}
        request = self._questions.decode(as_json(given))
        with self._lock:
            self._runtime.follow_catalogue_file()
            answer = self._read_answer(self._runtime.answer(request))
        listed = RecommendationList(answer.items)
        listed.id = answer.id
        listed.model = answer.model
        listed.ignored = answer.ignored
        listed.arm = answer.arm
        return listed

    def risk(
        self,
        subject: Id | None = None,
        items: Iterable[Id] = (),
        *,
        outcome: Id,
        sex: Literal["female", "male", "unknown"] | None = None,
        time: date | str | float | None = None,
    ) -> Any:
        """A patient's risk of the outcome within the horizon, as `/v1/risk` gives it."""
        asked = {"subject": subject, "items": items_in(items), "sex": sex, "time": time_in(time)}
        with self._lock:
            return self._risks().risk(as_json(asked | {"outcome": outcome}))

    def at_risk(
        self,
        outcome: Id,
        subjects: Iterable[Id] | None = None,
        *,
        location: str | None = None,
        top: int = 1000,
        time: date | str | float | None = None,
    ) -> Any:
        """The patients who are most at risk of the outcome, as `/v1/at-risk` gives them."""
        among = {"subjects": None if subjects is None else items_in(subjects), "location": location}
        asked = {"outcome": outcome, "top": top, "time": time_in(time)}
        with self._lock:
            return self._risks().at_risk(as_json(asked | among))

    def process(self, records: Iterable[Mapping[str, object] | str | bytes]) -> Outputs:
        """Apply events, as mappings or JSON. Those that cannot be used come back as `rejected`."""
        if isinstance(records, Mapping | str | bytes):
            raise InputError("process() got one event, but takes several. Put it in a list.")
        if hasattr(records, "columns"):
            raise InputError('process() takes events, not a table. Pass frame.to_dict("records").')
        now = wall_clock()
        data = list(map(as_json, records))
        decoded: list[Decoded] = []
        originals: list[Original] = []
        for number, record in enumerate(data, 1):
            whole = Original(f"event {number}", record, len(record))
            for part, original in with_originals(self._feeds.decode(record), whole):
                decoded.append(as_live(part, now))
                originals.append(original)
        batch = Batch(decoded, originals.__getitem__)
        with self._lock:
            self._runtime.follow_catalogue_file()
            return self._runtime.process(batch).decoded()

    def retract(self, subject: Id, basket: Id) -> None:
        """Unlearn a closed basket."""
        event = self._checked(type=events.RETRACTED, subject=subject, basket=basket)
        if event.basket is None:  # As an event, it would mean the latest.
            raise InputError("`basket` is blank. Give the id of the order to unlearn.")
        self._apply(as_live(event, wall_clock()))

    def erase(self, subject: Id) -> None:
        """Remove everything that is stored about the subject."""
        self._apply(as_live(self._checked(type=events.ERASED, subject=subject), wall_clock()))

    def update_catalogue(self, listings: Iterable[Mapping[str, object]]) -> list[str]:
        """Set the fields that each gives. Returns the names of those that were not understood."""
        understood, ignored = read_updates(as_json(list(listings)), self._decoder)
        with self._lock:
            self._runtime.update_catalogue(understood)
        return ignored

    def listing(self, item: Id, store: Id | None = None) -> Listing | None:
        """What the catalogue says of an item, or one store's own listing. None if there is none."""
        (asked,) = self._decoder.decode_listings(as_json({"item": item, "store": store}))
        with self._lock:
            self._runtime.follow_catalogue_file()
            return self._runtime.engine.catalogue.listing(asked.item, asked.store)

    def delete_listing(self, item: Id, store: Id | None = None) -> None:
        """Take an item out of the catalogue, so that it is not offered, or one store's listing."""
        (asked,) = self._decoder.decode_listings(as_json({"item": item, "store": store}))
        with self._lock:
            self._runtime.follow_catalogue_file()
            ledger = self._runtime.engine.catalogue.ledger
            self._runtime.change_catalogue(ledger.deletions(asked.item, asked.store))

    def set_campaign(self, campaign: str, fields: Mapping[str, object]) -> None:
        """Set the campaign of this id, in place of any that has it. See docs/controls.md."""
        times = {name: time_in(fields[name]) for name in ("from", "until") if name in fields}
        name, checked = campaign_id(str(campaign)), read_campaign(as_json({**fields, **times}))
        with self._lock:
            self._runtime.follow_catalogue_file()
            check_campaign(self._runtime.engine.catalogue, name, checked)
            self._runtime.change_campaigns({name: checked})

    def campaigns(self) -> dict[str, CampaignReport]:
        """By id: each campaign, with its `status` and its `results`."""
        with self._lock:
            catalogue = self._runtime.engine.catalogue
            return campaign_reports(catalogue.campaigns, self._runtime.shard.totals)

    def campaign(self, campaign: str) -> CampaignReport | None:
        """None if there is none of this id."""
        return self.campaigns().get(campaign_id(str(campaign)))

    def delete_campaign(self, campaign: str) -> None:
        """Its results stay in the `summary`."""
        with self._lock:
            self._runtime.change_campaigns({campaign_id(str(campaign)): None})

    def summary(self) -> Summary:
        """Counts and online accuracy, over the life of the state."""
        with self._lock:
            return self._runtime.shard.summary()

    def close(self) -> None:
        """Write the state to disk, and unlock its folder. A `with` block does this by itself."""
        with self._lock:
            self._runtime.close()

    def _risks(self) -> Any:
        self._runtime.follow_catalogue_file()
        return self._runtime.engine.domain.risks(self._runtime.shard)

    def _checked(self, **fields: object) -> Event:
        event = self._decoder.decode(as_json(fields))
        if isinstance(event, Refusal):
            raise InputError(event.detail)
        return event

    def _apply(self, event: Decoded) -> None:
        with self._lock:
            emitted = self._runtime.process(Batch.of([event]))
        if emitted.rejected:
            raise InputError(emitted.rejected[0].detail)
