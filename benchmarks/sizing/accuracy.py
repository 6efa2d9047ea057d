"""What a small memory budget costs in AvgCorrect, on the public data sets."""

import json
import tempfile
from collections.abc import Mapping, Sequence

from benchmarks.common import data_folder, default_file, run

AMPLE_MB = 16_384
"""More than any of the data sets can fill."""


def compare_budgets(cache_mb: int, flags: Sequence[str], environment: Mapping[str, str]) -> None:
    for file in sorted(data_folder().glob("baskets/*.csv.gz")) or [default_file()]:
        scores = []
        for budget in (cache_mb, AMPLE_MB):
            # With a state folder, as a server runs.
            with tempfile.TemporaryDirectory() as state:
                command = "replay", file, "--json", "--state", state, "--cache-mb", budget
                summary = json.loads(run(*command, *flags, environment=environment).output)
            scores.append(summary["accuracy"]["main"]["avg_correct"])
        small, ample = scores
        print(f"  {file.name:26}{small:.5f} against {ample:.5f}: {small - ample:+.5f}")
