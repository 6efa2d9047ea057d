"""Makes one list of a model's candidates under the shop's controls. The ranking loop calls it.

Once `offers` has scored everything, each pin takes its place, and the best of the rest fill the
others, one of a group and so many of a category. A place has one pin: the first by id that has a
product to show. Ties go as the model would have them.
"""

from nextevent.baskets.controls import offers as offering
from nextevent.baskets.controls.arrangement import MEMBER, ON, PINNING, WORD, Arrangement
from nextevent.baskets.controls.offers import has_bit, has_room_for, offer_for, put_at
from nextevent.baskets.lists.entries import UNRANKED, Lists, copy_entry, end_list, new_entry, pick
from nextevent.baskets.models.scorer import Scorer, is_ahead
from nextevent.kernels.arrays import NOTHING, Ints, Record, Records
from nextevent.kernels.jit import compiled


@compiled
def _comes_first(scorer: Scorer, offers: Records, index: int, other_index: int) -> bool:
    offer, other = offers[index], offers[other_index]
    if offer.tier != other.tier:
        return bool(offer.tier > other.tier)
    if offer.score != other.score:
        return bool(offer.score > other.score)
    if offer.candidate == NOTHING or other.candidate == NOTHING:
        return index < other_index
    return is_ahead(scorer, offer.candidate, other.candidate)


@compiled
def _offer_candidates(scorer: Scorer, arrangement: Arrangement, length: int) -> None:
    contenders = scorer.bring_up_to_date(length)
    least = scorer.least_merit()
    for index in range(contenders):
        candidate = scorer.contender(index)
        if scorer.merit(candidate) >= least and scorer.may_list(candidate):
            offer = arrangement.offers[offer_for(arrangement, scorer.item_of(candidate))]
            tier, score = scorer.standing(candidate)
            offer.candidate = candidate
            offer.tier = tier
            offer.score = offer.strongest = score


@compiled
def _best_of_pin(scorer: Scorer, arrangement: Arrangement, campaign: int) -> int:
    """An offer, or NOTHING. A pin may show another size than the shopper's own."""
    offers = arrangement.offers
    best = NOTHING
    for index in range(arrangement.progress[0].offers):
        item = offers[index].item
        is_member = has_bit(arrangement.campaigns_of[item, campaign // WORD, MEMBER], campaign)
        if not is_member or offers[index].is_out or not has_room_for(arrangement, item):
            continue
        if best == NOTHING or _comes_first(scorer, offers, index, best):
            best = index
    return best if best != NOTHING else offering.best_selling(arrangement, campaign)


@compiled
def _place_pins(scorer: Scorer, arrangement: Arrangement, top: int) -> None:
    sets = arrangement.sets
    for number, campaign in enumerate(arrangement.campaigns):
        if not has_bit(sets[PINNING, number // WORD], number) or campaign.pin > top:
            return
        place = campaign.pin - 1
        if (
            has_bit(sets[ON, number // WORD], number)
            and arrangement.offers[place].placed == NOTHING
        ):
            index = _best_of_pin(scorer, arrangement, number)
            if index != NOTHING:
                arrangement.offers[index].campaign = number
                put_at(arrangement, index, place)


@compiled
def _sift_down(scorer: Scorer, offers: Records, at: int, size: int) -> None:
    sinking = offers[at].heap
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _comes_first(
            scorer, offers, offers[child + 1].heap, offers[child].heap
        ):
            child += 1
        if not _comes_first(scorer, offers, offers[child].heap, sinking):
            break
        offers[at].heap = offers[child].heap
        at = child
    offers[at].heap = sinking


@compiled
def _fill_places(scorer: Scorer, arrangement: Arrangement, top: int) -> None:
    """From a heap, since groups and categories may turn down any number of the best."""
    offers = arrangement.offers
    size = 0
    for index in range(arrangement.progress[0].offers):
        if not (offers[index].is_out or offers[index].is_outsized):
            offers[size].heap = index
            size += 1
    for at in range(size // 2 - 1, -1, -1):
        _sift_down(scorer, offers, at, size)
    for place in range(top):
        while size and offers[place].placed == NOTHING:
            best = offers[0].heap
            size -= 1
            offers[0].heap = offers[size].heap
            _sift_down(scorer, offers, 0, size)
            if has_room_for(arrangement, offers[best].item):
                put_at(arrangement, best, place)


@compiled
def arrange(scorer: Scorer, arrangement: Arrangement, cart: Ints, items: Ints) -> int:
    """Fill `items` with the list for this cart. Returns its length."""
    offers = arrangement.offers
    offering.begin_offers(arrangement, cart)
    _offer_candidates(scorer, arrangement, len(cart))
    offering.finish_offers(arrangement)
    for place in range(len(items)):
        offers[place].placed = NOTHING
    _place_pins(scorer, arrangement, len(items))
    _fill_places(scorer, arrangement, len(items))
    found = 0
    for place in range(len(items)):  # In a short list, a pin moves up to the end.
        if offers[place].placed != NOTHING:
            offers[found].placed = offers[place].placed
            items[found] = offers[offers[place].placed].item
            found += 1
    return found


@compiled
def _explain_extra(arrangement: Arrangement, offer: Record, entry: Record) -> None:
    """Its rule is that with no left side, whose counts are true of any item."""
    entry.from_population = True
    entry.prior_together = arrangement.support[offer.item]
    entry.prior_support = arrangement.baskets
    entry.kind = UNRANKED
    if offer.extra != NOTHING:
        extra = arrangement.extras[offer.extra]
        entry.kind = extra.kind
        entry.cause_item = extra.cause_item
        entry.cause_together = extra.cause_together
        entry.cause_support = extra.cause_support


@compiled
def append_arranged(scorer: Scorer, arrangement: Arrangement, found: int, lists: Lists) -> None:
    """The list that `arrange` has just made, with its explanations."""
    from_model = 0
    for place in range(found):
        offer = arrangement.offers[arrangement.offers[place].placed]
        newest = lists.used[0].entries
        if offer.extra != NOTHING or offer.candidate == NOTHING:
            index = new_entry(lists, offer.item, offer.score)
            _explain_extra(arrangement, offer, lists.entries[index])
        else:
            index = scorer.entry_for(offer.candidate, from_model, lists)
            from_model += 1
        if offer.campaign != NOTHING or offer.score != lists.entries[index].score:
            if index < newest:  # An earlier list has it too.
                index = copy_entry(lists, index)
            entry = lists.entries[index]
            entry.is_altered = True
            entry.score = offer.score
            entry.campaign = offer.campaign + 1
        pick(lists, index)
    end_list(lists)
