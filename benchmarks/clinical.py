"""The clinical models' top-5 hit rates on first occurrences, with intervals over patients.

The baseline is counted here, in plain Python, under the same `--min-subjects`. Nothing is known of
a patient in their first moment, so each figure is also given without those.
"""

import argparse
import time
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder, interval
from nextevent.core.events import ADDED, Batch, Event
from nextevent.io.files import InputFile
from nextevent.runtime.embedded.runtime import Embedded
from nextevent.runtime.embedded.warm_up import warm_up
from nextevent.settings import Settings
from nextevent.settings.loading import load_settings

FILES = (
    "eicu_diagnoses.csv.gz",
    "eicu_treatments.csv.gz",
    "sepsis.csv.gz",
    "mimic4demo_prescriptions.csv.gz",
    "mimic4demo_diagnoses.csv.gz",
    "cdisc_sdtm_ae.csv",
    "omop_condition_occurrence.csv",
)
MODELS = "adjusted-confidence", "blend"
Hits = dict[str, list[bool]]
"""By patient: whether each first occurrence was listed, in order."""


def baseline_hits(batches: list[Batch], settings: Settings) -> tuple[Hits, Counter[str]]:
    """The commonest events not yet had. Also how many events each patient's first moment has."""
    events = [e for b in batches for e in b.unbundled().events if getattr(e, "type", 0) == ADDED]
    patients, had = Counter(), defaultdict(set)
    hits, in_first_moment = defaultdict(list), Counter()
    for _, group in groupby(events, lambda event: event.time):
        firsts = dict.fromkeys((e.subject, e.item) for e in group if e.item not in had[e.subject])
        least = settings.subjects.min_subjects
        everyone = sum(map(bool, had.values()))
        common = [item for item, n in patients.items() if min(n, everyone - least) >= least]
        common.sort(key=lambda item: (-patients[item], item))
        for patient, item in firsts:
            listed = [each for each in common if each not in had[patient]][: settings.ranking.top]
            hits[patient].append(item in listed)
            in_first_moment[patient] += not had[patient]
        for patient, item in firsts:
            had[patient].add(item)
            patients[item] += 1
    return hits, in_first_moment


def model_hits(batches: list[Batch], settings: Settings) -> tuple[Hits, str]:
    """Also a note: how often a patient's own event explains the first item, and the cost."""
    warm_up(settings)
    started = time.process_time()
    with Embedded(settings) as runtime:
        emitted = [runtime.process(batch) for batch in batches]
    events = sum(isinstance(event, Event) for b in batches for event in b.unbundled().events)
    cost = (time.process_time() - started) / events
    hits, leaders = defaultdict(list), []
    for outputs in (each.decoded() for each in emitted):
        leaders += [each.items[0].because for each in outputs.recommendations if each.items]
        for record in outputs.accuracy:
            hits[record.subject].append(bool(record.accuracy["main"].hit_rate))
    by_rule = np.mean([bool(each.if_) for each in leaders])
    by_any = np.mean([bool(each.if_ or each.alongside) for each in leaders])
    return hits, f"own event {by_any:4.0%}, own rule {by_rule:4.0%}, {cost * 1e6:.0f} µs an event"


def sums(hits: Hits, patients: list[str], skipped: Counter[str]) -> np.ndarray:
    """The hits and the steps of each patient."""
    kept = [hits[patient][skipped[patient] :] for patient in patients]
    return np.array([(sum(each), len(each)) for each in kept], float).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    for path in parser.parse_args().files or [data_folder() / "clinical" / name for name in FILES]:
        settings = load_settings({"profile": "clinical"})
        batches = list(InputFile(path, settings.inputs).batches(lambda _: None))
        baseline, first_moments = baseline_hits(batches, settings)
        patients = list(baseline)
        results = {name: model_hits(batches, settings.changed(model=name)) for name in MODELS}
        print(f"{path.name}: {len(patients):,} patients")
        for title, skipped in (("all", Counter()), ("after the first moment", first_moments)):
            base, steps = sums(baseline, patients, skipped)
            print(f"  {title}, {steps.sum():,.0f} events: baseline {interval(base, steps)}")
            for name, (hits, note) in results.items():
                own, _ = sums(hits, patients, skipped)
                figures = f"{interval(own, steps)}  lead {interval(own - base, steps)}"
                print(f"    {name:20}{figures}  {'' if skipped else note}")


if __name__ == "__main__":
    main()
