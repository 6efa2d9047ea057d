"""The page of `nextevent report`: one HTML file that loads nothing and runs no script.

It opens with the answer, and then gives the evidence. Every figure is one of the trial's. The
words are in page.html, and this file gives that template its values and filters.

It is made to be mailed. So the only text of the input's that reaches it is the names of items:
never a file's name, a reader's note or why a record was rejected, any of which can name a person.
"""

from datetime import UTC, datetime, timedelta
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from nextevent.core.accuracy.evaluator import slice_of
from nextevent.core.domain import domain_of
from nextevent.core.presentation import counted
from nextevent.core.records import Recommendation
from nextevent.display.accuracy import percent, risk_cells, signed, standing_of
from nextevent.report.advice import Advice, commands_for
from nextevent.report.page.charts import Chart
from nextevent.report.run import Trial
from nextevent.report.verdict import NO_OPENING_LIST, Verdict, band_verdict, mark_against, mark_of

# A reader's note that casts doubt on the figures is known by what it advises.
_DOUBTS = {
    "--shuffle": "Most baskets list their items in a fixed order, which flatters any accuracy that "
    "depends on order. Pass --shuffle for a fair figure.",
    "Check --basket-col": "The baskets look unusual. Check --basket-col.",
    "Check --item-col": "The items look unusual. Check --item-col.",
}


def page_of(
    trial: Trial, verdict: Verdict, advice: Advice, notes: list[str], has_config: bool
) -> bytes:
    """`notes` are what the readers told of the files. None is quoted, and no file is named."""
    domain = domain_of(trial.settings.subjects)
    templates = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,  # So the names of items stay text, whatever they hold.
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(percent=percent, number="{:,.0f}".format, points=_points)
    templates.filters.update(counted=counted, standing=standing_of, reason=_reason_for)
    templates.filters.update(titled=trial.title_of, named=lambda item: trial.names.get(item, item))
    # The other simple lists would only crowd the curve and the table by kind.
    lesser = set(trial.simple_lists) - {trial.best_simple_list}
    models = [name for name in trial.everything_scored if name not in lesser]
    kinds = [kind for kind in domain.words.kinds if kind in trial.summary.slices]
    page = templates.get_template("page.html").render(
        trial=trial,
        verdict=verdict,
        advice=advice,
        mark_of=mark_of,
        mark_against=partial(mark_against, trial),
        has_config=has_config,
        commands=commands_for(trial.settings, "--config SAVED" if has_config else advice.flags),
        words=domain.words,
        models=models,
        hit_rates={kind: [_hit_rate(trial, name, kind) for name in models] for kind in kinds},
        chart=Chart(trial.curve) if len(trial.curve) > 1 else None,
        risks=[(risk_cells(band, ""), band_verdict(band)) for band in trial.summary.calibration],
        span=_span(trial, domain.guide.is_confidential),
        doubts=[doubt for flag, doubt in _DOUBTS.items() if any(flag in each for each in notes)],
        no_opening_list=NO_OPENING_LIST,
    )
    return f"{page}\n".encode(errors="replace")


def _hit_rate(trial: Trial, model: str, kind: str) -> str:
    own = trial.summary.slices.get(slice_of(model, kind))
    return percent(own.hit_rate) if own else ""


def _points(difference: float) -> str:
    return signed(100 * difference, 1).replace("-", "\N{MINUS SIGN}")


def _reason_for(entry: Recommendation) -> str:
    reason = entry.in_words()
    return reason[:1].upper() + reason[1:]


def _span(trial: Trial, is_confidential: bool) -> str:
    """The first and last dates are each one subject's, so if that is a secret, only their years."""
    if not trial.survey.span:
        return ""
    form = "%Y" if is_confidential else "%Y-%m-%d"
    first, last = (_date(time, form) for time in trial.survey.span)
    return f", in {first}" if is_confidential and first == last else f", from {first} to {last}"


def _date(milliseconds: int, form: str) -> str:
    try:
        return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=milliseconds):{form}}"
    except OverflowError:
        return "before the year 1"
