"""The clinical profile's hit rate beside the commonest events', with intervals over patients."""

import argparse
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder, interval
from nextevent.events import Event
from nextevent.formats.files import InputFile
from nextevent.runtime.embedded import Embedded
from nextevent.settings.loading import load_settings

FILES = "mimic4demo_prescriptions.csv.gz", "cdisc_sdtm_ae.csv", "omop_condition_occurrence.csv"
NAMES = "profile", "commonest", "commonest not yet had"


def hits_by_patient(path: Path) -> np.ndarray:
    """Steps, and then the hits of each of NAMES."""
    settings, events = load_settings({"profile": "clinical"}), []
    sums = defaultdict(lambda: np.zeros(1 + len(NAMES)))
    with Embedded(settings) as runtime:
        for batch in InputFile(path, settings.inputs).batches(lambda _: None):
            events += [event for event in batch.events if isinstance(event, Event)]
            for record in runtime.process(batch).accuracy:
                sums[record.subject][:2] += 1, record.accuracy["main"].hit_rate
    patients, had = Counter(), defaultdict(set)
    for _, group in groupby(events, lambda event: event.time):
        firsts = {(e.subject, e.item) for e in group if e.item not in had[e.subject]}
        ranked = sorted(patients, key=lambda item: (-patients[item], item))
        for patient, item in firsts:
            others = [each for each in ranked if each not in had[patient]]
            sums[patient][2:] += item in ranked[: settings.top], item in others[: settings.top]
        for patient, item in firsts:
            had[patient].add(item)
            patients[item] += 1
    return np.array(list(sums.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    for path in parser.parse_args().files or [data_folder() / "clinical" / name for name in FILES]:
        steps, *hits = hits_by_patient(path).T
        print(f"{path.name}: {len(steps)} patients, {steps.sum():,.0f} first occurrences")
        for name, own in zip(NAMES, hits, strict=True):
            lead = f"  profile's lead {interval(hits[0] - own, steps)}" * (own is not hits[0])
            print(f"  {name:24}{interval(own, steps)}{lead}")


if __name__ == "__main__":
    main()
