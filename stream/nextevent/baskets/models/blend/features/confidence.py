"""How sure the first stage was, so that the second can trust it more in some situations."""

import math

from nextevent.baskets.models.blend import causes, declare
from nextevent.baskets.models.blend.context import BlendContext
from nextevent.kernels.vectors import exponentiate

FIRST_STAGE = declare.fine_feature("first stage", causes.NONE)
"""max(-3, 2 + ln(p) / 2), where p is the first stage's softmax within the shortlist."""


@declare.on_shortlist
def set_confidence(context: BlendContext, size: int) -> None:
    shortlist = context.shortlist
    logits = shortlist.first_logits
    total_odds = exponentiate(logits, shortlist.odds, size)
    highest = -math.inf
    for place in range(size):
        highest = max(highest, logits[place])
    log_total = highest + math.log(max(total_odds, 1.0))
    for place in range(size):
        shortlist.values[FIRST_STAGE, place] = max(-3.0, 2 + (logits[place] - log_total) / 2)
