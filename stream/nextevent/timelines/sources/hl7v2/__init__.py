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
from nextevent.timelines.events import ENCOUNTER
from nextevent.timelines.sources.findings import (
    Statement,
    birth_year_in,
    described,
    digest,
    sex_named,
)
from nextevent.timelines.sources.follow_up import located
from nextevent.timelines.sources.hl7v2 import identifiers, messages, movements
from nextevent.timelines.sources.hl7v2.messages import Segment
from nextevent.timelines.sources.hl7v2.segments import CLINICAL_SEGMENTS, fact_in

NOT_PRODUCTION = "T", "D"
"""MSH-11 of a message for training or debugging, whose patients are made up."""
_WANTED = {name.encode() for name in ("EVN", "PID", "MRG", "PV1", "OBR", *CLINICAL_SEGMENTS)}
# A18, A30, A34 and A36 are A40's forerunners, and A47 changes an identifier.
_MERGES = "A18", "A30", "A34", "A36", "A40", "A47"
_MERGES_OF_PERSONS = "A39", "A46"
# These name accounts, visits or links between persons, by which nothing is stored.
_UNFOLLOWED = {
    **dict.fromkeys(("A43", "A44", "A45"), "a move, which is not followed"),
    **dict.fromkeys(("A24", "A37"), "a link, which is not followed"),
    **dict.fromkeys(("A35", "A41", "A42", "A48", "A49", "A50", "A51"), "merges no patients"),
}
# Of an admission, and of a visit's whole record.
_CANCELLATIONS = "A11", "A23"
# What comes with a plan is kept in a basket of its own, so that cancelling it undoes no more.
_PLANS = {"A14": "pending", "A05": "pre-admission"}
_CANCELLED_PLANS = {"A27": "pending", "A38": "pre-admission"}
_DISCHARGE = "A03"
_DIED = "20", "40", "41", "42"
"""PV1-36, from table 0112."""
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
    if header.text(11) in NOT_PRODUCTION:
        yield left_out(message_type, "for training or debugging")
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
        self._id = identifiers.patient_in(self.segments[0])
        self._stay = _first("PV1", self.segments)
        self._visit = self._stay.text(19)
        # Hashed once, since either may be long and every segment's record is named by them.
        self._id_digest = digest(self._id)
        self._visit_digest = self._visit and digest(self._visit)

    def events(self) -> Translation:
        if not self._id:
            raise lacking("patient identifier in PID-3")
        event = {"subject": self._id, "time": self.happened}
        if self.trigger in (*_MERGES, *_MERGES_OF_PERSONS):
            yield from isolated(self._merge())
        elif self.trigger in _UNFOLLOWED:
            yield left_out(f"ADT {self.trigger}", _UNFOLLOWED[self.trigger])
        yield from isolated(self._description())
        if self.is_timeline:
            yield from isolated(self._movement())
        retraction = event | {"type": RETRACTED, "record_version": self.version}
        if self.trigger in _CANCELLATIONS and self._visit:
            undoing = retraction if self.is_timeline else event | {"type": ABANDONED}
            yield undoing | {"basket": self._visit}
            return
        if self.trigger in _CANCELLED_PLANS and self._visit and self.is_timeline:
            yield retraction | {"basket": self._basket(_CANCELLED_PLANS)}
            return
        order = Segment()
        for segment in self.segments:
            if segment.name == "OBR":
                order = segment
            elif segment.name in CLINICAL_SEGMENTS:
                yield from isolated(self._clinical(segment, order))
        if self.trigger == _DISCHARGE and self._visit and not self.is_timeline:
            yield event | {"type": CLOSED, "basket": self._visit}

    def _merge(self) -> Translation:
        person, merge = self.segments[0], _first("MRG", self.segments)
        if prior := identifiers.prior_patient(person, merge, self.trigger in _MERGES_OF_PERSONS):
            yield {"type": MERGED, "subject": prior, "into": self._id, "time": self.happened}
        else:
            yield left_out(f"ADT {self.trigger}", "changes another identifier than the patient's")

    def _description(self) -> Translation:
        person = self.segments[0]
        sex = sex_named(person.text(8)) if person.text(8) else None
        born = birth_year_in(person.text(7))
        # These stand even if the time of death cannot be read.
        yield from described(self._id, sex, None, version=self.version, birth_year=born)
        died_at = movements.end_in(person, 29, self.happened)
        if died_at is None and self.trigger == _DISCHARGE and self._stay.text(36) in _DIED:
            died_at = movements.discharge_time(self._stay, self.happened)
        deceased = True if died_at is not None else {"Y": True, "N": False}.get(person.text(30))
        yield from described(self._id, None, deceased, died_at, self.version)

    def _movement(self) -> Translation:
        if self.happened is None:
            return
        if (place := movements.whereabouts(self.trigger, self._stay)) is not None:
            yield located(self._id, place, self.happened, movements.visit_of(place, self._stay))
        for stage, kind, time in movements.contacts_in(self.trigger, self._stay, self.happened):
            # Without a number, a visit is known by when it began.
            record = self._record((ENCOUNTER, stage, self._visit or self._stay.text(44) or time))
            statement = Statement(self._id, self._visit or None, time, record, self.version)
            yield from statement.on_timeline([kind] if kind else [], ENCOUNTER, held=1)

    def _record(self, key: tuple[object, ...]) -> str:
        """See `Timeline.record_named`."""
        return digest(self._id_digest, *key) + f"~{digest(*key)}" * self.is_timeline

    def _basket(self, plans: dict[str, str]) -> str | None:
        if self._visit and self.is_timeline and self.trigger in plans:
            return f"{plans[self.trigger]} {self._visit}"
        return self._visit or None

    def _clinical(self, segment: Segment, order: Segment) -> Translation:
        fact = fact_in(segment, order, self._visit_digest)
        if any("\ufffd" in term.item for term in fact.findings):
            raise identifiers.undecodable(segment)
        time = self.happened if fact.time is None else fact.time
        is_cancelled = self.trigger in (*_CANCELLATIONS, *_CANCELLED_PLANS)
        reason = "visit cancelled" if is_cancelled else fact.reason
        if time is None and self.is_timeline:
            reason = reason or "no date"
        # With no time of its own and nothing else to know it by, each mention is another fact.
        is_known = fact.is_identified or (fact.is_lasting and self.is_timeline)
        record = self._record((fact.key, time if fact.time is None and not is_known else None))
        # Feeds repeat a diagnosis in every update, which must not move it later and later.
        if fact.time is None and is_known and self.is_timeline:
            record += f"@{self.version}"
        statement = Statement(self._id, self._basket(_PLANS), time, record, self.version)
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
