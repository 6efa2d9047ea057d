"""The placements of one shard, and which of them have been started.

A placement costs nothing until it is first asked for, or is named in `--score-placement`. Until
nobody asks any more, the process counts what it needs, and it learns and is judged at every close.
"""

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Any

from nextevent.core.domain import Domain
from nextevent.core.models.model import Environment, Model
from nextevent.core.population.statistic import mask_of
from nextevent.errors import InputError


class Placements:
    def __init__(self, domain: Domain, environment: Environment, started: list[str]) -> None:
        """`started` is shared by all shards of the process, and changes."""
        self.started = started
        self._domain = domain
        self._environment = environment
        self._built: dict[str, Model[Any]] = {}

    def __getitem__(self, name: str) -> Model[Any]:
        if name not in self._domain.placements:
            raise InputError(
                f"The placement {name!r} has no meaning with {self._domain.unit}. Leave it out."
            )
        if name not in self._built:
            settings = self._environment.toolkit.settings.ranking
            model_class = resolve_name(self._domain.placements[name])
            self._built[name] = model_class(settings, self._environment)
        return self._built[name]

    def __iter__(self) -> Iterator[tuple[str, Model[Any]]]:
        """Those that have been started."""
        return ((name, self[name]) for name in self.started)

    def statistics_of(self, name: str) -> int:
        """As a mask."""
        return mask_of(self[name].statistics) | mask_of(self[name].item_sums)
