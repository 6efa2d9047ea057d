import logging
import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from nextevent.cli.logs import start_logging
from nextevent.cli.options import with_settings
from nextevent.errors import NexteventError
from nextevent.settings import Group, Settings

log = logging.getLogger(__name__)


@with_settings(
    Group.MODEL, Group.RULES, Group.LIMITS, Group.KAFKA, Group.SECURITY, Group.WORKER, Group.SERVER
)
def worker(
    settings: Settings,
    state: Annotated[
        Path, typer.Option(envvar="NEXTEVENT_STATE", help="This worker's own folder for RocksDB.")
    ],
) -> None:
    """Process events from Kafka, exactly once. Start more workers to share the partitions."""
    import asyncio

    # Nothing has been taken on yet, so a stop this early is a clean one too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        asyncio.run(_work(settings, state))
    except NexteventError:
        raise
    except Exception:
        start_logging(settings.log_format, settings.log_level)
        log.exception("stopped by an unexpected error, before committing it")
        raise typer.Exit(1) from None


async def _work(settings: Settings, state: Path) -> None:
    import asyncio

    from aiohttp import web

    from nextevent.runtime.engine import Engine
    from nextevent.runtime.kafka.manifest import agree_on_kinds
    from nextevent.runtime.kafka.topics import prepare
    from nextevent.runtime.kafka.worker import Worker
    from nextevent.state.folder import StateFolder
    from nextevent.web.health import health_routes
    from nextevent.web.server import listen, serving

    with closing(StateFolder(state, "worker")), listen(settings) as listener:
        engine = Engine(settings)
        layout = await prepare(settings)
        kinds = await agree_on_kinds(settings, layout.names.manifest)
        start_logging(settings.log_format, settings.log_level)
        running = Worker(engine, layout, kinds, state)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, running.stop)
        app = web.Application()
        app.add_routes(health_routes(running))
        async with serving(app, listener):
            log.info(
                "started", extra={"port": listener.getsockname()[1], "prefix": settings.prefix}
            )
            await running.run()
        log.info("stopped")
