"""What a visit's list says beyond a shopper's: each item's base rate, and which counts are bounds.

Both depend on the population at the moment of ranking. So the prior notes them in two more fields
of an entry, and the page writes those as `records.Because` has them.
"""

import numpy as np

from nextevent.baskets.lists.entries import ENTRY_FIELDS, counts_of
from nextevent.baskets.lists.rendering import Page, put, put_number
from nextevent.baskets.models.priors.collaborative import CollaborativePrior, give_prior
from nextevent.baskets.models.rules.context import RuleContext
from nextevent.core.population.floor import shown_count
from nextevent.core.population.top_rows import count_in
from nextevent.kernels.arrays import NOTHING, Record


class VisitPage(Page):
    __slots__ = ()
    entry_type = np.dtype([*ENTRY_FIELDS, ("base_rate", "f8"), ("is_bound", "?")], align=True)

    def put_more(self, entry: Record) -> None:
        if entry.base_rate:
            put_number(self, b',"base_rate":', entry.base_rate)
        if entry.is_bound:
            put(self, b',"at_least":true')


class PatientsPrior(CollaborativePrior):
    __slots__ = ()

    def explain(self, context: RuleContext, rule: Record, entry: Record) -> None:
        if not give_prior(self, context, rule, entry):
            return
        entry.has_other = rule.support > 0
        had = context.popularity.support
        patients = context.popularity.sizes[0].baskets
        shown = shown_count(had[entry.item], patients, self.least_count)
        entry.is_bound = shown != had[entry.item]
        if entry.prior_left != NOTHING:
            together = count_in(context.top_rows, rule.prior_left, entry.item)
            entry.is_bound |= counts_of(entry, True) != (together, had[rule.prior_left])
        if entry.from_population:
            # On Kafka a row can arrive before the support of an item in it.
            entry.base_rate = max(shown, rule.numerator) / patients
