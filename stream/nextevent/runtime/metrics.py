"""Every Prometheus metric.

The runtime puts its totals and lag here, and a scrape only reads memory. A series belongs to a
partition and moves with it between workers, so sum over partitions. No label holds a subject or an
item.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import get_args

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from nextevent.core.accuracy.accuracy import Mean, Tally
from nextevent.core.accuracy.totals import Totals
from nextevent.core.events import Reason
from nextevent.core.models.registry import NEXT
from nextevent.core.records import MAIN
from nextevent.kernels.arrays import Floats

_LATENCY_MS = np.array([5, 10, 25, 50, 75, 100, 250, 500, 1000, 5000, 30_000, 300_000])
_BY_REASON = {
    "rejected": "Records sent to the rejected topic.",
    "ignored": "Events that changed nothing.",
    "dropped": "Baskets and subjects removed.",
}
_SUMS = {
    "scored_baskets": ("baskets", "Closed baskets with at least one step."),
    "correct_shares": ("correct_shares", "The sum of those baskets' AvgCorrect."),
    "steps": ("steps", "Steps in those baskets."),
    "hits": ("hits", "Steps whose item was in the list."),
}
_LEADS = {
    "paired_baskets": ("n", "Baskets on which the model and the baseline were both scored."),
    "lead_differences": ("s", "The sum over those of the model's AvgCorrect less the baseline's."),
    "paired_subjects": ("subjects", "Their subjects, each with n such baskets and a sum of s."),
    "lead_squares": ("s_squares", "The sum over subjects of s * s."),
    "lead_products": ("products", "The sum over subjects of s * n."),
    "paired_basket_squares": ("n_squares", "The sum over subjects of n * n."),
}
_CAUSES_OF_REFUSAL = (
    *("bad-request", "too-large", "no-token", "wrong-token"),
    *("wrong-scope", "wrong-host", "wrong-origin", "forbidden-event"),
)
_RATES = {"avg_correct": "AvgCorrect", "hit_rate": "The hit rate", "mrr": "Mean reciprocal rank"}


class Metrics:
    """A Prometheus collector. Counters are read from committed state, so they are exact."""

    def __init__(self, is_healthy: Callable[[], bool]) -> None:
        self._is_healthy = is_healthy
        self.totals: dict[int, Totals] = {}
        self.lag: dict[int, int] = {}
        self.recounted: dict[int, float] = {}
        self.failures = 0
        self.waiting: str | None = None
        """Why some input must wait for the schema registry, if it must."""
        self.refused_posts = Counter(dict.fromkeys(_CAUSES_OF_REFUSAL, 0))
        # One count for each bound, and one for what exceeds them all.
        self._latency_counts = np.zeros(len(_LATENCY_MS) + 1, np.int64)
        self._latency_sum = 0.0

    def observe(self, waits: Floats) -> None:
        """How long each of some events took to be committed, in milliseconds."""
        buckets = np.searchsorted(_LATENCY_MS, waits)
        self._latency_counts += np.bincount(buckets, minlength=len(self._latency_counts))
        self._latency_sum += float(waits.sum()) / 1000

    def forget_partition(self, number: int) -> None:
        """When it moves away, so that no partition is reported by two workers."""
        for held in (self.totals, self.lag, self.recounted):
            held.pop(number, None)

    def collect(self) -> Iterator[Metric]:
        yield from self._of_partitions()
        yield from self._of_history()
        yield from self._of_models()
        yield from self._of_leads()
        yield GaugeMetricFamily("nextevent_healthy", "1 if /healthz passes.", self._is_healthy())
        waiting = "1 while some input waits for the schema registry."
        yield GaugeMetricFamily("nextevent_waiting_for_registry", waiting, bool(self.waiting))
        failures = "Batches dropped after a failure, to be processed again."
        yield CounterMetricFamily("nextevent_failed_batches", failures, self.failures)
        meaning = "Writes that were malformed, too large or not allowed, or held a forbidden event."
        refused = CounterMetricFamily("nextevent_refused_posts", meaning, labels=["code"])
        for code, count in self.refused_posts.items():
            refused.add_metric([code], count)
        yield refused
        bounds = [*map(str, _LATENCY_MS / 1000), "+Inf"]
        yield HistogramMetricFamily(
            "nextevent_latency_seconds",
            "From an event's Kafka timestamp, or its request, to the commit of its outputs.",
            list(zip(bounds, self._latency_counts.cumsum().tolist(), strict=True)),
            self._latency_sum,
        )

    def _of_partitions(self) -> Iterator[Metric]:
        labels = ["partition"]
        events = CounterMetricFamily("nextevent_events", "Events accepted.", labels=labels)
        baskets = CounterMetricFamily("nextevent_baskets", "Baskets learned.", labels=labels)
        subjects = GaugeMetricFamily("nextevent_subjects", "Subjects stored.", labels=labels)
        lag = GaugeMetricFamily("nextevent_lag_records", "Records yet to be read.", labels=labels)
        for number, totals in self.totals.items():
            events.add_metric([str(number)], totals.events)
            baskets.add_metric([str(number)], totals.baskets)
            subjects.add_metric([str(number)], totals.subjects)
            lag.add_metric([str(number)], self.lag.get(number, 0))
        yield from (events, baskets, subjects, lag)
        for name, meaning in _BY_REASON.items():
            family = CounterMetricFamily(f"nextevent_{name}", meaning, labels=[*labels, "reason"])
            # A series that starts at zero lets `rate` see its first increase.
            zeros = dict.fromkeys(get_args(Reason) if name == "rejected" else (), 0)
            for number, totals in self.totals.items():
                for reason, count in (zeros | getattr(totals, name)).items():
                    family.add_metric([str(number), reason], count)
            yield family

    def _of_history(self) -> Iterator[Metric]:
        labels = ["partition"]
        meaning = "Offsets of the inputs that the broker deleted before they were read."
        expired = CounterMetricFamily("nextevent_expired_records", meaning, labels=labels)
        meaning = "How much of the histories a recount has read. 1 when there is none."
        recounted = GaugeMetricFamily("nextevent_recounted_ratio", meaning, labels=labels)
        for number, totals in self.totals.items():
            expired.add_metric([str(number)], sum(totals.expired.values()))
            recounted.add_metric([str(number)], self.recounted.get(number, 1.0))
        yield from (expired, recounted)

    def _of_models(self) -> Iterator[Metric]:
        labels = ["partition", "model"]
        tallies = [
            ([str(number), model], tally)
            for number, totals in self.totals.items()
            for model, tally in ({MAIN: Tally()} | totals.tallies).items()
        ]
        for name, (field, meaning) in _SUMS.items():
            sums = CounterMetricFamily(f"nextevent_{name}", meaning, labels=labels)
            for values, tally in tallies:
                sums.add_metric(values, getattr(tally, field))
            yield sums
        for name, meaning in _RATES.items():
            rates = GaugeMetricFamily(f"nextevent_{name}", f"{meaning}, so far.", labels=labels)
            for values, tally in tallies:
                rates.add_metric(values, getattr(tally.accuracy(), name))
            yield rates

    def _of_leads(self) -> Iterator[Metric]:
        """Sums, from which a query makes a lead and its interval. Gauges, since they can fall."""
        labels = ["partition", "placement", "model"]
        leads = []
        for number, totals in self.totals.items():
            for model, tally in ({MAIN: Tally()} | totals.tallies).items():
                leads.append(([str(number), NEXT, model], tally.versus_baseline))
            for placement, tallies in totals.placements.items():
                leads.append(([str(number), placement, MAIN], tallies[MAIN].versus_baseline))
        for name, (field, meaning) in _LEADS.items():
            sums = GaugeMetricFamily(f"nextevent_{name}", meaning, labels=labels)
            for values, lead in leads:
                sums.add_metric(values, getattr((lead or Mean()).ratio(), field))
            yield sums
