"""The options that say where a job runs."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_FILE = click.Path(exists=True, dir_okay=False)


def cluster_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command receives `workers`, `scheduler`, `memory` and `tls`, as ClusterOptions has them."""

    @click.option("--workers", type=click.IntRange(1), help="Start this many worker processes on this machine.")
    @click.option("--scheduler", metavar="ADDRESS", help="Use a running Dask cluster, such as tls://HOST:8786.")
    @click.option(
        "--memory", metavar="SIZE", help="Refuse a job that needs more than this in one process, such as 4GB."
    )
    @click.option("--tls-ca-file", type=_FILE, help="The certificate of the authority that signed the scheduler's.")
    @click.option("--tls-cert", type=_FILE, help="This client's certificate.")
    @click.option("--tls-key", type=_FILE, help="This client's private key.")
    @wraps(command)
    def with_tls(tls_ca_file: str | None, tls_cert: str | None, tls_key: str | None, **options: Any) -> Any:
        files = (tls_ca_file, tls_cert, tls_key)
        if any(files) and not all(files):
            raise click.UsageError("Mutual TLS needs all of --tls-ca-file, --tls-cert and --tls-key.")
        return command(**options, tls=files if all(files) else None)

    return with_tls
