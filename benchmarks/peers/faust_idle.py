"""A Faust agent that does nothing. Takes BROKER TOPIC COUNT, and prints events per CPU-second."""

import os
import sys
import tempfile
import time
import uuid

import faust

broker, topic, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
app = faust.App(
    uuid.uuid4().hex,
    broker=f"kafka://{broker}",
    datadir=tempfile.gettempdir(),
    web_enabled=False,
    topic_allow_declare=False,
    topic_disable_leader=True,
)


@app.agent(app.topic(topic, key_type=bytes, value_serializer="raw"))
async def do_nothing(events):
    seen = 0
    async for _ in events:
        if (seen := seen + 1) == 1:
            started = time.process_time()
        elif seen == count:
            # On a line of its own, clear of what Faust's spinner has written.
            print("\n", count / (time.process_time() - started), flush=True)
            os._exit(0)


faust.Worker(app, loglevel="error", quiet=True, redirect_stdouts=False).execute_from_commandline()
