"""Weights that formats 1 and 2 stored reach today's models, each under the right feature."""

import base64
import gzip
import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

from nextevent.baskets.models.blend import reranking, softmax
from nextevent.core.models.learned import Learned
from nextevent.core.models.weights import Weights
from nextevent.state import codec


def recorded(fixture):
    """The latest weights in its changelog."""
    file = Path(__file__).parent / f"{fixture}.topics.json.gz"
    changelog = json.loads(gzip.decompress(file.read_bytes()))["topics"]["changelog"]
    key = base64.b64encode(codec.LEARNED_KEY).decode()
    return base64.b64decode([value for _, each, value in changelog if each == key][-1])


def opened(stored, name, untrained):
    """By feature: the served weights, the latest and the squares, end to end."""
    learned = Learned()
    learned.take_if_newer(codec.LEARNED.decode(stored))
    arrays = learned.weights(name, untrained).arrays
    parts = arrays.served, arrays.latest, arrays.squares
    rows = np.hstack([each.reshape(len(untrained.names), -1) for each in parts])
    return dict(zip(untrained.names, rows.tolist(), strict=True))


@pytest.mark.parametrize("fixture", ["format-1/retail", "format-2/shop"])
def test_the_blends_first_stage(fixture):
    _, old = msgspec.msgpack.decode(recorded(fixture)[1:])["collaborative"]
    found = opened(recorded(fixture), "collaborative", softmax.first_weights())
    assert len(old) > 10
    for name, row in old.items():
        assert found[name] == pytest.approx(row)


def test_its_second_stage():
    stored = recorded("format-2/shop")
    _, old = msgspec.msgpack.decode(stored[1:])["collaborative reranking"]
    found = opened(stored, "collaborative reranking", reranking.first_weights())
    assert len(old) > 30
    for name, row in old.items():
        assert found[name] == np.frombuffer(row, "<f4").tolist()


def test_due_whose_weights_had_no_names():
    stored = recorded("format-2/shop")
    old, curvature = msgspec.msgpack.decode(stored[1:])["due"]
    # No model of today asks for them, but they open. These were the first and the last.
    found = opened(stored, "due", Weights({"constant": 0, "basket size": 0}, rate=1))
    expected = np.transpose([old, old, np.diag(curvature)])[[0, -1]]
    assert np.array(list(found.values())) == pytest.approx(expected)


def test_the_blend_for_timelines():
    stored = b"\2" + msgspec.msgpack.encode({"timelines": {"next": [0.75, 12.0]}, "baskets": 3})
    found = opened(stored, "timelines", Weights({"hazard": 1.0, "next": 1.0}, rate=1))
    assert found == {"hazard": [1, 1, 0], "next": [0.75, 0.75, 12]}
