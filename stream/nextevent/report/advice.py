"""What a trial allows one to say: which model to serve, and on what machine.

A model is called ahead only if its paired interval lies wholly above zero.
"""

import math
from typing import Literal, NamedTuple

from nextevent.core.models.model_set import BASELINE
from nextevent.core.records import MAIN, Difference
from nextevent.report import given_lists
from nextevent.report.run import BLEND, Trial
from nextevent.settings import ModelSettings

Standing = Literal["ahead", "level", "behind", "unknown"]

# docs/benchmarks.md and docs/sizing.md have the measurements behind these.
_LIVE_COST_RATIO = 5
_MB_BESIDE_THE_CACHE = 500
_LEAST_CACHE_MB = 512
_MOST_BUSY = 0.5


class Advice(NamedTuple):
    best: str
    """The model to serve, by its name in the trial's accuracy."""
    over_baseline: Standing
    over_given: Standing | None
    """Of the serving model over the lists that were given, if any were."""
    flags: str
    cache_mb: int
    memory_mb: int
    cores: int | None
    """For the busiest hour. None if the events have no times."""


def standing_of(lead: Difference | None) -> Standing:
    """
    >>> standing_of(Difference(100, 0.01, low=-0.01, high=0.03))
    'level'
    >>> standing_of(Difference(100, 0.02, low=0.01, high=0.03)), standing_of(None)
    ('ahead', 'unknown')
    """
    if lead is None or lead.low is None or lead.high is None:
        return "unknown"
    if lead.low > 0:
        return "ahead"
    return "behind" if lead.high < 0 else "level"


def advice_for(trial: Trial) -> Advice:
    accuracy = trial.accuracy
    settings = trial.settings
    rivals = {name: accuracy[name] for name in (BLEND, ModelSettings().model) if name in accuracy}
    ahead = [name for name, own in rivals.items() if standing_of(own.versus_main) == "ahead"]
    best = ahead[0] if ahead else MAIN

    over_given = None
    if given_lists.NAME in accuracy:
        over_given = standing_of(lead_of(trial, best, given_lists.NAME))
        # They lose every first step, whatever their worth, so only a win of theirs can be trusted.
        if trial.lists_miss_first_steps and over_given != "behind":
            over_given = "unknown"

    cache_mb = max(_LEAST_CACHE_MB, 2 ** math.ceil(math.log2(max(1, trial.cache_mb))))
    flags = [f"--model {settings.ranking.model if best == MAIN else best}"]
    if settings.subjects.profile != "retail":
        flags.insert(0, "--profile clinical" + " --visits" * settings.subjects.visits)
    if settings.subjects.horizon:
        flags.append(f"--horizon {settings.subjects.horizon}")
    flags.append(f"--cache-mb {cache_mb}")
    busy = _LIVE_COST_RATIO * trial.survey.busiest_hour / 3600 / trial.events_a_second
    return Advice(
        best,
        standing_of(accuracy[best].versus_baseline),
        over_given,
        " ".join(flags),
        cache_mb,
        cache_mb + _MB_BESIDE_THE_CACHE,
        math.ceil(busy / _MOST_BUSY) or None,
    )


def lead_of(trial: Trial, model: str, other: str) -> Difference | None:
    """Any model's lead over another. Only `main` and the baseline are paired with all the rest.

    For any other two it is the difference of their leads over `main`, and the margins are added,
    which can only make the interval too wide.
    """
    accuracy = trial.accuracy
    if other == BASELINE:
        return accuracy[model].versus_baseline
    none = Difference(accuracy[MAIN].baskets, 0.0, 0.0, 0.0)
    own, theirs = (none if name == MAIN else accuracy[name].versus_main for name in (model, other))
    if own is None or theirs is None:
        return None
    lead = own.avg_correct - theirs.avg_correct
    if own.low is None or own.high is None or theirs.low is None or theirs.high is None:
        return Difference(own.baskets, lead)
    return Difference(own.baskets, lead, own.low - theirs.high, own.high - theirs.low)
