"""Every Prometheus metric.

The runtime puts its totals and lag here, and a scrape only reads memory. A series belongs to a
partition and moves with it between workers, so sum over partitions. No label holds a subject or an
item.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import get_args

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import HistogramMetricFamily

from nextevent.core.accuracy.accuracy import Mean, Tally
from nextevent.core.accuracy.totals import Totals
from nextevent.core.events import Reason
from nextevent.core.models.model_set import BASELINE
from nextevent.core.records import MAIN
from nextevent.kernels.arrays import Floats
from nextevent.settings.registry import NEXT

_Samples = Sequence[tuple[dict[str, str], float]]
"""The labels and the value of each series of one metric."""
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
        self.standbys: dict[int, bool] = {}
        """By partition: whether this worker's standby of it is warm."""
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
        yield from self._of_process()
        yield from self._of_partitions()
        yield from self._of_models()

    def _of_process(self) -> Iterator[Metric]:
        yield _gauge("healthy", "1 if /healthz passes.", [({}, self._is_healthy())])
        meaning = "1 while some input waits for the schema registry."
        yield _gauge("waiting_for_registry", meaning, [({}, bool(self.waiting))])
        meaning = "1 if this worker's standby of the partition could take over at once."
        standbys = [({"partition": str(number)}, warm) for number, warm in self.standbys.items()]
        yield _gauge("standby_warm", meaning, standbys)
        meaning = "Batches dropped after a failure, to be processed again."
        yield _counter("failed_batches", meaning, [({}, self.failures)])
        meaning = "Writes that were malformed, too large or not allowed, or held a forbidden event."
        refused = [({"code": code}, count) for code, count in self.refused_posts.items()]
        yield _counter("refused_posts", meaning, refused)
        bounds = [*map(str, _LATENCY_MS / 1000), "+Inf"]
        yield HistogramMetricFamily(
            "nextevent_latency_seconds",
            "From an event's Kafka timestamp, or its request, to the commit of its outputs.",
            list(zip(bounds, self._latency_counts.cumsum().tolist(), strict=True)),
            self._latency_sum,
        )

    def _of_partitions(self) -> Iterator[Metric]:
        def each(value: Callable[[int, Totals], float]) -> _Samples:
            return [({"partition": str(n)}, value(n, totals)) for n, totals in self.totals.items()]

        yield _counter("events", "Events accepted.", each(lambda _, totals: totals.events))
        yield _counter("baskets", "Baskets learned.", each(lambda _, totals: totals.baskets))
        yield _gauge("subjects", "Subjects stored.", each(lambda _, totals: totals.subjects))
        yield _gauge(
            "lag_records", "Records yet to be read.", each(lambda n, _: self.lag.get(n, 0))
        )
        meaning = "Offsets of the inputs that the broker deleted before they were read."
        yield _counter("expired_records", meaning, each(lambda _, t: sum(t.expired.values())))
        meaning = "How far a recount or a training from the histories has come. 1 with none."
        yield _gauge("recounted_ratio", meaning, each(lambda n, _: self.recounted.get(n, 1.0)))
        for name, meaning in _BY_REASON.items():
            # A series that starts at zero lets `rate` see its first increase.
            zeros = dict.fromkeys(get_args(Reason) if name == "rejected" else (), 0)
            counts = [
                ({"partition": str(number), "reason": reason}, count)
                for number, totals in self.totals.items()
                for reason, count in (zeros | getattr(totals, name)).items()
            ]
            yield _counter(name, meaning, counts)

    def _of_models(self) -> Iterator[Metric]:
        tallies = [
            ({"partition": str(number), "model": model}, tally)
            for number, totals in self.totals.items()
            for model, tally in ({MAIN: Tally()} | totals.tallies).items()
        ]
        for name, (field, meaning) in _SUMS.items():
            yield _counter(name, meaning, [(labels, getattr(t, field)) for labels, t in tallies])
        for name, meaning in _RATES.items():
            rates = [(labels, getattr(tally.accuracy(), name)) for labels, tally in tallies]
            yield _gauge(name, f"{meaning}, so far.", rates)

        # Sums, from which a query makes a lead and its interval. Gauges, since they can fall.
        placed = [(labels | {"placement": NEXT}, tally) for labels, tally in tallies] + [
            ({"partition": str(number), "model": MAIN, "placement": placement}, by_model[MAIN])
            for number, totals in self.totals.items()
            for placement, by_model in totals.placements.items()
        ]
        leads = [(labels, tally.leads.get(BASELINE, Mean()).ratio()) for labels, tally in placed]
        for name, (field, meaning) in _LEADS.items():
            yield _gauge(name, meaning, [(labels, getattr(lead, field)) for labels, lead in leads])


def _metric(kind: str, suffix: str, name: str, meaning: str, samples: _Samples) -> Metric:
    metric = Metric(f"nextevent_{name}", meaning, kind)
    for labels, value in samples:
        metric.add_sample(metric.name + suffix, labels, value)
    return metric


_counter = partial(_metric, "counter", "_total")
_gauge = partial(_metric, "gauge", "")
