"""Runs the commands in deploy/, with a machine's paths and addresses replaced by a test's own."""

import os
import re
import shlex
import shutil
import subprocess

import httpx
import polars as pl
import pytest
import yaml

import dwpz
from tests.cluster.processes import BIN, DEPLOY, Processes, eventually

COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
KUBERNETES = {
    (found["kind"], found["metadata"]["name"]): found
    for path in (DEPLOY / "kubernetes").iterdir()
    for found in yaml.safe_load_all(path.read_text())
}
PODS = {
    "scheduler": KUBERNETES["Deployment", "dwpz-scheduler"]["spec"]["template"],
    "worker": KUBERNETES["Deployment", "dwpz-worker"]["spec"]["template"],
    "job": KUBERNETES["CronJob", "dwpz-nightly"]["spec"]["jobTemplate"]["spec"]["template"],
}
SERVE = KUBERNETES["Deployment", "dwpz-serve"]["spec"]["template"]


@pytest.fixture
def folder(tmp_path):
    shutil.copy(DEPLOY.parent / "jobs/nightly.toml", tmp_path)
    dwpz.synth(tmp_path, users=60, items=40, ratings=900)
    return tmp_path


def assert_published(folder):
    assert dwpz.verify(folder / "store").runs
    assert pl.read_parquet(folder / "exports/top10.parquet")["user"].n_unique() > 50


def test_the_service_publishes_and_cron_speaks_only_of_failure(folder):
    def run(command):
        command = command.replace("/opt/dwpz/bin", str(BIN)).replace("/var/lib/dwpz", shlex.quote(str(folder)))
        command = command.replace("/var/cache", shlex.quote(str(folder / "cache")))
        return subprocess.run(["/bin/sh", "-c", command], capture_output=True, text=True, umask=0o077)

    lines = re.findall(r"^(\w+)=-?(.*)$", (DEPLOY / "systemd/dwpz.service").read_text(), re.MULTILINE)
    unit = dict(lines)
    for cache in unit["CacheDirectory"].split():
        (folder / "cache" / cache).mkdir(parents=True)
    result = run(f"cd {unit['WorkingDirectory']} && {unit['ExecStart']}")
    assert result.returncode == 0, result.stderr
    assert_published(folder)
    afterwards = [command for name, command in lines if name == "ExecStopPost"]
    assert run(" && ".join([f"cd {unit['WorkingDirectory']}", *afterwards])).returncode == 0
    [metrics] = (folder / "cache/dwpz/metrics").iterdir()
    assert metrics.suffix == ".prom" and metrics.read_text() == (folder / "dwpz.prom").read_text()
    assert metrics.stat().st_mode & 0o004 and int(unit["CacheDirectoryMode"], 8) & 0o005 == 0o005
    *_, path, line = (DEPLOY / "crontab").read_text().splitlines()
    cron = f"{path}; {line.split(maxsplit=5)[5]}"
    result = run(cron)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    (folder / "ratings.csv").unlink()
    result = run(cron)
    assert result.returncode == 1 and "ratings.csv" in result.stdout


@pytest.mark.parametrize("recipe", ["compose", "kubernetes"])
def test_a_cluster_recipe_publishes_over_tls_and_serves_with_a_token(folder, recipe):
    if recipe == "compose":
        commands = {role: shlex.split(service["command"]) for role, service in COMPOSE.items()}
        settings, makes_keys = COMPOSE["job"]["environment"], commands["certificates"]
        (folder / "tls").mkdir()
        keys = set()
        for _ in range(2):  # a second start must leave a running scheduler's certificates alone
            script = makes_keys[2].replace("/tls/", f"{folder}/tls/")
            subprocess.run([*makes_keys[:2], script], check=True, env={"PATH": f"{DEPLOY}:{os.environ['PATH']}"})
            keys.add((folder / "tls/keys/key.pem").read_text())
        assert len(keys) == 1
        assert all(COMPOSE[role]["environment"].items() <= settings.items() for role in ("scheduler", "worker"))
    else:
        subprocess.run([DEPLOY / "certificates.sh", folder / "tls"], check=True)
        commands = {role: pod["spec"]["containers"][0]["command"] for role, pod in (PODS | {"serve": SERVE}).items()}
        settings = KUBERNETES["ConfigMap", "dwpz"]["data"]
    environment = {name: value.replace("/tls/", f"{folder}/tls/") for name, value in settings.items()}
    with Processes(folder) as processes:
        # The last of a repeated option counts, so Processes moves every listener to loopback.
        address = processes.scheduler(*commands["scheduler"][2:], **environment)
        assert address.startswith("tls://")
        worker, job = (
            [re.sub(r"(?<=://)(dwpz-)?scheduler:8786", address.partition("://")[2], word) for word in commands[role]]
            for role in ("worker", "job")
        )
        processes.worker(*worker[2:], **environment)
        process = processes.start(*job, **environment)
        assert process.wait(300) == 0, process.log.read_text()
        assert_published(folder)
        service = processes.start(*commands["serve"], "--host=127.0.0.1", "--port=0", DWPZ_TOKEN="secret")
        url = eventually(lambda: re.search(r"http://\S+", service.log.read_text()))[0]
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            assert client.get(SERVE["spec"]["containers"][0]["readinessProbe"]["httpGet"]["path"]).status_code == 200
            assert client.get("/recommend?user=1").status_code == 401
            assert (
                len(client.get("/recommend?user=1", headers={"Authorization": "Bearer secret"}).json()["items"]) == 10
            )


def test_compose_is_valid_and_builds_its_image_once():
    command = ["docker-compose", "-f", DEPLOY / "compose.yaml", "--profile=*", "config"]
    resolved = subprocess.run(command, env=os.environ | {"DWPZ_DATA": "/srv/dwpz"}, capture_output=True, check=True)
    services = yaml.safe_load(resolved.stdout)["services"]
    assert [name for name, service in services.items() if "build" in service] == ["certificates"]
    assert {service["image"] for service in services.values()} == {f"dwpz:{dwpz.__version__}"}
    mounts = {name: {(v["target"], v.get("read_only")) for v in each["volumes"]} for name, each in services.items()}
    assert mounts["scheduler"] == {("/tls", True)} and mounts["serve"] == {("/data", True)}


def test_nothing_is_exposed_or_runs_as_root():
    assert [port for service in COMPOSE.values() for port in service.get("ports", [])] == [
        "127.0.0.1:8787:8787",
        "127.0.0.1:8000:8000",
    ]
    assert {service.get("network_mode", "none") for service in COMPOSE.values()} == {"none"}
    assert {found["spec"]["type"] for (kind, _), found in KUBERNETES.items() if kind == "Service"} == {"ClusterIP"}
    guarded = KUBERNETES["NetworkPolicy", "dwpz"]["spec"]["podSelector"]["matchLabels"]
    for pod in PODS.values():
        assert guarded.items() <= pod["metadata"]["labels"].items()
    assert not guarded.items() <= SERVE["metadata"]["labels"].items()
    assert not any("persistentVolumeClaim" in volume for volume in PODS["scheduler"]["spec"]["volumes"])
    for pod in *PODS.values(), SERVE:
        assert pod["spec"]["securityContext"]["runAsNonRoot"] and "hostNetwork" not in pod["spec"]
    assert re.findall(r"^USER (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]
