"""HL7 v2: admissions (ADT) and results (ORU).

The patient in PID is the subject, and the visit in PV1 the basket. Each clinical segment is a
record whose version is its message's time, so a correction stands in any order of arrival. A bad
segment spoils no other, and one that gives no event is counted by its name and the reason.
"""

import io
from collections.abc import Iterator
from typing import Any, cast

from nextevent.core.events import ABANDONED, CLOSED, MERGED, RETRACTED, Original, Refusal
from nextevent.io.feeds.fields import lacking, left_out
from nextevent.io.format import TextFormat, Translation
from nextevent.io.profile import reading_profile
from nextevent.settings import InputSettings
from nextevent.timelines.sources.findings import Statement, described, digest, sex_named
from nextevent.timelines.sources.hl7v2.messages import (
    UTF16,
    BadMessageError,
    Segment,
    begins_message,
    messages_in,
    segments_of,
)
from nextevent.timelines.sources.hl7v2.segments import CLINICAL_SEGMENTS, fact_in

_WANTED = {name.encode() for name in ("EVN", "PID", "MRG", "PV1", "OBR", *CLINICAL_SEGMENTS)}
# A18, A30, A34 and A36 are A40's forerunners, and A47 changes an identifier.
_MERGES = "A18", "A30", "A34", "A36", "A40", "A47"
# Of an admission, a visit's record, a pending admission and a pre-admission.
_CANCELLATIONS = "A11", "A23", "A27", "A38"
_DISCHARGE = "A03"
_NAMED_TYPES = "ACK", "BAR", "DFT", "MDM", "MFN", "OML", "ORM", "RAS", "RDE", "SIU", "VXU"


class Hl7v2(TextFormat):
    is_unordered = True
    groups_by_visit = True

    def recognises(self, start: bytes) -> bool:
        if start.startswith(UTF16):
            start = start[:256].decode("utf-16", "replace").encode()
        return begins_message(start)

    def records_in(self, stream: io.BufferedReader, name: str) -> Iterator[Original]:
        return messages_in(stream, name, self.max_bytes)

    def events_in(self, record: bytes) -> Translation:
        is_empty = True
        stream = io.BufferedReader(cast(Any, io.BytesIO(record)))
        for message in messages_in(stream, "", 2 * len(record)):
            is_empty = False
            try:
                yield from _message(segments_of(message.data, _WANTED), self.settings)
            except BadMessageError as error:
                yield Refusal("invalid-field", str(error))
        if is_empty:
            yield left_out("HL7 batch", "empty")


def _message(segments: list[Segment], settings: InputSettings) -> Translation:
    header = segments[0]
    message_type = header.text(9)
    if message_type not in ("ADT", "ORU"):
        shown = message_type if message_type in _NAMED_TYPES else "Other HL7 message"
        yield left_out(shown, "not ADT or ORU")
        return
    event = _first("EVN", segments)
    trigger = (header.text(9, 2) or event.text(1)) if message_type == "ADT" else ""
    sent = header.time(7)
    happened = event.time(6) or event.time(2) or sent
    # A message can be about several patients, each from their PID on.
    starts = [n for n, segment in enumerate(segments) if segment.name == "PID"]
    if not starts:
        yield lacking("PID segment")
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        is_empty = True
        for part in _Patient(segments[start:end], trigger, sent, happened, settings).events():
            is_empty = False
            yield part
        if is_empty:
            yield left_out(message_type, "no clinical segment")


class _Patient:
    """One patient's segments of a message."""

    def __init__(
        self,
        segments: list[Segment],
        trigger: str,
        sent: int | None,
        happened: int | None,
        settings: InputSettings,
    ) -> None:
        self._segments = segments
        self._trigger = trigger
        self._version = max(0, sent or 0)
        self._happened = happened
        self._is_timeline = settings.subjects.is_timeline
        self._describes_subjects = reading_profile(settings.subjects).describes_subjects
        self._id = _identifier(segments[0], 3) or _identifier(segments[0], 2)
        self._visit = _first("PV1", segments).text(19)
        # Hashed once, since either may be long and every segment's record is named by them.
        self._id_digest = digest(self._id)
        self._visit_digest = self._visit and digest(self._visit)

    def events(self) -> Translation:
        if not self._id:
            yield lacking("patient identifier in PID-3")
            return
        event = {"subject": self._id, "time": self._happened}
        if self._trigger in _MERGES:
            merge = _first("MRG", self._segments)
            if prior := _identifier(merge, 1) or _identifier(merge, 4):
                yield event | {"type": MERGED, "subject": prior, "into": self._id}
            else:
                yield lacking("prior identifier in MRG-1")
        if self._describes_subjects:
            yield from self._description()
        if self._trigger in _CANCELLATIONS and self._visit:
            undoing = RETRACTED if self._is_timeline else ABANDONED
            yield event | {"type": undoing, "basket": self._visit}
            return
        order = Segment()
        for segment in self._segments:
            if segment.name == "OBR":
                order = segment
            elif segment.name in CLINICAL_SEGMENTS:
                try:
                    yield from self._clinical(segment, order)
                except BadMessageError as error:
                    yield Refusal("invalid-field", str(error))
        if self._trigger == _DISCHARGE and self._visit and not self._is_timeline:
            yield event | {"type": CLOSED, "basket": self._visit}

    def _description(self) -> Translation:
        person = self._segments[0]
        sex = sex_named(person.text(8)) if person.text(8) else None
        deceased = True if person.text(29) else {"Y": True, "N": False}.get(person.text(30))
        try:
            yield from described(self._id, sex, deceased, person.time(29), self._version)
        except BadMessageError as error:
            yield Refusal("invalid-field", str(error))

    def _clinical(self, segment: Segment, order: Segment) -> Translation:
        fact = fact_in(segment, order, self._visit_digest)
        if any("\ufffd" in term.item for term in fact.findings):
            raise _undecodable(segment)
        time = self._happened if fact.time is None else fact.time
        reason = "visit cancelled" if self._trigger in _CANCELLATIONS else fact.reason
        if time is None and self._is_timeline:
            reason = reason or "no date"
        # Feeds repeat a diagnosis in every update. If the message is all that dates it, each is a
        # record of its own, or else its first occurrence would move later and later.
        is_dated_by_message = fact.time is None and not fact.is_identified
        key = fact.key, time if is_dated_by_message else None
        # See `Timeline.record_named`.
        record = digest(self._id_digest, *key) + f"~{digest(*key)}" * self._is_timeline
        statement = Statement(self._id, self._visit or None, time, record, self._version)
        if self._is_timeline:
            kept = [] if reason else fact.findings
            yield from statement.on_timeline(kept, fact.category, fact.held_before)
        elif not reason:
            yield from statement.in_visit(fact.findings, fact.category, record)
        elif fact.findings:
            yield from statement.out_of_visit(fact.findings)
        if reason:
            yield left_out(segment.name, reason)


def _first(name: str, segments: list[Segment]) -> Segment:
    return next((each for each in segments if each.name == name), Segment())


def _identifier(segment: Segment, field: int) -> str:
    """The medical record number, or else the first identifier."""
    repetitions = range(1, 1 + segment.repetitions(field))
    given = [n for n in repetitions if segment.text(field, 1, n)]
    chosen = [n for n in given if segment.text(field, 5, n) == "MR"] or given
    identifier = segment.text(field, 1, chosen[0]) if chosen else ""
    if "\ufffd" in identifier:
        raise _undecodable(segment)
    return identifier


def _undecodable(segment: Segment) -> BadMessageError:
    """Stray bytes in a name do no harm, but in an identifier they could make two things one."""
    return BadMessageError(
        f"{segment.name} has an identifier that is not UTF-8. Name its character set in MSH-18."
    )
