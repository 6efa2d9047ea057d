"""The `Model` interface: which statistics a model needs, and how it ranks, explains and learns.

The serving model, a shadow and the baseline are all just models. Every one keeps three promises,
which tests/baskets/test_contract.py checks: ranking changes nothing, it works before it has learned
anything, and the counts in its explanations are true.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import ClassVar, Generic, NamedTuple, TypeVar

from msgspec import Struct

from nextevent.core.domain import PopulationTerms
from nextevent.core.models.learned import Learned
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.population.statistic import ItemSum, Statistic
from nextevent.core.population.view import Popularity, PopulationView
from nextevent.core.records import Recommendation
from nextevent.kernels.arrays import Bools, Ints
from nextevent.kernels.vocabulary import NO_ITEMS
from nextevent.settings import ModelSettings

T = TypeVar("T")


class Query(Struct, gc=False):
    """What a model is asked to rank for. A domain's subclass adds what it knows of the subject."""

    subject: str
    population: PopulationView
    basket: Ints
    """The numbers of the items that may stand on the left of a rule, each once."""
    first_ranked: int
    """Rank for `basket[:n]`, for each n from this up to the whole basket."""
    top: int
    excluded: Ints = NO_ITEMS
    time: int | None = None
    """When the basket was opened, or when the list is for."""
    blocked: Bools | None = None
    """By item, in place of the catalogue's own: see `filters`."""
    store: str | None = None
    basket_id: str = ""
    """If the list is for an open basket."""
    spare: int = 0
    """How many candidates a model should have beyond `top`, since not all may be listed."""
    reserves: Popularity | None = None
    """In place of the population's: its `popular` are where a model finds further candidates."""

    @property
    def depth(self) -> int:
        return self.top + self.spare

    def latest_first(self, items: Sequence[T]) -> Sequence[T]:
        """From items in the order of `basket`."""
        return items[::-1]

    def has_had(self, items: Ints) -> list[bool]:
        """For each item: whether the subject's history holds it."""
        return [False] * len(items)


Q = TypeVar("Q", bound=Query)


class Ranking(Struct, gc=False):
    """What came of a query. A *step* is each item of the basket from `first_ranked` on."""

    ranks: list[int]
    """By step: where the item stood in the list before it, from 1, or 0 if it was not listed."""
    repeats: list[bool]
    """By step: whether the subject had had the item before."""
    items: list[int]
    """The list for the whole basket, best first."""
    entries: Sequence[Recommendation] = ()
    """That list with its explanations, if it was asked for and no kernel writes it."""


class Environment(NamedTuple):
    """What a model is built with, apart from its settings."""

    toolkit: Toolkit
    terms: PopulationTerms
    learned: Learned


class Model(ABC, Generic[Q]):
    """Made for one shard, as `ModelClass(settings, environment)`. Use it from one thread.

    `Q` is the class of its domain's queries.
    """

    has_k: ClassVar[bool] = False
    """Whether `--k auto` has anything to choose."""
    has_losses: ClassVar[bool] = False
    """Whether it has the margins that `--losses` measures."""
    reads_time = False
    scores_one_step: ClassVar[bool] = False
    """Whether a score is the chance to come next, and not the chance to be in the basket."""
    most_items: ClassVar[int | None] = None
    """In a request's basket, if each costs so much that there must be a limit of its own."""
    statistics: Collection[Statistic] = ()
    """Those that it reads of the population."""
    item_sums: Collection[ItemSum] = ()
    """Those that it reads. Unlike its statistics, they may be incomplete while it serves."""
    learns_into: str | None = None
    """The name of its parameters in `Learned`, if it has any. Models may share them.

    A model that has some is trained from the stored histories before it serves, if it missed them.
    """

    @abstractmethod
    def __init__(self, settings: ModelSettings, environment: Environment) -> None: ...

    @classmethod
    def unusable(cls, settings: ModelSettings) -> Collection[str]:
        """The names of settings that it would ignore, so that nobody is left to think otherwise."""
        return ()

    @abstractmethod
    def rank(self, query: Q, lists: int) -> Ranking:
        """The last so many lists are to be shown, and need their explanations."""

    def rank_and_learn(self, query: Q, lists: int) -> Ranking:
        """For a basket that is closing: rank it as `rank` would, then learn from all its steps.

        It is one call so that both can share a pass. Counting the basket is not the model's job.
        """
        return self.rank(query, lists)

    def learn(self, query: Q, outcome: Ints) -> None:
        """For a query that was ranked apart from its outcome: these items came next."""
        return

    def contributions(self, item: int) -> dict[str, float] | None:
        """What each feature added to an item's score in the last list, if there are features."""
        return None
