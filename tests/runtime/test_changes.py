"""Embedded state through a change of model, and through the largest erasure."""

import random

from nextevent import Predictor
from nextevent.baskets.statistics import AFTER, NEAR, NEXT
from nextevent.core.questions import Request
from nextevent.runtime import recount
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.settings import Settings
from nextevent.state import journal
from nextevent.state.store import Store
from tests.support.events import batch, close, event, random_events, shop_for
from tests.support.oracle import Oracle
from tests.support.stored import miscounted, shards_of_folder

ITEMS = [f"item {number}" for number in range(30)]
SUBJECTS = [f"s{number}" for number in range(40)]


def test_totals_name_their_model_and_start_a_period_when_it_changes(tmp_path):
    for basket, chosen in enumerate([{}, {"shadow": ["support"]}, {"k": 3}]):
        with Predictor(state=tmp_path, **chosen) as predictor:
            predictor.process(shop_for("xyz", f"b{basket}"))
            summary = predictor.summary()
    assert (summary.model, summary.baskets) == ("sequential k=3", 3)
    assert summary.accuracy["main"].baskets == 1
    (earlier,) = summary.earlier_periods
    assert (earlier.model, earlier.accuracy["main"].baskets) == ("sequential", 2)


def test_a_server_recounts_beside_the_events_and_across_restarts(tmp_path, monkeypatch):
    monkeypatch.setattr(recount, "_MOST_KEYS_A_STEP", 3)
    events = random_events(1, 3000, SUBJECTS, ITEMS)
    with Predictor(state=tmp_path) as predictor:
        predictor.process(events[:2400])

    models = []
    for start in range(2400, 3000, 150):
        with Embedded(Settings().changed(directed=True), tmp_path, "serving") as runtime:
            for at in range(start, start + 150, 5):
                models.append(runtime.shard.summary().model)
                runtime.process(batch(events[at : at + 5]))
                runtime.maintain()
    everyone = Oracle(prior="none").run(events).everyone()
    with shards_of_folder(tmp_path) as shards:
        assert miscounted(shards, everyone, [NEAR, NEXT, AFTER]) == []
    assert (models[0], models[-1]) == ("sequential", "adjusted-confidence directed=true")


def test_a_long_history_is_erased_in_small_writes(tmp_path, monkeypatch):
    """It has 8 million pairs, and neither the erasure nor any later write takes them all."""
    monkeypatch.setattr(journal, "_FOLD_BYTES_PER_COMMIT", 50_000)
    draw = random.Random(2)
    items = [f"item {number}" for number in range(1000)]
    others = [["item 1", "item 2"], ["item 2", "other"]]
    with Predictor(state=tmp_path, model="adjusted-confidence") as predictor:
        predictor.process(close(f"b{n}", items=draw.sample(items, 200)) for n in range(200))
        predictor.process(close(f"b{n}", "bob", items=each) for n, each in enumerate(others))

    sizes = []
    write = Store.write

    def measured(store, writes):
        sizes.append(sum(len(value or b"") for value in writes.values()))
        write(store, writes)

    monkeypatch.setattr(Store, "write", measured)
    with Embedded(Settings(), tmp_path) as runtime:
        runtime.process(batch([event("subject-erased")]))
        assert miscounted([(runtime.shard, runtime.store)], others) == []
        assert b'"items":[{"item":"item 2"' in runtime.answer(Request("new", ["item 1"], top=1))
        assert not runtime.shard.journal.holds_erased
    assert len(sizes) > 10 and max(sizes) < 8 * 200 * 200
