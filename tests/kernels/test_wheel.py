"""A wheel brings its kernels. Building it reuses those of `make kernels`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.groceries import some_groceries

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The package, built and installed by pip. Its dependencies are this interpreter's."""
    folder = tmp_path_factory.mktemp("site")
    options = "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", folder
    subprocess.run([sys.executable, "-m", "pip", "install", *options, ROOT], check=True)
    return folder


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param(("nextevent", "demo"), marks=pytest.mark.thorough),
        ("nextevent", "replay", "groceries.csv", "--shadow", "blend", "--shadow", "support"),
        ("nextevent", "demo", "--profile", "clinical"),
        ("doctest", ROOT / "README.md"),
    ],
    ids=["demo", "the demo's models", "clinical demo", "library example"],
)
def test_the_first_run_compiles_nothing(site, tmp_path, arguments):
    environment = os.environ | {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(tmp_path)}
    some_groceries(tmp_path, 2000)
    command = [sys.executable, "-m", *arguments]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    # Whatever is compiled is kept there.
    assert [file.name for file in tmp_path.rglob("*.kernel")] == []
