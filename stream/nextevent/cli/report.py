"""`nextevent report`: one page that says whether nextevent is worth running on some data."""

import os
import shlex
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import to_builtins
from msgspec.structs import replace

from nextevent.cli import options
from nextevent.cli.discretion import Teller
from nextevent.cli.options import AsJson, Files, with_settings
from nextevent.cli.outputs import print_json, require_apart, require_ours
from nextevent.display.accuracy import lead_in_figures, percent
from nextevent.display.terminal import batches_of, console, table, tell
from nextevent.errors import InputError
from nextevent.settings import Settings

if TYPE_CHECKING:
    from rich.table import Table

    from nextevent.report.run import Trial

_OF_MODELS = options.RANKING | options.ITEMS | {"shadow"}
_OUT_HELP = "The page. Default: report.html or the next free name; none with --json."


@with_settings(_OF_MODELS | options.EVENTS | options.LIMITS | options.FILES, ("profile", "model"))
def report(
    settings: Settings,
    context: typer.Context,
    files: Files,
    out: Annotated[Path | None, typer.Option(help=_OUT_HELP)] = None,
    warm_up: Annotated[
        float, typer.Option(metavar="SHARE", help="Leave this first part of the time unscored.")
    ] = 0.2,
    lists: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also score your present recommender's lists."),
    ] = None,
    save_config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the recommended settings here, for --config."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Try the models on your files, and write one page that says whether it is worth running."""
    from nextevent.io.files import input_files
    from nextevent.report.advice import advice_for, commands_for
    from nextevent.report.config import config_of, require_replaceable
    from nextevent.report.given_lists import read_lists
    from nextevent.report.page import page_of
    from nextevent.report.run import run_trial, with_rivals
    from nextevent.report.survey import Survey
    from nextevent.report.verdict import NO_OPENING_LIST, verdict_on
    from nextevent.state.backup import whole_file

    if not 0 <= warm_up < 1:
        raise InputError(f"--warm-up {warm_up:g} is no share. Give 0 or more, and less than 1.")
    inputs = input_files(files, settings.inputs)
    if any(file.size is None for file in inputs):
        raise InputError("A report reads its input twice, which a pipe cannot give. Save it first.")
    is_named = out is not None
    out = out or (None if as_json else _free_name())
    paths = [path for file in inputs for path in file.paths]
    if out:
        require_apart(out, [*paths, lists])
        require_ours(out, b"<!doctype html")
    if save_config:
        config = context.params["config"]
        require_apart(save_config, [*paths, lists, Path(config) if config else None])
        require_replaceable(save_config)
        if out and os.path.realpath(out) == os.path.realpath(save_config):
            raise InputError(f"{out} is to be the page. Give --save-config another name.")
    given = read_lists(lists, settings.inputs) if lists else None
    settings = with_rivals(settings)
    teller = Teller(settings, [*paths, *files])

    with ExitStack() as drafts:
        # A bad path fails now, and not after the work.
        page = drafts.enter_context(whole_file(out, is_named)) if out else None
        saved = drafts.enter_context(whole_file(save_config, replace=True)) if save_config else None
        survey = Survey.of(batches_of(inputs, teller.note))
        batches = batches_of(input_files(files, settings.inputs), lambda _: None, "Scoring")
        trial = run_trial(settings, survey, batches, warm_up, given)
        verdict = verdict_on(trial)
        advice = advice_for(trial, verdict.best)
        if page:
            page.write(page_of(trial, verdict, advice, teller.notes, has_config=saved is not None))
        if saved:
            saved.write(config_of(advice.settings))

    if first := trial.first_rejected:
        teller.first_rejected(first)
    if trial.catalogue_misfit:
        tell(trial.catalogue_misfit)
    if trial.lists_miss_first_steps:
        tell(NO_OPENING_LIST)
    if as_json:
        summary = to_builtins(replace(trial.summary, accuracy=trial.accuracy, earlier_periods=[]))
        print_json(summary | ({"validation": trial.validation} if trial.validation else {}))
        return
    console().print(_table_of(trial))
    print(f"\nIs it worth running? {verdict.headline}\nWrote {out}.")
    if save_config:
        print(f"Wrote {save_config}, with {advice.flags}. To load the history, and serve it:")
        for command in commands_for(settings, f"--config {shlex.quote(str(save_config))}"):
            print(f"  {command}")
    elif verdict.is_yes:
        print("With --save-config FILE, it also writes the settings that it recommends.")


def _table_of(trial: "Trial") -> "Table":
    """The page's first table."""
    rows = []
    for name in trial.everything_scored:
        own = trial.accuracy[name]
        lead = None if name in trial.simple_lists else trial.leads[name].get(trial.best_simple_list)
        rates = map(percent, (own.avg_correct, own.hit_rate))
        rows.append(
            [trial.title_of(name), *rates, lead_in_figures(lead, as_points=True) if lead else ""]
        )
    return table(["list", "top pick right", "in the list", "lead"], rows, numbers=range(1, 4))


def _free_name() -> Path:
    """An earlier page is replaced only when `--out` names it."""
    names = chain(["report.html"], (f"report-{number}.html" for number in count(2)))
    return next(path for path in map(Path, names) if not path.exists())
