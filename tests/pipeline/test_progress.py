from types import SimpleNamespace

from dwpz.pipeline.cluster import progress
from dwpz.pipeline.cluster.progress import Meter, display


def test_each_phase_has_its_own_time_left_which_ignores_idle_time(monkeypatch, caplog):
    clock, posted = SimpleNamespace(now=0), []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    caplog.set_level("INFO", "dwpz")
    with display() as show:
        meter = Meter(posted.append, show, clock=lambda: clock.now)
        meter.expect("prepare", 1)
        clock.now = 5
        meter.finish("prepare")
        meter.expect("users", 5)
        clock.now = 25
        meter.finish("users")
        meter.expect("prepare", 2)
        clock.now = 26
        meter.finish("prepare")
    assert caplog.messages == ["users: 1 of 5 tasks done, 0:01:20 left."]
    assert str(posted[-1]) == "prepare: 2 of 3 tasks done, 0:00:03 left"
