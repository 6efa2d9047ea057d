"""What models have learned beyond counts: the `Weights` of each, by name.

It is primary state: it is stored with each commit, and training from the histories gives only
something like it. What no model of today asks for is kept as it is, for the day that one does.

The partitions of one worker share it, and any one of them stores it. So copies of several ages lie
in the changelog, and the newest is the one that has learned from the most baskets.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from nextevent.core.models.weights import StoredWeights, Weights

# In the stored form, beside the names of the weights.
_BASKETS = "baskets"
_SEEN = "baskets seen"
# So few baskets would teach too little to be worth holding a model back for.
_FEW_BASKETS = 20


def baskets_behind(stored: Mapping[str, Any]) -> int:
    """How many baskets a stored `Learned` has learned from."""
    return int(stored.get(_BASKETS, 0))


class Learned:
    def __init__(self) -> None:
        self.baskets = 0
        """How many it has learned from."""
        self._seen: dict[str, int] = {}
        """By a model's `learns_into`: the baskets that it was there for, or has trained on."""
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

    def note_seen(self, names: Iterable[str], baskets: int) -> None:
        """So many have closed while these models were learning, whether they taught or not."""
        for name in names:
            self._seen[name] = self._seen.get(name, 0) + baskets
            self._is_blank = False
            self._has_changed = True

    def has_missed_most(self, name: str, baskets: int) -> bool:
        """Whether a model has missed more of so many baskets than it has seen.

        So a model that is switched on and off is trained again only once the histories double.
        """
        seen = self._seen.get(name, 0)
        return baskets - seen > max(seen, _FEW_BASKETS)

    def take_training(self, taught: "Learned", names: Iterable[str], baskets: int) -> None:
        """These models have been trained apart, on a sample of so many baskets.

        The two are averaged, so a sample never displaces what far more baskets have taught.
        """
        # More than before in any case, which makes this copy the newest.
        behind = self.baskets + max(1, taught.baskets)
        seen = dict.fromkeys(names, baskets)
        self.average_with(taught.stored_form() | {_BASKETS: behind, _SEEN: seen})

    def take_if_newer(self, stored: Mapping[str, Any]) -> None:
        """For each copy that a partition's store holds."""
        if self._is_blank or baskets_behind(stored) > self.baskets:
            self._mix_in(stored, replaces=True)

    def average_with(self, stored: Mapping[str, Any]) -> None:
        """With another worker's, each set of weights by the steps that it has taken."""
        if baskets_behind(stored):
            self._mix_in(stored, replaces=False)
            self._has_changed = True

    def stored_form(self) -> dict[str, Any]:
        in_use = {name: each.stored_form() for name, each in self._in_use.items()}
        return (
            self._unused
            | in_use
            | {_BASKETS: self.baskets, _SEEN: dict(sorted(self._seen.items()))}
        )

    def take_changes(self, even_if_none: bool = False) -> dict[str, Any] | None:
        """Everything, in stored form, if anything has changed since the last call."""
        if self._is_blank or not (self._has_changed or even_if_none):
            return None
        self._has_changed = False
        return self.stored_form()

    def _mix_in(self, stored: Mapping[str, Any], replaces: bool) -> None:
        for name, theirs in stored.items():
            if name in (_BASKETS, _SEEN):
                continue
            if own := self._in_use.get(name):
                steps = max(1, theirs[0] + own.arrays.steps.item())
                own.mix_in(theirs, 1.0 if replaces else theirs[0] / steps)
            elif replaces or name not in self._unused or theirs[0] > self._unused[name][0]:
                self._unused[name] = theirs
        for name, seen in stored.get(_SEEN, {}).items():
            self._seen[name] = max(seen, self._seen.get(name, 0))
        self.baskets = max(self.baskets, baskets_behind(stored))
        self._is_blank = False
