"""One shard's blends: their weights, and what they need to know of a subject."""

from collections.abc import Mapping

import numpy as np

from nextevent.kernels.arrays import Floats
from nextevent.pipeline.subject import Subject
from nextevent.rules.blend.blender import Occasion
from nextevent.rules.blend.weights import StoredWeights, first_weights, restored, stored_form
from nextevent.rules.model import COLLABORATIVE, Model

_DAY = 86_400_000
_USUAL_GAP_DAYS = 7.0


class Blends:
    """The serving blend and a shadow share their weights, unless only one reads the population."""

    def __init__(self, stored: Mapping[str, StoredWeights]) -> None:
        self._weights = {name: restored(*each) for name, each in stored.items()}
        self._has_changed = False

    def occasion(
        self, model: Model, subject: Subject, now: int | None, learns: bool = False
    ) -> Occasion:
        name = self.name_of(model)
        weights = self._weights.get(name) or self._weights.setdefault(name, first_weights())
        self._has_changed |= learns
        return Occasion(weights, days_ago(subject, now), learns)

    @staticmethod
    def name_of(model: Model) -> str:
        return "collaborative" if model.prior == COLLABORATIVE else "none"

    def take_changes(self) -> dict[str, StoredWeights] | None:
        has_changed, self._has_changed = self._has_changed, False
        return {n: stored_form(each) for n, each in self._weights.items()} if has_changed else None


def days_ago(subject: Subject, now: int | None) -> Floats:
    """Without times, baskets are a week apart. Without `now`, the usual gap has passed."""
    times = [basket.opened for basket in subject.history]
    if not times or None in times:
        return np.arange(_USUAL_GAP_DAYS * len(times), 0, -_USUAL_GAP_DAYS, dtype=np.float64)
    days = np.array(times, np.float64) / _DAY
    if now is not None:
        return np.maximum(now / _DAY - days, 0)
    gap = np.ptp(days) / (len(days) - 1) if len(days) > 1 else _USUAL_GAP_DAYS
    ago: Floats = days.max() + gap - days
    return ago
