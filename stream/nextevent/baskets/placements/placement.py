"""The `Placement` interface: a model that also says how it is to be judged, and against what.

A placement's lists are asked for, not streamed. So when a basket closes, it asks itself the
question that the basket answers, before anything of that basket has been learned.
"""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from nextevent.baskets.query import CartQuery
from nextevent.core.catalogue.catalogue import Catalogue
from nextevent.core.catalogue.filters import popularity_for, traits_for
from nextevent.core.models.model import Model
from nextevent.core.subjects.scorecard import UNLISTED
from nextevent.kernels.arrays import Ints


class Closing(NamedTuple):
    query: CartQuery
    """For the whole basket, from its first step."""
    has_order: bool
    """False for a basket that came only as a list of items."""
    removed: Ints
    """What was taken out of it, the latest last."""
    teaches: bool = True
    """False if the placement is only to be judged."""


class Trial(NamedTuple):
    """For each step: where its item stood in the placement's list, and in the baseline's."""

    ranks: Sequence[int] = ()
    baseline_ranks: Sequence[int] = ()


class Purpose(NamedTuple):
    """What a list is for, as far as a shop's controls need to know. The defaults are the cart's."""

    foretells: bool = True
    """Whether it says what will be bought. Then views shape it, and no filter leaves it short."""
    only_new: bool = False
    """Whether the subject's own items are barred."""
    replaces: bool = False
    """Whether it offers something instead of the items asked about, such as their other sizes."""


_OF_CART = Purpose()


class Placement(Model[CartQuery]):
    purpose: ClassVar[Purpose] = Purpose(foretells=False)

    @abstractmethod
    def judge_and_learn(self, closing: Closing) -> Trial:
        """With no steps, if the basket does not answer the placement's question."""


def purpose_of(model: object) -> Purpose:
    return model.purpose if isinstance(model, Placement) else _OF_CART


def ranks_in(listed: Sequence[int], came: Iterable[int]) -> list[int]:
    """Where each item that came stood in the list, from 1, or UNLISTED."""
    place_of = {item: place for place, item in enumerate(listed, 1)}
    return [place_of.get(item, UNLISTED) for item in came]


def most_popular(query: CartQuery, catalogue: Catalogue, skipped: Collection[int]) -> list[int]:
    """At least a list's worth, even after the whole basket has been taken out of them."""
    plain = replace(query, reserves=None) if query.reserves else query
    popularity = popularity_for(plain, catalogue, query.top + min(len(skipped), 100))
    items = popularity.popular["item"][: popularity.sizes["popular"].item()]
    allowed = items[~traits_for(query, catalogue).blocked[items]].tolist()
    return [item for item in allowed if item not in skipped]
