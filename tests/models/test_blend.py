import random

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from nextevent import InputError, Predictor
from nextevent.errors import SettingsWarning
from nextevent.kernels.jit import kernel
from nextevent.kernels.references import reference
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.models.blend.context import BlendScratch
from nextevent.models.blend.softmax import learn_step
from nextevent.models.blend.weights import FEATURES, Weights
from nextevent.state import codec
from tests.support.commands import eventually, write_events
from tests.support.compare import plain
from tests.support.events import DAY, add, close, random_events, shop_for
from tests.support.oracle_blend import Scorer
from tests.support.oracle_rules import neighbour_counts, population_counts
from tests.support.server import Client

ITEMS = [f"i{number}" for number in range(14)]


def shopping(seed, count, items=ITEMS, subjects=("ann", "bob", "cy")):
    draw = random.Random(seed)
    return [(draw.choice(subjects), draw.sample(items, draw.randint(1, 7))) for _ in range(count)]


def events_of(orders):
    return [
        e
        for n, (who, items) in enumerate(orders)
        for e in shop_for(items, str(n), who, time=n * DAY)
    ]


def stored_weights(predictor):
    """The steps, and the served weights, the latest ones and the squares."""
    steps, rows = codec.LEARNED.decode(predictor._runtime.store.get(codec.LEARNED_KEY))[
        "collaborative"
    ]
    return steps, *np.hsplit(np.array(list(rows.values())), 3)


@pytest.mark.parametrize("subject", ["ann", "stranger"])
def test_scores_match_plain_numpy(subject):
    orders, basket = shopping(1, 40), ["i3", "i9", "i0", "i5", "i12"]
    predictor = Predictor(model="blend", top=20)
    predictor.process(events_of(orders))
    own = [(items, 43 - day) for day, (who, items) in enumerate(orders) if who == subject]
    scorer = Scorer([b for b, _ in own], [d for _, d in own], [items for _, items in orders])
    served = stored_weights(predictor)[1]
    assert np.all(served[:, 0] != 0)

    lists = predictor.process(shop_for(basket, "new", subject, time=43 * DAY)).recommendations
    for step, record in enumerate(lists, 1):
        chances = scorer.chances(basket[:step], served)
        assert {e.item: e.score for e in record.items} == pytest.approx(chances, abs=2e-5)
        assert [e.item for e in record.items] == sorted(chances, key=chances.get, reverse=True)


def test_a_step_goes_down_the_slope_of_the_log_loss():
    """The slope is found by differences, from the features' definitions."""
    orders = shopping(1, 40)
    predictor = Predictor(model="blend")
    predictor.process(events_of(orders))
    own = [(items, 43 - day) for day, (who, items) in enumerate(orders) if who == "ann"]
    scorer = Scorer([b for b, _ in own], [d for _, d in own], [items for _, items in orders])
    before = stored_weights(predictor)[2]
    predictor.process(shop_for(["i3"], "new", time=43 * DAY))
    moved, slope = stored_weights(predictor)[2] - before, scorer.gradient([], "i3", before)
    is_steep = abs(slope) > 1e-4
    assert is_steep.sum() > 30 and np.all(np.sign(moved[is_steep]) == -np.sign(slope[is_steep]))
    assert abs(moved[~is_steep]).max() < 1e-5


@kernel
def _learn_from(whole_space, whole_weights, came):
    learn_step(reference(whole_space), reference(whole_weights), came, 1.0)


def test_the_weights_settle_where_scipy_finds_the_least_loss():
    draw, steps, candidates = np.random.default_rng(0), 6000, 12
    features = draw.normal(size=(steps, len(FEATURES), candidates))
    planted = draw.normal(scale=0.5, size=len(FEATURES))
    came = (planted @ features + draw.gumbel(size=(steps, candidates))).argmax(axis=1)

    def loss(weights):
        logits = weights @ features
        return (logsumexp(logits, axis=1) - logits[np.arange(steps), came]).mean()

    (scratch := BlendScratch(Vocabulary())).fit(candidates)
    space, weights = scratch.space, Weights(None).arrays
    space.progress["columns"], space.situation[0] = candidates, 1
    for step in range(steps):
        space.features[:, :candidates] = features[step]
        _learn_from(space, weights, came[step])
    best = minimize(loss, np.zeros(len(FEATURES)))
    assert loss(Weights(None).arrays.served[:, 0]) > best.fun + 1
    assert loss(weights.served[:, 0]) < best.fun + 0.01
    assert weights.served[:, 0] == pytest.approx(best.x, abs=0.08)


def test_changing_later_events_changes_no_earlier_list():
    past = [*events_of(shopping(2, 30)), *(add(item, "open") for item in ITEMS[:3])]
    futures = [], [close("open")], [add("i9", "open"), add("new", "open"), close("open")]
    lists = [Predictor(model="blend").process(past + future).recommendations for future in futures]
    assert lists[0] == lists[1] == lists[2][:-2]


@pytest.mark.parametrize("prior", ["collaborative", "none"])
def test_batches_and_restarts_change_nothing(tmp_path, prior):
    events, chosen = (
        random_events(5, 500, ["ann", "bob", "cy"], ITEMS),
        {"model": "blend", "prior": prior},
    )
    whole, lists = Predictor(**chosen), []
    expected = whole.process(events).recommendations
    for start in range(0, len(events), 125):
        with Predictor(state=tmp_path, **chosen) as predictor:
            for event in events[start : start + 125]:
                lists += predictor.process([event]).recommendations
            summary = predictor.summary()
    assert (lists, summary) == (expected, whole.summary())


def test_as_a_shadow_it_scores_as_it_would_serving():
    events = random_events(6, 800, ["ann", "bob", "cy"], ITEMS)
    serving, shadowed, alone = (
        Predictor(model="blend", shadow=["k=1"]),
        Predictor(shadow=["blend"]),
        Predictor(),
    )
    lists = [each.process(events).recommendations for each in (serving, shadowed, alone)]
    assert lists[1] == lists[2]
    found = [
        serving.summary().accuracy["main"],
        serving.summary().accuracy["k=1"],
        shadowed.summary().accuracy["blend"],
    ]
    assert len({(each.avg_correct, each.mrr) for each in found}) == 1


def test_every_explanation_has_real_counts():
    draw, names = random.Random(3), [f"i{number}" for number in range(300)]
    orders = [
        (f"s{draw.randrange(40)}", draw.sample(names[: draw.choice([90, 300])], 25))
        for _ in range(60)
    ]
    for _, items in orders[::4]:  # Pairs that are rare, but always side by side.
        items[:2] = "bread", f"spread {draw.randrange(8)}"
    predictor, kinds = Predictor(model="blend", top=10), set()
    for number, (who, items) in enumerate(orders):
        sides = {"population": [b for _, b in orders[:number]]}
        sides["personal"] = [b for owner, b in orders[:number] if owner == who]
        counts = {name: population_counts(baskets) for name, baskets in sides.items()}
        near = neighbour_counts(sides["population"], (-2, -1, 1, 2))
        for record in predictor.process(shop_for(items, str(number), who)).recommendations:
            for item, rule in ((entry.item, entry.because) for entry in record.items):
                (supports, pairs), baskets = counts[rule.source], len(sides[rule.source])
                pairs = near if rule.within else pairs
                expected = (
                    (pairs[*rule.if_, item], supports[rule.if_[0]])
                    if rule.if_
                    else (supports[item], baskets)
                )
                assert (rule.together, rule.support) == expected and rule.together
                assert (
                    set(rule.if_) <= set(items[: record.step]) and item not in items[: record.step]
                )
                kinds.add((rule.source, bool(rule.if_), rule.within))
    assert len(kinds) == 5


def test_it_learns_an_order_that_adjusted_confidence_cannot_see():
    route, draw = [f"aisle {number}" for number in (7, 2, 9, 4, 1, 8, 3, 6)], random.Random(4)
    orders = [("ann", (route * 2)[(start := draw.randrange(8)) : start + 8]) for _ in range(60)]
    predictor = Predictor(shadow=["blend"])
    predictor.process(events_of(orders))
    accuracy = predictor.summary().accuracy
    assert accuracy["main"].avg_correct < 0.5 < 0.8 < accuracy["blend"].avg_correct


def test_contributions_add_up_to_the_log_odds_and_barred_items_stay_out():
    predictor = Predictor(model="blend", block=["i1"])
    predictor.process(events_of(shopping(7, 30)))
    entries = predictor.recommend("ann", ["i0"], top=20, exclude=["i2"], contributions=True)
    assert {entry.item for entry in entries} == set(ITEMS[3:])
    offsets = [sum(entry.contributions.values()) - np.log(entry.score) for entry in entries]
    assert offsets == pytest.approx([offsets[0]] * len(entries), abs=1e-3)
    assert sum(entry.score for entry in entries) == pytest.approx(1, abs=1e-5)
    assert predictor.recommend("ann", ["i0"])[0].contributions is None


def test_rule_families_are_refused():
    with pytest.raises(InputError, match="--directed has no meaning for --model blend"):
        Predictor(model="blend", directed=True)


def test_a_shadow_is_checked_as_the_serving_model_is(nextevent, tmp_path):
    with pytest.raises(InputError, match="--half-life has no meaning for --shadow 'blend half_"):
        Predictor(shadow=["blend half_life=3"])
    with pytest.warns(SettingsWarning, match="--half-life has no meaning for --shadow 'blend'"):
        Predictor(shadow=["blend"], half_life=3)
    file = write_events(tmp_path / "events.jsonl", shop_for("ab"))
    result = nextevent("replay", file, "--half-life", 3, "--shadow", "blend")
    assert (result.status, result.err.count("--half-life has no meaning")) == (0, 1)


def test_it_reports_no_margin_losses_since_it_has_no_best_rule():
    predictor = Predictor(losses=True, shadow=["blend"])
    predictor.process(events_of(shopping(9, 10)))
    accuracy = predictor.summary().accuracy
    assert accuracy["main"].losses and accuracy["blend"].losses is None
    with pytest.raises(InputError, match="--losses has no meaning for --model blend"):
        Predictor(losses=True, model="blend")


def test_every_worker_answers_alike_for_no_subject(cluster):
    workers = cluster.start_ready("ab", "--model", "blend")
    cluster.send(events := events_of(shopping(10, 120, subjects=list("abcdefghijkl"))))
    cluster.await_idle(len(events))
    one, other = (Client(worker.port).recommend(items=["i1"]) for worker in workers)
    assert one == other and one["items"] and "degraded" not in one


def test_a_worker_serves_it_and_restores_its_weights(cluster):
    chosen, events = (
        {"model": "blend", "prior": "none"},
        events_of(shopping(8, 40, subjects=["ann"])),
    )
    for name, end in (("a", 100), ("b", len(events))):
        (worker,) = cluster.start_ready(name, "--model", "blend", "--prior", "none")
        cluster.send(events[cluster.handled() : end])
        cluster.await_handled(end)
        question = {"subject": "ann", "contributions": True}
        assert eventually(lambda: Client(worker.port).recommend(**question)["items"])[0][
            "contributions"
        ]
        assert worker.stop() == 0
    expected = Predictor(**chosen).process(events).recommendations
    assert plain(cluster.records("recommendations")) == plain(expected)


@pytest.mark.parametrize(
    ("name", "avg_correct", "hit_rate"),
    [
        ("onlineretail", 0.135, 0.36),
        ("journey_types", 0.105, 0.215),
        ("prescriptions", 0.107, 0.375),
    ],
)
def test_its_accuracy_on_real_baskets(nextevent, data, name, avg_correct, hit_rate):
    file = data / f"baskets/{name}.csv.gz"
    main = nextevent.json("replay", file, "--model", "blend", "--top", 10)["accuracy"]["main"]
    assert main["avg_correct"] >= avg_correct and main["hit_rate"] >= hit_rate
