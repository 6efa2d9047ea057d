"""What `replay` and `report` say of their files. Exports name files and records for patients.

So where a domain is confidential and stderr is no terminal, and may be kept as a log, a file goes
by its number, and a rejected record by its line and its reason alone.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from nextevent.core.domain import domain_of
from nextevent.core.records import Rejected
from nextevent.display.terminal import tell
from nextevent.settings import Settings


class Teller:
    def __init__(self, settings: Settings, paths: Sequence[Path]) -> None:
        """`paths` are all the files that are read, and the folders that they were found in."""
        self.notes: list[str] = []
        """All that it was given to say."""
        is_confidential = domain_of(settings.subjects).guide.is_confidential
        self._is_discreet = is_confidential and not sys.stderr.isatty()
        numbered = {str(path): f"file {number}" for number, path in enumerate(paths, 1)}
        # The longest go first, since a folder's name is a part of its files'.
        self._stand_ins = sorted(numbered.items(), key=lambda each: -len(each[0]))

    def note(self, text: str) -> None:
        self.notes.append(text)
        for name, stand_in in self._stand_ins if self._is_discreet else ():
            if len(name) > 1:
                text = text.replace(name, stand_in)
        tell(text)

    def first_rejected(self, first: Rejected, more: str = "") -> None:
        cause = f"It is {first.reason}." if self._is_discreet else first.detail
        self.note(f"The first rejected record is {first.origin}: {cause} {more}".rstrip())
