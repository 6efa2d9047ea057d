"""How `--cache-mb` is divided. Together these bound all state that a process holds in memory.

Beyond it are the interpreter and the kernels, and a few hundred bytes for each distinct item.
"""

from nextevent.core.population.budget import Budget
from nextevent.state.store import MB, StoreMemory


class Memory:
    def __init__(self, cache_mb: int) -> None:
        tenth = cache_mb * MB // 10
        self.store = StoreMemory(2 * tenth)
        """RocksDB's block cache and write buffers."""
        self.subjects = 3 * tenth
        self.update_log = tenth
        self._idle_subjects = 2 * tenth
        self.row_copies = 3 * tenth
        """The most that a worker's copy of the published rows may take, out of `rows`."""
        self.rows = Budget(4 * tenth)
        """The population's rows: whole while they fit, and then only their tops."""

    def bulk_update_log(self, holds_subjects: bool) -> int:
        """In place of `update_log`, while no row is read: it also gets what those would take."""
        lent = max(0, int(self.rows.room)) + (0 if holds_subjects else self._idle_subjects)
        return self.update_log + lent
