"""Compiles the kernels that most tests need, or else each test process would do so for itself."""

from nextevent.runtime.embedded.warm_up import warm_up
from nextevent.settings import Settings

if __name__ == "__main__":
    warm_up(Settings())
    warm_up(Settings().changed(model="blend"))
    warm_up(Settings().changed(prior="none"))
