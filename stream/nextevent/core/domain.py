"""`Domain`: all that is particular to one kind of subject, such as shoppers or patients.

Nothing outside a domain asks which one is running. The readers, the runtimes, the server and the
commands call what is declared here, so a new kind of subject is a subclass and a line in the
registry. The defaults suit the simplest kind.

`--help` and the readers need a domain too, and must not wait for numba. So a domain's module
imports little, and its methods import what they build.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from msgspec.structs import replace

from nextevent.core.events import Event
from nextevent.core.models.registry import domain_of
from nextevent.core.population.statistic import Declared, Statistic
from nextevent.core.presentation import Guide, Words
from nextevent.errors import SettingsError
from nextevent.settings import SubjectSettings

if TYPE_CHECKING:
    from nextevent.core.models.model import Model
    from nextevent.core.pipeline.handler import EventHandler, HandlerParts
    from nextevent.core.population.updates import CountUpdate
    from nextevent.core.subjects.merging import Handover
    from nextevent.core.subjects.subject import Subject
    from nextevent.io.sources import Sources

__all__ = ["Domain", "PopulationTerms", "domain_of"]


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


class Domain(ABC):
    """Made once for each value of the settings: see `domain_of`. It holds no state."""

    event: ClassVar[type[Event]] = Event
    sources_class: ClassVar[str] = "nextevent.io.sources:Sources"
    site_class: ClassVar[str] = "nextevent.web.routes:Site"
    """What it adds to the HTTP server and the dashboard."""
    models: ClassVar[Mapping[str, str]]
    """By the name that `--model` gives each: its class, as package.module:Name."""
    placements: ClassVar[Mapping[str, str]] = {}
    """Likewise, the lists that can be asked for besides the next item."""
    unusable: ClassVar[Mapping[str, str]] = {}
    """The settings that mean nothing here. Each has the end of "It has no meaning ..."."""
    words: ClassVar[Words] = Words()
    guide: ClassVar[Guide] = Guide()
    """How the commands and the report speak of it, and what they do for it."""
    only_left: ClassVar[Collection[str]] = ()
    """The categories that are not predicted unless `--predict` names them."""

    unit: str
    """The flags that decide what a count means. State is stored with them, and needs the same."""
    terms: PopulationTerms
    statistics: Collection[Statistic] = ()
    """Those that are counted whatever the models read."""
    declared: ClassVar[Declared]
    """Every statistic and item sum that may be counted, for the domain or for any of its models."""

    def __init__(self, settings: SubjectSettings) -> None:
        self.settings = settings

    def model_class(self, name: str) -> type[Model]:
        """Raises SettingsError for a model that does not suit these subjects."""
        if name not in self.models:
            raise SettingsError(
                f"--model {name} has no meaning with {self.unit}. "
                f"Use one of {', '.join(self.models)}."
            )
        found: type[Model] = resolve_name(self.models[name])
        return found

    @abstractmethod
    def count_updates(self, subject: Subject) -> Iterator[CountUpdate]:
        """All that the subject adds to the population."""

    def updates_for(self, subject: Subject, statistics: int) -> list[CountUpdate]:
        return [replace(each, statistics=statistics) for each in self.count_updates(subject)]

    def trim_share(self, subject: Subject) -> list[CountUpdate]:
        return []

    def left_counted(self, handover: Handover) -> list[CountUpdate]:
        return []

    def sources(self) -> Sources:
        """How feeds and files become its events. Each call makes a new one."""
        found: Sources = resolve_name(self.sources_class)(self.event)
        return found

    @abstractmethod
    def handler(self, parts: HandlerParts) -> EventHandler:
        """What events do to the subjects of one shard."""
