"""Write the synthetic clinical sample. Its pathways and rates are made up, and mean nothing."""

import gzip
import json
import random
from collections.abc import Iterator
from datetime import date, timedelta

from nextevent import samples

PATIENTS = 600
# What a patient may start with, and then the chance that each event leads to others.
FIRST = {
    "Hypertension": 0.30,
    "Prediabetes": 0.22,
    "Asthma": 0.14,
    "Back pain": 0.22,
    "Insomnia": 0.14,
    "Sinusitis": 0.25,
    "Knee osteoarthritis": 0.12,
}
LEADS_TO = {
    "Hypertension": {"Lisinopril": 0.7, "Atrial fibrillation": 0.15, "Kidney disease": 0.12},
    "Lisinopril": {"Dry cough": 0.3, "Dizziness": 0.15},
    "Dry cough": {"Losartan": 0.7},
    "Atrial fibrillation": {"Apixaban": 0.8},
    "Apixaban": {"Bruising": 0.4},
    "Prediabetes": {"Type 2 diabetes": 0.6},
    "Type 2 diabetes": {"Metformin": 0.85, "Neuropathy": 0.25, "Kidney disease": 0.2},
    "Metformin": {"Nausea": 0.35},
    "Neuropathy": {"Gabapentin": 0.7},
    "Gabapentin": {"Dizziness": 0.4},
    "Asthma": {"Salbutamol": 0.85, "Bronchitis": 0.35},
    "Salbutamol": {"Tremor": 0.25},
    "Back pain": {"Naproxen": 0.65, "Insomnia": 0.15},
    "Knee osteoarthritis": {"Naproxen": 0.6},
    "Naproxen": {"Heartburn": 0.4},
    "Heartburn": {"Omeprazole": 0.8},
    "Insomnia": {"Anxiety": 0.4},
    "Anxiety": {"Sertraline": 0.6},
    "Sertraline": {"Nausea": 0.3},
    "Sinusitis": {"Amoxicillin": 0.6},
    "Amoxicillin": {"Rash": 0.15},
}
DRUGS = """Lisinopril Losartan Apixaban Metformin Gabapentin Salbutamol Naproxen Omeprazole
    Sertraline Amoxicillin"""


def timeline(draw: random.Random) -> dict[str, date]:
    start, found = date(2018, 1, 1) + timedelta(draw.randrange(1500)), {}
    waiting = [(name, start + timedelta(draw.randrange(900))) for name in some(FIRST, draw)]
    for name, day in waiting:
        if found.setdefault(name, day) is day:
            later = some(LEADS_TO.get(name, {}), draw)
            waiting += [(each, day + timedelta(draw.randint(2, 120))) for each in later]
    return found


def some(chances: dict[str, float], draw: random.Random) -> list[str]:
    return [name for name, chance in chances.items() if draw.random() < chance]


def resources() -> Iterator[dict]:
    draw = random.Random(1)
    for patient in range(1, PATIENTS + 1):
        for number, (name, day) in enumerate(timeline(draw).items()):
            code = {"system": "synthetic", "code": name.lower().replace(" ", "-"), "display": name}
            own = {"id": f"{patient}-{number}", "subject": {"reference": f"Patient/p{patient}"}}
            if name in DRUGS.split():
                own |= {"resourceType": "MedicationRequest", "status": "active", "intent": "order"}
                yield own | {
                    "medicationCodeableConcept": {"coding": [code]},
                    "authoredOn": str(day),
                }
            else:
                own |= {"resourceType": "Condition", "code": {"coding": [code]}}
                yield own | {"onsetDateTime": str(day)}


if __name__ == "__main__":
    text = "".join(json.dumps(resource) + "\n" for resource in resources())
    samples.PATIENTS.write_bytes(gzip.compress(text.encode(), mtime=0))
