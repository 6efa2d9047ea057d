"""Whether every rule model, prior and family gives release 1's records, but for new fields."""

import argparse
import csv
import gzip
import json
import shlex
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

from benchmarks import release
from benchmarks.common import cost_of, data_folder

BASKETS = ("onlineretail", "journey_types", "prescriptions")
FOR_BASKETS = (
    "--shadow support --shadow 'min-support theta=3' --holdout 0.1",
    "--prior none --k 0 --directed --top 10",
    "--model min-support --max-left 2 --frequent 2 --min-score 0.1",
    "--model support --half-life 5",
    "--prior revenue --catalogue {catalogue} --block category:3",
    "--prior recency --half-life 20 --negate category:1 --catalogue {catalogue}",
    "--k auto --max-row-pairs 200",
    "--max-left 3 --max-partners 6 --category-left 2=1 --veto category:0 --catalogue {catalogue}",
)
# On timelines, release 1's denominators counted patients who were not at risk.
FOR_PATIENTS = ("--visits",)


def write_catalogue(baskets: Path, path: Path) -> None:
    """With a price and one of fifty categories for every item, from a hash of its name."""
    with gzip.open(baskets, "rt") as file:
        hashes = {row["item"]: zlib.crc32(row["item"].encode()) for row in csv.DictReader(file)}
    with path.open("w", newline="") as file:
        rows = ((item, number % 50, 1 + number % 37) for item, number in hashes.items())
        csv.writer(file).writerows([("item", "category", "price"), *rows])


def agree(now: Path, then: Path) -> bool:
    def without_new_fields(record: dict) -> dict:
        return {name: value for name, value in record.items() if name not in ("model", "text")}

    with now.open() as new, then.open() as old:
        return all(
            json.loads(one, object_hook=without_new_fields) == json.loads(other)
            for one, other in zip_longest(new, old, fillvalue="null")
        )


def compare(file: Path, flags: str, folder: Path) -> bool:
    arguments = shlex.split(flags.format(catalogue=folder / "catalogue.csv"))

    def replay(name: str, environment: dict[str, str]) -> float:
        out = folder / name
        return cost_of(
            "replay", file, "--out", out, *arguments, environment=environment
        ).cpu_seconds

    with ThreadPoolExecutor() as pool:
        now, then = pool.map(replay, ("now", "then"), ({}, release.environment()))
    names = ["recommendations.jsonl", "accuracy.jsonl", "rejected.jsonl"]
    same = [name for name in names if agree(folder / "now" / name, folder / "then" / name)]
    verdict = "same" if same == names else "DIFFERENT"
    print(f"{verdict:10}{now / then:5.2f} x the CPU  {file.name} {flags}", flush=True)
    return same == names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=BASKETS, help="of files under baskets/")
    results = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for data_set in parser.parse_args().names:
            file = data_folder() / f"baskets/{data_set}.csv.gz"
            write_catalogue(file, folder / "catalogue.csv")
            results += [compare(file, flags, folder) for flags in FOR_BASKETS]
        patients = data_folder() / "clinical/mimic4demo_prescriptions.csv.gz"
        results += [compare(patients, f"--profile clinical {f}", folder) for f in FOR_PATIENTS]
    raise SystemExit(not all(results))


if __name__ == "__main__":
    main()
