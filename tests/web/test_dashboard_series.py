"""The charts' lines, from real reporters under a clock that the test moves."""

import math

import numpy as np
import pytest

from nextevent.core.accuracy.accuracy import Tally
from nextevent.core.accuracy.totals import Totals
from nextevent.runtime.monitor import Monitor, Reporter
from nextevent.settings import ModelSettings
from nextevent.web.dashboard.series import series

HOUR = 3600


class StillMonitor(Monitor):
    time = 1000 * HOUR

    def now(self):
        return self.time

    def hear(self, reporter, seconds_later):
        self.time += seconds_later
        for key, value in reporter.take_records().items():
            self.take(key, value)


def drawn(line):
    return [value for value in line if not math.isnan(value)]


def test_an_hours_latency_is_that_of_all_its_events_whoever_reported_them():
    monitor, draw, waits = StillMonitor(), np.random.default_rng(1), []
    for _restart in range(3):
        reporters = [Reporter(monitor, number, "", Totals()) for number in (0, 1)]
        for reporter in reporters:
            monitor.hear(reporter, 1)  # The hour opens with a report that has no event.
        for scale, count, reporter in zip((5, 200), (900, 100), reporters, strict=True):
            waits.append(draw.exponential(scale, count))
            reporter.note(waits[-1])
            monitor.hear(reporter, 300)
    lines = series(monitor, "30d", Totals(), ["main"])
    expected = np.percentile(np.concatenate(waits), (50, 99))
    assert drawn(lines.latency_p50 + lines.latency_p99) == pytest.approx(expected, rel=0.1)


def test_no_line_mixes_two_periods_and_a_retired_one_ends():
    monitor, totals = StillMonitor(), Totals(model=ModelSettings())
    reporter = Reporter(monitor, 0, "", totals)
    totals.tallies = {"main": Tally(10, 10, 9.0)}
    monitor.hear(reporter, 1)
    totals.note_model(ModelSettings(k=2.0))
    reporter = Reporter(monitor, 0, "", totals)
    totals.tallies = {"main": Tally(10, 10, 1.0), "k=9": Tally(10, 10, 3.0)}
    monitor.hear(reporter, 2 * HOUR)
    monitor.time += 2 * HOUR

    lines = series(monitor, "30d", totals, ["main"])
    assert {name: drawn(line) for name, line in lines.avg_correct.items()} == {"main": [0.1] * 3}
    retired = {each.model: drawn(each.avg_correct) for each in lines.retired}
    assert retired == {"sequential": [0.9], "k=9": [0.3]}


def test_malformed_posts_and_a_recount_are_news_and_the_count_outlives_its_worker():
    monitor = StillMonitor()
    for owner in "ab":
        reporter = Reporter(monitor, 0, owner, Totals())
        monitor.hear(reporter, 1)
        monitor.time += 1
        assert not reporter.is_due
        monitor.unreported_posts["bad-request"] += 2
        assert reporter.is_due
        monitor.hear(reporter, 0)
    monitor.time += 1
    reporter.recounted = 0.25
    assert reporter.is_due
    monitor.hear(reporter, 0)
    status = monitor.statuses[0]
    assert (status.refused_posts, status.recounted) == ({"bad-request": 4}, 0.25)
