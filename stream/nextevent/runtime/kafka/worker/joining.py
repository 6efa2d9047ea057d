"""Gets a worker ready to join its pipeline: the settings, the topics and what is counted.

The settings that it was given become the pipeline's, once nothing has refused them. Workers that
are running then take them up too, so no two go on with different ones.
"""

import asyncio
import logging
from contextlib import nullcontext
from typing import NamedTuple

from msgspec.structs import replace

from nextevent.core.population.statistic import numbers_in
from nextevent.errors import BrokerError, SettingsError, StateError
from nextevent.runtime import remembering
from nextevent.runtime.embedded.warm_up import warm_up
from nextevent.runtime.engine import Engine
from nextevent.runtime.kafka.client.connection import Connection
from nextevent.runtime.kafka.exchange.events import schemas_for, topic_decoders
from nextevent.runtime.kafka.tools.snapshot import snapshot_of_pipeline
from nextevent.runtime.kafka.topics import stored_settings
from nextevent.runtime.kafka.topics.catalogue import read_catalogue_topic
from nextevent.runtime.kafka.topics.manifest import POPULATION_KEY, Manifest, Population
from nextevent.runtime.kafka.topics.preparing import prepare
from nextevent.runtime.kafka.topics.topology import Topology
from nextevent.settings import Intent, Settings
from nextevent.settings.options import OPTIONS
from nextevent.settings.stored import (
    HOW_TABLES_ARE_READ,
    OF_PIPELINE,
    StoredSettings,
    changes_between,
    to_store,
)

log = logging.getLogger(__name__)


class Joined(NamedTuple):
    engine: Engine
    topology: Topology
    first_statistics: int
    """Those that the pipeline began with, as a mask."""
    manifest: Manifest
    version: int
    stored: StoredSettings
    changes: list[str]
    """What its settings have changed, in sentences."""


async def join(given: Settings) -> Joined:
    """Bad settings are refused before any topic is created."""
    while not (joined := await _try_to_join(given)):
        pass
    return joined


async def after_a_change(joined: Joined) -> Joined:
    """Waits until another worker has changed the pipeline's settings, and joins with those."""
    defaults = {name: OPTIONS[name].default for name in (*OF_PIPELINE, *HOW_TABLES_ARE_READ)}
    settings = joined.engine.settings
    own = replace(
        settings.changed(**defaults), intent=Intent(own_models=settings.intent.own_models)
    )
    version = joined.version + 1
    while True:
        try:
            await joined.manifest.until_written(stored_settings.version_key(version))
            successor = await join(own)
            break
        except BrokerError:
            await asyncio.sleep(1)
        except SettingsError as error:
            # Such as a model that it was not given. To stop would leave its partitions unserved.
            log.error("cannot take up the pipeline's new settings", extra={"cause": str(error)})
            version += 1
    # The old models serve while the new ones compile.
    await asyncio.to_thread(warm_up, successor.engine.settings)
    return successor._replace(changes=changes_between(joined.stored, successor.stored))


async def _try_to_join(given: Settings) -> Joined | None:
    """None if another worker changed the settings first."""
    manifest = await Manifest.of(Connection(given.kafka, given.security))
    if manifest.is_half_restored:
        raise StateError(
            f"The restore into {given.kafka.prefix!r} has not finished. Wait, or run it again."
        )
    version, stored = await stored_settings.read_stored(manifest)
    settings = stored_settings.with_own_input(remembering.in_force(given, stored, OF_PIPELINE))
    connection = Connection(settings.kafka, settings.security)
    with remembering.explaining(settings):
        engine = Engine(settings, is_watched=True, is_serving=True)
        topic_decoders(settings, schemas_for(settings))
    wanted = Population(numbers_in(engine.statistics), engine.domain.unit)
    _require_unit(manifest, wanted)
    new = to_store(settings, stored or StoredSettings(), OF_PIPELINE)
    changes = changes_between(stored, new) if stored else []
    if stored and remembering.may_lose_history(stored, settings):
        async with snapshot_of_pipeline(connection, lambda: nullcontext(lambda *_: None)) as state:
            changes += remembering.confirm_losses(stored, settings, state.shards if state else ())

    topology, manifest = await prepare(connection, None, settings.outputs.risk_assessments)
    proposals: dict[bytes, object] = {}
    if new != stored or not version:
        listed = await read_catalogue_topic(connection, topology.names.catalogue)
        engine.catalogue.take(listed.ledger())
        with remembering.explaining(settings):
            engine.catalogue_file.check()
        version += 1
        proposals = stored_settings.records_of(new, version)
    # The population comes last: one with no settings before it is of an earlier format.
    await manifest.propose(proposals | {POPULATION_KEY: wanted})
    if stored_settings.latest_in(manifest.records) != (version, new):
        return None
    first = _require_unit(manifest, wanted)
    return Joined(engine, topology, first.mask, manifest, version, new, changes)


def _require_unit(manifest: Manifest, wanted: Population) -> Population:
    """Returns what the pipeline began by counting."""
    held = manifest.population or wanted
    if held.unit != wanted.unit:
        prefix = manifest.connection.kafka.prefix
        raise StateError(
            f"The pipeline {prefix!r} was counted with {held.unit}, not {wanted.unit}. Leave those "
            "out, or `nextevent export` it and publish that under a new --prefix."
        )
    return held
