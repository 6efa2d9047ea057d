"""The `Scorer` of rule models: a candidate's merit is its best rule, which also explains it.

Scores only rise as items join the basket. So unless a listed item leaves, the next list lies among
the last one and the candidates that have improved, and the rest need not be looked at.
"""

from nextevent.baskets.lists.entries import Lists, new_entry
from nextevent.baskets.models.rules.candidates import ensure_candidate, lay_out_candidates
from nextevent.baskets.models.rules.context import RuleContext
from nextevent.baskets.models.rules.families import offer_bare_negations, offer_sides_of
from nextevent.baskets.purchase_index import find_item
from nextevent.kernels.arrays import NOTHING, Ints
from nextevent.kernels.jit import compiled
from nextevent.kernels.texts import sorts_before


@compiled
def _start_over(context: RuleContext, basket: Ints, length: int) -> None:
    """For an empty basket, but without the negations that `basket[:length]` makes false."""
    progress = context.space.progress[0]
    progress.ruled_out = 0
    for item in basket[:length]:
        progress.ruled_out |= context.traits.of[item].negations
    progress.contenders = 0
    progress.has_ranked = False
    progress.all_contend = True
    lay_out_candidates(context, basket)
    offer_bare_negations(context)


@compiled
def _join(context: RuleContext, basket: Ints, position: int) -> None:
    """An item joins the basket: it leaves the candidates, and its rules apply."""
    context.space.candidates[ensure_candidate(context, basket[position])].is_withheld = True
    if context.options.max_left:
        offer_sides_of(context, basket, position)


@compiled
def _narrow_contenders(context: RuleContext, listed: Ints, joining: int) -> None:
    space = context.space
    progress = space.progress[0]
    for index in space.contenders[: progress.contenders]:
        space.candidates[index].is_contending = False
    progress.contenders = len(listed)
    # A veto can take a listed item away, as joining the basket does.
    progress.all_contend = len(context.traits.vetoable) > 0 or not len(listed)
    for place, index in enumerate(listed):
        space.contenders[place] = index
        space.candidates[index].is_contending = True
        progress.all_contend |= space.candidates[index].item == joining


@compiled
def _fill_in_empty_rule(context: RuleContext, index: int) -> None:
    candidate = context.space.candidates[index]
    rule = context.space.rules[index]
    rule.first = rule.second = rule.third = rule.unless = rule.prior_left = rule.entry = NOTHING
    rule.together = candidate.count
    rule.support = context.space.progress[0].baskets
    rule.numerator, rule.denominator = context.prior.for_empty_side(context, index, candidate.item)
    candidate.has_rule = True


@compiled
def _explain(context: RuleContext, index: int, lists: Lists) -> None:
    candidate = context.space.candidates[index]
    rule = context.space.rules[index]
    rule.entry = new_entry(lists, candidate.item, candidate.score)
    entry = lists.entries[rule.entry]
    entry.first = rule.first
    entry.second = rule.second
    entry.third = rule.third
    if rule.unless != NOTHING:
        entry.unless = context.traits.negated[rule.unless]
    entry.together = rule.together
    entry.support = rule.support
    context.prior.explain(context, rule, entry)


class RuleScorer(RuleContext):
    __slots__ = ()

    def begin(self, basket: Ints, first_ranked: int) -> None:
        _start_over(self, basket, first_ranked)

    def take_in(self, basket: Ints, position: int, listed: Ints) -> None:
        progress = self.space.progress[0]
        first_to_join = position
        if self.traits.of[basket[position]].negations & ~progress.ruled_out:
            # Some rules have ceased to apply, and a score cannot be lowered.
            _start_over(self, basket, position + 1)
            first_to_join = 0
        elif progress.has_ranked:
            _narrow_contenders(self, listed, basket[position])
        for joining in range(first_to_join, position + 1):
            _join(self, basket, joining)

    def bring_up_to_date(self, length: int) -> int:
        progress = self.space.progress[0]
        progress.has_ranked = True
        return int(progress.candidates if progress.all_contend else progress.contenders)

    def contender(self, index: int) -> int:
        return index if self.space.progress[0].all_contend else int(self.space.contenders[index])

    def merit(self, candidate: int) -> float:
        return float(self.space.candidates[candidate].score)

    def standing(self, candidate: int) -> tuple[float, float]:
        return 0.0, self.merit(candidate)

    def least_merit(self) -> float:
        return self.options.least_score

    def may_list(self, candidate: int) -> bool:
        found = self.space.candidates[candidate]
        # Traits lie far apart in memory, so they are read only for the few that get this far.
        traits = self.traits.of[found.item]
        if found.is_withheld or self.traits.blocked[found.item]:
            return False
        return bool(not traits.vetoable or self.space.priors[candidate].veto <= found.score)

    def wins_tie(self, candidate: int, other: int) -> bool:
        """The larger #b, then what the prior prefers, then the name that sorts first."""
        one = self.space.candidates[candidate]
        rival = self.space.candidates[other]
        if one.count != rival.count:
            return bool(one.count > rival.count)
        lead = self.prior.preference(self, one.item) - self.prior.preference(self, rival.item)
        return lead > 0 if lead else sorts_before(self.sort_keys, one.item, rival.item)

    def item_of(self, candidate: int) -> int:
        return int(self.space.candidates[candidate].item)

    def candidate_for(self, item: int) -> int:
        space = self.space
        return find_item(space.candidates, space.progress[0].candidates, space.candidate_of, item)

    def entry_for(self, candidate: int, place: int, lists: Lists) -> int:
        """An entry serves for as many lists as its rule stands."""
        if not self.space.candidates[candidate].has_rule:
            _fill_in_empty_rule(self, candidate)
        entry = self.space.rules[candidate].entry
        if entry == NOTHING or lists.entries[entry].is_altered:
            _explain(self, candidate, lists)
        return int(self.space.rules[candidate].entry)
