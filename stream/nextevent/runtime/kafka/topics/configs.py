"""What nextevent asks of a new topic, and what it must find in one that exists.

What it asks is within the limits that managed clusters publish: see docs/kafka.md. A setting of an
existing topic is *fatal* if it loses data or stops a worker in ordinary use. One that only may do
so, or that weakens a guarantee, is a warning, so that a pipeline that runs goes on running.
"""

import warnings
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nextevent.errors import SettingsWarning
from nextevent.runtime.kafka.client.admin import Config

RECORD_BYTES = 8 * 2**20
"""The most that Confluent Cloud's smaller clusters and MSK Serverless take."""
# A batch of small records comes to 900,000 bytes.
_LEAST_RECORD_BYTES = 1_000_000
_LEAST_SEGMENT_BYTES = 50 * 2**20  # Confluent Cloud's.
DAY_MS = 86_400_000

Choices = Mapping[str, tuple[int, ...]]
"""By setting, the values to offer a broker, best first."""


class TopicPlan(NamedTuple):
    partitions: int
    required: Config
    preferred: Choices
    """A topic works without these, and some providers let nobody set them."""

    @property
    def best(self) -> dict[str, str]:
        return {**self.required, **{name: str(each[0]) for name, each in self.preferred.items()}}


_LARGE = {"max.message.bytes": (RECORD_BYTES, RECORD_BYTES // 2, RECORD_BYTES // 4)}
# Segments roll daily, because the one being written is never compacted.
_COMPACTED = _LARGE | {
    "segment.bytes": (128 * 2**20,),
    "max.compaction.lag.ms": (DAY_MS, 7 * DAY_MS),
    "delete.retention.ms": (DAY_MS,),
}
_COMPACT = {"cleanup.policy": "compact"}
_STATE = ("changelog", "rows", "catalogue")
_FIGURES = ("totals", "status")
_QUEUES = ("forwarded", "learned", "handovers")
# One record of these may hold a whole basket.
_WITH_LARGE_RECORDS = ("changelog", *_QUEUES)


def plan_for(role: str, partitions: int) -> TopicPlan:
    """`role` is a field of `TopicNames`."""
    if role == "manifest":
        return kept_for(None)
    if role == "status":
        # Rewritten twice a second, and read whole by each worker that starts.
        small_segments = {"segment.bytes": (_LEAST_SEGMENT_BYTES,)}
        return TopicPlan(1, _COMPACT, _COMPACTED | small_segments)
    if role == "catalogue":
        # A partial listing must not be compacted before a worker has made it whole.
        unhurried = {"min.compaction.lag.ms": (30 * DAY_MS,), "delete.retention.ms": (DAY_MS,)}
        return TopicPlan(1, _COMPACT, _LARGE | unhurried)
    if role in (*_STATE, *_FIGURES):
        # MSK Serverless allows a cluster 120 compacted partitions, so only the state gets many.
        return TopicPlan(partitions if role in ("changelog", "rows") else 1, _COMPACT, _COMPACTED)
    return TopicPlan(partitions, {"cleanup.policy": "delete"}, _LARGE)


def kept_for(lifetime_ms: int | None) -> TopicPlan:
    """One partition, whose records are kept so long, or else for good."""
    return TopicPlan(1, {"cleanup.policy": "delete", "retention.ms": str(lifetime_ms or -1)}, {})


class Fault(NamedTuple):
    is_fatal: bool
    text: str
    """Goes on from the topic's name: the setting, the harm and the cure."""


def warn(message: str) -> None:
    warnings.warn(message, SettingsWarning, stacklevel=2)


def faults_of(role: str, partitions: int, config: Config) -> Iterator[Fault]:
    """A setting that the broker does not show is taken to be right."""
    if role == "manifest" and partitions > 1:
        yield Fault(
            True,
            f"{partitions} partitions, where its records need one order. Create it again with 1 "
            "partition and retention.ms=-1.",
        )
    if "cleanup.policy" in config:
        yield from _cleanup_faults(role, config)
    if role != "manifest":
        yield from _size_faults(role, config)
    if role in _STATE and config.get("unclean.leader.election.enable") == "true":
        yield Fault(
            False,
            "unclean.leader.election.enable=true, so a broker's failure can undo commits. "
            "Set it to false.",
        )


def _cleanup_faults(role: str, config: Config) -> Iterator[Fault]:
    policy = config["cleanup.policy"]
    is_compacted = "compact" in policy
    limits = [
        f"{name}={config[name]}"
        for name in ("retention.ms", "retention.bytes")
        if "delete" in policy and config.get(name, "-1") != "-1"
    ]
    # A broker that shows no retention may still have one.
    expires = "delete" in policy and (bool(limits) or "retention.ms" not in config)
    has = " and ".join([f"cleanup.policy={policy}", *limits])
    compact = "Set cleanup.policy=compact."

    if role in _STATE and expires:
        yield Fault(True, f"{has}, which would lose state as it grows old. {compact}")
    elif role in _FIGURES and expires:
        yield Fault(False, f"{has}, so an idle partition's figures will vanish. {compact}")
    elif role in (*_STATE, *_FIGURES) and not is_compacted:
        harm = "so it grows for ever, and nothing erased leaves it"
        yield Fault(role == "changelog", f"{has}, {harm}. {compact}")
    elif role in _QUEUES and is_compacted:
        yield Fault(True, f"{has}, which would drop unread records. Set cleanup.policy=delete.")
    elif role == "events" and is_compacted:
        harm = "so of the unread events with one key only the last may be left"
        yield Fault(False, f"{has}, {harm}. Set cleanup.policy=delete, unless keys never repeat.")
    elif role == "manifest" and (is_compacted or config.get("retention.ms", "-1") != "-1"):
        harm = "so the workers may forget what they agreed to count"
        yield Fault(False, f"{has}, {harm}. Set cleanup.policy=delete and retention.ms=-1.")

    lag = int(config.get("max.compaction.lag.ms", 0))
    if role in ("changelog", "rows") and policy == "compact" and lag > 30 * DAY_MS:
        yield Fault(
            False,
            "no max.compaction.lag.ms within 30 days, so what is erased may stay in it for longer. "
            f"Set it to {DAY_MS}, if the cluster allows.",
        )


def _size_faults(role: str, config: Config) -> Iterator[Fault]:
    # A batch must also fit in one segment.
    for name in ("max.message.bytes", "segment.bytes"):
        size = int(config.get(name, RECORD_BYTES))
        cure = f"Set it to {RECORD_BYTES} or more."
        if size < _LEAST_RECORD_BYTES:
            # Workers need not write to the inputs, which may be another team's.
            is_fatal = role not in ("events", "catalogue")
            yield Fault(is_fatal, f"{name}={size}, too little for a batch of records. {cure}")
        elif size < RECORD_BYTES and role in _WITH_LARGE_RECORDS:
            yield Fault(False, f"{name}={size}, so a very large basket would stop a worker. {cure}")
