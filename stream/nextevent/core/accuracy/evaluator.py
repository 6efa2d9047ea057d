"""Counts how the models did into the totals, once an event has settled their predictions.

A domain's handler fills a scorecard for each model, and hands them over as an `Evaluation`.
"""

from bisect import bisect_right

from msgspec import Struct

from nextevent.core.accuracy.assignment import Assignment
from nextevent.core.accuracy.tallies import HISTORY_SLICES
from nextevent.core.accuracy.totals import Totals
from nextevent.core.models.model_set import ModelSet
from nextevent.core.records import MAIN, BasketAccuracy
from nextevent.core.subjects.exposure import Figures
from nextevent.core.subjects.scorecard import Scorecard
from nextevent.core.subjects.subject import Subject
from nextevent.settings import EvaluationSettings
from nextevent.settings.arms import HOLDOUT, arms_of

_HISTORY_STARTS = (1, 3, 10, 30)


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
    return HISTORY_SLICES[bisect_right(_HISTORY_STARTS, length)]


def slice_of(model: str, steps: str) -> str:
    """The name of the slice for a model, or the baseline, on some of the steps."""
    return steps if model == MAIN else f"{model} {steps}"


class Evaluator:
    def __init__(
        self, settings: EvaluationSettings, models: ModelSet, totals: Totals, is_watched: bool
    ) -> None:
        self.is_watched = is_watched
        """Whether to count the slices that only the dashboard shows."""
        self.arm_of = Assignment(arms_of(settings)).arm_of
        self._holdout = settings.holdout
        self._models = models
        self._totals = totals
        if models.chooses_k:
            models.serve(totals.k_selector.leader)

    def count(self, evaluation: Evaluation, subject: Subject) -> BasketAccuracy:
        """Add it to the totals. Returns its record."""
        cards = evaluation.cards
        if not evaluation.is_mixed:
            self._add_to_totals(evaluation, subject)
        scores = {name: card.scores() for name, card in cards.items()}
        return BasketAccuracy(
            evaluation.record_id, evaluation.subject, evaluation.basket, cards[MAIN].steps, scores
        )

    def withdraw(self, subject: Subject) -> Figures:
        """Take a subject that is erased or merged away out of the running experiment.

        Accuracy stays as it is, since it is of the lists that were served, and names nobody.
        """
        enrolment = self._totals.experiment.withdraw(subject.id, subject.exposure)
        return Figures(subject.sums, enrolment)

    def _add_to_totals(self, evaluation: Evaluation, subject: Subject) -> None:
        totals = self._totals
        cards = evaluation.cards
        slices = evaluation.slices
        if self._holdout:
            group = "holdout" if self.arm_of(evaluation.subject) == HOLDOUT else "shown"
            slices = {group: cards[MAIN]} | slices
        totals.count(cards, slices, subject, self._models.guests)
        if self._models.chooses_k:
            totals.k_selector.count(cards, subject.sums)
            self._models.serve(totals.k_selector.leader)
