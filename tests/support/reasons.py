"""Reasons as JSON, by the words that the command line and the dashboard must both give them."""


def _because(kind, source="personal", **counts):
    cause = {kind: counts} if counts else {}
    return {"if": [], "together": 12, "support": 30_000, "source": source, "kind": kind} | cause


WORDED = {
    "in 9 of your last 10 orders": _because("habit", together=9, support=10),
    "in your last order": _because("habit", together=1, support=1),
    "you buy it about every 9 days, and last did 11 days ago": _because(
        "interval", days=8.5, days_since=11.2
    ),
    "you buy it about every day, and last did less than a day ago": _because(
        "interval", days=0.5, days_since=0.7
    ),
    "you buy it about every 2 days, and last did 1 day ago": _because(
        "interval", days=2, days_since=1.4
    ),
    "in 5.2 of 40 recent orders (13%), against 0.04% usually": _because(
        "trend", "population", together=5.2, support=40.0, half_life_days=7
    ),
    "in 30 of all 1,400 orders with salsa, which you bought lately": _because(
        "taste", "population", item="sku-1", name="salsa", together=30, support=1400
    ),
    "in 1 of all 1 order with sku-1, which you bought lately": _because(
        "taste", "population", item="sku-1", together=1, support=1
    ),
    "its name is like salsa": _because(
        "similar", "population", item="sku-1", name="salsa", similarity=0.5
    ),
    "in 12 of all 30,000 orders with mild salsa, whose name is like salsa": _because(
        "similar", "population", item="sku-1", name="salsa", similarity=0.5
    )
    | {"kind": "rule", "if": ["mild salsa"]},
    "in 6 of 40 patients with Fever, before it or after": _because(
        "alongside", "population", item="386661006", name="Fever", together=6, support=40
    ),
    "in 12 of all 30,000 orders": _because("popular", "population"),
    "in 12 of your 30,000 orders with salsa": _because("rule") | {"if": ["salsa"]},
}
