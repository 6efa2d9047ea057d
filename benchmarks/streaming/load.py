"""Sends events to a contender in three ways, and awaits the committed answers.

Every method returns only when a read_committed consumer has had every answer, so nothing of one
call is still on its way in the next.
"""

import subprocess
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from benchmarks.streaming import traffic
from tests.support.cluster import Cluster

STEP_EVENTS = 100
_PATIENCE_SECONDS = 120


def committed_reader(cluster: Cluster, options: dict[str, object]) -> Consumer:
    return Consumer(
        {
            "bootstrap.servers": cluster.broker.address,
            "group.id": "unused",
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
            **options,
        }
    )


class Load:
    def __init__(
        self,
        cluster: Cluster,
        processes: Sequence[subprocess.Popen],
        is_answered: Callable[[bytes], bool],
        step_events: int = STEP_EVENTS,
    ) -> None:
        self.step_events = step_events
        self._processes = processes
        self._is_answered = is_answered
        self._topic = f"{cluster.prefix}.events"
        self._producer = cluster.producer(**{"linger.ms": 2})
        self._producer.list_topics(self._topic)
        self._stager = cluster.producer(
            **{"transactional.id": f"{cluster.prefix}-load", "queue.buffering.max.messages": 0}
        )
        self._stager.init_transactions()
        self._consumer = committed_reader(cluster, {})
        answers = f"{cluster.prefix}.recommendations"
        self._consumer.assign([TopicPartition(answers, n, 0) for n in range(cluster.partitions)])
        self._last_heard = time.monotonic()

    def close(self) -> None:
        self._consumer.close()

    def stage(self, messages: Sequence[traffic.Message]) -> Callable[[], None]:
        """Write a backlog in an open transaction. The result commits it, so it appears at once."""
        self._stager.begin_transaction()
        for key, event in messages:
            self._stager.produce(self._topic, event, key)
        self._stager.flush()

        def drain() -> None:
            self._stager.commit_transaction()
            self._await_answers(messages)

        return drain

    def at_once(self, messages: Sequence[traffic.Message]) -> None:
        drain = self.stage(messages)
        drain()

    def in_steps(self, messages: Sequence[traffic.Message]) -> None:
        for start in range(0, len(messages), self.step_events):
            step = messages[start : start + self.step_events]
            for key, event in step:
                self._producer.produce(self._topic, event, key)
            self._producer.flush()
            self._await_answers(step)

    def at_rate(self, messages: Sequence[traffic.Message], rate: int) -> list[float]:
        """The seconds to each answer from when its event was due, so a late sender hides none."""
        started = time.monotonic()
        self._last_heard = started
        unsent = deque((started + n / rate, *message) for n, message in enumerate(messages))
        due_times: dict[bytes, deque[float]] = defaultdict(deque)
        expected = self._count_answers(messages)
        waits: list[float] = []
        while unsent or len(waits) < expected:
            while unsent and unsent[0][0] <= time.monotonic():
                due, key, event = unsent.popleft()
                self._producer.produce(self._topic, event, key)
                if self._is_answered(event):
                    due_times[key].append(due)
            self._producer.poll(0)
            answers = self._receive(1000, seconds=0.001)
            now = time.monotonic()
            # A subject's answers come in the order of its events.
            waits += [now - due_times[answer.key()].popleft() for answer in answers]
        self._producer.flush()
        return waits

    def _count_answers(self, messages: Sequence[traffic.Message]) -> int:
        return sum(self._is_answered(event) for _, event in messages)

    def _await_answers(self, messages: Sequence[traffic.Message]) -> None:
        self._last_heard = time.monotonic()
        missing = self._count_answers(messages)
        while missing:
            missing -= len(self._receive(min(missing, 10_000), seconds=1))

    def _receive(self, most: int, seconds: float) -> list[Message]:
        answers = self._consumer.consume(most, seconds)
        for answer in answers:
            if answer.error():
                raise KafkaException(answer.error())
        if answers:
            self._last_heard = time.monotonic()
        elif any(process.poll() is not None for process in self._processes):
            raise RuntimeError("The contender ended before it had answered every event.")
        elif time.monotonic() > self._last_heard + _PATIENCE_SECONDS:
            raise RuntimeError(f"The contender has not answered for {_PATIENCE_SECONDS} seconds.")
        return answers
