"""The events of visits: those of baskets, with the fields that clinical sources give an item."""

from nextevent.baskets.events import ShopEvent
from nextevent.timelines.events import (
    BirthYear,
    Codes,
    Deceased,
    Left,
    Location,
    SourceRecord,
    StatedSex,
    Version,
    Words,
)


class VisitEvent(ShopEvent, frozen=True):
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
    """Visits make no use of these five, and only carry them."""

    @property
    def states(self) -> tuple[str | None, int | None]:
        return self.record, self.record_version
