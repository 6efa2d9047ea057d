"""`nextevent tune`: choose K by how well it foretells a file's later baskets.

Stdout is a valid TOML config and nothing else, so it can be sent straight to a file. It repeats the
settings that K was tuned with, since the choice holds only for those.
"""

from typing import Annotated

import msgspec
import typer

from nextevent.cli.options import EVENTS, FILES, LIMITS, MODELS, AsJson, File, with_settings
from nextevent.cli.outputs import print_json
from nextevent.display.accuracy import lead_in_figures
from nextevent.display.terminal import batches_of, console, table
from nextevent.settings import Settings
from nextevent.settings.options import OPTIONS
from nextevent.settings.registry import PAPERS_MODEL

_KEPT = (MODELS | EVENTS) - {"k", "model", "shadow"}


@with_settings(MODELS | EVENTS | LIMITS | FILES, first=("prior",))
def tune(
    settings: Settings,
    file: File,
    folds: Annotated[int, typer.Option(min=1, max=20, help="Periods to validate on.")] = 4,
    as_json: AsJson = False,
) -> None:
    """Choose K for a file. The findings go to stderr, and a TOML config to stdout."""
    import tomli_w

    from nextevent.io.files import InputFile
    from nextevent.research.studies import tuning

    found = tuning.tune(batches_of([InputFile(file, settings.inputs)]), settings, folds)
    if as_json:
        print_json(found)
        return
    # Period 1 is only learned from.
    periods = [f"period {number + 2}" for number in range(folds)]
    rows = []
    for trial in found.trials:
        lead = lead_in_figures(trial.versus_best) if trial.versus_best else ""
        rates = (f"{rate:.4f}" for rate in (*trial.folds, trial.avg_correct))
        rows.append([f"{trial.k:g}", *rates, "best" if trial.k == found.k else lead])
    headings = ["K", *periods, "AvgCorrect", "less the best"]
    console(stderr=True).print(table(headings, rows, numbers=range(len(headings))), "")
    print("# Use with --config. This K best foretold later baskets.")
    if bayes := found.empirical_bayes_k:
        print(f"# Empirical Bayes, which fits counts, not rankings: k = {bayes:g}")
    tuned_with = {
        name: msgspec.to_builtins(value)
        for name, value in settings.by_name().items()
        if name in _KEPT and value != OPTIONS[name].default
    }
    print(tomli_w.dumps({"model": PAPERS_MODEL, "k": found.k} | tuned_with), end="")
