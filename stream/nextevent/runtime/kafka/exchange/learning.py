"""How workers share what their models learn, so that none has to learn from nothing.

A worker's partitions learn into one `Learned`, just as one shard would. Every few seconds the
worker publishes it, and each other worker moves its own to the weighted mean of the two.
"""

import time
from collections.abc import Collection

from nextevent.core.models.learned import Learned
from nextevent.runtime.kafka.client.sending import Outbox
from nextevent.runtime.kafka.exchange.rows import LEARNED_PREFIX
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.state.codec import LEARNED

_SECONDS_BETWEEN = 2.0


class SharedLearning:
    def __init__(self) -> None:
        self.heard: dict[int, bytes] = {}
        """By the partition that published it: what has not been averaged in yet."""
        self.forget()

    def forget(self) -> None:
        """After a failed commit it may be ahead of the changelog. Build every shard anew."""
        self.learned = Learned()
        self._published_at = time.monotonic()
        self._baskets_told = 0

    def average_in(self, own_partitions: Collection[int]) -> None:
        """What its own partitions once published is no news: their changelogs have later."""
        has_news = self.learned.baskets > self._baskets_told
        for number, stored in self.heard.items():
            if number not in own_partitions:
                self.learned.average_with(LEARNED.decode(stored))
        self.heard.clear()
        # Passing on only what it has heard would set two idle workers echoing each other.
        if not has_news:
            self._baskets_told = self.learned.baskets

    def publish(self, outbox: Outbox, number: int, topology: Topology) -> None:
        """Under the number of one of this worker's partitions, if it is time and there is news."""
        now = time.monotonic()
        has_news = self.learned.baskets > self._baskets_told
        if has_news and now - self._published_at >= _SECONDS_BETWEEN:
            self._published_at = now
            self._baskets_told = self.learned.baskets
            key = LEARNED_PREFIX + number.to_bytes(4)
            value = LEARNED.encode(self.learned.stored_form())
            outbox.add_one(topology.names.rows, number, key, value)
