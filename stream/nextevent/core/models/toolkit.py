"""What all models and handlers of one process share: item numbers, the catalogue, arrays to use.

Only one ranking runs at a time, so one set of arrays serves every model and every shard.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

from nextevent.core.catalogue.catalogue import Catalogue
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.settings import Settings


class Scratch(Protocol):
    """Arrays with a place for every item, whose contents mean nothing between rankings."""

    def __init__(self, vocabulary: Vocabulary) -> None: ...

    def fit(self, items: int) -> None: ...


S = TypeVar("S", bound=Scratch)
T = TypeVar("T")


class Toolkit:
    def __init__(self, settings: Settings, vocabulary: Vocabulary, catalogue: Catalogue) -> None:
        self.settings = settings
        self.vocabulary = vocabulary
        self.catalogue = catalogue
        self._made: dict[Any, Any] = {}

    def shared(self, make: Callable[["Toolkit"], T]) -> T:
        """The one object that this function or class makes for the process, on first use."""
        if make not in self._made:
            self._made[make] = make(self)
        return cast(T, self._made[make])

    def scratch(self, kind: type[S]) -> S:
        """The one instance of this class, which grows with the vocabulary."""
        if kind not in self._made:
            self._made[kind] = kind(self.vocabulary)
            self.vocabulary.size_along(self._made[kind])
        return cast(S, self._made[kind])
