"""Asks the models for lists, and hands each step to the evaluator.

An add is not ranked at once. A cart's consecutive adds wait as a *run*, and are ranked in one
kernel call, which is several times cheaper. The lists are the same as if each had been ranked in
its turn, provided that whoever changes what ranking reads first ends the runs that read it:
`before_learning`.
"""

from collections.abc import Collection

import msgspec
import numpy as np

from nextevent.baskets.cart import Cart
from nextevent.baskets.placements.placement import Closing
from nextevent.baskets.placements.placements import Placements
from nextevent.core.accuracy.evaluator import Evaluator
from nextevent.core.catalogue.filters import blocked_for
from nextevent.core.models.model import Model, Query
from nextevent.core.models.model_set import BASELINE, ModelSet
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.population.view import PopulationView
from nextevent.core.records import MAIN
from nextevent.core.subjects.scorecard import Scorecard
from nextevent.core.subjects.subject import Subject
from nextevent.kernels.arrays import Ints
from nextevent.kernels.vocabulary import NO_ITEMS
from nextevent.settings.arms import HOLDOUT


class _Run(msgspec.Struct, gc=False):
    subject: Subject
    number: int
    """By which the writer knows it."""
    steps: int = 0


class Ranker:
    def __init__(
        self,
        models: ModelSet,
        placements: Placements,
        toolkit: Toolkit,
        population: PopulationView,
        evaluator: Evaluator,
        subjects_interact: bool,
    ) -> None:
        """`subjects_interact` if one subject's close must show in the next list of any other."""
        self._models = models
        self._placements = placements
        self._top = models.top
        self._catalogue = toolkit.catalogue
        self._vocabulary = toolkit.vocabulary
        self._writer = toolkit.writer
        self.population = population
        self._evaluator = evaluator
        self._subjects_interact = subjects_interact
        self._runs: dict[Cart, _Run] = {}
        self._times: list[int | None] = []
        self._writer.discard()

    def queue_steps(self, subject: Subject, cart: Cart, steps: int) -> None:
        """The cart has gained so many items, each new to it."""
        run = self._runs.get(cart)
        if run is None:
            number = self._open_run(cart.token, subject.id, cart.id)
            run = self._runs[cart] = _Run(subject, number)
        run.steps += steps
        self._writer.queue(run.number, steps)

    def list_again(self, subject: Subject, cart: Cart) -> None:
        """Make a list after a change that was no step. The cart must have no run."""
        run = _Run(subject, self._open_run(cart.token, subject.id, cart.id))
        self._writer.queue(run.number, 1)
        self._rank_run(cart, run)

    def end_run(self, cart: Cart) -> None:
        """Call this before changing a cart in any way but a step."""
        if run := self._runs.pop(cart, None):
            self._rank_run(cart, run)

    def before_learning(self, subject: Subject, but: Cart | None = None) -> None:
        """Call this before changing the subject's history or the population."""
        for cart in list(self._runs if self._subjects_interact else subject.carts.values()):
            if cart is not but:
                self.end_run(cart)

    def close(self, subject: Subject, cart: Cart) -> Ints:
        """End the cart's last run, and let the models learn from it. Returns its items' numbers."""
        self.before_learning(subject, but=cart)
        if run := self._runs.pop(cart, None):
            return self._rank_run(cart, run, self._models.learners)
        basket = self._vocabulary.numbers(cart.quantities)
        no_prefix = len(basket) + 1
        for model in self._models.learners:
            query = self.query(subject, basket, no_prefix, NO_ITEMS, cart.opened, cart.store)
            model.rank_and_learn(query, 0)
        return basket

    def take_lists(self) -> tuple[bytes, list[str]]:
        """End every run. Returns the lists so far as JSON Lines, and the subject of each."""
        for cart in list(self._runs):
            self.end_run(cart)
        return self._writer.take()

    def take_times(self) -> list[int | None]:
        """For each list of `emit_list` since the last call: its subject's latest event by then."""
        times = self._times
        self._times = []
        return times

    def query(
        self,
        subject: Subject,
        basket: Ints,
        first_ranked: int,
        excluded: Ints = NO_ITEMS,
        time: int | None = None,
        store: str | None = None,
    ) -> Query:
        self.population.prepare(basket)
        history = subject.history
        blocked = blocked_for(self._catalogue, store) if store else None
        return Query(
            history,
            self.population,
            basket,
            first_ranked,
            self._top,
            excluded,
            time,
            blocked,
            subject.id,
        )

    def score_baseline(self, subject: Subject, basket: Ints, cart: Cart) -> Scorecard:
        """How the baseline would have done on the cart's steps. `basket` is what stayed in it."""
        if cart.added:
            basket = self._vocabulary.numbers(cart.in_order_of_adding())
        query = self.query(subject, basket, 0, store=cart.store)
        ranking = self._models.baseline.rank(query, 0)
        card = Scorecard()
        card.count_steps(ranking.ranks, ranking.repeats)
        return card

    def lists_of_all(self, query: Query) -> dict[str, list[str]]:
        """Each model's list, and the baseline's. None of them is emitted."""
        names = self._vocabulary.names
        models = self._models.scored | {BASELINE: self._models.baseline}
        return {
            name: [names[item] for item in model.rank(query, 0).items]
            for name, model in models.items()
        }

    def served_risks(self, query: Query) -> dict[str, float]:
        """By item of the serving model's list, which is not emitted."""
        ranking = self._models.scored[MAIN].rank(query, 0)
        names = self._vocabulary.names
        return {names[item]: risk for item, risk in zip(ranking.items, ranking.risks, strict=True)}

    @property
    def learns(self) -> bool:
        return bool(self._models.learners)

    def teach(self, query: Query, outcome: Collection[str]) -> None:
        """Tell the models that these items came next on a timeline."""
        self.population.prepare(query.basket)
        for model in self._models.learners:
            model.learn(query, self._vocabulary.numbers(outcome))

    def emit_list(
        self, query: Query, token: str, subject: Subject, basket: str, serial: int, step: int
    ) -> None:
        """Emit the serving model's list for a query that is no cart's."""
        self._times.append(subject.latest_event)
        run = self._open_run(token, subject.id, basket)
        self._writer.queue(run, 1)
        is_hidden = self._evaluator.arm_of(subject.id) == HOLDOUT
        self._writer.expect(run, serial, step, 1, query.top, is_hidden)
        self._models.scored[MAIN].rank(query, 1)

    def judge_placements(
        self,
        subject: Subject,
        basket: Ints,
        time: int | None,
        cart: Cart | None,
        store: str | None,
        is_scored: bool,
    ) -> None:
        """For a basket that is closing, and is not yet in the history or the population."""
        if not self._placements.started:
            return
        query = self.query(subject, basket, 0, time=time, store=store)
        removed = self._vocabulary.known(cart.removed) if cart else NO_ITEMS
        closing = Closing(query, has_order=cart is not None, removed=removed)
        for name, placement in self._placements:
            trial = placement.judge_and_learn(closing)
            if is_scored:
                self._evaluator.count_trial(name, trial, subject)

    def _open_run(self, token: str, subject_id: str, basket: str) -> int:
        models = self._models
        model = models.descriptions[models.serving(self._evaluator.arm_of(subject_id))]
        return self._writer.open_run(token, subject_id, basket, model)

    def _numbers_of(self, subject: Subject, cart: Cart, steps: int) -> Ints:
        """Live, a run is one add, and only its own item needs looking up."""
        numbered, numbers = subject.numbered_cart or (None, [])
        if numbered is cart and steps == 1 and len(numbers) + 1 == len(cart.quantities):
            numbers.append(self._vocabulary.number_of[next(reversed(cart.quantities))])
            return np.array(numbers, np.int32)
        basket = self._vocabulary.numbers(cart.quantities)
        subject.numbered_cart = (cart, basket.tolist()) if steps == 1 else None
        return basket

    def _rank_run(self, cart: Cart, run: _Run, learners: Collection[Model] = ()) -> Ints:
        basket = self._numbers_of(run.subject, cart, run.steps)
        first_ranked = len(basket) - run.steps
        query = self.query(run.subject, basket, first_ranked, NO_ITEMS, cart.opened, cart.store)
        query.basket_id = cart.id
        added = basket[first_ranked:]

        lists = run.steps or 1
        first_serial = cart.lists_emitted + 1
        first_step = len(basket) - lists + 1
        arm = self._evaluator.arm_of(run.subject.id)
        is_hidden = arm == HOLDOUT
        serving = self._models.serving(arm)
        self._writer.expect(run.number, first_serial, first_step, lists, self._top, is_hidden)
        cart.lists_emitted += lists

        for name, model in self._models.scored.items():
            rank = model.rank_and_learn if model in learners else model.rank
            ranking = rank(query, lists if name == serving else 0)
            self._evaluator.score_steps(cart, name, added, ranking, is_hidden)
        return basket
