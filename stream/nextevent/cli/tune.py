"""`nextevent tune`: choose K by how well it foretells a file's later baskets.

Stdout is a valid TOML config and nothing else, so it can be sent straight to a file. It repeats the
settings that K was tuned with, since the choice holds only for those.
"""

from collections.abc import Mapping
from typing import Annotated

import msgspec
import typer

from nextevent.cli.display import console, lead_in_figures, print_json, progress, table, tell
from nextevent.cli.options import MODEL_GROUPS, AsJson, File, with_settings
from nextevent.settings import (
    FileSettings,
    Limits,
    RecordSettings,
    Settings,
    SubjectSettings,
)
from nextevent.settings.options import OPTIONS

_KEPT_GROUPS = (*MODEL_GROUPS, SubjectSettings, RecordSettings)
_NOT_KEPT = "k", "model", "shadow"


@with_settings(*MODEL_GROUPS, SubjectSettings, RecordSettings, Limits, FileSettings)
def tune(
    settings: Settings,
    file: File,
    folds: Annotated[int, typer.Option(min=1, max=20, help="Periods to validate on.")] = 4,
    as_json: AsJson = False,
) -> None:
    """Choose K for a file. The findings go to stderr, and a TOML config to stdout."""
    from nextevent.io.files import InputFile
    from nextevent.research.studies import tuning

    source = InputFile(file, settings.inputs)
    with progress(source.name, source.size) as advance:
        found = tuning.tune(
            source.batches(tell), settings, folds, lambda: advance(source.bytes_read, "")
        )
    if as_json:
        print_json(found)
        return
    # Period 1 is only learned from.
    periods = [f"period {number + 2}" for number in range(folds)]
    shown = table("K", *periods, "AvgCorrect", "less the best", numbers=range(folds + 3))
    for trial in found.trials:
        gap = trial.versus_best
        lead = lead_in_figures(gap) if gap else ""
        rates = (f"{rate:.4f}" for rate in (*trial.folds, trial.avg_correct))
        shown.add_row(f"{trial.k:g}", *rates, "best" if trial.k == found.k else lead)
    console(stderr=True).print(shown, "")
    print("# Use with --config. This K best foretold later baskets.")
    if found.empirical_bayes_k:
        print(
            f"# Empirical Bayes, which fits counts, not rankings: k = {found.empirical_bayes_k:g}"
        )
    print(f"k = {found.k}")
    _print_tuned_with(settings.by_name())


def _print_tuned_with(values: Mapping[str, object]) -> None:
    """Each setting that differs from its default."""
    for name, option in OPTIONS.items():
        is_kept = option.group in _KEPT_GROUPS and name not in _NOT_KEPT
        if is_kept and values[name] != option.default:
            print(f"{name} = {_as_toml(msgspec.to_builtins(values[name]))}")


def _as_toml(value: object) -> str:
    """Apart from its tables, TOML reads JSON."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_toml(k)} = {_as_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_as_toml, value)) + "]"
    return msgspec.json.encode(value).decode()
