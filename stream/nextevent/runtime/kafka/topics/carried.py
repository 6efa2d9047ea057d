"""What outlives `reset`: the marks of removed subjects, the settings, and who created which topic.

`reset` writes them to a topic that it never deletes, and that Kafka empties only after a
`--keep-marks`. A new pipeline under the same prefix, or a restored one, starts from them.
"""

from collections.abc import AsyncIterator

from nextevent.core.subjects.mark import Mark
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.client.tail import read_if_present
from nextevent.runtime.kafka.topics.topology import TopicNames
from nextevent.state import codec


async def carried_marks(
    connection: Connection, names: TopicNames
) -> AsyncIterator[tuple[bytes, Mark]]:
    """With their keys, oldest first. A later one for the same key replaces the earlier."""
    async for record in read_if_present(connection, names.carried):
        if record.key and record.key.startswith(codec.MARKS):
            yield record.key, codec.MARK.decode(record.value)
