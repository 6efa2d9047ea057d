"""A snapshot: all of a pipeline's state at one moment, in stores that nothing else writes.

Backups and exports are both made from one, whichever runtime it came from, by scanning it. So
neither holds more than a subject in memory.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from nextevent.core.accuracy.totals import combined
from nextevent.core.arrival import wall_clock
from nextevent.core.domain import Domain
from nextevent.core.models.learned import baskets_behind
from nextevent.runtime import remembering
from nextevent.state import codec, inbox
from nextevent.state.codec import Codec
from nextevent.state.folder import DATABASE, require_state
from nextevent.state.store import MB, Store, StoreMemory
from nextevent.state.stored_totals import read_totals

POSITIONS_KEY = b"local/inputs"
POSITIONS = Codec(dict[str, int])
"""By TOPIC:PARTITION, the next offset to read.

Embedded state keeps them for its return to Kafka.
"""
MADE_AT_KEY = b"local/made-at"
MADE_AT = Codec(int)
SCRATCH_MEMORY = 64 * MB

# What `replay` and the dashboard have noted. It is of use only to another embedded state.
_EMBEDDED_NOTES = (b"local/file/", b"local/out", b"local/status/")


class Snapshot(NamedTuple):
    shards: list[Store]
    shared: Store
    """Holds what belongs to no shard: settings, the catalogue, positions and what is in flight."""
    made_at: int
    """By our clock. It knows of every erasure until then."""

    @property
    def domain(self) -> Domain:
        unit = self.shared.get(codec.UNIT_KEY)
        return remembering.domain_counted_as(codec.UNIT.decode(unit) if unit else "")

    def subject_count(self) -> int:
        stored = (shard.get(codec.TOTALS_KEY) for shard in self.shards)
        return sum(codec.TOTALS.decode(each).subjects for each in stored if each)

    def records(self) -> Iterator[tuple[bytes, bytes]]:
        """What a backup holds. The marks come before the subjects, which a restore relies on."""
        yield MADE_AT_KEY, MADE_AT.encode(self.made_at)
        for prefix in (
            codec.UNIT_KEY,
            remembering.KEY,
            POSITIONS_KEY,
            codec.LISTINGS,
            codec.CAMPAIGNS,
            *_EMBEDDED_NOTES,
        ):
            yield from self.shared.scan(prefix)
        for prefix in (codec.MARKS, codec.DESCRIPTIONS, codec.CLAIMS, codec.SUBJECTS):
            for shard in self.shards:
                yield from shard.scan(prefix)
        yield from self.shared.scan(inbox.PREFIX)

        totals = {each: read_totals(each.get) for each in self.shards if each.get(codec.TOTALS_KEY)}
        if totals:
            yield codec.TOTALS_KEY, codec.TOTALS.encode(combined(totals.values()))
            newest = max(totals, key=lambda shard: (_learned_from(shard), totals[shard].baskets))
            yield from newest.scan(codec.LEARNED_KEY)
            yield from newest.scan(codec.CLOCK_KEY)


def _learned_from(shard: Store) -> int:
    stored = shard.get(codec.LEARNED_KEY)
    return baskets_behind(codec.LEARNED.decode(stored)) if stored else 0


@contextmanager
def snapshot_of_folder(state: Path) -> Iterator[Snapshot]:
    """It takes no lock, so a server may be using the folder. It holds all that was acknowledged."""
    require_state(state)
    now = wall_clock()
    with closing(Store(state / DATABASE, StoreMemory(SCRATCH_MEMORY), read_only=True)) as store:
        yield Snapshot([store], store, now)
