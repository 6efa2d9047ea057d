"""Compiles the kernels of ordinary use, for the wheel and for the tests.

    python scripts/precompile.py [FOLDER]

They go to the usual cache, so what is there already costs nothing. FOLDER gets a copy of each.
They are compiled for x86-64-v3 if this machine can run that, and else for its own CPU.
"""

import os
import shutil
import sys
from contextlib import suppress

from llvmlite.binding import get_host_cpu_features

from nextevent.kernels.cpu import PORTABLE_CPU, runs_portable_code

ORDINARY_SETTINGS = [
    {},
    {"model": "adjusted-confidence"},
    {"model": "blend"},
    {"model": "support"},
    {"prior": "none"},
    {"profile": "clinical"},
    {"profile": "clinical", "model": "blend"},
    {"profile": "clinical", "model": "support"},
    {"profile": "clinical", "horizon": "30d"},
    {"profile": "clinical", "visits": True},
]


def main(folder: str | None = None) -> None:
    with suppress(RuntimeError):  # LLVM cannot list the features of every kind of CPU.
        if runs_portable_code(get_host_cpu_features().flatten()):
            os.environ.update(NUMBA_CPU_NAME=PORTABLE_CPU, NUMBA_CPU_FEATURES="")
    # Only now, because numba reads those variables as it is imported.
    from nextevent.kernels import cache
    from nextevent.runtime.embedded.warm_up import warm_up
    from nextevent.settings import Settings

    for changes in ORDINARY_SETTINGS:
        warm_up(Settings().changed(**changes))
    if folder:
        for file in cache.used:
            shutil.copy(file, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
