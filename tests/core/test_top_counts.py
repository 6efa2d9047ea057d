"""The largest counts stay in the order that sorting all of them gives."""

import random

import numpy as np
import pytest

from nextevent.kernels.jit import kernel
from nextevent.kernels.references import reference
from nextevent.kernels.top_counts import ITEM_COUNT, demote
from nextevent.kernels.vocabulary import Vocabulary


@kernel
def _demote(top, item, new, keys):
    return demote(top, len(top), item, new, reference(keys))


@pytest.mark.parametrize("length", [1, 5, 12])
def test_a_count_that_falls_is_moved_in_place_unless_it_reaches_the_end(length):
    draw = random.Random(length)
    vocabulary = Vocabulary()
    names = draw.sample("abcdefghijkl", 12)
    name_of = dict(zip(vocabulary.numbers(names).tolist(), names, strict=True))

    def leaders(counts):
        return sorted(counts.items(), key=lambda each: (-each[1], name_of[each[0]]))[:length]

    for _ in range(300):
        counts = {item: draw.randint(1, 6) for item in name_of}
        before = leaders(counts)
        top = np.array(before, ITEM_COUNT)
        item = draw.choice(list(counts))
        counts[item] -= 1
        if _demote(top, item, counts[item], vocabulary.sort_keys):
            assert item in dict(before) and item not in dict(leaders(counts)[:-1])
        else:
            assert top.tolist() == leaders(counts)
