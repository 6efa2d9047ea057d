"""Records the fixture of the current format: `python -m tests.compatibility.record`.

Run it once for each new format. The fixture of a released format must never be recorded again.
"""

import base64
import gzip
import json
import shutil
import subprocess
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from deploy.kafka.broker import Broker
from nextevent import MaxScoreClassifier, RuleSetClassifier
from nextevent.state.codec import FORMAT
from tests.compatibility.story import (
    BASKETS,
    CATALOGUE,
    PIPELINES,
    SINCE_FORMAT_2,
    SINCE_FORMAT_3,
    TABLE,
    flags_for,
)
from tests.support.cluster import Cluster
from tests.support.commands import NEXTEVENT, write_events

TOPICS = "manifest", "changelog", "rows", "status", "learned", "handovers", "catalogue"


def as_text(data):
    return data and base64.b64encode(data).decode()


def with_time_in_words(event):
    """The story's times are milliseconds, and so small that they could be read as seconds."""
    if "time" not in event:
        return event
    return event | {"time": datetime.fromtimestamp(event["time"] / 1000, UTC).isoformat()}


def record(name, settings, events, folder, broker, work):
    events = list(map(with_time_in_words, events))
    flags, state = flags_for(settings), ("--state", work / name)
    if name == "controls":
        (work / "catalogue.csv").write_text(CATALOGUE)
        flags += ["--catalogue", work / "catalogue.csv"]
    for command in (
        ["replay", write_events(work / "events.jsonl", events), *flags, *state],
        ["backup", folder / f"{name}.backup", *state],
    ):
        subprocess.run([*NEXTEVENT, *command], check=True)
    # RocksDB's own log holds the paths of the machine that wrote it.
    for log in (work / name).rglob("LOG*"):
        log.unlink()
    shutil.make_archive(folder / name, "zip", work / name)
    with Cluster(broker, work, partitions=2) as cluster:
        workers = cluster.start_ready([f"{name}-worker"], *flags)
        cluster.send(events)
        cluster.await_idle(len(events))
        cluster.stop_together(workers)
        topics = {
            topic: [
                (m.partition(), as_text(m.key()), as_text(m.value())) for m in cluster.read(topic)
            ]
            for topic in TOPICS
        }
    recorded = json.dumps({"prefix": cluster.prefix, "topics": topics}).encode()
    (folder / f"{name}.topics.json.gz").write_bytes(gzip.compress(recorded, mtime=0))


def main():
    (folder := Path(__file__).with_name(f"format-{FORMAT}")).mkdir()
    RuleSetClassifier(random_state=0).fit(*TABLE).save(folder / "rule-sets.json")
    MaxScoreClassifier(k=0, baskets=True).fit(*BASKETS).save(folder / "max-score.json")
    with tempfile.TemporaryDirectory() as work, Broker(Path(work, "broker")) as broker:
        for name, (settings, events) in (PIPELINES | SINCE_FORMAT_2 | SINCE_FORMAT_3).items():
            record(name, settings, events, folder, broker, Path(work))


if __name__ == "__main__":
    main()
