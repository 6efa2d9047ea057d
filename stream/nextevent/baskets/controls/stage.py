"""Turns a query into the one that is served: narrowed to what may be listed, with its arrangement.

Whatever keeps an item out of every list of a run goes into `Query.blocked`, so that the model finds
its candidates among the rest: a `where`, and a campaign that hides without a `with`. All else is up
to `arranging`, for which the model is asked for spare candidates.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nextevent.baskets.controls import arrangement as arranged
from nextevent.baskets.controls.allowed import Allowed, Raised
from nextevent.baskets.controls.arrangement import AS_RANKED, NO_EXTRAS, Arrangement, extras_for
from nextevent.baskets.controls.campaigns import CampaignIndex
from nextevent.baskets.controls.filling import fillers_for
from nextevent.baskets.controls.views import extras_from_views
from nextevent.baskets.lists.entries import VARIANT
from nextevent.baskets.placements.placement import Purpose, purpose_of
from nextevent.baskets.purchase_index import items_in
from nextevent.baskets.query import CartQuery
from nextevent.baskets.signals import Signals
from nextevent.core.catalogue.where import Where
from nextevent.core.models.model import Model
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.questions import first_few
from nextevent.kernels.arrays import Bools, Ints, Longs, Records, with_room
from nextevent.settings.registry import NEXT

MOST_SPARE = 1000
"""Of the candidates beyond a list's length, for the controls to choose among."""
_MOST_KEPT = 128
_FURTHER = 20
_json = msgspec.json.Encoder().encode


class Occasion(Struct, gc=False):
    """Where and when a list is shown, and what its request asks beyond the query."""

    placement: str
    time: int
    store: str | None = None
    where: Where | None = None
    per_category: int = 0
    is_narrowed: bool = False
    """Whether the request says which items may be listed."""
    has_own_filter: bool = False
    """Whether the query's `blocked` was made for this request alone."""
    least_spare: int = 0
    is_streamed: bool = False
    """Whether the list is written as it is ranked, so that a short one gets no second try."""
    without: int = 0
    """Campaigns to leave out, so as to measure their cost."""


class _InForce(NamedTuple):
    sets: Longs
    raised: Raised
    hidden_by_carts: int
    """How many products some cart would hide."""


class _Narrowed(NamedTuple):
    allowed: Allowed
    base: Bools | None
    """Held, since its id is in the key."""
    unmatched: list[str]


class Stage:
    """One for the process: get it by `Toolkit.shared`."""

    def __init__(self, toolkit: Toolkit) -> None:
        self.campaigns = toolkit.shared(CampaignIndex)
        self.unmatched: list[str] = []
        """The values in the latest `where` that no listing has."""
        self._toolkit = toolkit
        self._catalogue = toolkit.catalogue
        self._vocabulary = toolkit.vocabulary
        self._scratch = AS_RANKED._replace(progress=np.zeros(1, arranged.PROGRESS))
        self._stamp: object = None
        self._narrowed: dict[Hashable, _Narrowed] = {}
        self._in_force: dict[int, _InForce] = {}
        self._in_force_version = self.campaigns.version

    def is_idle_for(self, signals: Signals) -> bool:
        """Whether a list that no request narrows is sure to be the model's own."""
        catalogue = self._catalogue
        return not (
            catalogue.campaigns or catalogue.has_groups or signals.viewed or signals.dismissed
        )

    def prepare(self, signals: Signals) -> None:
        """Call this before making the query, since numbering an item can replace its arrays."""
        self.campaigns.follow()
        if signals.viewed and not self._vocabulary.number_of.keys() >= set(signals.viewed):
            self._vocabulary.admit(set(signals.viewed))
            self.campaigns.follow()

    def applied(
        self, query: CartQuery, model: Model[Any], signals: Signals, occasion: Occasion
    ) -> CartQuery:
        """Raises InputError for a `where` that cannot be meant. It may return the very query."""
        catalogue, campaigns = self._catalogue, self.campaigns
        in_force = 0
        if campaigns.names:
            in_force = campaigns.in_force(occasion.placement, occasion.store, occasion.time)
            in_force &= ~occasion.without
        excluded = query.excluded
        if signals.dismissed:
            dismissed = catalogue.succession.latest_of(signals.dismissed_at(occasion.time))
            excluded = np.union1d(excluded, self._vocabulary.known(dismissed))
        purpose = purpose_of(model)
        viewed = signals.viewed if purpose.foretells else ()
        always_hiding = in_force & campaigns.hiding & ~campaigns.conditional
        has_limits = bool(
            occasion.per_category
            or catalogue.has_groups
            or in_force & campaigns.hiding & campaigns.conditional
        )
        is_arranged = bool(has_limits or viewed or in_force & ~always_hiding)
        if not (is_arranged or in_force or occasion.is_narrowed or excluded is not query.excluded):
            return query

        allowed = self._allowed(query, occasion, in_force, always_hiding)
        spare = max(occasion.least_spare, query.top if has_limits else 0)
        if occasion.is_streamed:
            spare += min(MOST_SPARE, self._of(in_force).hidden_by_carts)
        wanted = query.top + spare + len(query.basket) + len(excluded)
        # The models that look furthest down the best-sellers take so many more.
        reserves = allowed.reserves(query.population, query.top, wanted + _FURTHER)
        extras = self._extras_for(query, model, viewed, purpose)
        if occasion.is_narrowed and reserves.are_all and self._fills(occasion, purpose):
            extras.append(fillers_for(self._toolkit, query, allowed, wanted))
            is_arranged = True
        staged = replace(
            query,
            blocked=allowed.blocked,
            excluded=excluded,
            reserves=reserves.popularity,
            spare=spare + reserves.raised,
        )
        if is_arranged:
            staged.arrangement = self._arrangement(staged, occasion, purpose, in_force, extras)
        return staged

    def may_have_more(self, staged: CartQuery, model: Model[Any]) -> bool:
        """For a list that came out short: whether more candidates could fill it."""
        is_limited = staged.arrangement.is_needed and staged.spare >= staged.top
        return is_limited and purpose_of(model).foretells

    def _fills(self, occasion: Occasion, purpose: Purpose) -> bool:
        """Not where the settings ask for a short list rather than a weak one."""
        ranking = self._toolkit.settings.ranking
        is_choosy = ranking.min_score > 0 or ranking.prior == "none"
        return purpose.foretells and not (is_choosy and occasion.placement == NEXT)

    def _allowed(self, query: CartQuery, occasion: Occasion, in_force: int, hiding: int) -> Allowed:
        catalogue, campaigns = self._catalogue, self.campaigns
        items = len(self._vocabulary.scratch)
        stamp = catalogue.revision, catalogue.stores.revision, items, campaigns.version
        if stamp != self._stamp:
            self._stamp = stamp
            self._narrowed = {}
        where = occasion.where
        key = id(query.blocked), _json(where), hiding, in_force & campaigns.raising
        if (found := self._narrowed.get(key)) is None:
            blocked = catalogue.traits.blocked if query.blocked is None else query.blocked
            unmatched = []
            if where:
                catalogue.check_where(where)
                unmatched = first_few(catalogue.attributes.unmatched(where))
                prices = catalogue.stores.prices(occasion.store)
                blocked = blocked | ~catalogue.attributes.passing(
                    where, len(blocked), prices=prices
                )
            if hiding:
                blocked = blocked | campaigns.products_of(hiding)
            allowed = Allowed(self._vocabulary, blocked, self._of(in_force).raised)
            found = _Narrowed(allowed, query.blocked, unmatched)
            if not occasion.has_own_filter:
                _keep(self._narrowed, key, found)
        self.unmatched = found.unmatched
        return found.allowed

    def _of(self, in_force: int) -> _InForce:
        campaigns = self.campaigns
        if self._in_force_version != campaigns.version:
            self._in_force_version = campaigns.version
            self._in_force = {}
        if (found := self._in_force.get(in_force)) is None:
            hidden = campaigns.products_of(in_force & campaigns.hiding & campaigns.conditional)
            raised = campaigns.raised_by(in_force)
            found = _InForce(campaigns.sets_for(in_force), raised, int(hidden.sum()))
            _keep(self._in_force, in_force, found)
        return found

    def _extras_for(
        self, query: CartQuery, model: Model[Any], viewed: Sequence[str], purpose: Purpose
    ) -> list[Records]:
        catalogue = self._catalogue
        extras = []
        if viewed:
            names = catalogue.succession.latest_of(reversed(viewed))
            are_listed = np.array([name in catalogue.listings for name in names])
            numbers = self._vocabulary.numbers(names)
            extras.append(
                extras_from_views(query.population, numbers, are_listed, model.scores_one_step)
            )
        if catalogue.has_groups and not purpose.only_new:
            groups = catalogue.traits.of["group"]
            slots = query.history.index.slots[: query.history.index.slot_count]
            slots = slots[groups[slots["item"]] != 0]
            own = slots["item"][np.argsort(-slots["latest"])]
            if purpose.replaces:
                extras += (self._variants_of(item, own, query) for item in query.basket.tolist())
            extras.append(extras_for(own, arranged.OWN_SIZE))
        return extras

    def _variants_of(self, wanted: int, own: Ints, query: CartQuery) -> Records:
        """The shopper's own first, and then by their sales."""
        members = self._catalogue.group_of(wanted).tolist()
        names, support = self._vocabulary.names, query.population.popularity.support
        bought = set(own.tolist())
        members.sort(key=lambda item: (item not in bought, -support[item], names[item]))
        extras = extras_for(np.array(members, np.int32), arranged.VARIANT)
        extras["kind"] = VARIANT
        extras["cause_item"] = wanted
        return extras

    def _arrangement(
        self,
        query: CartQuery,
        occasion: Occasion,
        purpose: Purpose,
        in_force: int,
        extras: list[Records],
    ) -> Arrangement:
        campaigns, scratch = self.campaigns, self._scratch
        traits = self._catalogue.traits.of
        if (
            len(scratch.offers) <= len(traits)
            or len(scratch.tallies) <= self._catalogue.most_numbered
        ):
            scratch = self._scratch = scratch._replace(
                offers=with_room(scratch.offers, len(traits) + 1),
                offer_of=with_room(scratch.offer_of, len(traits)),
                tallies=with_room(scratch.tallies, self._catalogue.most_numbered + 1),
            )
        if purpose.only_new:
            extras.append(extras_for(items_in(query.history.index), arranged.WITHHELD))
        if len(query.excluded):
            extras.append(extras_for(query.excluded, arranged.WITHHELD))
        assert query.blocked is not None
        return Arrangement(
            True,
            occasion.per_category,
            query.population.baskets,
            query.population.popularity.support,
            traits,
            query.blocked,
            _joined(extras),
            campaigns.records,
            self._of(in_force).sets,
            campaigns.campaigns_of,
            campaigns.pinned,
            *scratch[-4:],
        )


def _joined(extras: list[Records]) -> Records:
    if len(extras) < 2:
        return extras[0] if extras else NO_EXTRAS
    # As bytes, because numpy compares the fields of records before it joins them.
    return np.concatenate([each.view(np.uint8) for each in extras]).view(arranged.EXTRA)


def _keep(kept: dict[Any, Any], key: Hashable, value: object) -> None:
    if len(kept) >= _MOST_KEPT:
        del kept[next(iter(kept))]
    kept[key] = value
