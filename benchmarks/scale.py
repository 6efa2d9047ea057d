"""Memory, CPU time, disk and recovery as the subjects grow, on the data of `benchmarks.long_tail`.

`replay`, `serve`, `lists`, `backup` and `restore` use embedded state. A part that needs a state or
a backup makes it if there is none. `worker` and `failover` run on a real broker. `accuracy`
compares a small budget with an ample one on the public data sets. These have smaller defaults.
"""

import argparse
import os
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from benchmarks import release
from benchmarks.common import GENERATED, some_of
from benchmarks.sizing.accuracy import AMPLE_MB, compare_budgets
from benchmarks.sizing.embedded import Sizer
from benchmarks.sizing.failover import time_failover
from benchmarks.sizing.worker import size_worker

EMBEDDED_PARTS = {
    "replay": Sizer.replay,
    "serve": Sizer.serve,
    "lists": Sizer.lists,
    "backup": Sizer.backup,
    "restore": Sizer.restore,
}
PARTS = (*EMBEDDED_PARTS, "worker", "failover", "accuracy")
SUBJECTS = 10_000, 100_000, 1_000_000
CACHE_MB = 512
WORKER_SUBJECTS = (100_000,)
SMALL_CACHE_MB = 128


def counts(text: str) -> list[int]:
    return [int(count) for count in text.split(",")]


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Other flags go to replay, serve, lists and worker.",
        allow_abbrev=False,
    )
    parser.add_argument("--only", type=some_of(PARTS), default=PARTS, help=",".join(PARTS))
    parser.add_argument(
        "--subjects", type=counts, help="default: 10000,100000,1000000, and 100000 for worker"
    )
    parser.add_argument("--cache-mb", type=int, help="default: 512; 128 for worker and accuracy")
    parser.add_argument(
        "--keep",
        action="store_true",
        help=f"keep states and backups in {GENERATED.name}, and use those that are there",
    )
    parser.add_argument("--release-1", action="store_true", help="measure release 1 instead")
    return parser.parse_known_args()


def size_embedded(
    arguments: argparse.Namespace, flags: list[str], environment: dict[str, str]
) -> None:
    flags = ["--cache-mb", str(arguments.cache_mb or CACHE_MB), *flags]
    # A state is reused only under the program and the flags that made it.
    program = "release-1" if arguments.release_1 else "nextevent"
    kept = GENERATED / "_".join([program, *flags]).replace("/", "_")
    with nullcontext(kept) if arguments.keep else tempfile.TemporaryDirectory() as folder:
        Path(folder).mkdir(parents=True, exist_ok=True)
        sizer = Sizer(Path(folder), flags, environment)
        for subjects in arguments.subjects or SUBJECTS:
            print(f"{subjects:,} subjects, {' '.join(flags)}")
            for name, part in EMBEDDED_PARTS.items():
                if name in arguments.only:
                    part(sizer, subjects)


def main() -> None:
    arguments, flags = parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)
    environment = os.environ | (release.environment() if arguments.release_1 else {})
    small_mb = arguments.cache_mb or SMALL_CACHE_MB
    if EMBEDDED_PARTS.keys() & arguments.only:
        size_embedded(arguments, flags, environment)
    if "worker" in arguments.only:
        for subjects in arguments.subjects or WORKER_SUBJECTS:
            print(f"{subjects:,} subjects on Kafka, --cache-mb {small_mb}")
            size_worker(subjects, ["--cache-mb", str(small_mb), *flags], environment)
    if "failover" in arguments.only:
        for subjects in arguments.subjects or WORKER_SUBJECTS:
            time_failover(subjects, flags)
    if "accuracy" in arguments.only:
        print(f"AvgCorrect at --cache-mb {small_mb} against {AMPLE_MB}")
        compare_budgets(small_mb, flags, environment)


if __name__ == "__main__":
    main()
