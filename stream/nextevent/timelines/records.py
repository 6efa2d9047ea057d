"""An entry of a patient's list, as JSON has it.

A field may be added at the end, but none is ever renamed or removed.
"""

from datetime import datetime
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from nextevent.core import records
from nextevent.core.presentation import counted

Basis = Literal["rule", "cohort"]


def percent(share: float) -> str:
    """To two significant digits, so that a rare event's share is not shown as none.

    >>> percent(0.00214), percent(0.3), percent(0.997), percent(1.0)
    ('0.21%', '30%', 'over 99%', '100%')
    """
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{Decimal(f'{share:.2g}'):%}"


def figure_in_words(risk: float | None, low: float, high: float) -> str:
    if risk is None:
        return f"between {percent(low)} and {percent(high)}"
    return f"{percent(risk)} (95% interval {percent(low)} to {percent(high)})"


class Alongside(Struct, frozen=True, omit_defaults=True, gc=False):
    """The patient has had `item`. Of all `support` patients with it, `together` also had this.

    That is at any time, before it or after it.
    """

    item: str
    together: int
    support: int
    name: str | None = None


class Because(records.Because, frozen=True):
    """The rule behind an item: of `support` patients with all of `if`, `together` had the item.

    `base_rate` is the share of all patients who had it. With `at_least`, the exact counts would
    tell of fewer than `--min-subjects` patients, and the true shares may be higher.
    """

    if_names: tuple[str, ...] | None = None
    base_rate: float | None = None
    kind: Literal["rule", "popular", "alongside"] | None = None
    alongside: Alongside | None = None
    at_least: bool = False

    def in_words(self) -> str:
        bound = "at least " if self.at_least else ""
        if both := self.alongside:
            return (
                f"in {bound}{both.together:,} of {counted(both.support, 'patient')} "
                f"with {both.name or both.item}, before it or after"
            )
        present = " and ".join(self.if_names or self.if_)
        counts = f"in {bound}{self.together:,} of {self.support:,} patients"
        against = f", against {percent(self.base_rate)} of all" if self.base_rate else ""
        return f"{counts} with {present}{against}" if present else counts

    def items_named(self) -> list[str]:
        return [*self.if_, self.alongside.item] if self.alongside else list(self.if_)


class Recommendation(records.Recommendation, frozen=True):
    """One item of a list. `name` is from the catalogue.

    With a horizon, `risk` is the chance of a first occurrence within that time of `as_of`, with its
    95% interval. Where the data allows only a range there are just the limits, and where it cannot
    say there is neither. `basis` is whose risk it is: the cohort's, or that of the item's rule.
    """

    because: Because
    risk: float | None = None
    risk_low: float | None = None
    risk_high: float | None = None
    basis: Basis | None = None
    as_of: datetime | None = None

    def risk_in_words(self) -> str | None:
        if self.risk_low is None or self.risk_high is None:
            return None
        figure = figure_in_words(self.risk, self.risk_low, self.risk_high)
        return figure + (", the cohort's average" if self.basis == "cohort" else "")

    def in_words(self) -> str:
        risk = self.risk_in_words()
        return self.because.in_words() + (f". Risk {risk}" if risk else "")
