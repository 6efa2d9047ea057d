"""Views and dismissals: what they do to lists, and how they follow a shopper."""

import json
import random
from collections import Counter
from functools import partial

import pytest

from nextevent import Predictor
from tests.support.events import DAY, START, add, close, event, shop_for


def view(item, subject="ann", **fields):
    return event("item-viewed", subject, item=item, **fields)


def dismiss(item, subject="ann", **fields):
    return event("item-dismissed", subject, item=item, **fields)


def items(listed):
    return [each.item for each in listed]


def camping(count=40):
    """Nobody buys the tent that they look at, but most then buy pegs. Others buy bread."""
    for number in range(count):
        yield view("tent", f"c{number}")
        yield close("b", f"c{number}", items=["pegs" if number % 4 else "bread"])
        for other in range(3):
            yield close("b", f"o{number}-{other}", items=["bread", "jam"])


def test_a_guests_view_leads_to_what_others_bought_after_it_and_is_no_purchase(tmp_path):
    with Predictor(state=tmp_path) as shop:
        shop.process(camping())
        assert items(shop.recommend("guest")) == ["bread", "jam", "pegs"]
        assert shop.process([view("tent", "guest")]).recommendations == []
    with Predictor(state=tmp_path) as shop:
        for placement in ("next", "basket", "discover"):
            pegs = next(e for e in shop.recommend("guest", placement=placement) if e.item == "pegs")
            if placement == "next":
                assert items(shop.recommend("guest"))[0] == "pegs"
            assert (pegs.because.kind, pegs.because.text) == (
                "viewed",
                "Because you looked at tent",
            )
            assert (pegs.because.viewed.together, pegs.because.viewed.support) == (30, 40)
        assert "tent" not in items(shop.recommend("someone"))
        assert shop.recommend("guest", placement="due") == []
        assert shop.summary().baskets == 160


def test_the_counts_of_views_are_those_of_the_baskets_that_are_left(tmp_path, nextevent):
    draw, names = random.Random(1), list("abcdefgh")
    kept = {}
    with Predictor(state=tmp_path / "state", cache_mb=16) as shop:
        for number in range(400):
            subject, viewed = f"s{number}", draw.sample(names, 2)
            bought = [viewed[0], f"with {viewed[0]}"] if number % 3 else [f"odd {number}"]
            shop.process(
                [*(view(item, subject) for item in viewed), close("b", subject, items=bought)]
            )
            undoing = draw.choice(
                [None, None, "subject-erased", "basket-retracted", "subjects-merged"]
            )
            if undoing:
                shop.process([event(undoing, subject, into=f"m{number}")])
            if undoing in (None, "subjects-merged"):
                kept[subject] = viewed, bought
    views = Counter(item for viewed, _ in kept.values() for item in viewed)
    pairs = Counter((a, b) for viewed, bought in kept.values() for a in viewed for b in bought)
    assert nextevent("backup", tmp_path / "backup", "--state", tmp_path / "state").status == 0
    assert nextevent("restore", tmp_path / "backup", "--state", tmp_path / "restored").status == 0
    assert (
        nextevent("export", "--state", tmp_path / "state", "--out", tmp_path / "all.jsonl").status
        == 0
    )
    assert nextevent("replay", tmp_path / "all.jsonl", "--state", tmp_path / "loaded").status == 0
    for folder in ("state", "restored", "loaded"):
        with Predictor(state=tmp_path / folder) as shop:
            for name in names:
                shop.process([view(name, f"guest {name}")])
                listed = shop.recommend(f"guest {name}", top=50)
                causes = {each.item: each.because.viewed for each in listed if each.because.viewed}
                assert {name, f"with {name}"} <= causes.keys()
                for item, cause in causes.items():
                    assert (cause.together, cause.support) == (pairs[name, item], views[name])


def test_views_are_bounded_expire_and_follow_a_login_and_an_erasure():
    shop = Predictor(top=50)
    shop.update_catalogue({"item": item} for item in ["new", *(f"i{n}" for n in range(30))])
    shop.process(view(f"i{number}", "device", time=START) for number in range(30))
    latest = [f"i{number}" for number in range(29, 19, -1)]
    recommend = partial(shop.recommend, time=START + DAY)
    assert items(recommend("device")) == latest
    assert recommend("device")[0].because.text == "You looked at this"
    shop.process([event("subjects-merged", "device", into="ann", guest=True)])
    assert (items(recommend("ann")), recommend("device")) == (latest, [])
    shop.process([view("new", time=START + 15 * DAY)])
    assert items(recommend("ann")) == ["new"]
    shop.erase("ann")
    assert recommend("ann") == []


def test_a_visitor_who_only_looks_is_no_subject_yet_and_is_offered_no_unknown_id(tmp_path):
    with Predictor(state=tmp_path) as shop:
        shop.process([view("?", name) for name in ("ann", "bob", "cyd", "dee")])
        assert (shop.summary().subjects, shop.recommend("ann")) == (0, [])
    with Predictor(state=tmp_path) as shop:
        shop.process(
            [
                add("tea"),
                event("subject-erased", "bob"),
                event("subjects-merged", "cyd", into="eve"),
            ]
        )
        assert shop.summary().subjects == 1
        shop.process([event("subjects-merged", "ann", into="dee")])
        assert shop.summary().subjects == 1


def test_a_dismissed_item_stays_out_until_it_is_bought_or_its_time_is_up(tmp_path):
    with Predictor(state=tmp_path) as shop:
        shop.learn("ann", ["tea", "jam", "oil"], time=START)
        shop.process([add("oil", "cart", time=START + DAY)])
        (relisted,) = shop.process([dismiss("tea", time=START + DAY)]).recommendations
        assert items(relisted.items) == ["jam"]
        shop.process(
            [
                dismiss("jam", "phone", until=START + 9 * DAY),
                event("subjects-merged", "phone", into="ann"),
            ]
        )
    with Predictor(state=tmp_path) as shop:
        for placement in ("next", "basket", "due"):
            asked = {"placement": placement, "only": ["tea", "jam"]}
            assert shop.recommend("ann", time=START + 8 * DAY, **asked) == []
            assert items(shop.recommend("ann", time=START + 9 * DAY, **asked)) == ["jam"]
        assert "tea" in items(shop.recommend("bob"))
        shop.learn("ann", ["tea"], time=START - DAY)  # An old order that is loaded late.
        assert "tea" not in items(shop.recommend("ann"))
        shop.process(shop_for(["tea"], "later", time=START + 2 * DAY))
    with Predictor(state=tmp_path) as shop:
        assert "tea" in items(shop.recommend("ann"))


@pytest.mark.parametrize(
    "record",
    [
        {
            "type": "track",
            "event": "Product Viewed",
            "anonymousId": "g",
            "properties": {"product_id": "tent"},
        },
        {
            "client_id": "g",
            "events": [{"name": "view_item", "params": {"items": [{"item_id": "tent"}]}}],
        },
        {"user_pseudo_id": "g", "event_name": "view_item", "items": [{"item_id": "tent"}]},
    ],
)
def test_a_feeds_view_is_a_view(record):
    shop = Predictor()
    shop.update_catalogue([{"item": "tent"}])
    assert shop.process([json.dumps(record)]).rejected == []
    assert items(shop.recommend("g")) == ["tent"]


@pytest.mark.parametrize("cart_rows", ["", "ann,add_to_cart,jam,2021-01-01 10:04\n"])
def test_a_logs_views_and_dismissals_go_between_its_orders(read, cart_rows):
    log = (
        "user_id,event_type,product_id,event_time\n"
        "ann,view,tea,2021-01-02 09:00\n"
        "ann,view,jam,2021-01-01 10:00\n"
        f"{cart_rows}ann,purchase,jam,2021-01-01 10:05\n"
        "ann,view,,2021-01-01 10:06\n"
        "ann,not interested,oil,2021-01-01 11:00\n"
        "ann,search,rye,2021-01-01 11:30\n"
    )
    events = [
        (each.type, each.item) for each in read(log, "log.csv").events if each.type != "item-added"
    ]
    assert events == [
        ("item-viewed", "jam"),
        ("basket-closed", None),
        ("item-dismissed", "oil"),
        ("item-viewed", "tea"),
    ]


def test_a_view_fades_though_the_shopper_never_comes_back():
    with Predictor() as shop:
        shop.process([*camping(), view("tent", "guest", time=START)])
        assert items(shop.recommend("guest", time=START + 60_000))[0] == "pegs"
        assert items(shop.recommend("guest", time=START + 400 * DAY))[0] == "bread"
