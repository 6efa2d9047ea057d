"""The blend's features, in files of those that share a pass over the same data.

Importing a file declares its features and its hooks: see `declare`. In the formulas, b is the
candidate, a is an item of the basket, and #b counts the baskets with b. The subject has m baskets,
whose *age* counts back from 0.
"""

from nextevent.baskets.models.blend import declare
from nextevent.baskets.models.blend.features import (  # noqa: F401
    categories,
    confidence,
    direct,
    habits,
    item_traits,
    names,
    own_order,
    own_rules,
    popularity,
    population_order,
    prices,
    recency,
    taste,
    trends,
)

# Every file has now added to the hooks. These are what the kernels call.
on_begin = declare.on_begin.call_all
on_columns = declare.on_columns.call_all
on_item = declare.on_item.call_all
on_list = declare.on_list.call_all
on_shortlisted = declare.on_shortlisted.call_all
on_shortlist = declare.on_shortlist.call_all
