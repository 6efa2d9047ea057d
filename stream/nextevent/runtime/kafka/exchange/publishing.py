"""Which of a partition's top rows go out to the workers, and when.

Every worker reads every row. So under load the whole pipeline publishes a fixed number a second,
longest waiting first, and what a worker spends on them does not grow with the traffic or with the
other workers. Rows that have lost counts go at once, and when no events come, so does the rest.

A partition also says which statistics are complete in the rows that it has published.
"""

from nextevent.runtime.kafka.client.sending import Outbox
from nextevent.runtime.kafka.exchange import records as exchange
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.runtime.shard import Shard

_ROWS_A_TICK = 500
_LEAST_ROWS_A_PARTITION = 16
_ROWS_WHEN_FREE = 1000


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
        return self._is_announcing or bool(
            population.lowered or (is_due and population.unpublished)
        )

    def publish(self, outbox: Outbox, is_tick: bool, is_idle: bool) -> None:
        shard = self._shard
        population = shard.population
        if self._is_announcing and self._completed_by_page is None:
            self._completed_by_page = population.page
        most = self._allowance if is_tick else 0
        rows = population.take_rows(_ROWS_WHEN_FREE if is_idle or self._is_announcing else most)

        complete = None
        if self._completed_by_page is not None:
            oldest = next(iter(population.unpublished.values()), None)
            if oldest is None or oldest > self._completed_by_page:
                complete = self._announced = shard.recounter.complete
                self._completed_by_page = None
        records = exchange.row_records(rows, population.counts.view, complete, self._number)
        outbox.add(self._topology.names.rows, self._number, records)

    @property
    def _is_announcing(self) -> bool:
        return self._shard.recounter.complete != self._announced
