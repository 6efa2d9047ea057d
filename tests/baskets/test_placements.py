import random
from datetime import UTC, datetime, timedelta

import pytest

from nextevent import InputError, Predictor
from nextevent.settings.registry import PLACEMENTS
from tests.support.commands import eventually
from tests.support.events import DAY, add, close, event, shop_for
from tests.support.server import Client
from tests.support.shops import NOISE, planted_baskets

START = datetime(2026, 1, 1, tzinfo=UTC)
BASKETS = list(planted_baskets())
ASKED_WITH = {
    "basket": [],
    "due": [],
    "discover": ["pizza"],
    "together": ["chips"],
    "substitutes": ["salsa"],
}


def events_of(baskets, subjects=300):
    return [
        each
        for number, items in enumerate(baskets)
        for each in shop_for(items, str(number), f"s{number % subjects}", time=number * DAY // 50)
    ]


def items_of(listed):
    return [entry.item for entry in listed]


@pytest.fixture(scope="module")
def shop():
    with Predictor() as predictor:
        predictor.process(events_of(BASKETS))
        yield predictor


def test_together_finds_the_planted_complements_and_no_staple_or_fluke(shop):
    def together(item):
        return set(items_of(shop.recommend("new", [item], placement="together")))

    assert together("chips") == {"salsa", "guacamole"}
    assert together("pasta") == {"sauce"}
    assert together("milk") == set()
    assert sum(bool(together(item)) for item in NOISE) <= 4


def test_substitutes_finds_the_planted_ones_and_not_their_complements(shop):
    def substitutes(item):
        return items_of(shop.recommend("new", [item], placement="substitutes"))

    assert (substitutes("salsa"), substitutes("red cola")) == (["guacamole"], ["blue cola"])
    assert substitutes("sauce") == substitutes("milk") == []
    assert not any(map(substitutes, NOISE))
    because = shop.recommend("new", ["salsa"], placement="substitutes")[0].because
    assert (because.if_, because.instead_of) == (("chips",), "salsa")
    assert because.text == "Bought instead of salsa"


def test_a_substitute_of_the_same_category_comes_first():
    predictor = Predictor()
    draw = random.Random(0)
    for number in range(900):
        dip = draw.choice(["salsa", "hummus", "hummus", "hummus", "queso"])
        predictor.learn(number, ["chips", dip] if number % 5 == 0 else [draw.choice(NOISE)])
    for first, second in (("hummus", "queso"), ("queso", "hummus")):
        listings = {"salsa": "dips", first: "dips", second: "other"}
        predictor.update_catalogue({"item": i, "category": c} for i, c in listings.items())
        assert items_of(predictor.recommend("x", ["salsa"], placement="substitutes")) == [
            first,
            second,
        ]


def test_a_staples_substitute_is_the_one_that_is_never_bought_with_it():
    predictor = Predictor()
    draw = random.Random(0)
    for number in range(400):
        milk = draw.choice(["whole milk", "whole milk", "oat milk"])
        predictor.learn(number, [milk, *draw.sample(NOISE[:10], 3)])
    (entry,) = predictor.recommend("x", ["whole milk"], placement="substitutes")
    assert (entry.item, entry.because.if_, entry.because.support) == ("oat milk", (), 400)


def test_what_is_always_bought_alone_does_not_have_everything_as_a_substitute():
    predictor = Predictor()
    for number in range(400):
        predictor.learn(number, [["gift card"], ["milk", "tea"], ["bread", "jam"]][number % 3])
    assert predictor.recommend("x", ["gift card"], placement="substitutes") == []


def test_due_follows_the_clock():
    predictor = Predictor(score_placement=["due"])
    draw = random.Random(0)
    periods = {"bread": 4, "coffee": 12, "soap": 24}
    events = []
    for subject in range(25):
        offset = draw.randrange(24)
        for day in range(0, 150, 2):
            items = [item for item, days in periods.items() if (day + 2 * offset) % days == 0]
            time = (START + timedelta(day - 150)).isoformat()
            events.append(close(str(day), f"s{subject}", items=[*items, "milk"], time=time))
    predictor.process(sorted(events, key=lambda each: each["time"]))

    def shop_on(visits):
        for day in visits:
            items = [item for item, days in periods.items() if day % days == 0]
            predictor.learn("ann", [*items, "milk"], time=START + timedelta(day))

    def chance_of_coffee(day):
        listed = predictor.recommend("ann", ["milk"], placement="due", time=START + timedelta(day))
        assert "milk" not in items_of(listed)
        return next((entry for entry in listed if entry.item == "coffee"), None)

    # Like everybody, she comes every other day. These baskets say nothing of a longer absence.
    shop_on(range(0, 75, 2))
    early = chance_of_coffee(75)
    shop_on(range(76, 84, 2))
    due = chance_of_coffee(84)
    assert due.score > 0.5 and (early is None or early.score < 0.1)
    assert (due.because.interval.days, due.because.interval.days_since) == (12, 12)
    assert due.because.text == "You buy this about every 12 days"
    # Years later it is still the subject's own list, and a stranger has none.
    assert "milk" in items_of(
        predictor.recommend("ann", placement="due", time=START + timedelta(3000))
    )
    assert predictor.recommend("stranger", placement="due") == []


def test_discover_lists_nothing_that_the_subject_has_bought(shop):
    for subject in range(20):
        bought = {item for items in BASKETS[subject::300] for item in items}
        listed = items_of(shop.recommend(f"s{subject}", ["pizza"], placement="discover", top=10))
        assert len(listed) == 10 and bought.isdisjoint(listed)


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_its_counts_are_true_and_it_obeys_the_filters(shop, placement):
    given = ASKED_WITH[placement]
    listed = shop.recommend("s7", given, placement=placement)
    assert listed and listed.id.startswith(f"{placement}-") and listed.model == placement
    assert [e.score for e in listed] == sorted((e.score for e in listed), reverse=True)
    for entry in listed:
        because = entry.because
        baskets = BASKETS[7::300] if because.source == "personal" else BASKETS
        holding = [items for items in baskets if set(because.if_) <= set(items)]
        together = sum(entry.item in items for items in holding)
        assert (because.together, because.support) == (together, len(holding))
        assert 0 < entry.score <= 1 and because.text
    first, last = listed[0].item, listed[-1].item
    assert first not in items_of(shop.recommend("s7", given, placement=placement, exclude=[first]))
    assert items_of(shop.recommend("s7", given, placement=placement, only=[last], top=1)) == [last]


@pytest.mark.parametrize("model", ["support", "blend"])
def test_each_works_with_any_model_before_and_after_learning_and_changes_no_other_list(model):
    asked, left_alone = (Predictor(model=model, prior="none") for _ in range(2))
    for placement, given in ASKED_WITH.items():
        assert asked.recommend("s1", given, placement=placement) == []
    events = events_of(BASKETS[:600], subjects=100)
    assert asked.process(events) == left_alone.process(events)
    for placement, given in ASKED_WITH.items():
        before = asked.summary()
        assert asked.recommend("s1", given, placement=placement) and asked.summary() == before
        # The other has first to count from its histories.
        assert left_alone.recommend("s1", given, placement=placement)


def test_each_is_scored_beside_its_baseline_whatever_the_batches(tmp_path):
    events = events_of(BASKETS[:500], subjects=50)
    whole = Predictor(score_placement=list(PLACEMENTS))
    whole.process(events)
    for start in range(0, len(events), 1100):
        with Predictor(state=tmp_path, score_placement=list(PLACEMENTS)) as predictor:
            predictor.process(events[start : start + 1100])
            found = predictor.summary().placements
    assert found == whole.summary().placements
    bought = [set() for _ in range(50)]
    first_times = 0
    for number, items in enumerate(BASKETS[:500]):
        first_times += len(set(items) - bought[number % 50])
        bought[number % 50].update(items)
    steps = {name: [each.steps for each in both.values()] for name, both in found.items()}
    assert steps["due"] == [sum(map(len, BASKETS[50:500]))] * 2
    assert steps["basket"] == [sum(map(len, BASKETS[:500]))] * 2
    assert steps["discover"] == [first_times] * 2
    assert steps["together"] == [sum(len(items) - 1 for items in BASKETS[:500])] * 2
    assert found["substitutes"]["main"].steps > 300


@pytest.mark.parametrize("placement", ["basket", "due"])
def test_the_accuracy_is_that_of_the_list_that_would_have_been_served(placement):
    predictor = Predictor(score_placement=["basket", "due"], top=3)
    hits = 0
    for number, items in enumerate(BASKETS[:200]):
        subject, time = f"s{number % 10}", (START + timedelta(number)).isoformat()
        listed = predictor.recommend(subject, placement=placement, time=time)
        hits += len(set(items_of(listed)) & set(items))
        predictor.process(shop_for(items, str(number), subject, time=time))
    accuracy = predictor.summary().placements[placement]["main"]
    assert accuracy.hit_rate * accuracy.steps == pytest.approx(hits) and hits > 100


def test_wrong_requests_name_the_cause(shop):
    with pytest.raises(InputError, match=r"no placement 'home'\. Use one of next, due, discover"):
        shop.recommend("s1", placement="home")
    with pytest.raises(InputError, match=r"\$\.time.*Write a time as"):
        shop.recommend("s1", placement="due", time="yesterday")
    with pytest.raises(InputError, match="at most 10 items"):
        shop.recommend("s1", NOISE, placement="substitutes")
    with pytest.raises(InputError, match="no meaning with --profile clinical"):
        Predictor(profile="clinical").recommend("p", placement="due")


@pytest.mark.parametrize("runtime", ["serve", "workers"])
def test_a_server_starts_each_at_its_first_request(request, shop, runtime):
    # Without times they would all have been bought just now, and nothing would be due.
    events = [
        close(str(n), f"s{n % 300}", items=items, time=(START + timedelta(n / 50)).isoformat())
        for n, items in enumerate(BASKETS)
    ]
    events.append(add("chips", "open", "s7"))
    if runtime == "serve":
        clients = [Client(request.getfixturevalue("servers").start().port)]
        assert clients[0].call("POST", "/v1/events", events)[0] == 200
    else:
        cluster = request.getfixturevalue("cluster")
        clients = [Client(worker.port) for worker in cluster.start_ready("ab")]
        cluster.send(events)
        cluster.await_idle(len(events))
    for client in clients:
        for placement, given in ASKED_WITH.items():
            question = {"subject": "s7", "items": given, "placement": placement, "colour": 1}
            answer = eventually(
                lambda c=client, q=question: "degraded" not in (found := c.recommend(**q)) and found
            )
            assert answer["items"] and answer["ignored"] == ["colour"]
        answer = client.recommend(subject="s7", placement="together", open_basket=True, time=0)
        expected = items_of(shop.recommend("s7", ["chips"], placement="together"))
        assert ([e["item"] for e in answer["items"]], answer["ignored"]) == (expected, ["time"])
        status, body = client.call("POST", "/v1/recommend", {"placement": "home"})
        assert status == 400 and "Use one of" in body["error"]["message"]


def test_an_impression_changes_no_history():
    predictor = Predictor()
    predictor.process([event("list-shown", list="due-1")])
    assert predictor.summary().baskets == 0 and predictor.recommend("ann") == []
