"""The offers for one list, and what the controls do to their scores. `arranging` then places them.

In this order:

1. What is in the cart, excluded, blocked or hidden is out. Nothing later brings it back.
2. The model's candidates have the model's scores, and any other offer starts at 0.
3. A view adds its chance c to a score s, as s + (1 - s) c.
4. Of a group, the shopper's own size takes the best score of any, and the others step back.
5. Boosts multiply.

None of this knows the model, so it is compiled once.
"""

from nextevent.baskets.controls import arrangement as arranged
from nextevent.baskets.controls.arrangement import MEMBER, ON, WORD, Arrangement
from nextevent.baskets.purchase_index import find_item
from nextevent.kernels.arrays import NOTHING, Ints, Record
from nextevent.kernels.jit import compiled, inlined

# Above and below every tier of a model's own.
_LEADING = 10.0
_TRAILING = -10.0


@inlined
def is_in(arrangement: Arrangement, item: int, kind: int) -> bool:
    """Whether it is a product of any campaign of this kind that is on."""
    sets = arrangement.sets
    for word in range(sets.shape[1]):
        if arrangement.campaigns_of[item, word, MEMBER] & sets[ON, word] & sets[kind, word]:
            return True
    return False


@inlined
def has_bit(word: int, campaign: int) -> bool:
    return bool(word >> (campaign % WORD) & 1)


@compiled
def offer_for(arrangement: Arrangement, item: int) -> int:
    """The item's offer, which is added with a score of 0 if it has none."""
    progress = arrangement.progress[0]
    index = find_item(arrangement.offers, progress.offers, arrangement.offer_of, item)
    if index == NOTHING:
        index = arrangement.offer_of[item] = progress.offers
        progress.offers += 1
        offer = arrangement.offers[index]
        offer.item = item
        offer.tier = offer.score = offer.strongest = 0.0
        offer.candidate = offer.extra = offer.campaign = NOTHING
        offer.is_own = offer.is_outsized = False
        offer.is_out = arrangement.blocked[item] or is_in(arrangement, item, arranged.HIDING)
    return index


@compiled
def begin_offers(arrangement: Arrangement, cart: Ints) -> None:
    """Turn on the campaigns that hold for this cart, and withhold its items and their groups."""
    progress = arrangement.progress[0]
    progress.serial += 1
    progress.offers = 0
    sets = arrangement.sets
    for word in range(sets.shape[1]):
        triggered = 0
        for item in cart:
            triggered |= arrangement.campaigns_of[item, word, arranged.TRIGGER]
        sets[ON, word] = sets[arranged.ALWAYS, word] | sets[arranged.IF_TRIGGERED, word] & triggered
    for item in cart:
        arrangement.offers[offer_for(arrangement, item)].is_out = True
        arrangement.tallies[arrangement.traits[item].group].group_taken = progress.serial


@compiled
def _take_extra(arrangement: Arrangement, number: int) -> None:
    extra = arrangement.extras[number]
    before = arrangement.progress[0].offers
    offer = arrangement.offers[offer_for(arrangement, extra.item)]
    is_new = arrangement.progress[0].offers > before
    if extra.role == arranged.WITHHELD:
        offer.is_out = True
    elif extra.role == arranged.VIEW:
        offer.score += max(0.0, 1 - max(0.0, offer.score)) * extra.chance
        if extra.chance > offer.strongest:
            offer.strongest = extra.chance
            offer.extra = number
    elif extra.role == arranged.OWN_SIZE:
        offer.is_own = True
        if is_new:  # It is listed only if it takes the place of another size.
            offer.is_outsized = True
            offer.tier = _TRAILING
    elif extra.role == arranged.VARIANT:
        group = arrangement.tallies[arrangement.traits[extra.item].group]
        group.group_open = arrangement.progress[0].serial
        offer.tier = _LEADING
        offer.score = 1.0
        offer.candidate = NOTHING
        offer.extra = number
    elif is_new:
        offer.tier = _TRAILING
        offer.extra = number


@compiled
def _prefer_own_sizes(arrangement: Arrangement) -> None:
    serial = arrangement.progress[0].serial
    offers = arrangement.offers[: arrangement.progress[0].offers]
    for index, offer in enumerate(offers):
        if offer.is_own and not offer.is_out:
            group = arrangement.tallies[arrangement.traits[offer.item].group]
            if group.group_owned != serial or _is_better(offer, offers[group.own_offer]):
                group.group_owned = serial
                group.own_offer = index
    for offer in offers:
        number = arrangement.traits[offer.item].group
        if offer.is_own or offer.is_out or not number:
            continue
        group = arrangement.tallies[number]
        if group.group_owned == serial and group.group_open != serial:
            own = offers[group.own_offer]
            offer.is_outsized = True
            own.is_outsized = False
            if _is_better(offer, own):
                own.tier = offer.tier
                own.score = offer.score


@inlined
def _is_better(offer: Record, other: Record) -> bool:
    return bool(offer.tier > other.tier if offer.tier != other.tier else offer.score > other.score)


@compiled
def _boost(arrangement: Arrangement, offer: Record) -> None:
    """The entry names the campaign whose boost is the largest."""
    sets = arrangement.sets
    for word in range(sets.shape[1]):
        own = arrangement.campaigns_of[offer.item, word, MEMBER]
        boosts = own & sets[ON, word] & sets[arranged.BOOSTING, word]
        number = word * WORD
        while boosts:
            if boosts & 1:
                factor = arrangement.campaigns[number].boost
                # A user's own model may score below 0, and a boost must still raise that.
                offer.score = offer.score * factor if offer.score > 0 else offer.score / factor
                if (
                    offer.campaign == NOTHING
                    or factor > arrangement.campaigns[offer.campaign].boost
                ):
                    offer.campaign = number
            boosts = boosts >> 1 & 2**63 - 1
            number += 1


@compiled
def finish_offers(arrangement: Arrangement) -> None:
    """Steps 3 to 5, once the model's candidates are among the offers."""
    has_own = False
    for number, extra in enumerate(arrangement.extras):
        _take_extra(arrangement, number)
        has_own |= extra.role == arranged.OWN_SIZE
    if has_own:
        _prefer_own_sizes(arrangement)
    for offer in arrangement.offers[: arrangement.progress[0].offers]:
        if offer.score and is_in(arrangement, offer.item, arranged.BOOSTING):
            _boost(arrangement, offer)


@compiled
def has_room_for(arrangement: Arrangement, item: int) -> bool:
    """Whether its group and its category may have another entry."""
    serial = arrangement.progress[0].serial
    traits = arrangement.traits[item]
    group = arrangement.tallies[traits.group]
    if traits.group and group.group_taken == serial and group.group_open != serial:
        return False
    category = arrangement.tallies[traits.category]
    is_counted = (
        arrangement.per_category and traits.category and category.category_counted == serial
    )
    return not (is_counted and category.in_category >= arrangement.per_category)


@compiled
def put_at(arrangement: Arrangement, index: int, place: int) -> None:
    """The offer takes this place of the list, from 0."""
    serial = arrangement.progress[0].serial
    offer = arrangement.offers[index]
    offer.is_out = True
    arrangement.offers[place].placed = index
    traits = arrangement.traits[offer.item]
    arrangement.tallies[traits.group].group_taken = serial
    category = arrangement.tallies[traits.category]
    category.in_category = 1 + (category.in_category if category.category_counted == serial else 0)
    category.category_counted = serial


@compiled
def best_selling(arrangement: Arrangement, campaign: int) -> int:
    """An offer for the pin's best-selling product that may be listed, or NOTHING."""
    pin = arrangement.campaigns[campaign]
    best = NOTHING
    for item in arrangement.pinned[pin.first : pin.last]:
        if best != NOTHING and arrangement.support[item] <= arrangement.support[best]:
            continue
        if arrangement.blocked[item] or is_in(arrangement, item, arranged.HIDING):
            continue
        offers = arrangement.progress[0].offers
        is_new = find_item(arrangement.offers, offers, arrangement.offer_of, item) == NOTHING
        if is_new and has_room_for(arrangement, item):
            best = item
    return NOTHING if best == NOTHING else offer_for(arrangement, best)
