"""Asks the models for lists, and has each step scored.

An add is not ranked at once. A cart's consecutive adds wait as a *run*, and are ranked in one
kernel call, which is several times cheaper. The lists are the same as if each had been ranked in
its turn, provided that whoever changes what ranking reads first ends the runs that read it:
`before_learning`.
"""

from collections.abc import Collection
from typing import Any

import msgspec
import numpy as np

from nextevent.baskets.cart import Cart
from nextevent.baskets.controls.stage import MOST_SPARE, Occasion, Stage
from nextevent.baskets.judging import Judging
from nextevent.baskets.lists.writer import ListWriter
from nextevent.baskets.placements.placement import Closing
from nextevent.baskets.query import CartQuery
from nextevent.baskets.scoring import CartScoring
from nextevent.baskets.shopper import Shopper
from nextevent.baskets.signals import Signals
from nextevent.core.catalogue.filters import blocked_for
from nextevent.core.models.model import Model
from nextevent.core.pipeline.handler import HandlerParts, Listed
from nextevent.core.subjects.scorecard import Scorecard
from nextevent.kernels.arrays import Ints
from nextevent.kernels.vocabulary import NO_ITEMS
from nextevent.settings.arms import HOLDOUT
from nextevent.settings.registry import NEXT


class _Run(msgspec.Struct, gc=False):
    subject: Shopper
    number: int
    """By which the writer knows it."""
    time: int
    """For the controls, which hold alike for all its adds."""
    steps: int = 0


class Ranker:
    def __init__(self, parts: HandlerParts) -> None:
        self.scoring = CartScoring(parts)
        self._models = parts.models
        self._placements = parts.placements
        self._top = parts.models.top
        self._catalogue = parts.toolkit.catalogue
        self._vocabulary = parts.toolkit.vocabulary
        self._writer = parts.toolkit.shared(ListWriter)
        self._population = parts.population
        self._stage = parts.toolkit.shared(Stage)
        self._judging = Judging(parts)
        self.time = 0
        """Of the event at hand, if it matters: see `move_to`."""
        self._arm_of = parts.evaluator.arm_of
        is_shared = parts.send_updates is not None or parts.models.learns
        self._subjects_interact = is_shared and parts.send_away is None
        """Whether one subject's close must show in the next list of any other."""
        self._runs: dict[Cart, _Run] = {}
        self._writer.discard()

    def queue_steps(self, subject: Shopper, cart: Cart, steps: int) -> None:
        """The cart has gained so many items, each new to it."""
        run = self._runs.get(cart)
        if run is None:
            number = self._open_run(cart.token, subject.id, cart.id)
            run = self._runs[cart] = _Run(subject, number, self.time)
        run.steps += steps
        self._writer.queue(run.number, steps)

    def list_again(self, subject: Shopper, cart: Cart) -> None:
        """Make a list after a change that was no step. The cart must have no run."""
        run = _Run(subject, self._open_run(cart.token, subject.id, cart.id), self.time)
        self._writer.queue(run.number, 1)
        self._rank_run(cart, run)

    def end_run(self, cart: Cart) -> None:
        """Call this before changing a cart in any way but a step."""
        if run := self._runs.pop(cart, None):
            self._rank_run(cart, run)

    def before_learning(self, subject: Shopper, but: Cart | None = None) -> None:
        """Call this before changing the subject's history or the population."""
        for cart in list(self._runs if self._subjects_interact else subject.carts.values()):
            if cart is not but:
                self.end_run(cart)

    def close(self, subject: Shopper, cart: Cart, is_scored: bool) -> Ints:
        """End the cart's last run, and let the models learn from it. Returns its items' numbers."""
        self.before_learning(subject, but=cart)
        if self._stage.is_idle_for(subject.signals) and (run := self._runs.pop(cart, None)):
            return self._rank_run(cart, run, self._models.learners)
        # The models learn as if there were no controls, so that takes a pass of its own.
        self.end_run(cart)
        basket = self.numbers_of(cart.quantities)
        if is_scored and cart.cards and self._catalogue.campaigns:
            self._stage.prepare(subject.signals)
            query = self.query(subject, basket, 0, NO_ITEMS, cart.opened, cart.store)
            self._judging.measure_campaigns(
                subject, query, Occasion(NEXT, self.time, cart.store, is_streamed=True)
            )
        self.teach(subject, basket, cart.opened, cart.store)
        return basket

    def teach(self, subject: Shopper, basket: Ints, time: int | None, store: str | None) -> None:
        """Let the models learn from a basket that is closing, and that needs no more lists."""
        no_prefix = len(basket) + 1
        for model in self._models.learners:
            model.rank_and_learn(self.query(subject, basket, no_prefix, NO_ITEMS, time, store), 0)

    def take_lists(self) -> tuple[bytes, list[str]]:
        """End every run. Returns the lists so far as JSON Lines, and the subject of each."""
        for cart in list(self._runs):
            self.end_run(cart)
        return self._writer.take()

    def list_for(
        self, signals: Signals, query: CartQuery, model: Model[Any], occasion: Occasion | None
    ) -> Listed:
        """As `EventHandler.list_for`. No run may be waiting. With no `occasion`, it is plain."""
        writer, stage = self._writer, self._stage
        writer.make_room(query.top)
        if occasion is None:
            listed = model.rank(query, 1).items
            return Listed(writer.take_items(), listed)
        staged = stage.applied(query, model, signals, occasion)
        listed = model.rank(staged, 1).items
        if len(listed) < query.top and stage.may_have_more(staged, model):
            writer.discard()
            occasion.least_spare = MOST_SPARE
            listed = model.rank(stage.applied(query, model, signals, occasion), 1).items
        tags = writer.tags_of(listed)
        ignored = [f"where.{each}" for each in stage.unmatched] if occasion.where else ()
        return Listed(writer.take_items(), listed, tags, ignored)

    def move_to(self, subject: Shopper, time: int) -> None:
        """Call this with each event's time, while there are campaigns or it has dismissals."""
        self.time = time
        for cart in subject.carts.values():
            if (run := self._runs.get(cart)) and self._differs(subject, run.time, time):
                self.end_run(cart)

    def _differs(self, subject: Shopper, then: int, now: int) -> bool:
        """Whether the controls hold otherwise at these two times."""
        campaigns, signals = self._stage.campaigns, subject.signals
        campaigns.follow()
        return campaigns.period_at(then) != campaigns.period_at(now) or (
            then != now and list(signals.dismissed_at(then)) != list(signals.dismissed_at(now))
        )

    def query(
        self,
        subject: Shopper,
        basket: Ints,
        first_ranked: int,
        excluded: Ints = NO_ITEMS,
        time: int | None = None,
        store: str | None = None,
    ) -> CartQuery:
        self._population.prepare(basket)
        blocked = blocked_for(self._catalogue, store) if store else None
        return CartQuery(
            subject.id,
            self._population,
            basket,
            first_ranked,
            self._top,
            excluded,
            time,
            blocked,
            history=subject.history,
        )

    def score_baseline(self, subject: Shopper, basket: Ints, cart: Cart) -> Scorecard:
        """How the baseline would have done on the cart's steps. `basket` is what stayed in it."""
        if cart.added:
            basket = self.numbers_of(cart.in_order_of_adding())
        query = self.query(subject, basket, 0, store=cart.store)
        ranking = self._models.baseline.rank(query, 0)
        card = Scorecard()
        card.count_steps(ranking.ranks, ranking.repeats)
        return card

    def judge_placements(
        self,
        subject: Shopper,
        basket: Ints,
        time: int | None,
        cart: Cart | None,
        store: str | None,
        is_scored: bool,
    ) -> None:
        """For a basket that is closing, and is not yet in the history or the population."""
        if not self._placements.started:
            return
        self._stage.prepare(subject.signals)
        query = self.query(subject, basket, 0, time=time, store=store)
        removed = self.numbers_of(cart.removed) if cart else NO_ITEMS
        closing = Closing(query, has_order=cart is not None, removed=removed)
        self._judging.judge_placements(
            subject, closing, Occasion(NEXT, self.time, store), is_scored
        )

    def numbers_of(self, items: Collection[str]) -> Ints:
        """In order, under their latest ids. An old and a new id of one product give one twice."""
        if latest := self._catalogue.succession.latest:
            items = [latest.get(item, item) for item in items]
        return self._vocabulary.numbers(items)

    def _open_run(self, token: str, subject_id: str, basket: str) -> int:
        models = self._models
        model = models.descriptions[models.serving(self._arm_of(subject_id))]
        return self._writer.open_run(token, subject_id, basket, model)

    def _basket_of(self, subject: Shopper, cart: Cart, steps: int) -> Ints:
        """Live, a run is one add, and only its own item needs looking up."""
        if self._catalogue.succession.latest:
            subject.numbered_cart = None
            return self.numbers_of(cart.quantities)
        numbered, numbers = subject.numbered_cart or (None, [])
        if numbered is cart and steps == 1 and len(numbers) + 1 == len(cart.quantities):
            numbers.append(self._vocabulary.number_of[next(reversed(cart.quantities))])
            return np.array(numbers, np.int32)
        basket = self._vocabulary.numbers(cart.quantities)
        subject.numbered_cart = (cart, basket.tolist()) if steps == 1 else None
        return basket

    def _rank_run(self, cart: Cart, run: _Run, learners: Collection[Model[Any]] = ()) -> Ints:
        basket = self._basket_of(run.subject, cart, run.steps)
        signals = run.subject.signals
        if not (is_plain := self._stage.is_idle_for(signals)):
            self._stage.prepare(signals)
        first_ranked = len(basket) - run.steps
        query = self.query(run.subject, basket, first_ranked, NO_ITEMS, cart.opened, cart.store)
        query.basket_id = cart.id
        added = basket[first_ranked:]

        lists = run.steps or 1
        first_serial = cart.lists_emitted + 1
        first_step = len(basket) - lists + 1
        arm = self._arm_of(run.subject.id)
        is_hidden = arm == HOLDOUT
        serving = self._models.serving(arm)
        self._writer.expect(run.number, first_serial, first_step, lists, self._top, is_hidden)
        cart.lists_emitted += lists

        for name, model in self._models.scored.items():
            rank = model.rank_and_learn if model in learners else model.rank
            served = query
            if not is_plain:
                occasion = Occasion(NEXT, run.time, cart.store, is_streamed=True)
                served = self._stage.applied(query, model, signals, occasion)
            ranking = rank(served, lists if name == serving else 0)
            self.scoring.score_steps(cart, name, added, ranking, is_hidden)
        return basket
