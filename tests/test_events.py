import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextevent.baskets.events import ShopEvent
from nextevent.core.decoding import EventDecoder
from nextevent.core.events import Event, Refusal
from nextevent.settings import Settings
from tests.support.events import add, close

decode = EventDecoder(Settings().records, ShopEvent).decode


def encoded(event):
    return json.dumps(event).encode()


def nested(depth):
    return b'{"type":"basket-closed","subject":"s","x":%s%s}' % (b"[" * depth, b"]" * depth)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (None, "null-record"),
        (b"null", "null-record"),
        (b'{"type": "item-added", ', "invalid-json"),
        (b'{"type":"basket-closed","subject":"s"} trailing', "invalid-json"),
        (b'{"type":"basket-closed","subject":"\\ud800"}', "invalid-json"),
        (b'{"type":"basket-closed","subject":"s","unknown":"\xff"}', "invalid-utf8"),
        (b"[]", "invalid-field"),
        (encoded({"subject": "s"}), "missing-field"),
        (encoded({"type": "item-added", "subject": "s"}), "missing-field"),
        (encoded({"type": "item-eaten", "subject": "s"}), "unknown-type"),
        (encoded(add(1.5)), "invalid-field"),
        (encoded(add(True)), "invalid-field"),
        (encoded(add("")), "invalid-field"),
        (encoded(add("é" * 129)).replace(b"\\u00e9", "é".encode()), "invalid-field"),
        (encoded(add("x", quantity=0)), "invalid-field"),
        (encoded(add("x", time="yesterday")), "invalid-field"),
        (encoded(add("x", time=1e300)), "invalid-field"),
        (encoded(close(items="milk")), "invalid-field"),
        (encoded(close(items=["x" * 257])), "invalid-field"),
        (encoded(add("x", note="." * 262_144)), "too-large"),
        (nested(32), "too-deep"),
        (nested(100_000), "too-deep"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_is_refused_with_its_reason(data, reason):
    assert decode(data).reason == reason


def test_events_at_the_limits_are_accepted():
    for data in (nested(31), encoded(add("é" * 128)), encoded(add("x", note="[{" * 100))):
        assert isinstance(decode(data), Event)


def test_integers_are_read_as_their_text_and_unknown_fields_are_ignored():
    data = encoded(add(7, 41, 10**30, id=0, colour="red"))
    assert decode(data) == ShopEvent("item-added", "1" + "0" * 30, "41", "7", id="0")


@pytest.mark.parametrize(
    "time",
    ["2026-03-01T10:00:00Z", "2026-03-01T12:00:00+02:00", "2026-03-01T10:00:00", 1772359200000],
)
def test_times_are_read_as_epoch_milliseconds(time):
    assert decode(encoded(add("x", time=time))).time == 1772359200000


@given(st.data())
def test_no_damage_to_an_event_makes_the_decoder_raise(data):
    whole = encoded(close(items=["x", 2], id="e", time="2026-03-01T10:00:00Z"))
    start = data.draw(st.integers(0, len(whole)))
    damaged = whole[:start] + data.draw(st.binary(max_size=4)) + whole[start + 1 :]
    assert isinstance(decode(damaged), Event | Refusal)


def test_a_record_of_countless_empty_objects_is_refused_unparsed():
    decoder = EventDecoder(Settings().records)
    assert (
        decoder.check_envelope(b"[" + b"{}," * 200_000 + b"{}]", any_size=True).reason
        == "too-large"
    )
    filled = b"[" + b'{"code":"abcdef"},' * 200_000 + b"{}]"
    assert decoder.check_envelope(filled, any_size=True) is None
