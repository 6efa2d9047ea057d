"""`nextevent replay`: run files through the embedded runtime, and report the accuracy.

The files are read in order into one state. A bad record does not stop the run: it is counted, and
the first is shown. The loop itself is in `runtime.embedded.replay`.
"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from nextevent.cli import options
from nextevent.cli.blend_advice import blend_advice
from nextevent.cli.discretion import Teller
from nextevent.cli.options import AsJson, Backfill, Files, more, with_settings
from nextevent.cli.outputs import print_json
from nextevent.cli.places import recount_teller
from nextevent.core.records import MAIN, Emitted, Rejected
from nextevent.display.accuracy import show_summary
from nextevent.display.terminal import progress, tell
from nextevent.errors import SettingsError
from nextevent.settings import Settings

_OFFERED = options.MODELS | options.EVENTS | options.LIMITS | options.FILES | options.OUTPUTS


@with_settings(_OFFERED, first=("profile", "model"), stored="changes")
def replay(
    settings: Settings,
    files: Files,
    out: Annotated[
        Path | None, typer.Option(help="Write recommendations, accuracy and rejects here.")
    ] = None,
    state: Annotated[
        Path | None, typer.Option(help="Keep what is learned here, and go on from it.")
    ] = None,
    replace: Annotated[
        bool, more("Write over another run's files under --out.", "--replace")
    ] = False,
    backfill: Backfill = False,
    as_json: AsJson = False,
) -> None:
    """Run files through the predictor, with no broker, and report its accuracy."""
    from nextevent.io.files import InputFile, input_files
    from nextevent.runtime.embedded.out_files import OutFiles
    from nextevent.runtime.embedded.replay import replay as replay_file
    from nextevent.runtime.embedded.runtime import Embedded

    if settings.outputs.risk_assessments and out is None:
        raise SettingsError("--risk-assessments has nowhere to write. Give --out a folder.")
    input_files(files, settings.inputs)  # A wrong path must not leave a new state behind.
    with ExitStack() as resources:
        runtime = resources.enter_context(Embedded(settings, state, "batch", recount_teller()))
        for change in runtime.changes:
            tell(change)
        settings = runtime.engine.settings
        inputs = input_files(files, settings.inputs)
        paths = [path for file in inputs for path in file.paths]
        teller = Teller(settings, [*paths, *files])
        out_files = None
        if out is not None:
            out_files = OutFiles(out, runtime.store, paths, runtime.durable, settings, replace)
            resources.enter_context(out_files)
        first_rejected: Rejected | None = None
        for file in inputs:
            with progress(file.name, file.size) as advance:

                def report(emitted: Emitted, file: InputFile = file) -> None:
                    nonlocal first_rejected
                    if first_rejected is None and emitted.rejected:
                        first_rejected = emitted.rejected[0]
                    advance(file.bytes_read, f"{runtime.shard.totals.events:,} events")

                replay_file(runtime, file, out_files, teller.note, report, backfill)
        summary = runtime.shard.summary()
        if misfit := runtime.catalogue_misfit:
            tell(misfit)
        catalogue = runtime.engine.catalogue
        unmet = [each for each in settings.subjects.predict if not len(catalogue.items_in(each))]
        idle_guards = runtime.idle_guards
    for guard in idle_guards:
        tell(
            f"--{guard.flag} {guard.given!r} matches no item so far, so it keeps nothing out. "
            "Check its spelling, and give the flag once for each name."
        )
    for missing in unmet:
        tell(f"No event has the category {missing!r}. Give categories in --catalogue, or a column.")
    if first_rejected is not None:
        rest = f"All are in {out / 'rejected.jsonl'}." if out else "Pass --out to keep them all."
        teller.first_rejected(first_rejected, rest)
    if as_json:
        print_json(summary)
        return
    show_summary(summary, runtime.engine.domain.words)
    if not backfill:
        for line in blend_advice(summary, settings, has_state=state is not None):
            tell(line)
    elif summary.accuracy[MAIN].steps:
        tell("Nothing was scored under --backfill. That accuracy is from the state's earlier runs.")
