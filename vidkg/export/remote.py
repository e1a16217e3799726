"""HTTP to a triple store: credentials from the environment, retries, and one-line errors."""

import os
import time
from base64 import b64encode
from collections.abc import Generator, Mapping, Set
from typing import Self

import httpx2 as httpx

from vidkg.errors import VidkgError

USER, PASSWORD, TOKEN = "VIDKG_STORE_USER", "VIDKG_STORE_PASSWORD", "VIDKG_STORE_TOKEN"
PLAIN_HTTP = "VIDKG_STORE_PLAIN_HTTP"
LOOPBACK = ("localhost", "127.0.0.1", "::1")
RETRY_AFTER_S: tuple[float, ...] = (0.5, 2.0, 5.0, 15.0)
LONGEST_WAIT_S = 120.0  # of what a server asks for with Retry-After
TIMEOUT = httpx.Timeout(600.0, connect=10.0)
PASSING_STATUSES = frozenset({408, 429, 500, 502, 503, 504})

_NO_CONNECTION = httpx.ConnectError, httpx.ConnectTimeout


class Refused(VidkgError):
    """The server answered with an error."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Remote:
    def __init__(self, passing: Set[int] = PASSING_STATUSES) -> None:
        self._passing = passing
        self._auth = _credentials()
        self._clients: dict[bool, httpx.Client] = {}
        self._has_answered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for client in self._clients.values():
            client.close()

    def _client_for(self, url: httpx.URL) -> httpx.Client:
        """A proxy in the environment is never handed what is meant for this machine."""
        if (is_local := url.host in LOOPBACK) not in self._clients:
            direct = httpx.HTTPTransport() if is_local else None
            try:
                client = httpx.Client(auth=self._auth, timeout=TIMEOUT, transport=direct)
            except ValueError:  # its text may hold the proxy's password
                raise VidkgError(
                    "the proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used; begin it "
                    "with http://, https:// or socks5://"
                ) from None
            self._clients[is_local] = client
        return self._clients[is_local]

    def request(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
    ) -> httpx.Response:
        """Tries again while the fault may pass, so the request must be safe to repeat."""
        pauses_s = iter(RETRY_AFTER_S)
        while True:
            asked_s = 0.0
            try:
                response = self._client_for(url).request(method, url, headers=headers, content=body)
            except httpx.HTTPError as error:
                cause = _safe(str(error)) or type(error).__name__
                fault = VidkgError(f"{shown(url)} does not answer ({cause}); check that it runs")
                # A mistyped address is reported at once.
                may_pass = self._has_answered or not isinstance(error, _NO_CONNECTION)
            else:
                self._has_answered = True
                if response.is_success:
                    return response
                fault = Refused(_refusal(url, response), response.status_code)
                may_pass = response.status_code in self._passing
                asked = response.headers.get("Retry-After", "")
                asked_s = min(float(asked), LONGEST_WAIT_S) if asked.isdecimal() else 0.0
            pause_s = next(pauses_s, None)
            if pause_s is None or not may_pass:
                raise fault
            time.sleep(max(pause_s, asked_s))


def checked_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.userinfo:
        raise VidkgError(f"leave the user and password out of the URL; set {USER} and {PASSWORD}")
    if url.scheme not in ("http", "https") or not url.host:
        raise VidkgError("the store's address must be a URL that begins with http:// or https://")
    return url.copy_with(fragment=None)


def shown(url: httpx.URL) -> str:
    """Without the parameters, which may hold a key."""
    return str(url.copy_with(query=None))


def _refusal(url: httpx.URL, response: httpx.Response) -> str:
    said = f"{shown(url)} answered {response.status_code} {_safe(response.reason_phrase)}"
    if response.status_code in (401, 403):
        given = os.environ.get(USER) or os.environ.get(TOKEN)
        cure = "check the credentials and their rights in" if given else "set"
        return f"{said}; {cure} {USER} and {PASSWORD}, or {TOKEN}"
    if response.is_redirect:  # following it could hand the credentials to another host
        target = _safe(response.headers.get("Location", ""))
        return f"{said}; give the URL that it leads to, {target}"
    is_page = "html" in response.headers.get("Content-Type", "")
    detail = "" if is_page else _safe(response.text)
    misdirected = not detail or response.status_code in (404, 405, 415)
    return said + (detail and f" ({detail})") + "; check the URL" * misdirected


def _safe(text: str) -> str:
    """One short line of a server's words, which may repeat what it was sent."""
    secrets = [os.environ.get(name, "").strip() for name in (PASSWORD, TOKEN)]
    for secret in filter(None, [*secrets, _basic().partition(" ")[2]]):
        text = text.replace(secret, "***")
    return " ".join(text.split())[:200]


def _basic() -> str:
    pair = f"{os.environ.get(USER, '')}:{os.environ.get(PASSWORD, '')}"
    return f"Basic {b64encode(os.fsencode(pair)).decode()}"


def _credentials() -> httpx.Auth | None:
    if token := os.environ.get(TOKEN, "").strip():
        if not (token.isascii() and token.isprintable()):
            raise VidkgError(f"{TOKEN} holds characters that a token cannot have; copy it again")
        return _Header(f"Bearer {token}")
    return _AsChallenged() if os.environ.get(USER) else None


class _Header(httpx.Auth):
    def __init__(self, value: str) -> None:
        self._value = value

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        url = request.url
        if url.scheme == "http" and url.host not in LOOPBACK and os.environ.get(PLAIN_HTTP) != "1":
            raise VidkgError(
                f"{shown(url)} would show the password or token to the network; use https://, or "
                f"set {PLAIN_HTTP}=1 if you trust that network"
            )
        request.headers["Authorization"] = self._value
        yield request


class _AsChallenged(httpx.Auth):
    """Digest or Basic, as the server asks. One that takes Digest never sees the password."""

    def __init__(self) -> None:
        self._chosen: httpx.Auth | None = None

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if self._chosen is None:
            response = yield request
            if response.status_code not in (401, 403):
                return
            offered = response.headers.get_list("WWW-Authenticate")
            if any(each.lower().startswith("digest ") for each in offered):
                names = (os.fsencode(os.environ.get(name, "")) for name in (USER, PASSWORD))
                self._chosen = httpx.DigestAuth(*names)
            else:
                self._chosen = _Header(_basic())
        yield from self._chosen.auth_flow(request)
