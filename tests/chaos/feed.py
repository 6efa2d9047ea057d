"""Steady traffic from producers with bad habits."""

import itertools
import json
import random
import threading

from tests.support.events import close, random_events

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
ITEMS = [f"item {number}" for number in range(40)]
KEYLESS = "keyless"


class Feed(threading.Thread):
    """Sends about 400 events a second until `finish`, and remembers them in order."""

    def __init__(self, cluster, seed):
        super().__init__(daemon=True)
        self.sent, self._failures = [], []
        self._cluster, self._draw = cluster, random.Random(seed)
        self._finished = threading.Event()
        # A subject keeps to one producer, as it must for its events to stay in order.
        self._producers = {
            f"{partitioner}-{codec}": cluster.producer(
                **{"partitioner": partitioner, "compression.type": codec, "linger.ms": 20}
            )
            for partitioner in ("murmur2", "consistent_random")
            for codec in CODECS
        }

    def run(self):
        for burst in itertools.count():
            name = self._draw.choice(list(self._producers))
            for event in self._burst(name, burst):
                self._send(name, event, event["subject"])
                if "id" in event and self._draw.random() < 0.2:
                    self._send(name, event, event["subject"])  # A retry of what did arrive.
            items = self._draw.sample(ITEMS, 4)
            # These have no order, so they must not fill a history: the oldest basket would differ.
            subject = f"{KEYLESS}-{burst // 500}-{self._draw.randrange(5)}"
            self._send(name, close(f"b{burst}", subject, items=items), None)
            # Whichever partition a guest lives in, its basket must reach the member exactly once.
            guest = f"guest-{burst}"
            self._send(name, close(guest, guest, items=items[:2]), guest)
            self._send(name, {"type": "subjects-merged", "subject": guest, "into": subject}, guest)
            if burst % 10 == 0:
                self._send(name, {"subject": name, "type": "nonsense"}, name)
            if self._finished.wait(0.1):
                return

    def finish(self):
        self._finished.set()
        self.join()
        unsent = sum(producer.flush(120) for producer in self._producers.values())
        assert (unsent, self._failures) == (0, [])

    def _burst(self, name, burst):
        subjects = [f"{name}-{self._draw.randrange(4)}" for _ in range(2)]
        for event in random_events(self._draw.random(), 36, subjects, ITEMS, erasures=0.001):
            event.pop("time", None)
            yield event | {key: f"{burst}-{event[key]}" for key in ("basket", "id") if key in event}

    def _send(self, name, event, key):
        self._producers[name].produce(
            f"{self._cluster.prefix}.events",
            json.dumps(event),
            key=key,
            on_delivery=lambda error, _: error and self._failures.append(error),
        )
        self._producers[name].poll(0)
        self.sent.append(event)
