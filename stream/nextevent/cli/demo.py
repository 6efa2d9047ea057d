"""`nextevent demo`: replay the bundled groceries, and show one cart step by step.

Every list shown is one that the replay really served. The cart is picked for its hits, so the
accuracy over all baskets is always printed beside it.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from nextevent import samples
from nextevent.cli.display import accuracy_table, console, progress, show_step
from nextevent.cli.options import MODEL_GROUPS, with_settings
from nextevent.events import ADDED, Event
from nextevent.records import MAIN, Outputs, Recommendations, Summary
from nextevent.settings import (
    RecordSettings,
    Settings,
    SubjectSettings,
)

_MODELS = "adjusted-confidence", "blend", "support"
_CART_SIZES = range(3, 6)
# The source cuts names off at this length, so a cart without such names reads better.
_CUT_SHORT = 27


@with_settings(*MODEL_GROUPS, SubjectSettings, RecordSettings)
def demo(settings: Settings) -> None:
    """Replay a bundled year of real grocery baskets, and walk through one cart, or one patient."""
    if settings.subjects.profile == "clinical":
        from nextevent.cli.demo_clinical import walk_through_a_timeline

        walk_through_a_timeline(settings)
    else:
        _walk_through_a_cart(settings)


def _walk_through_a_cart(settings: Settings) -> None:
    screen = console()
    screen.print("Replaying real grocery baskets (The Complete Journey, by 84.51°).")
    screen.print("The first run on a machine also compiles the kernels.", style="dim")
    rivals = [name for name in _MODELS if name != settings.ranking.model]
    summary, items, lists = _replay(settings.changed(shadow=(*rivals, *settings.evaluation.shadow)))

    screen.print(f"\nHousehold {lists[0].subject} fills a cart.", style="bold")
    for item, record, following in zip(items, lists, [*items[1:], None], strict=True):
        show_step(item, record, following, "recommended")

    screen.print(
        f"\nThat cart was picked for its hits. Over all {summary.baskets:,} baskets of "
        f"{summary.subjects} households, each predicted before it was learned:\n",
        style="bold",
    )
    names = {MAIN: settings.ranking.model, "support": "support (baseline)"}
    models = {names.get(n, n): replace(a, versus_main=None) for n, a in summary.accuracy.items()}
    screen.print(accuracy_table(models))
    screen.print("\nAvgCorrect is how often the top item was the very next one added.")
    screen.print("Now try your own baskets: nextevent replay orders.csv")


def _replay(settings: Settings) -> tuple[Summary, list[str], list[Recommendations]]:
    """The totals, and the items and lists of one short cart."""
    from nextevent.formats.files import InputFile
    from nextevent.runtime.embedded import Embedded

    file = InputFile(samples.GROCERIES, settings.inputs)
    carts = []
    with Embedded(settings) as runtime, progress(settings.ranking.model, file.size) as advance:
        for batch in file.batches(lambda _: None):
            carts += _short_carts(batch.unbundled().events, runtime.process(batch).decoded())
            advance(file.bytes_read, "")
        items, lists = max(carts, key=lambda cart: _appeal(*cart))
        return runtime.shard.summary(), items, lists


def _short_carts(
    events: Sequence[object], outputs: Outputs
) -> list[tuple[list[str], list[Recommendations]]]:
    """The items and lists of each cart that has a size worth showing."""
    added = [
        event.item or "" for event in events if isinstance(event, Event) and event.type == ADDED
    ]
    sizes = {record.basket: record.steps for record in outputs.accuracy}
    lists = outputs.recommendations
    return [
        (added[start : start + size], lists[start : start + size])
        for start, record in enumerate(lists)
        if record.step == 1 and (size := sizes.get(record.basket, 0)) in _CART_SIZES
    ]


def _appeal(items: list[str], lists: list[Recommendations]) -> float:
    """Mostly the share of steps that a rule foretold."""
    names = {*items, *(entry.item for record in lists for entry in record.items)}
    foretold = sum(
        entry.item == following and bool(entry.because.if_)
        for following, record in zip(items[1:], lists, strict=False)
        for entry in record.items
    )
    cut_short = sum(len(name) >= _CUT_SHORT for name in names)
    return foretold / len(items) - 0.2 * cut_short
