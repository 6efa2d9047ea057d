"""Tells a person why a first run stands still: its kernels are being compiled.

Like a progress bar, this is only for a terminal, so what a script reads never depends on what has
been compiled before.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

from nextevent.display.terminal import tell


class _FirstCompile(event.Listener):  # type: ignore[misc]
    """Numba calls it for a kernel that it did not find on disk."""

    def __init__(self) -> None:
        self._has_told = False

    def on_start(self, _: object) -> None:
        if not self._has_told and sys.stderr.isatty():
            self._has_told = True
            tell("Compiling the kernels for later runs too. That can take a minute or two.")

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def telling_of_compiling() -> Iterator[None]:
    with event.install_listener("numba:compile", _FirstCompile()):
        yield
