"""The disk cache, in fresh processes."""

import os
import subprocess
import sys

import pytest

CALLEE = "from dwpz.numerics.jit import kernel\n@kernel\ndef inner(x):\n    return x + {}\n"
CALLER = """from dwpz.numerics.jit import kernel
from sample.callee import inner
@kernel
def outer(x):
    return 2 * inner(x)
"""
REPORT = "from sample.caller import outer; print(outer(1), sum(outer.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "sample"
    folder.mkdir()
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(CALLEE.format(1))
    return folder


def answer_and_hits(package, **variables):
    environment = {**os.environ, "NUMBA_CACHE_DIR": "", **variables}
    printed = subprocess.check_output([sys.executable, "-B", "-c", REPORT], cwd=package.parent, env=environment)
    return tuple(map(int, printed.split()))


def test_the_cache_is_used_until_a_callee_changes_or_a_file_is_damaged(package):
    assert answer_and_hits(package) == (4, 0)
    assert answer_and_hits(package) == (4, 1)
    (package / "callee.py").write_text(CALLEE.format(5))
    assert answer_and_hits(package) == (12, 0)
    for path in package.glob("__pycache__/*.nbc"):
        path.write_bytes(path.read_bytes()[:100])
    assert answer_and_hits(package) == (12, 0)


def test_kernels_run_when_no_folder_can_hold_a_cache(package):
    blocked = package / "__pycache__"
    blocked.write_text("a file, so that not even root can make a folder here")
    assert answer_and_hits(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (4, 0)
