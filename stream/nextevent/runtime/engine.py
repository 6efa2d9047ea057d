"""What all shards of a process share."""

import logging
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from nextevent.classify.decision_list import DecisionList, load
from nextevent.errors import InputError
from nextevent.formats.catalogue import read_catalogue, read_roll_up
from nextevent.pipeline.blending import Blends
from nextevent.pipeline.contest import Contest
from nextevent.pipeline.history import History
from nextevent.pipeline.judge import Judge
from nextevent.pipeline.subject import Subject
from nextevent.rules.population import Population
from nextevent.rules.ranker import Ranker
from nextevent.settings import Settings
from nextevent.state.store import MB, StoreMemory

log = logging.getLogger(__name__)
_STORE_SHARE = 0.25


class Engine:
    """The ranker with its catalogue, a copy of the population, and the division of `cache_mb`."""

    def __init__(self, settings: Settings, is_watched: bool = False) -> None:
        self.settings = settings
        self.is_watched = is_watched
        """Whether to count what only the dashboard shows."""
        self.ranker = Ranker(settings)
        self.population = Population(self.ranker.vocabulary)
        self._judge = Judge(settings, self.ranker, self.population, Contest(), Blends({}))
        self.store_memory = StoreMemory(int(settings.limits.cache_mb * MB * _STORE_SHARE))
        self.subject_memory = int(settings.limits.cache_mb * MB * (1 - _STORE_SHARE))
        self._catalogue_stamp: tuple[int, int] | None = None
        self.classifier = (
            _basket_model(Path(settings.items.classifier)) if settings.items.classifier else None
        )
        self._groups = (
            read_roll_up(Path(settings.subjects.roll_up), settings.inputs)
            if settings.subjects.roll_up
            else {}
        )
        if settings.items.catalogue:
            self._read_catalogue(Path(settings.items.catalogue))

    def answer_without_history(
        self,
        subject_id: str,
        items: Iterable[str],
        top: int | None,
        exclude: Iterable[str],
        contributions: bool = False,
    ) -> bytes:
        """As `Shard.answer`, from the copy of the population alone."""
        stranger = Subject(subject_id, History({}, self.ranker.vocabulary), 1)
        return self._judge.answer(
            stranger, map(self.named, items), top, map(self.named, exclude), contributions
        )

    def named(self, code: str) -> str:
        """The group that a code rolls up to, if it has one. A code such as E11* is a prefix."""
        if not self._groups:
            return code
        prefixes = (f"{code[:length]}*" for length in range(len(code), -1, -1))
        return next(filter(None, map(self._groups.get, chain([code], prefixes))), code)

    def follow_catalogue_file(self) -> None:
        """Read it again if it has changed. A bad file leaves the last good one in force."""
        path = Path(self.settings.items.catalogue or "")
        if self.settings.items.catalogue and _stamp(path) != self._catalogue_stamp:
            try:
                self._read_catalogue(path)
            except InputError:
                log.warning("the changed catalogue cannot be read; keeping the last one")

    def _read_catalogue(self, path: Path) -> None:
        self._catalogue_stamp = _stamp(path)
        self.ranker.catalogue.set_file(read_catalogue(path, self.settings.inputs))


def _basket_model(path: Path) -> DecisionList:
    if (model := load(path)).features is not None:
        raise InputError(
            f"{path} classifies rows of a table. Fit --classifier on labelled baskets."
        )
    return model


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
