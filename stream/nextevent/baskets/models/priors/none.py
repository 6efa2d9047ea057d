"""No prior: p = 0, so only the subject's own baskets count, and nothing new is ever listed."""

from typing import NamedTuple

from nextevent.baskets.models.priors.prior import Prior


class _NoParameters(NamedTuple):
    pass


class NoPrior(_NoParameters, Prior):
    __slots__ = ()
