"""Campaigns on the catalogue topic. Each is one whole record, so compaction keeps the latest.

Their keys start with a byte that no UTF-8 text has, so that none can be taken for an item's. All go
to partition 0, which gives every worker the same order.
"""

import logging
from collections.abc import Iterable, Mapping

import msgspec

from nextevent.core.catalogue.campaign import Campaign, read_campaign
from nextevent.errors import InputError
from nextevent.runtime.kafka.client.batches import Record
from nextevent.runtime.kafka.client.sending import Outbox

log = logging.getLogger(__name__)

PREFIX = b"\xffcampaign:"


def key_of(name: str) -> bytes:
    return PREFIX + name.encode()


def write_campaigns(outbox: Outbox, topic: str, campaigns: Mapping[str, Campaign | None]) -> None:
    """None deletes."""
    for name, campaign in campaigns.items():
        outbox.add_one(topic, 0, key_of(name), msgspec.json.encode(campaign) if campaign else None)


def campaigns_in(records: Iterable[Record]) -> dict[str, Campaign | None]:
    """The last word on each, among some records of the topic."""
    found: dict[str, Campaign | None] = {}
    for record in records:
        if record.key and record.key.startswith(PREFIX):
            name = record.key.removeprefix(PREFIX).decode(errors="replace")
            try:
                found[name] = read_campaign(record.value) if record.value else None
            except InputError:
                log.warning("passed over a bad catalogue record", extra={"offset": record.offset})
    return found
