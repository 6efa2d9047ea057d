"""What all shards of a process share, and where a shard's pipeline is put together.

Creating an engine builds the models once, so bad settings fail before any state is touched.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any

from msgspec.structs import replace

from nextevent.core.accuracy.evaluator import Evaluator
from nextevent.core.accuracy.experiment import ArmDesign
from nextevent.core.accuracy.totals import Totals
from nextevent.core.arrival import wall_clock
from nextevent.core.catalogue.catalogue import Catalogue
from nextevent.core.domain import domain_of
from nextevent.core.models.learned import Learned
from nextevent.core.models.model import Environment, Model
from nextevent.core.models.model_set import ModelSet
from nextevent.core.models.placements import Placements
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.pipeline.answering import Answerer
from nextevent.core.pipeline.handler import Count, HandlerParts, SendAway, Subjects
from nextevent.core.pipeline.pipeline import Pipeline
from nextevent.core.population.copy import PopulationCopy
from nextevent.core.population.statistic import Statistic, mask_of
from nextevent.core.population.view import PopulationView
from nextevent.core.questions import Request
from nextevent.core.side_table import SideTable
from nextevent.core.subjects.subject import Subject
from nextevent.core.subjects.trend_clock import TrendClock
from nextevent.errors import SettingsError
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.runtime.catalogue_file import CatalogueFile
from nextevent.runtime.memory import Memory
from nextevent.runtime.model_classes import ModelClasses
from nextevent.settings import EvaluationSettings, ModelSettings, Settings
from nextevent.settings.arms import arms_of
from nextevent.settings.registry import PAPERS_MODEL
from nextevent.settings.stored import for_tables
from nextevent.state.cache import SubjectCache

# Long enough for a nightly job that is a little late.
_UNASKED_MS = 36 * 3_600_000

Guests = Mapping[str, type[Model[Any]]]
"""Shadows that no setting can name."""


class Engine:
    def __init__(
        self,
        settings: Settings,
        is_watched: bool = False,
        guests: Guests | None = None,
        is_serving: bool = False,
    ) -> None:
        """`is_watched` if the slices that only the dashboard shows should be counted.

        `is_serving` if events must not wait for background work, nor stop for a user's own model
        that fails.
        """
        self._classes = ModelClasses(settings, is_serving)
        self.settings = settings
        self.domain = domain_of(settings.subjects)
        self.vocabulary = Vocabulary()
        self.catalogue = Catalogue(self.vocabulary, settings, self.domain.catalogue)
        self.toolkit = Toolkit(settings, self.vocabulary, self.catalogue)
        self.memory = Memory(settings.limits.cache_mb)
        self.copy = PopulationCopy(self.vocabulary, self.domain.declared, self.memory.row_copies)
        """A worker's. Embedded it stays empty."""
        self.population = self.copy.view
        self.complete_statistics = 0
        """Those of which that copy is complete, as a mask."""
        self.memory.rows.charge(self.population)
        self._is_watched = is_watched
        self._is_serving = is_serving
        self._guests = guests or {}
        self._started: list[str] = []
        self._asked_at: dict[str, int] = {}
        self._rules_asked_at: dict[Statistic, int] = {}

        models = self.build_models(Learned())
        models.warn_of_unused_settings()
        if settings.evaluation.losses and not any(m.has_losses for m in models.scored.values()):
            raise SettingsError(f"--losses has no meaning for {models.role}. Leave it out.")
        self._for_next = mask_of(self.domain.statistics) | models.statistics
        self.statistics = self._for_next
        """Those that must be counted, as a mask."""
        self._weights_for_next = [model.learns_into for model in models.learners]
        self.rule_statistic = self.domain.terms.statistic(settings.ranking.directed)
        """The one whose rules the dashboard and `nextevent rules` show."""
        self.serves_own_state = models.serves_own_state
        self.design = tuple(
            ArmDesign(arm.name, arm.share, models.descriptions.get(arm.name))
            for arm in arms_of(settings.evaluation)
        )
        """Of the experiment, if there is one."""
        self._placements = self.build_placements(Learned())
        for name in settings.evaluation.score_placement:
            self.start_placement(name)

        is_remembered = "catalogue" in settings.intent.remembered
        self.catalogue_file = CatalogueFile(
            for_tables(settings), self.catalogue, is_remembered, waits=is_watched
        )

        self._strangers = SubjectCache(lambda key: None, self.domain, self.vocabulary, 1, budget=0)
        """Subjects of whom nothing is known, and nothing is kept."""
        self.blank_side_table = self.domain.side_table(self.toolkit, None, 0)
        """For subjects that no shard holds."""
        _, self._for_strangers = self.build_pipeline(
            models,
            self._placements,
            self._strangers,
            Totals(),
            self.blank_side_table,
            TrendClock(),
            self.population,
        )

    def build_models(self, learned: Learned) -> ModelSet:
        environment = Environment(self.toolkit, self.domain.terms, learned)
        settings = self.settings
        models = ModelSet(settings.ranking, settings.evaluation, environment, self._classes.named)
        for name, model_class in self._guests.items():
            models.add_guest(name, model_class(settings.ranking, environment))
        return models

    def build_placements(self, learned: Learned) -> Placements:
        environment = Environment(self.toolkit, self.domain.terms, learned)
        return Placements(self.domain, environment, self._started)

    def start_placement(self, name: str) -> int:
        """While it is asked for, count what it needs, and let it learn. Returns that, as a mask."""
        statistics = self._placements.statistics_of(name)
        self._asked_at[name] = wall_clock()
        if name not in self._started:
            self._started.append(name)
            self.statistics |= statistics
        return statistics

    def start_only(self, placement: str) -> None:
        """Count and train for this placement alone, and not for `next`."""
        self.statistics = self.start_placement(placement)
        self._weights_for_next = []

    @property
    def started_placements(self) -> Sequence[str]:
        return self._started

    def weights_of(self, placement: str) -> str | None:
        """The name under which it learns, if it does."""
        return self._placements[placement].learns_into

    @property
    def weights_needed(self) -> set[str]:
        """The names under which the models and the started placements learn."""
        return set(filter(None, [*self._weights_for_next, *map(self.weights_of, self._started)]))

    def start_rules(self, statistic: Statistic) -> int:
        """While the dashboard shows these rules, count them. Returns what that needs, as a mask.

        Nothing is counted for it where the user has chosen to do without the population.
        """
        if not self._for_next:
            return 0
        self._rules_asked_at[statistic] = wall_clock()
        self.statistics |= mask_of([statistic])
        return mask_of([statistic])

    def stop_unasked_placements(self) -> None:
        """Those that nobody has asked for lately, and rules too. `--score-placement` keeps one."""
        oldest = wall_clock() - _UNASKED_MS
        kept = self.settings.evaluation.score_placement
        wanted = [name for name in self._started if name in kept or self._asked_at[name] > oldest]
        rules = {each: time for each, time in self._rules_asked_at.items() if time > oldest}
        if wanted != self._started or rules != self._rules_asked_at:
            self._started[:] = wanted
            self._rules_asked_at = rules
            needs = map(self._placements.statistics_of, wanted)
            self.statistics = reduce(or_, needs, self._for_next | mask_of(rules))

    def build_stand_in(self, learned: Learned, totals: Totals, statistics: int) -> ModelSet | None:
        """What serves until the configured model is counted and trained: the last one to serve.

        The paper's model stands in if that was never noted, or was a user's own that is gone.
        """
        if totals.model is None and not totals.events:
            return None
        environment = Environment(self.toolkit, self.domain.terms, learned)
        default = ModelSettings(model=PAPERS_MODEL, top=self.settings.ranking.top)
        last = totals.model if totals.model and self._classes.knows(totals.model.model) else None
        for settings in [last] if last else [default, replace(default, prior="none")]:
            models = ModelSet(settings, EvaluationSettings(), environment, self._classes.named)
            if models.keep_to(statistics):
                return models
        return None

    def build_pipeline(
        self,
        models: ModelSet,
        placements: Placements,
        subjects: Subjects[Subject],
        totals: Totals,
        side_table: SideTable,
        clock: TrendClock,
        population: PopulationView,
        count: Count | None = None,
        send_away: SendAway | None = None,
    ) -> tuple[Pipeline, Answerer]:
        """With no `send_away` there is no other shard, and a close shows in every later list."""
        parts = HandlerParts(
            self.domain,
            self.toolkit,
            models,
            placements,
            subjects,
            Evaluator(self.settings.evaluation, models, totals, self._is_watched),
            totals,
            side_table,
            clock,
            population,
            count,
            send_away,
        )
        handler = self.domain.handler(parts)
        return Pipeline(parts, handler, self._is_serving), Answerer(parts, handler)

    def answer_without_history(self, request: Request, is_degraded: bool) -> bytes:
        """As `Shard.answer`, from the copy of the population alone."""
        stranger = self._strangers.for_reading(request.subject)
        return self._for_strangers.answer(stranger, request, is_degraded)
