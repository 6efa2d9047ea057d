"""Answers a request for a list, as the JSON of `records.Answer`. It changes nothing.

An answer's id is its placement and a hash of whose it is and what it lists. So an event can be
traced to a placement by the id alone, and nothing need be stored when a list is asked for.
"""

from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b

import msgspec

from nextevent.baskets.placements.placements import Placements
from nextevent.core.catalogue.filters import blocked_for, without_categories
from nextevent.core.catalogue.guards import category_in, near_match
from nextevent.core.events import Batch
from nextevent.core.models.model import Model, Query
from nextevent.core.models.model_set import ModelSet
from nextevent.core.models.registry import NEXT
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.pipeline.handler import EventHandler
from nextevent.core.questions import Request
from nextevent.core.subjects.subject import Subject
from nextevent.errors import InputError
from nextevent.settings import CATEGORY
from nextevent.settings.arms import HOLDOUT
from nextevent.timelines.chart import with_chart
from nextevent.timelines.roll_up import RollUp

_json = msgspec.json.Encoder().encode
_MOST_QUOTED = 64


class Answerer:
    def __init__(
        self,
        models: ModelSet,
        placements: Placements,
        toolkit: Toolkit,
        handler: EventHandler,
        roll_up: RollUp,
        arm_of: Callable[[str], str | None],
        now: Callable[[], int],
    ) -> None:
        self._models = models
        self._placements = placements
        self._toolkit = toolkit
        self._handler = handler
        self._roll_up = roll_up
        self._arm_of = arm_of
        self._now = now

    def answer(self, subject: Subject, request: Request, is_degraded: bool = False) -> bytes:
        """No run may be waiting. Raises InputError if the placement cannot take the request."""
        if request.chart:
            subject = with_chart(subject, self._roll_up.batch(Batch.of(request.chart)).events)
        arm = self._arm_of(subject.id)
        model: Model
        if request.placement == NEXT:
            serving = self._models.serving(arm)
            model = self._models.scored[request.shadow or serving]
            description = request.shadow or self._models.descriptions[serving]
        else:
            model = self._placements[request.placement]
            description = request.placement

        items = b"[]"
        has_contributions = arm == HOLDOUT
        if arm != HOLDOUT:
            query = self._query_for(subject, request, model)
            self._toolkit.writer.make_room(query.top)
            listed = model.rank(query, 1).items
            items = self._toolkit.writer.take_items()
            if request.contributions:
                has_contributions = not listed or model.contributions(listed[0]) is not None
                items = _with_contributions(items, listed, model) if has_contributions else items

        digest = blake2b(subject.id.encode() + items, digest_size=10).hexdigest()
        ignored = list(self._ignored(request, model, has_contributions))
        return b'{"id":"%b-%b","model":%b,"items":%b,"ignored":%b%b%b%b}' % (
            request.placement.encode(),
            digest.encode(),
            _json(description),
            items,
            _json(ignored),
            b',"arm":' + _json(arm) if arm else b"",
            b',"holdout":true' if arm == HOLDOUT else b"",
            b',"degraded":true' if is_degraded else b"",
        )

    def _query_for(self, subject: Subject, request: Request, model: Model) -> Query:
        roll_up = self._roll_up
        items = roll_up.items(request.items)
        store = request.store
        if request.open_basket and (cart := subject.cart_for(None)):
            items = [*cart.quantities, *items]
            store = store or cart.store
        catalogue = self._toolkit.catalogue
        excluded = catalogue.spellings.of(roll_up.items(request.exclude)) if request.exclude else ()
        query = self._handler.query(subject, items, excluded, request)
        if model.most_items and len(query.basket) > model.most_items:
            raise InputError(f"Ask for {request.placement} of at most {model.most_items} items.")
        query.top = request.top or query.top
        if request.time is not None:
            query.time = request.time
        elif request.placement != NEXT:
            query.time = self._now()
        only = request.only
        if store or only is not None or request.categories is not None:
            numbers = None if only is None else self._toolkit.vocabulary.known(roll_up.items(only))
            query.blocked = blocked_for(catalogue, store, numbers, request.categories)
        if excluded and (categories := _excluded_categories(request)):
            self._require_known(categories)
            query.blocked = without_categories(query.blocked, catalogue, categories)
        return query

    def _require_known(self, excluded: list[str]) -> None:
        """A shop's file names all its categories, so any other is a slip, and hides nothing."""
        catalogue = self._toolkit.catalogue
        if catalogue.is_shop and catalogue.ledger.filed and (unknown := self._unknown(excluded)):
            near = near_match(unknown[0], catalogue.categories())
            cure = f"Did you mean {CATEGORY}{near}?" if near else "Correct it."
            raise InputError(
                f"`exclude` has {CATEGORY}{unknown[0][:_MOST_QUOTED]}, which matches nothing in "
                f"the catalogue. {cure}"
            )

    def _unknown(self, categories: Iterable[str]) -> list[str]:
        return [each for each in categories if not len(self._toolkit.catalogue.items_in(each))]

    def _ignored(self, request: Request, model: Model, has_contributions: bool) -> Iterator[str]:
        if request.contributions and not has_contributions:
            yield "contributions"
        if request.time is not None and not model.reads_time:
            yield "time"
        if request.open_basket and not request.subject:
            yield "open_basket"
        if request.store is not None and not self._toolkit.catalogue.stores.knows(request.store):
            yield "store"
        if request.categories and self._unknown(request.categories):
            yield "categories"
        if request.exclude and self._unknown(_excluded_categories(request)):
            yield "exclude"
        yield from request.unknown_fields


def _excluded_categories(request: Request) -> list[str]:
    return [category for category in map(category_in, request.exclude) if category is not None]


def _with_contributions(items: bytes, listed: list[int], model: Model) -> bytes:
    entries = msgspec.json.decode(items)
    for entry, item in zip(entries, listed, strict=True):
        entry["contributions"] = model.contributions(item)
    return _json(entries)
