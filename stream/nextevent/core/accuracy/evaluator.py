"""Scores each model's lists against what came, and counts the result into the totals.

While a basket is open its steps go on scorecards. They reach the totals only when it closes, so an
abandoned basket counts for nothing.
"""

from bisect import bisect_right
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from nextevent.baskets.attribution import Attribution
from nextevent.baskets.cart import Cart
from nextevent.baskets.history import History
from nextevent.baskets.margin_loss import HistoryCounts, MarginLoss
from nextevent.baskets.placements.placement import Trial
from nextevent.core.accuracy.assignment import Assignment
from nextevent.core.accuracy.totals import Totals
from nextevent.core.models.model import Ranking
from nextevent.core.models.model_set import BASELINE, ModelSet
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.records import MAIN, BasketAccuracy
from nextevent.core.subjects.exposure import Figures, Sale
from nextevent.core.subjects.scorecard import UNLISTED, Scorecard
from nextevent.core.subjects.subject import Subject
from nextevent.kernels.arrays import Ints
from nextevent.settings import EvaluationSettings
from nextevent.settings.arms import HOLDOUT, arms_of

_HISTORY_STARTS = (1, 3, 10, 30)
_HISTORY_SLICES = [f"history {baskets}" for baskets in ("0", "1-2", "3-9", "10-29", "30+")]


class Evaluation(Struct, gc=False):
    """How the models did on one basket that has closed, or on one event of a timeline."""

    record_id: str
    subject: str
    basket: str
    cards: dict[str, Scorecard]
    """By model."""
    slices: dict[str, Scorecard]
    """The baseline, and the serving model on some of the steps."""
    is_mixed: bool = False
    """Whether the serving model changed while the basket was open. It then counts for neither."""


def history_slice(length: int) -> str:
    """The name of the slice for subjects with a history of this length."""
    return _HISTORY_SLICES[bisect_right(_HISTORY_STARTS, length)]


def slice_of(model: str, steps: str) -> str:
    """The name of the slice for a model, or the baseline, on some of the steps."""
    return steps if model == MAIN else f"{model} {steps}"


class Evaluator:
    def __init__(
        self,
        settings: EvaluationSettings,
        models: ModelSet,
        toolkit: Toolkit,
        totals: Totals,
        is_watched: bool,
    ) -> None:
        self.is_watched = is_watched
        """Whether to count the slices that only the dashboard shows."""
        self._holdout = settings.holdout
        assignment = Assignment(arms_of(settings))
        self.arm_of = assignment.arm_of
        self.attribution = Attribution(assignment, toolkit.catalogue, totals)
        self._models = models
        self._vocabulary = toolkit.vocabulary
        self._catalogue = toolkit.catalogue
        self._totals = totals
        self._margin_loss = None
        if settings.losses:
            self._margin_loss = MarginLoss(settings.reference_k, settings.gamma)
        if models.chooses_k:
            models.serve(totals.k_selector.leader)

    def score_steps(
        self, cart: Cart, model: str, added: Ints, ranking: Ranking, is_hidden: bool
    ) -> None:
        """Put the steps that added these items on the model's scorecard.

        Hidden lists earn nothing.
        """
        names = self._vocabulary.names
        ranks = ranking.ranks
        card = cart.cards.get(model)
        if card is None:
            card = cart.cards[model] = Scorecard()
        elif ranks:  # Much may have changed since, and what counts is the list that was served.
            ranks[0] = card.rank_of(names[added.item(0)])
        card.count_steps(ranks, ranking.repeats)
        if self._catalogue.has_prices:
            items = self._vocabulary.names_of(added)
            hits = (item for item, rank in zip(items, ranks, strict=True) if rank != UNLISTED)
            card.earn(() if is_hidden else (self._catalogue.price_of(i, cart.store) for i in hits))
        card.standing = [names[item] for item in ranking.items]

    def measure_losses(self, history: History, cart: Cart) -> None:
        """For a cart that is closing, and is not yet in the history."""
        if not (self._margin_loss and cart.quantities):
            return
        vocabulary = self._vocabulary
        index = history.index
        bought = vocabulary.names_of(index.slots["item"][: index.slot_count])
        names = sorted({*bought, *cart.quantities})
        # One more item stands for all the others, so that there is always a wrong answer.
        counts = HistoryCounts(index, np.append(vocabulary.numbers(names), len(vocabulary)))
        basket = np.array([names.index(item) for item in cart.quantities], np.int32)
        for name, model in self._models.scored.items():
            if model.scoring_rule and (card := cart.cards.get(name)):
                card.losses = self._margin_loss.of(basket, counts, model.scoring_rule)

    def count(self, evaluation: Evaluation, subject: Subject) -> BasketAccuracy:
        """Add it to the totals. Returns its record."""
        cards = evaluation.cards
        if not evaluation.is_mixed:
            self._add_to_totals(evaluation, subject)
        scores = {name: card.scores() for name, card in cards.items()}
        return BasketAccuracy(
            evaluation.record_id, evaluation.subject, evaluation.basket, cards[MAIN].steps, scores
        )

    def count_trial(self, placement: str, trial: Trial, subject: Subject) -> None:
        if not trial.ranks:
            return
        cards = {MAIN: Scorecard(), BASELINE: Scorecard()}
        for card, ranks in zip(cards.values(), trial, strict=True):
            card.count_steps(list(ranks), [False] * len(ranks))
        self._totals.count_placement(placement, cards, subject)

    def withdraw(self, subject: Subject) -> Figures:
        """Take a subject that is erased or merged away out of the running experiment.

        Accuracy stays as it is, since it is of the lists that were served, and names nobody.
        """
        enrolment = self._totals.experiment.withdraw(subject.id, subject.exposure)
        return Figures(subject.ledger, enrolment)

    def take_over(
        self, subject: Subject, figures: Figures | None, sales: Iterable[Sale], continues: bool
    ) -> None:
        """One piece of a handover. The first counts the merged subject as a part of this one."""
        enrolment = figures.enrolment if figures else None
        self.attribution.take_over(subject, enrolment, sales, continues)
        if figures and not continues:
            self._totals.join(subject, figures.ledger)

    def _add_to_totals(self, evaluation: Evaluation, subject: Subject) -> None:
        totals = self._totals
        cards = evaluation.cards
        slices = evaluation.slices
        if self._holdout:
            group = "holdout" if self.arm_of(evaluation.subject) == HOLDOUT else "shown"
            slices = {group: cards[MAIN]} | slices
        totals.count(cards, slices, subject)
        if self._models.chooses_k:
            totals.k_selector.count(cards, subject.ledger)
            self._models.serve(totals.k_selector.leader)
