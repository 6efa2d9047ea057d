"""How the profile changes the reading of files.

This is the only place in `formats` that asks which profile is in use. The readers ask for the
behaviour that they need.
"""

from typing import NamedTuple

from nextevent.settings import SubjectSettings


class ReadingProfile(NamedTuple):
    merges_files: bool
    """A subject's events are spread over the files, each row at its own time, so all are sorted."""
    describes_subjects: bool
    """Sex and death are read, and so are the names and categories of items."""
    rows_are_sales: bool
    """So a row may be a view or a return, a subject a guest, and a date never a year alone."""


_PROFILES = {
    "retail": ReadingProfile(merges_files=False, describes_subjects=False, rows_are_sales=True),
    "clinical": ReadingProfile(merges_files=True, describes_subjects=True, rows_are_sales=False),
}


def reading_profile(subjects: SubjectSettings) -> ReadingProfile:
    return _PROFILES[subjects.profile]
