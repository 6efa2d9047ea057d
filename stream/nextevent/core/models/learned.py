"""What models have learned beyond counts: the `Weights` of each, by name.

It is primary state: it is stored with each commit, and cannot be derived from the histories. What
no model of today asks for is kept as it is, for the day that one does.

The partitions of one worker share it, and any one of them stores it. So copies of several ages lie
in the changelog, and the newest is the one that has learned from the most baskets.
"""

from collections.abc import Mapping
from typing import Any

from nextevent.core.models.weights import StoredWeights, Weights

_BASKETS = "baskets"
"""In the stored form, beside the names of the weights."""


def baskets_behind(stored: Mapping[str, Any]) -> int:
    """How many baskets a stored `Learned` has learned from."""
    return int(stored.get(_BASKETS, 0))


class Learned:
    def __init__(self) -> None:
        self.baskets = 0
        """How many it has learned from."""
        self._in_use: dict[str, Weights] = {}
        self._unused: dict[str, StoredWeights] = {}
        self._is_blank = True
        self._has_changed = False

    def weights(self, name: str, untrained: Weights) -> Weights:
        """The same object for all who ask by this name, with what is stored under it."""
        weights = self._in_use.setdefault(name, untrained)
        if name in self._unused:
            weights.mix_in(self._unused.pop(name), 1.0)
        return weights

    def note_basket(self) -> None:
        """A model calls this for each basket that it learns from, or its weights go unstored."""
        self.baskets += 1
        self._is_blank = False
        self._has_changed = True

    def take_if_newer(self, stored: Mapping[str, Any]) -> None:
        """For each copy that a partition's store holds."""
        if self._is_blank or baskets_behind(stored) > self.baskets:
            self._mix_in(stored, 1.0)

    def average_with(self, stored: Mapping[str, Any]) -> None:
        """With another worker's, each weighted by the baskets that it has learned from."""
        if theirs := baskets_behind(stored):
            self._mix_in(stored, theirs / (theirs + self.baskets))
            self._has_changed = True

    def stored_form(self) -> dict[str, Any]:
        in_use = {name: each.stored_form() for name, each in self._in_use.items()}
        return self._unused | in_use | {_BASKETS: self.baskets}

    def take_changes(self, even_if_none: bool = False) -> dict[str, Any] | None:
        """Everything, in stored form, if anything has changed since the last call."""
        if self._is_blank or not (self._has_changed or even_if_none):
            return None
        self._has_changed = False
        return self.stored_form()

    def _mix_in(self, stored: Mapping[str, Any], share: float) -> None:
        for name, value in stored.items():
            if name in self._in_use:
                self._in_use[name].mix_in(value, share)
            elif name != _BASKETS and (share == 1 or name not in self._unused):
                self._unused[name] = value
        self.baskets = max(self.baskets, baskets_behind(stored))
        self._is_blank = False
