"""Slow, failing and oddly named S3, and where its credentials come from."""

import errno
import os
import pickle
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import psutil
import pytest

from dwpz.errors import BusyError, InputError, StoreError
from dwpz.io import locations, s3
from dwpz.io.locations import exists, failing_clearly, object_store
from dwpz.store.store import Store
from tests.servers import KEY, SECRET, use_s3

MEGABYTE = b"x" * (1 << 20)


class Troubled(BaseHTTPRequestHandler):
    """Answers after the troubles that the server lists, and moves a megabyte every 0.1 s."""

    def do_GET(self):
        trouble = self.server.troubles.pop() if self.server.troubles else None
        if trouble == "stall":
            self.rfile.read(1)
        elif trouble:
            self.send_error(trouble)
        else:
            self.reply(15)

    def do_PUT(self):
        for _ in range(int(self.headers["Content-Length"]) >> 20):
            self.rfile.read(len(MEGABYTE))
            time.sleep(0.1)
        self.reply(0)

    def reply(self, megabytes):
        self.send_response(200)
        self.send_header("Content-Length", str(megabytes << 20))
        self.send_header("ETag", '"tag"')
        self.send_header("Last-Modified", self.date_time_string())
        self.end_headers()
        for _ in range(megabytes):
            self.wfile.write(MEGABYTE)
            time.sleep(0.1)


def test_transfers_outlast_the_read_timeout_a_stall_and_errors(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Troubled) as server:
        server.troubles = [*[503] * 8, "stall"]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        use_s3(f"http://127.0.0.1:{server.server_port}", monkeypatch)
        monkeypatch.setenv("AWS_READ_TIMEOUT", "1s")
        monkeypatch.setitem(s3.RETRIES, "backoff", {"init_backoff": timedelta(milliseconds=1)})
        files = Store("s3://slow/store").files
        assert files.get(["large"]) == [15 * MEGABYTE] and not server.troubles
        files.put({"large": 15 * MEGABYTE})
        server.shutdown()


@pytest.mark.parametrize("prefix", ["x#1", "a%20b", "two words/é+[1]"])
def test_a_prefix_means_what_it_says(bucket, prefix):
    Store.create(f"{bucket}/{prefix}")
    [found] = boto3.Session().client("s3").list_objects_v2(Bucket=bucket[5:])["Contents"]
    assert found["Key"] == f"{prefix}/zarr.json"
    assert exists(f"{bucket}/{prefix}") and exists(f"{bucket}/{prefix}/zarr.json") and exists(bucket)
    assert not exists(f"{bucket}/{prefix[:-1]}")


@pytest.mark.parametrize("url", ["s3://b/a//b", "s3://b//a", "s3://b/a/../b", "s3://", "s3://b c/d", "gs://b/a"])
def test_an_impossible_url_is_a_message(url):
    for use in Store, exists, object_store:
        with pytest.raises(InputError):
            use(url)


def test_a_profile_gives_the_keys_and_endpoint(real_bucket, seaweedfs_server, tmp_path, monkeypatch):
    for name in "ENDPOINT_URL", "REGION", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY":
        monkeypatch.delenv(f"AWS_{name}")
    store = pickle.loads(pickle.dumps(Store(f"{real_bucket}/store")))  # as on a scheduler, which has no credentials
    with pytest.raises(InputError, match="none were found"):
        Store.create(store)
    profile = "[profile {}]\naws_access_key_id={}\naws_secret_access_key={}\nregion=eu-west-1\nendpoint_url={}\n"
    secrets = {"shop": SECRET, "stale": "wrong"}
    (tmp_path / "config").write_text("".join(profile.format(n, KEY, s, seaweedfs_server) for n, s in secrets.items()))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    for name, failure, message in ("typo", InputError, "typo"), ("stale", StoreError, "403"):
        monkeypatch.setenv("AWS_PROFILE", name)
        with pytest.raises(failure, match=message) as caught:
            Store.create(store.location)
        assert KEY not in str(caught.value)
    monkeypatch.setenv("AWS_PROFILE", "shop")
    Store.create(store.location).files.put({"large": MEGABYTE})
    assert exists(f"{store.location}/large")


def test_the_real_server_is_on_loopback_and_gives_the_lock_to_one(real_bucket):
    [weed] = [child for child in psutil.Process().children() if child.name() == "weed"]
    assert {found.laddr.ip for found in weed.net_connections() if found.status == "LISTEN"} == {"127.0.0.1"}
    with Store.create(real_bucket).files.lock(), pytest.raises(BusyError), Store(real_bucket).files.lock():
        pass


def test_a_full_disk_is_the_stores_exit_code(tmp_path):
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    for error in full, OSError(f"{full.strerror} (os error {errno.ENOSPC})"):
        with pytest.raises(StoreError, match="Free some space"), failing_clearly("write lists.csv"):
            raise error


def test_macos_is_asked_to_empty_the_drives_cache(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(locations.fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(locations.fcntl, "fcntl", lambda handle, request: asked.append(request))
    Store(tmp_path).files.put({"pointer": b"1"}, durable=True)
    assert asked == [51, 51]  # the file and its folder
