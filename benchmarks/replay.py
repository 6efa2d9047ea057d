"""`nextevent replay --out --state` against plain Python, in events per CPU-second."""

import argparse
import shlex
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks import plain
from benchmarks.common import cost_of, default_file, json_events

VARIANTS = {
    "--prior none": ["--k", "1", "--prior", "none"],
    "with defaults": [],
    "--model blend": ["--model", "blend"],
}


def replay_seconds(file: Path, flags: list[str], **environment: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        places = "--out", f"{folder}/out", "--state", f"{folder}/state"
        return cost_of("replay", file, *places, *flags, environment=environment).cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=default_file())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", help="a command that takes the file and prints its own rate")
    arguments = parser.parse_args()
    events = json_events(arguments.file)
    rates, start_ups = defaultdict(list), []

    with tempfile.TemporaryDirectory() as folder:
        tiny, lines = Path(folder, "tiny.jsonl"), Path(folder, "events.jsonl")
        tiny.write_bytes(b"\n".join(events[:50]))
        lines.write_bytes(b"\n".join(events))
        tiny_table = Path(folder, "tiny.csv")
        tiny_table.write_text("subject,basket,time,item\na,1,2026-01-01,x\n")
        cold = replay_seconds(tiny, [], NUMBA_CACHE_DIR=f"{folder}/empty")
        runs = {f"replay {name}": (arguments.file, flags) for name, flags in VARIANTS.items()}
        runs["replay --prior none, from JSON Lines"] = lines, VARIANTS["--prior none"]
        for _, flags in runs.values():
            replay_seconds(tiny, flags)
        # Taking turns spreads the machine's moods evenly.
        for _ in range(arguments.rounds):
            rates["plain Python"].append(len(events) / plain.cpu_seconds(events))
            if arguments.peer:
                command = [*shlex.split(arguments.peer), arguments.file]
                rates["--peer"].append(float(subprocess.check_output(command)))
            for name, (file, flags) in runs.items():
                start_ups.append(replay_seconds(tiny if file == lines else tiny_table, flags))
                rates[name].append(len(events) / (replay_seconds(file, flags) - start_ups[-1]))

    print(f"{arguments.file.name}: {len(events):,} events, median of {arguments.rounds} rounds")
    start_up = median(start_ups)
    print(f"Left out: start-up {start_up:.2f} CPU-s, first compilation {cold - start_up:.1f} CPU-s")
    baselines = [name for name in ("plain Python", "--peer") if name in rates]
    for name, measured in rates.items():
        ratios = [f"{median(measured) / median(rates[b]):5.1f} x {b}" for b in baselines]
        print(f"{name:42}{median(measured):9,.0f} events/CPU-s  {'  '.join(ratios)}")


if __name__ == "__main__":
    main()
