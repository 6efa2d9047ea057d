"""The blend's features, in files of those that share a pass over the same data.

A file declares its features, and defines whichever of these compiled hooks it needs:

- `on_candidate(context, column, item, count)`: a column has been added, with all its features at 0.
- `on_begin(context)`: the subject's own items have their columns, and the basket is empty.
- `on_item(context, item, position)`: an item joins the basket. All of its top rows have columns.
- `on_list(context, length)`: the features are about to be read, for a basket of this length.

The functions of the same names here call every file's hook in turn.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

from nextevent.kernels.jit import inlined
from nextevent.models.blend.features import habits, own_rules, popularity, population_order

_FILES = (habits, own_rules, popularity, population_order)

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


on_candidate = _of_every_file("on_candidate")
on_begin = _of_every_file("on_begin")
on_item = _of_every_file("on_item")
on_list = _of_every_file("on_list")
