import os
import signal
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.internal.conjecture import providers

from deploy.kafka.broker import Broker, missing_tools
from tests.support.brokers import QUICK_CLEANER
from tests.support.cluster import Cluster
from tests.support.commands import Nextevent
from tests.support.forked import fork
from tests.support.needs import need
from tests.support.reading import Reading
from tests.support.server import Servers

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    # Shrinking a failure takes minutes against an oracle, and would push CI past its limit.
    phases=[Phase.explicit, Phase.generate] + [Phase.shrink] * ("CI" not in os.environ),
)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever of our modules happen to be imported. A seeded
# test's examples would then depend on the tests that ran before it in the same process.
patch.object(providers, "_get_local_constants", lambda: providers._local_constants).start()

DATA = os.environ.get("NEXTEVENT_DATA")
for name in [name for name in os.environ if name.startswith("NEXTEVENT_")]:
    if name != "NEXTEVENT_DATA":  # The processes that share the tests must inherit it.
        del os.environ[name]

# A file runs whole in one process. The long ones go first, so that the processes end together.
LONGEST_FILES = [
    "tests/runtime/kafka/test_faults.py",
    "tests/runtime/kafka/test_lifecycle.py",
    "tests/test_guides.py",
    "tests/web/test_contract.py",
    "tests/runtime/kafka/test_worker.py",
    "tests/baskets/test_blend.py",
    "tests/runtime/kafka/test_history.py",
    "tests/web/test_dashboard.py",
    "tests/web/test_screens.py",
    "tests/research/test_command.py",
    "tests/runtime/kafka/test_security.py",
    "tests/baskets/test_against_oracle.py",
    "tests/web/test_hostile.py",
    "tests/web/test_serve.py",
    "tests/web/test_storefront.py",
]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    places = {file: place for place, file in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets that docs/development.md describes."""
    need(DATA and Path(DATA, "baskets").is_dir(), "Set NEXTEVENT_DATA to the public data sets.")
    return Path(DATA).resolve()


@pytest.fixture
def nextevent(capfd):
    return Nextevent(capfd)


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    need(not missing_tools(), missing_tools())
    running = Broker(tmp_path_factory.mktemp("broker"), properties=QUICK_CLEANER)
    running.start()
    yield running
    running.stop(signal.SIGKILL)


@pytest.fixture
def cluster(broker, tmp_path):
    with Cluster(broker, tmp_path, launch=fork) as made:
        yield made


@pytest.fixture
def servers(tmp_path):
    with Servers(tmp_path, launch=fork) as made:
        yield made


@pytest.fixture
def read(tmp_path):
    def run(content, name="input", **settings):
        if isinstance(content, str | bytes):
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
            content = tmp_path / name
        return Reading(content, settings)

    return run
