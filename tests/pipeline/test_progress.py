from types import SimpleNamespace

from dwpz.pipeline.cluster import progress
from dwpz.pipeline.cluster.progress import Meter, display


def test_time_left_ignores_blocks_that_were_already_stored(monkeypatch, caplog):
    clock, posted = SimpleNamespace(now=0), []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    caplog.set_level("INFO", "dwpz")
    meter = Meter(SimpleNamespace(log_event=lambda _, event: posted.append(event)), "run", users=2000)
    with display(2000) as show:
        clock.now = 1
        show(meter.count(1000, failures=0, scored=1000, accuracy=700, resumed=True))
        clock.now = 20
        show(meter.count(200, failures=1, scored=100, accuracy=70, resumed=False))
    assert caplog.messages == ["1,200 of 2,000 users done, 1 failed, 0:01:20 left."]
    assert [(event["rate"], event["accuracy"]) for event in posted] == [(None, 0.7), (10, 0.7)]
