"""The parts of the report that a decision rests on: the answer, the models, and how to start."""

from xml.etree.ElementTree import Element

from nextevent.core.models.model_set import BASELINE
from nextevent.core.records import Accuracy, Difference
from nextevent.report import given_lists
from nextevent.report.advice import Advice, lead_of, standing_of
from nextevent.report.page.elements import Child, note, percent, points, section, table, tag
from nextevent.report.page.terms import Terms
from nextevent.report.run import Trial

_ANSWERS = {
    "ahead": "Yes. {model} is clearly ahead of {other}.",
    "level": "Not on this evidence. {model} cannot be told from {other}.",
    "behind": "No. {model} is behind {other}.",
    "unknown": "There is too little data to tell.",
}
NO_OPENING_LIST = (
    "None of your lists is for an empty cart, so they miss every first item, and no lead over "
    "them is given. Add a list for each subject or for everyone, such as the best sellers."
)
_STANDINGS = {
    "ahead": "Ahead",
    "level": "No clear difference",
    "behind": "Behind",
    "unknown": "Too few to tell",
}


def headline(advice: Advice, terms: Terms) -> str:
    """To be worth running it must beat the baseline, and any present lists too."""
    model = terms.model(advice.best)
    if advice.over_given is None or advice.over_baseline != "ahead":
        return _ANSWERS[advice.over_baseline].format(model=model, other="the baseline")
    if advice.over_given == "unknown":
        return f"{model} is ahead of the baseline, but cannot be judged against your present lists."
    return _ANSWERS[advice.over_given].format(model=model, other="your present lists")


def answer(trial: Trial, advice: Advice, terms: Terms) -> Element:
    accuracy = trial.accuracy
    best = accuracy[advice.best]
    baseline = accuracy[BASELINE]
    given = None
    if given_lists.NAME in accuracy:
        is_fair = not trial.lists_miss_first_steps
        lead = lead_of(trial, advice.best, given_lists.NAME) if is_fair else None
        given = tag(
            "p",
            f"Your present lists got {percent(accuracy[given_lists.NAME].avg_correct)}. ",
            f"The lead is {points(lead.avg_correct)} points ({_range(lead)}). " if lead else None,
            "Lists that were made after these events have seen their answers, and score too well.",
        )
    limit = "It does not show that acting on a list helps a patient."
    if not terms.is_clinical:
        limit = (
            "Whether it sells more is another question, which an experiment with a holdout answers."
        )
    return section(
        "Is it worth running?",
        tag("p", headline(advice, terms), class_="verdict"),
        tag(
            "p",
            f"Its first {terms.item} was the very next one {percent(best.avg_correct)} of the "
            f"time, and its list of {trial.settings.ranking.top} held the next one "
            f"{percent(best.hit_rate)} of the time. The baseline, which lists {terms.baseline}, "
            f"got {percent(baseline.avg_correct)} and {percent(baseline.hit_rate)}.",
        ),
        given,
        tag("p", NO_OPENING_LIST, class_="caution") if trial.lists_miss_first_steps else None,
        note(f"This measures how well the past would have been foretold. {limit}"),
    )


def models(trial: Trial, terms: Terms) -> Element:
    accuracy = {BASELINE: trial.accuracy[BASELINE]} | trial.accuracy
    headings = (
        "Model",
        "First was next",
        "Next was listed",
        "Lead, in points",
        "Against the baseline",
    )
    rows = [
        (
            terms.model(name),
            _with_interval(own),
            percent(own.hit_rate),
            *lead_cells(own.versus_baseline),
        )
        for name, own in accuracy.items()
    ]
    return section(
        "The models",
        table(headings, rows),
        note(
            f"All were scored on the same {accuracy[BASELINE].baskets:,} {terms.scored}, each "
            f"before it was learned. The first {trial.unscored:,} were a warm-up, and are left "
            "out. The two rates are AvgCorrect and the hit rate, and the lead is in the first. "
            f"Ranges are 95% intervals over {terms.subjects}. With too few, there is none."
        ),
    )


def lead_cells(lead: Difference | None) -> tuple[Child, Child]:
    if lead is None:
        return None, None
    standing = standing_of(lead)
    return (
        tag("span", points(lead.avg_correct), tag("span", _range(lead), class_="quiet")),
        tag("span", _STANDINGS[standing], class_=standing),
    )


def how_to_start(trial: Trial, advice: Advice) -> Element:
    rate = round(trial.events_a_second, -2)
    machine = f"Allow {advice.memory_mb:,} MB of memory for each process. "
    machine += f"This trial ran all its models at {rate:,.0f} events a second on one core. "
    if advice.cores is None:
        machine += "The events have no times, so your busiest hour is unknown."
    else:
        machine += f"Your busiest hour had {trial.survey.busiest_hour:,} events. "
        machine += (
            "One core is enough, with no need for Kafka."
            if advice.cores == 1
            else f"Start with {advice.cores} Kafka workers and {3 * advice.cores} partitions."
        )
    commands = (
        f"nextevent replay FILE --state state --backfill {advice.flags}",
        f"nextevent serve --state state {advice.flags}",
    )
    return section(
        "How to start",
        tag("p", "Load the history, and then serve it. Add any other flags that this report had."),
        *(tag("pre", command) for command in commands),
        tag("p", machine),
        note(
            "That allows live events five times this trial's cost, and keeps each core half idle."
        ),
    )


def _range(lead: Difference) -> str:
    if lead.low is None or lead.high is None:
        return "no interval"
    return f"{points(lead.low)} to {points(lead.high)}"


def _with_interval(own: Accuracy) -> Element:
    interval = None
    if own.low is not None and own.high is not None:
        interval = tag("span", f"{percent(own.low)} to {percent(own.high)}", class_="quiet")
    return tag("span", percent(own.avg_correct), interval)
