"""The parts of the report that show where a model's accuracy comes from, and what was read.

A part that has nothing to show for this profile is None.
"""

from datetime import UTC, datetime, timedelta
from xml.etree.ElementTree import Element

from nextevent.cli.display import in_words
from nextevent.core.accuracy.evaluator import slice_of
from nextevent.core.models.model_set import BASELINE
from nextevent.core.records import MAIN, Recommendation
from nextevent.report.page.charts import line_chart
from nextevent.report.page.elements import Child, note, percent, section, table, tag
from nextevent.report.page.terms import Terms
from nextevent.report.page.verdict import lead_cells
from nextevent.report.run import BLEND, Trial
from nextevent.report.samples import Sample
from nextevent.timelines.evaluation import WITH_HISTORY
from nextevent.timelines.reports.wording import risk_in_words

_PLACEMENTS = {
    "due": "Buy it again: what the shopper will need now",
    "discover": "New for you: what they have never bought",
    "together": "Goes with this item",
    "substitutes": "Instead of this item",
}
# A reader's note that casts doubt on the figures is known by the flag that it advises.
_DOUBTS = {
    "--shuffle": "Most baskets list their items in a fixed order, which flatters any accuracy that "
    "depends on order. Pass --shuffle for a fair figure.",
    "--basket-col": "The baskets look unusual. Check --basket-col.",
    "--item-col": "The items look unusual. Check --item-col.",
}


def learning_curve(trial: Trial, terms: Terms) -> Element | None:
    if len(trial.curve) < 2:
        return None
    lines = {
        terms.model(name): [
            (each.baskets, each.avg_correct[name])
            for each in trial.curve
            if name in each.avg_correct
        ]
        for name in dict.fromkeys((BASELINE, *trial.accuracy))
    }
    warm_up = max((each.baskets for each in trial.curve if each.is_warm_up), default=0)
    meaning = f"How often the first {terms.item} was the next one, in each stretch of the history"
    return section(
        "The learning curve",
        line_chart(lines, warm_up, f"{terms.baskets} learned", meaning),
        note(
            f"{meaning}. ",
            "The shaded part is the warm-up. " if warm_up else None,
            "A line that still rises would gain from more history.",
        ),
    )


def kinds_of_item(trial: Trial, terms: Terms) -> Element | None:
    slices = trial.summary.slices
    kinds = {"repeat": f"An {terms.item} they had before", "new": "One that was new to them"}
    title = f"Repeat and new {terms.item}s"
    if trial.settings.subjects.is_timeline:
        kinds = {WITH_HISTORY: "After the patient's first moment"}
        title = "Where there was something to go on"
    names = list(dict.fromkeys((BASELINE, *trial.accuracy)))
    rows = [
        (
            words,
            percent(slices[kind].steps / trial.accuracy[MAIN].steps),
            *(
                percent(own.hit_rate) if (own := slices.get(slice_of(name, kind))) else None
                for name in names
            ),
        )
        for kind, words in kinds.items()
        if kind in slices
    ]
    headings = "What came next", "Share", *map(terms.model, names)
    explanation = note(f"How often the next {terms.item} was listed.")
    return section(title, table(headings, rows), explanation) if rows else None


def calibration(trial: Trial, terms: Terms) -> Element | None:
    rows = [
        (
            f"{band.risk_from:.0%} to {band.risk_to:.0%}",
            f"{band.predictions:,}",
            percent(band.predicted),
            percent(band.observed),
            "Too few to tell"
            if band.observed_low is None or band.observed_high is None
            else f"{percent(band.observed_low)} to {percent(band.observed_high)}",
        )
        for band in trial.summary.calibration
    ]
    headings = "Risk", "Predictions", "Predicted", "Observed", "95% interval"
    explanation = note(
        f"{terms.model(MAIN)}'s risks within {trial.settings.subjects.horizon}, and how often "
        "the events came, allowing for records that ended sooner."
    )
    return section("Do the risks hold?", table(headings, rows), explanation) if rows else None


def placements(trial: Trial) -> Element | None:
    rows: list[tuple[Child, ...]] = []
    for name in trial.settings.evaluation.score_placement:
        title = tag("span", name, tag("span", _PLACEMENTS.get(name), class_="quiet"))
        if scores := trial.summary.placements.get(name):
            rates = (percent(scores[model].hit_rate) for model in (MAIN, BASELINE))
            own = scores[MAIN]
            rows.append((title, f"{own.steps:,}", *rates, *lead_cells(own.versus_baseline)))
        else:
            rows.append((title, "0", None, None, None, "Nothing in this data to judge it by"))
    headings = (
        "Placement",
        "Items judged",
        "Listed",
        "By its baseline",
        "Lead at first place",
        "Verdict",
    )
    explanation = note(
        "Each is judged on the items that it is meant to find, against the obvious list for its "
        "place. The lead is in points of AvgCorrect. Together and substitutes leave out staples "
        "on purpose, so the best sellers can beat them here. Judge those two by an experiment."
    )
    return section("Each placement", table(headings, rows), explanation) if rows else None


def samples(trial: Trial, terms: Terms) -> Element | None:
    parts: list[Child] = []
    for sample in trial.samples:
        rows = [(entry.name or entry.item, _reason_for(entry)) for entry in sample.listed]
        parts += (
            tag("h3", _asked(sample, trial, terms)),
            table((terms.item.title(), "Why"), rows, texts=2),
        )
    model = terms.model(BLEND if BLEND in trial.accuracy else MAIN)
    horizon = trial.settings.subjects.horizon
    explanation = note(
        f"From the end of the history. {model} made the lists of what comes next.",
        f" Each risk is that of the next {horizon}." if horizon else None,
    )
    return section("Sample lists", explanation, *parts) if parts else None


def _asked(sample: Sample, trial: Trial, terms: Terms) -> str:
    items = " and ".join(trial.names.get(item, item) for item in sample.items)
    if terms.is_clinical:
        return f"For a patient who has had {items or 'nothing yet'}"
    shopper = f"a shopper with {sample.baskets:,} past basket{'s' * (sample.baskets != 1)}"
    if sample.placement in _PLACEMENTS:
        return f"{sample.placement.title()}, for {items or shopper}"
    return f"Next, for {shopper}, whose cart holds {items or 'nothing yet'}"


def _reason_for(entry: Recommendation) -> str:
    risk = risk_in_words(entry)
    reason = in_words(entry.because)
    return reason[:1].upper() + reason[1:] + (f". Risk {risk}" if risk else "")


def rules(trial: Trial, terms: Terms) -> Element | None:
    rows = [
        (
            trial.names.get(rule.if_, rule.if_),
            trial.names.get(rule.then, rule.then),
            f"{'at least ' * rule.at_least}{rule.together:,} of {rule.support:,}",
            percent(rule.confidence),
            f"{rule.lift:,.1f}×",
        )
        for rule in trial.rules
    ]
    counted = terms.subjects if terms.is_clinical else terms.baskets
    headings = "With", "Came", counted.title(), "Share", "Lift"
    explanation = note(f"Lift is that share against the share of all {counted}.")
    return (
        section("The strongest rules", table(headings, rows, texts=2), explanation)
        if rows
        else None
    )


def what_was_read(trial: Trial, terms: Terms, notes: list[str]) -> Element:
    summary = trial.summary
    survey = trial.survey
    groups = {
        "Rejected": summary.rejected_by_reason,
        "Changed nothing": summary.ignored,
        "Left out": summary.left_out,
        "Dropped": summary.dropped,
    }
    rows = [(what, why, f"{n:,}") for what, counts in groups.items() for why, n in counts.items()]
    doubts = [doubt for flag, doubt in _DOUBTS.items() if any(flag in each for each in notes)]
    if survey.stray_events:
        doubts.append(
            f"Events dated far from all the rest: {survey.stray_events:,}. "
            "They were learned, but set no date or span here."
        )
    return section(
        "What was read",
        tag(
            "p",
            f"{summary.events:,} events: {summary.baskets:,} {terms.baskets} of "
            f"{summary.subjects:,} {terms.subjects}, "
            f"with {trial.items:,} distinct {terms.item}s{_span(trial, terms)}.",
        ),
        tag("ul", *(tag("li", each) for each in doubts)) if doubts else None,
        table(("Outcome", "Reason", "Count"), rows, texts=2) if rows else None,
        note(
            "File names, column headings and rejected records can name people, so they are not "
            "on this page. The command printed how it read each file, and the first "
            "rejected record."
        ),
    )


def _span(trial: Trial, terms: Terms) -> str:
    """The first and last dates are each one patient's, so a clinic gets only their years."""
    if not trial.survey.span:
        return ""
    first, last = (
        _date(time, "%Y" if terms.is_clinical else "%Y-%m-%d") for time in trial.survey.span
    )
    return f", in {first}" if terms.is_clinical and first == last else f", from {first} to {last}"


def _date(milliseconds: int, form: str) -> str:
    try:
        return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=milliseconds):{form}}"
    except OverflowError:
        return "before the year 1"
