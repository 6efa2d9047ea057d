"""The events of visits: those of baskets, with the fields that clinical sources give an item."""

from nextevent.baskets.events import ShopEvent
from nextevent.timelines.events import Codes, Deceased, SourceRecord, StatedSex, Version, Words


class VisitEvent(ShopEvent, frozen=True):
    record: SourceRecord = None
    record_version: Version = None
    name: Words = None
    category: Words = None
    codes: Codes = None
    sex: StatedSex = None
    deceased: Deceased = None
    """Visits make no use of these two, and only carry them."""

    @property
    def states(self) -> tuple[str | None, int | None]:
        return self.record, self.record_version
