"""HL7 v2: admissions (ADT) and results (ORU).

The patient in PID is the subject, and the visit in PV1 the basket. Each clinical segment is a
record whose version is its message's time, so a correction stands in any order of arrival. A bad
segment spoils no other, and one that gives no event is counted by its name and the reason.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass

from nextevent.core.events import ABANDONED, CLOSED, MERGED, RETRACTED, Original
from nextevent.io.feeds.fields import UnusableError, isolated, lacking, left_out
from nextevent.io.format import TextFormat, Translation
from nextevent.timelines.sources.findings import Statement, described, digest, sex_named
from nextevent.timelines.sources.hl7v2 import messages
from nextevent.timelines.sources.hl7v2.messages import Segment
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

    def recognises(self, start: bytes) -> bool:
        return messages.begins_message(start)

    def records_in(self, stream: io.BufferedReader, name: str) -> Iterator[Original]:
        return messages.messages_in(stream, name, self.max_bytes)

    def events_in(self, record: bytes) -> Translation:
        try:
            found = list(messages.messages_in(record, "", 2 * len(record)))
        except UnicodeError:
            raise UnusableError("It is damaged UTF-16. Send UTF-8.", "invalid-utf8") from None
        for message in found:
            yield from isolated(_message(message.data, not self.settings.subjects.visits))
        if not found:
            yield left_out("HL7 batch", "empty")


def _message(data: bytes, is_timeline: bool) -> Translation:
    segments = messages.segments_of(data, _WANTED)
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
        raise lacking("PID segment")
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        patient = _Patient(segments[start:end], trigger, max(0, sent or 0), happened, is_timeline)
        yield from list(isolated(patient.events())) or [
            left_out(message_type, "no clinical segment")
        ]


@dataclass
class _Patient:
    """One patient's segments of a message."""

    segments: list[Segment]
    trigger: str
    version: int
    """When the message was sent."""
    happened: int | None
    is_timeline: bool

    def __post_init__(self) -> None:
        self._id = _identifier(self.segments[0], 3) or _identifier(self.segments[0], 2)
        self._visit = _first("PV1", self.segments).text(19)
        # Hashed once, since either may be long and every segment's record is named by them.
        self._id_digest = digest(self._id)
        self._visit_digest = self._visit and digest(self._visit)

    def events(self) -> Translation:
        if not self._id:
            raise lacking("patient identifier in PID-3")
        event = {"subject": self._id, "time": self.happened}
        if self.trigger in _MERGES:
            merge = _first("MRG", self.segments)
            if prior := _identifier(merge, 1) or _identifier(merge, 4):
                yield event | {"type": MERGED, "subject": prior, "into": self._id}
            else:
                yield lacking("prior identifier in MRG-1").refusal
        yield from isolated(self._description())
        if self.trigger in _CANCELLATIONS and self._visit:
            undoing = RETRACTED if self.is_timeline else ABANDONED
            yield event | {"type": undoing, "basket": self._visit}
            return
        order = Segment()
        for segment in self.segments:
            if segment.name == "OBR":
                order = segment
            elif segment.name in CLINICAL_SEGMENTS:
                yield from isolated(self._clinical(segment, order))
        if self.trigger == _DISCHARGE and self._visit and not self.is_timeline:
            yield event | {"type": CLOSED, "basket": self._visit}

    def _description(self) -> Translation:
        person = self.segments[0]
        sex = sex_named(person.text(8)) if person.text(8) else None
        deceased = True if person.text(29) else {"Y": True, "N": False}.get(person.text(30))
        yield from described(self._id, sex, deceased, person.time(29), self.version)

    def _clinical(self, segment: Segment, order: Segment) -> Translation:
        fact = fact_in(segment, order, self._visit_digest)
        if any("\ufffd" in term.item for term in fact.findings):
            raise _undecodable(segment)
        time = self.happened if fact.time is None else fact.time
        reason = "visit cancelled" if self.trigger in _CANCELLATIONS else fact.reason
        if time is None and self.is_timeline:
            reason = reason or "no date"
        # Feeds repeat a diagnosis in every update. If the message is all that dates it, each is a
        # record of its own, or else its first occurrence would move later and later.
        is_dated_by_message = fact.time is None and not fact.is_identified
        key = fact.key, time if is_dated_by_message else None
        # See `Timeline.record_named`.
        record = digest(self._id_digest, *key) + f"~{digest(*key)}" * self.is_timeline
        statement = Statement(self._id, self._visit or None, time, record, self.version)
        if self.is_timeline:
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


def _undecodable(segment: Segment) -> UnusableError:
    """Stray bytes in a name do no harm, but in an identifier they could make two things one."""
    return UnusableError(
        f"{segment.name} has an identifier that is not UTF-8. Name its character set in MSH-18."
    )
