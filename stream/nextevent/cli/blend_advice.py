"""The last line of `replay`: whether the blend is worth a try, or how it did as a shadow.

Serving it is advised only if its paired interval lies wholly above zero. The flags that are given
serve the very model that was scored.
"""

from msgspec.structs import replace

from nextevent.core.domain import Domain, domain_of
from nextevent.core.records import MAIN, Summary
from nextevent.display.accuracy import standing_of
from nextevent.settings import ModelSettings, Settings
from nextevent.settings.options import OPTIONS
from nextevent.settings.shadows import shadow_changes

# The blend learns its weights as it goes, and a shorter trial can seldom tell a lead from noise.
_STEPS_FOR_A_TRIAL = 10_000


def blend_advice(summary: Summary, settings: Settings, has_state: bool) -> list[str]:
    """A line for each shadow that is a blend. Without one, at most one line."""
    ranking = settings.ranking
    if ranking.model == "blend":
        return []
    domain = domain_of(settings.subjects)
    verdicts = [
        _verdict(name, summary, _flags_to_serve(ranking.changed(**changes), ranking, domain))
        for name, changes in shadow_changes(ranking, settings.evaluation.shadow).items()
        if changes.get("model") == "blend"
    ]
    steps = summary.accuracy[MAIN].steps
    if verdicts or not domain.guide.advises_blend or steps < _STEPS_FOR_A_TRIAL:
        return verdicts
    # A state skips the files that it has read, so the shadow would be scored on nothing.
    afresh = " and without --state" if has_state else ""
    return [
        f"With {steps:,} scored steps, the blend is worth a try. "
        f"To compare, run again with --shadow blend{afresh}."
    ]


def _verdict(name: str, summary: Summary, flags: str) -> str:
    accuracy = summary.accuracy.get(name)
    lead = accuracy.versus_main if accuracy else None
    who = "The blend" if name == "blend" else f"The shadow {name!r}"
    standing = standing_of(lead)
    if lead is None or standing == "unknown":
        return f"{who} was scored on too few subjects to judge."
    interval = f"{lead.low:+.4f} to {lead.high:+.4f}"
    figures = f"AvgCorrect {lead.avg_correct:+.4f}, 95% interval {interval}"
    if standing == "ahead":
        return f"{who} is clearly ahead: {figures}. To serve it, {flags}."
    how = "behind" if standing == "behind" else "not clearly ahead"
    return f"{who} is {how}: {figures}. Keep the serving model."


def _flags_to_serve(shadow: ModelSettings, serving: ModelSettings, domain: Domain) -> str:
    """A shadow goes without the settings that it cannot use, but a serving model refuses them."""
    prior = "collaborative" if shadow.prior == "collaborative" else "none"
    flags = "pass --model blend"
    if prior == "none" or prior != serving.prior:
        flags += f" --prior {prior}"
    refused = [
        OPTIONS[name].flag
        for name in domain.model_class("blend").unusable(replace(shadow, prior=prior))
        if getattr(serving, name) != OPTIONS[name].default
    ]
    if serving.k == "auto":
        refused.append("--k auto")
    return f"{flags}, and leave out {' and '.join(refused)}" if refused else flags
