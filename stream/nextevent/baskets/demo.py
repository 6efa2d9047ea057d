"""`nextevent demo`: replay the bundled groceries, and show one cart under two models.

Every list shown is the top of one that a replay really served. The cart is picked for its hits, so
the accuracy over all baskets is always printed beside it, and each lead with its interval.
"""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from nextevent import samples
from nextevent.baskets.records import Recommendation
from nextevent.core.accuracy.leads import lead_over_subjects
from nextevent.core.events import ADDED, Event
from nextevent.core.records import MAIN, Accuracy, BasketAccuracy, Recommendations
from nextevent.display.accuracy import lead_in_figures, show_accuracy, standing_of
from nextevent.display.reasons import show_step
from nextevent.display.terminal import batches_of, console
from nextevent.io.files import InputFile
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import ModelSettings, Settings

_DEFAULT = ModelSettings().model
_BLEND = "blend"
_BASELINE = "support"
_STEPS_SHOWN = 2
_ITEMS_SHOWN = 3
# The source cuts names off at this length, so a cart without such names reads better.
_CUT_SHORT = 27
_STANDINGS = {
    "ahead": "ahead, beyond noise",
    "level": "level, within noise",
    "behind": "behind, beyond noise",
    "unknown": "not known to differ",
}


class _Run(NamedTuple):
    """What one replay of the sample gave. Each mapping but `accuracy` is by basket."""

    model: str
    accuracy: dict[str, Accuracy]
    """By model, the serving one under its own name."""
    scores: dict[str, BasketAccuracy]
    items: dict[str, list[str]]
    lists: dict[str, list[Recommendations[Recommendation]]]
    """Only what may be shown: the top of the first few."""

    def avg_correct(self, model: str, basket: str) -> float:
        return self.scores[basket].accuracy[MAIN if model == self.model else model].avg_correct

    def steps(self, basket: str) -> list[tuple[str, Recommendations[Recommendation], str]]:
        """Each item added, the list that followed, and the item that came next."""
        items = self.items[basket]
        return list(zip(items, self.lists[basket], items[1:], strict=False))


def walk_through_a_cart(settings: Settings) -> None:
    screen = console()
    screen.print("Replaying real grocery baskets (The Complete Journey, by 84.51°).")
    # A shadow's lists are not emitted, so the blend needs a replay in which it serves.
    blend = _replay(_for_the_blend(settings))
    rules = _replay(_for_rules(settings))

    carts = [basket for basket, items in rules.items.items() if len(items) > _STEPS_SHOWN]
    cart = max(carts, key=lambda basket: _appeal(rules, basket) + _appeal(blend, basket))
    which = "the default model" if rules.model == _DEFAULT else f"--model {rules.model}"
    _show_cart(f"Household {rules.scores[cart].subject} fills a cart, under {which}.", rules, cart)
    _show_cart("The same cart under --model blend, which learns what to weigh.", blend, cart)
    _show_comparison(rules, blend)
    screen.print("\nNow try your own baskets: nextevent replay orders.csv --shadow blend")


def _for_the_blend(settings: Settings) -> Settings:
    """Flags that were meant for another model stay with that one."""
    if settings.ranking.model != _BLEND:
        settings = replace(settings, ranking=ModelSettings(model=_BLEND, top=settings.ranking.top))
    return settings.changed(shadow=())


def _for_rules(settings: Settings) -> Settings:
    model = _DEFAULT if settings.ranking.model == _BLEND else settings.ranking.model
    shadows = [_DEFAULT, *settings.evaluation.shadow, _BASELINE]
    return settings.changed(
        model=model, shadow=tuple(name for name in shadows if name not in (model, _BLEND))
    )


def _replay(settings: Settings) -> _Run:
    model = settings.ranking.model
    file = InputFile(samples.GROCERIES, settings.inputs)
    run = _Run(model, accuracy={}, scores={}, items=defaultdict(list), lists=defaultdict(list))
    with Embedded(settings) as runtime:
        for batch in batches_of([file], lambda _: None, f"With {model}:"):
            for event in batch.unbundled().events:
                if isinstance(event, Event) and event.type == ADDED:
                    run.items[event.basket or ""].append(event.item or "")
            outputs = runtime.process(batch).decoded()
            run.scores.update((record.basket, record) for record in outputs.accuracy)
            for record in outputs.recommendations:
                if record.step <= _STEPS_SHOWN:
                    top = replace(record, items=record.items[:_ITEMS_SHOWN])
                    run.lists[record.basket].append(top)
        for name, accuracy in runtime.shard.summary().accuracy.items():
            run.accuracy[model if name == MAIN else name] = replace(accuracy, versus_main=None)
    return run


def _appeal(run: _Run, basket: str) -> float:
    """Mostly the steps that were foretold, and how many kinds of reason are on show."""
    steps = run.steps(basket)
    entries = [(entry, coming) for _, record, coming in steps for entry in record.items]
    foretold = sum(entry.item == coming for entry, coming in entries)
    kinds = {(entry.because.kind, bool(entry.because.if_)) for entry, _ in entries}
    names = {added for added, _, _ in steps} | {entry.item for entry, _ in entries}
    cut_short = sum(len(name) >= _CUT_SHORT for name in names)
    return foretold + len(kinds) - cut_short / 2


def _show_cart(heading: str, run: _Run, basket: str) -> None:
    console().print(f"\n{heading}", style="bold")
    for added, record, coming in run.steps(basket):
        show_step(added, record, coming, "recommended")


def _show_comparison(rules: _Run, blend: _Run) -> None:
    screen = console()
    households = {record.subject for record in rules.scores.values()}
    screen.print(
        f"\nThat cart was picked for its hits and its range of reasons. Over all "
        f"{len(rules.scores):,} baskets of {len(households)} households, each predicted before it "
        "was learned:\n",
        style="bold",
    )
    models = blend.accuracy | rules.accuracy
    models[f"{_BASELINE} (baseline)"] = models.pop(_BASELINE)
    # The leads follow, in words.
    rates = {name: replace(scores, versus_baseline=None) for name, scores in models.items()}
    show_accuracy(rates)
    screen.print("\nAvgCorrect is how often the top item was the very next one added. Against the")
    screen.print("baseline, on the same baskets, with a 95% interval over households:")
    for run in (blend, rules):
        model = _DEFAULT if run.model == _BASELINE else run.model
        lead = lead_over_subjects(
            (record.subject, run.avg_correct(model, basket) - rules.avg_correct(_BASELINE, basket))
            for basket, record in rules.scores.items()
        )
        screen.print(f"  {model} is {_STANDINGS[standing_of(lead)]}: {lead_in_figures(lead)}.")
