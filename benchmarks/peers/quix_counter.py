"""A Quix Streams counter per key. Takes BROKER TOPIC COUNT, and prints events per CPU-second."""

import sys
import tempfile
import time
import uuid

from quixstreams import Application

broker, topic, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
started = []


def count_event(_, state):
    if not started:
        started.append(time.process_time())
    state.set("events", state.get("events", 0) + 1)


with tempfile.TemporaryDirectory() as folder:
    app = Application(
        broker,
        consumer_group=uuid.uuid4().hex,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        state_dir=folder,
        loglevel="ERROR",
    )
    app.dataframe(app.topic(topic)).update(count_event, stateful=True)
    app.run(count=count, collect=False)
print(count / (time.process_time() - started[0]))
