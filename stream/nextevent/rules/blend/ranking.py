"""Ranks the field after each item of a basket, and learns from the item that came."""

from nextevent.kernels.arrays import NOTHING, Floats, Ints
from nextevent.kernels.jit import hot, kernel, part
from nextevent.kernels.references import reference
from nextevent.kernels.texts import sorts_before
from nextevent.rules.blend.evidence import refresh, take_in
from nextevent.rules.blend.explaining import explain, measure_means
from nextevent.rules.blend.field import BARRED, Scene, add_popular, held_column, open_field
from nextevent.rules.blend.mixing import Weights, learn, mix, note_order, set_context
from nextevent.rules.lists import Lists, end_list, pick

_DECIMALS = 1e7


@hot
def _outranks(scene: Scene, column: int, other: int) -> bool:
    logits, candidates = scene.space.logits, scene.space.candidates
    if logits[column] != logits[other]:
        return bool(logits[column] > logits[other])
    return sorts_before(scene.names, candidates[column].item, candidates[other].item)


@part
def _select(scene: Scene, total: float) -> int:
    """Put the likeliest in `leaders`. Returns how many."""
    space, top, found, floor = scene.space, scene.model.top, 0, BARRED / 2
    for column in range(space.now[0].size):
        if space.logits[column] < floor or space.chances[column] < scene.model.floor * total:
            continue
        if found < top:
            found += 1
        elif not _outranks(scene, column, space.leaders[top - 1]):
            continue
        place = found - 1
        while place > 0 and _outranks(scene, column, space.leaders[place - 1]):
            space.leaders[place] = space.leaders[place - 1]
            place -= 1
        space.leaders[place] = column
        if found == top:
            floor = space.logits[space.leaders[top - 1]]
    return found


@part
def _publish(scene: Scene, leaders: Ints, total: float, lists: Lists) -> None:
    used = lists.used[0]
    measure_means(scene)
    for column in leaders:
        entry = lists.entries[used.entries]
        explain(scene, column, entry)
        entry.score = max(1, round(_DECIMALS * scene.space.chances[column] / total)) / _DECIMALS
        pick(lists, used.entries)
        used.entries += 1
    end_list(lists)


@part
def _mark_step(scene: Scene, leaders: Ints, came: int, step: int) -> None:
    rank, is_repeat = 0, NOTHING < came < scene.table.slot_count
    for place, leader in enumerate(leaders):
        if leader == came:
            rank = place + 1
    scene.space.ranks[step] = rank if is_repeat else -rank
    if step == 0:
        scene.space.now[0].opens_with_repeat = is_repeat


@part
def _name_leaders(scene: Scene, count: int) -> None:
    leaders = scene.space.leaders
    for place in range(count):
        leaders[place] = scene.space.candidates[leaders[place]].item
    leaders[count] = NOTHING


@kernel
def blend_prefixes(
    whole: Scene,
    published_lists: Lists,
    served: Floats,
    learning: Weights,
    basket: Ints,
    span: tuple[int, int, bool],
) -> int:
    """As `rank_prefixes`, by the `served` weights. If asked, it learns from every step too."""
    scene, lists, weights = reference(whole), reference(published_lists), reference(learning)
    space, (ranked, published, learns) = scene.space, span
    found, familiar, repeats = 0, 0, 0
    open_field(scene)
    for length in range(len(basket) + 1):
        add_popular(scene)
        came = held_column(scene, basket[length]) if length < len(basket) else NOTHING
        if learns or length >= ranked:
            refresh(scene, length)
            set_context(space, scene.table.basket_count, length, familiar)
        if length >= ranked:
            total = mix(space, served)
            found = _select(scene, total)
            if length >= published:
                _publish(scene, space.leaders[:found], total, lists)
        if length == len(basket):
            break
        is_repeat = NOTHING < came < scene.table.slot_count
        familiar += is_repeat
        if length >= ranked:
            _mark_step(scene, space.leaders[:found], came, length - ranked)
            repeats += is_repeat
        if learns and came != NOTHING and space.bars[came] == 0:
            # Between counting every step alike, as hit rate does, and every basket, as AvgCorrect.
            learn(space, weights, came, (10 / len(basket)) ** 0.25)
        note_order(space, came)
        take_in(scene, basket[length], length)
    _name_leaders(scene, found)
    return repeats
