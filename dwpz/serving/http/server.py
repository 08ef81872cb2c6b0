"""Binds an address and runs the service."""

import logging
import os
import socket
from contextlib import suppress

from dwpz.errors import InputError
from dwpz.io.locations import Location
from dwpz.store.store import Store

logger = logging.getLogger(__name__)

_BACKLOG = 2048
# Longer than load balancers keep a connection idle, so that none sends a request on one that is closing.
_KEEP_ALIVE_SECONDS = 75


def serve(store: Location, port: int = 8000, *, host: str = "127.0.0.1", token: str | None = None) -> None:
    """Answer HTTP requests for lists and similar items until interrupted, following each newly published run.

    Parameters
    ----------
    store : path or URL
        A store with a published run. It is only read.
    port : int
        With 0, any free port is taken and logged.
    host : str
        The address to bind. Any but a loopback address needs a token.
    token : str, optional
        What clients must send as ``Authorization: Bearer TOKEN``. By default, the variable DWPZ_TOKEN.

    Examples
    --------
    >>> dwpz.serve("store", port=8000)  # doctest: +SKIP
    """
    try:
        import uvicorn

        from dwpz.serving.http.app import create_app
        from dwpz.serving.http.middleware import is_loopback
        from dwpz.serving.http.protocol import BoundedProtocol
    except ImportError as error:
        raise InputError(
            'The service needs the serve extra. In a clone of dwpz, run: pip install ".[serve]"'
        ) from error
    token = (token or os.environ.get("DWPZ_TOKEN", "")).strip() or None
    if token is None and not is_loopback(host):
        raise InputError(
            f"On {host!r} other machines could read every user's list. Set DWPZ_TOKEN to a secret that clients must "
            "send, such as the output of `openssl rand -hex 32`, or leave --host out."
        )
    app = create_app(Store.open(store), token)
    config = uvicorn.Config(
        app,
        http=BoundedProtocol,
        ws="none",
        log_config=None,
        access_log=False,  # URLs hold users' ids
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=10,
    )
    with _listening(host, port) as listener, suppress(KeyboardInterrupt):
        address = f"[{host}]" if ":" in host else host
        logger.info("Serving on http://%s:%d with docs at /docs", address, listener.getsockname()[1])
        uvicorn.Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
