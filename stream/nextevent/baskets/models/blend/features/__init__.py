"""The blend's features, in files of those that share a pass over the same data.

A file declares its features, and defines whichever of these compiled hooks it needs:

- `on_begin(context)`: the subject's own items have their columns, and the basket is empty. It may
  add candidates.
- `on_columns(context, first, last)`: these columns are new, and their features are still 0.
- `on_item(context, item, position)`: an item joins the basket. All of its top rows have columns.
- `on_list(context, length)`: the features are about to be read, for a basket of this length.

And for fine features:

- `on_shortlisted(context, column, values)`: the candidate is shortlisted for the first time in this
  basket. It sets `values[FEATURE]`, which is kept.
- `on_shortlist(context, size)`: the shortlist is about to be reranked. It adds to
  `shortlist.values[FEATURE, place]`, which is 0 for a feature that `on_shortlisted` does not set.

The functions of the same names here call every file's hook in turn.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

from nextevent.baskets.models.blend.features import (
    confidence,
    direct,
    habits,
    item_traits,
    own_order,
    own_rules,
    popularity,
    population_order,
    recency,
    taste,
    trends,
)
from nextevent.kernels.jit import inlined

_FILES = (
    habits,
    own_rules,
    popularity,
    population_order,
    trends,
    taste,
    confidence,
    recency,
    own_order,
    direct,
    item_traits,
)

Hook = Callable[..., None]


def _one_then_other(one: Hook, other: Hook) -> Hook:
    def both(*arguments: Any) -> None:
        one(*arguments)
        other(*arguments)

    both.__qualname__ = f"{other.__module__}.{other.__name__}.chained"
    return inlined(both)


def _of_every_file(name: str) -> Hook:
    hooks: list[Hook] = [getattr(file, name) for file in _FILES if hasattr(file, name)]
    return reduce(_one_then_other, hooks)


on_begin = _of_every_file("on_begin")
on_columns = _of_every_file("on_columns")
on_item = _of_every_file("on_item")
on_list = _of_every_file("on_list")
on_shortlisted = _of_every_file("on_shortlisted")
on_shortlist = _of_every_file("on_shortlist")
