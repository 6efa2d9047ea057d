"""Events as Kafka records: how `publish` and the API write them, and how any is read again.

We key an event by its subject and send it where Java's producer would, so each subject's events
keep their order. Other producers may write any format that `io.feeds` knows.
"""

from collections.abc import Iterator

import msgspec

from nextevent.core.arrival import possible
from nextevent.core.events import Batch, Decoded, Event, Skipped
from nextevent.core.records import Rejected
from nextevent.core.subjects.placing import home_partition
from nextevent.errors import SettingsError
from nextevent.io.feeds import FeedDecoder
from nextevent.io.feeds.serialised import Schemas
from nextevent.io.feeds.serialised.framing import SchemaId, framed
from nextevent.runtime.kafka.client.batches import Record, UnreadBatch
from nextevent.runtime.kafka.client.sending import Outbox
from nextevent.runtime.kafka.commits.checkpoint import Stamp
from nextevent.runtime.kafka.topics.topology import TopicNames, Topology
from nextevent.settings import RegistrySettings, Settings
from nextevent.settings.loading import refuse_if_set
from nextevent.settings.mappings import did_you_mean

FROM_A_FILE = "nextevent-file", b"1"
"""The header of an event that is not live: see `core.arrival`."""


def write_events(outbox: Outbox, batch: Batch, topology: Topology, is_live: bool) -> None:
    """A batch `is_live` if it was posted. Otherwise it is from a file, and its records say so.

    A posted record that was refused is forwarded whole, to be rejected and counted by a worker. A
    feed's record is never forwarded, since its sound parts have been sent already.
    """
    names = topology.names
    topic = names.events[0]
    partitions = topology.partitions_of[topic]
    headers = [] if is_live else [FROM_A_FILE]
    for index, event in enumerate(batch.events):
        if isinstance(event, Event):
            home = home_partition(event.subject, partitions)
            outbox.add_one(topic, home, event.subject.encode(), event.as_json(), headers)
        elif isinstance(event, Skipped):
            continue
        elif is_live and event.is_native:
            outbox.add_one(names.forwarded, 0, None, batch.original(index).data)
        else:
            rejected = Rejected.of(event, batch.original(index))
            outbox.add_one(
                names.rejected, 0, rejected.origin.encode(), msgspec.json.encode(rejected)
            )


def schemas_for(settings: Settings) -> Schemas | None:
    """None without --schema-registry. Raises SettingsError."""
    if settings.registry.schema_registry:
        return Schemas(settings.registry, settings.records)
    names = RegistrySettings.__struct_fields__
    refuse_if_set(names, settings.by_name(), "without --schema-registry")
    return None


def topic_decoders(settings: Settings, schemas: Schemas | None) -> dict[str, FeedDecoder]:
    """By topic. Raises SettingsError if a mapping names one that is not read."""
    names = TopicNames.of(settings.kafka)
    for number, mapping in enumerate(settings.records.mapping, 1):
        for topic in mapping.given("topics"):
            if topic not in names.events:
                raise SettingsError(
                    f"Mapping {number} is for the topic {topic}, which is not read."
                    f"{did_you_mean(topic, names.events)} Correct it, or add it to --events-topic."
                )
    decoders = {topic: FeedDecoder(settings.inputs, topic, schemas) for topic in names.events}
    # What is forwarded has been mapped already, or has been refused by the API.
    return decoders | {names.forwarded: FeedDecoder(settings.changed(mapping=()).inputs)}


def schema_ids_in(record: Record, decoder: FeedDecoder) -> Iterator[SchemaId]:
    """Those that decoding it will need."""
    if record.value is None:
        return
    if value := framed(record.value, record.headers):
        yield value.schema_id
    has_wanted_key = record.key and decoder.mappings.needs_key
    if has_wanted_key and (key := framed(record.key or b"", record.headers, "key")):
        yield key.schema_id


def arrival_of(record: Record, now: int) -> int:
    """When it was first written. That is its producer's word, and may be missing or far ahead."""
    stamp = Stamp.of(record) if record.headers else None
    written = stamp.arrival if stamp else record.timestamp
    return possible(written, now) if written and written > 0 else now


def decode(record: Record, decoder: FeedDecoder) -> Event | list[Decoded]:
    """A bare event if the record is one in our own format."""
    if isinstance(record, UnreadBatch):
        return [record.refusal]
    return decoder.decode(record.value, record.headers, record)
