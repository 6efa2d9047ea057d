import pytest

from tests.support.browser import Visitor, chromium
from tests.support.cluster import Cluster
from tests.support.commands import eventually
from tests.support.forked import fork


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    visitor = Visitor(browser)
    yield visitor
    visitor.close()
    assert visitor.surprises == []


@pytest.fixture(params=["serve", "worker"])
def start(request, servers, tmp_path):
    """Starts a server of either runtime, always on the same state, and returns it ready."""
    if request.param == "serve":
        yield servers.start
        return
    with Cluster(request.getfixturevalue("broker"), tmp_path, 2, launch=fork) as cluster:

        def start_worker(*flags, **options):
            worker = cluster.start("a", *flags, **options)
            eventually(worker.is_ready)
            return worker

        yield start_worker
