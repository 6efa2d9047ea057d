"""The rows topic: what each partition publishes of the population, and when.

The topic is compacted, and every worker reads it whole: see `broadcast`. So under load the whole
pipeline publishes a fixed number of top rows a second, most outdated first, and what a worker
spends on them does not grow with the traffic or with the other workers. Rows that have lost counts
go at once, and when no events come, so does the rest.

These keys and encodings are stored in Kafka, so they must stay readable.
"""

from nextevent.core.population.item_sums import SumTotals
from nextevent.core.population.view import PublishedRow
from nextevent.runtime.kafka.client.sending import Outbox
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.runtime.shard import Shard
from nextevent.state.codec import Codec, Writes, row_key

# A top row's key is its `row_key`. These start the others, and a partition's number follows.
BASKETS_PREFIX = b"m"
SUM_TOTALS_PREFIX = b"t"
COMPLETE_PREFIX = b"c"
"""Which statistics are complete in the rows that the partition has published."""
LEARNED_PREFIX = b"w"
SIDE_TABLE_PREFIX = b"n"
"""A key of the domain's side table follows this one."""

ROW = Codec(PublishedRow)
NUMBER = Codec(int)
SUM_TOTALS = Codec(SumTotals)

_ROWS_A_TICK = 500
_LEAST_ROWS_A_PARTITION = 16
_ROWS_WHEN_FREE = 1000
# The rest go by their wait, so that every row gets a turn.
_URGENT_SHARE = 0.75


class RowPublisher:
    def __init__(self, shard: Shard, number: int, topology: Topology) -> None:
        self._shard = shard
        self._number = number
        self._topology = topology
        self._allowance = max(_LEAST_ROWS_A_PARTITION, _ROWS_A_TICK // topology.partitions)
        self._announced = shard.recounter.progress.first
        self._completed_by_page: int | None = None
        """Rows that changed after this page need not be out before the announcement."""

    def has_work(self, is_due: bool) -> bool:
        population = self._shard.population
        is_due = is_due and not self._shard.counts_in_bulk
        return self._is_announcing or bool(
            population.lowered or (is_due and population.unpublished)
        )

    def publish(self, outbox: Outbox, is_due: bool, is_idle: bool) -> None:
        shard = self._shard
        population = shard.population
        if self._is_announcing and self._completed_by_page is None:
            self._completed_by_page = population.page
        if is_idle or self._is_announcing:
            rows = population.take_rows(_ROWS_WHEN_FREE)
        else:
            rows = population.take_rows(self._allowance if is_due else 0, _URGENT_SHARE)

        # A row that is now empty gets a tombstone.
        records = {row_key(row.item): None if row.is_empty else ROW.encode(row) for row in rows}
        own = self._number.to_bytes(4)
        view = population.counts.view
        if rows:
            records[BASKETS_PREFIX + own] = NUMBER.encode(view.baskets)
        if rows and view.item_sums.is_in_use:
            records[SUM_TOTALS_PREFIX + own] = SUM_TOTALS.encode(view.item_sums.totals)
        if self._completed_by_page is not None:
            oldest = next(iter(population.unpublished.values()), None)
            if oldest is None or oldest > self._completed_by_page:
                self._announced = shard.recounter.complete
                self._completed_by_page = None
                records[COMPLETE_PREFIX + own] = NUMBER.encode(self._announced)
        outbox.add(self._topology.names.rows, self._number, records.items())

    @property
    def _is_announcing(self) -> bool:
        return self._shard.recounter.complete != self._announced


def write_side_table(outbox: Outbox, changes: Writes, topology: Topology) -> None:
    """All go in one partition, so that every worker ends up with the same last word."""
    records = ((SIDE_TABLE_PREFIX + key, value) for key, value in changes.items())
    outbox.add(topology.names.rows, 0, records)
