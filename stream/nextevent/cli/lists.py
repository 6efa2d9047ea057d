"""`nextevent lists`: write a list for every subject or item, also from a running system."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from msgspec.structs import replace

from nextevent.cli.list_files import holds_lists, writer_for
from nextevent.cli.options import KAFKA, PIPELINE, RANKING, with_settings
from nextevent.cli.outputs import require_new, written
from nextevent.cli.places import State, recount_teller, with_snapshot
from nextevent.core.events import Time
from nextevent.core.questions import QuestionDecoder, Request
from nextevent.display.terminal import progress, tell, tracked
from nextevent.errors import InputError
from nextevent.settings import Settings
from nextevent.settings.registry import ALL_PLACEMENTS, NEXT

if TYPE_CHECKING:
    from nextevent.runtime.backups.snapshot import Snapshot

_OF_LISTS = {"holdout", "arm", "catalogue", "block", "sensitive", "sentences", "cache_mb"}
_OF_LISTS |= {"follow_up", "competing"}


@with_settings(RANKING | KAFKA | _OF_LISTS, first=PIPELINE, stored="uses")
def lists(
    settings: Settings,
    out: Annotated[
        Path, typer.Option(help="A .csv, .jsonl or .parquet file. Text may end in .gz.")
    ],
    placement: Annotated[
        str | None, typer.Option(help=f"For a shop: one of {', '.join(ALL_PLACEMENTS)}.")
    ] = None,
    outcome: Annotated[
        str | None, typer.Option(help="For a clinic: rank the patients by their risk of this.")
    ] = None,
    location: Annotated[str | None, typer.Option(help="With --outcome: only those here.")] = None,
    state: State = None,
    time: Annotated[
        str | None,
        typer.Option(help="When the lists are for: RFC 3339 or epoch milliseconds. Default: now."),
    ] = None,
    store: Annotated[
        str | None, typer.Option(help="For this store. Default: each shopper's usual one.")
    ] = None,
) -> None:
    """Write a list for every subject or item, or every patient's risk of an outcome."""
    from nextevent.core.domain import domain_of
    from nextevent.runtime.backups.lists import lists_in, require_placements, risks_in
    from nextevent.runtime.embedded.runtime import Embedded
    from nextevent.temporary import temporary_folder

    if (placement is None) == (outcome is None) or (location and not outcome):
        raise InputError("Give either a shop's --placement, or a clinic's --outcome.")
    request = _request_for(placement or NEXT, time, store, settings.records.max_id_bytes)
    request.in_usual_store = True
    write = writer_for(out)
    is_earlier_run = out.is_file() and holds_lists(out)
    if not is_earlier_run:
        require_new(out)
    if placement:
        require_placements(domain_of(settings.subjects))
    # These would only add to the counting. And no limit can lose anything, since this is a copy.
    settings = settings.changed(shadow=(), score_placement=(), losses=False)
    settings = replace(settings, intent=replace(settings.intent, is_confirmed=True))

    with written(out, is_earlier_run) as file, temporary_folder() as folder:
        holdout = with_snapshot(settings, state, partial(_copy, folder, placement))
        if holdout and "holdout" not in settings.intent.given | settings.intent.unset:
            settings = settings.changed(holdout=holdout)
        only = None if request.placement == NEXT else request.placement
        with Embedded(settings, folder, "batch", recount_teller(), only) as runtime:
            if request.store and not runtime.engine.catalogue.stores.knows(request.store):
                tell("No listing names that --store, so the default availability holds.")
            if outcome:
                found = risks_in(runtime, outcome, location, request.time)
            else:
                found = lists_in(runtime, request)
            write(found._replace(answers=tracked(found.answers, "Listing", found.total)), file)
    owners = "subjects" if found.owner_field == "subject" else "items"
    what = f"risks of {found.total:,} patients" if outcome else f"lists of {found.total:,} {owners}"
    print(f"Wrote the {what} to {out}.")


def _request_for(placement: str, time: str | None, store: str | None, id_bytes: int) -> Request:
    """Checked as the API would check it."""
    try:
        moment = msgspec.convert(float(time) if time and time.isdecimal() else time, Time | None)
    except msgspec.ValidationError:
        raise InputError(
            "--time cannot be read. Write it as 2026-03-28T09:00:00Z, or as epoch milliseconds."
        ) from None
    question = {"placement": placement, "time": moment, "store": store}
    return QuestionDecoder(max_items=1, max_id_bytes=id_bytes).decode(msgspec.json.encode(question))


def _copy(folder: Path, placement: str | None, snapshot: "Snapshot") -> float:
    from nextevent.runtime.backups.lists import copy_for_lists, require_placements

    if placement:
        require_placements(snapshot.domain)
    with progress("Copying the state", snapshot.subject_count()) as advance:
        return copy_for_lists(snapshot, folder, advance)
