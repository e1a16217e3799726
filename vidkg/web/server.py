"""The ASGI application, and listening for it: on loopback, or with a token."""

import logging
import mimetypes
import os
import re
import secrets
import socket
import sqlite3
import sys
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from importlib import import_module, metadata
from pathlib import Path

import uvicorn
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
from vidkg.web.answering import Limits
from vidkg.web.api import cameras, graph, search, teaching, videos
from vidkg.web.guard import Access, Guard, can_tell_accounts, is_loopback
from vidkg.web.site import Site

STATIC = Path(__file__).with_name("static")
PAGES = (
    *("/", "/videos", "/play", "/cameras", "/camera", "/thing", "/teach", "/query", "/ontology"),
    "/docs",
)
PRELOADED = """vidkg.vision.masks vidkg.models vidkg.indexing.update vidkg.indexing.graph_update
    scipy.spatial"""
MAX_BODY_BYTES = 25_000_000

TOKEN_VARIABLE = "VIDKG_TOKEN"
MIN_TOKEN_LENGTH = 16
MAX_HEADER_BYTES = 1_000_000  # a query may come in the URL
SHUTDOWN_S = 1
SWITCH_S = 0.001


def create_app(library: Library, access: Access, limits: Limits) -> ASGIApp:
    # Before there are threads: two that enter one package by different modules can break it.
    for module in PRELOADED.split():
        import_module(module)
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
    kinds = VidkgError, RequestValidationError, HTTPException, OSError, sqlite3.Error, Exception
    for kind in kinds:
        app.add_exception_handler(kind, _refusal)
    return app


async def _given_once(request: Request) -> None:
    """Refuses a parameter that takes one value and is given two, of which the last would win."""
    given = request.query_params
    if repeated := {name for name in given if len(set(given.getlist(name))) > 1}:
        paths = request.app.openapi()["paths"]
        path = f"/api{request.scope['route'].path.removeprefix('/api')}"
        operation = paths[path][request.method.lower()]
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


def access_for(host: str, other_names: Sequence[str]) -> Access:
    """Whatever lets other machines or accounts in needs a token: the user's, or else a new one."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if token and not re.fullmatch(rf"[\w.~+/=-]{{{MIN_TOKEN_LENGTH},}}", token, re.ASCII):
        raise VidkgError(
            f"{TOKEN_VARIABLE} must be {MIN_TOKEN_LENGTH} or more letters, digits or -._~+/=; "
            "unset it to have one made"
        )
    if not token and is_loopback(host) and not other_names and can_tell_accounts():
        return Access()
    names = tuple(name.lower() for name in (host, socket.gethostname(), *other_names))
    return Access(token or secrets.token_urlsafe(24), names, is_new=not token)


class Server:
    """It listens from the moment it is made, and answers once it is run."""

    def __init__(
        self, library: Library, host: str, port: int, access: Access, limits: Limits
    ) -> None:
        if access.token is None and not is_loopback(host):
            raise VidkgError(f"serving on {host} needs a token; use `access_for`")
        library.folder.require()
        library.index.keep_open()
        self._searcher = library.searcher
        self._socket = _listen(host, port)
        shown = socket.gethostname() if host in ("0.0.0.0", "::") else host
        shown = f"[{shown}]" if ":" in shown else shown
        self.url = f"http://{shown}:{self._socket.getsockname()[1]}"
        config = uvicorn.Config(
            create_app(library, access, limits),
            log_level="error",  # an access log would hold tokens and searches
            access_log=False,
            server_header=False,
            http="h11",
            ws="none",
            h11_max_incomplete_event_size=MAX_HEADER_BYTES,
            timeout_graceful_shutdown=SHUTDOWN_S,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Until Ctrl-C, or `stop`."""
        # A request hands over at every read, and would wait 5 ms each time behind a busy one.
        sys.setswitchinterval(SWITCH_S)
        log = logging.getLogger("uvicorn.error")
        log.addFilter(self._is_running)  # requests that the shutdown cuts off are no faults
        threading.Thread(target=self._prepare, daemon=True).start()
        try:
            self._server.run([self._socket])
        finally:
            log.removeFilter(self._is_running)

    def _prepare(self) -> None:
        with suppress(VidkgError, OSError):  # the first search meets the same, and reports it
            self._searcher.prepare()

    def _is_running(self, _: logging.LogRecord) -> bool:
        return not self._server.should_exit

    def stop(self) -> None:
        self._server.should_exit = True


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0].lower()
        raise VidkgError(
            f"cannot listen on {host}, port {port}: {cause}; choose another --port or --host"
        ) from None
    # Connections inherit it. Without it each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
