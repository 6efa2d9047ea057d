"""What time it is in a stream: the median of the times that recent subjects gave.

Any one date may be wrong, so none is believed by itself where it would move a clock: the trends,
the expiry of a cart, or the erasure of idle subjects. The wall clock cannot serve instead, since a
file may be years old, or have its dates shifted into the future.

In the trends a later basket weighs exponentially more, so one wrong date would outweigh every
basket until then. The hour at which a basket counts is kept with it, so that it is subtracted and
recounted just as it was added.
"""

import zlib

from msgspec import Struct

_HOUR = 3_600_000
_WEEK_HOURS = 168
_MOST_HOURS_AHEAD = 24
_STRAY_HOURS = 90 * 24
_FALLEN_BACK_HOURS = 180 * 24
_VOTES = 15
_LEAST_VOTES = 3


class TrendClock(Struct, array_like=True):
    """One shard's. Stored as it stands: add fields at the end only, with defaults."""

    votes: dict[int, int] = {}
    """Each subject has a say in one slot, which it shares: the hour of the slot's latest vote."""
    untimed: float = 0.0
    """The hour that baskets with no time have reached."""

    @property
    def hour(self) -> int | None:
        """None until there are enough subjects to tell a wrong time from a right one."""
        hours = sorted(self.votes.values())
        return hours[(len(hours) - 1) // 2] if len(hours) >= _LEAST_VOTES else None

    @property
    def time(self) -> int | None:
        return None if self.hour is None else self.hour * _HOUR

    @property
    def latest_time(self) -> int | None:
        """The latest that is believed of those which recent subjects gave."""
        return self.believed(max(self.votes.values()) * _HOUR) if self.votes else None

    def vote(self, subject_id: str, time: int, now: int) -> None:
        """Dates in the future have a say only in a stream that has been there from its start."""
        latest = now // _HOUR + _MOST_HOURS_AHEAD
        hour = time // _HOUR
        if hour <= latest or self.hour is None or self.hour > latest:
            self.votes[zlib.crc32(subject_id.encode()) % _VOTES] = hour

    def believed(self, time: int) -> int:
        """This time, but no more than a day ahead of the other subjects'."""
        hour = self.hour
        return time if hour is None else min(time, (hour + _MOST_HOURS_AHEAD) * _HOUR)

    def is_stray(self, time: int) -> bool:
        """Whether it is months ahead of the other subjects'."""
        hour = self.hour
        return hour is not None and time // _HOUR > hour + _STRAY_HOURS

    def trend_hour(self, time: int, latest_hour: int | None) -> int | None:
        """At which a basket of this time counts. `latest_hour` is the one that the trends are at.

        Trends cannot go back. So if a run of wrong dates has carried them far ahead, the stream
        goes on from there. It is shifted by whole fortnights, so that all partitions shift alike.
        """
        if (hour := self.hour) is None:
            return None
        own = min(time // _HOUR, hour + _MOST_HOURS_AHEAD)
        if latest_hour is None or latest_hour - hour < _FALLEN_BACK_HOURS:
            return own
        fortnight = 2 * _WEEK_HOURS
        return own + round((latest_hour - hour) / fortnight) * fortnight

    def untimed_trend_hour(self, subjects: int, latest_hour: int) -> int | None:
        """Where times have never been sent, the clock moves as if each subject shopped weekly."""
        if (time := self.time) is not None:
            return self.trend_hour(time, latest_hour)
        self.untimed = max(self.untimed, latest_hour) + _WEEK_HOURS / max(subjects, _WEEK_HOURS)
        return int(self.untimed)
