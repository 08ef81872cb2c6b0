import pytest

from dwpz.pipeline.ingest import layers, staging
from dwpz.store.events import layout
from dwpz.store.store import Store


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path / "store")


@pytest.fixture(params=["disk", "s3"])
def any_store(request, tmp_path):
    return Store.create(f"{request.getfixturevalue('bucket')}/a/store" if request.param == "s3" else tmp_path / "store")


@pytest.fixture
def small_partitions(monkeypatch):
    """A log of a few thousand events then has many partitions, buckets and layers, as a large one does."""
    monkeypatch.setattr(layout, "PARTITION_EVENTS", 500)
    monkeypatch.setattr(layers, "_NIGHT_SEGMENT_ROWS", 100)
    monkeypatch.setattr(staging, "_CHUNK_ROWS", 500)
    for module in layers, staging:
        monkeypatch.setattr(module, "BUCKET_ROWS", 1000)
