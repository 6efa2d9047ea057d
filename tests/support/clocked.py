"""`nextevent`, with the dashboard's clock ahead by the seconds in the file $CLOCK_AHEAD."""

import os
import sys
import time
from pathlib import Path

from nextevent.cli import main
from nextevent.runtime.monitor import Monitor

CLOCKED = [sys.executable, "-m", "tests.support.clocked"]


class Clock:
    def __init__(self, path):
        self._path, self.ahead = path, 0
        self.environment = {"CLOCK_AHEAD": str(path)}
        self.advance(0)

    def advance(self, seconds):
        self.ahead += seconds
        draft = self._path.with_suffix(".draft")
        draft.write_text(str(self.ahead))
        draft.replace(self._path)


def run():
    path = Path(os.environ["CLOCK_AHEAD"])
    Monitor.now = lambda _: time.time() + float(path.read_text())
    main()
