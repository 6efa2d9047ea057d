"""Whether nextevent is worth running, by a trial, and what would change a no.

To be worth running, a model must beat the best simple list, and the present lists if any were
given. The headline and every mark in a table come from `mark_of`, so they cannot disagree.
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from nextevent.core.records import MAIN, Accuracy, Difference, RiskBand
from nextevent.display.accuracy import Standing, percent, standing_of
from nextevent.report import given_lists
from nextevent.report.advice import may_be_advised
from nextevent.report.run import Trial

Mark = Standing | Literal["mixed"]

NO_OPENING_LIST = (
    "None of your lists is for an empty cart, so they miss every first item, and no lead over "
    "them is given. Add a list for each subject or for everyone, such as the best sellers."
)
_ANSWERS: dict[Mark, str] = {
    "ahead": "Yes. {model} is clearly ahead of {other}.",
    "mixed": "Only in part. {model} beats {other} with its top pick, but not with its whole list.",
    "level": "Not on this evidence. {model} cannot be told from {other}.",
    "behind": "No. {model} is behind {other}.",
    "unknown": "There is too little data to tell.",
}
_BEST_FIRST: list[Mark] = ["ahead", "mixed", "level", "unknown", "behind"]
# With more than this share of the records unread, the rest may not stand for the whole.
_MOST_UNREAD = 0.2
# A gain of this share of the simple list's accuracy would be worth finding.
_USUAL_GAIN = 0.1


class Verdict(NamedTuple):
    best: str
    """The model that is judged, and that is advised, by its name in the trial's accuracy."""
    headline: str
    is_yes: bool
    over_given: Difference | None
    """Its lead over the lists that were given, if that is a fair comparison."""
    remedies: list[str]
    """What would change the answer, unless it is yes."""


def mark_of(lead: Difference | None, own: Accuracy, other: Accuracy) -> Mark:
    """A lead is in top picks. It is no clear win if the list as a whole does worse."""
    standing = standing_of(lead)
    return "mixed" if standing == "ahead" and own.hit_rate < other.hit_rate else standing


def mark_against(trial: Trial, model: str, other: str) -> Mark:
    return mark_of(trial.leads[model].get(other), trial.accuracy[model], trial.accuracy[other])


def band_verdict(band: RiskBand) -> Literal["holds", "too-high", "too-low", "too-few"]:
    if band.observed_low is None or band.observed_high is None:
        return "too-few"
    if band.predicted > band.observed_high:
        return "too-high"
    return "too-low" if band.predicted < band.observed_low else "holds"


def verdict_on(trial: Trial) -> Verdict:
    best = _best_of(trial)
    answer, is_ahead = _of_lists(trial, best)
    remedies = [] if is_ahead else list(_remedies_for_lists(trial, best))
    if wrong := _of_wrong_risks(trial):
        answer = f"No. {wrong}"
        remedies.insert(
            0,
            "Check that the data says when patients left or died, that --follow-up and --competing "
            "are true of it, and that care or coding did not change part of the way through.",
        )
    elif trial.validation:
        answer += f" {_of_held_risks(trial)}"
    if unread := trial.summary.rejected:
        records = unread + trial.survey.lines
        is_much = unread > _MOST_UNREAD * records
        opening = f"{unread:,} of {records:,} records could not be read."
        answer = f"{opening} {'For the rest alone: ' * is_much}{answer}"
        if is_much or remedies:
            remedies.insert(
                0, "Mend the records that were rejected. The command printed the first of them."
            )
    is_fair = not trial.lists_miss_first_steps
    over_given = trial.leads[best].get(given_lists.NAME) if is_fair else None
    return Verdict(best, answer, not remedies, over_given, remedies)


def _best_of(trial: Trial) -> str:
    """The model that was asked for, unless a rival has a better mark or is clearly ahead of it."""

    def merit(name: str) -> tuple[int, bool, bool, float]:
        mark = mark_against(trial, name, trial.best_simple_list)
        beats_main = standing_of(trial.leads[name].get(MAIN)) == "ahead"
        return -_BEST_FIRST.index(mark), beats_main, name == MAIN, trial.accuracy[name].avg_correct

    return max([MAIN, *may_be_advised(trial)], key=merit)


def _of_lists(trial: Trial, best: str) -> tuple[str, bool]:
    """The answer, and whether it is yes."""
    model = trial.title_of(best)
    other = "the best simple list" if len(trial.simple_lists) > 1 else "the baseline"
    mark = mark_against(trial, best, trial.best_simple_list)
    if mark == "ahead" and given_lists.NAME in trial.accuracy:
        mark = mark_against(trial, best, given_lists.NAME)
        # Lists that miss every first step lose whatever their worth, so only their win is trusted.
        if mark == "unknown" or (trial.lists_miss_first_steps and mark != "behind"):
            unjudged = "but cannot be judged against your present lists"
            return f"{model} is ahead of {other}, {unjudged}.", False
        other = "your present lists"
    answer = _ANSWERS[mark].format(model=model, other=other)
    for name in () if mark == "ahead" or other == "your present lists" else trial.models:
        if mark_against(trial, name, trial.best_simple_list) == "ahead":
            return f"{answer} {trial.title_of(name)} is ahead: try it as --model.", False
    return answer, mark == "ahead"


def _of_wrong_risks(trial: Trial) -> str | None:
    """Good lists do not make up for wrong risks, whether on later patients or in the lists."""
    if trial.validation and trial.validation.has_failed:
        return str(trial.validation.headline)
    # Where risks hold on later patients, the cohort's average explains a band that is too high.
    is_explained = trial.validation and trial.validation.has_held
    for band in trial.summary.calibration:
        said = band_verdict(band)
        if said == "too-low" or (said == "too-high" and not is_explained):
            return f"Do not rely on its risks: {_in_words(band)}."
    return None


def _of_held_risks(trial: Trial) -> str:
    headline = str(trial.validation.headline)
    for band in trial.summary.calibration:
        if band_verdict(band) == "too-high":
            return f"{headline} Some risks were too high: {_in_words(band)}."
    return headline


def _in_words(band: RiskBand) -> str:
    return f"where its lists said {percent(band.predicted)}, {percent(band.observed)} came"


def _remedies_for_lists(trial: Trial, best: str) -> Iterator[str]:
    words, simple = trial.words, trial.best_simple_list
    mark = mark_against(trial, best, simple)
    lead = trial.leads[best].get(simple)
    if mark == "ahead":
        yield (
            NO_OPENING_LIST
            if trial.lists_miss_first_steps
            else (
                f"Check that your present lists were made before the {words.basket}s that they "
                "were scored on. If they were, keep them."
            )
        )
        return
    if lead is None or lead.low is None:
        yield (
            f"Give more history. A verdict needs at least 30 {words.subject}s and some "
            f"hundreds of {words.scored}s, not mostly from a few {words.subject}s."
        )
    elif mark == "mixed":
        yield f"Where only one {words.item} is shown it is a gain already. Try --top 1."
    elif mark == "level":
        margin = lead.avg_correct - lead.low
        gain = max(lead.avg_correct, _USUAL_GAIN * trial.accuracy[simple].avg_correct, 1e-3)
        if margin > gain:
            yield (
                f"Give more history. To show a gain of {100 * gain:.1f} points would take about "
                f"{math.ceil((margin / gain) ** 2):,} times as many {words.subject}s."
            )
    if not trial.survey.span:
        yield f"Give the time of each {words.basket}, so that the models can follow trends."
    if words.use_of_catalogue and not trial.names:
        yield words.use_of_catalogue
    if mark in ("level", "behind"):
        yield f"Until then, “{trial.title_of(simple)}” does about as well or better, with no model."
