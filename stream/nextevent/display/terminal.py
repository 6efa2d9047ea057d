"""Tables, notes and progress bars.

Results go to stdout, and everything else to stderr, so that output can be piped. Users' text stays
text: it is never read as markup, and cannot drive a terminal.
"""

import re
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from rich import progress as bars
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from nextevent.core.events import Batch
    from nextevent.io.files import InputFile

T = TypeVar("T")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def console(*, stderr: bool = False) -> Console:
    # Without markup, an item called "[red]" stays text.
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot drive a terminal."""
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)


def tell(message: str) -> None:
    """Say something that is no result."""
    print(printable(message), file=sys.stderr)


def table(headings: Sequence[str], rows: Iterable[Iterable[str]], numbers: Container[int]) -> Table:
    """The columns at `numbers` are aligned right."""
    made = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        made.add_column(heading, justify="right" if index in numbers else "left", overflow="fold")
    for row in rows:
        made.add_row(*map(printable, row))
    return made


def _bar() -> bars.Progress:
    """It is drawn only on a terminal, and leaves no trace."""
    screen = console(stderr=True)
    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.fields[status]}", markup=False),
        bars.TimeRemainingColumn(),
        console=screen,
        transient=True,
        refresh_per_second=4,
        disable=not screen.is_terminal,
    )


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[..., None]]:
    """A bar. The callback takes how much is done and, if it likes, a few words on that."""
    with _bar() as bar:
        task = bar.add_task(label, total=total, status="")
        yield lambda done, status="": bar.update(task, completed=done, status=status)


def tracked(values: Iterable[T], label: str, total: int) -> Iterator[T]:
    """The same values, with a bar of how many have been taken."""
    with _bar() as bar:
        yield from bar.track(values, total, task_id=bar.add_task(label, status=""))


def batches_of(
    files: Iterable["InputFile"], note: Callable[[str], None] = tell, doing: str = "Reading"
) -> Iterator["Batch"]:
    """Those of each file in turn, with a bar. `note` gets what the readers have to say."""
    for file in files:
        with progress(f"{doing} {file.name}", file.size) as advance:
            for batch in file.batches(note):
                yield batch
                advance(file.bytes_read)
