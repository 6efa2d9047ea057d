"""What all shards of a process share, and where a shard's pipeline is put together.

This is the one place that reads all the settings: every part gets from here the group or the values
that it needs. Creating an engine builds the models once, so bad settings fail before any state is
touched.
"""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from pathlib import Path

from msgspec.structs import replace

from nextevent.baskets.flagging import Flagger
from nextevent.baskets.history import History
from nextevent.baskets.lists.sentences import NO_SENTENCES, templates
from nextevent.baskets.placements.placements import Placements
from nextevent.baskets.ranker import Ranker
from nextevent.core.accuracy.evaluator import Evaluator
from nextevent.core.accuracy.experiment import ArmDesign
from nextevent.core.accuracy.totals import Totals
from nextevent.core.arrival import wall_clock
from nextevent.core.catalogue.catalogue import Catalogue
from nextevent.core.domain import domain_of
from nextevent.core.models.learned import Learned
from nextevent.core.models.model import Environment, Model
from nextevent.core.models.model_set import ModelSet
from nextevent.core.models.toolkit import Toolkit
from nextevent.core.pipeline.answering import Answerer
from nextevent.core.pipeline.handler import Count, HandlerParts, SendAway, Subjects
from nextevent.core.pipeline.pipeline import Pipeline
from nextevent.core.population.copy import PopulationCopy
from nextevent.core.population.statistic import mask_of
from nextevent.core.population.view import PopulationView
from nextevent.core.questions import Request
from nextevent.core.subjects.claim import Claim
from nextevent.core.subjects.mark import Mark
from nextevent.core.subjects.subject import Subject
from nextevent.core.subjects.trend_clock import TrendClock
from nextevent.errors import InputError, SettingsError
from nextevent.io.catalogue import read_roll_up
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.research.classify.decision_list import load
from nextevent.runtime.catalogue_file import CatalogueFile
from nextevent.runtime.memory import Memory
from nextevent.runtime.model_classes import ModelClasses
from nextevent.settings import EvaluationSettings, ModelSettings, Settings
from nextevent.settings.arms import arms_of
from nextevent.settings.stored import file_of, for_tables
from nextevent.timelines.names.descriptions import Descriptions
from nextevent.timelines.names.shared_names import SharedNames
from nextevent.timelines.roll_up import RollUp

# Long enough for a nightly job that is a little late.
_UNASKED_MS = 36 * 3_600_000

Guests = Mapping[str, type[Model]]
"""Shadows that no setting can name."""


class _Strangers:
    """`Subjects` of whom nothing is known, and nothing is kept."""

    is_over_budget = False

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def for_update(self, subject_id: str) -> Subject:
        return Subject(subject_id, History({}, self._vocabulary), ids_kept=1)

    def with_hash(self, identity: bytes) -> Subject | None: ...

    def store_mark(self, subject: Subject) -> None: ...

    def mark_of(self, identity: bytes) -> Mark | None: ...

    def claim_on(self, record: bytes) -> Claim | None: ...

    def store_claim(self, claim: Claim) -> None: ...

    def remove(self, subject: Subject, is_erasure: bool) -> None: ...

    def trim(self) -> None: ...


class Engine:
    def __init__(
        self,
        settings: Settings,
        is_watched: bool = False,
        guests: Guests | None = None,
        is_serving: bool = False,
    ) -> None:
        """`is_watched` if the slices that only the dashboard shows should be counted.

        `is_serving` if a user's own model that fails must not stop the process.
        """
        self._classes = ModelClasses(settings, is_serving)
        self.settings = settings
        self.domain = domain_of(settings.subjects)
        self.vocabulary = Vocabulary()
        is_shop = not self.domain.terms.counts_subjects
        self.catalogue = Catalogue(
            self.vocabulary,
            settings.ranking,
            settings.items.block,
            settings.subjects.predict,
            settings.items.sensitive,
            self.domain.only_left,
            is_shop,
        )
        self.names = SharedNames(self.catalogue, settings)
        self.memory = Memory(settings.limits.cache_mb)
        self.copy = PopulationCopy(self.vocabulary, self.domain.declared, self.memory.row_copies)
        """A worker's. Embedded it stays empty."""
        self.population = self.copy.view
        self.complete_statistics = 0
        """Those of which that copy is complete, as a mask."""
        self.memory.rows.charge(self.population)
        self._is_watched = is_watched
        self._guests = guests or {}
        with file_of(settings, "sentences") as own_sentences:
            sentences = templates(own_sentences) if is_shop else NO_SENTENCES
        self._toolkit = Toolkit(self.vocabulary, self.catalogue, sentences)
        self._started: list[str] = []
        self._asked_at: dict[str, int] = {}

        models = self.build_models(Learned())
        models.warn_of_unused_settings()
        if settings.evaluation.losses and not any(m.scoring_rule for m in models.scored.values()):
            raise SettingsError(f"--losses has no meaning for {models.role}. Leave it out.")
        self._for_next = mask_of(self.domain.statistics) | models.statistics
        self.statistics = self._for_next
        """Those that must be counted, as a mask."""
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

        tables = for_tables(settings)
        with file_of(settings, "classifier") as classifier:
            self._flagger = _flagger_from(classifier) if classifier else None
        with file_of(settings, "roll_up") as roll_up:
            self._roll_up = RollUp(read_roll_up(roll_up, tables.inputs) if roll_up else {})
        self.catalogue_file = CatalogueFile(
            tables, self.catalogue, "catalogue" in settings.intent.remembered, is_patient=is_watched
        )

        self._strangers = _Strangers(self.vocabulary)
        descriptions = Descriptions(self.names, ())
        _, self._for_strangers = self.build_pipeline(
            models,
            self._placements,
            self._strangers,
            Totals(),
            descriptions,
            TrendClock(),
            self.population,
        )

    def build_models(self, learned: Learned) -> ModelSet:
        environment = Environment(self._toolkit, self.domain.terms, learned)
        settings = self.settings
        models = ModelSet(settings.ranking, settings.evaluation, environment, self._classes.named)
        for name, model_class in self._guests.items():
            models.scored[name] = model_class(settings.ranking, environment)
        return models

    def build_placements(self, learned: Learned) -> Placements:
        environment = Environment(self._toolkit, self.domain.terms, learned)
        return Placements(self.settings.ranking, environment, self._started)

    def start_placement(self, name: str) -> int:
        """While it is asked for, count what it needs, and let it learn. Returns that, as a mask."""
        statistics = self._placements.statistics_of(name)
        self._asked_at[name] = wall_clock()
        if name not in self._started:
            self._started.append(name)
            self.statistics |= statistics
        return statistics

    def stop_unasked_placements(self) -> None:
        """Those that nobody has asked for lately, unless `--score-placement` keeps them."""
        oldest = wall_clock() - _UNASKED_MS
        kept = self.settings.evaluation.score_placement
        wanted = [name for name in self._started if name in kept or self._asked_at[name] > oldest]
        if wanted != self._started:
            self._started[:] = wanted
            self.statistics = reduce(
                or_, map(self._placements.statistics_of, wanted), self._for_next
            )

    def build_stand_in(self, learned: Learned, totals: Totals, statistics: int) -> ModelSet | None:
        """What serves while the configured model's statistics are counted: the last one to serve.

        The default stands in if that is unknown, as in format 1, or was a user's own that is gone.
        """
        if totals.model is None and not totals.events:
            return None
        environment = Environment(self._toolkit, self.domain.terms, learned)
        default = ModelSettings(top=self.settings.ranking.top)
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
        subjects: Subjects,
        totals: Totals,
        descriptions: Descriptions,
        clock: TrendClock,
        population: PopulationView,
        count: Count | None = None,
        send_away: SendAway | None = None,
    ) -> tuple[Pipeline, Answerer]:
        """With no `send_away` there is no other shard, and a close shows in every later list."""
        settings = self.settings
        toolkit = self._toolkit
        evaluator = Evaluator(settings.evaluation, models, toolkit, totals, self._is_watched)
        subjects_interact = send_away is None and (count is not None or models.learns)
        ranker = Ranker(models, placements, toolkit, population, evaluator, subjects_interact)
        parts = HandlerParts(
            settings.limits,
            subjects,
            toolkit,
            ranker,
            evaluator,
            totals,
            descriptions,
            clock,
            count,
            send_away or (lambda _: False),
            self.domain.event,
        )
        handler = self.domain.handler(parts)
        roll_up = self._roll_up
        return (
            Pipeline(parts, handler, roll_up, self._flagger),
            Answerer(models, placements, toolkit, handler, roll_up, evaluator.arm_of, wall_clock),
        )

    def answer_without_history(self, request: Request, is_degraded: bool) -> bytes:
        """As `Shard.answer`, from the copy of the population alone."""
        stranger = self._strangers.for_update(request.subject)
        return self._for_strangers.answer(stranger, request, is_degraded)

    def follow_catalogue_file(self) -> None:
        """Read it again if it has changed. The runtime then stores what is new."""
        self.catalogue_file.look()


def _flagger_from(path: Path) -> Flagger:
    classifier = load(path)
    if classifier.features is not None:
        raise InputError(
            f"{path} classifies rows of a table. Fit --classifier on labelled baskets."
        )
    return Flagger(classifier)
