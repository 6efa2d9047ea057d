"""What outlives `reset`: the marks of removed subjects, the settings, and who created which topic.

`reset` writes them to a topic that it never deletes, and that Kafka empties only after a
`--keep-marks`. A new pipeline under the same prefix, or a restored one, starts from them.
"""

from collections.abc import AsyncIterator

from nextevent.core.subjects.mark import Mark
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.reading import records_in
from nextevent.runtime.kafka.client.sending import Keyed, send_to
from nextevent.runtime.kafka.topics.configs import kept_for
from nextevent.runtime.kafka.topics.creation import create_topics
from nextevent.runtime.kafka.topics.topology import TopicNames
from nextevent.state import codec


async def carry(connection: Connection, keyed: Keyed, lifetime_ms: int | None = None) -> None:
    """If the topic has to be created, it keeps its records for so long, or else for good."""
    topic = TopicNames.of(connection.kafka).carried
    async with connection.admin() as admin:
        if not await admin.partition_counts([topic]):
            await create_topics(admin, connection.kafka.replication, {topic: kept_for(lifetime_ms)})
    await send_to(connection, topic, 0, keyed)


async def carried_marks(connection: Connection) -> AsyncIterator[tuple[bytes, Mark]]:
    """With their keys, oldest first. A later one for the same key replaces the earlier."""
    async for record in records_in(connection, TopicNames.of(connection.kafka).carried):
        if record.key and record.key.startswith(codec.MARKS):
            yield record.key, codec.MARK.decode(record.value)


async def carried_notes(connection: Connection) -> dict[bytes, bytes]:
    """The latest word under each key that is no mark's. These are as in the manifest."""
    records = records_in(connection, TopicNames.of(connection.kafka).carried)
    latest = {r.key: r.value async for r in records if r.key and not r.key.startswith(codec.MARKS)}
    return {key: value for key, value in latest.items() if value}
