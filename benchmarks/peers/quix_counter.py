"""A Quix Streams job that counts events by key in RocksDB and emits every count, exactly once.

Takes BROKER PREFIX FOLDER, reads PREFIX.events and writes PREFIX.recommendations.
"""

import sys

from quixstreams import Application

broker, prefix, folder = sys.argv[1:]


def count_event(_, state):
    events = state.get("events", 0) + 1
    state.set("events", events)
    return {"events": events}


app = Application(
    broker,
    consumer_group=prefix,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    # The same interval as a worker's. A commit waits for the poll, so that must be as short.
    commit_interval=0.02,
    consumer_poll_timeout=0.02,
    state_dir=folder,
    loglevel="ERROR",
)
counts = app.dataframe(app.topic(f"{prefix}.events")).apply(count_event, stateful=True)
counts.to_topic(app.topic(f"{prefix}.recommendations"))
app.run()
