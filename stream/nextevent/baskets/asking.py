"""A request for a shopper's list: the query that it makes, and the controls that it brings.

Nothing here changes the shopper. Items that have been replaced stand for their successors.
"""

from typing import Any

from nextevent.baskets.controls.stage import Occasion, Stage
from nextevent.baskets.query import CartQuery
from nextevent.baskets.ranker import Ranker
from nextevent.baskets.shopper import Shopper
from nextevent.baskets.signals import Signals
from nextevent.core.catalogue.guards import category_in
from nextevent.core.models.model import Model
from nextevent.core.pipeline.handler import HandlerParts, Listed
from nextevent.core.questions import Request
from nextevent.kernels.vocabulary import NO_ITEMS
from nextevent.settings import milliseconds


class Asking:
    def __init__(self, parts: HandlerParts, ranker: Ranker) -> None:
        self._ranker = ranker
        self._catalogue = parts.toolkit.catalogue
        self._vocabulary = parts.toolkit.vocabulary
        self._stage = parts.toolkit.shared(Stage)
        self._now = parts.now
        self._views_last = milliseconds(parts.toolkit.settings.limits.abandon_after)

    def query(self, subject: Shopper, request: Request) -> CartQuery:
        succession = self._catalogue.succession
        if not self._stage.is_idle_for(subject.signals):
            self._stage.prepare(subject.signals)
        history = subject.history
        if subject.restated_for != succession.digest:  # The scan has yet to come to it.
            history = history.restated(succession, self._vocabulary)
        cart = subject.cart_for(None)
        items = [*(cart.quantities if cart and request.open_basket else ()), *request.items]
        basket = self._vocabulary.known(succession.latest_of(items) if succession.latest else items)
        excluded = NO_ITEMS
        if request.exclude:
            spellings = self._catalogue.spellings.of(request.exclude)
            excluded = self._vocabulary.known(succession.latest_of(spellings))
        opened = cart.opened if cart else None
        query = self._ranker.query(subject, basket, len(basket), excluded, opened)
        query.history = history
        if cart and request.open_basket:
            query.store = cart.store
        elif request.in_usual_store:
            query.store = history.usual_store()
        return query

    def list_for(
        self, subject: Shopper, request: Request, query: CartQuery, model: Model[Any]
    ) -> Listed:
        names_items = request.only is not None or request.categories is not None
        # A patient's visit has no catalogue of products to fill a list from.
        names_items &= self._catalogue.terms.is_assortment
        time = self._now() if request.time is None else request.time
        signals = self._signals_at(subject, time)
        occasion = None
        if request.facts or names_items or not self._stage.is_idle_for(signals):
            where = request.facts.get("where")
            occasion = Occasion(
                request.placement,
                time,
                query.store,
                where,
                request.facts.get("per_category", 0),
                is_narrowed=names_items or bool(where),
                has_own_filter=names_items or any(map(category_in, request.exclude)),
            )
        return self._ranker.list_for(signals, query, model, occasion)

    def _signals_at(self, subject: Shopper, time: int) -> Signals:
        """Without the views that an event at this time would find too old."""
        signals = subject.signals
        viewed_at = signals.viewed and (signals.viewed_at or subject.last_heard)
        if viewed_at and time - viewed_at >= self._views_last:
            return Signals(dismissed=signals.dismissed)
        return signals
