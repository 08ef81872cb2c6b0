"""Real servers on loopback, as fixtures: PostgreSQL, moto's S3, and SeaweedFS."""

import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.parse
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import pytest

PASSWORD = "hunter2-p@ss/w:rd#1"
KEY, SECRET = "dummy-key-id", "dummy-secret"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_until(works, process, log):
    deadline = time.monotonic() + 120
    while not works():
        assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
        time.sleep(0.05)


@contextmanager
def running(command, log, stop=signal.SIGKILL, **options):
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


@pytest.fixture(scope="session", autouse=True)
def _no_aws_account():
    """No test may find the developer's credentials, or ask a cloud's metadata service for some."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG":
            patch.setenv(name, os.devnull)
        yield


@pytest.fixture(scope="session")
def postgresql_server():
    """The URL of a server, without a database's name."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert found, "These tests need PostgreSQL's server: apt-get install postgresql"
    programs, [port] = Path(found).resolve().parent, free_ports(1)
    with tempfile.TemporaryDirectory() as name:
        folder, options = Path(name), {"cwd": name}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        (folder / "password").write_text(PASSWORD)
        initdb = [programs / "initdb", "data", "-U", "shop", "-A", "password", "--pwfile=password", "-N", "-E", "UTF8"]
        subprocess.run([*initdb, "--no-locale"], check=True, capture_output=True, **options)
        server = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        with running(server, folder / "log", signal.SIGQUIT, **options) as process:
            wait_until(lambda: subprocess.run(ready, check=False).returncode == 0, process, folder / "log")
            yield f"postgresql://shop:{urllib.parse.quote(PASSWORD, safe='')}@127.0.0.1:{port}"


@pytest.fixture
def postgresql(postgresql_server):
    """The URL of a new, empty database."""
    from adbc_driver_postgresql import dbapi

    name = f"test_{uuid4().hex}"
    with dbapi.connect(f"{postgresql_server}/postgres", autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {name}")
    return f"{postgresql_server}/{name}"


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    return f"sqlite:///{tmp_path}/shop.db" if request.param == "sqlite" else request.getfixturevalue("postgresql")


def use_s3(endpoint, monkeypatch):
    """Point this process, and those that it starts from now on, at an S3 server."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    settings = {"ENDPOINT_URL": endpoint, "ALLOW_HTTP": "true", "REGION": "us-east-1"}
    for name, value in (settings | {"ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET}).items():
        monkeypatch.setenv(f"AWS_{name}", value)


def new_bucket(endpoint, monkeypatch):
    import boto3

    use_s3(endpoint, monkeypatch)
    name = f"test-{uuid4().hex}"
    boto3.Session().client("s3").create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture(scope="session")
def s3_server():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # or every failure would list thousands of requests
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The URL of a new bucket on moto's server, which runs in this process and checks no signatures."""
    return new_bucket(s3_server, monkeypatch)


@pytest.fixture(scope="session")
def seaweedfs_server(tmp_path_factory):
    """The endpoint of a real S3 server, which checks signatures and has conditional writes."""
    weed = shutil.which("weed")
    assert weed, "These tests need SeaweedFS's `weed` on the PATH: micromamba create -p DIR -c conda-forge seaweedfs"
    folder = tmp_path_factory.mktemp("seaweedfs")
    account = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [account]}))
    listeners = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(listeners, free_ports(len(listeners)), strict=True))
    options = ports | {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3.port.iceberg": 0, "master.telemetry": "false"}
    options |= {"dir": ".", "filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock", "s3.config": "s3.json"}
    options |= {"master.peers": "none", "master.volumeSizeLimitMB": 256, "volume.max": 200, "volume.minFreeSpace": 0}
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"

    def answers():
        with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
            return True

    command = [weed, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
    with running(command, folder / "log", cwd=folder, env={"HOME": str(folder), "TMPDIR": str(folder)}) as process:
        wait_until(answers, process, folder / "log")
        yield endpoint


@pytest.fixture
def real_bucket(seaweedfs_server, monkeypatch):
    """The URL of a new bucket on SeaweedFS."""
    return new_bucket(seaweedfs_server, monkeypatch)
