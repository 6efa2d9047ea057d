"""What all the partitions of one worker have in common."""

from collections.abc import Mapping
from typing import NamedTuple

from nextevent.io.feeds import FeedDecoder
from nextevent.runtime.engine import Engine
from nextevent.runtime.kafka.exchange.broadcast import Broadcast
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.runtime.kafka.worker.health import Health
from nextevent.runtime.metrics import Metrics


class WorkerContext(NamedTuple):
    engine: Engine
    topology: Topology
    broadcast: Broadcast
    decoders: Mapping[str, FeedDecoder]
    """By topic of events."""
    health: Health
    metrics: Metrics
    address: str
    """Where other workers can reach this one's API."""
