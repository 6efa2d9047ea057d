"""Gets a pipeline's topics ready: checks those that exist, and creates those that are missing.

What exists is checked before anything is created, so that a refusal leaves nothing behind.
"""

from collections import defaultdict
from collections.abc import Mapping

from nextevent.errors import BrokerError
from nextevent.runtime.kafka.client.admin import Admin, Config
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.topics.configs import DAY_MS, Fault, faults_of, plan_for, warn
from nextevent.runtime.kafka.topics.creation import create_topics
from nextevent.runtime.kafka.topics.manifest import LAYOUT_KEY, Layout, Manifest, created_records
from nextevent.runtime.kafka.topics.topology import TopicNames, Topology
from nextevent.state.codec import FORMAT

_DEFAULT_PARTITIONS = 4


async def prepare(
    connection: Connection,
    notes: Mapping[bytes, object] | None = None,
    with_assessments: bool = False,
) -> tuple[Topology, Manifest]:
    """`notes` go into the manifest.

    Raises BrokerError if the broker refuses or a topic is unfit, and StateError if the state is of
    a newer format.
    """
    names = TopicNames.of(connection.kafka)
    wanted = {*names.all, names.assessments} if with_assessments else set(names.all)
    created: set[str] = set()
    async with connection.admin() as admin:
        counts = await admin.partition_counts(wanted)
        known = [counts[t] for t in (*names.co_partitioned, *names.events) if t in counts]
        partitions = connection.kafka.partitions or next(iter(known), _DEFAULT_PARTITIONS)
        configs = await _checked_configs(admin, names, counts, partitions)
        if missing := wanted - counts.keys():
            plans = {topic: plan_for(names.role_of(topic), partitions) for topic in missing}
            created = await create_topics(admin, connection.kafka.replication, plans)
            # Another worker may have been first, or the broker may have had its own way.
            new_counts = await admin.partition_counts(missing)
            configs |= await _checked_configs(admin, names, new_counts, partitions)
            counts |= new_counts
    manifest = await Manifest.of(connection)
    layout = Layout(FORMAT, partitions)
    await manifest.propose({LAYOUT_KEY: layout, **(notes or {}), **created_records(created)})
    _require_count(names.changelog, partitions, (manifest.layout or layout).partitions)
    retention = int(configs.get(names.changelog, {}).get("delete.retention.ms", DAY_MS))
    return Topology(connection, names, partitions, counts, retention), manifest


async def _checked_configs(
    admin: Admin, names: TopicNames, counts: Mapping[str, int], partitions: int
) -> dict[str, Config]:
    """Raises BrokerError, with every fatal fault at once. Warns of the others."""
    for topic in names.co_partitioned:
        _require_count(topic, counts.get(topic, partitions), partitions)
    configs = await admin.topic_configs(counts)
    topics_with: dict[Fault, list[str]] = defaultdict(list)
    for topic, count in sorted(counts.items()):
        for fault in faults_of(names.role_of(topic), count, configs.get(topic, {})):
            topics_with[fault].append(topic)
    fatal = []
    for fault, topics in topics_with.items():
        message = f"{', '.join(topics)} {'each ' * (len(topics) > 1)}has {fault.text}"
        if fault.is_fatal:
            fatal.append(message)
        else:
            warn(message)
    if fatal:
        raise BrokerError(" ".join(fatal))
    return configs


def _require_count(topic: str, has: int, wanted: int) -> None:
    if has != wanted:
        raise BrokerError(
            f"{topic} has {has} partitions where {wanted} are expected, and another count would "
            "scatter subjects from their state. Keep the count, or change it with "
            "`nextevent backup` and `nextevent restore --partitions`."
        )
