"""A Quix Streams counter per key.

Takes emitting|silent BROKER TOPIC COUNT, and prints events per CPU-second.
"""

import sys
import tempfile
import time
import uuid

from quixstreams import Application

mode, broker, topic, count = *sys.argv[1:4], int(sys.argv[4])
started = []


def count_event(_, state):
    if not started:
        started.append(time.process_time())
    state.set("events", events := state.get("events", 0) + 1)
    return {"events": events}


with tempfile.TemporaryDirectory() as folder:
    app = Application(
        broker,
        consumer_group=uuid.uuid4().hex,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        state_dir=folder,
        loglevel="ERROR",
    )
    counts = app.dataframe(app.topic(topic)).apply(count_event, stateful=True)
    if mode == "emitting":
        counts.to_topic(app.topic(uuid.uuid4().hex))
    app.run(count=count, collect=False)
print(count / (time.process_time() - started[0]))
