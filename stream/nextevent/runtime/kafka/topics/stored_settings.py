"""The settings of a pipeline, on which all its workers agree.

Each change is a numbered version in the manifest. The first record under a key counts there, so of
two workers that make the same version, one wins, and the other starts again from that. A version
names its content, which may hold whole files, and so stands in pieces before it.
"""

import zlib
from collections.abc import Mapping
from hashlib import blake2b
from itertools import count

import msgspec
from msgspec.structs import replace

from nextevent.errors import StateError
from nextevent.runtime import remembering
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.topics.carried import carried_notes
from nextevent.runtime.kafka.topics.manifest import Manifest
from nextevent.runtime.kafka.topics.topology import TopicNames
from nextevent.settings import Settings
from nextevent.settings.stored import (
    OF_PIPELINE,
    TOPICS,
    StoredSettings,
    with_stored,
)
from nextevent.state.migrations import settings_of_unit

# As JSON, a piece is a third longer, and must fit the 1 MB that any topic takes.
_PIECE_BYTES = 2**19


def version_key(version: int) -> bytes:
    return b"settings %d" % version


def records_of(stored: StoredSettings, version: int) -> dict[bytes, object]:
    """To be written in this order."""
    content = zlib.compress(remembering.STORED.encode(stored))
    name = blake2b(content, digest_size=12).hexdigest()
    pieces = {
        f"settings-piece {name} {start}": content[start : start + _PIECE_BYTES]
        for start in range(0, len(content), _PIECE_BYTES)
    }
    records: dict[bytes, object] = {key.encode(): piece for key, piece in pieces.items()}
    return records | {version_key(version): list(pieces)}


def latest_in(records: Mapping[bytes, bytes]) -> tuple[int, StoredSettings | None]:
    """With its version, which is 0 if there is none."""
    version = next(number for number in count() if version_key(number + 1) not in records)
    if not version:
        return 0, None
    try:
        keys = msgspec.json.decode(records[version_key(version)], type=list[str])
        pieces = (msgspec.json.decode(records[key.encode()], type=bytes) for key in keys)
        return version, remembering.STORED.decode(zlib.decompress(b"".join(pieces)))
    except (KeyError, msgspec.DecodeError, zlib.error):
        raise StateError(
            "The pipeline's stored settings are damaged. Restore a backup under another --prefix."
        ) from None


async def read_stored(manifest: Manifest) -> tuple[int, StoredSettings | None]:
    """The pipeline's, or else those that `reset` carried over. None if it has never had any."""
    version, stored = latest_in(manifest.records)
    if stored:
        return version, stored
    if manifest.population:
        return 0, settings_of_unit(manifest.population.unit)
    return 0, latest_in(await carried_notes(manifest.connection))[1]


async def stored_in_pipeline(connection: Connection) -> StoredSettings | None:
    return (await read_stored(await Manifest.of(connection)))[1]


async def with_pipeline_settings(given: Settings) -> Settings:
    """For a command that uses a pipeline, and changes none of its settings."""
    stored = await stored_in_pipeline(Connection(given.kafka, given.security))
    # These two are about the workers' own input and output.
    names = set(OF_PIPELINE) - {"format", "risk_assessments"}
    return with_own_input(remembering.in_force(given, stored, names))


def with_own_input(settings: Settings) -> Settings:
    """`publish` and the API write native events to the first input topic.

    If that has a company's own records, its other readers would choke on those. So ours goes first.
    """
    topics = settings.kafka.events_topic
    mappings = settings.records.mapping
    if not topics:
        return settings
    is_mapped = any(topics[0] in (each.given("topics") or topics) for each in mappings)
    if not is_mapped and (mappings or not settings.registry.schema_registry):
        return settings
    (ours,) = TopicNames.default(settings.kafka.prefix).events
    inputs = tuple(dict.fromkeys((ours, *topics)))
    return replace(settings, kafka=replace(settings.kafka, events_topic=inputs))


async def connection_to_pipeline(given: Settings) -> Connection:
    """With the names that the pipeline has for its topics."""
    stored = await stored_in_pipeline(Connection(given.kafka, given.security))
    kafka = with_stored(given, stored or StoredSettings(), TOPICS).kafka
    return Connection(kafka, given.security)
