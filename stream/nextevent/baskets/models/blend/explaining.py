"""Which cause did most for a listed item.

A feature's *contribution* is what it adds to the item's logit, in both stages, less the mean of
that over the shortlist. Contributions are summed by cause. The leading cause is shown, unless it
rests on a single basket and another that also helped does not. `evidence` has the counts.
"""

from nextevent.baskets.models.blend import causes
from nextevent.baskets.models.blend.context import BlendContext, lacks
from nextevent.baskets.models.blend.evidence import give_evidence
from nextevent.kernels.arrays import NOTHING, Record
from nextevent.kernels.jit import compiled
from nextevent.kernels.vectors import add_scaled, fill, total

_TRIED = -1e30


@compiled
def weigh_causes(context: BlendContext) -> None:
    """Once for each list: add the first stage's `parts` to the second's, and fill `by_cause`."""
    space = context.space
    shortlist = context.shortlist
    size = space.progress[0].shortlisted
    first_carried = len(shortlist.values) - len(space.weights)
    for cause in range(len(shortlist.by_cause)):
        fill(shortlist.by_cause[cause], size, 0.0)
    for feature, traits in enumerate(shortlist.traits):
        if lacks(space, traits.needs):
            continue
        parts = shortlist.parts[feature]
        if feature >= first_carried:
            weight = space.weights[feature - first_carried] / traits.scale
            add_scaled(parts, shortlist.values[feature], size, weight)
        add_scaled(shortlist.by_cause[traits.cause], parts, size, 1.0)
    for cause in range(len(shortlist.by_cause)):
        sums = shortlist.by_cause[cause]
        mean = total(sums, size) / size
        for place in range(size):
            sums[place] -= mean


@compiled
def explain(context: BlendContext, column: int, entry: Record) -> None:
    """Try the causes, the greatest first. It uses up the candidate's `by_cause`."""
    candidate = context.space.candidates[column]
    place = candidate.place
    by_cause = context.shortlist.by_cause
    by_cause[candidate.varying_cause, place] += by_cause[causes.VARIES, place]
    fallback = NOTHING
    for _ in range(causes.COUNT):
        leading = 0
        for cause in range(1, causes.COUNT):
            if by_cause[cause, place] > by_cause[leading, place]:
                leading = cause
        if by_cause[leading, place] <= 0 and fallback != NOTHING:
            break
        by_cause[leading, place] = _TRIED
        baskets = give_evidence(context, column, leading, entry)
        if baskets > 1:
            return
        if baskets and fallback == NOTHING:
            fallback = leading
    if fallback != NOTHING:
        give_evidence(context, column, fallback, entry)
