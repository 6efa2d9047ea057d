"""How far the feed has come. Up to then, a patient's silence means that nothing happened.

It is the latest time that five patients have reached, so a few wrong dates cannot move it. That
does not depend on the order of the events, nor on how patients are sharded. It never goes back.
"""

import zlib

from msgspec import Struct

from nextevent.core.models.toolkit import Toolkit
from nextevent.settings import milliseconds

_VOTES = 5
_STEPS = 32
"""Counting moves on so many times a horizon. Smaller steps would only visit patients more often."""


class Votes(Struct, array_like=True):
    """The latest times of the patients who are furthest on, by a short hash that names nobody."""

    past: dict[int, int] = {}
    future: dict[int, int] = {}
    """These count only in a feed whose dates are all shifted into the future."""

    @property
    def time(self) -> int | None:
        full = (votes for votes in (self.past, self.future) if len(votes) == _VOTES)
        return min(next(full, {}).values(), default=None)

    def vote(self, subject_id: str, time: int, is_future: bool) -> bool:
        """Returns whether it has changed anything."""
        return _take(self.future if is_future else self.past, zlib.crc32(subject_id.encode()), time)

    def join(self, other: "Votes") -> None:
        for own, theirs in ((self.past, other.past), (self.future, other.future)):
            for patient, time in theirs.items():
                _take(own, patient, time)


def _take(votes: dict[int, int], patient: int, time: int) -> bool:
    if patient in votes or len(votes) == _VOTES:
        rival = patient if patient in votes else min(votes, key=votes.__getitem__)
        if time <= votes[rival]:
            return False
        del votes[rival]
    votes[patient] = time
    return True


class FeedClock:
    """One for the process, of all shards' votes: get it by `Toolkit.shared`."""

    def __init__(self, toolkit: Toolkit) -> None:
        settings = toolkit.settings.subjects
        assert settings.horizon
        self.time: int | None = None
        self.settled: int | None = None
        """Of that time, as `settled_by` gives it."""
        self._votes = Votes()
        self._step = max(1, milliseconds(settings.horizon) // _STEPS)
        self._lag = milliseconds(settings.reporting_lag) if settings.reporting_lag else self._step

    def hear(self, votes: Votes) -> None:
        self._votes.join(votes)
        self.time = self._votes.time
        self.settled = self.settled_by(self._votes)

    def settled_by(self, votes: Votes) -> int | None:
        """The time up to which every event is taken to have been reported."""
        time = votes.time
        return None if time is None else (time - self._lag) // self._step * self._step
