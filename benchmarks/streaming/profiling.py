"""Samples a running worker with py-spy, so that a profile holds no start-up and no warm-up."""

import signal
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.common import PEERS_BIN

_SHOWN = 15


@contextmanager
def sampling(process: subprocess.Popen, file: Path) -> Iterator[None]:
    """Writes folded stacks, which speedscope and flamegraph.pl read, and prints the hottest."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    command = [PEERS_BIN / "py-spy", "record", "--pid", str(process.pid), "--output", file]
    options = ["--format", "raw", "--function", "--rate", "250", "--nonblocking"]
    spy = subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL)
    try:
        yield
    finally:
        spy.send_signal(signal.SIGINT)
        spy.wait()
    if not file.exists():
        raise SystemExit("py-spy wrote no profile. It needs the right to trace other processes.")
    _print_hottest(file)


def _print_hottest(file: Path) -> None:
    samples: Counter[str] = Counter()
    for line in file.read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        samples[stack.rpartition(";")[2]] += int(count)
    print(f"  {file}: {samples.total():,} samples, by the innermost Python function")
    for function, count in samples.most_common(_SHOWN):
        print(f"  {count / samples.total():7.1%}  {function}")
