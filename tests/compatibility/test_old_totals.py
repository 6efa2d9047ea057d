"""What the recorded fixtures are too small to hold: format 2's totals, as it stored them."""

import pytest
from msgspec import msgpack

from nextevent.core.accuracy.experiment import ArmDesign
from nextevent.core.accuracy.totals import combined
from nextevent.core.subjects.scorecard import Scorecard
from nextevent.runtime.monitor import PREFIX, Monitor
from nextevent.state.codec import TOTALS
from nextevent.state.subjects import HEAD
from tests.baskets.test_experiment_lives import new_shopper, order

# 1,000 baskets of one step, 300 of them right, which is 50 more than the baseline had.
TALLY = [1000, 1000, 300.0, 300, 300.0, None, None, 0, None, None, [1000, 50.0, 50.0]]
TALLY += [[1000, 300.0, 300.0]]


def format_2(value):
    return b"\2" + msgpack.encode(value)


def old_totals(serial=1):
    counts = [2000, 1000, 10, {}, {}, {}]
    k_selector = ["k=2", {"k=5": [1000, -3.0, 9.0]}]
    earlier = {0: ["blend", {"main": TALLY}, {"baseline": TALLY}]}
    accuracy = [{"main": TALLY}, k_selector, {}, {}, {}, 1, earlier, {"due": {"main": TALLY}}]
    return [*counts, *accuracy, {}, [[["main", 1.0, "support top=6"]], serial, {}], {}, {}]


def enrolled(serial):
    exposure = [{}, serial, [1, 0.0, 0, 0, 0.0]]
    no_ids = [0, 0, []]
    head = ["ann", None, 0, [], [], no_ids, no_ids, None, None, 0, 0, exposure]
    subject = new_shopper("ann")
    subject.exposure = HEAD.decode(format_2(head)).exposure
    return subject


def test_every_lead_is_kept_and_gets_no_interval():
    monitor = Monitor()
    monitor.take(PREFIX + b"now/0", format_2([0, "", old_totals(), [0.0, 2000, 0, {}]]))
    for totals in (TOTALS.decode(format_2(old_totals())), monitor.statuses[0].totals):
        summary = totals.summary(k_is_auto=True)
        (earlier,) = summary.earlier_periods
        groups = summary.accuracy, summary.placements["due"], earlier.accuracy, earlier.slices
        for (each,) in (group.values() for group in groups):
            lead = each.versus_baseline
            assert (each.avg_correct, each.low, each.versus_main) == (0.3, None, None)
            assert (lead.baskets, lead.avg_correct, lead.low) == (1000, 0.05, None)
        assert summary.serving == "k=2"


def test_an_interval_is_of_the_later_baskets_alone():
    totals = TOTALS.decode(format_2(old_totals()))

    def after_wins_of(subjects):
        for name in subjects:
            cards = {"main": Scorecard(steps=1, correct=1)}
            totals.count(cards, {"baseline": Scorecard(steps=1)}, new_shopper(str(name)))
        return TOTALS.decode(TOTALS.encode(totals)).summary().accuracy["main"]

    lead = after_wins_of(["ann"]).versus_baseline
    assert (lead.baskets, lead.avg_correct, lead.low) == (1001, pytest.approx(51 / 1001), None)
    main = after_wins_of(range(499))
    assert (main.versus_baseline.baskets, main.low) == (500, None)
    assert main.versus_baseline.low > 0.9


def test_subjects_stay_enrolled_under_any_partitions_serial():
    whole = combined([TOTALS.decode(format_2(old_totals(serial))) for serial in (1, 3)])
    whole.note_design((ArmDesign("main", 1.0, "support"),))
    for serial, newcomers in ((1, 0), (3, 0), (2, 1)):
        order(whole, enrolled(serial))
        assert whole.experiment.sums["main"].subjects == newcomers


def test_an_enrolment_follows_a_merge_to_a_partition_with_another_serial():
    own, other = (TOTALS.decode(format_2(old_totals(serial))).experiment for serial in (1, 3))
    brought = own.withdraw("ann", enrolled(1).exposure)
    assert brought.outcomes.items == 1 and other.owns(brought.stamp)
