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


def load_kernels():
    """Those that rank, which every server and worker of a shop would load for itself."""
    from nextevent.core.events import Listing
    from nextevent.core.questions import Request
    from nextevent.runtime.engine import Engine
    from nextevent.settings import Settings

    engine = Engine(Settings())
    engine.catalogue.take({"b": Listing("b", name="b")})
    for placement in ("next", *engine.domain.placements):
        engine.answer_without_history(Request("a", ["b"], placement=placement), is_degraded=False)


load_kernels()
gc.freeze()  # Or each child's collections would copy every page.
