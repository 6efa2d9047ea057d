"""The totals and the accuracy of a run, as tables, and what an interval allows one to say."""

import sys
from collections import Counter
from collections.abc import Mapping
from typing import Literal

from msgspec.structs import astuple
from rich.table import Table

from nextevent.core.presentation import Words, counted
from nextevent.core.records import MAIN, Accuracy, Difference, Losses, RiskBand, Summary
from nextevent.display.terminal import console, table

Standing = Literal["ahead", "level", "behind", "unknown"]

_MOST_DIGITS = 8
_LOSS_NAMES = "0-1", "gamma", "new 0-1", "new gamma"


def standing_of(lead: Difference | None) -> Standing:
    """A model is ahead, or behind, only if its whole interval is.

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


def signed(number: float, digits: int) -> str:
    """With more digits where fewer would show it as 0, since its sign may decide a verdict.

    >>> signed(1.23, 1), signed(-0.009, 1), signed(0, 1)
    ('+1.2', '-0.01', '+0.0')
    """
    while number and not round(number, digits) and digits < _MOST_DIGITS:
        digits += 1
    return f"{round(number, digits) + 0.0:+.{digits}f}"


def percent(share: float) -> str:
    """
    >>> percent(0.1234), percent(0), percent(0.0002), percent(0.9999)
    ('12.3%', '0.0%', '<0.1%', '>99.9%')
    """
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def lead_in_figures(lead: Difference, as_points: bool = False) -> str:
    """
    >>> lead_in_figures(Difference(900, 0.02, -0.01, 0.04)), lead_in_figures(Difference(9, 0.5))
    ('+0.0200 (-0.0100 to +0.0400)', '+0.5000 (too few to tell)')
    """

    def shown(share: float) -> str:
        return signed(100 * share, 1) if as_points else signed(share, 4)

    interval = "too few to tell"
    if lead.low is not None and lead.high is not None:
        interval = f"{shown(lead.low)} to {shown(lead.high)}"
    return f"{shown(lead.avg_correct)} ({interval})"


def losses_by_name(losses: Losses) -> dict[str, str]:
    return {name: f"{loss:.4f}" for name, loss in zip(_LOSS_NAMES, astuple(losses), strict=True)}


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
            screen.print("", _table_of(rows))


def _table_of(rows: Mapping[str, Mapping[str, str]]) -> Table:
    """Of each model's cells, by their headings."""
    headings = list(dict.fromkeys(heading for cells in rows.values() for heading in cells))
    lines = ([name, *(cells.get(each, "") for each in headings)] for name, cells in rows.items())
    made = table(["model", *headings], lines, numbers=range(1, len(headings) + 1))
    # In a narrow terminal, a name may break between its words, but not within one.
    made.columns[0].min_width = max(len(word) for name in rows for word in name.split())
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
    return losses_by_name(scores.losses) if scores.losses else {}


def _leads(scores: Accuracy) -> dict[str, str]:
    leads = {"lead over baseline": scores.versus_baseline, "lead over main": scores.versus_main}
    return {heading: lead_in_figures(lead) for heading, lead in leads.items() if lead}


def show_summary(summary: Summary, words: Words) -> None:
    """The totals and the accuracy, in the words of the domain."""
    screen = console()
    screen.print(
        f"{counted(summary.events, 'event')}, {counted(summary.baskets, words.basket)}, "
        f"{counted(summary.subjects, words.subject)}, {summary.rejected:,} rejected"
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
    beside = {title: summary.slices[n] for n, title in words.slices.items() if n in summary.slices}
    if summary.accuracy[MAIN].steps:
        show_accuracy(summary.accuracy | beside)
    else:
        screen.print("Nothing was scored, so there is no accuracy to show.")
    if summary.calibration:
        headings = ["risk", "predictions", "predicted", "observed", "95% interval"]
        bands = (risk_cells(band, f"too few {words.subject}s") for band in summary.calibration)
        screen.print("", table(headings, bands, numbers=range(1, 5)))
    if summary.placements:
        headings = ["placement", "steps", "hit rate", "the baseline's"]
        rows = (
            [name, f"{own[MAIN].steps:,}", *(f"{each.hit_rate:.4f}" for each in own.values())]
            for name, own in summary.placements.items()
        )
        screen.print("", table(headings, rows, numbers=range(1, 4)))
    if words.brief_caution:
        screen.print(f"\n{words.brief_caution}", style="dim")


def risk_cells(band: RiskBand, no_interval: str) -> list[str]:
    """The band, its predictions, the predicted and the observed risk, and the latter's interval.

    What was observed in too few patients for an interval is left out.
    """
    cells = [f"{band.risk_from:.0%} to {band.risk_to:.0%}", f"{band.predictions:,}"]
    cells.append(percent(band.predicted))
    if band.observed_low is None or band.observed_high is None:
        return [*cells, "", no_interval]
    interval = f"{percent(band.observed_low)} to {percent(band.observed_high)}"
    return [*cells, percent(band.observed), interval]
