"""A list as the demos show it, each item with the counts behind it."""

from typing import Any

from nextevent.core.records import Recommendations
from nextevent.display.terminal import console, table


def show_step(added: str, record: Recommendations[Any], coming: str | None, heading: str) -> None:
    """A demo's list after one add, with the item that came next marked."""
    screen = console()
    shown = table([f"  {heading}", "score", "because", ""], (), numbers=[1])
    for entry in record.items:
        came = entry.item == coming
        cells = f"  {entry.name or entry.item}", f"{entry.score:.2f}", entry.because.in_words()
        shown.add_row(*cells, "<- next" if came else "", style="green" if came else None)
    screen.print(f"\n+ {added}", style="bold cyan")
    screen.print(shown)
