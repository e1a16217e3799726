"""Listening: on loopback, or with a token."""

import logging
import os
import re
import secrets
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

import uvicorn

from vidkg.errors import VidkgError
from vidkg.library import Library
from vidkg.web.accounts import can_tell_accounts
from vidkg.web.app import create_app
from vidkg.web.guard import Access, is_loopback
from vidkg.web.workers import Limits

TOKEN_VARIABLE = "VIDKG_TOKEN"
MIN_TOKEN_LENGTH = 16
MAX_HEADER_BYTES = 1_000_000  # a query may come in the URL
SHUTDOWN_S = 1
SWITCH_S = 0.001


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
        self.url = (
            f"http://{f'[{shown}]' if ':' in shown else shown}:{self._socket.getsockname()[1]}"
        )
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
