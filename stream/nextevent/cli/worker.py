"""`nextevent worker`: one Kafka worker, and the HTTP API in front of it.

The state folder and the port are claimed first, so a mistake in either creates no topic.
"""

import logging
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from nextevent.cli.logs import run_service, start_logging
from nextevent.cli.options import MODEL_GROUPS, with_settings
from nextevent.settings import (
    KafkaSettings,
    Limits,
    LogSettings,
    OutputSettings,
    RecordSettings,
    RegistrySettings,
    SecuritySettings,
    ServerSettings,
    Settings,
    SubjectSettings,
    WorkerSettings,
)

log = logging.getLogger(__name__)


@with_settings(
    *MODEL_GROUPS,
    SubjectSettings,
    RecordSettings,
    RegistrySettings,
    Limits,
    OutputSettings,
    KafkaSettings,
    SecuritySettings,
    WorkerSettings,
    LogSettings,
    ServerSettings,
    also=("max_unzipped_mb",),
)
def worker(
    settings: Settings,
    state: Annotated[
        Path, typer.Option(envvar="NEXTEVENT_STATE", help="This worker's own folder for RocksDB.")
    ],
) -> None:
    """Process events from Kafka, exactly once. Start more workers to share the partitions."""
    run_service(lambda: _work(settings, state), settings.logs)


async def _work(settings: Settings, state: Path) -> None:
    from nextevent.population.statistics import numbers_in
    from nextevent.runtime.engine import Engine
    from nextevent.runtime.kafka.connection import Connection
    from nextevent.runtime.kafka.gateway import Gateway
    from nextevent.runtime.kafka.manifest import Population, agree_on_population
    from nextevent.runtime.kafka.topics import prepare
    from nextevent.runtime.kafka.worker import Worker
    from nextevent.state.folder import StateFolder
    from nextevent.web.app import make_app
    from nextevent.web.audit import Audit
    from nextevent.web.guard import Guard
    from nextevent.web.server import address_of, listen, serving

    connection = Connection(settings.kafka, settings.security)
    guard = Guard(settings.server)
    audit = Audit(settings.server.audit_file, guard)
    with closing(StateFolder(state, "worker")) as folder, listen(settings.server) as listener:
        engine = Engine(settings, is_watched=True)
        topology, manifest = await prepare(
            connection, with_assessments=settings.outputs.risk_assessments
        )
        numbers = numbers_in(engine.statistics)
        wanted = Population(numbers, engine.profile.unit)
        population = await agree_on_population(manifest, settings.kafka.prefix, wanted)
        folder.note_database()
        start_logging(settings.logs)
        running = Worker(
            engine,
            topology,
            population.mask,
            state,
            address_of(listener, settings.server.host, settings.worker.advertise),
        )
        gateway = Gateway(running, connection, topology)
        try:
            async with serving(
                make_app(gateway, guard, audit), listener, settings.server, running.stop
            ):
                _host, port, *_ = listener.getsockname()
                facts = {"port": port, "prefix": settings.kafka.prefix}
                log.info("started", extra=facts)
                await running.run()
        finally:
            await gateway.close()
        log.info("stopped")
