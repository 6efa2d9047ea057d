"""Answers a request for a list, as the JSON of `records.Answer`. It changes nothing.

An answer's id is its placement and a hash of whose it is and what it lists. So an event can be
traced to a placement by the id alone, and nothing need be stored when a list is asked for.
"""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any

import msgspec

from nextevent.core.catalogue.filters import blocked_for, without_categories
from nextevent.core.catalogue.guards import category_in, near_match
from nextevent.core.models.model import Model, Query
from nextevent.core.pipeline.handler import EventHandler, HandlerParts, Listed
from nextevent.core.questions import Request
from nextevent.core.subjects.subject import Subject
from nextevent.errors import InputError
from nextevent.settings import CATEGORY
from nextevent.settings.arms import HOLDOUT
from nextevent.settings.registry import NEXT

_json = msgspec.json.Encoder().encode
_MOST_QUOTED = 64
_NO_LIST = Listed(b"[]", [])


class Answerer:
    def __init__(self, parts: HandlerParts, handler: EventHandler[Any, Any]) -> None:
        self._models = parts.models
        self._placements = parts.placements
        self._toolkit = parts.toolkit
        self._arm_of = parts.evaluator.arm_of
        self._now = parts.now
        self._handler = handler

    def answer(self, subject: Subject, request: Request, is_degraded: bool = False) -> bytes:
        """Between batches only. Raises InputError if the placement cannot take the request."""
        request = self._handler.prepare_request(request)
        arm = self._arm_of(subject.id)
        model: Model[Any]
        if request.placement == NEXT:
            serving = self._models.serving(arm)
            model = self._models.scored[request.shadow or serving]
            description = request.shadow or self._models.descriptions[serving]
        else:
            model = self._placements[request.placement]
            description = request.placement

        items, listed, end_of_id, unused = _NO_LIST
        has_contributions = arm == HOLDOUT
        if arm != HOLDOUT:
            query = self._query_for(subject, request, model)
            items, listed, end_of_id, unused = self._handler.list_for(
                subject, request, query, model
            )
            if request.contributions:
                has_contributions = not listed or model.contributions(listed[0]) is not None
                items = _with_contributions(items, listed, model) if has_contributions else items

        digest = blake2b(subject.id.encode() + items, digest_size=10).hexdigest()
        ignored = [*self._ignored(request, model, has_contributions), *unused]
        return b'{"id":"%b-%b%b","model":%b,"items":%b,"ignored":%b%b%b%b}' % (
            request.placement.encode(),
            digest.encode(),
            end_of_id,
            _json(description),
            items,
            _json(ignored),
            b',"arm":' + _json(arm) if arm else b"",
            b',"holdout":true' if arm == HOLDOUT else b"",
            b',"degraded":true' if is_degraded else b"",
        )

    def _query_for(self, subject: Subject, request: Request, model: Model[Any]) -> Query:
        catalogue = self._toolkit.catalogue
        query = self._handler.query(subject, request)
        if model.most_items and len(query.basket) > model.most_items:
            raise InputError(f"Ask for {request.placement} of at most {model.most_items} items.")
        query.top = request.top or query.top
        if request.time is not None:
            query.time = request.time
        elif request.placement != NEXT:
            query.time = self._now()
        store = query.store = request.store or query.store
        if store or request.only is not None or request.categories is not None:
            only = None if request.only is None else self._toolkit.vocabulary.known(request.only)
            query.blocked = blocked_for(catalogue, store, only, request.categories)
        if request.exclude and (categories := _excluded_categories(request)):
            self._require_known(categories)
            query.blocked = without_categories(query.blocked, catalogue, categories)
        return query

    def _require_known(self, excluded: list[str]) -> None:
        """An assortment's file names all its categories, so any other is a slip."""
        catalogue = self._toolkit.catalogue
        if not (catalogue.terms.is_assortment and catalogue.ledger.filed):
            return
        if unknown := self._unknown(excluded):
            near = near_match(unknown[0], catalogue.categories())
            cure = f"Did you mean {CATEGORY}{near}?" if near else "Correct it."
            raise InputError(
                f"`exclude` has {CATEGORY}{unknown[0][:_MOST_QUOTED]}, which matches nothing in "
                f"the catalogue. {cure}"
            )

    def _unknown(self, categories: Iterable[str]) -> list[str]:
        return [each for each in categories if not len(self._toolkit.catalogue.items_in(each))]

    def _ignored(
        self, request: Request, model: Model[Any], has_contributions: bool
    ) -> Iterator[str]:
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


def _with_contributions(items: bytes, listed: list[int], model: Model[Any]) -> bytes:
    entries = msgspec.json.decode(items)
    for entry, item in zip(entries, listed, strict=True):
        entry["contributions"] = model.contributions(item)
    return _json(entries)
