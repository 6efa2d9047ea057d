"""`Domain`: all that is particular to one kind of subject, such as shoppers or patients.

Nothing outside a domain asks which one is running. The readers, the runtimes, the server and the
commands call what is declared here, so a new kind of subject is a subclass and a line in the
registry. The defaults suit the simplest kind.

`--help` and the readers need a domain too, and must not wait for numba. So a domain gives most
of its classes by name, and each is imported when it is first needed.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from nextevent.core.events import Event
from nextevent.core.population.statistic import Declared, Statistic
from nextevent.core.presentation import Guide, Words
from nextevent.core.questions import Question
from nextevent.core.records import Recommendation
from nextevent.core.side_table import SideTable
from nextevent.core.subjects.handover import Belongings, typed
from nextevent.errors import InputError, SettingsError
from nextevent.settings import SubjectSettings
from nextevent.settings.registry import domain_of, is_own

if TYPE_CHECKING:
    from nextevent.core.models.model import Model
    from nextevent.core.models.toolkit import Toolkit
    from nextevent.core.pipeline.handler import EventHandler, HandlerParts
    from nextevent.core.subjects.subject import Stored, Subject
    from nextevent.io.sources import Sources
    from nextevent.state.store import Store

__all__ = ["CatalogueTerms", "Domain", "PopulationTerms", "domain_of"]

T = TypeVar("T")
_class_named = cache(resolve_name)


class PopulationTerms(NamedTuple):
    """What the population's rules are made of, and when they count."""

    undirected: Statistic
    directed: Statistic
    least_count: int = 1
    """A count below this is as if it were 0."""
    counts_subjects: bool = False
    """Whether counts are of subjects, not baskets. Explanations then give a base rate."""
    has_horizon: bool = False
    """Whether a rule says what follows within a time."""

    def statistic(self, is_directed: bool) -> Statistic:
        return self.directed if is_directed else self.undirected


class CatalogueTerms(NamedTuple):
    """What the catalogue means."""

    is_assortment: bool = True
    """Whether it is what is on offer, so that an item that leaves it is no longer listed.

    If not, it only names and groups items, which are predicted with it or without.
    """
    own_categories: Collection[str] = ()
    """Those that events bring by themselves, so that no catalogue need name them."""
    only_left: Collection[str] = ()
    """The categories that are not predicted unless `--predict` names them."""
    is_free_text: Callable[[str | None], bool] = lambda category: False
    """Whether the items of a category are subjects' own words, which nobody else may see."""
    parts_of: Callable[[str], Collection[str]] = lambda item: ()
    """The other names that an item gives away, as a result does its test. For `--sensitive`."""


class Domain:
    """Made once for each value of the settings: see `domain_of`. It holds no state."""

    event: ClassVar[type[Event]] = Event
    question: ClassVar[type[Question]] = Question
    """A request for a list, as JSON."""
    entry: ClassVar[type[Recommendation]] = Recommendation
    """An entry of its lists."""
    subject_class: ClassVar[str]
    belongings_class: ClassVar[str]
    handler_class: ClassVar[str]
    """Its `Subject`, its `Belongings` and its `EventHandler`, each as package.module:Name."""
    sources_class: ClassVar[str] = "nextevent.io.sources:Sources"
    site_class: ClassVar[str] = "nextevent.web.routes:Site"
    """What it adds to the HTTP server and the dashboard."""
    risks_class: ClassVar[str | None] = None
    """Made from a shard, it answers questions about the risk of one outcome."""
    models: ClassVar[Mapping[str, str]]
    """By the name that `--model` gives each: its class, as package.module:Name."""
    own_model: ClassVar[str | None] = None
    """Likewise, the class that makes a `Model` of a user's own, if there can be one."""
    placements: ClassVar[Mapping[str, str]] = {}
    """Likewise, the lists that can be asked for besides the next item."""
    simple_lists: ClassVar[Mapping[str, str]] = {}
    """Likewise, what could be listed with no model. With none, a report goes by the baseline."""
    refinements: ClassVar[Mapping[str, str]] = {}
    """If it builds on another domain: by the name of a class there, its own subclass of that."""
    unusable: Mapping[str, str] = {}
    """The settings that mean nothing here. Each has the end of "It has no meaning ..."."""
    words: ClassVar[Words] = Words()
    guide: ClassVar[Guide] = Guide()
    """How the commands and the report speak of it, and what they do for it."""
    catalogue: ClassVar[CatalogueTerms] = CatalogueTerms()

    unit: str
    """The flags that decide what a count means. State is stored with them, and needs the same."""
    terms: PopulationTerms
    statistics: Collection[Statistic] = ()
    """Those that are counted whatever the models read."""
    declared: ClassVar[Declared]
    """Every statistic and item sum that may be counted, for the domain or for any of its models."""

    def __init__(self, settings: SubjectSettings) -> None:
        self.settings = settings

    @property
    def usual_model(self) -> str:
        """The one that serves if no setting says otherwise: the first of `models`."""
        return next(iter(self.models))

    def model_class(self, name: str) -> type[Model[Any]]:
        """Raises SettingsError for a model that does not suit these subjects."""
        path = self.own_model if is_own(name) else self.models.get(name)
        if path is None:
            raise SettingsError(
                f"--model {name} has no meaning with {self.unit}. "
                f"Use one of {', '.join(self.models)}."
            )
        found: type[Model[Any]] = resolve_name(path)
        return found

    def refined(self, base: type[T]) -> type[T]:
        """The class to use in place of this one: see `refinements`."""
        path = self.refinements.get(base.__name__)
        return _class_named(path) if path else base

    def subject(self, subject_id: str, stored: Stored) -> Subject:
        found: Subject = _class_named(self.subject_class)(subject_id, stored)
        return found

    def belongings_in(self, piece: Any) -> Belongings:
        """One of the pieces of a handover."""
        found: Belongings = typed(piece, _class_named(self.belongings_class))
        return found

    def side_table(self, toolkit: Toolkit, store: Store | None, shard: int) -> SideTable:
        """That of one shard. With no store, it is for answering subjects that no shard holds."""
        return SideTable()

    def take_published(self, toolkit: Toolkit, records: Mapping[bytes, bytes | None]) -> None:
        """What the side tables of all shards have published. None deletes."""
        return

    def risks(self, shard: object) -> Any:
        """Raises InputError where there are none."""
        if self.risks_class is None:
            raise InputError(
                f"{self.unit} has no risks. They need --profile clinical and a --horizon."
            )
        return _class_named(self.risks_class)(shard)

    def validation(self, shard: object) -> Any:
        """For the report: how the risks would have done on the shard's later subjects, or None."""
        return None

    def sources(self) -> Sources:
        """How feeds and files become its events. Each call makes a new one."""
        found: Sources = resolve_name(self.sources_class)(self.event)
        return found

    def handler(self, parts: HandlerParts) -> EventHandler[Any, Any]:
        """What events do to the subjects of one shard."""
        found: EventHandler[Any, Any] = _class_named(self.handler_class)(parts)
        return found
