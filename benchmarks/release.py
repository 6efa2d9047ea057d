"""Release 1's source, for the benchmarks that compare with it."""

import io
import subprocess
import tarfile
from pathlib import Path

COMMIT = "8a48cb0"
_ROOT = Path(__file__).parents[1]


def environment() -> dict[str, str]:
    """The variables under which `python -m nextevent` is release 1. Unpacks it on first use."""
    folder = _ROOT / f".release-{COMMIT}"
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", COMMIT, "stream"], cwd=_ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return {"PYTHONPATH": str(folder / "stream")}
