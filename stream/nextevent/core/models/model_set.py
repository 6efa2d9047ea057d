"""The models of one shard: the one that serves, its shadows and the baseline.

All are built and checked by `_build`. A setting that a model cannot use is an error if it was given
for that model, and a warning if a shadow only inherited it from the serving model.
"""

import warnings
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

from msgspec.structs import asdict, replace

from nextevent.core.models.model import Environment, Model
from nextevent.core.population.statistic import mask_of
from nextevent.core.records import MAIN
from nextevent.errors import SettingsError, SettingsWarning
from nextevent.settings import EvaluationSettings, ModelSettings
from nextevent.settings.arms import arms_of
from nextevent.settings.loading import refuse_if_set
from nextevent.settings.options import OPTIONS
from nextevent.settings.shadows import describe, serving_settings, shadow_changes

BASELINE = "baseline"
_BASELINE_CHANGES = {"model": "support", "k": 0, "half_life": None, "min_score": 0}


class ModelSet:
    def __init__(
        self,
        ranking: ModelSettings,
        evaluation: EvaluationSettings,
        environment: Environment,
        class_named: Callable[[str], type[Model[Any]]],
    ) -> None:
        """`class_named` is the profile's, since not every model suits every kind of subject."""
        self._class_named = class_named
        self._unused: list[str] = []
        self.settings = replace(ranking, k=None) if ranking.k == ranking.usual_k else ranking
        """Of the serving model. They are equal whether or not its usual K was spelled out."""
        self.top = ranking.top
        self.role = f"--model {ranking.model}"
        """How a message names the serving model."""
        self.chooses_k = ranking.k == "auto"
        if self.chooses_k and not class_named(ranking.model).has_k:
            raise SettingsError(f"{self.role} has no K to choose. Leave out --k auto.")
        serving = serving_settings(ranking)

        self.scored = {MAIN: self._build(self.role, serving, OPTIONS, environment)}
        """By name: the serving model, the shadows, and the other arms' models."""
        for name, changes in shadow_changes(ranking, evaluation.shadow).items():
            shadow = serving.changed(**changes)
            self.scored[name] = self._build(f"--shadow {name!r}", shadow, changes, environment)
        self.descriptions = {MAIN: describe(self.settings)}
        """Of the models that serve, by their names in `scored`."""
        for arm in arms_of(evaluation):
            if arm.changes:
                own = serving.changed(**arm.changes)
                role = f"--arm {arm.name}"
                self.scored[arm.name] = self._build(role, own, arm.changes, environment)
                self.descriptions[arm.name] = describe(own)

        self.guests: list[str] = []
        """Those of `scored` that no setting names. Every model is paired with each of them."""

        # The obvious guess is the commonest, however long they take to come.
        plain = environment._replace(terms=environment.terms._replace(has_horizon=False))
        baseline = replace(serving, **_BASELINE_CHANGES)
        self.baseline = self._build("the baseline", baseline, _BASELINE_CHANGES, plain)

    @property
    def statistics(self) -> int:
        """Those that any of the models reads, as a mask."""
        models = self.scored.values()
        pairs = mask_of(each for model in models for each in model.statistics)
        return pairs | mask_of(each for model in models for each in model.item_sums)

    @cached_property
    def learners(self) -> list[Model[Any]]:
        """Of the models that share some parameters, only the last to rank may change them."""
        by_parameters = {model.learns_into: model for model in self.scored.values()}
        with_weights = [model for name, model in by_parameters.items() if name is not None]
        return with_weights + [self.scored[name] for name in self.guests]

    def add_guest(self, name: str, model: Model[Any]) -> None:
        """It is shown every closed basket, but nothing that it learns is stored."""
        self.scored[name] = model
        self.guests.append(name)

    def keep_to(self, statistics: int, untrained: Collection[str] = ()) -> bool:
        """Drop the shadows that read more than these statistics, or whose weights are untrained.

        False if the serving model itself would have to go.
        """
        lacking = [
            name
            for name, model in self.scored.items()
            if mask_of(model.statistics) & ~statistics or model.learns_into in untrained
        ]
        if MAIN in lacking:
            return False
        for name in lacking:
            del self.scored[name]
        return True

    @property
    def learns(self) -> bool:
        """Whether a closed basket can change any model other than through the counts."""
        return bool(self.learners) or self.chooses_k

    @property
    def serves_own_state(self) -> bool:
        """Whether two shards can answer differently though they see the same counts."""
        return self.chooses_k or self.scored[MAIN].learns_into is not None

    def serving(self, arm: str | None) -> str:
        """The name of the model for this arm's subjects."""
        return arm if arm in self.descriptions and arm in self.scored else MAIN

    def warn_of_unused_settings(self) -> None:
        for message in self._unused:
            warnings.warn(message, SettingsWarning, stacklevel=1)

    def serve(self, shadow: str) -> None:
        """Serve this shadow's lists from now on."""
        self.scored[MAIN] = self.scored[shadow]

    def _build(
        self, role: str, settings: ModelSettings, given: Collection[str], environment: Environment
    ) -> Model[Any]:
        """`given` names the settings that were meant for this very model."""
        model_class = self._class_named(settings.model)
        values = asdict(settings)
        unusable = model_class.unusable(settings)
        refuse_if_set([name for name in unusable if name in given], values, f"for {role}")
        for option in map(OPTIONS.__getitem__, unusable):
            if values[option.name] != option.default:
                self._unused.append(f"{option.flag} has no meaning for {role}, which goes without.")
        return model_class(settings, environment)
