"""Keeps each versioned record with the one patient whom its highest version names.

A patient takes a record at once, and sends a `Claim` to the record's shard. A claim that loses
there, then or later, goes back to its holder. So the order of arrival does not matter.
"""

from collections.abc import Callable

from msgspec.structs import replace

from nextevent.core.events import Event
from nextevent.core.pipeline.handler import SendAway, Subjects
from nextevent.core.subjects.claim import UNVERSIONED, Claim
from nextevent.core.subjects.placing import identity_hash, placing_hash
from nextevent.core.subjects.subject import Subject
from nextevent.timelines.patient import Patient
from nextevent.timelines.timeline import Occurrence


class Custody:
    def __init__(
        self,
        subjects: Subjects[Patient],
        send_away: SendAway | None,
        give_up: Callable[[Patient, Occurrence], None],
    ) -> None:
        self._subjects = subjects
        self._send_away = send_away
        self._give_up = give_up

    def claim(self, subject: Patient, occurrence: Occurrence) -> None:
        if claim := _claim_of(subject, occurrence):
            self._send(claim)

    def release(self, subject: Patient, occurrence: Occurrence) -> None:
        """The patient no longer has the record. Another patient's claim on it is left alone."""
        if claim := _claim_of(subject, occurrence):
            self._send(replace(claim, is_released=True))

    def delete(self, record: str | None, version: int | None) -> None:
        if record and version is not None:
            self._send(Claim(identity_hash(record), version))

    def settle(self, claim: Claim) -> None:
        """Take a claim that is for this shard."""
        if claim.has_lost:
            self._take_back(claim)
            return
        standing = self._subjects.claim_on(claim.record)
        if claim.is_released:
            if standing and standing.holder == claim.holder:
                self._subjects.store_claim(claim)
        elif standing is None:
            self._subjects.store_claim(claim)
        elif claim.beats(standing):
            if claim.holder is None and claim.version == UNVERSIONED:
                claim = replace(claim, version=standing.version)
            self._subjects.store_claim(claim)
            # A version has one patient. So where two have the same, they only share an id.
            is_twin = claim.holder and claim.version == standing.version != UNVERSIONED
            if standing.holder not in (None, claim.holder) and not is_twin:
                self._send(replace(standing, has_lost=True))
        elif claim.holder:
            self._send(replace(claim, has_lost=True))

    def _send(self, claim: Claim) -> None:
        if not (self._send_away and self._send_away(claim)):
            self.settle(claim)

    def _take_back(self, claim: Claim) -> None:
        subject = self._subjects.with_hash(claim.holder) if claim.holder else None
        if subject and subject.timeline:
            for record, held in subject.timeline.by_record.items():
                # A newer version may have come to the same patient since.
                if held.version == claim.version and identity_hash(record) == claim.record:
                    self._give_up(subject, held)
                    return


def may_restate_the_removed(subject: Subject, event: Event) -> bool:
    """For a source's undated statement: whether it may be of a patient who was erased or merged.

    Feeds send those again and again, so their arrival does not show that the patient is back. Only
    a version that is a later time does, as HL7 v2's are.
    """
    mark = subject.mark
    if subject.exists or not (event.is_stamped and mark and mark.is_of_a_removal):
        return False
    return (event.states[1] or 0) <= mark.changed_at


def _claim_of(subject: Patient, occurrence: Occurrence) -> Claim | None:
    if not occurrence.record or occurrence.version is None:
        return None
    holder = identity_hash(subject.id), placing_hash(subject.id)
    return Claim(identity_hash(occurrence.record), occurrence.version, *holder)
