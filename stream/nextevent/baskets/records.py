"""An entry of a shopper's list, as JSON has it. `lists/rendering.py` writes this very text.

A field may be added at the end, but none is ever renamed or removed.
"""

import math
from decimal import Decimal
from typing import ClassVar, Literal

import msgspec
from msgspec import Struct

from nextevent.baskets.presentation import WORDS
from nextevent.core import records
from nextevent.core.presentation import Words, counted
from nextevent.settings import CATEGORY


class Counts(Struct, frozen=True, omit_defaults=True, gc=False):
    """The counts of the side that gave less. `if` is there when its left side may differ."""

    together: int | float
    support: int | float
    if_: tuple[str, ...] | None = msgspec.field(name="if", default=None)


class Habit(Struct, frozen=True, gc=False):
    """Of the subject's latest `support` baskets, `together` had the item."""

    together: int
    support: int

    def in_words(self) -> str:
        if self.support == 1:
            return "in your last order"
        return f"in {self.together:,} of your last {self.support:,} orders"


class Interval(Struct, frozen=True, gc=False):
    """The subject has bought the item every so many `days` on average, last `days_since` ago."""

    days: float
    days_since: float

    def in_words(self) -> str:
        # Halves round up, as they do in the dashboard.
        days = math.floor(self.days + 0.5)
        days_since = math.floor(self.days_since + 0.5)
        every = "day" if days <= 1 else counted(days, "day")
        since = "less than a day" if self.days_since < 1 else counted(days_since, "day")
        return f"you buy it about every {every}, and last did {since} ago"


class Trend(Struct, frozen=True, gc=False):
    """Of `support` baskets, `together` had the item, if weights halve in so many days."""

    together: float
    support: float
    half_life_days: int


class Taste(Struct, frozen=True, omit_defaults=True, gc=False):
    """The subject lately bought `item`. Of all `support` baskets with it, `together` had this."""

    item: str
    together: int
    support: int
    name: str | None = None


class Viewed(Struct, frozen=True, omit_defaults=True, gc=False):
    """The subject looked at `item`. Of `support` baskets after such a look, `together` had this."""

    item: str
    together: int
    support: int
    name: str | None = None


class Similar(Struct, frozen=True, gc=False):
    """The name of `item` is like the listed item's or, if `if` has an item, like that one's.

    `similarity`, from 0 to 1, is the cosine of the two names' TF-IDF vectors.
    """

    item: str
    name: str
    similarity: float


Kind = Literal[
    "rule", "popular", "habit", "interval", "trend", "taste", "substitute", "similar", "viewed"
]


class Because(records.Because, frozen=True):
    """The rule behind an item: of `support` baskets with all of `if`, `together` had the item.

    A learned model also says which `kind` of cause did most. If a field has that kind's name, it
    holds the counts to show. `text` is a sentence for shoppers.
    """

    words: ClassVar[Words] = WORDS

    unless: tuple[str, ...] = ()
    other: Counts | None = None
    if_names: tuple[str, ...] | None = None
    within: int | None = None
    kind: Kind | None = None
    habit: Habit | None = None
    interval: Interval | None = None
    trend: Trend | None = None
    taste: Taste | None = None
    instead_of: str | None = None
    text: str | None = None
    similar: Similar | None = None
    viewed: Viewed | None = None

    def in_words(self) -> str:
        """
        >>> Because(("salsa",), 3, 4, "personal").in_words()
        'in 3 of your 4 orders with salsa'
        >>> Because((), 30, 400, "population", unless=("category:meat",)).in_words()
        'in 30 of all 400 orders without meat'
        """
        if cause := self.habit or self.interval:
            return cause.in_words()
        if trend := self.trend:
            return (
                f"in {_count(trend.together)} of {_count(trend.support)} recent orders "
                f"({_share(trend.together, trend.support)}), "
                f"against {_share(self.together, self.support)} usually"
            )
        if taste := self.taste:
            return (
                f"in {taste.together:,} of all {counted(taste.support, 'order')} "
                f"with {taste.name or taste.item}, which you bought lately"
            )
        if viewed := self.viewed:
            return (
                f"in {viewed.together:,} of {counted(viewed.support, 'order')} after a look at "
                f"{viewed.name or viewed.item}, which you looked at lately"
            )
        if self.similar and not self.if_:
            return f"its name is like {self.similar.name}"
        whose = self.words.own if self.source == "personal" else "all"
        # Only the recency prior lists an item for what lies before the subject's window.
        earlier = None if self.together else self.other
        shown = earlier or self
        baskets = "earlier " * bool(earlier) + self.words.basket
        if shown.support != 1:
            baskets += "s"
        counts = f"{round(shown.together, 1):,} of {whose} {round(shown.support, 1):,}"
        like = f", whose name is like {self.similar.name}" if self.similar else ""
        return f"in {counts} {baskets}{self.condition()}{like}"

    def condition(self) -> str:
        """The left side in words, after a space. Empty if there is none."""
        present = " and ".join(self.if_names or self.if_)
        absent = " or ".join(name.removeprefix(CATEGORY) for name in self.unless)
        near = f", within {self.within} places of it" if self.within else ""
        return (present and f" with {present}{near}") + (absent and f" without {absent}")

    def items_named(self) -> list[str]:
        causes = [each.item for each in (self.taste, self.similar, self.viewed) if each]
        return [*self.if_, *self.unless, *causes, *filter(None, [self.instead_of])]


class Recommendation(records.Recommendation, frozen=True):
    """One item of a list. `name` is from the catalogue.

    `campaign` is the id of one that moved it, and `quantity` is the shopper's usual.
    """

    because: Because
    campaign: str | None = None
    quantity: int | float | None = None


def _count(number: float) -> str:
    return f"{number:,.1f}".removesuffix(".0")


def _share(together: float, support: float) -> str:
    """To two significant digits, so that a rare item's share is not shown as none."""
    rounded = Decimal(f"{together / max(1, support):.2g}")
    return f"{rounded:%}"
