"""What every request passes first: the access check and the metrics."""

import hmac
import time
from ipaddress import ip_address
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEAD_BYTES = 1 << 16
_WITHOUT_DATA = frozenset({"/health", "/docs", "/openapi.json"})  # a probe or a browser cannot send the token
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


class Access:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if len(scope["query_string"]) + sum(len(name) + len(value) for name, value in headers.raw) > HEAD_BYTES:
            return JSONResponse({"detail": f"The URL and headers pass {HEAD_BYTES:,} bytes. Use POST."}, 414)
        if self._token is None:
            # A web page can point its own name at 127.0.0.1, and then read the replies through its visitor's browser.
            if not is_loopback(_host_name(headers.get("host", "localhost"))):
                return JSONResponse({"detail": "Without a token, only requests for localhost are answered."}, 403)
        elif scope["path"] not in _WITHOUT_DATA:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode("latin-1"), self._token.encode()):
                detail = "Send the token in the header Authorization: Bearer TOKEN."
                return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        return None


def _host_name(header: str) -> str | None:
    try:
        return urlsplit(f"//{header}").hostname
    except ValueError:
        return None


class Measured:
    """Labels come from `routes` alone, so no request can add a series or put an id in one."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry, routes: frozenset[str]) -> None:
        self._app, self._routes = app, routes
        self._requests = Counter("dwpz_http_requests", "Requests answered.", ["route", "status"], registry=registry)
        self._seconds = Histogram(
            "dwpz_http_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        status, began = 500, time.perf_counter()

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            route = scope["path"] if scope["path"] in self._routes else "other"
            self._requests.labels(route, status).inc()
            self._seconds.labels(route).observe(time.perf_counter() - began)
