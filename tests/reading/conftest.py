import logging

import pytest


@pytest.fixture(autouse=True)
def _in_a_folder_with_notices(tmp_path, monkeypatch, caplog):
    """Bad rows are listed in the working directory."""
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "dwpz")
