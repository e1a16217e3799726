"""The ASGI application: its routes, pages and error answers."""

import mimetypes
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module, metadata
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp

from vidkg.errors import NameTaken, VidkgError
from vidkg.library import Library
from vidkg.storage.files import printable
from vidkg.web import protocol
from vidkg.web.api import cameras, graph, search, teaching, videos
from vidkg.web.guard import Access, Guard
from vidkg.web.site import Site
from vidkg.web.workers import Limits

STATIC = Path(__file__).with_name("static")
PAGES = (
    *("/", "/videos", "/play", "/cameras", "/camera", "/thing", "/teach", "/query", "/ontology"),
    "/docs",
)
MAX_BODY_BYTES = 25_000_000


def create_app(library: Library, access: Access, limits: Limits) -> ASGIApp:
    # Before there are threads: two that enter one package by different modules can break it.
    for package in ("vision.masks", "models"):
        import_module(f"vidkg.{package}")
    app = create_api()
    app.state.site = Site(library, limits)
    return Guard(RequestBodyLimitMiddleware(app, MAX_BODY_BYTES), access)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    app.state.site.workers.close()


def create_api() -> FastAPI:
    """The routes alone, with no library and no guard."""
    app = FastAPI(
        title="vidkg",
        version=metadata.version("vidkg"),
        description="Times are seconds from a video's start. Points are fractions of the picture.",
        lifespan=_lifespan,
        docs_url=None,  # FastAPI's own pages load their scripts from the internet
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for group in (search, videos, cameras, graph, teaching):
        app.include_router(group.router, prefix="/api", dependencies=[Depends(_given_once)])
    app.include_router(protocol.router)
    for path in PAGES:
        app.add_route(path, _page, ["GET"], include_in_schema=False)
    mimetypes.add_type("text/javascript", ".js")  # Windows may have it registered as plain text
    app.mount("/static", StaticFiles(directory=STATIC))
    for kind in (
        VidkgError,
        RequestValidationError,
        HTTPException,
        OSError,
        sqlite3.Error,
        Exception,
    ):
        app.add_exception_handler(kind, _refusal)
    return app


async def _given_once(request: Request) -> None:
    """Refuses a parameter that takes one value and is given two, of which the last would win."""
    given = request.query_params
    if repeated := {name for name in given if len(set(given.getlist(name))) > 1}:
        paths = request.app.openapi()["paths"]
        operation = paths[f"/api{request.scope['route'].path.removeprefix('/api')}"][
            request.method.lower()
        ]
        for each in operation.get("parameters", ()):
            kinds = {kind.get("type") for kind in each["schema"].get("anyOf", [each["schema"]])}
            if each["name"] in repeated and "array" not in kinds:
                raise VidkgError(f"{each['name']} takes one value, and was given several")


async def _page(_: Request, status: int = 200) -> Response:
    return FileResponse(STATIC / "index.html", status)


async def _refusal(request: Request, error: Exception) -> Response:
    status, reason, headers = 400, str(error), None
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc'][1:])) or 'the body'}: {first['msg']}"
    elif isinstance(error, HTTPException):
        status, reason, headers = error.status_code, error.detail, error.headers
        if status == 404 and not request.scope["path"].startswith(("/api/", "/static/")):
            return await _page(request, status)
    elif isinstance(error, NameTaken):
        status, reason = 409, f"{error}; choose another name, or ask to replace it"
    elif isinstance(error, OSError | sqlite3.Error):
        status, reason = 500, f"the library cannot be used ({error}); check its disk"
    elif not isinstance(error, VidkgError):
        status, reason = 500, "vidkg has a fault; its terminal shows where"
    return JSONResponse({"error": printable(reason)}, status, headers)
