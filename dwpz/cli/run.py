"""dwpz run"""

from pathlib import Path
from typing import Any

import click

import dwpz
from dwpz.cli.cluster_options import cluster_options
from dwpz.cli.unattended import unattended, unattended_options


@click.command()
@click.argument("job")
@unattended_options
@cluster_options
def command(job: str, as_json: bool, metrics: Path | None, **options: Any) -> None:
    """Ingest, fit, check, publish and export, as a job file says.

    Paths in the file are relative to it. After an interruption, the same command resumes.
    """
    with unattended(as_json, metrics) as outcome:
        from dwpz.pipeline.jobs.job_file import read_job

        checked = read_job(job)
        outcome.store = checked.store
        dwpz.run(checked, **options)
