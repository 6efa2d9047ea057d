import signal

import pytest

from deploy.kafka.broker import Broker, missing_tools
from tests.support.cluster import Cluster
from tests.support.needs import need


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
