"""At which hour a closing basket counts in the trends.

It is the basket's own, unless that is over a day ahead of the median of recent subjects. A later
basket weighs exponentially more, so one wrong date would otherwise outweigh every basket until
then. The hour is kept with the basket, so that it is subtracted and recounted just as it was added.

A basket with no time counts at that median. Where times have never been sent, such baskets move the
clock as if each subject shopped once a week.
"""

import zlib
from statistics import median_low

from msgspec import Struct

_HOUR = 3_600_000
_WEEK_HOURS = 168
_MOST_HOURS_AHEAD = 24
_VOTES = 15
_LEAST_VOTES = 3


class TrendClock(Struct, array_like=True):
    """One shard's. Stored as it stands: add fields at the end only, with defaults."""

    votes: dict[int, int] = {}
    """Each subject has a say in one slot, which it shares: the hour of the slot's latest basket."""
    untimed: float = 0.0
    """The hour that baskets with no time have reached."""

    def hour_for(self, subject_id: str, time: int) -> int | None:
        """None until there are enough subjects to tell a wrong time from a right one."""
        hour = self.votes[_slot_of(subject_id)] = time // _HOUR
        if len(self.votes) < _LEAST_VOTES:
            return None
        return min(hour, median_low(self.votes.values()) + _MOST_HOURS_AHEAD)

    def hour_for_untimed(self, subjects: int, latest_hour: int) -> int:
        """`latest_hour` is the population's, which keeps the clocks of all partitions together."""
        if len(self.votes) >= _LEAST_VOTES:
            return median_low(self.votes.values())
        self.untimed = max(self.untimed, latest_hour) + _WEEK_HOURS / max(subjects, _WEEK_HOURS)
        return int(self.untimed)


def _slot_of(subject_id: str) -> int:
    return zlib.crc32(subject_id.encode()) % _VOTES
