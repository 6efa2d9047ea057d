"""What commands show a person: tables, progress bars, CSV, and rules in words.

Results go to stdout, and everything else to stderr, so that output can be piped. Users' text stays
text: it is never read as markup, nor as a spreadsheet's formula.
"""

import codecs
import csv
import math
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from pathlib import Path

import msgspec
from rich.console import Console
from rich.table import Table

from nextevent.core.records import (
    MAIN,
    Accuracy,
    Because,
    Difference,
    Habit,
    Interval,
    Recommendations,
    RiskBand,
    Summary,
)
from nextevent.errors import InputError
from nextevent.settings import CATEGORY, SubjectSettings
from nextevent.temporary import draft_of

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_ON_TIMELINES = {
    "baseline": "commonest not yet had",
    "after the first moment": "main, with a history",
    "baseline after the first moment": "commonest, with a history",
    "recurrences": "recurrences",
}
_SECONDS_BETWEEN_NOTES = 10
CAUTION = "A score is an association. It is not a diagnosis or a cause, nor a validated device."
LOSS_NAMES = "0-1", "gamma", "new 0-1", "new gamma"


def console(*, stderr: bool = False) -> Console:
    # Without markup, an item called "[red]" stays text.
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot drive a terminal."""
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)


_OUR_HEADINGS = b"if,then,together,", b"row,prediction,rule", b"basket,prediction,rule"


def tell(message: str) -> None:
    """Say something that is no result."""
    print(printable(message), file=sys.stderr)


def print_json(value: object) -> None:
    print(msgspec.json.encode(value).decode(), flush=True)


def write_csv(path: Path | None, headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """A text that a spreadsheet would run as a formula gets a leading apostrophe."""
    cells = (map(inert, row) for row in chain([headings], rows))
    if path is None:
        csv.writer(sys.stdout, lineterminator="\n").writerows(cells)
        return
    try:
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as earlier:
                if not earlier.read(32).startswith(_OUR_HEADINGS):
                    raise InputError(f"{path} holds something else. Give --out another name.")
        with draft_of(path, replace=True) as file:
            csv.writer(codecs.getwriter("utf-8")(file)).writerows(cells)
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Give --out a file that can be written."
        ) from None


def inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int, str], None]]:
    """A bar on a terminal. The callback takes how much is done, and a few words on it."""
    from rich import progress as bars

    screen = console(stderr=True)
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.fields[status]}", markup=False),
        bars.TimeRemainingColumn(),
        console=screen,
        transient=True,
        refresh_per_second=4,
        disable=not screen.is_terminal,
    ) as bar:
        task = bar.add_task(label, total=total, status="")
        yield lambda done, status: bar.update(task, completed=done, status=status)


def recount_teller() -> Callable[[float], None]:
    """Says how far a recount has come, every few seconds. A short one passes in silence."""
    told_at = time.monotonic()

    def report(share_done: float) -> None:
        nonlocal told_at
        if time.monotonic() - told_at >= _SECONDS_BETWEEN_NOTES:
            told_at = time.monotonic()
            tell(f"Counting the population from the stored histories: {share_done:.0%}")

    return report


def table(*headings: str, numbers: range | tuple[int, ...] = ()) -> Table:
    """An empty table. The columns at `numbers` are aligned right."""
    made = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        made.add_column(heading, justify="right" if index in numbers else "left", overflow="fold")
    return made


def show_accuracy(models: Mapping[str, Accuracy]) -> None:
    """One table if it fits the terminal. Otherwise each group of figures has a table of its own."""
    screen = console()
    whole = _table_of({name: _rates(s) | _losses(s) | _leads(s) for name, s in models.items()})
    unlimited = screen.options.update_width(sys.maxsize)
    if screen.measure(whole, options=unlimited).maximum <= screen.width:
        screen.print(whole)
        return
    screen.print(_table_of({name: _rates(scores) for name, scores in models.items()}))
    for cells_of in (_losses, _leads):
        if rows := {name: cells for name, scores in models.items() if (cells := cells_of(scores))}:
            screen.print()
            screen.print(_table_of(rows))


def _table_of(rows: Mapping[str, Mapping[str, str]]) -> Table:
    """Of each model's cells, by their headings."""
    headings = list(dict.fromkeys(heading for cells in rows.values() for heading in cells))
    made = table("model", *headings, numbers=range(1, len(headings) + 1))
    # In a narrow terminal, a name may break between its words, but not within one.
    made.columns[0].min_width = max(len(word) for name in rows for word in name.split())
    for name, cells in rows.items():
        made.add_row(printable(name), *(cells.get(heading, "") for heading in headings))
    return made


def _rates(scores: Accuracy) -> dict[str, str]:
    rates = {"AvgCorrect": scores.avg_correct, "loss": scores.loss}
    rates |= {"hit rate": scores.hit_rate, "MRR": scores.mrr}
    if scores.coverage is not None:
        rates["coverage"] = scores.coverage
    cells = {"steps": f"{scores.steps:,}"} | {name: f"{rate:.4f}" for name, rate in rates.items()}
    if scores.revenue is not None:
        cells["revenue of hits"] = f"{scores.revenue:,.2f}"
    return cells


def _losses(scores: Accuracy) -> dict[str, str]:
    if not scores.losses:
        return {}
    losses = zip(LOSS_NAMES, msgspec.structs.astuple(scores.losses), strict=True)
    return {name: f"{loss:.4f}" for name, loss in losses}


def _leads(scores: Accuracy) -> dict[str, str]:
    return {
        f"lead over {other}": lead_in_figures(lead)
        for other, lead in (("baseline", scores.versus_baseline), ("main", scores.versus_main))
        if lead
    }


def lead_in_figures(lead: Difference) -> str:
    """
    >>> lead_in_figures(Difference(900, 0.02, -0.01, 0.04)), lead_in_figures(Difference(9, 0.5))
    ('+0.0200 (-0.0100 to +0.0400)', '+0.5000 (too few to tell)')
    """
    interval = "too few to tell" if lead.low is None else f"{lead.low:+.4f} to {lead.high:+.4f}"
    return f"{lead.avg_correct:+.4f} ({interval})"


def show_summary(summary: Summary, subjects: SubjectSettings) -> None:
    """The totals and the accuracy, in the words of the profile."""
    screen = console()
    is_clinical = subjects.profile == "clinical"
    basket = "visit" if is_clinical else "basket"
    if subjects.is_timeline:
        basket = "moment"
    screen.print(
        f"{counted(summary.events, 'event')}, {counted(summary.baskets, basket)}, "
        f"{counted(summary.subjects, 'patient' if is_clinical else 'subject')}, "
        f"{summary.rejected:,} rejected"
    )
    for heading, counts in (
        ("Rejected", summary.rejected_by_reason),
        ("Changed nothing", summary.ignored),
        ("Dropped", summary.dropped),
    ):
        if counts:
            screen.print(f"{heading}: " + ", ".join(f"{n:,} {why}" for why, n in counts.items()))
    if summary.left_out:
        screen.print("Left out:")
        for what, count in Counter(summary.left_out).most_common():
            screen.print(f"{count:>11,}  {what}")
    if summary.earlier_periods:
        screen.print(f"Accuracy is counted since the model changed to {summary.model}.")
    if summary.serving:
        screen.print(f"Serving {summary.serving}")
    screen.print()
    titles = _ON_TIMELINES if subjects.is_timeline else {"baseline": "baseline"}
    beside = {title: summary.slices[n] for n, title in titles.items() if n in summary.slices}
    if summary.accuracy[MAIN].steps:
        show_accuracy(summary.accuracy | beside)
    else:
        screen.print("Nothing was scored, so there is no accuracy to show.")
    if summary.calibration:
        screen.print()
        screen.print(_calibration_table(summary.calibration))
    if summary.placements:
        screen.print()
        screen.print(_placements_table(summary.placements))
    if is_clinical:
        screen.print(f"\n{CAUTION}", style="dim")


def _calibration_table(bands: list[RiskBand]) -> Table:
    headings = "risk", "predictions", "predicted", "observed", "95% interval"
    made = table(*headings, numbers=range(1, 5))
    for band in bands:
        low, high = band.observed_low, band.observed_high
        made.add_row(
            f"{band.risk_from:.0%} to {band.risk_to:.0%}",
            f"{band.predictions:,}",
            f"{band.predicted:.1%}",
            f"{band.observed:.1%}",
            "too few patients" if low is None else f"{low:.1%} to {high:.1%}",
        )
    return made


def _placements_table(placements: Mapping[str, Mapping[str, Accuracy]]) -> Table:
    made = table("placement", "steps", "hit rate", "the baseline's", numbers=range(1, 4))
    for name, by_model in placements.items():
        rates = (f"{each.hit_rate:.4f}" for each in by_model.values())
        made.add_row(name, f"{by_model[MAIN].steps:,}", *rates)
    return made


def show_step(added: str, record: Recommendations, coming: str | None, heading: str) -> None:
    """A demo's list after one add, with the item that came next marked."""
    screen = console()
    shown = table(f"  {heading}", "score", "because", "", numbers=(1,))
    for entry in record.items:
        came = entry.item == coming
        cells = f"  {entry.name or entry.item}", f"{entry.score:.2f}", in_words(entry.because)
        shown.add_row(*cells, "<- next" if came else "", style="green" if came else None)
    screen.print(f"\n+ {added}", style="bold cyan")
    screen.print(shown)


def in_words(because: Because) -> str:
    """The counts behind a recommendation, as a phrase.

    >>> in_words(Because(("salsa",), 3, 4, "personal"))
    'in 3 of your 4 baskets with salsa'
    >>> in_words(Because((), 30, 400, "population", unless=("category:meat",)))
    'in 30 of all 400 baskets without meat'
    """
    if because.habit:
        return _habit_in_words(because.habit)
    if because.interval:
        return _interval_in_words(because.interval)
    if trend := because.trend:
        return (
            f"in {_count(trend.together)} of {_count(trend.support)} recent baskets "
            f"({_share(trend.together, trend.support)}), "
            f"against {_share(because.together, because.support)} usually"
        )
    if taste := because.taste:
        return (
            f"in {taste.together:,} of all {counted(taste.support, 'basket')} "
            f"with {taste.name or taste.item}, which you bought lately"
        )
    if both := because.alongside:
        return (
            f"in {_at_least(because)}{both.together:,} of {counted(both.support, 'patient')} "
            f"with {both.name or both.item}, before it or after"
        )
    return _rule_in_words(because)


def _at_least(because: Because) -> str:
    return "at least " if because.at_least else ""


def _habit_in_words(habit: Habit) -> str:
    if habit.support == 1:
        return "in your last basket"
    return f"in {habit.together:,} of your last {habit.support:,} baskets"


def _interval_in_words(interval: Interval) -> str:
    # Halves round up, as they do in the dashboard.
    days = math.floor(interval.days + 0.5)
    days_since = math.floor(interval.days_since + 0.5)
    every = "day" if days <= 1 else counted(days, "day")
    since = "less than a day" if interval.days_since < 1 else counted(days_since, "day")
    return f"you buy it about every {every}, and last did {since} ago"


def _count(number: float) -> str:
    return f"{number:,.1f}".removesuffix(".0")


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _share(together: float, support: float) -> str:
    """To two significant digits, so that a rare item's share is not shown as none."""
    rounded = Decimal(f"{together / max(1, support):.2g}")
    return f"{rounded:%}"


def _rule_in_words(because: Because) -> str:
    present = " and ".join(because.if_names or because.if_)
    absent = " or ".join(name.removeprefix(CATEGORY) for name in because.unless)
    near = f", within {because.within} places of it" if because.within else ""
    condition = (present and f" with {present}{near}") + (absent and f" without {absent}")
    if because.base_rate is not None:
        against = present and f", against {because.base_rate:.0%} of all"
        counts = f"{_at_least(because)}{because.together:,} of {because.support:,}"
        return f"in {counts} patients{condition}{against}"
    whose = "your" if because.source == "personal" else "all"
    # Only the recency prior lists an item for what lies before the subject's window.
    if because.other and not because.together:
        together = because.other.together
        support = because.other.support
        baskets = "earlier basket"
    else:
        together = because.together
        support = because.support
        baskets = "basket"
    if support != 1:
        baskets += "s"
    return f"in {round(together, 1):,} of {whose} {round(support, 1):,} {baskets}{condition}"
