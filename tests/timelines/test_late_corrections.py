"""What reaches a timeline after a merge, or after it is full."""

from nextevent import Predictor
from tests.support.events import DAY, add
from tests.support.oracle_timelines import stored_counts
from tests.timelines.test_hl7v2 import message, segment


def items_of(predictor):
    return set(stored_counts([predictor._runtime.shard.population])["supports"])


def diagnosis(day, patient, code, **more):
    fields = {"f3": f"{code}^^LOCAL", "f5": "20260101"} | more
    visit = segment("PV1", f19="v1")
    return message("ADT^A08", day, segment("PID", f3=patient), visit, segment("DG1", **fields))


def test_an_hl7_correction_reaches_what_came_before_a_merge(tmp_path):
    with Predictor(profile="clinical", state=tmp_path) as predictor:
        predictor.process([diagnosis(1, "old", "flu", f20="1"), diagnosis(1, "old", "gout")])
        predictor.process([diagnosis(1, "other", "rash", f20="1")])
        predictor.process([message("ADT^A40", 2, segment("PID", f3="new"), "MRG|old")])
    with Predictor(profile="clinical", state=tmp_path) as predictor:
        predictor.process([diagnosis(3, "new", "cold", f20="1")])
        predictor.process([diagnosis(3, "new", "gout", f21="D")])
        assert items_of(predictor) == {"LOCAL|cold", "LOCAL|rash"}


def test_old_history_that_comes_late_does_not_push_out_recent_events():
    predictor = Predictor(profile="clinical", max_history=2)
    predictor.process(
        add(item, None, time=day * DAY) for item, day in (("c", 9), ("b", 8), ("a", 1))
    )
    assert items_of(predictor) == {"b", "c"}


def test_a_full_timeline_loses_repeats_before_a_diagnosis():
    predictor = Predictor(profile="clinical", max_history=3)
    items = "diagnosis", "lab", "lab", "lab", "lab"
    predictor.process({"type": "item-added", "subject": "p", "item": item} for item in items)
    timeline = predictor._runtime.shard.cache.for_reading("p").timeline
    assert [each.item for each in timeline] == ["diagnosis", "lab", "lab"]
