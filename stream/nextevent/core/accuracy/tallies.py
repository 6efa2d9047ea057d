"""Tallies by name: those of the models, of the slices, or of one placement.

Each such set is a *group*. A *slice* is the baseline, or a model on only some of the baskets or
steps. Every mean in a tally has a key, under which each subject keeps its own part in that mean.
"""

from collections.abc import Mapping
from functools import cache

from msgspec import Struct

from nextevent.core.accuracy.accuracy import ZERO, Mean, Tally
from nextevent.core.accuracy.calibration import Band, band_key, risk_bands
from nextevent.core.accuracy.dates import as_date
from nextevent.core.models.model_set import BASELINE
from nextevent.core.records import MAIN, Accuracy, EarlierPeriod
from nextevent.core.subjects.scorecard import Scorecard
from nextevent.core.subjects.sums import Parts, figure_key

MODELS = "model"
SLICES = "slice"
"""Two of the groups. That of a placement is its name."""
HISTORY_SLICES = [f"history {baskets}" for baskets in ("0", "1-2", "3-9", "10-29", "30+")]
_USUAL_SLICES = BASELINE, "repeat", "new", "baseline repeat", "baseline new", *HISTORY_SLICES
# Nearly every subject has a part in these, so they get keys of one byte. Add at the end only.
_USUAL = (MODELS, MAIN, ZERO), (MODELS, MAIN, BASELINE), *((SLICES, n, ZERO) for n in _USUAL_SLICES)
_NEVER_RIGHT = Scorecard()


@cache
def _key_of(*figure: str) -> int:
    """That of a mean, from its group, its tally's name and its rival."""
    return _USUAL.index(figure) if figure in _USUAL else figure_key(*figure)


class Period(Struct, array_like=True):
    """The accuracy over the time that one model was served. Its dates may be unknown."""

    model: str
    tallies: dict[str, Tally]
    slices: dict[str, Tally]
    calibration: dict[int, Band] = {}
    started: int | None = None
    ended: int | None = None

    def record(self) -> EarlierPeriod:
        figures = accuracies(self.tallies), accuracies(self.slices), risk_bands(self.calibration)
        return EarlierPeriod(self.model, *figures, as_date(self.started), as_date(self.ended))

    def means(self) -> dict[int, Mean]:
        """By key."""
        of_bands = {band_key(number): band.came for number, band in self.calibration.items()}
        return means_in({MODELS: self.tallies, SLICES: self.slices}) | of_bands


def accuracies(tallies: Mapping[str, Tally]) -> dict[str, Accuracy]:
    return {name: tally.accuracy() for name, tally in tallies.items()}


def count_cards(
    tallies: dict[str, Tally],
    group: str,
    cards: Mapping[str, Scorecard],
    rivals: Mapping[str, Scorecard],
    parts: Parts,
) -> None:
    """Add one basket's cards to the tallies of their names, each with its lead over each rival.

    `parts` are those of the basket's subject.
    """
    rivals = {ZERO: _NEVER_RIGHT, **rivals}
    for name, card in cards.items():
        tally = tallies.get(name) or tallies.setdefault(name, Tally())
        tally.count(card)
        for rival, other in rivals.items():
            if other is not card:
                lead = tally.leads.get(rival) or tally.leads.setdefault(rival, Mean())
                lead.count(card.avg_correct - other.avg_correct, parts, _key_of(group, name, rival))


def means_in(groups: Mapping[str, Mapping[str, Tally]]) -> dict[int, Mean]:
    """By key."""
    return {
        _key_of(group, name, rival): mean
        for group, tallies in groups.items()
        for name, tally in tallies.items()
        for rival, mean in tally.leads.items()
    }


def join_parts(own: Parts, brought: Parts, means: dict[int, Mean]) -> None:
    """Add a merged subject's parts to those of the one that it joins. `means` are by key."""
    for key, part in brought.items():
        n, s = own.get(key, (0, 0))
        if n and key in means:
            means[key].join((n, s), part)
        own[key] = n + part[0], s + part[1]
