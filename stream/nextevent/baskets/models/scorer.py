"""The `Scorer` interface: all that the ranking loop, and a shop's controls, ask of a model."""

from typing import Protocol

from nextevent.baskets.lists.entries import Lists
from nextevent.baskets.purchase_index import PurchaseIndex
from nextevent.kernels.arrays import Ints
from nextevent.kernels.jit import inlined
from nextevent.kernels.references import compiled_method


class Scorer(Protocol):
    """A named tuple of arrays, with compiled methods. It knows a candidate by a small number.

    The first candidates are the slots of `history`, in the same order.
    """

    @property
    def history(self) -> PurchaseIndex: ...

    @compiled_method
    def begin(self, basket: Ints, first_ranked: int) -> None:
        """Lay out the candidates for an empty basket."""

    @compiled_method
    def take_in(self, basket: Ints, position: int, listed: Ints) -> None:
        """This item joins the basket.

        `listed` is the model's list that stood before it. It is empty if none was made.
        """

    @compiled_method
    def bring_up_to_date(self, length: int) -> int:
        """Score for a basket of this length. Returns how many candidates could be in its list."""

    @compiled_method
    def contender(self, index: int) -> int:
        """Each of those candidates."""

    @compiled_method
    def merit(self, candidate: int) -> float:
        """What the list is ordered by, highest first."""

    @compiled_method
    def standing(self, candidate: int) -> tuple[float, float]:
        """Its tier, and the score that its entry shows. They rise with its merit, in that order."""

    @compiled_method
    def least_merit(self) -> float: ...

    @compiled_method
    def may_list(self, candidate: int) -> bool: ...

    @compiled_method
    def wins_tie(self, candidate: int, other: int) -> bool: ...

    @compiled_method
    def item_of(self, candidate: int) -> int: ...

    @compiled_method
    def candidate_for(self, item: int) -> int:
        """NOTHING if the item is no candidate."""

    @compiled_method
    def entry_for(self, candidate: int, place: int, lists: Lists) -> int:
        """The index of an entry with the score and the explanation.

        `place` counts the entries that have been asked for in this list.
        """


@inlined
def is_ahead(scorer: Scorer, candidate: int, other: int) -> bool:
    merit = scorer.merit(candidate)
    other_merit = scorer.merit(other)
    return merit > other_merit if merit != other_merit else scorer.wins_tie(candidate, other)
