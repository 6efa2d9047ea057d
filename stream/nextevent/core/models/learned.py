"""What models have learned beyond counts, such as the blend's weights.

It is primary state: it is stored with each commit, and cannot be derived from the histories. What
no model of today asks for is kept as it is, for the day that one does.

The partitions of one worker share it, and any one of them stores it. So copies of several ages lie
in the changelog, and the newest is the one that has learned from the most baskets.
"""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar, cast

_BASKETS = "baskets"
"""Among the stored names. Format 1 lacks it."""


class Parameters(Protocol):
    def stored_form(self) -> Any:
        """Plain data, for MessagePack."""

    def mix_in(self, stored: Any, share: float) -> None:
        """Move this share of the way to other parameters, in place."""


P = TypeVar("P", bound=Parameters)


def baskets_behind(stored: Mapping[str, Any]) -> int:
    return int(stored.get(_BASKETS, 0))


class Learned:
    def __init__(self) -> None:
        self.baskets = 0
        """How many it has learned from."""
        self._stored: dict[str, Any] = {}
        self._live: dict[str, Parameters] = {}
        self._is_blank = True
        self._has_changed = False

    def parameters(self, name: str, create: Callable[[], P]) -> P:
        """The same object for all who ask by this name, with what is stored under it."""
        if name not in self._live:
            self._live[name] = create()
            if name in self._stored:
                self._live[name].mix_in(self._stored.pop(name), 1.0)
        return cast(P, self._live[name])

    def note_basket(self) -> None:
        self.baskets += 1
        self._is_blank = False
        self._has_changed = True

    def take_if_newer(self, stored: Mapping[str, Any]) -> None:
        if self._is_blank or baskets_behind(stored) > self.baskets:
            self._mix_in(stored, 1.0)

    def average_with(self, stored: Mapping[str, Any]) -> None:
        """With another worker's, each weighted by the baskets that it has learned from."""
        if theirs := baskets_behind(stored):
            self._mix_in(stored, theirs / (theirs + self.baskets))
            self._has_changed = True

    def stored_form(self) -> dict[str, Any]:
        live = {name: each.stored_form() for name, each in self._live.items()}
        return self._stored | live | {_BASKETS: self.baskets}

    def take_changes(self, even_if_none: bool = False) -> dict[str, Any] | None:
        """Everything, in stored form, if anything has changed since the last call."""
        if self._is_blank or not (self._has_changed or even_if_none):
            return None
        self._has_changed = False
        return self.stored_form()

    def _mix_in(self, stored: Mapping[str, Any], share: float) -> None:
        for name, value in stored.items():
            if name in self._live:
                self._live[name].mix_in(value, share)
            elif name != _BASKETS and (share == 1 or name not in self._stored):
                self._stored[name] = value
        self.baskets = max(self.baskets, baskets_behind(stored))
        self._is_blank = False
