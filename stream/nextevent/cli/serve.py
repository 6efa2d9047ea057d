"""`nextevent serve`: the HTTP API and the dashboard over the embedded runtime, with no broker.

The tokens are checked and the port is taken before state is opened or kernels are compiled, so that
a mistake is reported at once.
"""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextevent.cli.demo import demo_for
from nextevent.cli.logs import log_changes, run_service, start_logging
from nextevent.cli.options import EVENTS, LIMITS, MODELS, SERVER, with_settings
from nextevent.cli.places import recount_teller
from nextevent.core.domain import domain_of
from nextevent.core.presentation import Demo
from nextevent.display.terminal import tell
from nextevent.errors import SettingsError
from nextevent.settings import Settings

if TYPE_CHECKING:
    from nextevent.runtime.embedded.standalone import Standalone

_DEMO_SECONDS = 0.1
_STATE_HELP = "Keep what is learned here, and go on from it."


@with_settings(MODELS | EVENTS | LIMITS | SERVER, ("profile", "model", "port"), stored="changes")
def serve(
    settings: Settings,
    state: Annotated[Path | None, typer.Option(envvar="NEXTEVENT_STATE", help=_STATE_HELP)] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Stream the bundled sample in.")] = False,
) -> None:
    """Serve the HTTP API and the dashboard, with no broker."""
    if demo and state and state.is_dir() and any(state.iterdir()):
        raise SettingsError(f"--demo would add its sample to {state} for good. Give a new --state.")
    has_rival = demo and domain_of(settings.subjects).guide.advises_blend
    if has_rival and not settings.evaluation.shadow:
        usual = domain_of(settings.subjects).usual_model
        rival = usual if settings.ranking.model == "blend" else "blend"
        settings = settings.changed(shadow=(rival,))
    run_service(lambda: _serve(settings, state, demo), settings.logs)


async def _serve(settings: Settings, state: Path | None, demo: bool) -> None:
    from nextevent.runtime.embedded.runtime import Embedded
    from nextevent.runtime.embedded.standalone import Standalone
    from nextevent.runtime.embedded.warm_up import warm_up
    from nextevent.web.app import make_app
    from nextevent.web.audit import Audit
    from nextevent.web.guard import Guard
    from nextevent.web.server import address_of, listen, serving

    if settings.server.mllp_port is not None and state is None:
        raise SettingsError("--mllp-port tells senders that a message is stored. Pass --state.")
    guard = Guard(settings.server)
    audit = Audit(settings.server.audit_file, guard)
    with (
        listen(settings.server) as listener,
        Embedded(settings, state, "serving", recount_teller()) as runtime,
    ):
        start_logging(settings.logs)
        log_changes(runtime.changes)
        if misfit := runtime.catalogue_misfit:
            tell(misfit)
        warm_up(runtime.engine.settings)
        service = Standalone(runtime)
        sample = demo_for(runtime.engine.settings) if demo else None
        app = make_app(service, guard, audit)
        async with serving(app, listener, settings.server, service.stop):
            kept = f"State is in {state}." if state else "Without --state, nothing is kept."
            address = address_of(listener, settings.server.host, settings.worker.advertise)
            tell(f"Serving at {address}/  {kept}")
            feeding = asyncio.create_task(_stream_sample(service, sample)) if sample else None
            try:
                await service.run()
            finally:
                if feeding:
                    feeding.cancel()


async def _stream_sample(service: "Standalone", demo: Demo) -> None:
    """Feed the sample in slowly enough to watch on the dashboard."""
    from nextevent.io.files import InputFile

    for batch in InputFile(demo.sample, service.engine.settings.inputs).batches(lambda _: None):
        for piece in batch.unbundled().pieces(demo.events_at_a_time):
            await asyncio.gather(service.submit(piece), asyncio.sleep(_DEMO_SECONDS))
    tell("The whole sample has been streamed. Still serving.")
