import pytest

from tests.cluster.processes import Processes
from tests.store.conftest import bucket, s3_server, store  # noqa: F401


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as started:
        yield started
