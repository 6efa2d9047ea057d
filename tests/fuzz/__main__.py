"""The long form of the fuzzer. It prints each kind of fault once, with the way to repeat it."""

import argparse
import re
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

from tests.fuzz.harness import case, fault_in
from tests.fuzz.targets import TARGETS, target_named

SIZES = 300, 4000, 4000, 30_000


def fuzz(name, first, seconds, folder):
    """Runs at least one case. Returns the number of kinds of fault."""
    target = target_named(name)
    deadline = time.monotonic() + seconds
    kinds = set()
    for number in count(first):
        data = case(name, target, number, SIZES[number % len(SIZES)])
        fault = fault_in(target, data, folder)
        if fault and (kind := re.sub(r"[\d,]+", "", fault)[:40]) not in kinds:
            kinds.add(kind)
            print(f"  {fault}\n    Repeat it with: --seconds 0 --seed {number} {name}")
        if time.monotonic() >= deadline:
            break
    print(f"{name}: {number + 1 - first:,} cases, {len(kinds)} kinds of fault", flush=True)
    return len(kinds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"Default: all of {', '.join(TARGETS)}.")
    parser.add_argument("--seconds", type=float, default=600, help="Shared among the targets.")
    parser.add_argument("--seed", type=int, default=0, help="The number of the first case.")
    arguments = parser.parse_args()
    names = arguments.targets or list(TARGETS)
    with tempfile.TemporaryDirectory() as folder:
        share = arguments.seconds / len(names)
        faults = [fuzz(name, arguments.seed, share, Path(folder)) for name in names]
    return int(any(faults))


if __name__ == "__main__":
    sys.exit(main())
