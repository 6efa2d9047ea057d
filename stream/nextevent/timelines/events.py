"""A patient's events: what they have beyond the fields that all events share."""

from typing import Annotated, Final, Literal, Protocol

from msgspec import Meta

from nextevent.core.events import ADDED, DESCRIBED, Event, Given, described, identifier, tidy

Sex = Literal["female", "male", "unknown"]
FINDING_CATEGORIES = (
    "condition",
    "medication",
    "procedure",
    "observation",
    "allergy",
    "immunization",
)
"""Those that the standards give."""
STATIC: Final = "static"
"""The category of what is true of a patient from the start, and so is nothing to foretell."""
HISTORY_CATEGORY: Final = "history"
"""That of what a patient had before their record began."""
ENCOUNTER: Final = "encounter"
"""That of a contact with the patient, such as an admission. It shows that they were followed."""
MOST_CODES = 8
"""How many of an add's other `codes` are kept."""
LONGEST_WORDING = 1000
_LONGEST_CODE = 256

_WORDING = described(str, "Used where the catalogue is silent.")
_CODES = described(list[str], "The item's other codes, for --roll-up.")
_VERSION = described(
    Annotated[int, Meta(ge=0, le=2**63 - 1)],
    "With it, `record` is known across patients, and its highest version stands.",
)
_LEFT = described(bool, "Follow-up ended at `time`. false takes back every such end.")
_LOCATION = described(
    Annotated[str, Meta(max_length=_LONGEST_CODE)],
    'Where the patient is from `time` on, such as a ward. "" is nowhere.',
)
_YEAR = Annotated[int, Meta(ge=1800, le=9999)]


def _first_codes(given: list[str]) -> tuple[str, ...] | None:
    return tuple(code[:_LONGEST_CODE] for code in given[:MOST_CODES]) or None


SourceRecord = Annotated[str | None, identifier()]
"""The record of the source system that an event states, such as Condition/7."""
Version = Annotated[int | None, Given(_VERSION)]
Words = Annotated[
    str | None, Given(_WORDING, lambda text: text[:LONGEST_WORDING], optional_in=(ADDED,))
]
Codes = Annotated[tuple[str, ...] | None, Given(_CODES, _first_codes, optional_in=(ADDED,))]
StatedSex = Annotated[Sex | None, Given(Sex, optional_in=(DESCRIBED,))]
Deceased = Annotated[bool | None, Given(bool, optional_in=(DESCRIBED,))]
Left = Annotated[bool | None, Given(_LEFT, optional_in=(DESCRIBED,))]
Location = Annotated[str | None, Given(_LOCATION, tidy, optional_in=(DESCRIBED,))]
BirthYear = Annotated[int | None, Given(_YEAR, optional_in=(DESCRIBED,))]


class Coded(Protocol):
    """An event with the clinical fields of an item, whether of a timeline or of a visit."""

    @property
    def item(self) -> str | None: ...

    @property
    def name(self) -> str | None: ...

    @property
    def category(self) -> str | None: ...

    @property
    def codes(self) -> tuple[str, ...] | None: ...


class PatientEvent(Event, frozen=True):
    record: SourceRecord = None
    record_version: Version = None
    name: Words = None
    category: Words = None
    codes: Codes = None
    sex: StatedSex = None
    deceased: Deceased = None
    left: Left = None
    location: Location = None
    birth_year: BirthYear = None

    @property
    def states(self) -> tuple[str | None, int | None]:
        return self.record, self.record_version
