"""Steady traffic from producers with bad habits."""

import itertools
import json
import random
import threading
from contextlib import contextmanager

from tests.support.events import close, event, random_events

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
ITEMS = [f"item {number}" for number in range(40)]
KEYLESS = "keyless"


class Feed(threading.Thread):
    """Sends about 40 events every `pause` seconds until `finish`, and remembers them in order."""

    def __init__(self, cluster, seed, pause=0.1):
        super().__init__(daemon=True)
        self.first_deliveries = []
        self.count = 0
        """Of all the records sent, redeliveries included."""
        self._with_ids = []
        self._failures = []
        self._cluster = cluster
        self._pause = pause
        self._draw = random.Random(seed)
        self._finished = threading.Event()
        self._sending = threading.Lock()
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
            with self._sending:
                self._send_burst(self._draw.choice(list(self._producers)), burst)
            if self._finished.wait(self._pause):
                return

    @contextmanager
    def paused(self):
        with self._sending:
            self._flush()
            yield

    def finish(self):
        self._finished.set()
        self.join()
        self._flush()

    def _flush(self):
        unsent = sum(producer.flush(120) for producer in self._producers.values())
        assert (unsent, self._failures) == (0, [])

    def _send_burst(self, name, burst):
        draw = self._draw
        for each in self._shopping(name, burst):
            self._send(name, each)
        items = draw.sample(ITEMS, 4)
        # These have no order, so they must not fill a history: the oldest basket would differ.
        keyless = f"{KEYLESS}-{burst // 500}-{draw.randrange(5)}"
        self._send(name, close(f"b{burst}", keyless, items=items), is_keyed=False)

        # Whichever partition a guest lives in, its basket must reach the member exactly once.
        # If the member is erased just after, it must not reach it at all.
        guest = f"guest-{burst}"
        member = f"member-{burst}" if burst % 4 == 0 else keyless
        if member != keyless:
            self._send(name, close("own", member, items=items[1:], id="own"))
        self._send(name, close(guest, guest, items=items[:2], id="closed"))
        self._send(name, event("subjects-merged", guest, into=member, id="merged"))
        if member != keyless:
            self._send(name, event("subject-erased", member, id="erased"))

        if burst % 10 == 0:
            self._send(name, {"subject": name, "type": "nonsense"})
        # Two retries of what has just arrived, and two from any time since the start.
        for earlier in (self._with_ids[-12:], self._with_ids):
            for sender, each in draw.choices(earlier, k=2):
                self._produce(sender, each, each["subject"])

    def _shopping(self, name, burst):
        subjects = [f"{name}-{self._draw.randrange(4)}" for _ in range(2)]
        for each in random_events(self._draw.random(), 32, subjects, ITEMS, erasures=0.001):
            each.pop("time", None)
            yield each | {key: f"{burst}-{each[key]}" for key in ("basket", "id") if key in each}

    def _send(self, name, each, is_keyed=True):
        self._produce(name, each, each["subject"] if is_keyed else None)
        self.first_deliveries.append(each)
        if "id" in each:
            self._with_ids.append((name, each))

    def _produce(self, name, each, key):
        self._producers[name].produce(
            f"{self._cluster.prefix}.events",
            json.dumps(each),
            key=key,
            on_delivery=lambda error, _: error and self._failures.append(error),
        )
        self._producers[name].poll(0)
        self.count += 1
