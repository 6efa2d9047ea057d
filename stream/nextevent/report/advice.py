"""How to act on a trial: with what settings to serve its best model, and on what machine."""

import math
import shlex
from typing import NamedTuple

from nextevent.core.domain import domain_of
from nextevent.core.records import MAIN
from nextevent.report.run import Trial, rivals_of
from nextevent.settings import Settings
from nextevent.settings.options import OPTIONS
from nextevent.settings.shadows import serving_settings

# docs/benchmarks.md and docs/sizing.md have the measurements behind these.
_LIVE_COST_RATIO = 5
_MB_BESIDE_THE_CACHE = 700
_LEAST_CACHE_MB = 512
_MOST_BUSY = 0.5

# They decide what a state counts, so the commands to start with must repeat them.
_OF_UNIT = "profile", "visits", "horizon", "follow_up", "competing"


class Advice(NamedTuple):
    settings: Settings
    """The trial's, for serving the best model."""
    flags: str
    """The chief of those."""
    memory_mb: int
    cores: int | None
    """For the busiest hour. None if the events have no times."""


def commands_for(settings: Settings, flags: str) -> tuple[str, str]:
    """The two that load the history, and serve it. Only the first is about the files' format."""
    given = settings.records.format
    of_files = "" if given == OPTIONS["format"].default else f" --format {given}"
    return (
        f"nextevent replay FILE{of_files} --state state --backfill {flags}",
        f"nextevent serve --state state {flags}",
    )


def advice_for(trial: Trial, best: str) -> Advice:
    """`best` is the model to serve, by its name in the trial's accuracy."""
    cache_mb = max(_LEAST_CACHE_MB, 2 ** math.ceil(math.log2(max(1, trial.cache_mb))))
    settings = trial.settings if best == MAIN else _serving(best, trial.settings)
    settings = settings.changed(cache_mb=cache_mb)
    values = settings.by_name()
    flags = [
        OPTIONS[name].flag + ("" if value is True else f" {shlex.quote(value)}")
        for name in _OF_UNIT
        if values[name] != OPTIONS[name].default
        for value in (values[name] if isinstance(values[name], tuple) else [values[name]])
    ]
    flags.append(f"--model {settings.ranking.model}")
    flags.append(f"--cache-mb {cache_mb}")
    busy = _LIVE_COST_RATIO * trial.survey.busiest_hour / 3600 / trial.events_a_second
    return Advice(
        settings,
        " ".join(flags),
        cache_mb + _MB_BESIDE_THE_CACHE,
        math.ceil(busy / _MOST_BUSY) or None,
    )


def may_be_advised(trial: Trial) -> list[str]:
    """The rivals of the model that was asked for. No lead makes up for ignoring its veto."""
    settings = trial.settings
    vetoes = settings.ranking.veto
    return [name for name in rivals_of(settings) if _serving(name, settings).ranking.veto == vetoes]


def _serving(rival: str, settings: Settings) -> Settings:
    """As the rival ran in the trial: with a fixed K, and without what it has no use for."""
    own = settings.changed(model=rival, k=serving_settings(settings.ranking).k)
    unused = domain_of(own.subjects).model_class(rival).unusable(own.ranking)
    return own.changed(**{name: OPTIONS[name].default for name in unused})
