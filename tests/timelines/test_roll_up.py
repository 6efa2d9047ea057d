import msgspec
import pytest

from nextevent.core.events import Batch
from nextevent.timelines.roll_up import RollUp
from tests.support.feeds import condition
from tests.timelines.test_fhir import decode

GROUPS = {
    "E1*": "endocrine",
    "E11*": "diabetes",
    "E11.0": "coma",
    "http://icd|*": "other",
    "http://icd|J*": "lungs",
    "h*": "aitch",
    "high:7": "fever",
}


@pytest.mark.parametrize(
    ("item", "group"),
    [
        ("E11.9", "diabetes"),
        ("http://icd|E11.9", "diabetes"),
        ("http://icd|E10", "endocrine"),
        ("http://icd|E11.0", "coma"),
        ("http://icd|J45", "lungs"),
        ("http://icd|K21", "other"),
        ("sct|J45", "sct|J45"),
        ("history:E11.9", "history:diabetes"),
        ("history:GOUT", "history:GOUT"),
        ("high:loinc|7", "fever"),
    ],
)
def test_the_row_that_matches_most_of_the_code_wins(item, group):
    assert RollUp(GROUPS).item(item) == group


def test_a_second_coding_matches_even_after_the_event_is_forwarded():
    codings = [{"system": "sct", "code": "44054006"}, {"system": "icd", "code": "E11.9"}]
    (event,) = decode(condition("1", "x", 1) | {"code": {"coding": codings}})
    forwarded = decode(msgspec.json.encode(event))
    rolled = RollUp(GROUPS).batch(Batch.of([event, forwarded])).events
    assert [each.item for each in rolled] == ["diabetes", "diabetes"]
