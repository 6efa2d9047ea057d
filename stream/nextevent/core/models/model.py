"""The `Model` interface: which statistics a model needs, and how it ranks, explains and learns.

The serving model, a shadow and the baseline are all just models. Every one keeps three promises,
which tests/baskets/test_contract.py checks: ranking changes nothing, it works before it has learned
anything, and the counts in its explanations are true.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from msgspec import Struct

from nextevent.baskets.history import History
from nextevent.core.domain import PopulationTerms
from nextevent.core.models.learned import Learned
from nextevent.core.population.statistic import ItemSum, Statistic
from nextevent.core.population.view import PopulationView
from nextevent.kernels.arrays import Bools, Ints
from nextevent.kernels.vocabulary import NO_ITEMS
from nextevent.settings import ModelSettings

if TYPE_CHECKING:
    from nextevent.baskets.models.rules.formula import ScoringRule
    from nextevent.core.models.toolkit import Toolkit


class Query(Struct, gc=False):
    """A basket to rank for, after each of its last few items."""

    history: History
    population: PopulationView
    basket: Ints
    """Item numbers, in the order of adding, each once."""
    first_ranked: int
    """Rank for `basket[:n]`, for each n from this up to the whole basket."""
    top: int
    excluded: Ints = NO_ITEMS
    time: int | None = None
    """When the basket was opened, or when the list is for."""
    blocked: Bools | None = None
    """By item, in place of the catalogue's own: see `filters`."""
    subject: str = ""
    basket_id: str = ""
    """These two are for a model that looks its lists up. The second is only given for a cart."""
    ages: Ints = NO_ITEMS
    """On a timeline, for each item of `basket`: how many moments have come since its latest."""
    sex: str = "unknown"
    is_closed: bool = False
    """Whether nothing can follow on the timeline, because the patient has died."""


class Ranking(Struct, gc=False):
    """What came of a query. A *step* is each item of the basket from `first_ranked` on."""

    ranks: list[int]
    """By step: where the item stood in the list before it, from 1, or 0 if it was not listed."""
    repeats: list[bool]
    """By step: whether the subject had bought the item before."""
    items: list[int]
    """The list for the whole basket, best first."""
    risks: Sequence[float] = ()
    """Of each of those items, if the model gives any."""


class Environment(NamedTuple):
    """What a model is built with, apart from its settings."""

    toolkit: "Toolkit"
    terms: PopulationTerms
    learned: Learned


class Model(ABC):
    """Made for one shard, as `ModelClass(settings, environment)`. Use it from one thread."""

    has_k: ClassVar[bool] = False
    """Whether `--k auto` has anything to choose."""
    reads_time: ClassVar[bool] = False
    most_items: ClassVar[int | None] = None
    """In a request's basket, if each costs so much that there must be a limit of its own."""
    statistics: Collection[Statistic] = ()
    """Those that it reads of the population."""
    item_sums: Collection[ItemSum] = ()
    """Those that it reads. Unlike its statistics, they may be incomplete while it serves."""
    learns_into: str | None = None
    """The name of its parameters in `Learned`, if it has any. Models may share them."""
    scoring_rule: "ScoringRule | None" = None
    """Given only by a model that scores an item by its best rule. Margin losses need that."""

    @abstractmethod
    def __init__(self, settings: ModelSettings, environment: Environment) -> None: ...

    @classmethod
    def unusable(cls, settings: ModelSettings) -> Collection[str]:
        """The names of settings that it would ignore, so that nobody is left to think otherwise."""
        return ()

    @abstractmethod
    def rank(self, query: Query, lists: int) -> Ranking:
        """Also appends the last so many lists, with their explanations, to the toolkit's writer."""

    def rank_and_learn(self, query: Query, lists: int) -> Ranking:
        """For a basket that is closing: rank it as `rank` would, then learn from all its steps.

        It is one call so that both can share a pass. Counting the basket is not the model's job.
        """
        return self.rank(query, lists)

    def learn(self, query: Query, outcome: Ints) -> None:
        """For a timeline: these items first occurred in the moment that the query was for."""
        return

    def contributions(self, item: int) -> dict[str, float] | None:
        """What each feature added to an item's score in the last list, if there are features."""
        return None
