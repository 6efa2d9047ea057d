"""Whether a worker is making progress, for /healthz.

A worker is unhealthy only where a restart might help: it has lost the group, its registry refuses
it, or a partition that it was assigned has stopped moving, across any number of failed commits.
"""

import time
from collections.abc import Iterable


class Health:
    def __init__(self, stall_seconds: float) -> None:
        self._limit = stall_seconds
        self._moved_at: dict[int, float] = {}
        """By assigned partition."""
        self._refusal: str | None = None
        self._refused_since = 0.0

    def note_refusal(self, reason: str | None) -> None:
        """Why the schema registry has just refused a request, or None if it has not."""
        if not self._refusal:
            self._refused_since = time.monotonic()
        self._refusal = reason

    def note_assignment(self, numbers: Iterable[int]) -> None:
        self._moved_at = {n: self._moved_at.get(n, time.monotonic()) for n in numbers}

    def note_progress(self, number: int | None = None) -> None:
        """Of this partition, or else of something that all are waiting for."""
        for each in self._moved_at:
            if number in (each, None):
                self._moved_at[each] = time.monotonic()

    def why_unhealthy(self, group_heard_at: float) -> str | None:
        now = time.monotonic()
        if now - group_heard_at >= self._limit:
            return f"No contact with the group for {now - group_heard_at:.0f} s."
        if self._refusal and now - self._refused_since >= self._limit:
            return f"No schema for {now - self._refused_since:.0f} s. {self._refusal}"
        for number, since in self._moved_at.items():
            if now - since >= self._limit:
                return f"Partition {number} is stuck for {now - since:.0f} s."
        return None
