"""What the blend and a user's own model share: neither scores an item by its best rule.

So the settings that choose among rules mean nothing to them, and a prior only says whether they
read the population.
"""

from nextevent.baskets.query import CartQuery
from nextevent.core.models.model import Model
from nextevent.settings import ModelSettings

_OF_RULES = "directed", "max_left", "category_left", "frequent", "negate", "veto", "half_life"


class ModelWithoutRules(Model[CartQuery]):
    @classmethod
    def unusable(cls, settings: ModelSettings) -> tuple[str, ...]:
        return _OF_RULES if settings.prior in ("collaborative", "none") else ("prior", *_OF_RULES)
