"""`nextevent serve`: the HTTP API and the dashboard over the embedded runtime, with no broker.

The tokens are checked and the port is taken before state is opened or kernels are compiled, so that
a mistake is reported at once.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextevent import samples
from nextevent.cli.display import recount_teller, tell
from nextevent.cli.logs import log_changes, run_service, start_logging
from nextevent.cli.options import MODEL_GROUPS, with_settings
from nextevent.settings import (
    Limits,
    LogSettings,
    RecordSettings,
    ServerSettings,
    Settings,
    SubjectSettings,
)

if TYPE_CHECKING:
    from nextevent.runtime.embedded.standalone import Standalone

_DEMO_SECONDS = 0.1
# The sample, and how many of its events are sent at a time.
_DEMOS = {"retail": (samples.GROCERIES, 20), "clinical": (samples.PATIENTS, 3)}


@with_settings(
    *MODEL_GROUPS,
    SubjectSettings,
    RecordSettings,
    Limits,
    ServerSettings,
    LogSettings,
    also=("max_unzipped_mb",),
    stored="changes",
)
def serve(
    settings: Settings,
    state: Annotated[
        Path | None,
        typer.Option(
            envvar="NEXTEVENT_STATE", help="Keep what is learned here, and go on from it."
        ),
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Stream the bundled sample in.")] = False,
) -> None:
    """Serve the HTTP API and the dashboard, with no broker."""
    is_bare_shop = not settings.evaluation.shadow and settings.subjects.profile == "retail"
    if demo and is_bare_shop and not (state and state.exists()):
        rival = "adjusted-confidence" if settings.ranking.model == "blend" else "blend"
        settings = settings.changed(shadow=(rival,))
    run_service(lambda: _serve(settings, state, demo), settings.logs)


async def _serve(settings: Settings, state: Path | None, demo: bool) -> None:
    import asyncio

    from nextevent.cli.compiling import telling_of_compiling
    from nextevent.runtime.embedded.runtime import Embedded
    from nextevent.runtime.embedded.standalone import Standalone
    from nextevent.runtime.embedded.warm_up import warm_up
    from nextevent.web.app import make_app
    from nextevent.web.audit import Audit
    from nextevent.web.guard import Guard
    from nextevent.web.server import address_of, listen, serving

    guard = Guard(settings.server)
    audit = Audit(settings.server.audit_file, guard)
    with (
        listen(settings.server) as listener,
        Embedded(settings, state, "serving", recount_teller()) as runtime,
    ):
        start_logging(settings.logs)
        log_changes(runtime.changes)
        with telling_of_compiling():
            warm_up(runtime.engine.settings)
        service = Standalone(runtime)
        async with serving(
            make_app(service, guard, audit), listener, settings.server, service.stop
        ):
            kept = f"State is in {state}." if state else "Without --state, nothing is kept."
            address = address_of(listener, settings.server.host, settings.worker.advertise)
            tell(f"Serving at {address}/  {kept}")
            feeding = asyncio.create_task(_stream_sample(service)) if demo else None
            try:
                await service.run()
            finally:
                if feeding:
                    feeding.cancel()


async def _stream_sample(service: "Standalone") -> None:
    """Feed the sample in slowly enough to watch on the dashboard."""
    import asyncio

    from nextevent.io.files import InputFile

    settings = service.engine.settings
    sample, size = _DEMOS[settings.subjects.profile]
    for batch in InputFile(sample, settings.inputs).batches(lambda _: None):
        for piece in batch.unbundled().pieces(size):
            await asyncio.gather(service.submit(piece), asyncio.sleep(_DEMO_SECONDS))
    tell("The whole sample has been streamed. Still serving.")
