import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from deploy.kafka.broker import Broker, missing_tools
from tests.support.cluster import Cluster
from tests.support.commands import Nextevent
from tests.support.needs import need
from tests.support.server import Servers

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

DATA = os.environ.get("NEXTEVENT_DATA")
for name in [name for name in os.environ if name.startswith("NEXTEVENT_")]:
    if name != "NEXTEVENT_DATA":  # The processes that share the tests must inherit it.
        del os.environ[name]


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
    running = Broker(tmp_path_factory.mktemp("broker"), properties={"log.cleaner.backoff.ms": 200})
    running.start()
    yield running
    running.stop(signal.SIGKILL)


@pytest.fixture
def cluster(broker, tmp_path):
    with Cluster(broker, tmp_path) as made:
        yield made


@pytest.fixture
def servers(tmp_path):
    with Servers(tmp_path) as made:
        yield made
