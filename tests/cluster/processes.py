"""Dask's own commands as separate processes, with every listener on loopback."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
DEPLOY = Path(__file__).parents[2] / "deploy"


def eventually(look, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def listening(process):
    family = [process, *process.children(recursive=True)]
    return {c.laddr.ip for member in family for c in member.net_connections() if c.status == psutil.CONN_LISTEN}


class Processes:
    def __init__(self, folder):
        self.folder, self.started = folder, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()
            process.wait()

    def start(self, program, *arguments, **environment):
        log = self.folder / f"{len(self.started)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [BIN / program, *map(str, arguments)],
                env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | environment,
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )
        process.log = log
        self.started.append(process)
        return process

    def scheduler(self, *options, **environment):
        """Returns its address."""
        file = self.folder / "scheduler.json"
        listeners = ("--host=127.0.0.1", "--port=0", "--dashboard-address=127.0.0.1:0", "--no-dashboard")
        self.start("dask", "scheduler", *options, *listeners, "--scheduler-file", file, **environment)
        eventually(lambda: file.exists() and file.read_text().endswith("}"))
        return json.loads(file.read_text())["address"]

    def worker(self, address, *options, **environment):
        listeners = ("--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard")
        return self.start("dask", "worker", address, *options, *listeners, "--nthreads=1", "--no-nanny", **environment)
