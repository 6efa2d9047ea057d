"""What the standards share: how a coded fact becomes an item, and a record's facts events.

The same fact gives the same item in FHIR and in HL7 v2. A record is stated whole each time, so one
that now holds fewer findings takes back those of its earlier versions.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from nextevent.core.arrival import wall_clock
from nextevent.core.events import ADDED, CLOSED, DESCRIBED, REMOVED, RETRACTED
from nextevent.io.format import Fields
from nextevent.settings.values import DAY
from nextevent.timelines.events import LONGEST_WORDING, MOST_CODES, Sex
from nextevent.timelines.names.wordings import WITHOUT_CODE
from nextevent.timelines.sources.qualifiers import ABNORMAL, HIGH, LOW, qualified_name

MOST_FINDINGS = 16
"""Of one record. A deletion does not say how many there were, so it takes back this many."""

# HL7's table 0078, which FHIR's Observation.interpretation shares.
_FLAGS = {
    **dict.fromkeys(("H", "HH", "HU", "HX", "H>", ">"), HIGH),
    **dict.fromkeys(("L", "LL", "LU", "LX", "L<", "<"), LOW),
    **dict.fromkeys(("A", "AA", "POS", "DET", "RR", "WR"), ABNORMAL),
}
_SEXES: dict[str, Sex] = {"f": "female", "female": "female", "m": "male", "male": "male"}


class Term(NamedTuple):
    """A coded concept."""

    item: str
    """Its first coding, as `system|code`."""
    name: str | None = None
    codes: tuple[str, ...] = ()
    """Its other codings, which only `--roll-up` reads."""
    is_text: bool = False
    """Whether the item is free text, for want of a code."""

    def qualified(self, qualifier: str) -> "Term":
        name = self.name and qualified_name(qualifier, self.name)
        return self._replace(item=qualifier + self.item, name=name)


def term_of(codings: Iterable[tuple[str, str]], name: str | None, text: str | None) -> Term | None:
    """From pairs of a system, which may be empty, and a code. Free `text` is never the name."""
    codes = [f"{system}|{code}".removeprefix("|") for system, code in codings if code]
    if not codes:
        return Term(text, is_text=True) if text else None
    system, _, code = codes[0].rpartition("|")
    is_text = " " in code and (system in ("", "L") or system.startswith("99"))  # Local systems.
    return Term(
        codes[0], name and name[:LONGEST_WORDING], tuple(codes[1 : 1 + MOST_CODES]), is_text
    )


def finding_of(
    test: Term, value: Term | bool | None, flags: Iterable[str], side: str | None = None
) -> Term | None:
    """What a result says, if it has a coded value, is true, is flagged, or is out of range.

    `side` is that of its reference range on which it lies. A flag of high or low overrules it.

    >>> finding_of(Term("ln|1", "Glucose"), None, ["A", "HH"])
    Term(item='high:ln|1', name='Glucose: high', codes=(), is_text=False)
    """
    if isinstance(value, Term):
        name = f"{test.name or test.item}: {value.name or value.item}"
        others = (f"{code}={value.item}" for code in test.codes)
        codes = value.item, *value.codes, *others
        return Term(f"{test.item}={value.item}", name, codes, test.is_text or value.is_text)
    if value:
        return test
    found = {_FLAGS.get(flag.upper()) for flag in flags}
    flagged = HIGH if HIGH in found else LOW if LOW in found else None
    qualifier = flagged or side or (ABNORMAL if ABNORMAL in found else None)
    return test.qualified(qualifier) if qualifier else None


def birth_year_in(written: object) -> int | None:
    """The year with which a date begins. None for a placeholder such as 0001 or 9999."""
    start = str(written)[:4]
    return int(start) if start.isascii() and start.isdigit() and 1800 < int(start) < 2999 else None


def sex_named(word: object) -> Sex:
    return _SEXES.get(str(word).lower(), "unknown")


def digest(*parts: object) -> str:
    """A short name for a record, which does not show whose it is."""
    return blake2b(msgspec.json.encode(parts), digest_size=12).hexdigest()


class Statement(NamedTuple):
    """One version of a source's record."""

    patient: str | None
    """None only in a deletion that does not say."""
    visit: str | None
    time: int | None
    record: str | None
    version: int | None
    """None if the record's name is unique only within the patient."""

    def on_timeline(self, findings: Sequence[Term], category: str, held: int) -> Iterator[Fields]:
        """The record's findings. `held` is how many an earlier version may have had."""
        for number, term in enumerate(findings):
            yield self._add(number, term, category) | {"record_version": self.version}
        yield from self._retractions(len(findings), held)

    def at_times(self, times: Mapping[Term, int], category: str, held: int) -> Iterator[Fields]:
        """As `on_timeline`, for findings that each have a time of their own."""
        for number, (term, time) in enumerate(times.items()):
            yield self._add(number, term, category) | {"record_version": self.version, "time": time}
        last = self._replace(time=max(times.values(), default=self.time))
        yield from last._retractions(len(times), held)

    def _retractions(self, kept: int, held: int) -> Iterator[Fields]:
        for number in range(kept, held if self.record else 0):
            record = self._record_of(number)
            yield {
                "type": RETRACTED,
                "subject": self.patient or record,
                "basket": record,
                "time": self.time,
                "record": record,
                "record_version": self.version,
            }

    def in_visit(self, findings: Sequence[Term], category: str, alone: str) -> Iterator[Fields]:
        """With no visit to close it, the record is a visit of its own, named `alone`."""
        basket = {"basket": self.visit or alone or None}
        for number, term in enumerate(findings):
            yield self._add(number, term, category) | basket
        if findings and not self.visit:
            yield {"type": CLOSED, "subject": self.patient, "time": self.time} | basket

    def out_of_visit(self, findings: Sequence[Term]) -> Iterator[Fields]:
        """Takes back what `in_visit` gave."""
        if not self.record:
            return
        event = {"subject": self.patient, "time": self.time}
        if not self.visit:
            yield event | {"type": RETRACTED, "basket": self.record, "record": self.record}
            return
        for number, term in enumerate(findings):
            place = {"basket": self.visit, "record": self._record_of(number)}
            yield event | place | {"type": REMOVED, "item": term.item}

    def _add(self, number: int, term: Term, category: str) -> Fields:
        return {
            "type": ADDED,
            "subject": self.patient,
            "basket": self.visit,
            "time": self.time,
            "record": self._record_of(number),
            "item": term.item,
            "name": None if term.is_text else term.name,
            "category": WITHOUT_CODE * term.is_text + category,
            "codes": term.codes,
        }

    def _record_of(self, number: int) -> str | None:
        """A native record is one occurrence, so each further finding needs a name of its own."""
        return f"{self.record}#{number}" if number and self.record else self.record


def described(
    patient: object,
    sex: Sex | None,
    deceased: bool | None,
    died_at: int | None = None,
    version: int | None = None,
    birth_year: int | None = None,
) -> Iterator[Fields]:
    """An event for each fact, since sex and birth hold from the start, and a death from its time.

    With a version each is a record, so that a file's newest word on it stands. A death with a date
    is another record than one without, so that restating it does not lose the date.
    """
    # Midnight stands for a date alone, and what happened on that day came before the death.
    if died_at is not None and not died_at % DAY:
        died_at = max(died_at, min(died_at + DAY - 1, wall_clock()))
    facts = ("sex", sex, None), ("birth_year", birth_year, None), ("deceased", deceased, died_at)
    for fact, value, time in facts:
        if value is not None:
            record = None if version is None else digest(fact, patient, time is not None)
            event = {"type": DESCRIBED, "subject": patient, fact: value, "time": time}
            yield event | {"record": record, "record_version": version}
