"""What a trial allows one to say: which model to serve, with what settings, and on what machine.

A model is called ahead only if its paired interval lies wholly above zero.
"""

import math
import shlex
from typing import Any, NamedTuple

from nextevent.core.domain import domain_of
from nextevent.core.records import MAIN, Difference
from nextevent.display.accuracy import standing_of
from nextevent.report import given_lists
from nextevent.report.run import Trial, rivals_of
from nextevent.settings import Settings
from nextevent.settings.options import OPTIONS
from nextevent.settings.shadows import serving_settings

# docs/benchmarks.md and docs/sizing.md have the measurements behind these.
_LIVE_COST_RATIO = 5
_MB_BESIDE_THE_CACHE = 500
_LEAST_CACHE_MB = 512
_MOST_BUSY = 0.5

# They decide what a state counts, so the commands to start with must repeat them.
_OF_UNIT = "profile", "visits", "horizon", "follow_up", "competing"

NO_OPENING_LIST = (
    "None of your lists is for an empty cart, so they miss every first item, and no lead over "
    "them is given. Add a list for each subject or for everyone, such as the best sellers."
)
_ANSWERS = {
    "ahead": "Yes. {model} is clearly ahead of {other}.",
    "level": "Not on this evidence. {model} cannot be told from {other}.",
    "behind": "No. {model} is behind {other}.",
    "unknown": "There is too little data to tell.",
}


class Advice(NamedTuple):
    best: str
    """The model to serve, by its name in the trial's accuracy."""
    headline: str
    """Whether it is worth running."""
    over_given: Difference | None
    """Its lead over the lists that were given, if that is a fair comparison."""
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


def advice_for(trial: Trial) -> Advice:
    accuracy = trial.accuracy
    best = _best_of(trial)

    over_given = _lead_over_given(trial, best) if given_lists.NAME in accuracy else None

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
        best,
        _with_risks(_headline(trial, best, over_given), trial.validation),
        None if trial.lists_miss_first_steps else over_given,
        settings,
        " ".join(flags),
        cache_mb + _MB_BESIDE_THE_CACHE,
        math.ceil(busy / _MOST_BUSY) or None,
    )


def _best_of(trial: Trial) -> str:
    """The model that was asked for, unless a rival is clearly ahead of it.

    A veto hides items, so no lead makes up for a rival's ignoring it.
    """
    settings, accuracy = trial.settings, trial.accuracy
    ahead = [
        name
        for name in rivals_of(settings)
        if standing_of(accuracy[name].versus_main) == "ahead"
        and _serving(name, settings).ranking.veto == settings.ranking.veto
    ]
    return max(ahead, key=lambda name: accuracy[name].avg_correct, default=MAIN)


def _serving(rival: str, settings: Settings) -> Settings:
    """As the rival ran in the trial: with a fixed K, and without what it has no use for."""
    own = settings.changed(model=rival, k=serving_settings(settings.ranking).k)
    unused = domain_of(own.subjects).model_class(rival).unusable(own.ranking)
    return own.changed(**{name: OPTIONS[name].default for name in unused})


def _headline(trial: Trial, best: str, over_given: Difference | None) -> str:
    """To be worth running it must beat the baseline, and any present lists too."""
    model = trial.title_of(best)
    standing = standing_of(trial.accuracy[best].versus_baseline)
    if given_lists.NAME not in trial.accuracy or standing != "ahead":
        return _ANSWERS[standing].format(model=model, other="the baseline")
    standing = standing_of(over_given)
    # Lists that miss every first step lose whatever their worth, so only their win can be trusted.
    if standing == "unknown" or (trial.lists_miss_first_steps and standing != "behind"):
        return f"{model} is ahead of the baseline, but cannot be judged against your present lists."
    return _ANSWERS[standing].format(model=model, other="your present lists")


def _with_risks(of_lists: str, validation: Any) -> str:
    """Good lists do not make up for wrong risks."""
    if validation is None:
        return of_lists
    if validation.has_failed:
        return f"No. {validation.headline}"
    return f"{of_lists} {validation.headline}"


def _lead_over_given(trial: Trial, model: str) -> Difference | None:
    """Models are paired only with `main` and the baseline.

    So this is the difference of two leads over `main`. Their margins are added, which can only
    make the interval too wide.
    """
    accuracy = trial.accuracy
    none = Difference(accuracy[MAIN].baskets, 0.0, 0.0, 0.0)
    own = none if model == MAIN else accuracy[model].versus_main
    theirs = accuracy[given_lists.NAME].versus_main
    if own is None or theirs is None:
        return None
    lead = own.avg_correct - theirs.avg_correct
    if own.low is None or own.high is None or theirs.low is None or theirs.high is None:
        return Difference(own.baskets, lead)
    return Difference(own.baskets, lead, own.low - theirs.high, own.high - theirs.low)
