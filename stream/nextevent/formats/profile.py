"""How the profile changes the reading of files.

This is the only place in `formats` that asks which profile is in use. The readers ask for the
behaviour that they need.
"""

from typing import NamedTuple

from nextevent.settings import SubjectSettings


class ReadingProfile(NamedTuple):
    merges_files: bool = False
    """A subject's events are spread over the files, so all are sorted together, visit by visit."""
    rows_have_own_times: bool = False
    """A row of a table is an event at its own time, not at its basket's."""
    allows_partial_dates: bool = False
    """A year or a month alone is a time."""
    describes_items: bool = False
    """Names and categories are taken from a table's columns, or from a catalogue beside it."""
    describes_subjects: bool = False
    """Sex and death are read, and so a folder may hold tables that are not of events."""
    rows_are_sales: bool = True
    """So a row may be a view or be voided, a subject a guest, and a basket's number be reused."""


_PROFILES = {
    "retail": ReadingProfile(),
    "clinical": ReadingProfile(
        merges_files=True,
        rows_have_own_times=True,
        allows_partial_dates=True,
        describes_items=True,
        describes_subjects=True,
        rows_are_sales=False,
    ),
}


def reading_profile(subjects: SubjectSettings) -> ReadingProfile:
    return _PROFILES[subjects.profile]
