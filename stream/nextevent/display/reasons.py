"""Why an item is listed, as a phrase that gives the counts. The dashboard words them alike."""

import math
from decimal import Decimal

from nextevent.core.records import Because, Habit, Interval, Recommendations
from nextevent.display.terminal import console, counted, table
from nextevent.settings import CATEGORY


def show_step(added: str, record: Recommendations, coming: str | None, heading: str) -> None:
    """A demo's list after one add, with the item that came next marked."""
    screen = console()
    shown = table([f"  {heading}", "score", "because", ""], (), numbers=[1])
    for entry in record.items:
        came = entry.item == coming
        cells = f"  {entry.name or entry.item}", f"{entry.score:.2f}", in_words(entry.because)
        shown.add_row(*cells, "<- next" if came else "", style="green" if came else None)
    screen.print(f"\n+ {added}", style="bold cyan")
    screen.print(shown)


def in_words(because: Because) -> str:
    """The counts behind a recommendation, as a phrase.

    >>> in_words(Because(("salsa",), 3, 4, "personal"))
    'in 3 of your 4 baskets with salsa'
    >>> in_words(Because((), 30, 400, "population", unless=("category:meat",)))
    'in 30 of all 400 baskets without meat'
    """
    if because.habit:
        return _habit_in_words(because.habit)
    if because.interval:
        return _interval_in_words(because.interval)
    if trend := because.trend:
        return (
            f"in {_count(trend.together)} of {_count(trend.support)} recent baskets "
            f"({_share(trend.together, trend.support)}), "
            f"against {_share(because.together, because.support)} usually"
        )
    if taste := because.taste:
        return (
            f"in {taste.together:,} of all {counted(taste.support, 'basket')} "
            f"with {taste.name or taste.item}, which you bought lately"
        )
    if both := because.alongside:
        return (
            f"in {_at_least(because)}{both.together:,} of {counted(both.support, 'patient')} "
            f"with {both.name or both.item}, before it or after"
        )
    return _rule_in_words(because)


def _at_least(because: Because) -> str:
    return "at least " if because.at_least else ""


def _habit_in_words(habit: Habit) -> str:
    if habit.support == 1:
        return "in your last basket"
    return f"in {habit.together:,} of your last {habit.support:,} baskets"


def _interval_in_words(interval: Interval) -> str:
    # Halves round up, as they do in the dashboard.
    days = math.floor(interval.days + 0.5)
    days_since = math.floor(interval.days_since + 0.5)
    every = "day" if days <= 1 else counted(days, "day")
    since = "less than a day" if interval.days_since < 1 else counted(days_since, "day")
    return f"you buy it about every {every}, and last did {since} ago"


def _count(number: float) -> str:
    return f"{number:,.1f}".removesuffix(".0")


def _share(together: float, support: float) -> str:
    """To two significant digits, so that a rare item's share is not shown as none."""
    rounded = Decimal(f"{together / max(1, support):.2g}")
    return f"{rounded:%}"


def _rule_in_words(because: Because) -> str:
    present = " and ".join(because.if_names or because.if_)
    absent = " or ".join(name.removeprefix(CATEGORY) for name in because.unless)
    near = f", within {because.within} places of it" if because.within else ""
    condition = (present and f" with {present}{near}") + (absent and f" without {absent}")
    if because.base_rate is not None:
        against = present and f", against {because.base_rate:.0%} of all"
        counts = f"{_at_least(because)}{because.together:,} of {because.support:,}"
        return f"in {counts} patients{condition}{against}"
    whose = "your" if because.source == "personal" else "all"
    # Only the recency prior lists an item for what lies before the subject's window.
    earlier = None if because.together else because.other
    shown = earlier or because
    baskets = "earlier basket" if earlier else "basket"
    if shown.support != 1:
        baskets += "s"
    counts = f"{round(shown.together, 1):,} of {whose} {round(shown.support, 1):,}"
    return f"in {counts} {baskets}{condition}"
