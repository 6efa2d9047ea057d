"""Write a made-up hospital's FHIR bulk export into a folder, for docs/ward.md.

    python examples/ward/generate.py export

It has a year of stays, some of which are still going on. A urinary catheter makes an infection
likelier, and a high lactate sepsis. The patients and the rates mean nothing.
"""

import json
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

STAYS = 2000
DAYS = 365
MEAN_STAY_DAYS = 4
FIRST_DAY = datetime(2023, 1, 1, tzinfo=UTC)
WARDS = "east", "west"
Resource = dict[str, Any]


def concept(name: str) -> Resource:
    code = name.lower().replace(" ", "-")
    return {"coding": [{"system": "synthetic", "code": code, "display": name}]}


def stay(number: int, draw: random.Random) -> Iterator[Resource]:
    admitted = draw.uniform(0, DAYS)
    length = draw.expovariate(1 / MEAN_STAY_DAYS)
    known = min(length, DAYS - admitted)

    def on(day: float) -> str:
        return (FIRST_DAY + timedelta(admitted + day)).isoformat(timespec="seconds")

    def resource(kind: str, name: str, **fields: Any) -> Resource:
        patient = {"reference": f"Patient/p{number}"}
        return {"resourceType": kind, "id": f"{number}-{name}", "subject": patient, **fields}

    sex, born = draw.choice(["female", "male"]), f"{draw.randint(1930, 1995)}-06-01"
    yield {"resourceType": "Patient", "id": f"p{number}", "gender": sex, "birthDate": born}
    is_over = known == length
    yield resource(
        "Encounter",
        "stay",
        status="finished" if is_over else "in-progress",
        period={"start": on(0)} | ({"end": on(length)} if is_over else {}),
        location=[{"location": {"reference": f"Location/{draw.choice(WARDS)}"}}],
        **{"class": {"system": "http://terminology.hl7.org/CodeSystem/v3-ActCode", "code": "IMP"}},
    )
    if has_catheter := draw.random() < 0.25:
        done = {"status": "completed", "performedDateTime": on(0)}
        yield resource("Procedure", "catheter", code=concept("Urinary catheter"), **done)
    lactate = round(draw.lognormvariate(0.4, 0.45), 1)
    yield resource(
        "Observation",
        "lactate",
        status="final",
        code=concept("Lactate"),
        effectiveDateTime=on(0),
        valueQuantity={"value": lactate, "unit": "mmol/L"},
        referenceRange=[{"high": {"value": 2.2, "unit": "mmol/L"}}],
    )
    daily_rates = {
        "Urinary infection": 0.09 if has_catheter else 0.009,
        "Sepsis": 0.06 if lactate > 2.2 else 0.006,
        "Delirium": 0.025,
    }
    for place, (name, rate) in enumerate(daily_rates.items()):
        if (day := draw.expovariate(rate)) < known:
            yield resource("Condition", f"c{place}", code=concept(name), onsetDateTime=on(day))


def main(folder: Path) -> None:
    draw = random.Random(1)
    by_type = defaultdict(list)
    for number in range(STAYS):
        for resource in stay(number, draw):
            by_type[resource["resourceType"]].append(json.dumps(resource) + "\n")
    folder.mkdir(exist_ok=True)
    for kind, lines in by_type.items():
        (folder / f"{kind}.ndjson").write_text("".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
