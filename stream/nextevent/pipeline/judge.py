"""Ranks the lists of open baskets, and marks each step against the list that stood before it.

A basket's steps wait as a run, and are ranked in one kernel call when it ends. So whoever changes
what ranking reads must first end the runs that read it.
"""

from collections.abc import Iterable, Mapping
from hashlib import blake2b
from itertools import chain

import msgspec
import numpy as np

from nextevent.kernels.arrays import Ints
from nextevent.kernels.vocabulary import NO_ITEMS
from nextevent.pipeline.accuracy import Scorecard
from nextevent.pipeline.blending import Blends
from nextevent.pipeline.cart import Cart
from nextevent.pipeline.contest import Contest
from nextevent.pipeline.subject import Subject
from nextevent.pipeline.timeline import Timeline
from nextevent.records import MAIN, Emitted
from nextevent.rules.losses import TableCounts, Yardstick, margins_of
from nextevent.rules.model import Model
from nextevent.rules.population import Population
from nextevent.rules.ranker import Ranker
from nextevent.rules.table import EMPTY
from nextevent.settings import Settings, milliseconds

BASELINE = "baseline"


class _Run:
    __slots__ = ("number", "steps", "subject")

    def __init__(self, subject: Subject, number: int) -> None:
        self.subject, self.number, self.steps = subject, number, 0


class Judge:
    def __init__(
        self,
        settings: Settings,
        ranker: Ranker,
        population: Population,
        contest: Contest,
        blends: Blends,
    ) -> None:
        self._models = {name: Model.of(each) for name, each in settings.models().items()}
        self._ranker, self._publisher, self._population = ranker, ranker.publisher, population
        self._yardstick = (
            Yardstick(settings.evaluation.reference_k, settings.evaluation.gamma)
            if settings.evaluation.losses
            else None
        )
        self._contest = contest if settings.ranking.k == "auto" else None
        # The baseline is scored and never shown, so it may use rare items too.
        self._baseline = Model.of(
            settings.changed(model="support", k=0, half_life=None, min_score=0, min_subjects=1)
        )
        self._holdout = settings.evaluation.holdout
        self._blends = blends
        self._learners = {blends.name_of(m): m for m in self._models.values() if m.blends}
        self._horizon = (
            milliseconds(settings.subjects.horizon) if settings.subjects.horizon else None
        )
        self._runs: dict[Cart, _Run] = {}
        self._serve_leader()
        # A failed batch may have left lists behind.
        self._publisher.discard()

    def note_steps(self, subject: Subject, cart: Cart, steps: int) -> None:
        """The cart has gained so many items, each new to it."""
        run = self._runs.get(cart)
        if run is None:
            number = self._publisher.open_run(cart.token, subject.id, cart.id)
            run = self._runs[cart] = _Run(subject, number)
        run.steps += steps
        self._publisher.turns += [run.number] * steps

    def relist(self, subject: Subject, cart: Cart) -> None:
        """Publish a list after a change that was no step. The cart must have no run."""
        run = _Run(subject, self._publisher.open_run(cart.token, subject.id, cart.id))
        self._publisher.turns.append(run.number)
        self._rank(cart, run)

    def end_run(self, cart: Cart, is_last: bool = False) -> None:
        if run := self._runs.pop(cart, None):
            self._rank(cart, run, is_last)

    def close(self, subject: Subject, cart: Cart) -> Ints:
        """End the cart's last run, and let the blend learn from it. Returns its items' numbers."""
        run, learners = self._runs.pop(cart, None), dict(self._learners)
        basket = self._rank(cart, run, True, learners) if run else self._numbers_in(cart)
        for model in learners.values():
            occasion = self._blends.occasion(model, subject, cart.opened, learns=True)
            table, never = subject.history.table, len(basket) + 1
            self._ranker.rank(table, self._population, model, basket, never, 0, occasion=occasion)
        return basket

    def end_all_runs(self, but: Cart | None = None) -> None:
        for cart in [cart for cart in self._runs if cart is not but]:
            self.end_run(cart)

    def conclude(self, subject: Subject, cart: Cart) -> None:
        """The cart is closing, and has not been learned yet."""
        if self._yardstick and cart.quantities:
            self._measure_losses(subject, cart, self._yardstick)
        self.hold_contest(cart.cards)

    def hold_contest(self, cards: Mapping[str, Scorecard]) -> None:
        if self._contest:
            self._contest.count(cards)
            self._serve_leader()

    def foresee(self, timeline: Timeline, time: int) -> dict[str, list[str]]:
        """Each model's list, and the baseline's, from what came before this time."""
        ranker, lists = self._ranker, {}
        earlier, had = map(ranker.vocabulary.numbers, timeline.before(time, self._horizon))
        for name, model in (self._models | {BASELINE: self._baseline}).items():
            ranker.rank(EMPTY, self._population, model, earlier, len(earlier), 0, had)
            lists[name] = ranker.last_list(model.top)
        return lists

    def list_timeline(self, subject: Subject, timeline: Timeline, basket: str) -> None:
        """Publish the list for what comes after the whole timeline."""
        ranker, publisher, model = self._ranker, self._publisher, self._models[MAIN]
        earlier, had = map(ranker.vocabulary.numbers, timeline.before(None, self._horizon))
        publisher.turns.append(
            run := publisher.open_run(timeline.progress.token, subject.id, basket)
        )
        publisher.expect(
            run, timeline.next_serial(), len(had), 1, model.top, self.holds_out(subject.id)
        )
        ranker.rank(EMPTY, self._population, model, earlier, len(earlier), 1, had)

    def deliver(self, emitted: Emitted) -> None:
        """Move every list so far to `emitted`."""
        self.end_all_runs()
        lines, subjects = self._publisher.take()
        emitted.lines.append(lines)
        emitted.subjects += subjects

    def answer(
        self,
        subject: Subject,
        items: Iterable[str],
        top: int | None,
        exclude: Iterable[str],
        contributions: bool = False,
    ) -> bytes:
        """The serving model's list for any basket, as the JSON {"items": ...}. Changes nothing."""
        ranker, publisher, model = self._ranker, self._publisher, self._models[MAIN]
        if top is not None and top != model.top:
            model = model._replace(top=top)
        if subject.timeline:
            earlier, had = subject.timeline.before(None, self._horizon)
            items, exclude = chain(items, earlier), chain(exclude, had)
        basket, excluded = ranker.vocabulary.known(items), ranker.vocabulary.known(exclude)
        publisher.turns.append(run := publisher.open_run("", "", ""))
        publisher.expect(run, 0, 0, 1, model.top, self.holds_out(subject.id))
        table = subject.history.table
        now = cart.opened if model.blends and (cart := subject.cart_for(None)) else None
        occasion = self._blends.occasion(model, subject, now) if model.blends else None
        ranker.rank(table, self._population, model, basket, len(basket), 1, excluded, occasion)
        line, _ = publisher.take()
        body = b"{" + line[line.index(b'"items"') : -1]
        if not (contributions and model.blends):
            return body
        answer = msgspec.json.decode(body)
        for entry in answer["items"]:
            item = ranker.vocabulary.number_of[entry["item"]]
            entry["contributions"] = ranker.blender.contributions(item)
        return msgspec.json.encode(answer)

    def holds_out(self, subject_id: str) -> bool:
        """By a hash of its own, so that the choice is stable, and unrelated to the partition."""
        if not (self._holdout and subject_id):
            return False
        digest = blake2b(subject_id.encode(), digest_size=6, person=b"holdout").digest()
        return int.from_bytes(digest) < self._holdout * 2**48

    def baseline_for(self, subject: Subject, cart: Cart) -> Scorecard:
        """How the subject's most frequent items would have done on the cart as it stands."""
        card, basket = Scorecard(), self._ranker.vocabulary.numbers(cart.quantities)
        card.mark(
            *self._ranker.rank(
                subject.history.table, self._population, self._baseline, basket, 0, 0
            )
        )
        return card

    def _numbers_in(self, cart: Cart) -> Ints:
        return self._ranker.vocabulary.numbers(cart.quantities)

    def _rank(
        self, cart: Cart, run: _Run, is_last: bool = False, learners: dict[str, Model] | None = None
    ) -> Ints:
        """A blend among the `learners` learns in the same pass, and is struck off."""
        ranker, table, steps = self._ranker, run.subject.history.table, run.steps
        basket = self._numbers_in(cart)
        before, lists = len(basket) - steps, steps or 1
        serial, step = cart.lists_emitted + 1, len(basket) - lists + 1
        self._publisher.expect(
            run.number, serial, step, lists, self._models[MAIN].top, self.holds_out(run.subject.id)
        )
        cart.lists_emitted += lists
        for name, model in self._models.items():
            occasion = None
            if model.blends:
                # Only the last model to read some weights may change them.
                learns = bool(learners and learners.get(key := Blends.name_of(model)) is model)
                occasion = self._blends.occasion(model, run.subject, cart.opened, learns)
                if learners and learns:
                    del learners[key]
            ranks, repeats = ranker.rank(
                table, self._population, model, basket, before, lists, NO_ITEMS, occasion
            )
            card = cart.cards.get(name)
            if card is None:
                card = cart.cards[name] = Scorecard()
            elif steps:  # Much may have changed since, and what counts is the list that was served.
                rank = card.rank_of(ranker.vocabulary.names[basket.data[before]])
                ranks[0] = rank if ranker.opens_with_repeat else -rank
            card.mark(ranks, repeats)
            if ranker.catalogue.has_prices:
                names = ranker.vocabulary.names_of(basket[before:])
                hits = (item for item, rank in zip(names, ranks, strict=True) if rank)
                card.earn(map(ranker.catalogue.price_of, hits))
            if not is_last:
                card.standing = ranker.last_list(model.top)
            lists = 0  # Only the first model is served.
        return basket

    def _serve_leader(self) -> None:
        if self._contest:
            self._models[MAIN] = self._models[self._contest.leader]

    def _measure_losses(self, subject: Subject, cart: Cart, yardstick: Yardstick) -> None:
        vocabulary, table = self._ranker.vocabulary, subject.history.table
        bought = vocabulary.names_of(table.slots["item"][: table.slot_count])
        names = sorted({*bought, *cart.quantities})
        # One more item stands for all the others, so that there is always a wrong answer.
        counts = TableCounts(table, np.append(vocabulary.numbers(names), len(vocabulary)))
        basket = np.array([names.index(item) for item in cart.quantities], np.int32)
        for name, model in self._models.items():
            if card := cart.cards.get(name):
                margins = margins_of(basket, counts, model, yardstick.reference_k)
                card.losses = yardstick.losses(margins)
