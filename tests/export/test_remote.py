"""Credentials and retries, against a scripted server on loopback. Virtuoso covers Digest."""

import logging
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.servers import HOST, free_port
from vidkg import VidkgError
from vidkg.export import remote
from vidkg.export.remote import Remote, checked_url
from vidkg.export.triple_store import _query_url

SECRET = "s3cr3t-wörd"


class Scripted(BaseHTTPRequestHandler):
    """Gives the next status and headers of the script, and repeats what it was sent."""

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append((self.headers["Authorization"], body))
        self.server.target = self.path
        status, headers = self.server.script.pop(0)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(f"you sent\n{self.headers['Authorization']}".encode())

    def do_GET(self):
        """As Blazegraph, which describes itself whatever graph is asked for."""
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"[] a <http://www.w3.org/ns/sparql-service-description#Service> .")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(remote, "RETRY_AFTER_S", (0.0, 0.0))
    with HTTPServer((HOST, 0), Scripted) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


def put(server, *script):
    server.seen = []
    server.script = [each if isinstance(each, tuple) else (each, {}) for each in script]
    with Remote() as client:
        url = checked_url(f"http://{HOST}:{server.server_port}/store?key=hidden")
        client.request("PUT", url, body=b"triples")
    return server.seen


def test_basic_is_sent_only_when_asked_for(server, monkeypatch):
    monkeypatch.setenv(remote.USER, "archive")
    monkeypatch.setenv(remote.PASSWORD, SECRET)
    assert put(server, 200) == [(None, b"triples")]
    seen = put(server, (401, {"WWW-Authenticate": 'Basic realm="x"'}), 200)
    assert seen[1] == (f"Basic {b64encode(f'archive:{SECRET}'.encode()).decode()}", b"triples")
    with pytest.raises(VidkgError, match=r"you sent Basic \*\*\*"):
        put(server, 401, 400)


def test_a_token_is_sent_and_never_shown(server, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv(remote.TOKEN, "abc.def\n")
    assert put(server, 200)[0][0] == "Bearer abc.def"
    with pytest.raises(VidkgError) as error:
        put(server, 400)
    assert "abc.def" not in str(error.value) + caplog.text
    assert "hidden" not in str(error.value)


def test_a_secret_does_not_cross_the_network_unencrypted(monkeypatch):
    monkeypatch.setenv(remote.TOKEN, "abc.def")

    def header(url):  # of a request that is prepared and never sent
        flow = remote._credentials().auth_flow(remote.httpx.Request("PUT", url))
        return next(flow).headers["Authorization"]

    assert header("https://store.invalid") == header("http://localhost") == "Bearer abc.def"
    with pytest.raises(VidkgError, match="use https://"):
        header("http://store.invalid")
    monkeypatch.setenv(remote.PLAIN_HTTP, "1")
    assert header("http://store.invalid") == "Bearer abc.def"


def test_a_store_on_this_machine_is_not_reached_through_a_proxy(server, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{HOST}:{server.server_port}")
    monkeypatch.setenv("no_proxy", "")
    put(server, 200)
    assert server.target.startswith("/store")  # a proxy is asked for the whole URL


def test_only_faults_that_may_pass_are_tried_again(server):
    assert len(put(server, 503, (429, {"Retry-After": "0"}), 201)) == 3
    for script, cause in [
        ((503, 500, 503), "answered 503"),
        ((404,), "answered 404"),
        ((401,), "set VIDKG_STORE_USER"),
        (((307, {"Location": "/moved"}),), "leads to, /moved"),
    ]:
        with pytest.raises(VidkgError, match=cause):
            put(server, *script)
        assert not server.script


def test_a_wrong_address_names_its_cause(street_library):
    for url, cause in [
        (f"http://me:word@{HOST}/store", "leave the user and password out"),
        (f"{HOST}:7878/store", "begins with http"),
        (f"http://{HOST}:{free_port()}/store", "does not answer"),
    ]:
        with pytest.raises(VidkgError, match=cause):
            street_library.push(url)


@pytest.mark.parametrize(
    ("graphs", "queries"),
    [
        ("/ds/data", "/ds/query"),
        ("/repositories/cctv/rdf-graphs/service", "/repositories/cctv"),
        ("/ds", "/ds"),
    ],
)
def test_the_query_address_follows_from_the_usual_forms(graphs, queries):
    assert _query_url(checked_url(f"http://{HOST}{graphs}")).path == queries


def test_a_store_that_ignores_the_graphs_name_is_never_written_to(server, street):
    server.seen = []
    with pytest.raises(VidkgError, match="does not serve graphs"):
        street.push(f"http://{HOST}:{server.server_port}/blazegraph/sparql")
    assert server.seen == []


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_socks_proxy_is_no_obstacle(server, monkeypatch, scheme):
    monkeypatch.setenv("all_proxy", f"{scheme}://{HOST}:{free_port()}")
    assert put(server, 200)
    with Remote() as client:  # a client is made, and nothing is sent
        if scheme == "socks5":
            assert client._client_for(checked_url("https://store.invalid"))
        else:
            with pytest.raises(VidkgError, match="socks5://"):
                client._client_for(checked_url("https://store.invalid"))
