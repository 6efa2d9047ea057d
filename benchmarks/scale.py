"""Time, memory and disk as the subjects grow tenfold, by copying each under new names."""

import argparse
import csv
import gzip
import tempfile
from itertools import groupby
from pathlib import Path

from benchmarks.common import cost_of, default_file


def copy_subjects(source: Path, target: Path, copies: int, baskets: int | None = None) -> int:
    """Each basket is followed by its copies, so all subjects are active throughout."""
    subjects = set()
    with gzip.open(source, "rt", newline="") as old, target.open("w", newline="") as new:
        reader, writer = csv.reader(old), csv.writer(new)
        writer.writerow(next(reader))
        for number, (_, basket) in enumerate(groupby(reader, lambda row: row[:2])):
            if number == baskets:
                break
            rows = list(basket)
            subjects.add(rows[0][0])
            writer.writerows([f"{r[0]}-{copy}", *r[1:]] for copy in range(copies) for r in rows)
    return len(subjects) * copies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to replay.")
    parser.add_argument("--file", type=Path, default=default_file())
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder, file = Path(name), Path(name, "baskets.csv")
        copy_subjects(arguments.file, file, 1, baskets=5)
        start_up = min(cost_of("replay", file, *flags) for _ in range(3))
        print(f"Start-up: {start_up.cpu_seconds:.2f} CPU-s, {start_up.peak_mb:.0f} MB")
        for copies, cache_mb in ((1, 512), (10, 512), (10, 64)):
            subjects = copy_subjects(arguments.file, file, copies)
            states = [folder / f"{copies}-{cache_mb}-{attempt}" for attempt in range(3)]
            command = "replay", file, "--cache-mb", cache_mb, *flags, "--state"
            cost = min(cost_of(*command, state) for state in states)
            rows = file.read_bytes().count(b"\n") - 1
            disk = sum(each.stat().st_size for each in states[0].rglob("*"))
            print(
                f"{subjects:6,} subjects, --cache-mb {cache_mb:3}: "
                f"{1e6 * (cost.cpu_seconds - start_up.cpu_seconds) / rows:4.1f} CPU-µs a row, "
                f"peak {cost.peak_mb:.0f} MB, {disk / subjects:,.0f} bytes a subject on disk",
                flush=True,
            )


if __name__ == "__main__":
    main()
