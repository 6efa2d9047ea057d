"""`NUMBA_DISABLE_JIT=1` runs the kernels as plain Python, and they give the same lists."""

import json
import os
import random
import subprocess
import sys

import pytest

from nextevent import Predictor

PLACEMENTS = "next", "basket", "due", "discover", "together", "substitutes"
CASES = {
    "rules": ({}, PLACEMENTS),
    "blend": ({"model": "blend"}, ["next"]),
    "timelines": ({"profile": "clinical", "min_subjects": 2}, ["next"]),
    "timeline blend": ({"profile": "clinical", "min_subjects": 1, "model": "blend"}, ["next"]),
}
# An order takes one item from each shelf of an aisle, so that items have companions and rivals.
AISLES = [
    [["salsa", "crème fraîche"], ["chips"], ["beer"]],
    [["tea", "coffee"], ["milk"], ["sugar"]],
    [["soap"], ["sponge", "brush"]],
]
DAY = 86_400
DAYS = 72


def lists_of(case):
    """Each entry's item, score and explanation, after every few orders."""
    settings, placements = CASES[case]
    chance = random.Random(1)
    entries = []
    with Predictor(**settings) as predictor:
        for day in range(DAYS):
            subject, time = f"subject {chance.randrange(24)}", 1_700_000_000 + day * DAY
            items = [chance.choice(shelf) for shelf in chance.choice(AISLES)]
            predictor.learn(subject, items, time=time)
            for placement in placements if day % 12 == 11 else ():
                found = predictor.recommend(subject, items[:1], placement=placement, time=time)
                for each in found:
                    why = each.because
                    entries.append([placement, each.item, each.score, why.kind, *why.if_])
    return entries


@pytest.fixture(scope="module")
def interpreted():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    return json.loads(subprocess.check_output([sys.executable, __file__], env=environment))


@pytest.mark.parametrize("case", CASES)
def test_plain_python_gives_the_lists_of_compiled_code(interpreted, case):
    compiled = lists_of(case)
    assert {placement for placement, *_ in compiled} == set(CASES[case][1])
    assert interpreted[case] == [
        [placement, item, pytest.approx(score, abs=1e-4), *why]
        for placement, item, score, *why in compiled
    ]


if __name__ == "__main__":
    print(json.dumps({case: lists_of(case) for case in CASES}))
