"""Which left sides an item brings when it joins the basket.

It brings itself and, with `--max-left`, the pairs and triples that it completes, each with and
without every negation that still holds. A side that no past basket holds has no longer sides.
"""

from nextevent.baskets.models.rules.context import RuleContext
from nextevent.baskets.models.rules.sides import Side, offer_side, side_of
from nextevent.baskets.purchase_index import PurchaseIndex, find_item
from nextevent.kernels.arrays import NOTHING, Ints
from nextevent.kernels.jit import compiled


@compiled
def _slot_of(context: RuleContext, item: int) -> int:
    space = context.space
    return find_item(space.candidates, context.history.slot_count, space.candidate_of, item)


@compiled
def _list_holders(history: PurchaseIndex, slot: int, found: Ints) -> int:
    """Fill `found` with the purchases of an item, latest first. Returns how many."""
    count = 0
    purchase = NOTHING if slot == NOTHING else history.slots[slot].latest
    while purchase != NOTHING:
        found[count] = purchase
        count += 1
        purchase = history.purchases[purchase].previous
    return count


@compiled
def _narrow(history: PurchaseIndex, holders: Ints, slot: int, found: Ints) -> int:
    """Fill `found` with holders for the baskets that have this item too. Returns how many."""
    count = 0
    purchase = history.slots[slot].latest
    for holder in holders:
        basket = history.purchases[holder].basket
        while purchase != NOTHING and history.purchases[purchase].basket > basket:
            purchase = history.purchases[purchase].previous
        if purchase != NOTHING and history.purchases[purchase].basket == basket:
            found[count] = max(holder, purchase)
            count += 1
    return count


@compiled
def _is_allowed(context: RuleContext, side: Side) -> bool:
    """Whether it keeps to `--category-left`, and names nothing that must be kept private."""
    items = (side.first, side.second, side.third)
    for item in items:
        if item == NOTHING:
            break
        traits = context.traits.of[item]
        if context.options.is_discreet and (traits.sensitive or traits.free_text):
            return False
        members = 0
        for other in items:
            if other != NOTHING and context.traits.of[other].limited == traits.limited:
                members += 1
        if members > context.traits.limits[traits.limited]:
            return False
    return True


@compiled
def _offer_with_negations(context: RuleContext, side: Side, holders: Ints) -> bool:
    """False if the side is not allowed, and so neither is any side that extends it."""
    if len(holders) < context.options.frequent or not _is_allowed(context, side):
        return False
    # The empty side without a negation is where every candidate starts.
    for unless in range(NOTHING if side.first != NOTHING else 0, len(context.traits.negated)):
        if unless == NOTHING or not context.space.progress[0].ruled_out >> unless & 1:
            offer_side(context, side_of(side.first, side.second, side.third, unless), holders)
    return True


@compiled
def offer_bare_negations(context: RuleContext) -> None:
    """Offer the rules whose left side is only the absence of something."""
    history = context.history
    if len(context.traits.negated) and context.options.max_left:
        holders = context.space.holders[: history.basket_count]
        for age in range(history.basket_count):
            holders[age] = history.starts[history.basket_count - 1 - age]
        _offer_with_negations(context, side_of(NOTHING, NOTHING, NOTHING, NOTHING), holders)


@compiled
def _offer_longer_sides(context: RuleContext, earlier: Ints, item: int, holders: Ints) -> None:
    """As in Apriori, a triple is tried only if its pairs with the new item have passed."""
    history = context.history
    space = context.space
    pair_holders = space.holders[history.basket_count :]
    triple_holders = space.holders[2 * history.basket_count :]
    passed = 0
    for second in earlier[max(0, len(earlier) - context.options.max_partners) :]:
        slot = _slot_of(context, second)
        pairs = 0 if slot == NOTHING else _narrow(history, holders, slot, pair_holders)
        side = side_of(second, item, NOTHING, NOTHING)
        if not (pairs and _offer_with_negations(context, side, pair_holders[:pairs])):
            continue
        for first in space.partners[: passed if context.options.max_left > 2 else 0]:
            slot = _slot_of(context, first)
            triples = _narrow(history, pair_holders[:pairs], slot, triple_holders)
            if triples:
                side = side_of(first, second, item, NOTHING)
                _offer_with_negations(context, side, triple_holders[:triples])
        space.partners[passed] = second
        passed += 1


@compiled
def offer_sides_of(context: RuleContext, basket: Ints, position: int) -> None:
    """Offer the rules whose left side this item completes."""
    item = basket[position]
    count = _list_holders(context.history, _slot_of(context, item), context.space.holders)
    holders = context.space.holders[:count]
    is_allowed = _offer_with_negations(context, side_of(item, NOTHING, NOTHING, NOTHING), holders)
    if is_allowed and context.options.max_left > 1 and count:
        _offer_longer_sides(context, basket[:position], item, holders)
