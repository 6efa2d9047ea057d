"""What the fixtures were recorded from. It may only grow, and so draws on no shared helper."""

DAY = 86_400_000


def _event(kind, subject, **fields):
    return {"type": kind, "subject": subject, **fields}


def _shop(subject, basket, items, day):
    own = {"basket": basket, "time": day * DAY}
    adds = [_event("item-added", subject, item=i, id=f"{basket}{i}", **own) for i in items]
    return [*adds, _event("basket-closed", subject, **own)]


def _fall_ill(patient):
    return [
        _event("item-added", patient, item=code, name=code.title(), time=day * DAY, record=code)
        for day, code in enumerate(["flu", "cough"])
    ]


_HISTORY = [["salsa", "chips"], ["salsa", "chips", "beer"], ["milk"], ["milk", "bread"]] * 5
_SHOPPING = [e for day, items in enumerate(_HISTORY) for e in _shop("ann", f"b{day}", items, day)]
_SHOPPING += [*_shop("browser", "g", ["tea"], 20), _event("subjects-merged", "browser", into="bob")]
_SHOPPING += [*_shop("gone", "g", ["jam"], 20), _event("subject-erased", "gone")]
_SHOPPING += [*_shop("ann", "wrong", ["jam"], 20), _event("basket-retracted", "ann")]
_SHOPPING += _shop("ann", "open", ["salsa"], 21)[:1]

PIPELINES = {
    "retail": ({"shadow": "blend"}, _SHOPPING),
    "clinical": ({"profile": "clinical"}, [e for n in range(6) for e in _fall_ill(f"p{n}")]),
}


def _stay(number):
    """Half are women, who alone get a cyst two days after their pain. All are seen on day 7."""
    patient = f"p{number}"
    sex = "female" if number % 2 else "male"
    course = {"pain": 0, "review": 7} | ({"cyst": 2} if sex == "female" else {})
    return [
        _event("subject-described", patient, sex=sex, deceased=number == 0),
        *(
            _event("item-added", patient, item=code, time=day * DAY)
            | {"record": f"{code}/{number}", "record_version": 2}
            for code, day in sorted(course.items(), key=lambda each: each[1])
        ),
    ]


_SHOWN = _event("list-shown", "ann", list="next-1", items=["chips"], time=21 * DAY)
SINCE_FORMAT_2 = {
    "shop": (
        {
            "model": "blend",
            "arm": "rules=0.01:support",
            "score-placement": "due",
            "keep-marks": "200y",
        },
        [*_SHOPPING, _SHOWN],
    ),
    "ward": (
        {"profile": "clinical", "model": "blend", "horizon": "4d"},
        [event for number in range(14) for event in _stay(number)],
    ),
}


def _admit(number):
    """Every other patient gets a rash two days after a catheter. Only the last is in the east."""
    patient, day = f"p{number}", number // 4
    course = {"catheter": 0} | ({"rash": 2} if number % 2 else {})
    return [
        _event(
            "subject-described",
            patient,
            location="east" if number == 199 else "west",
            time=(day + 400) * DAY,
        ),
        *(
            _event("item-added", patient, item=i, time=(day + 400 + n) * DAY)
            for i, n in course.items()
        ),
    ]


_CONTROLS = [
    _event("campaign-set", "tea-week", campaign={"items": ["tea"], "pin": 2}),
    _event("item-dismissed", "ann", item="beer", time=21 * DAY),
    _event("item-viewed", "ann", item="milk", time=21 * DAY),
    _event("item-added", "ann", quantity="two", item="milk"),
]
CATALOGUE = (
    "item,name,vegan,replaces\nchips,Chips,yes,\nmilk,Milk,no,\nloaf,Loaf,yes,bread\ntea,Tea,yes,\n"
)
SINCE_FORMAT_3 = {
    "controls": ({"block": "milk", "score-placement": "basket"}, [*_SHOPPING, *_CONTROLS]),
    "risks": (
        {"profile": "clinical", "horizon": "4d", "follow-up": "complete"},
        sorted((e for number in range(200) for e in _admit(number)), key=lambda e: e["time"]),
    ),
}
"""These are opened with no flags, since format 3 stores them. `controls` has the `CATALOGUE`."""
TABLE = [[age, ward] for age in range(8) for ward in ("east", "west", None)] * 9
TABLE = TABLE, [2 <= age < 5 and ward != "west" for age, ward in TABLE]
BASKETS = [["a", "b"], ["a"], ["b"], []] * 9, ["both", "other", "other", "other"] * 9


def flags_for(settings):
    return [f"--{name}={value}" for name, value in settings.items()]
