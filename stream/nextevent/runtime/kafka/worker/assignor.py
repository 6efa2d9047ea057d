"""`placing`, in the form that the consumer group's protocol takes.

Reports and shares travel as the protocol's user data. The inputs' partitions are listed too, but
only so that lag tools can say which worker reads each.
"""

import os
from collections.abc import Callable, Iterable, Mapping

import msgspec
from aiokafka.cluster import ClusterMetadata
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment as Assignment
from aiokafka.coordinator.protocol import ConsumerProtocolMemberMetadata as Subscription

from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.runtime.kafka.worker.share import Report, Share

_PROTOCOL_VERSION = 0


class Assignor:
    """Its methods are those of aiokafka's assignors, and run in the group's thread."""

    name = "nextevent"

    def __init__(self, topology: Topology, report: Callable[[Share], Report]) -> None:
        self.share = Share()
        self._topology = topology
        self._report = report
        # Faust reads these as it is imported. They are meant for the user's own apps.
        names = [name for name in os.environ if name.startswith(("FAUST_", "F_", "DJANGO_"))]
        hidden = {name: os.environ.pop(name) for name in names}
        try:
            from nextevent.runtime.kafka.worker.placing import place
        finally:
            os.environ.update(hidden)
        self._place = place

    def metadata(self, topics: Iterable[str]) -> Subscription:
        report = msgspec.json.encode(self._report(self.share))
        return Subscription(_PROTOCOL_VERSION, list(topics), report)

    def assign(
        self, cluster: ClusterMetadata, members: Mapping[str, Subscription]
    ) -> dict[str, Assignment]:
        reports = {
            name: msgspec.json.decode(each.user_data, type=Report) for name, each in members.items()
        }
        count = self._topology.partitions
        topics = self._topology.names.inputs
        inputs = {topic: sorted(cluster.partitions_for_topic(topic) or ()) for topic in topics}

        def inputs_of(share: Share) -> list[tuple[str, list[int]]]:
            return [
                (topic, [number for number in numbers if number % count in share.owned])
                for topic, numbers in inputs.items()
            ]

        return {
            name: Assignment(_PROTOCOL_VERSION, inputs_of(share), msgspec.json.encode(share))
            for name, share in self._place(reports, count).items()
        }

    def on_assignment(self, assignment: Assignment) -> None:
        self.share = msgspec.json.decode(assignment.user_data, type=Share)
