"""What the fork server imports once, for all the workers that it starts."""

import importlib

from numba.core.registry import cpu_target

for module in (
    "tests.chaos.rigged",
    "faust",
    "nextevent.runtime.kafka.gateway",
    "nextevent.web.app",
):
    importlib.import_module(module)
cpu_target.target_context.refresh()
