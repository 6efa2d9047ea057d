"""Judges, on a basket that is closing, the lists that are not streamed, and the campaigns.

Each placement is judged on the list that it would have served, and learns as if there were no
controls. A campaign's cost is measured on the same steps with it and without it. That takes a
ranking for each, so where many hold, each basket measures a few, chosen by its id. Nothing of the
basket has been learned when they are judged.
"""

import zlib
from collections.abc import Callable, Sequence
from typing import Any, cast

from msgspec.structs import replace

from nextevent.baskets.controls.campaigns import numbers_in
from nextevent.baskets.controls.stage import Occasion, Stage
from nextevent.baskets.placements.placement import Closing, Placement, Trial
from nextevent.baskets.query import CartQuery
from nextevent.baskets.shopper import Shopper
from nextevent.core.models.model import Model
from nextevent.core.models.model_set import BASELINE
from nextevent.core.pipeline.handler import HandlerParts
from nextevent.core.records import MAIN
from nextevent.core.subjects.scorecard import UNLISTED, Scorecard
from nextevent.settings.arms import HOLDOUT

_MEASURED_A_BASKET = 3


class Judging:
    def __init__(self, parts: HandlerParts) -> None:
        self._placements = parts.placements
        self._models = parts.models
        self._totals = parts.totals
        self._catalogue = parts.toolkit.catalogue
        self._arm_of = parts.evaluator.arm_of
        self._stage = parts.toolkit.shared(Stage)

    def judge_placements(
        self, subject: Shopper, closing: Closing, occasion: Occasion, is_scored: bool
    ) -> None:
        placements = [(name, cast(Placement, model)) for name, model in self._placements]
        trials: dict[str, Trial] = {}
        if is_scored and not self._stage.is_idle_for(subject.signals):
            for name, placement in placements:
                trials[name] = self._trial(
                    subject, placement, closing, replace(occasion, placement=name)
                )
        for name, placement in placements:
            trial = placement.judge_and_learn(closing)
            trial = trials.get(name, trial)
            if is_scored and trial.ranks:
                cards = {MAIN: Scorecard(), BASELINE: Scorecard()}
                for card, ranks in zip(cards.values(), trial, strict=True):
                    card.count_steps(list(ranks), [False] * len(ranks))
                self._totals.count_placement(name, cards, subject)

    def measure_campaigns(self, subject: Shopper, query: CartQuery, occasion: Occasion) -> None:
        """In the cart's lists. `query` is for all its steps."""
        model = self._models.scored[self._models.serving(self._arm_of(subject.id))]

        def ranks_for(staged: CartQuery) -> Sequence[int]:
            return model.rank(staged, 0).ranks

        self._measure(subject, model, query, occasion, ranks_for, None)

    def _trial(
        self, subject: Shopper, placement: Placement, closing: Closing, occasion: Occasion
    ) -> Trial:
        def trial_for(staged: CartQuery) -> Trial:
            return placement.judge_and_learn(closing._replace(query=staged, teaches=False))

        query = closing.query
        trial = trial_for(self._stage.applied(query, placement, subject.signals, occasion))
        if trial.ranks:
            self._measure(
                subject, placement, query, occasion, lambda q: trial_for(q).ranks, trial.ranks
            )
        return trial

    def _measure(
        self,
        subject: Shopper,
        model: Model[Any],
        query: CartQuery,
        occasion: Occasion,
        ranks_for: Callable[[CartQuery], Sequence[int]],
        ranks: Sequence[int] | None,
    ) -> None:
        """`ranks` are those with every campaign, if they are at hand."""
        stage, campaigns = self._stage, self._stage.campaigns
        if not campaigns.names or self._arm_of(subject.id) == HOLDOUT:
            return
        held = campaigns.in_force(occasion.placement, occasion.store, occasion.time)
        numbers = list(
            numbers_in(held & (~campaigns.conditional | campaigns.triggered_by(query.basket)))
        )
        first = zlib.crc32(f"{subject.id} {subject.baskets_begun}".encode())
        for turn in range(min(len(numbers), _MEASURED_A_BASKET)):
            number = numbers[(first + turn) % len(numbers)]
            if ranks is None:
                ranks = ranks_for(stage.applied(query, model, subject.signals, occasion))
            otherwise = replace(occasion, without=1 << number)
            without = ranks_for(stage.applied(query, model, subject.signals, otherwise))
            sums = self._totals.of_campaign(campaigns.names[number], self._catalogue.campaigns)
            sums.steps += len(ranks)
            sums.hits += len(ranks) - ranks.count(UNLISTED)
            sums.hits_without += len(without) - without.count(UNLISTED)
