"""Which left sides an item brings when it joins the basket."""

from nextevent.kernels.arrays import NOTHING, Ints
from nextevent.kernels.jit import part
from nextevent.rules.board import Scene
from nextevent.rules.sides import Side, offer_side, side_of
from nextevent.rules.table import Table, find


@part
def _slot_of(scene: Scene, item: int) -> int:
    return find(scene.space.board, scene.table.slot_count, scene.space.row_of, item)


@part
def _list_holders(table: Table, slot: int, found: Ints) -> int:
    """The purchases of an item, latest first. Returns how many."""
    count, link = 0, NOTHING if slot == NOTHING else table.slots[slot].latest
    while link != NOTHING:
        found[count], link = link, table.purchases[link].previous
        count += 1
    return count


@part
def _narrow(table: Table, holders: Ints, slot: int, found: Ints) -> int:
    """The holders whose baskets have this item too. Returns how many."""
    count, link = 0, table.slots[slot].latest
    for holder in holders:
        basket = table.purchases[holder].basket
        while link != NOTHING and table.purchases[link].basket > basket:
            link = table.purchases[link].previous
        if link != NOTHING and table.purchases[link].basket == basket:
            found[count] = max(holder, link)
            count += 1
    return count


@part
def _is_within_limits(scene: Scene, side: Side) -> bool:
    items, traits = (side.first, side.second, side.third), scene.traits
    for item in items:
        group = 0 if item == NOTHING else traits.of[item].group
        members = 0
        for other in items:
            if other != NOTHING and traits.of[other].group == group:
                members += 1
        if members > traits.limits[group]:
            return False
    return True


@part
def _offer_with_negations(scene: Scene, side: Side, holders: Ints) -> bool:
    """False if the side is not allowed, and so neither is any side that extends it."""
    if len(holders) < scene.model.frequent or not _is_within_limits(scene, side):
        return False
    for unless in range(NOTHING if side.first != NOTHING else 0, len(scene.traits.negated)):
        if unless == NOTHING or not scene.space.now[0].present >> unless & 1:
            offer_side(scene, side_of(side.first, side.second, side.third, unless), holders)
    return True


@part
def offer_bare_negations(scene: Scene) -> None:
    table, holders = scene.table, scene.space.holders[: scene.table.basket_count]
    if len(scene.traits.negated) and scene.model.max_left:
        for age in range(table.basket_count):
            holders[age] = table.starts[table.basket_count - 1 - age]
        _offer_with_negations(scene, side_of(NOTHING, NOTHING, NOTHING, NOTHING), holders)


@part
def _offer_longer_sides(scene: Scene, earlier: Ints, item: int, holders: Ints) -> None:
    """As in Apriori, a triple is tried only if its pairs with the new item have passed."""
    table, space, baskets = scene.table, scene.space, scene.table.basket_count
    of_pair, of_triple, partners = space.holders[baskets:], space.holders[2 * baskets :], 0
    for second in earlier[max(0, len(earlier) - scene.model.partners) :]:
        slot = _slot_of(scene, second)
        pairs = 0 if slot == NOTHING else _narrow(table, holders, slot, of_pair)
        side = side_of(second, item, NOTHING, NOTHING)
        if not (pairs and _offer_with_negations(scene, side, of_pair[:pairs])):
            continue
        for first in space.partners[: partners if scene.model.max_left > 2 else 0]:
            triples = _narrow(table, of_pair[:pairs], _slot_of(scene, first), of_triple)
            if triples:
                side = side_of(first, second, item, NOTHING)
                _offer_with_negations(scene, side, of_triple[:triples])
        space.partners[partners] = second
        partners += 1


@part
def offer_sides_of(scene: Scene, basket: Ints, position: int) -> None:
    """Offer the rules whose left side this item completes."""
    item = basket[position]
    holders = scene.space.holders
    holders = holders[: _list_holders(scene.table, _slot_of(scene, item), holders)]
    is_allowed = _offer_with_negations(scene, side_of(item, NOTHING, NOTHING, NOTHING), holders)
    if is_allowed and scene.model.max_left > 1 and len(holders):
        _offer_longer_sides(scene, basket[:position], item, holders)
