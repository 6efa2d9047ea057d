"""The placements of one shard, and which of them have been started.

A placement costs nothing until it is first asked for, or is named in `--score-placement`. Until
nobody asks any more, the process counts what it needs, and it learns and is judged at every close.
"""

from collections.abc import Iterator

from nextevent.baskets.placements.placement import Placement
from nextevent.core.models.model import Environment
from nextevent.core.models.registry import placement_class
from nextevent.core.population.statistic import mask_of
from nextevent.errors import InputError
from nextevent.settings import ModelSettings


class Placements:
    def __init__(
        self, settings: ModelSettings, environment: Environment, started: list[str]
    ) -> None:
        """`started` is shared by all shards of the process, and changes."""
        self.started = started
        self._settings = settings
        self._environment = environment
        self._built: dict[str, Placement] = {}

    def __getitem__(self, name: str) -> Placement:
        if self._environment.terms.counts_subjects:
            raise InputError(f"The placement {name!r} is for shops, not patients. Leave it out.")
        if name not in self._built:
            self._built[name] = placement_class(name)(self._settings, self._environment)
        return self._built[name]

    def __iter__(self) -> Iterator[tuple[str, Placement]]:
        """Those that have been started."""
        return ((name, self[name]) for name in self.started)

    def statistics_of(self, name: str) -> int:
        """As a mask."""
        return mask_of(self[name].statistics) | mask_of(self[name].item_sums)
