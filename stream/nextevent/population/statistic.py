"""The `Statistic` interface: which pairs one basket adds to a table of the population.

That is all that a statistic says. Counting, subtracting, storing, publishing and recounting are
written once, for any of them. Each is one file under `statistics/`.
"""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import ClassVar

import numpy as np

from nextevent.kernels.arrays import Ints


class Statistic(ABC):
    """Each has one instance, which is its identity."""

    number: ClassVar[int]
    """Stored with its counts, so it never changes and is never used again."""
    name: ClassVar[str]

    @abstractmethod
    def partners(self, position: int, size: int) -> range:
        """The positions of the items b that count with the item a at `position`, in a basket.

        The range may include `position` itself, or pass the basket's end: neither counts.
        """


@lru_cache(maxsize=4096)
def partner_spans(statistic: Statistic, size: int, lefts: int) -> Ints:
    """For each left-hand position of a `CountUpdate`, where its partners start and end."""
    if lefts:
        return np.array([(lefts, size)] * lefts, np.int32)
    partners = (statistic.partners(position, size) for position in range(size))
    return np.array([(max(0, span.start), min(size, span.stop)) for span in partners], np.int32)
