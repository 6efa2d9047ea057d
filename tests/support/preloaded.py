"""What the fork server imports once, for all the processes that it starts.

Nothing here may open RocksDB, whose threads would not survive a fork.
"""

import gc
import importlib
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As `nextevent` does before it imports numpy.
for module in (
    "faust",
    "nextevent.cli",
    "nextevent.runtime.kafka.worker.gateway",
    "nextevent.runtime.embedded.standalone",
    "nextevent.web.app",
    "tests.chaos.rigged",
):
    importlib.import_module(module)
importlib.import_module("numba.core.registry").cpu_target.target_context.refresh()
gc.freeze()  # Or each child's collections would copy every page.
