"""`Sources`: all that depends on the kind of subject, when feeds and files become events.

The readers never ask which domain is running. They get its `Sources`, from `Domain.sources`, and
call what is declared here, in about this order. The defaults suit the simplest domain: native
events and CloudEvents, and tables whose rows are the items of baskets.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from nextevent.core.events import Event
from nextevent.io.batching import Records
from nextevent.io.feeds import FeedDecoder
from nextevent.io.format import Fields
from nextevent.io.tables.cleaning import Fault, carried_down
from nextevent.io.tables.columns import Columns
from nextevent.io.tables.events import RowEvents, basket_events
from nextevent.io.tables.layouts.layout import ItemTable
from nextevent.io.tables.sheets import Sheet
from nextevent.io.tables.values import Cells


class Sources:
    """Each reading has its own, so one may remember what it has seen of the files."""

    # Feeds.

    feeds: ClassVar[Mapping[str, str]] = {}
    """Those that it reads besides the common ones, as settings/registry.py gives them."""

    # Files.

    merges_files: ClassVar[bool] = False
    """A subject's events are spread over the files, each row at its own time, so all are sorted."""
    keeps_times_whole: ClassVar[bool] = False
    """What happens at one time is learned together, so sorting never splits it between batches."""
    unread_endings: ClassVar[tuple[str, ...]] = ()
    """Of files that come along with its exports, and are passed over."""

    # Tables.

    fields: ClassVar[tuple[str, ...]] = ()
    """The fields of an add that come from a column of the same name, or one of tables/names.py."""
    guesses: ClassVar[bool] = True
    """Whether a column whose name says nothing may be the item, and a table of such be baskets."""
    joins_visits: ClassVar[bool] = False
    """A joined table gives the lines only their subject and time, and may have items of its own."""
    has_codes: ClassVar[bool] = False
    """Ids are codes: the item 428.0 is not 428, and a word such as NA is never a subject."""
    has_partial_dates: ClassVar[bool] = False
    """A year or a month alone is a time."""
    voiding: ClassVar[Mapping[str, str]] = {}
    """By the first word of a role from `mark_of`: the cells by which a row did not happen."""

    def __init__(self, event_class: type[Event]) -> None:
        self.event_class = event_class

    def files_among(self, paths: Sequence[Path]) -> Sequence[Path]:
        """Those that are read for events. The others may describe them."""
        return paths

    def sorted_sql(self, events: str) -> str:
        """A query from its FROM on, which orders `events`. chronology.py lists their columns."""
        # Events with no rank come after those of their time that have one.
        return f"FROM {events} ORDER BY time, event->>'rank', number"

    def special_table(
        self, sheet: Sheet, path: Path | None, decoder: FeedDecoder
    ) -> tuple[Records, list[Sheet]] | None:
        """For a table that is not simply one of items: its records, and what is left to read."""
        return None

    def standard_columns(self, names: list[str], found: dict[str, int]) -> Columns | None:
        """For a table whose standard says what its names mean. `found` is what they propose."""
        return None

    def mark_of(self, name: str, at: int, cells: list[Cells], roles: dict[str, int]) -> str | None:
        """The role of a free column that says what became of its row, such as a status."""
        return None

    def cells_sql(self, table: ItemTable, cells: dict[str, str]) -> dict[str, str]:
        """What to select from `raw` for each row, as SQL by name, given the usual."""
        return cells

    def completed_sql(self, table: ItemTable, rows: str) -> str:
        """A query of `rows`, in which each has what other rows say of it."""
        return carried_down(table, rows)

    def faults(self, table: ItemTable, usual: dict[str, Fault]) -> dict[str, Fault]:
        """Why a row gives no event, by name. The first that holds counts."""
        return usual

    def mend(self, table: ItemTable) -> None:
        """Change the table `checked`, once every row has its fault."""

    def values_of(self, table: ItemTable, cells: Fields) -> Fields:
        """A row's `fields` as its event has them, from their text.

        Never raises: `faults` rejects a row. Only an identifier's length is checked already.
        """
        return cells

    def events(self, table: ItemTable) -> RowEvents:
        """From the view `sound`, which has the rows with no fault."""
        return basket_events(table)
