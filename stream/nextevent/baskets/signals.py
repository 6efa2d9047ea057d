"""What a shopper has told us apart from buying: recent views, and items that they do not want.

Both are bounded. The views wait for the next basket, which takes them into the history.
"""

from collections.abc import Iterable, Iterator

from msgspec import Struct

MOST_VIEWS = 10
MOST_DISMISSALS = 1000


class Dismissal(Struct, array_like=True, gc=False):
    """Stored as it stands: add fields at the end only, with defaults."""

    time: int | None = None
    until: int | None = None


class Signals(Struct, omit_defaults=True):
    """It travels in a merge as it stands."""

    viewed: list[str] = []
    """Each once, the latest last."""
    viewed_at: int | None = None
    """The latest time that a view gave."""
    dismissed: dict[str, Dismissal] = {}
    """By item, oldest first."""

    def view(self, items: Iterable[str], time: int | None) -> None:
        for item in items:
            self.viewed = [*(each for each in self.viewed if each != item), item][-MOST_VIEWS:]
        if time is not None:
            self.viewed_at = max(time, self.viewed_at or time)

    def take_views(self, closed: int | None = None) -> tuple[str, ...]:
        """For a basket that closed then. One from before them, as in a backfill, takes none."""
        if closed is not None and self.viewed_at is not None and closed < self.viewed_at:
            return ()
        viewed, self.viewed, self.viewed_at = tuple(self.viewed), [], None
        return viewed

    def dismiss(self, item: str, dismissal: Dismissal) -> None:
        self.dismissed.pop(item, None)
        self.dismissed[item] = dismissal
        if len(self.dismissed) > MOST_DISMISSALS:
            del self.dismissed[next(iter(self.dismissed))]

    def dismissed_at(self, time: int) -> Iterator[str]:
        for item, dismissal in self.dismissed.items():
            if dismissal.until is None or time < dismissal.until:
                yield item

    def join(self, brought: "Signals") -> None:
        """Those of a merged subject. Of two dismissals, the one that lasts longer stands."""
        if (brought.viewed_at or 0) >= (self.viewed_at or 0):
            self.view(brought.viewed, brought.viewed_at)
        else:
            own, self.viewed = self.viewed, brought.viewed
            self.view(own, None)
        for item, dismissal in brought.dismissed.items():
            known = self.dismissed.get(item)
            if not known or (known.until is not None and known.until < (dismissal.until or 2**63)):
                self.dismiss(item, dismissal)
