"""Keeps a shopper's history and the population in step.

Whatever enters or leaves a history, by a close, a retraction, a merge or its age, is added to the
population or subtracted from it in the same step. So the counts always equal those of a recount.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from nextevent.baskets import repeats
from nextevent.baskets.history import ClosedBasket
from nextevent.baskets.merging import joined_baskets
from nextevent.baskets.shopper import Shopper
from nextevent.core.accuracy.totals import Dropped
from nextevent.core.pipeline.handler import HandlerParts
from nextevent.core.population.updates import ADD, SUBTRACT
from nextevent.kernels.arrays import Ints


class Learning:
    def __init__(self, parts: HandlerParts) -> None:
        self._limits = parts.toolkit.settings.limits
        self._vocabulary = parts.toolkit.vocabulary
        self._succession = parts.toolkit.catalogue.succession
        self._population = parts.population
        self._count = parts.send_updates
        self._totals = parts.totals
        self._clock = parts.clock
        self._now = parts.now

    def learn(
        self, subject: Shopper, basket: ClosedBasket, numbers: Ints, is_backfill: bool
    ) -> None:
        """A basket has closed. `numbers` are those of its items."""
        if not basket.items:
            subject.spend(basket.id)
            return
        basket.in_population = len(basket.items) <= self._limits.max_population_basket
        if self._count and not basket.in_population:
            self._totals.drop("too-large-for-population")
        basket.hour = self._hour_for(subject, basket, is_backfill)
        displaced = subject.make_room_for(basket) if basket.in_population else []
        updates = subject.updates_of([basket], subject.history, ADD) if self._count else []
        subject.history.append(basket, numbers, self._vocabulary)
        if subject.counts_repeats and basket.in_population:
            updates += repeats.repeats_of(subject.history, basket, ADD)
        for older in displaced:
            updates += older.updates(SUBTRACT)
            if subject.counts_repeats:
                updates += repeats.repeats_of(subject.history, older, SUBTRACT)
        if self._count and updates:
            is_whole = len(updates) == 1 and updates[0].items is basket.items
            self._count(updates, numbers if is_whole else None)
        self._totals.baskets += 1
        self._limit_history(subject)

    def retract(self, subject: Shopper, basket_id: str) -> ClosedBasket:
        with self._counting_repeats(subject):
            (basket,) = self._unlearn(subject, [basket_id], "retracted")
        return basket

    def restate(self, subject: Shopper) -> None:
        """Count its baskets under the latest ids, if any has changed: see `restating`."""
        subject.restated_for = self._succession.digest
        history = subject.history
        if not (outdated := [each for each in history if each.is_outdated(self._succession)]):
            return
        self._count_baskets(subject, outdated, (), SUBTRACT)
        self._count_baskets(
            subject, [each.restated(self._succession) for each in outdated], (), ADD
        )
        with self._counting_repeats(subject):
            subject.history = history.restated(self._succession, self._vocabulary)

    def _hour_for(self, subject: Shopper, basket: ClosedBasket, is_backfill: bool) -> int | None:
        time = basket.opened if basket.closed is None else basket.closed
        latest_hour = self._population.item_sums.latest_hour
        if time is None:
            return self._clock.untimed_trend_hour(self._totals.subjects, latest_hour)
        self._clock.vote(subject.id, time, self._now())
        if subject.history.is_in_a_burst(time):
            return None
        # Backfill may truly be years behind the trends.
        return self._clock.trend_hour(time, None if is_backfill else latest_hour)

    def join(self, subject: Shopper, brought: list[ClosedBasket]) -> None:
        """Baskets that are too old for the joint history are left out before any work is done."""
        baskets = joined_baskets(subject, brought)
        excess = max(0, len(baskets) - self._limits.max_history)
        too_old = [basket.id for basket in baskets[:excess]]
        is_too_old = set(too_old).__contains__
        staying = [basket for basket in subject.history if not is_too_old(basket.id)]
        leaving = [basket for basket in subject.history if is_too_old(basket.id)]
        arriving = [basket for basket in brought if not is_too_old(basket.id)]
        self._count_baskets(subject, leaving, staying, SUBTRACT)
        self._count_baskets(subject, arriving, staying, ADD)
        with self._counting_repeats(subject):
            subject.history = subject.history.replaced(baskets[excess:], self._vocabulary)
        self._spend(subject, too_old, "too-old")
        updates = subject.trim_share()
        if self._count:
            self._count(updates, None)

    def _limit_history(self, subject: Shopper) -> None:
        history = subject.history
        excess = len(history) - self._limits.max_history
        if excess == 1:
            (oldest,) = self._unlearn(subject, history.oldest(1), "too-old")
            if self._count and subject.counts_repeats:
                self._count(repeats.repeats_lost_with_oldest(oldest, history), None)
        elif excess > 1:  # The limit has been lowered.
            with self._counting_repeats(subject):
                self._unlearn(subject, history.oldest(excess), "too-old")

    def _unlearn(
        self, subject: Shopper, basket_ids: list[str], reason: Dropped
    ) -> list[ClosedBasket]:
        baskets = subject.history.remove(basket_ids, self._vocabulary)
        self._count_baskets(subject, baskets, subject.history, SUBTRACT)
        self._spend(subject, basket_ids, reason)
        return baskets

    def _spend(self, subject: Shopper, basket_ids: list[str], reason: Dropped) -> None:
        for basket_id in basket_ids:
            subject.spend(basket_id)
            self._totals.drop(reason)

    @contextmanager
    def _counting_repeats(self, subject: Shopper) -> Iterator[None]:
        """Tell the population how the subject's repeats change within the block."""
        if not (self._count and subject.counts_repeats):
            yield
            return
        before = repeats.repeats_in(subject.history)
        yield
        after = repeats.repeats_in(subject.history)
        self._count(list(repeats.changes_between(before, after)), None)

    def _count_baskets(
        self,
        subject: Shopper,
        baskets: list[ClosedBasket],
        others: Iterable[ClosedBasket],
        sign: int,
    ) -> None:
        if self._count:
            self._count(subject.updates_of(baskets, others, sign), None)
