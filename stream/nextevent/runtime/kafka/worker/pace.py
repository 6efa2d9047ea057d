"""How much a round takes in, and what is due in it beside its records' own effects.

Each topic in a transaction costs the worker and the broker, so what can wait does.
"""

import time
from typing import NamedTuple

from nextevent.core.population.statistic import SUPPORTS, mask_of
from nextevent.runtime.engine import Engine
from nextevent.runtime.kafka.client.reading import Fetched

_TICK_SECONDS = 0.5
_ROWS_AFTER_SECONDS = 0.15
_IDLE_SECONDS = 0.25
# So many bytes of count updates in one round are a backlog.
_BACKLOG_BYTES = 2**15
_LIST_ITEMS_PER_ROUND = 8192 * 5
# Count updates wait for a tick. That is too long for weights that are learned on a day's trend:
# it goes stale with the events, however fast those come.
_RECORDS_BETWEEN_TREND_UPDATES = 256
_MOST_RECORDS_WITH_TRENDS = 512


class Due(NamedTuple):
    is_tick: bool
    """True twice a second: time for count updates and figures."""
    is_idle: bool
    """No event has come for a while, so top rows may go out as fast as they can.

    A backlog of count updates is no idleness: each row would go out many times.
    """
    sends_updates: bool = False
    """Whether count updates go out, even if it is no tick."""
    sends_rows: bool = False
    """True just after each tick, when its count updates have reached the top rows."""


class _Beat:
    """Comes twice a second, by the time of day, so that all workers keep the same.

    What the others send then reaches a worker in a fetch or two, however many they are.
    """

    def __init__(self, delay: float) -> None:
        self._delay = delay
        self._last = self._count()

    def has_come(self) -> bool:
        """Since the last call."""
        last, self._last = self._last, self._count()
        return last != self._last

    def _count(self) -> int:
        return int((time.time() - self._delay) / _TICK_SECONDS)


class Pace:
    def __init__(self, engine: Engine, updates_topic: str) -> None:
        self._engine = engine
        self._updates_topic = updates_topic
        self._records_since_updates = 0
        self._busy_at = time.monotonic()
        self._ticks = _Beat(0)
        self._row_times = _Beat(_ROWS_AFTER_SECONDS)

    @property
    def is_idle(self) -> bool:
        return time.monotonic() - self._busy_at >= _IDLE_SECONDS

    @property
    def most_records(self) -> int:
        most = max(1, _LIST_ITEMS_PER_ROUND // self._engine.settings.ranking.top)
        return min(most, _MOST_RECORDS_WITH_TRENDS) if self._learns_on_trends else most

    def what_is_due(self, fetched: Fetched) -> Due:
        """Ask once a round."""
        has_events = any(source.topic != self._updates_topic for source in fetched)
        if has_events or _bytes_in(fetched) >= _BACKLOG_BYTES:
            self._busy_at = time.monotonic()
        is_tick = self._ticks.has_come()
        self._records_since_updates += sum(map(len, fetched.values()))
        are_trends_old = self._records_since_updates >= _RECORDS_BETWEEN_TREND_UPDATES
        if sends_updates := is_tick or (are_trends_old and self._learns_on_trends):
            self._records_since_updates = 0
        return Due(is_tick, self.is_idle, sends_updates, self._row_times.has_come())

    @property
    def _learns_on_trends(self) -> bool:
        engine = self._engine
        trends = (each for each in engine.domain.declared.sums if each.half_life)
        return bool(engine.weights_needed and engine.statistics & mask_of(trends) & ~SUPPORTS)


def _bytes_in(fetched: Fetched) -> int:
    return sum(len(record.value or b"") for records in fetched.values() for record in records)
