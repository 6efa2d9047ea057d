"""One contender's run: start it on topics of its own, warm it up, and measure the chosen parts."""

import subprocess
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from statistics import quantiles
from typing import NamedTuple

from benchmarks.processes import await_idle, cpu_seconds_of
from benchmarks.streaming import changelog
from benchmarks.streaming.contenders import Contender, Peer, create_topics
from benchmarks.streaming.load import STEP_EVENTS, Load
from benchmarks.streaming.profiling import sampling
from benchmarks.streaming.traffic import Message, is_add
from tests.support.cluster import Cluster

LIVE = "Live, CPU-µs an event"
BACKLOG = "Backlog, CPU-µs an event"
CHANGELOG = "Live, changelog bytes an event"
P50 = "Latency, p50 in ms"
P99 = "Latency, p99 in ms"
FIGURES = LIVE, BACKLOG, CHANGELOG, P50, P99

_WARM_UP_STEPS = 20
# The JVM compiles a method only after thousands of calls, and some are called once a commit.
# It also compiles anew when the traffic changes, so it is taken through both kinds repeatedly.
_JIT_PASSES = 3
_JIT_BACKLOG_COPIES = 20
_JIT_STEPPED_COPIES = 2
# A short backlog would be over so soon that a single compilation could double its cost.
_JIT_MEASURED_COPIES = 20


class Plan(NamedTuple):
    stretches: dict[str, list[Message]]
    rate: int
    """Events a second, for latency."""
    profiles: Path | None
    step_events: int = STEP_EVENTS


def trial(
    name: str, contender: Contender, parts: Collection[str], plan: Plan, cluster: Cluster
) -> Iterator[tuple[str, float]]:
    """Each figure and its value, as soon as it is known."""
    is_peer = isinstance(contender, Peer)
    has_jit = is_peer and contender.has_jit
    is_answered = (lambda _: True) if is_peer else is_add
    with (
        contender.running(cluster) as processes,
        closing(Load(cluster, processes, is_answered, plan.step_events)) as load,
    ):

        def microseconds(part: str, work: Callable[[], None], events: int) -> float:
            profile = nullcontext()
            if plan.profiles and not is_peer:
                profile = sampling(processes[0], plan.profiles / f"{name}-{part}.txt")
            with profile:
                return 1e6 * cpu_seconds_of(work, processes) / events

        _warm_up(load, plan.stretches["warm-up"], has_jit)
        await_idle(processes)
        remaining = set(parts)
        for part, messages in plan.stretches.items():
            if part == "warm-up" or not remaining:
                continue
            if part not in remaining:
                # So that a later part meets the same state as in a whole run.
                load.at_once(messages)
                await_idle(processes)
            elif part == "live":
                starts = changelog.ends(cluster)
                yield LIVE, microseconds(part, partial(load.in_steps, messages), len(messages))
                if starts:
                    yield CHANGELOG, changelog.bytes_since(cluster, starts) / len(messages)
            elif part == "backlog":
                backlog = messages * _JIT_MEASURED_COPIES if has_jit else messages
                yield BACKLOG, microseconds(part, load.stage(backlog), len(backlog))
            else:
                waits = load.at_rate(messages, plan.rate)
                # The first tenth starts from an idle contender.
                percentiles = quantiles(waits[len(waits) // 10 :], n=100)
                yield P50, 1000 * percentiles[49]
                yield P99, 1000 * percentiles[98]
            remaining.discard(part)


def idle_faust_microseconds(messages: list[Message], cluster: Cluster) -> float:
    """Its CPU-µs an event in a backlog. It answers nothing, so it has to time itself."""
    create_topics(cluster)
    topic = f"{cluster.prefix}.events"
    producer = cluster.producer(**{"queue.buffering.max.messages": 0})
    for key, event in messages:
        producer.produce(topic, event, key)
    producer.flush()
    command = [sys.executable, "-m", "benchmarks.peers.faust_idle"]
    output = subprocess.check_output([*command, cluster.broker.address, topic, str(len(messages))])
    return 1e6 / float(output.split()[-1])


def _warm_up(load: Load, messages: list[Message], has_jit: bool) -> None:
    """Through the code of both a backlog and live traffic."""
    if has_jit:
        for _ in range(_JIT_PASSES):
            load.at_once(messages * _JIT_BACKLOG_COPIES)
            load.in_steps(messages * _JIT_STEPPED_COPIES)
    stepped = _WARM_UP_STEPS * load.step_events
    load.at_once(messages[:-stepped])
    load.in_steps(messages[-stepped:])
