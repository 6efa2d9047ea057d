"""Replays the input once, with its rivals, the simple lists and every placement beside the model.

All figures come from the engine's own totals, so they are those of `replay` with the same shadows.
The warm-up is scored too, for the learning curve, but in a period of its own.
"""

import statistics
import time
from collections.abc import Iterable, Iterator
from pkgutil import resolve_name
from typing import Any, NamedTuple

from nextevent.core.accuracy.totals import Totals
from nextevent.core.domain import domain_of
from nextevent.core.events import Batch
from nextevent.core.models.model_set import BASELINE
from nextevent.core.presentation import Words
from nextevent.core.records import MAIN, Accuracy, Difference, Rejected, Summary
from nextevent.errors import InputError
from nextevent.report import given_lists
from nextevent.report.given_lists import GivenLists, Owner
from nextevent.report.samples import Sample, sample_lists, strongest_rules
from nextevent.report.survey import Survey, cut
from nextevent.research.studies.listing import ListedRule
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import Settings

BLEND = "blend"
_STRETCHES = 12
_TITLES = {
    BASELINE: "The baseline",
    BLEND: "The blend",
    given_lists.NAME: "Your present lists",
}


class Stretch(NamedTuple):
    """A part of the input, for the learning curve."""

    baskets: int
    """Those that had been learned by its end."""
    is_warm_up: bool
    avg_correct: dict[str, float]


class Trial(NamedTuple):
    settings: Settings
    survey: Survey
    summary: Summary
    leads: dict[str, dict[str, Difference | None]]
    """By model, and then by what it is paired with: `main`, the baseline and any fixed list."""
    unscored: int
    """The baskets of the warm-up."""
    curve: list[Stretch]
    first_rejected: Rejected | None
    """For the person who ran it. It quotes the input, so it is not for the page."""
    samples: list[Sample]
    rules: list[ListedRule]
    names: dict[str, str]
    items: int
    events_a_second: float
    """Of CPU time, for all models together. It is the median over the pieces of the input."""
    cache_mb: int
    """What would have held the population's rows whole."""
    lists_miss_first_steps: bool
    """Whether lists were given, and none of them is for an empty cart."""
    catalogue_misfit: str | None
    validation: Any
    """From `Domain.validation`. It has a `headline`, `has_failed` and `has_held`."""

    @property
    def accuracy(self) -> dict[str, Accuracy]:
        return self.summary.accuracy | {BASELINE: self.summary.slices[BASELINE]}

    @property
    def words(self) -> Words:
        return domain_of(self.settings.subjects).words

    @property
    def simple_lists(self) -> list[str]:
        """What could be listed with no model."""
        return list(domain_of(self.settings.subjects).simple_lists) or [BASELINE]

    @property
    def best_simple_list(self) -> str:
        return max(self.simple_lists, key=lambda name: self.accuracy[name].avg_correct)

    @property
    def models(self) -> list[str]:
        fixed = (*self.simple_lists, given_lists.NAME)
        return [name for name in self.summary.accuracy if name not in fixed]

    @property
    def everything_scored(self) -> list[str]:
        return list(dict.fromkeys([*self.simple_lists, *self.summary.accuracy]))

    def title_of(self, name: str) -> str:
        """What the page calls a model, from its name in the accuracy."""
        name = self.settings.ranking.model if name == MAIN else name
        if name == domain_of(self.settings.subjects).usual_model:
            return "The default"
        return {**_TITLES, **self.words.simple_lists}.get(name, f"The model {name}")


def rivals_of(settings: Settings) -> list[str]:
    """The models that may be advised in place of the one that serves: the default and the blend."""
    domain = domain_of(settings.subjects)
    if not domain.guide.reports_blend:
        return []
    return [name for name in (domain.usual_model, BLEND) if name != settings.ranking.model]


def with_rivals(settings: Settings) -> Settings:
    """The rivals run as shadows, and every placement is scored."""
    shadows = tuple(dict.fromkeys([*settings.evaluation.shadow, *rivals_of(settings)]))
    placements = tuple(domain_of(settings.subjects).placements)
    return settings.changed(shadow=shadows, score_placement=placements)


def run_trial(
    settings: Settings,
    survey: Survey,
    batches: Iterable[Batch],
    warm_up: float,
    lists: dict[Owner, list[str]] | None,
) -> Trial:
    """Raises InputError if nothing is left to score, or if none of `lists` applies to anything."""
    simple_lists = domain_of(settings.subjects).simple_lists
    guests = {name: resolve_name(path) for name, path in simple_lists.items()}
    if lists is not None:
        guests[given_lists.NAME] = GivenLists
    with Embedded(settings, use="studying", guests=guests) as runtime:
        guest = runtime.shard.models.scored.get(given_lists.NAME)
        if isinstance(guest, GivenLists) and lists:
            guest.lists = lists
        totals = runtime.shard.totals
        curve = _Curve(totals)
        first_rejected = None
        unscored = 0
        rates = []
        for piece, is_scored, ends_stretch in _pieces(batches, survey, warm_up):
            if is_scored and curve.is_warm_up:
                curve.end_stretch()
                unscored = totals.tallies[MAIN].baskets if totals.tallies else 0
                totals.start_period()
                curve.begin_scoring()
            started = time.process_time()
            rejected = runtime.process(piece).rejected
            first_rejected = first_rejected or next(iter(rejected), None)
            rates.append(piece.unbundled_length() / max(1e-6, time.process_time() - started))
            if ends_stretch:
                curve.end_stretch()
        curve.end_stretch()

        if curve.is_warm_up or BASELINE not in totals.slices:
            raise InputError(
                "Nothing is left to score after the warm-up. Lower --warm-up, or check with "
                "`nextevent inspect` that the file's baskets close."
            )
        if isinstance(guest, GivenLists) and not guest.has_answered:
            raise InputError(
                "No list in --lists is for a subject, a basket or an item of these events. "
                "Give it the same ids."
            )
        rules = strongest_rules(runtime, survey)
        listings = runtime.engine.catalogue.listings
        counts = runtime.shard.population.counts
        memory = runtime.engine.memory
        growth = 2 if counts.is_lagging else counts.bytes_held / memory.rows.limit
        return Trial(
            settings,
            survey,
            runtime.shard.summary(),
            {
                name: {rival: mean.difference() for rival, mean in tally.leads.items()}
                for name, tally in totals.tallies.items()
            },
            unscored,
            curve.stretches,
            first_rejected,
            sample_lists(runtime, rules, BLEND, survey),
            rules,
            {item: each.name for item, each in listings.items() if each.name},
            int((counts.view.popularity.support > 0).sum()) or len(runtime.engine.vocabulary),
            statistics.median(rates),
            round(settings.limits.cache_mb * growth),
            lists is not None and not given_lists.has_opening_list(lists),
            runtime.catalogue_misfit,
            runtime.engine.domain.validation(runtime.shard),
        )


def _pieces(
    batches: Iterable[Batch], survey: Survey, warm_up: float
) -> Iterator[tuple[Batch, bool, bool]]:
    """Each with whether it is scored, and whether a stretch of the curve ends with it."""
    length = -(-survey.records // _STRETCHES)
    position = 0
    is_scored = warm_up == 0
    unscored = survey.warm_up(warm_up)
    for batch in batches:
        size = len(batch.events)
        past = (n for n, e in enumerate(batch.events) if unscored.is_over_at(e, position + n))
        scored_from = 0 if is_scored else next(past, size)
        for start, piece in cut(batch, [scored_from, *range(-position % length, size, length)]):
            is_scored = start >= scored_from
            begin = position + start
            yield piece, is_scored, begin // length < (begin + len(piece.events)) // length
        position += size


class _Curve:
    """Each stretch's accuracy is what the running totals have gained since the last."""

    def __init__(self, totals: Totals) -> None:
        self.stretches: list[Stretch] = []
        self.is_warm_up = True
        self._totals = totals
        self._before = self._sums()

    def begin_scoring(self) -> None:
        self.is_warm_up = False
        self._before = self._sums()

    def end_stretch(self) -> None:
        sums = self._sums()
        avg_correct = {}
        for name, (baskets, correct) in sums.items():
            baskets_before, correct_before = self._before.get(name, (0, 0.0))
            if baskets != baskets_before:
                avg_correct[name] = (correct - correct_before) / (baskets - baskets_before)
        if avg_correct:
            self.stretches.append(Stretch(self._totals.baskets, self.is_warm_up, avg_correct))
        self._before = sums

    def _sums(self) -> dict[str, tuple[int, float]]:
        """By model: the baskets that have been scored, and the sum of their AvgCorrect."""
        totals = self._totals
        tallies = totals.tallies | {n: each for n, each in totals.slices.items() if n == BASELINE}
        return {n: (t.baskets, t.correct_shares) for n, t in tallies.items()}
