import dask.config
import pytest

from tests.cluster.processes import Processes
from tests.store.conftest import store  # noqa: F401


@pytest.fixture(autouse=True)
def _patient():
    """On a loaded machine a worker can take longer to start than a job waits by default."""
    with dask.config.set({"dwpz.worker-wait": 120}):
        yield


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as started:
        yield started
