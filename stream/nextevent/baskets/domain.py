"""Shoppers: subjects who fill baskets. A basket counts in the population, within its `share`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nextevent.baskets.events import ShopEvent
from nextevent.baskets.presentation import GUIDE, WORDS
from nextevent.baskets.question import ShopQuestion
from nextevent.baskets.records import Recommendation
from nextevent.baskets.statistics import AFTER, DECLARED, TOGETHER
from nextevent.core.domain import Domain, PopulationTerms
from nextevent.settings.registry import MODELS, PLACEMENTS, SIMPLE_LISTS

if TYPE_CHECKING:
    from nextevent.core.models.toolkit import Toolkit
    from nextevent.core.side_table import SideTable
    from nextevent.state.store import Store

_CLINICAL_SETTINGS = (
    *("visits", "predict", "min_subjects", "roll_up", "risk_assessments"),
    *("horizon", "follow_up", "competing", "reporting_lag"),
)


class Baskets(Domain):
    event = ShopEvent
    question = ShopQuestion
    entry = Recommendation
    subject_class = "nextevent.baskets.shopper:Shopper"
    belongings_class = "nextevent.baskets.belongings:ShopperBelongings"
    handler_class = "nextevent.baskets.handler:BasketHandler"
    sources_class = "nextevent.baskets.sources.shop:ShopSources"
    site_class = "nextevent.baskets.site:ShopSite"
    models = MODELS
    own_model = "nextevent.baskets.models.own_model:OwnModel"
    placements = PLACEMENTS
    simple_lists = SIMPLE_LISTS
    unusable = dict.fromkeys(_CLINICAL_SETTINGS, "without --profile clinical")
    words = WORDS
    guide = GUIDE

    declared = DECLARED
    terms = PopulationTerms(undirected=TOGETHER, directed=AFTER)
    unit = "--profile retail"

    def side_table(self, toolkit: Toolkit, store: Store | None, shard: int) -> SideTable:
        from nextevent.baskets.restating import Restating

        if store is None:
            return super().side_table(toolkit, store, shard)
        return Restating(toolkit.catalogue.succession, store)
