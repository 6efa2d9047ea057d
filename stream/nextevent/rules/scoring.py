"""Ranks the board after each item of a basket, and explains the leaders."""

from nextevent.kernels.arrays import NOTHING, Ints, Row
from nextevent.kernels.jit import hot, kernel, part
from nextevent.kernels.references import reference
from nextevent.kernels.texts import sorts_before
from nextevent.rules.board import Scene, open_board, opening_prior, row_for
from nextevent.rules.catalogue import Traits
from nextevent.rules.families import offer_bare_negations, offer_sides_of
from nextevent.rules.lists import Lists, end_list, pick
from nextevent.rules.model import COLLABORATIVE, RECENCY


@hot
def _outranks(scene: Scene, candidate: Row, other: Row) -> bool:
    """By score, then the larger #b, then popularity if it is used, then the item's text."""
    if candidate.score != other.score:
        return bool(candidate.score > other.score)
    if candidate.count != other.count:
        return bool(candidate.count > other.count)
    support = scene.popularity.support
    if scene.model.prior == COLLABORATIVE and support[candidate.item] != support[other.item]:
        return bool(support[candidate.item] > support[other.item])
    return sorts_before(scene.names, candidate.item, other.item)


@hot
def _is_vetoed(scene: Scene, row: int) -> bool:
    candidate = scene.space.board[row]
    if not len(scene.traits.vetoable) or not scene.traits.of[candidate.item].vetoable:
        return False
    return bool(scene.space.priors[row].veto > candidate.score)


@part
def select(scene: Scene, everyone: bool) -> int:
    """Put the best of the board, or of its contenders, in `leaders`. Returns how many."""
    space, board, top = scene.space, scene.space.board, scene.model.top
    leaders, found, floor = space.leaders, 0, scene.model.floor
    for index in range(space.now[0].size if everyone else space.now[0].contenders):
        row = index if everyone else space.contenders[index]
        candidate = board[row]
        if candidate.score < floor or candidate.withheld or _is_vetoed(scene, row):
            continue
        if found < top:
            found += 1
        elif not _outranks(scene, candidate, board[leaders[top - 1]]):
            continue
        place = found - 1
        while place > 0 and _outranks(scene, candidate, board[leaders[place - 1]]):
            leaders[place] = leaders[place - 1]
            place -= 1
        leaders[place] = row
        if found == top:
            floor = board[leaders[top - 1]].score
    return found


@part
def _restart_contest(scene: Scene, leaders: Ints) -> None:
    space, now = scene.space, scene.space.now[0]
    for row in space.contenders[: now.contenders]:
        space.board[row].contending = False
    now.contenders = len(leaders)
    for place, row in enumerate(leaders):
        space.contenders[place], space.board[row].contending = row, True


@part
def _spell_out_opening_rule(scene: Scene, row: int) -> None:
    candidate, rule = scene.space.board[row], scene.space.rules[row]
    rule.first = rule.second = rule.third = rule.unless = rule.lender = rule.shown = NOTHING
    rule.together, rule.support = candidate.count, scene.space.now[0].baskets
    rule.above, rule.below = opening_prior(scene, row, candidate.item)
    candidate.ruled = True


@part
def _explain(scene: Scene, candidate: Row, rule: Row, entry: Row) -> None:
    model = scene.model
    entry.item, entry.score = candidate.item, candidate.score
    entry.first, entry.second, entry.third = rule.first, rule.second, rule.third
    entry.unless = NOTHING if rule.unless == NOTHING else scene.traits.negated[rule.unless]
    entry.together, entry.support = rule.together, rule.support
    entry.prior_together = rule.above if model.prior in (COLLABORATIVE, RECENCY) else 0.0
    entry.prior_support, entry.lender, entry.from_population = rule.below, NOTHING, False
    if model.prior == COLLABORATIVE and rule.above:
        entry.prior_support, entry.lender = rule.below - model.shrinkage, rule.lender
        gave_more = rule.together * model.k_below * rule.below < model.k_above * rule.above
        entry.from_population = gave_more or not rule.together or rule.support < model.theta
    entry.base_rate = entry.within = 0
    entry.has_other = entry.prior_together and (rule.support or not model.counts_patients)
    if model.counts_patients and entry.from_population:
        # On Kafka a row can arrive before the support of an item in it.
        patients = max(scene.popularity.support[candidate.item], rule.above)
        entry.base_rate = patients / scene.popularity.sizes[0].baskets


@part
def _publish(scene: Scene, leaders: Ints, lists: Lists) -> None:
    """Append a list. It shares the entries of earlier lists whose rules still stand."""
    used = lists.used[0]
    for row in leaders:
        candidate, rule = scene.space.board[row], scene.space.rules[row]
        if not candidate.ruled:
            _spell_out_opening_rule(scene, row)
        if rule.shown == NOTHING:
            _explain(scene, candidate, rule, lists.entries[used.entries])
            rule.shown, used.entries = used.entries, used.entries + 1
        pick(lists, rule.shown)
    end_list(lists)


@part
def mark_step(scene: Scene, leaders: Ints, item: int, step: int) -> tuple[bool, bool]:
    """Note where the item stood. Returns whether it was listed, and whether bought before."""
    row, rank = row_for(scene, item), 0
    for place, leader in enumerate(leaders):
        if leader == row:
            rank = place + 1
    is_repeat = row < scene.table.slot_count
    scene.space.ranks[step] = rank if is_repeat else -rank
    if step == 0:
        scene.space.now[0].opens_with_repeat = is_repeat
    return rank > 0, is_repeat


@part
def name_leaders(scene: Scene, count: int) -> None:
    leaders = scene.space.leaders
    for place in range(count):
        leaders[place] = scene.space.board[leaders[place]].item
    leaders[count] = NOTHING


@part
def _negations_in(traits: Traits, items: Ints) -> int:
    present = 0
    for item in items:
        present |= traits.of[item].negations
    return present


@part
def _take_in(scene: Scene, basket: Ints, position: int) -> None:
    """An item joins the basket: it leaves the candidates, and its rules apply."""
    scene.space.board[row_for(scene, basket[position])].withheld = True
    if scene.model.max_left:
        offer_sides_of(scene, basket, position)


@kernel
def rank_prefixes(
    whole: Scene, published_lists: Lists, basket: Ints, ranked: int, published: int
) -> int:
    """Rank `basket[:n]` for each n from `ranked` up, and publish the lists from `published` up.

    Returns how many of the steps from `ranked` on were items bought before.
    """
    scene, lists = reference(whole), reference(published_lists)
    now, taken, found, repeats, everyone = scene.space.now[0], 0, 0, 0, True
    for length in range(ranked, len(basket) + 1):
        present = _negations_in(scene.traits, basket[: length * (len(scene.traits.negated) > 0)])
        if length == ranked or present != now.present:  # Rules have ceased to apply: start over.
            now.present, now.contenders, taken, everyone = present, 0, 0, True
            open_board(scene, basket)
            offer_bare_negations(scene)
        while taken < length:
            _take_in(scene, basket, taken)
            taken += 1
        found = select(scene, everyone)
        leaders = scene.space.leaders[:found]
        if length >= published:
            _publish(scene, leaders, lists)
        if length < len(basket):
            was_listed, is_repeat = mark_step(scene, leaders, basket[length], length - ranked)
            repeats += is_repeat
            # Scores only rise, so unless a leader leaves, the next list is among the contenders.
            everyone = was_listed or len(scene.traits.vetoable) > 0
            _restart_contest(scene, leaders)
    name_leaders(scene, found)
    return repeats
