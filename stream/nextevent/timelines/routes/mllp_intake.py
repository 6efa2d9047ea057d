"""The path of an MLLP frame's messages, from their bytes to their acknowledgements.

Only HL7 v2 is read, so a sender can neither erase nor read. A merge is in the audit record before
it is begun, as it is over HTTP. What is refused is counted and kept like any rejected record.
"""

from collections.abc import AsyncIterator
from typing import NamedTuple

from nextevent.core.arrival import as_live, wall_clock
from nextevent.core.events import MERGED, Batch, Decoded, Event, Original, Refusal
from nextevent.io.feeds import original_of_part
from nextevent.timelines.routes.acknowledgements import Header, Verdict
from nextevent.timelines.sources.hl7v2 import NOT_PRODUCTION
from nextevent.timelines.sources.hl7v2.messages import messages_in
from nextevent.web.api import Api
from nextevent.web.audit import Access, Caller

_ORIGIN = "mllp:0"
_NOT_HL7 = Refusal(
    "unsupported-format", "The frame holds no HL7 v2 message. Begin it with MSH.", is_native=False
)
_MAY_NOT_MERGE = Refusal(
    "forbidden", "This sender may not merge patients. Name it in --mllp-allow.", is_native=False
)
_MADE_UP = "MSH-11 says that it is for training or debugging. Send only production messages."


class Sender(NamedTuple):
    address: str
    may_merge: bool


async def replies_to(api: Api, sender: Sender, frame: bytes, length: int) -> AsyncIterator[bytes]:
    """Each comes once its message is durable. Raises `UnavailableError` or `RefusedError` if not.

    `frame` may be only the start of one of this `length`.
    """
    longest = api.settings.records.max_event_bytes
    try:
        messages = [each.data for each in messages_in(frame, "", 2 * len(frame))] or [frame]
    except UnicodeError:
        messages = [frame]
    for message in messages[:1] if length > longest else messages:
        header = Header(message)
        events: list[Decoded]
        if length > longest:
            detail = f"The frame has {length} bytes. Send less, or raise --max-event-bytes."
            events = [Refusal("too-large", detail, is_native=False)]
        else:
            events = await _events_in(api, sender, message) if header.is_sound else [_NOT_HL7]
        causes = await _store(api, events, Original(_ORIGIN, message, max(len(message), length)))
        if length > longest or not header.is_sound:
            reply = header.acknowledgement(Verdict.REJECTED, causes[0])
        elif header.text(11) in NOT_PRODUCTION:
            reply = header.acknowledgement(Verdict.REJECTED, _MADE_UP)
        else:
            reply = header.acknowledgement(
                Verdict.ERROR if causes else Verdict.ACCEPTED, *causes[:1]
            )
        if reply:
            yield reply


async def _events_in(api: Api, sender: Sender, message: bytes) -> list[Decoded]:
    decoded = await api.decoded(api.decoder_of("hl7v2").decode, message)
    now = wall_clock()
    events = [as_live(each, now) for each in (decoded if isinstance(decoded, list) else [decoded])]
    merges = []
    for index, event in enumerate(events):
        if isinstance(event, Event) and event.type == MERGED:
            merges.append(Access("merge", event.subject, event.into))
            events[index] = event if sender.may_merge else _MAY_NOT_MERGE
    outcome = "allowed" if sender.may_merge else "forbidden"
    await api.audit.record(Caller(None, sender.address, "MLLP"), merges, outcome)
    return events


async def _store(api: Api, events: list[Decoded], whole: Original) -> list[str]:
    """Returns why each part that could not be used was not."""
    batch = Batch(events, lambda index: original_of_part(events[index], whole))
    receipt = await api.service.submit(batch)
    return [each.detail for each in receipt.rejected]
