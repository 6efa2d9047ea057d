"""An entry of a visit's list: that of a basket's, whose population is counted in patients."""

from nextevent.baskets import records
from nextevent.timelines.records import percent
from nextevent.visits.presentation import WORDS


class Because(records.Because, frozen=True):
    """As a shopper's, but the population's counts are of patients.

    `base_rate` is the share of all patients who had the item. With `at_least`, the exact counts
    would tell of fewer than `--min-subjects` patients, and the true shares may be higher.
    """

    words = WORDS

    base_rate: float | None = None
    at_least: bool = False

    def in_words(self) -> str:
        if self.base_rate is None:
            return super().in_words()
        bound = "at least " if self.at_least else ""
        against = f", against {percent(self.base_rate)} of all" if self.if_ else ""
        counts = f"{bound}{self.together:,} of {self.support:,}"
        return f"in {counts} patients{self.condition()}{against}"


class Recommendation(records.Recommendation, frozen=True):
    """One item of a list. `name` is from the catalogue."""

    because: Because
