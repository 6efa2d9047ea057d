"""`nextevent report`: one page that says whether nextevent is worth running on some data."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from nextevent.cli.discretion import Teller
from nextevent.cli.display import print_json, progress, show_accuracy, tell
from nextevent.cli.options import AsJson, Files, with_settings
from nextevent.errors import InputError
from nextevent.settings import (
    FileSettings,
    ItemSettings,
    Limits,
    ModelSettings,
    RecordSettings,
    Settings,
    SubjectSettings,
)

if TYPE_CHECKING:
    from nextevent.core.events import Batch


@with_settings(
    ModelSettings,
    ItemSettings,
    SubjectSettings,
    RecordSettings,
    Limits,
    FileSettings,
    also=("shadow",),
)
def report(
    settings: Settings,
    files: Files,
    out: Annotated[
        Path | None,
        typer.Option(
            help="The page. Default: report.html or the next free name; none with --json."
        ),
    ] = None,
    warm_up: Annotated[
        float, typer.Option(metavar="SHARE", help="Leave this first part of the time unscored.")
    ] = 0.2,
    lists: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also score your present recommender's lists."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Try every model on your files, and write one page that says whether it is worth running."""
    from nextevent.cli.compiling import telling_of_compiling
    from nextevent.io.files import input_files
    from nextevent.report.advice import advice_for
    from nextevent.report.given_lists import read_lists
    from nextevent.report.page import page_of
    from nextevent.report.page.terms import Terms
    from nextevent.report.page.verdict import NO_OPENING_LIST, headline
    from nextevent.report.run import run_trial, with_rivals
    from nextevent.report.survey import Survey
    from nextevent.state.backup import whole_file

    if not 0 <= warm_up < 1:
        raise InputError(f"--warm-up {warm_up:g} is no share. Give 0 or more, and less than 1.")
    inputs = input_files(files, settings.inputs)
    if any(file.size is None for file in inputs):
        raise InputError("A report reads its input twice, which a pipe cannot give. Save it first.")
    is_named = out is not None
    out = out or (None if as_json else _free_name())
    read = [path for file in inputs for path in file.paths] + [lists] * (lists is not None)
    if out and out.exists() and any(path and path.exists() and out.samefile(path) for path in read):
        raise InputError(f"{out} is one of the files to be read. Give --out another name.")
    if out and out.is_file() and out.stat().st_size:
        with out.open("rb") as earlier:
            if not earlier.read(14).lower().startswith(b"<!doctype html"):
                raise InputError(f"{out} holds something else. Give --out another name.")
    given = read_lists(lists, settings.inputs) if lists else None
    settings = with_rivals(settings)
    notes: list[str] = []
    teller = Teller(settings, [*(path for file in inputs for path in file.paths), *files])

    def note(text: str) -> None:
        notes.append(text)
        teller.note(text)

    with telling_of_compiling(), ExitStack() as resources:
        # A bad path fails now, and not after the work.
        page = resources.enter_context(whole_file(out, replace=is_named)) if out else None
        survey = Survey.of(_batches(files, settings, "Reading", note))
        batches = _batches(files, settings, "Scoring", lambda _: None)
        trial = run_trial(settings, survey, batches, warm_up, given)
        if page:
            page.write(page_of(trial, notes))

    if first := trial.first_rejected:
        teller.first_rejected(first)
    if trial.lists_miss_first_steps:
        tell(NO_OPENING_LIST)
    if as_json:
        summary = msgspec.structs.replace(
            trial.summary, accuracy=trial.accuracy, earlier_periods=[]
        )
        print_json(summary)
        return
    show_accuracy(trial.accuracy)
    print(f"\nIs it worth running? {headline(advice_for(trial), Terms.of(settings))}\nWrote {out}.")


def _free_name() -> Path:
    """An earlier page is replaced only when `--out` names it."""
    names = chain(["report.html"], (f"report-{number}.html" for number in count(2)))
    return next(path for path in map(Path, names) if not path.exists())


def _batches(
    files: list[Path], settings: Settings, doing: str, note: Callable[[str], None]
) -> Iterator["Batch"]:
    from nextevent.io.files import input_files

    for file in input_files(files, settings.inputs):
        with progress(f"{doing} {file.name}", file.size) as advance:
            for batch in file.batches(note):
                yield batch
                advance(file.bytes_read, "")
