import random

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from nextevent import InputError, Predictor
from nextevent.baskets.models.blend import softmax
from nextevent.baskets.models.blend.context import CONTEXTS, BlendScratch
from nextevent.baskets.models.blend.declare import FEATURES
from nextevent.core.subjects.placing import home_partition
from nextevent.errors import SettingsWarning
from nextevent.kernels.jit import kernel
from nextevent.kernels.references import reference
from nextevent.kernels.vocabulary import Vocabulary
from nextevent.state import codec
from tests.support.commands import eventually, write_events
from tests.support.compare import plain
from tests.support.events import DAY, HOUR, START, add, close, random_events, shop_for
from tests.support.oracle_blend import Scorer, log_softmax, slope_of_loss
from tests.support.oracle_sums import is_burst, item_sums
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


def stored_weights(predictor, which):
    """For each stage, by feature: the served weights (0) or the latest (1)."""
    stored = codec.LEARNED.decode(predictor._runtime.store.get(codec.LEARNED_KEY))
    stages = stored["collaborative"][1], stored["collaborative reranking"][1]
    return [
        {
            n: np.frombuffer(row, "<f4").reshape(3, -1)[which].astype(float)
            for n, row in stage.items()
        }
        for stage in stages
    ]


def trained(subject, listings=()):
    """A blend that has learned some orders, brute force for one subject, and a later time."""
    orders = shopping(1, 60)
    hours = np.cumsum(random.Random(0).choices(range(1, 7), k=len(orders))).tolist()
    predictor = Predictor(model="blend", top=20)
    predictor.update_catalogue(listings)
    for number, ((who, items), hour) in enumerate(zip(orders, hours, strict=True)):
        predictor.process(shop_for(items, str(number), who, time=hour * HOUR))
    now = hours[-1] + 30
    owners = [who for who, _ in orders]
    # A basket is in the trends once three subjects have shopped.
    first_trending = max(map(owners.index, set(owners)))
    numbers = [[n for n, who in enumerate(owners) if who == each] for each in set(owners)]
    sums = item_sums(
        [[orders[n][1] for n in own] for own in numbers],
        [
            [
                hours[n] if n >= first_trending and not is_burst(hours, owners, n) else None
                for n in own
            ]
            for own in numbers
        ],
    )
    own = [n for n, who in enumerate(owners) if who == subject]
    days = [(now - hours[n]) / 24 for n in own]
    everyone = [items for _, items in orders]
    return predictor, Scorer([everyone[n] for n in own], days, everyone, sums, listings), now * HOUR


def described(number):
    """Some items lack a name, some a category and some a price."""
    draw = random.Random(number)
    name = " ".join(draw.sample(["red", "blue", "tea", "cup", "pot", "big", "tin"], 1 + number % 3))
    fields = {"name": name, "category": f"c{number % 3}", "price": draw.uniform(1, 30)}
    kept = {k: v for place, (k, v) in enumerate(fields.items()) if number % 7 != 2 * place + 1}
    return {"item": ITEMS[number]} | kept


@pytest.mark.parametrize("listings", [(), list(map(described, range(len(ITEMS))))], ids=bool)
@pytest.mark.parametrize("subject", ["ann", "stranger"])
def test_scores_match_plain_numpy(subject, listings):
    predictor, scorer, now = trained(subject, listings)
    basket = ["i3", "i9", "i0", "i5", "i12"]
    first_weights, second_weights = stored_weights(predictor, 0)
    in_use = scorer.scores(basket, "i1").keys() | scorer.fine_scores(basket, "i1").keys()
    assert all(row[0] for name, row in first_weights.items() if listings or name in in_use)
    learned = {name for name, row in second_weights.items() if row[0]}
    assert learned == (second_weights.keys() if listings else in_use | {"first stage"})

    lists = predictor.process(shop_for(basket, "new", subject, time=now)).recommendations
    for step, record in enumerate(lists, 1):
        items, _, second = scorer.stages(basket[:step], first_weights)
        chances = dict(zip(items, np.exp(log_softmax(second(second_weights))), strict=True))
        assert {e.item: e.score for e in record.items} == pytest.approx(chances, abs=2e-5)
        assert [e.item for e in record.items] == sorted(chances, key=chances.get, reverse=True)


@pytest.mark.parametrize(
    ("stage", "names"),
    [(0, ["recent frequency", "taste", "day trend", "lapse"]), (1, ["due", "popularity"])],
)
def test_a_step_goes_down_the_slope_of_the_log_loss(stage, names):
    """The slope is found by differences, from the features' definitions."""
    predictor, scorer, now = trained("ann")
    items, *logits = scorer.stages([], stored_weights(predictor, 0)[0])
    before = stored_weights(predictor, 1)[stage]
    predictor.process(shop_for(["i3"], "new", time=now))
    after = stored_weights(predictor, 1)[stage]
    for name in names:
        moved = after[name] - before[name]
        slope = slope_of_loss(logits[stage], before, items.index("i3"), name)
        is_steep = abs(slope) > 1e-4
        assert is_steep.sum() > 3 and all(np.sign(moved[is_steep]) == -np.sign(slope[is_steep]))
        assert abs(moved[~is_steep]).max() < 1e-5


@kernel
def _learn_from(whole_space, whole_weights, came):
    softmax.learn_step(reference(whole_space), reference(whole_weights), came, 1.0)


def test_the_weights_settle_where_scipy_finds_the_least_loss():
    draw, steps, candidates = np.random.default_rng(0), 6000, 12
    features = draw.normal(size=(steps, len(FEATURES), candidates))
    planted = draw.normal(scale=0.5, size=len(FEATURES))
    came = (planted @ features + draw.gumbel(size=(steps, candidates))).argmax(axis=1)

    def loss(weights):
        logits = weights @ features
        return (logsumexp(logits, axis=1) - logits[np.arange(steps), came]).mean()

    (scratch := BlendScratch(Vocabulary())).fit(candidates)
    space, weights = scratch.space, softmax.first_weights().arrays
    space.progress["columns"] = space.progress["own_columns"] = candidates
    space.situation[0] = 1
    for step in range(steps):
        space.features[:, :candidates] = features[step]
        _learn_from(space, weights, came[step])
    best = minimize(loss, np.zeros(len(FEATURES)))
    assert loss(softmax.first_weights().arrays.served[::CONTEXTS]) > best.fun + 1
    assert loss(weights.served[::CONTEXTS]) < best.fun + 0.01
    assert weights.served[::CONTEXTS] == pytest.approx(best.x, abs=0.08)


def test_changing_later_events_changes_no_earlier_list():
    past = [*events_of(shopping(2, 30)), *(add(item, "open") for item in ITEMS[:3])]
    futures = [], [close("open")], [add("i9", "open"), add("new", "open"), close("open")]
    lists = [Predictor(model="blend").process(past + future).recommendations for future in futures]
    assert lists[0] == lists[1] == lists[2][:-2]


@pytest.mark.parametrize("prior", ["collaborative", "none"])
def test_batches_and_restarts_change_nothing(tmp_path, prior):
    # An event with no time would get that of its arrival, which differs between the two runs.
    events = [{"time": START} | each for each in random_events(5, 500, ["ann", "bob", "cy"], ITEMS)]
    chosen = {"model": "blend", "prior": prior}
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


def test_it_learns_an_order_that_adjusted_confidence_cannot_see():
    route, draw = [f"aisle {number}" for number in (7, 2, 9, 4, 1, 8, 3, 6)], random.Random(4)
    orders = [("ann", (route * 2)[(start := draw.randrange(8)) : start + 8]) for _ in range(60)]
    predictor = Predictor(model="adjusted-confidence", shadow=["blend"])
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


def test_a_long_list_goes_past_the_shortlist_in_order():
    items = [f"i{number}" for number in range(120)]
    predictor = Predictor(model="blend")
    predictor.process(events_of(shopping(7, 150, items)))
    short = predictor.recommend("ann", ["i0"])
    scores = [entry.score for entry in predictor.recommend("ann", ["i0"], top=80)]
    assert len(scores) == 80 and scores == sorted(scores, reverse=True) and sum(scores) <= 1
    assert predictor.recommend("ann", ["i0"]) == short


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


@pytest.mark.thorough
def test_a_worker_that_has_seen_no_basket_gets_the_others_weights(cluster):
    route = [f"aisle {number}" for number in range(8)]
    workers = cluster.start_ready("ab", "--model", "blend", "--prior", "none")
    busy, idle = (
        next(f"s{n}" for n in range(99) if home_partition(f"s{n}", 4) in worker.partitions())
        for worker in workers
    )
    history = [close(str(n), who, items=route) for who in (busy, idle) for n in range(3)]
    cluster.send(history)
    cluster.await_handled(len(history))

    def best_for_idle():
        return Client(workers[1].port).recommend(subject=idle, items=route[:1])["items"][0]

    assert best_for_idle()["score"] < 0.5
    cluster.send(e for n in range(60) for e in shop_for(route, f"b{n}", busy))
    eventually(lambda: best_for_idle()["score"] > 0.8)
    assert best_for_idle()["item"] == "aisle 1"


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
        pytest.param("onlineretail", 0.148, 0.369, marks=pytest.mark.thorough),
        pytest.param("journey_types", 0.143, 0.228, marks=pytest.mark.thorough),
        ("prescriptions", 0.111, 0.395),
    ],
)
def test_its_accuracy_on_real_baskets(nextevent, data, name, avg_correct, hit_rate):
    file = data / f"baskets/{name}.csv.gz"
    main = nextevent.json("replay", file, "--model", "blend", "--top", 10)["accuracy"]["main"]
    assert main["avg_correct"] >= avg_correct and main["hit_rate"] >= hit_rate
