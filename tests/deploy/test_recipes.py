"""Runs the commands in deploy/, with a machine's paths and addresses replaced by a test's own."""

import re
import shlex
import shutil
import subprocess

import polars as pl
import pytest
import yaml

import dwpz
from tests.cluster.processes import BIN, DEPLOY, Processes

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
        return subprocess.run(["/bin/sh", "-c", command], capture_output=True, text=True)

    unit = dict(re.findall(r"^(\w+)=(.*)$", (DEPLOY / "systemd/dwpz.service").read_text(), re.MULTILINE))
    result = run(f"cd {unit['WorkingDirectory']} && {unit['ExecStart']}")
    assert result.returncode == 0, result.stderr
    assert_published(folder)
    *_, path, line = (DEPLOY / "crontab").read_text().splitlines()
    cron = f"{path}; {line.split(maxsplit=5)[5]}"
    result = run(cron)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    (folder / "ratings.csv").unlink()
    result = run(cron)
    assert result.returncode == 1 and "ratings.csv" in result.stdout


@pytest.mark.parametrize("recipe", ["compose", "kubernetes"])
def test_a_cluster_recipe_publishes(folder, recipe):
    if recipe == "compose":
        commands = {role: shlex.split(service["command"]) for role, service in COMPOSE.items()}
        environment = COMPOSE["job"]["environment"]
    else:
        subprocess.run([DEPLOY / "certificates.sh", folder / "tls"], check=True)
        commands = {role: pod["spec"]["containers"][0]["command"] for role, pod in PODS.items()}
        settings = KUBERNETES["ConfigMap", "dwpz"]["data"]
        environment = {name: value.replace("/tls/", f"{folder}/tls/") for name, value in settings.items()}
    with Processes(folder) as processes:
        # The last of a repeated option counts, so Processes moves every listener to loopback.
        address = processes.scheduler(*commands["scheduler"][2:], **environment)
        assert address.startswith("tcp://" if recipe == "compose" else "tls://")
        worker, job = (
            [re.sub(r"(?<=://)(dwpz-)?scheduler:8786", address.partition("://")[2], word) for word in commands[role]]
            for role in ("worker", "job")
        )
        processes.worker(*worker[2:], **environment)
        process = processes.start(*job, **environment)
        assert process.wait(300) == 0, process.log.read_text()
    assert_published(folder)


def test_nothing_is_exposed_or_runs_as_root():
    assert [port for service in COMPOSE.values() for port in service.get("ports", [])] == ["127.0.0.1:8787:8787"]
    assert not any("network_mode" in service for service in COMPOSE.values())
    assert {found["spec"]["type"] for (kind, _), found in KUBERNETES.items() if kind == "Service"} == {"ClusterIP"}
    guarded = KUBERNETES["NetworkPolicy", "dwpz"]["spec"]["podSelector"]["matchLabels"]
    for pod in PODS.values():
        assert guarded.items() <= pod["metadata"]["labels"].items()
        assert pod["spec"]["securityContext"]["runAsNonRoot"] and "hostNetwork" not in pod["spec"]
    assert re.findall(r"^USER (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]
