"""How a file under `features/` adds to the blend: it declares features, and hooks that set them.

A feature is a number for each candidate. One of the first stage is computed for every candidate,
and is 0 for an item of which nothing is known. A *fine* one is computed only for the shortlist:

    FIRST_TIME = declare.fine_feature("first time", causes.NONE)

    @declare.on_shortlisted
    def mark_first_times(context: BlendContext, column: int, values: Singles) -> None:
        values[FIRST_TIME] = column >= context.history.slot_count

Nothing else needs to know of it, and stored weights stay good. A new file is imported in
`features/__init__.py`. Hooks are compiled, and those of one kind run in the order of declaring.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from nextevent.kernels.jit import compiled, inlined

F = TypeVar("F", bound=Callable[..., None])


class Feature(NamedTuple):
    name: str
    """Weights are stored under it."""
    cause: int
    """One of `causes`."""
    first_weight: float = 0.0
    divisor: float = 1.0
    """Brings a feature of the first stage into the range of the second's curves, -1 to 8/3."""
    is_own: bool = False
    """Whether it is 0 for every item that the subject has not bought, which saves work."""
    fading: float = 0.0
    """If given, `on_item` need only add the item's term to the feature's `sums`. Each later item
    multiplies the term by this, and the feature is 3 sqrt(sum). See `terms`."""
    is_mean: bool = False
    """The same, but nothing fades, and the feature is 3 sqrt of the mean of the terms."""
    needs: int = 0
    """What it reads of the catalogue, if anything: see `described`. Without that it is skipped."""


FEATURES: list[Feature] = []
"""Of the first stage. Both lists are complete once the `features` package has been imported."""
FINE_FEATURES: list[Feature] = []


def feature(name: str, cause: int, first_weight: float = 0.0, **others: Any) -> int:
    """Takes the fields of `Feature`. Returns its row in `space.features` and `space.sums`."""
    FEATURES.append(Feature(name, cause, first_weight, **others))
    return len(FEATURES) - 1


def fine_feature(name: str, cause: int, needs: int = 0) -> int:
    """Returns its row in `shortlist.values`. Keep it within -1 to 8/3, where curves are learned."""
    FINE_FEATURES.append(Feature(name, cause, needs=needs))
    return len(FINE_FEATURES) - 1


def reranking_features() -> list[Feature]:
    """The rows of `shortlist.values`: the fine features, and then the first stage's again."""
    return [*FINE_FEATURES, *FEATURES]


class Hook:
    """A moment in a ranking. As a decorator, it has a function called at that moment."""

    def __init__(self) -> None:
        self.call_all: Callable[..., None] = inlined(lambda *_: None)
        """Compiled code cannot loop over functions, so each is wrapped around those before it."""

    def __call__(self, function: F, needs_population: bool = False) -> F:
        call_earlier, call_this = self.call_all, compiled(function)

        def call_all(*arguments: Any) -> None:
            call_earlier(*arguments)
            if arguments[0].options.reads_population or not needs_population:
                call_this(*arguments)

        # The machine code is named after it, and no two functions may share a name.
        call_all.__qualname__ = f"{function.__module__}.{function.__name__}.call_all"
        self.call_all = inlined(call_all)
        return call_this

    def with_population(self, function: F) -> F:
        """For a function that reads the population. Under `--prior none` it is not called."""
        return self(function, needs_population=True)


on_begin = Hook()
"""`(context)`: the subject's own items have their columns, and the basket is empty. It may add
candidates."""
on_columns = Hook()
"""`(context, first, last)`: these columns are new, and their features are still 0."""
on_item = Hook()
"""`(context, item, position)`: an item joins the basket. All of its top rows have columns."""
on_list = Hook()
"""`(context, length)`: the features are about to be read, for a basket of this length."""
on_shortlisted = Hook()
"""`(context, column, values)`: the candidate is shortlisted for the first time in this basket. It
sets `values[FINE_FEATURE]`, which is kept."""
on_shortlist = Hook()
"""`(context, size)`: the shortlist is about to be reranked. It adds to `shortlist.values[
FINE_FEATURE, place]`, which is 0 for a feature that `on_shortlisted` does not set."""
