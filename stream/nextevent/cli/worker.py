"""`nextevent worker`: one Kafka worker, and the HTTP API in front of it.

The state folder and the port are claimed first, so a mistake in either creates no topic.
"""

import asyncio
import logging
import socket
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextevent.cli import options
from nextevent.cli.logs import log_changes, run_service, start_logging
from nextevent.settings import Settings

if TYPE_CHECKING:
    from nextevent.runtime.kafka.worker.joining import Joined
    from nextevent.web.audit import Audit
    from nextevent.web.guard import Guard

log = logging.getLogger(__name__)

_OF_EVENTS = options.MODELS | options.EVENTS | options.LIMITS | options.OUTPUTS
_OF_PROCESS = options.KAFKA | options.REGISTRY | options.WORKER | options.SERVER
_FIRST = ("profile", "model", "port", *options.PIPELINE)


@options.with_settings(_OF_EVENTS | _OF_PROCESS, _FIRST, stored="changes")
def worker(
    settings: Settings,
    state: Annotated[
        Path, typer.Option(envvar="NEXTEVENT_STATE", help="This worker's own folder for RocksDB.")
    ],
) -> None:
    """Process events from Kafka, exactly once. Start more workers to share the partitions."""
    run_service(lambda: _work(settings, state), settings.logs)


async def _work(settings: Settings, state: Path) -> None:
    from nextevent.runtime.kafka.worker.joining import join
    from nextevent.state.folder import StateFolder
    from nextevent.web.audit import Audit
    from nextevent.web.guard import Guard
    from nextevent.web.server import listen

    guard = Guard(settings.server)
    audit = Audit(settings.server.audit_file, guard)
    with closing(StateFolder(state, "worker")) as folder, listen(settings.server) as listener:
        joined: Joined | None = await join(settings)
        folder.note_database()
        start_logging(settings.logs)
        while joined:
            log_changes(joined.changes)
            # The port stays open between two runs, so requests wait and are not refused.
            with listener.dup() as own:
                joined = await _run(joined, state, own, guard, audit)
        log.info("stopped")


async def _run(
    joined: "Joined", state: Path, listener: socket.socket, guard: "Guard", audit: "Audit"
) -> "Joined | None":
    """Until it is told to stop, or the pipeline has new settings. Returns those, if so."""
    from nextevent.runtime.kafka.worker.gateway import Gateway
    from nextevent.runtime.kafka.worker.joining import after_a_change
    from nextevent.runtime.kafka.worker.worker import Worker
    from nextevent.web.app import make_app
    from nextevent.web.server import address_of, serving

    settings = joined.engine.settings
    address = address_of(listener, settings.server.host, settings.worker.advertise)
    running = Worker(joined, state, address)
    gateway = Gateway(running)
    successor = asyncio.create_task(after_a_change(joined))
    successor.add_done_callback(lambda _: running.stop())
    stopped = asyncio.Event()

    def stop() -> None:
        stopped.set()
        running.stop()

    try:
        async with serving(make_app(gateway, guard, audit), listener, settings.server, stop):
            _host, port, *_ = listener.getsockname()
            log.info("started", extra={"port": port, "prefix": settings.kafka.prefix})
            await running.run()
    finally:
        successor.cancel()
        await gateway.close()
    return None if stopped.is_set() else successor.result()
