"""Tallies by name: those of the models, of the slices, or of one placement.

Each such set is a *group*. A subject's parts in a tally are found by the group and the name.
"""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from nextevent.core.accuracy import dates
from nextevent.core.accuracy.accuracy import MODELS, SLICES, Mean, Tally, keys_of
from nextevent.core.accuracy.calibration import Band, band_key, risk_bands
from nextevent.core.records import MAIN, Accuracy, EarlierPeriod
from nextevent.core.subjects.ledger import Parts
from nextevent.core.subjects.scorecard import Scorecard


class Period(Struct, array_like=True):
    """The accuracy of a model that is no longer served. Formats 1 and 2 noted no dates."""

    model: str
    tallies: dict[str, Tally]
    slices: dict[str, Tally]
    calibration: dict[int, Band] = {}
    started: int | None = None
    ended: int | None = None

    def record(self) -> EarlierPeriod:
        figures = accuracies(self.tallies), accuracies(self.slices), risk_bands(self.calibration)
        return EarlierPeriod(self.model, *figures, *map(dates.as_date, (self.started, self.ended)))


def accuracies(tallies: Mapping[str, Tally]) -> dict[str, Accuracy]:
    return {name: tally.accuracy() for name, tally in tallies.items()}


def tally_of(tallies: dict[str, Tally], name: str) -> Tally:
    return tallies.get(name) or tallies.setdefault(name, Tally())


def count_models(
    tallies: dict[str, Tally],
    group: str,
    cards: Mapping[str, Scorecard],
    baseline: Scorecard | None,
    parts: Parts,
) -> None:
    """One basket's cards, each by itself, against the serving model's and against the baseline."""
    main = cards[MAIN]
    for model, card in cards.items():
        tally = tally_of(tallies, model)
        keys = keys_of(group, model)
        tally.count(card, parts, keys)
        if card is not main:
            tally.compare(card.avg_correct - main.avg_correct, parts, keys)
        if baseline and card is not baseline:
            tally.compare_with_baseline(card.avg_correct - baseline.avg_correct, parts, keys)


def means_in(tallies: Mapping[str, Tally], group: str) -> Iterator[tuple[int, Mean]]:
    for name, tally in tallies.items():
        yield from tally.means(keys_of(group, name))


def means_of_period(
    tallies: Mapping[str, Tally], slices: Mapping[str, Tally], bands: Mapping[int, Band]
) -> Iterator[tuple[int, Mean]]:
    """All those of a period, each with its key."""
    yield from means_in(tallies, MODELS)
    yield from means_in(slices, SLICES)
    yield from ((band_key(number), band.came) for number, band in bands.items())


def join_parts(own: Parts, brought: Parts, means: dict[int, Mean]) -> None:
    """Add a merged subject's parts to those of the one that it joins. `means` are by key."""
    for key, part in brought.items():
        n, s = own.get(key, (0, 0))
        if n and key in means:
            means[key].join((n, s), part)
        own[key] = n + part[0], s + part[1]
