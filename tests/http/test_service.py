"""`dwpz serve` as a client meets it: a process of its own, on loopback."""

import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import polars as pl
import psutil
import pytest
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

import dwpz
from dwpz.errors import InputError
from tests.cluster.processes import BIN, eventually, listening
from tests.http.conftest import serving


@pytest.fixture(scope="module")
def client(served_store, tmp_path_factory):
    with serving(served_store, tmp_path_factory.mktemp("serve") / "log") as started:
        yield started


def assert_same(reply, expected, *columns):
    assert reply.status_code == 200, reply.text
    rows = pl.DataFrame(reply.json()["items"])
    assert (
        len(rows) and rows.select("item", "rank", *columns).rows() == expected.select("item", "rank", *columns).rows()
    )
    value = "score" if "score" in rows.columns else "similarity"
    assert rows[value].to_list() == pytest.approx(expected[value].to_list(), rel=1e-5)


def test_lists_are_those_of_the_batch_with_the_same_filters(client, served_store):
    assert_same(client.get("/recommend?user=7"), dwpz.recommend(served_store, "7"))
    assert_same(client.get("/recommend?user=nobody&top=3"), dwpz.recommend(served_store, "nobody", top=3))
    filters = {"top": 30, "where": ["price<9"], "deny": ["3", "4"], "max_per": ["category=2"], "columns": ["brand"]}
    expected = dwpz.recommend(served_store, "7", titles=True, because=True, **filters)
    asked = {"user": 7, "titles": True, "because": True, **filters}
    for reply in client.get("/recommend", params=asked), client.post("/recommend", json=asked):
        assert_same(reply, expected, "title", "brand", "because")
    again = dwpz.recommend(served_store, "7", only_repeats=True)
    assert_same(client.get("/recommend?user=7&only_repeats=true"), again)


def test_fresh_events_give_what_the_whole_history_would(client, served_store, shop):
    first = client.get("/recommend?user=7").json()["items"][0]["item"]
    stored = shop.events.filter(user="7").drop("basket")
    fresh = stored[:1].with_columns(item=pl.lit(first), timestamp=datetime(2025, 1, 2), quantity=2).cast(stored.schema)
    expected = dwpz.recommend(served_store, history=pl.concat([stored, fresh]))
    events = [{"item": first, "time": "2025-01-02T01:00:00+01:00", "value": 2}, "retired"]
    reply = client.post("/recommend", json={"user": "7", "events": events})
    assert_same(reply, expected)
    assert first not in expected["item"] and reply.json()["unknown_items"] == ["retired"]


def test_a_store_of_purchases_takes_a_fresh_view_which_does_not_bar_its_item(client):
    def listed(event):
        reply = client.post("/recommend", json={"events": [{"item": "2", "event": event}], "top": 1000})
        return {row["item"] for row in reply.json()["items"]}

    assert listed("view") - listed("purchase") == {"2"}


def test_a_basket_and_similar_items(client, served_store):
    expected = dwpz.recommend(served_store, history=["2", "4"])
    assert_same(client.get("/recommend?item=2&item=4"), expected)
    assert_same(client.post("/recommend", json={"events": [2, "4"]}), expected)
    for together in False, True:
        expected = dwpz.similar(served_store, "2", together=together, top=4).drop("item").rename({"similar": "item"})
        assert_same(client.get("/similar", params={"item": "2", "together": together, "top": 4}), expected)
    assert client.get("/similar?item=retired").status_code == 404


def test_no_field_is_a_path(client, tmp_path):
    (path := tmp_path / "ids.csv").write_text("item\n2\n4\n")
    for reply in client.get(f"/recommend?user=7&allow={path}"), client.get(f"/recommend?item={path}&allow={path}"):
        assert reply.status_code == 422 or reply.json()["items"] == []
    for field in "allow", "events", "exclude", "history", "output":
        assert client.post("/recommend", json={"user": "7", field: str(path)}).status_code == 422
    assert path.read_text() == "item\n2\n4\n"


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b'{"top": 0}',
        b'{"top": 1001}',
        b'{"user": "\\ud800"}',
        b'{"\\ud800": 1}',
        b'{"where": ["colour=red"]}',
        b'{"max_per": ["brand"]}',
        b'{"events": [{"item": "2", "value": NaN}]}',
        b'{"events": [{"item": "2", "time": "soon"}]}',
        b'{"events": [{"item": "2", "event": "teleport"}]}',
        b'{"events": [%s"2"]}' % (b'"2",' * 1000),
        b"[" * 100_000,
    ],
    ids=lambda body: body[:50].decode(),
)
def test_a_bad_request_is_refused_in_a_few_words(client, body):
    reply = client.post("/recommend", content=body, headers={"Content-Type": "application/json"})
    assert reply.status_code in (400, 422) and 0 < len(reply.json()["detail"]) < 500


def test_oversized_requests_are_refused_before_they_end(client):
    def status(start):
        with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30) as connection:
            connection.sendall(start)
            return connection.recv(12)[-3:]

    post = b"POST /recommend HTTP/1.1\r\nHost: localhost\r\n"
    assert status(post + b"Content-Length: 10000000000\r\n\r\n") == b"413"
    assert status(post + b"Transfer-Encoding: chunked\r\n\r\nFFFFFFF\r\n" + b" " * 270_000) == b"413"
    assert status(post + b"Endless: ".ljust(2**21 - len(post) + 1, b"7")) == b"400"
    assert client.get("/recommend", headers={"Cookie": "7" * 70_000}).status_code == 414
    assert client.post("/recommend", content=b" " * 5_000_000).status_code == 413
    assert client.get("/health").json()["status"] == "ok"


def test_docs_and_metrics(client):
    validate(specification := client.get("/openapi.json").json())
    assert set(specification["paths"]) == {"/recommend", "/similar", "/health", "/metrics"}
    assert "openapi.json" in client.get("/docs").text

    def counts():
        families = text_string_to_metric_families(client.get("/metrics").text)
        samples = [sample for each in families for sample in each.samples if sample.name == "dwpz_http_requests_total"]
        return {(sample.labels["route"], sample.labels["status"]): sample.value for sample in samples}

    before = counts().get(("/recommend", "200"), 0)
    client.get("/recommend?user=7")
    client.get("/users/7")
    assert counts()["/recommend", "200"] == before + 1 and ("other", "404") in counts()


def test_it_stays_on_loopback_unless_it_has_a_token(client, served_store):
    assert listening(psutil.Process(client.process.pid)) == {"127.0.0.1"}
    assert client.get("/recommend?user=7", headers={"Host": "rebound.example"}).status_code == 403
    # The store is missing too, so that even a broken check would bind nothing.
    with pytest.raises(InputError, match="DWPZ_TOKEN"):
        dwpz.serve(served_store / "absent", host="0.0.0.0", token=" ")
    taken = subprocess.run([BIN / "dwpz", "serve", served_store, f"--port={client.base_url.port}"], capture_output=True)
    assert taken.returncode == 2 and b"another --port" in taken.stderr


def test_a_token_a_new_run_and_forgetting(served_store, copy_of, tmp_path):
    store, done = copy_of(served_store), threading.Event()
    (tmp_path / "token").write_text("open-sesame\n")
    with serving(store, tmp_path / "log", "--token-file", tmp_path / "token") as client:
        for headers in {}, {"Authorization": "Bearer open"}, {"Authorization": b"Bearer \xff"}:
            assert {client.get(path, headers=headers).status_code for path in ("/recommend", "/metrics")} == {401}
        first = client.get("/health").json()["run"]
        client.headers["Authorization"] = "Bearer open-sesame"

        dwpz.forget(store, "8")
        assert client.get("/recommend?user=8").status_code == 404
        assert client.post("/recommend", json={"user": "8.0", "events": ["2"]}).status_code == 404

        def keep_asking(path):
            replies = []
            while not done.wait(0.02):
                replies.append(client.get(path))
            return [*replies, client.get(path)]

        with ThreadPoolExecutor() as pool:
            asking = [pool.submit(keep_asking, f"/recommend?user=7{more}") for more in ("", "&item=2")]
            try:
                second = dwpz.fit(store, seed=1).plan.run
                assert first not in dwpz.gc(store, keep=1).kept
                eventually(lambda: client.get("/health").json()["run"] == second)
            finally:
                done.set()
        for replies in (each.result() for each in asking):
            assert {reply.status_code for reply in replies} == {200}
            assert list(dict.fromkeys(reply.json()["run"] for reply in replies)) == [first, second]

        store.rename(store.with_name("unmounted"))
        for path in "/recommend?user=8", "/health":
            assert (reply := client.get(path)).status_code == 503 and str(store) not in reply.text
    assert "open-sesame" not in (log := (tmp_path / "log").read_text()) and "Traceback" not in log
