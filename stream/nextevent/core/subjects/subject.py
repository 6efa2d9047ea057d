"""`Subject`: what is known about one customer, patient or other source of events.

A subject belongs to one shard, and only its own events change it. This class has what every subject
needs, such as the ids by which a repeated event is known. A domain's subclass adds the history, and
says how it is stored, counted in the population, handed over in a merge, and exported.

A subject is stored as a small *head*, and numbered *parts* of some kinds. Each kind notes which of
its parts have changed, so an event rewrites only the head and those.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from nextevent.core.arrival import as_datetime, latest
from nextevent.core.domain import Domain
from nextevent.core.events import Event
from nextevent.core.population.updates import CountUpdate
from nextevent.core.records import SubjectExport
from nextevent.core.subjects.exposure import Exposure
from nextevent.core.subjects.handover import Belongings
from nextevent.core.subjects.mark import Mark
from nextevent.core.subjects.recent_ids import IdsHead, RecentIds
from nextevent.core.subjects.sums import SubjectSums
from nextevent.kernels.vocabulary import Vocabulary

T = TypeVar("T")
Parts: TypeAlias = dict[bytes, tuple[Mapping[int, Any], set[int]]]
"""By the letter of each kind: its parts by number, and the numbers that changed or were deleted."""
_EVENT_IDS = b"e"


class Stored:
    """What a subject is built from. This one holds nothing, and so makes a blank subject."""

    event_ids: IdsHead = 0, ()

    def __init__(
        self, domain: Domain, vocabulary: Vocabulary, ids_kept: int, is_for_recount: bool = False
    ) -> None:
        """One that `is_for_recount` gets no event and no list, so it needs no index for them."""
        self.is_for_recount = is_for_recount
        self.domain = domain
        self.vocabulary = vocabulary
        self.ids_kept = ids_kept

    def own(self, own_type: type[T]) -> T:
        """What `Subject.own` gave when it was stored."""
        return own_type()

    def parts(self, kind: bytes, part_type: type[T]) -> dict[int, T]:
        return {}

    def ids(self, kind: bytes, head: IdsHead) -> RecentIds:
        return RecentIds(self.ids_kept, head, self.parts(kind, list[str]))


class Subject(ABC):
    def __init__(self, subject_id: str, stored: Stored) -> None:
        self.id = subject_id
        self.exists = False
        """False until an event has changed something. Only then is it stored."""
        self.is_visitor = False
        """Whether it exists, but `has_only_looked`. It is not counted among the subjects yet."""
        self.last_time: int | None = None
        """The latest that its events gave."""
        self.last_arrival: int | None = None
        """That of its latest live event that gave no time."""
        self.event_ids = stored.ids(_EVENT_IDS, stored.event_ids)
        self.exposure: Exposure | None = None
        self.sums = SubjectSums()
        self.mark: Mark | None = None
        """What is left of an earlier subject of this id."""
        self.counted: int | None = 0
        """The statistics that it is counted in, as a mask. None for those that counting began with.
        """
        self.patched_from = 0
        """The number of the first patch that is newer than its stored head."""
        self.needs_whole_write = True
        """Set by a change that no patch can express."""

    @property
    def last_heard(self) -> int | None:
        return latest(self.last_time, self.last_arrival)

    @property
    @abstractmethod
    def is_blank(self) -> bool:
        """Whether no event has left anything in it."""

    @property
    def has_only_looked(self) -> bool:
        return False

    def come_to_exist(self) -> bool:
        """An event has left something in it. Returns whether it counts as a subject from now on."""
        is_uncounted = self.is_visitor or not self.exists
        self.exists = True
        self.is_visitor = is_uncounted and self.has_only_looked
        self.needs_whole_write = True
        return is_uncounted and not self.is_visitor

    @property
    @abstractmethod
    def length(self) -> int:
        """Of its history, in whatever `--max-history` counts."""

    @abstractmethod
    def updates_for(self, statistics: int) -> list[CountUpdate]:
        """All that it adds to the statistics of this mask. Erasure subtracts exactly these."""

    def updates_undoing(self, statistics: int, erases: bool) -> list[CountUpdate]:
        """What takes all of `updates_for` back, the last first."""
        return [update.undone(erases) for update in reversed(self.updates_for(statistics))]

    def trim_share(self) -> list[CountUpdate]:
        """Bound the weight of a history that came in one piece. Returns what to subtract.

        Where every count is of subjects, none has more weight than another.
        """
        return []

    def basket_ids(self) -> Iterable[str]:
        """Of all its baskets. A mark keeps their hashes, to know their events when they recur."""
        return ()

    @abstractmethod
    def belongings(self) -> Belongings:
        """All that it takes along when it is merged into another."""

    def past_events(self) -> list[Event]:
        """Its history as backfill, oldest first, for models to train on.

        A domain whose models learn no weights needs none.
        """
        return []

    def own_names(self) -> dict[str, str]:
        """By item: the names that its own events gave, which others may not be allowed to see."""
        return {}

    def export(self) -> SubjectExport:
        """Everything that is stored about it, in a form for people."""
        exported = SubjectExport(
            self.id, as_datetime(self.last_time), [], [], list(self.event_ids), []
        )
        exported.lists_shown = list(self.exposure.lists) if self.exposure else []
        return exported

    def footprint(self) -> int:
        """Roughly the bytes that it takes in memory. Errs on the high side."""
        size = 4_000 + self.event_ids.footprint() + 150 * self.sums.size
        if self.exposure:
            size += 400 + sum(150 + 40 * len(seen or ()) for seen in self.exposure.lists.values())
        if mark := self.mark:
            size += 300 + len(mark.event_ids) + len(mark.closed_baskets) + len(mark.erased_baskets)
            size += sum(200 + len(merge.baskets) for merge in mark.merges)
        return size

    def own(self) -> object:
        """A struct of the domain's own fields for the head. It is stored by their names."""
        return {}

    def parts(self) -> Parts:
        return {_EVENT_IDS: (self.event_ids.chunks, self.event_ids.changed)}

    def note_written(self) -> None:
        """The head and the changed parts have been stored."""
        self.needs_whole_write = False

    def take_patch(self) -> object | None:
        """A short record of all that has changed since the last write or patch, if one can say it.

        It is stored as an array that starts with the subject's id: see `state.patches`.
        """
        return None

    def apply_patch(self, patch: list[Any]) -> None:
        raise NotImplementedError
