"""Who may ask: the Host, Origin and token of every request, and the headers of every answer."""

import base64
import hashlib
import hmac
import ipaddress
import os
import re
import socket
import struct
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; media-src 'self' blob:; object-src 'none'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}
_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d+)?")
_NOT_PAGES = ("/api/", "/sparql")

Address = tuple[str, int]

# Of Linux's sock_diag(7): a netlink header, then inet_diag_req_v2.
_SOCK_DIAG, _BY_FAMILY, _REQUEST, _ANY = 4, 20, 1, 0xFFFFFFFF
_HEADER, _QUESTION, _ENDS = struct.Struct("IHH8x"), struct.Struct("BB2xI"), "!HH16s16s4xII"
_OWNER, _OWNER_AT = struct.Struct("II"), 80  # its uid and inode


@dataclass(frozen=True)
class Access:
    """With no token, only this account's requests to loopback are answered."""

    token: str | None = field(default=None, repr=False)
    host_names: tuple[str, ...] = ()  # in lower case; they count only with a token
    is_new: bool = False  # the token was made for this run, so its user has yet to be told it


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        # Ports share cookies, so each token gets a cookie of its own.
        self._cookie = f"vidkg-{hashlib.sha256((access.token or '').encode()).hexdigest()[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                # Footage stays out of the browser's disk cache, which would outlive its removal.
                static = scope["path"].startswith("/static/")
                headers["Cache-Control"] = "no-cache" if static else "no-store"
            await send(message)

        instead = self._answer(Request(scope)) if scope["type"] == "http" else None
        await (instead or self._app)(scope, receive, send_with_headers)

    def _answer(self, request: Request) -> Response | None:
        """None lets the request through."""
        if not self._knows(request.headers.get("host", "").lower()):
            cure = "open the address that vidkg printed, or serve with --allow-host NAME"
            return PlainTextResponse(f"this host name is not served; {cure}", 403)
        if _from_another_site(request):
            return PlainTextResponse("requests from other web sites are refused", 403)
        token = self._access.token
        if token is None:
            client, server = request.scope["client"], request.scope["server"]
            if client and not is_own_account(client, server):
                cure = "to share it, serve with VIDKG_TOKEN set"
                return PlainTextResponse(f"another account runs this server; {cure}", 403)
            return None
        if request.method == "GET" and _same(request.query_params.get("token", ""), token):
            return self._sign_in(request, token)
        if any(_same(offered, token) for offered in self._offered(request)):
            return None
        return PlainTextResponse(
            "a token is needed; open the link that vidkg printed, or give it as the password",
            401,
            {"WWW-Authenticate": 'Basic realm="vidkg", charset="UTF-8"'},
        )

    def _knows(self, host: str) -> bool:
        """A name that we do not know may have been pointed at us by another site's DNS."""
        parts = _HOST.fullmatch(host)
        if not parts:
            return False
        name = parts["ipv6"] or parts["name"]
        remote = _address(name) is not None or name in self._access.host_names
        return is_loopback(name) or (remote and self._access.token is not None)

    def _offered(self, request: Request) -> list[str]:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            with suppress(ValueError):
                given = base64.b64decode(given).decode().partition(":")[2]
        return [given.strip(), request.cookies.get(self._cookie, "")]

    def _sign_in(self, request: Request, token: str) -> Response:
        """Moves the token from the address bar to a cookie."""
        query = request.url.remove_query_params("token").query
        path = "/" + quote(request.scope["path"].lstrip("/"))
        response = RedirectResponse(f"{path}?{query}" if query else path, 303)
        secure = request.url.scheme == "https"
        response.set_cookie(self._cookie, token, httponly=True, samesite="lax", secure=secure)
        return response


def _from_another_site(request: Request) -> bool:
    """Following a link to a page is allowed: it changes nothing, and the other site sees none."""
    headers = request.headers
    origin = headers.get("origin")
    if origin is not None and origin.partition("://")[2].lower() != headers["host"].lower():
        return True
    opens_a_page = (
        request.method == "GET"
        and headers.get("sec-fetch-dest") == "document"
        and not request.scope["path"].startswith(_NOT_PAGES)
    )
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not opens_a_page


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _same(offered: str, token: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), token.encode())


def can_tell_accounts() -> bool:
    """Tries it on a connection of our own. macOS, Windows and some sandboxes do not say."""
    with (
        suppress(OSError),
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
    ):
        return is_own_account(client.getsockname(), listener.getsockname())
    return False


def is_own_account(client: Address, server: Address) -> bool:
    """Root's counts too: it can read the library anyway. False where the system does not say."""
    if sys.platform != "linux":
        return False
    source, target = (ipaddress.ip_address(each[0]) for each in (client, server))
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    body = _QUESTION.pack(family, socket.IPPROTO_TCP, _ANY)
    body += struct.pack(_ENDS, client[1], server[1], source.packed, target.packed, _ANY, _ANY)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as kernel:
            kernel.send(_HEADER.pack(_HEADER.size + len(body), _BY_FAMILY, _REQUEST) + body)
            reply = kernel.recv(4096)
    except OSError:
        return False
    if _HEADER.unpack_from(reply)[1] != _BY_FAMILY:
        return False
    uid, inode = _OWNER.unpack_from(reply, _OWNER_AT)
    return inode != 0 and uid in (0, os.geteuid())  # a closed socket reads as root's
