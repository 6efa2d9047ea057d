"""A shop's controls by brute force, on plain dictionaries, from the words of docs/controls.md."""

from collections import Counter


def passes(listing, where):
    known = listing.get("attributes", {}) | {n: listing.get(n) for n in ("price", "category")}
    return all(_passes(known.get(name), test) for name, test in where.items())


def _passes(value, test):
    if value is None:
        return False
    if not isinstance(test, dict):
        return bool(_set_of(value) & _set_of(test))
    is_within = (
        test.get("min", value) <= value <= test.get("max", value) if test.keys() - {"not"} else True
    )
    return is_within and not _set_of(value) & _set_of(test.get("not", []))


def _set_of(value):
    return set(value) if isinstance(value, list) else {value}


def holds(campaign, listings, placement, store, time, cart):
    in_cart = {*cart, *(listings[item].get("category") for item in cart)}
    return (
        placement in campaign.get("placements", [placement])
        and store in campaign.get("stores", [store])
        and campaign.get("from", time) <= time < campaign.get("until", time + 1)
        and ("with" not in campaign or bool(in_cart & set(campaign["with"])))
    )


def products_of(campaign, listings):
    return campaign.get("items") or sorted(
        n for n in listings if passes(listings[n], campaign["where"])
    )


def arranged(ranked, allowed, listings, campaigns, sales, *, top, per_category, cart, own):
    """Each entry's item, score and campaign.

    `ranked` has each of the model's items with its tier and score, best first. `campaigns` are
    those that hold, by id, and `own` the shopper's items, the latest bought first.
    """

    def group(item):
        return listings[item].get("group")

    products = {name: products_of(each, listings) for name, each in sorted(campaigns.items())}
    standing = {item: [tier, score] for item, tier, score in ranked if item in allowed}
    for_pins = dict(standing)
    for name in {group(item) for item in own if item in allowed} - {None}:
        owned = [
            item
            for item in [*standing, *own]
            if item in own and item in allowed and group(item) == name
        ]
        others = [item for item in standing if group(item) == name and item not in own]
        for item in others:
            standing[owned[0]] = max(standing.get(owned[0], [-1]), list(standing.pop(item)))
    moved = {}
    for item, value in (for_pins | standing).items():
        boosts = {
            n: c["boost"]
            for n, c in sorted(campaigns.items())
            if "boost" in c and item in products[n]
        }
        for factor in boosts.values():
            value[1] *= factor
        moved[item] = max(boosts, key=boosts.get, default=None)
    values = for_pins | standing
    order = sorted(values, key=lambda item: [-each for each in values[item]])

    placed = {}

    def fits(item):
        chosen = list(placed.values())
        category = listings[item].get("category")
        counts = Counter(listings[each].get("category") for each in chosen)
        is_full = category and per_category and counts[category] >= per_category
        has_group = group(item) and group(item) in map(group, [*chosen, *cart])
        return item in allowed and not (item in chosen or is_full or has_group)

    for name, campaign in sorted(
        campaigns.items(), key=lambda each: (each[1].get("pin", 0), each[0])
    ):
        if campaign.get("pin", top + 1) <= top and campaign["pin"] not in placed:
            unranked = sorted(
                products[name], key=lambda item: (item not in own or not group(item), -sales[item])
            )
            for item in [
                each for each in [*order, *unranked] if each in products[name] and fits(each)
            ][:1]:
                placed[campaign["pin"]] = item
                moved[item] = name
    for place in set(range(1, top + 1)) - placed.keys():
        for item in [each for each in order if each in standing and fits(each)][:1]:
            placed[place] = item
    return [(item, values.get(item, [0, 0])[1], moved[item]) for _, item in sorted(placed.items())]
