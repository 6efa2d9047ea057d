"""Filters, groups and campaigns: every list against brute force, and then what the docs promise."""

import random
from collections import Counter

import pytest

from nextevent import InputError, Predictor
from tests.support import oracle_controls as oracle
from tests.support.events import DAY, START, add, close, event, shop_for

ITEMS = [f"p{number:02}" for number in range(24)]
SHOPPERS = ["ann", "bob", "cyd", "dee"]
NOW = START + 60 * DAY
GUARDS = {"block": ["p00"], "sensitive": ["p01"]}
TESTS = [
    {"vegan": True},
    {"price": {"max": 6}},
    {"price": {"min": 3, "max": 8}},
    {"brand": ["acme", "own"]},
    {"allergens": {"not": ["nuts"]}},
    {"category": {"not": "c1"}},
]


class Habits:
    def score(self, cart, history, population):
        return Counter(item for basket in history for item in basket)


def random_listings(draw):
    listings = {}
    for item in ITEMS:
        attributes = {
            "vegan": draw.random() < 0.7,
            "brand": draw.choice(["acme", "own", "posh"]),
            "allergens": draw.sample(["nuts", "milk", "soy"], draw.randrange(3)),
        }
        given = {"category": f"c{draw.randrange(4)}", "group": f"g{draw.randrange(4)}"}
        listings[item] = {
            name: value
            for name, value in given.items()
            if draw.random() < (0.5 if name == "group" else 0.9)
        } | {
            "item": item,
            "price": draw.randrange(1, 10),
            "available": draw.random() < 0.9,
            "attributes": {
                name: value for name, value in attributes.items() if draw.random() < 0.9
            },
        }
    return listings


def random_campaign(draw):
    optional = {
        "with": [draw.choice([*ITEMS[:8], "c0", "c1"])],
        "placements": draw.sample(
            ["next", "basket", "due", "discover", "together", "substitutes"], 4
        ),
        "stores": ["harbour"],
        "from": NOW + draw.choice([-5, -5, 0, 5]) * DAY,
        "until": NOW + draw.choice([6, 9]) * DAY,
    }
    return (
        draw.choice(
            [{"items": draw.sample(ITEMS, draw.randint(1, 4))}, {"where": draw.choice(TESTS)}]
        )
        | draw.choice(
            [{"pin": draw.randint(1, 6)}] * 2
            + [{"boost": draw.choice([0.3, 1.7, 11])}] * 2
            + [{"hide": True}]
        )
        | {name: value for name, value in optional.items() if draw.random() < 0.25}
    )


@pytest.mark.parametrize(
    ("model", "placements"),
    [
        ("sequential", ["next", "basket", "due", "discover", "together", "substitutes"]),
        ("adjusted-confidence", ["next"]),
        ("blend", ["next"]),
        (Habits, ["next"]),
    ],
)
def test_every_list_is_the_brute_force_filter_and_rerank_of_the_plain_one(model, placements):
    draw = random.Random(1)
    plain, shop = Predictor(model=model, **GUARDS), Predictor(model=model, **GUARDS)
    histories = {name: [] for name in SHOPPERS}
    for day in range(25):
        for name, history in histories.items():
            theme = draw.randrange(5)  # The last four items never sell.
            items = draw.sample(ITEMS[4 * theme : 4 * theme + 4], draw.randint(2, 3))
            if theme != SHOPPERS.index(name):
                history.append(items)
                for each in (plain, shop):
                    each.learn(name, items, time=START + 2 * day * DAY)
    sales = Counter(item for history in histories.values() for items in history for item in items)

    seen = Counter()
    for _ in range(12):
        listings = random_listings(draw)
        for predictor in (plain, shop):
            for item, listing in listings.items():
                predictor.delete_listing(item)
                blank = {"category": listing.get("category", "none " + item)}
                listing |= blank
                predictor.update_catalogue(
                    [listing | ({"group": ""} if predictor is plain else {})]
                )
            predictor.update_catalogue([{"item": "p05", "store": "harbour", "available": False}])
        campaigns = {f"k{number}": random_campaign(draw) for number in range(6)}
        for name, campaign in campaigns.items():
            shop.set_campaign(name, campaign)
        dismissed = draw.sample(ITEMS, 2)
        shop.process(
            [
                event("item-dismissed", "ann", item=i, until=NOW + DAY * (i in dismissed))
                for i in ITEMS
            ]
        )

        for placement in placements * (30 // len(placements)):
            subject, store = draw.choice(SHOPPERS), draw.choice([None, "harbour"])
            is_about_items = placement in ("together", "substitutes")
            cart = draw.sample(ITEMS[:20], 1 if is_about_items else draw.randrange(3))
            if placement == "substitutes" and "group" in listings[cart[0]]:
                continue  # Its group leads, which has a test of its own.
            where, cap, top = (
                draw.choice([{}, {}, *TESTS]),
                draw.choice([None, 1, 2]),
                draw.randint(1, 6),
            )
            asked = {"placement": placement, "time": NOW, "store": store}
            listed = shop.recommend(subject, cart, top=top, where=where, per_category=cap, **asked)

            on = {
                n: c
                for n, c in campaigns.items()
                if oracle.holds(c, listings, placement, store, NOW, cart)
            }
            hides = [each for each in on.values() if "hide" in each]
            on_offer = {
                item
                for item, listing in listings.items()
                if listing["available"]
                and oracle.passes(listing, where)
                and not any(
                    item in oracle.products_of(c, listings) for c in hides if "with" not in c
                )
            } - {"p00", "p01", "p05" if store else ""}
            unwanted = set(dismissed if subject == "ann" else [])
            allowed = on_offer - {
                *cart,
                *unwanted,
                *(i for c in hides for i in oracle.products_of(c, listings)),
            }
            # The blend shares its chances among the items that it may list, so it is told which.
            is_blend = placement == "discover" or model == "blend"
            narrowed = {"only": on_offer, "exclude": unwanted} if is_blend else {}
            ranked = [
                (
                    each.item,
                    placement == "substitutes"
                    and listings[each.item]["category"] == listings[cart[0]]["category"],
                    each.score,
                )
                for each in plain.recommend(subject, cart, top=30, **narrowed, **asked)
                if each.score
            ]
            bought = [item for items in histories[subject] for item in items]
            allowed -= set(bought if placement == "discover" else ())
            own = [] if placement == "discover" else list(dict.fromkeys(reversed(bought)))
            expected = oracle.arranged(
                ranked, allowed, listings, on, sales, top=top, per_category=cap, cart=cart, own=own
            )

            assert {each.item for each in listed} <= allowed
            if not (where and len(expected) < top):  # There, products that never sold fill it up.
                assert [each.item for each in listed] == [item for item, _, _ in expected]
                assert [each.campaign for each in listed] == [name for _, _, name in expected]
                assert [each.score for each in listed] == pytest.approx(
                    [s for _, s, _ in expected], rel=1e-4
                )
                seen.update(
                    next(iter(on[e.campaign].keys() & {"pin", "boost"}))
                    for e in listed
                    if e.campaign
                )
            for each in listed:
                if each.because.source == "population" and not each.because.if_:
                    assert each.because.together == sales[each.item]
    assert seen["pin"] > 20 and seen["boost"] > 20


@pytest.fixture
def shop():
    """Penne goes with sauce, then cheese, then wine. Own pesto has never sold."""
    predictor = Predictor(top=3)
    for number, basket in enumerate([["sauce"]] * 6 + [["cheese"]] * 4 + [["wine"]] * 2):
        predictor.learn(f"s{number}", ["penne", *basket])
    predictor.update_catalogue(
        [
            {"item": "penne", "category": "pasta", "price": 1},
            {
                "item": "sauce",
                "name": "Basil pesto",
                "category": "jars",
                "price": 3,
                "attributes": {"Allergens": "Nuts, milk"},
            },
            {
                "item": "cheese",
                "category": "dairy",
                "price": 4,
                "attributes": {"Allergens": ["milk"]},
            },
            {"item": "wine", "category": "drinks", "price": 9},
            {
                "item": "own",
                "name": "Own basil pesto",
                "category": "jars",
                "price": 2,
                "attributes": {"Allergens": []},
            },
        ]
    )
    return predictor


def items(listed):
    return [each.item for each in listed]


def test_unknown_allergens_are_not_no_nuts_and_nor_are_nuts_in_a_sentence_of_them(shop):
    listed = shop.recommend(None, ["penne"], where={"allergens": {"not": ["nuts"]}})
    assert items(listed) == ["cheese", "own"]
    misspelt = shop.recommend(None, ["penne"], where={"allergens": {"not": ["nut"]}})
    assert misspelt.ignored == ["where.allergens: nut"]


def test_a_price_is_the_stores_own(shop):
    shop.update_catalogue([{"item": "wine", "store": "harbour", "price": 3.5}])
    cheap = {"price": {"min": 3, "max": 3.5}}
    assert items(shop.recommend(None, ["penne"], where=cheap)) == ["sauce"]
    assert items(shop.recommend(None, ["penne"], where=cheap, store="harbour")) == ["sauce", "wine"]
    shop.update_catalogue([{"item": "wine", "store": "harbour", "price": 8}])
    assert items(shop.recommend(None, ["penne"], where=cheap, store="harbour")) == ["sauce"]


def test_a_product_that_has_never_sold_is_listed_by_its_name_and_category(shop):
    assert items(shop.recommend(None, ["penne"], only=["own"])) == ["own"]
    shop.update_catalogue(
        [{"item": "a-soap", "category": "home"}, {"item": "b-jam", "category": "jars"}]
    )
    listed = shop.recommend(None, ["sauce"], only=["a-soap", "b-jam", "own"])
    assert items(listed) == ["own", "b-jam", "a-soap"]
    assert listed[0].because.text == "Similar to Basil pesto"


@pytest.mark.parametrize("model", ["sequential", "adjusted-confidence", "blend"])
def test_a_filter_that_keeps_one_product_in_a_hundred_fills_its_list(model):
    predictor, draw = Predictor(model=model, top=10), random.Random(2)
    names = [f"i{number}" for number in range(3000)]
    predictor.update_catalogue(
        {"item": name, "category": f"c{min(n // 200, 9)}", "attributes": {"rare": n % 100 == 99}}
        for n, name in enumerate(names)
    )
    for number in range(400):
        predictor.learn(f"s{number}", draw.sample(names[:150], 5) + draw.sample(names[:1500], 2))
    for placement in ("next", "basket", "discover"):
        listed = predictor.recommend("s1", ["i1"], where={"rare": True}, placement=placement)
        assert len(listed) == 10
        assert all(item.endswith("99") for item in items(listed))
        spread = predictor.recommend("s1", ["i1"], per_category=1, top=8, placement=placement)
        assert len({min(int(item[1:]) // 200, 9) for item in items(spread)}) == 8


def test_sizes_are_one_entry_which_is_the_shoppers_own_and_they_lead_the_substitutes():
    predictor = Predictor()
    for number in range(9):
        predictor.learn(f"s{number}", ["cereal", "milk-2l" if number % 3 else "milk-3l", "jam"])
    predictor.learn("ann", ["milk-1l"])
    predictor.update_catalogue({"item": f"milk-{n}l", "group": "Milk"} for n in range(1, 5))
    assert items(predictor.recommend(None, ["cereal"])) == ["jam", "milk-2l"]
    assert sorted(items(predictor.recommend("ann", ["cereal"]))) == ["jam", "milk-1l"]
    assert items(predictor.recommend("ann", ["cereal", "milk-3l"])) == ["jam"]
    instead = predictor.recommend("ann", ["milk-3l"], placement="substitutes")
    assert items(instead)[:3] == ["milk-1l", "milk-2l", "milk-4l"]
    assert (instead[0].because.instead_of, instead[0].because.text) == (
        "milk-3l",
        "Another size or kind of milk-3l",
    )


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"alergens": "nuts"}, "'alergens', which no listing has. Did you mean Allergens?"),
        ({"price": {"most": 5}}, "unknown field `most`"),
        ({"price": {}}, "needs `min`, `max` or `not`"),
        ({"price": {"min": 5, "max": 1}}, "`min` is above `max`"),
        ({"price": "5"}, "for text, but the catalogue has a number there"),
        ({"allergens": {"not": True}}, "for true or false, but the catalogue has text there"),
        ({"allergens": []}, "length >= 1"),
        ({"allergens": None}, "got `null`"),
        ({f"a{number}": 1 for number in range(51)}, "length <= 50"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused_in_a_request_and_in_a_campaign(
    shop, where, message
):
    with pytest.raises(InputError, match=message):
        shop.recommend(where=where)
    with pytest.raises(InputError, match=message):
        shop.set_campaign("c", {"where": where, "hide": True})
    assert shop.campaigns() == {}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"pin": 1}, "either `items` or a `where`"),
        ({"items": ["own"], "where": {"price": 1}, "pin": 1}, "either `items` or a `where`"),
        ({"items": ["own"]}, "one of `pin`, `boost` and `hide`"),
        ({"items": ["own"], "pin": 1, "hide": True}, "one of `pin`, `boost` and `hide`"),
        ({"items": ["own"], "pin": 0}, ">= 1"),
        ({"items": ["own"], "boost": -2}, "boost"),
        ({"items": [" "], "pin": 1}, "blank id"),
        ({"items": ["own"], "pin": 1, "untill": 1}, "unknown field `untill`"),
        ({"items": ["own"], "pin": 1, "placements": ["cart"]}, "no placement 'cart'"),
        (
            {"items": ["own"], "pin": 1, "from": "2026-03-09", "until": "2026-03-02"},
            "`until` must be after `from`",
        ),
    ],
)
def test_a_malformed_campaign_changes_nothing(shop, fields, message):
    shop.set_campaign("c", {"items": ["wine"], "pin": 1})
    with pytest.raises(InputError, match=message):
        shop.set_campaign("c", fields)
    assert items(shop.recommend(None, ["penne"])) == ["wine", "sauce", "cheese"]


def test_a_catalogue_file_tells_a_misspelt_product_from_a_new_one(tmp_path):
    (tmp_path / "catalogue.csv").write_text("item,category\nown-pesto,jars\npenne,pasta\n")
    predictor = Predictor(catalogue=tmp_path / "catalogue.csv")
    with pytest.raises(
        InputError, match=r"'own-pest', which is not in the catalogue. Did you mean own-pesto"
    ):
        predictor.set_campaign("c", {"items": ["own-pest"], "pin": 1})
    predictor.set_campaign("c", {"items": ["own-pesto"], "pin": 1, "with": ["category:Pasta"]})
    assert items(predictor.recommend(None, ["penne"])) == ["own-pesto"]


def test_naming_a_sensitive_item_lists_it_but_no_campaign_raises_it():
    predictor = Predictor(sensitive=["test"])
    predictor.learn("ann", ["tea", "test"])
    predictor.set_campaign("c", {"items": ["test"], "pin": 1})
    assert [(e.item, e.campaign) for e in predictor.recommend(only=["tea", "test"])] == [
        ("tea", None),
        ("test", None),
    ]


def test_the_holdout_beats_a_pin():
    predictor = Predictor(holdout=0.5)
    predictor.set_campaign("c", {"items": ["own"], "pin": 1})
    lists = [predictor.recommend(f"s{number}") for number in range(20)]
    assert {(each.arm, *items(each)) for each in lists} == {("holdout",), ("main", "own")}


def test_a_campaign_has_its_impressions_adds_revenue_and_cost(shop):
    shop.set_campaign(
        "pesto", {"items": ["own"], "pin": 1, "with": ["penne"], "placements": ["next"]}
    )
    (streamed,) = shop.process([add("penne", subject="ann")]).recommendations
    asked = shop.recommend("bob", ["penne"])
    assert items(streamed.items) == items(asked) == ["own", "sauce", "cheese"]
    assert (asked[0].campaign, asked[0].because.text, asked[0].because.together) == (
        "pesto",
        "You might like this",
        0,
    )
    shop.process(
        [
            event("list-shown", "ann", list=streamed.id),
            event("list-shown", "cyd", list=asked.id, items=["sauce"]),  # The pin was not seen.
            event("list-shown", "bob", list=asked.id),
            add("own", subject="ann", list=streamed.id, quantity=3),
            add("penne", subject="bob"),
            add("sauce", subject="bob", list=asked.id),
            event("item-removed", "bob", "b", item="sauce"),
            event("basket-abandoned", "bob", "b"),
            close(subject="ann"),
        ]
    )
    # Ann's first step is a hit either way, and her second only by the pin.
    results = shop.campaign("pesto").results
    assert (results.impressions, results.adds, results.revenue) == (2, 1, 6)
    assert (results.steps, results.hit_rate, results.hit_rate_without) == (2, 1, 0.5)
    # The pin has pushed wine out of the three places, twice.
    shop.process(
        [*shop_for(["penne", "wine"], subject="dee"), *shop_for(["penne", "wine"], subject="eve")]
    )
    shop.retract("ann", "b")
    results = shop.campaign("pesto").results
    assert (results.revenue, results.steps, results.hit_rate_cost) == (0, 6, pytest.approx(1 / 6))
    shop.delete_campaign("pesto")
    assert (shop.campaign("pesto"), shop.summary().campaigns["pesto"]) == (None, results)


@pytest.mark.parametrize("model", ["sequential", "adjusted-confidence", "blend"])
def test_streamed_lists_are_those_that_are_asked_for_whatever_the_batches(model, tmp_path):
    draw = random.Random(3)
    listings = random_listings(draw)
    events = []
    for number in range(60):
        subject, time = draw.choice(SHOPPERS), NOW + (number // 4 - 6) * DAY
        if number % 10 == 0:
            events.append(event("campaign-set", f"k{number % 40}", campaign=random_campaign(draw)))
        for step, item in enumerate(draw.sample(ITEMS, 5)):
            kind = draw.choice(["item-added"] * 4 + ["item-viewed", "item-dismissed"])
            fields = {"until": time + DAY} if kind == "item-dismissed" else {}
            events.append(event(kind, subject, item=item, time=time + step * DAY // 3, **fields))
        events.append(event("basket-closed", subject, time=time + 2 * DAY))

    def start(**settings):
        predictor = Predictor(
            model=model, top=4, score_placement=["basket", "together"], **settings
        )
        predictor.update_catalogue(listings.values())
        return predictor

    whole = start()
    at_once = whole.process(events)
    one_by_one = []
    single = start(state=tmp_path)
    for number, each in enumerate(events):
        if number % 97 == 0:
            single.close()
            single = start(state=tmp_path)
        for streamed in single.process([each]).recommendations:
            one_by_one.append(streamed)
            if (
                model != "blend"
            ):  # A request's time is also its model's, which is the cart's in a stream.
                asked = single.recommend(each["subject"], open_basket=True, time=each["time"])
                assert streamed.items == asked
                assert streamed.id.partition(".")[2] == asked.id.partition(".")[2]
    assert at_once.rejected == []
    assert at_once.recommendations == one_by_one
    assert whole.summary().campaigns == single.summary().campaigns
    assert whole.summary().placements == single.summary().placements
    assert any(each.campaign for listed in one_by_one for each in listed.items)


def test_basket_and_due_have_the_usual_quantity_and_lists_use_the_usual_store():
    predictor = Predictor()
    for day, (milk, store) in enumerate([(2, "harbour"), (6, "harbour"), (2, "market")]):
        sale = {"items": ["milk", "plums", "jam"], "quantities": [milk, 0.5, 1], "store": store}
        predictor.process([close(f"b{day}", time=START + 7 * day * DAY, **sale)])
    predictor.learn("bob", ["tea"])
    usual = {"milk": 2, "plums": 0.5, "jam": 1}
    for placement, new in (("due", {}), ("basket", {"tea": None})):
        listed = predictor.recommend("ann", placement=placement, time=START + 21 * DAY)
        assert {each.item: each.quantity for each in listed} == usual | new
    predictor.update_catalogue(
        [
            {"item": "jam", "store": "harbour", "available": False},
            {"item": "milk", "store": "market", "available": False},
        ]
    )
    due = {"placement": "due", "time": START + 21 * DAY}
    assert set(predictor.lists(**due).query("subject == 'ann'")["item"]) == {"milk", "plums"}
    assert set(predictor.lists(store="market", **due).query("subject == 'ann'")["item"]) == {
        "jam",
        "plums",
    }


def test_campaigns_keep_their_products_as_others_come_and_go_and_the_catalogue_changes():
    predictor, draw = Predictor(top=200), random.Random(4)
    names = [f"i{number}" for number in range(150)]
    predictor.learn("ann", names)
    shelves = dict(zip(names, range(150), strict=True))
    predictor.update_catalogue({"item": n, "attributes": {"shelf": s}} for n, s in shelves.items())
    hidden = set()
    for turn in range(400):
        shelf, item = draw.randrange(150), draw.choice(names)
        if turn % 5 == 0:
            shelves[item] = shelf
            predictor.update_catalogue([{"item": item, "attributes": {"shelf": shelf}}])
        elif shelf in hidden and turn % 2:
            hidden.remove(shelf)
            predictor.delete_campaign(f"k{shelf}")
        else:
            hidden.add(shelf)
            predictor.set_campaign(f"k{shelf}", {"where": {"shelf": shelf}, "hide": True})
        assert set(items(predictor.recommend("ann"))) == {
            n for n in names if shelves[n] not in hidden
        }
    assert len(hidden) > 64


def test_a_files_further_columns_are_attributes_and_a_group_of_departments_is_no_sizes(
    tmp_path, caplog
):
    rows = [
        f"i{n},{'yes' if n < 3 else 'no'},{['nuts|milk', 'none', ''][n % 3]},dairy"
        for n in range(150)
    ]
    (tmp_path / "catalogue.csv").write_text("\n".join(["SKU,Vegan,Allergens,Group", *rows]))
    predictor = Predictor(catalogue=tmp_path / "catalogue.csv")
    assert "'Group' is not read" in caplog.text
    assert items(predictor.recommend(where={"vegan": True})) == ["i0", "i1", "i2"]
    assert items(predictor.recommend(where={"vegan": True, "allergens": {"not": "nuts"}})) == ["i1"]


def test_a_streamed_list_is_full_though_the_cart_hides_all_the_best_sellers():
    shop = Predictor()
    wines, teas = [f"wine-{n}" for n in range(150)], [f"tea-{n}" for n in range(5)]
    for number, item in enumerate(wines * 3 + teas):
        shop.learn(f"u{number}", [item])
    shop.set_campaign("dry", {"items": wines, "hide": True, "with": ["antibiotics"]})
    (listed,) = shop.process([add("antibiotics")]).recommendations
    assert sorted(entry.item for entry in listed.items) == teas


def test_a_list_of_attributes_with_half_an_emoji_is_left_out_and_the_catalogue_loads(tmp_path):
    (tmp_path / "catalogue.csv").write_text("item,tags\na,['\\ud83d']\nb,['new']\n")
    with Predictor(catalogue=tmp_path / "catalogue.csv") as predictor:
        assert predictor.listing("a").attributes is None
        assert predictor.listing("b").attributes == {"tags": ("new",)}


def test_a_stock_of_zero_in_wide_digits_is_sold_out(tmp_path):
    (tmp_path / "catalogue.csv").write_text("item,stock\na,\uff10\nb,\uff13\n", encoding="utf-8")
    with Predictor(catalogue=tmp_path / "catalogue.csv") as predictor:
        assert [predictor.listing(item).available for item in "ab"] == [False, True]


@pytest.mark.parametrize("has_namesake", [False, True])
def test_a_campaign_that_is_sent_again_does_not_come_back(has_namesake):
    shop = Predictor()
    if has_namesake:
        shop.learn("week", ["tea"])
    setting = event("campaign-set", "week", id="e1", campaign={"items": ["tea"], "pin": 1})
    shop.process([setting, event("campaign-deleted", "week", id="e2"), setting])
    assert (shop.campaigns(), shop.summary().subjects) == ({}, has_namesake)
    assert shop.summary().ignored == {"repeated-id": 1}
