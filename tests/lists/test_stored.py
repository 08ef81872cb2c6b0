"""Every kind of validation split gives results that the store accepts."""

import polars as pl
import pytest

import dwpz
from dwpz.data.synth.shop import planted_shop


@pytest.mark.parametrize("clock", ["time", "position", "none"])
def test_a_log_is_fitted_and_served_through_a_store(tmp_path, clock):
    shop = planted_shop(users=80, items=60, events=2500)
    times = {"time": [pl.col("timestamp")], "position": [pl.col("timestamp").rank("dense").over("user").alias("time")]}
    dwpz.ingest(shop.events.select("user", "item", *times.get(clock, [])), shop.items, users=shop.users, store=tmp_path)
    dwpz.fit(tmp_path)
    assert len(dwpz.recommend(tmp_path, top=3)) == 3 * 80
