"""What all models of one process share: item numbers, the catalogue, and arrays to work in.

Only one ranking runs at a time, so one set of arrays serves every model and every shard.
"""

from typing import Any, Protocol, TypeVar, cast

from nextevent.baskets.lists.writer import ListWriter
from nextevent.core.catalogue.catalogue import Catalogue
from nextevent.kernels.texts import Texts
from nextevent.kernels.vocabulary import Vocabulary


class Scratch(Protocol):
    """Arrays with a place for every item, whose contents mean nothing between rankings."""

    def __init__(self, vocabulary: Vocabulary) -> None: ...

    def fit(self, items: int) -> None: ...


S = TypeVar("S", bound=Scratch)


class Toolkit:
    def __init__(self, vocabulary: Vocabulary, catalogue: Catalogue, sentences: Texts) -> None:
        self.vocabulary = vocabulary
        self.catalogue = catalogue
        self.writer = ListWriter(vocabulary, catalogue, sentences)
        self._scratch: dict[Any, Scratch] = {}

    def scratch(self, kind: type[S]) -> S:
        """The one instance of this class, which grows with the vocabulary."""
        if kind not in self._scratch:
            self._scratch[kind] = kind(self.vocabulary)
            self.vocabulary.size_along(self._scratch[kind])
        return cast(S, self._scratch[kind])
