"""What commands show a person. Results go to stdout, and everything else to stderr."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import msgspec
from rich.console import Console
from rich.table import Table

from nextevent.records import Accuracy, Because, Summary

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def console(*, stderr: bool = False) -> Console:
    # Without markup, an item called "[red]" stays text.
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot drive a terminal."""
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def print_json(value: object) -> None:
    print(msgspec.json.encode(value).decode(), flush=True)


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int, str], None]]:
    """A bar on a terminal. The callback takes how much is done, and a few words on it."""
    from rich import progress as bars

    screen = console(stderr=True)
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.fields[status]}", markup=False),
        bars.TimeRemainingColumn(),
        console=screen,
        transient=True,
        refresh_per_second=4,
        disable=not screen.is_terminal,
    ) as bar:
        task = bar.add_task(label, total=total, status="")
        yield lambda done, status: bar.update(task, completed=done, status=status)


def table(*headings: str, numbers: range | tuple[int, ...] = ()) -> Table:
    made = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        made.add_column(heading, justify="right" if index in numbers else "left", overflow="fold")
    return made


def accuracy_table(models: Mapping[str, Accuracy]) -> Table:
    made = table("model", "steps", "AvgCorrect", "loss", "hit rate", "MRR", numbers=range(1, 6))
    for name, scores in models.items():
        rates = scores.avg_correct, scores.loss, scores.hit_rate, scores.mrr
        made.add_row(name, f"{scores.steps:,}", *(f"{rate:.4f}" for rate in rates))
    return made


def show_summary(summary: Summary) -> None:
    screen = console()
    screen.print(
        f"{summary.events:,} events, {summary.baskets:,} baskets, "
        f"{summary.subjects:,} subjects, {summary.rejected:,} rejected"
    )
    for heading, counts in (
        ("Rejected", summary.rejected_by_reason),
        ("Changed nothing", summary.ignored),
        ("Dropped", summary.dropped),
    ):
        if counts:
            screen.print(f"{heading}: " + ", ".join(f"{n:,} {why}" for why, n in counts.items()))
    screen.print()
    screen.print(accuracy_table(summary.accuracy))


def in_words(because: Because) -> str:
    """
    >>> in_words(Because(("salsa",), 3, 4, "personal"))
    'in 3 of your 4 baskets with salsa'
    """
    condition = f" with {' and '.join(because.if_)}" if because.if_ else ""
    baskets = "basket" if because.support == 1 else "baskets"
    return f"in {because.together:,} of your {because.support:,} {baskets}{condition}"
