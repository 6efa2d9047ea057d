import random
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextevent import Predictor
from nextevent.baskets.statistics import AFTER, TOGETHER
from nextevent.runtime import recount
from nextevent.state import journal, rows
from nextevent.state.folder import DATABASE
from nextevent.state.store import MB, Store, StoreMemory
from tests.support.events import add, close, event, random_events, shop_for
from tests.support.oracle import Oracle
from tests.support.oracle_rules import population_counts
from tests.support.population import counts_in

ITEMS = [f"item {number}" for number in range(70)]
SUBJECTS = ["ann", "bob", "cy"]
PAPERS = {"model": "adjusted-confidence"}


def counts_of(predictor, directed=False):
    return counts_in([predictor._runtime.shard.population], AFTER if directed else TOGETHER)


def histories(seed, count=60):
    draw = random.Random(seed)
    baskets = [draw.sample(ITEMS, draw.randrange(1, 30)) for _ in range(count)]
    return [close(f"h{seed}-{n}", draw.choice(SUBJECTS), items=b) for n, b in enumerate(baskets)]


@settings(max_examples=12)
@given(st.integers(0, 2**32), st.booleans(), st.sampled_from([1, 1, 512]))
def test_counts_are_exact_across_restarts_and_folds(tmp_path_factory, seed, directed, cache_mb):
    state, oracle = tmp_path_factory.mktemp("state"), Oracle(max_history=25, top=1, prior="none")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(journal, "_BYTES_PER_ENTRY", 200)
        patch.setattr(journal, "_FOLD_BYTES_PER_COMMIT", 30_000)
        for round_ in range(4):
            events = histories(seed + round_, 30) + random_events(
                seed + round_, 20, SUBJECTS, ITEMS, 0.05
            )
            with Predictor(
                state=state, directed=directed, max_history=25, cache_mb=cache_mb, **PAPERS
            ) as predictor:
                for start in range(0, 50, 10):
                    assert counts_of(predictor, directed) == expected(oracle, directed)
                    predictor.process(events[start : start + 10])
                    oracle.run(events[start : start + 10])


def expected(oracle, directed=False):
    return len(oracle.everyone()), *population_counts(oracle.everyone(), directed)


def test_erasing_a_subject_leaves_a_run_that_never_saw_it():
    events, erased, unseen = histories(1), Predictor(top=60, **PAPERS), Predictor(top=60, **PAPERS)
    erased.process([*events, event("subject-erased", "bob")])
    unseen.process([each for each in events if each["subject"] != "bob"])
    assert counts_of(erased) == counts_of(unseen)
    for item in ITEMS:
        assert erased.recommend("new", [item]) == unseen.recommend("new", [item]) != []


def test_a_new_subject_gets_the_populations_rules():
    predictor = Predictor(**PAPERS)
    for number in range(30):
        predictor.learn(number, ["salsa", "chips"] if number < 20 else ["milk"])
    best = predictor.recommend("new", ["salsa"])[0]
    assert (best.item, best.score, best.because.source) == ("chips", 20 / 40, "population")
    assert (best.because.together, best.because.other.support) == (20, 0)


def test_a_huge_basket_is_learned_for_its_subject_only():
    predictor = Predictor(max_population_basket=2)
    predictor.learn("ann", list("xyz"), basket="big")
    assert predictor.summary().dropped == {"too-large-for-population": 1}
    assert (len(predictor.recommend("ann")), predictor.recommend("bob")) == (3, [])
    predictor.retract("ann", "big")
    assert counts_of(predictor) == (0, {}, {})


def test_pruning_bounds_each_row_and_never_overcounts(tmp_path):
    events = [*histories(2), event("subject-erased", "bob")]
    with Predictor(state=tmp_path, max_row_pairs=40, **PAPERS) as predictor:
        predictor.process(events)
        _, supports, pairs = counts_of(predictor)
    _, true_supports, true_pairs = expected(Oracle(prior="none").run(events))
    assert supports == true_supports
    assert 0 < max(Counter(left for left, _ in pairs).values()) <= 40
    assert all(count <= true_pairs[pair] for pair, count in pairs.items())


def test_a_row_longer_than_a_record_is_stored_in_pieces_and_shrinks_again(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "_PIECE_BYTES", 7)
    monkeypatch.setattr(journal, "_BYTES_PER_ENTRY", 2**30)  # So that every commit folds.
    events = histories(2)
    subjects = sorted({each["subject"] for each in events})
    erasures = [event("subject-erased", subject) for subject in subjects]
    done, pieces = [], []
    for part in (events[:30], events[30:], erasures[1:], erasures[:1]):
        with Predictor(state=tmp_path, **PAPERS) as predictor:
            predictor.process(part)
        done += part
        with Predictor(state=tmp_path) as predictor:
            assert counts_of(predictor) == expected(Oracle(prior="none").run(done))
        with closing(Store(tmp_path / DATABASE, StoreMemory(MB), read_only=True)) as store:
            stored = [value for prefix in (b"qr", b"qp") for _, value in store.scan(prefix)]
            pieces.append(len(list(store.scan(b"qp"))))
        assert max(map(len, stored), default=0) < 24
    assert pieces[0] < pieces[1] > pieces[2] > pieces[3] == 0


def test_a_backup_is_counted_exactly_with_a_larger_journal(tmp_path, nextevent, monkeypatch):
    events = histories(2)
    with Predictor(state=tmp_path / "state", **PAPERS) as predictor:
        predictor.process(events)
    assert nextevent("backup", tmp_path / "backup", "--state", tmp_path / "state").status == 0
    # The journal of these few baskets then outgrows even the larger budget.
    monkeypatch.setattr(journal, "_BYTES_PER_ENTRY", 2**17)
    monkeypatch.setattr(recount, "_MOST_KEYS_A_STEP", 2)
    folds, plan = [], journal.Journal._plan_fold
    monkeypatch.setattr(journal.Journal, "_plan_fold", lambda j: folds.append(j.budget) or plan(j))

    assert nextevent("restore", tmp_path / "backup", "--state", tmp_path / "restored").status == 0
    with Predictor(state=tmp_path / "restored", cache_mb=16) as predictor:
        assert counts_of(predictor) == expected(Oracle(prior="none").run(events))
        held = predictor._runtime.shard.journal
        assert folds[0] > 5 * held.budget
        assert not held.is_long


def test_state_without_a_population_is_recounted_when_one_is_needed(tmp_path):
    events = histories(3)
    for part, chosen in (
        (events[:20], {"prior": "none"}),
        (events[20:40], {"unset": ["prior"]}),
        (events[40:], {"prior": "none"}),
    ):
        with Predictor(state=tmp_path, **chosen) as predictor:
            predictor.process(part)
    oracle = Oracle(prior="none").run(events)
    with Predictor(state=tmp_path, directed=True, unset=["prior"]) as predictor:
        assert counts_of(predictor) == expected(oracle)
        assert counts_of(predictor, directed=True) == expected(oracle, directed=True)


def test_catalogue_changes_apply_at_once_and_are_kept(tmp_path):
    file = tmp_path / "items.csv"
    file.write_text("item,name,price\nx,Milk,2\ny,Bread,3\n")
    with Predictor(state=tmp_path / "state", catalogue=str(file), top=1, **PAPERS) as predictor:
        predictor.learn("ann", list("xyz"))
        assert predictor.recommend("new")[0].name == "Milk"
        predictor.update_catalogue([{"item": "x", "available": False}, {"item": "y", "price": 4}])
        assert predictor.recommend("new")[0].name == "Bread"
        file.write_text("item,name,price\nx,Milk,2\ny,Rye bread,3\n")
        assert predictor.recommend("new")[0].name == "Rye bread"
    with Predictor(state=tmp_path / "state", catalogue=str(file), top=1, **PAPERS) as predictor:
        outputs = predictor.process(shop_for("yx"))
        assert outputs.accuracy[0].accuracy["main"].revenue == 4
        predictor.learn("ann", ["w"])
        assert predictor.recommend("ann", ["y"])[0].because.if_names == ("Rye bread",)


def test_many_blocked_items_still_leave_a_full_fallback():
    predictor = Predictor(block=["category:gone"])
    predictor.learn("ann", [f"{number:03}" for number in range(300)])
    predictor.update_catalogue({"item": f"{n:03}", "category": "gone"} for n in range(290))
    lists = predictor.process([add("290", subject="new")]).recommendations
    assert [e.item for e in lists[0].items] == ["291", "292", "293", "294", "295"]
