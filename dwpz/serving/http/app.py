"""The routes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, Info, ProcessCollector, generate_latest
from pydantic_core import to_json

from dwpz import __version__
from dwpz.errors import DwpzError, InputError
from dwpz.io.locations import is_url
from dwpz.serving.errors import ForgottenUser, UnknownId
from dwpz.serving.http import messages
from dwpz.serving.http.following import Follower
from dwpz.serving.http.middleware import Access, Measured
from dwpz.serving.http.queries import parameters_of, parsed
from dwpz.serving.online import FreshEvent, Listing, Online
from dwpz.store.pointer import read_pointer
from dwpz.store.store import Store

logger = logging.getLogger(__name__)

BODY_BYTES = 1 << 18
_THREADS = 16  # they mostly wait for the list of forgotten users, on S3
# FastAPI would send URLs, which hold users' ids, to any collector that the environment names.
_NO_TELEMETRY: Any = dict.fromkeys(("auto_configure", "tracing", "metrics", "logs"), False)
_REFUSALS: dict[int | str, dict[str, Any]] = {
    404: {"model": messages.Refusal, "description": "The user was forgotten, or the item is unknown."},
    422: {"model": messages.Refusal, "description": "A field or a filter cannot be used."},
    503: {"model": messages.Refusal, "description": "The store cannot be read."},
}


def create_app(store: Store, token: str | None = None) -> FastAPI:
    follower, threads = Follower(store), ThreadPoolExecutor(_THREADS, "dwpz-request")
    is_local = not is_url(store.location)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with follower.following(), threads:
            yield

    async def answered(compute: Callable[..., Any], *arguments: Any) -> Response:
        ask = partial(compute, *arguments)
        return _json(await asyncio.get_running_loop().run_in_executor(threads, follower.answer, ask))

    app = FastAPI(
        title="dwpz",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        responses=_REFUSALS,
        max_body_size=BODY_BYTES,
        telemetry=_NO_TELEMETRY,
    )

    @app.get("/recommend", response_model=messages.ListReply, openapi_extra=parameters_of(messages.ListQuery))
    async def recommend(request: Request) -> Response:
        """A user's list, a list for a basket of items, or one for both."""
        asked, online = parsed(request, messages.ListQuery), follower.online
        # On a disk, finding a stored list is quicker than handing the request to a thread.
        if is_local and asked.user and not asked.item and (found := online.stored(asked.user, asked.options())):
            return _json(_list_reply(found, online))
        return await answered(_listed, asked, [FreshEvent(item) for item in asked.item])

    @app.post("/recommend", response_model=messages.ListReply)
    async def recommend_from_events(asked: messages.ListRequest) -> Response:
        """A list from fresh events, after the user's stored ones if a user is named. Nothing is stored."""
        return await answered(_listed, asked, [event.fresh() for event in asked.events])

    @app.get("/similar", response_model=messages.SimilarReply, openapi_extra=parameters_of(messages.SimilarQuery))
    async def similar(request: Request) -> Response:
        """Items like this one, or items that are bought with it."""
        return await answered(_alike, parsed(request, messages.SimilarQuery))

    @app.get("/health", response_model=messages.Health)
    def health() -> Response:
        """Whether a run is loaded and its store can be read."""
        read_pointer(Store.open(store))
        return _json({"status": "ok", "run": follower.online.run_id})

    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    served = Info("dwpz_http_run", "The run that answers.", registry=registry)
    behind = Gauge("dwpz_http_behind", "1 while the published run cannot be loaded.", registry=registry)

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """For Prometheus."""
        served.info({"run": follower.online.run_id})
        behind.set(follower.is_behind)
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    if token is not None:
        schema = app.openapi()  # kept by the app, so that the docs page offers a field for the token
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
    app.add_exception_handler(RequestValidationError, _invalid)
    app.add_exception_handler(DwpzError, _refused)
    app.add_middleware(Access, token=token)
    app.add_middleware(Measured, registry=registry, routes=frozenset(app.openapi()["paths"]))
    return app


def _listed(asked: messages.ListFields, fresh: Sequence[FreshEvent], online: Online) -> dict[str, Any]:
    return _list_reply(online.recommend(asked.user, fresh, asked.options()), online)


def _alike(asked: messages.SimilarQuery, online: Online) -> dict[str, Any]:
    return {"items": online.similar(asked.item, asked.options(), asked.together), "run": online.run_id}


def _list_reply(found: Listing, online: Online) -> dict[str, Any]:
    return {"items": found.items, "basis": found.basis, "unknown_items": found.unknown_items, "run": online.run_id}


def _json(content: Any, status: int = 200) -> Response:
    """Replies are not validated against their models, which would cost more than finding a stored list."""
    body = to_json(content, inf_nan_mode="null")
    return Response(body, status, {"Cache-Control": "no-store"}, "application/json")


async def _invalid(request: Request, error: Any) -> Response:
    problems = [f"{'.'.join(map(str, found['loc']))[:100]}: {found['msg']}" for found in error.errors()[:3]]
    return _json({"detail": "; ".join(problems).encode(errors="replace").decode()}, 422)


async def _refused(request: Request, error: Exception) -> Response:
    if isinstance(error, InputError):
        return _json({"detail": str(error)}, 404 if isinstance(error, ForgottenUser | UnknownId) else 422)
    logger.error("%s", error)
    return _json({"detail": "The store cannot be read. The service's log says why."}, 503)
