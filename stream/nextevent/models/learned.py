"""What the models of one shard have learned beyond counts, such as the blend's weights.

It is primary state: it is stored with each commit, and cannot be derived from the histories. What
no model of today asks for is kept as it is, for the day that one does.
"""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar, cast


class Parameters(Protocol):
    def stored_form(self) -> Any:
        """Plain data, for MessagePack."""


P = TypeVar("P", bound=Parameters)


class Learned:
    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._stored = stored
        self._live: dict[str, Parameters] = {}
        self._has_changed = False

    def parameters(self, name: str, restore: Callable[[Any], P]) -> P:
        """The same object for all who ask by this name. `restore` gets None if none is stored."""
        if name not in self._live:
            self._live[name] = restore(self._stored.get(name))
        return cast(P, self._live[name])

    def note_change(self) -> None:
        self._has_changed = True

    def take_changes(self) -> dict[str, Any] | None:
        """Everything, in stored form, if anything has changed since the last call."""
        if not self._has_changed:
            return None
        self._has_changed = False
        return {**self._stored, **{name: each.stored_form() for name, each in self._live.items()}}
