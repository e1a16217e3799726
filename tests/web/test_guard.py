import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import httpx2
import pytest

from tests.web.serving import serving
from vidkg.errors import VidkgError
from vidkg.web import guard
from vidkg.web.answering import Limits
from vidkg.web.guard import Access
from vidkg.web.server import Server, access_for

TOKEN = "a-token-of-some-length"
EVERY_KIND = ["/", "/static/app.js", "/openapi.json", "/api/videos", "/sparql"]


@pytest.mark.parametrize("path", EVERY_KIND)
def test_only_loopback_names_are_served(site, http, path):
    def status(host):
        return http.get(site + path, headers={"Host": host}).status_code

    assert {status(each) for each in ("localhost", "LOCALHOST:9", "127.0.0.1:80", "[::1]:80")} == {
        200
    }
    others = (
        "other.test",
        "localhost.other.test",
        "127.0.0.1.other.test",
        "a@localhost",
        "192.0.2.1",
    )
    assert set(map(status, others)) == {403}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_other_sites_can_neither_read_nor_write(site, http, headers):
    assert http.get(f"{site}/api/videos", headers=headers).status_code == 403
    assert http.post(f"{site}/sparql", data={"query": "ASK {}"}, headers=headers).status_code == 403


def test_a_link_from_elsewhere_opens_a_page_that_cannot_be_framed_or_cached(site, http):
    page = http.get(site, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert page.headers["cache-control"] == "no-store"
    assert http.get(f"{site}/api/status", headers={"Origin": site}).status_code == 200


def test_a_token_is_needed_for_everything(site_library):
    with (
        serving(site_library, Access(TOKEN, ("archive.test",))) as url,
        httpx2.Client(base_url=url, trust_env=False, timeout=300) as client,
    ):
        assert {client.get(path).status_code for path in EVERY_KIND} == {401}
        for wrong in ("Bearer x", "Basic !", "Basic é".encode(), f"Bearer {TOKEN[:-1]}"):
            assert client.get("/", headers={"Authorization": wrong}).status_code == 401
        assert client.get("/", params={"token": "é"}).status_code == 401
        assert client.get("/sparql", auth=("anyone", TOKEN)).status_code == 200
        for host, status in {"archive.test:80": 200, "192.0.2.1": 200, "other.test": 403}.items():
            headers = {"Authorization": f"Bearer {TOKEN}", "Host": host}
            assert client.get("/", headers=headers).status_code == status

        link = client.get("/videos", params={"token": TOKEN, "camera": "gate"})
        assert link.headers["location"] == "/videos?camera=gate"
        assert "HttpOnly" in link.headers["set-cookie"]
        assert client.get("/api/videos").status_code == 200
        assert client.get(f"{url}//other.test?token={TOKEN}").headers["location"] == "/other.test"


AS_NOBODY = """
import encodings.idna, http.client, os, sys
os.setuid(65534)
client = http.client.HTTPConnection(sys.argv[1])
client.request("GET", "/api/videos", headers={"Authorization": f"Bearer {sys.argv[2]}"})
print(client.getresponse().status)
"""


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="it changes its account")
def test_another_account_on_the_machine_needs_a_token(site, site_library):
    def status(url):
        command = [sys.executable, "-c", AS_NOBODY, url.removeprefix("http://"), TOKEN]
        return int(subprocess.check_output(command))

    assert status(site) == 403
    with serving(site_library, Access(TOKEN)) as url:
        assert status(url) == 200


def test_whatever_lets_other_machines_in_gets_a_token(monkeypatch, site_library):
    monkeypatch.delenv("VIDKG_TOKEN", raising=False)
    assert {access_for(host, []).token for host in ("127.0.0.1", "localhost", "::1")} == {None}
    opened = [("0.0.0.0", []), ("::", []), ("", []), ("127.0.0.1", ["proxy.test"])]
    assert len({access_for(*each).token for each in opened} - {None}) == len(opened)
    with pytest.raises(VidkgError, match="needs a token"):
        Server(site_library, "0.0.0.0", 0, Access(), Limits())
    monkeypatch.setenv("VIDKG_TOKEN", TOKEN)
    assert access_for("127.0.0.1", []).token == TOKEN
    monkeypatch.setenv("VIDKG_TOKEN", "short")
    with pytest.raises(VidkgError, match="16 or more"):
        access_for("0.0.0.0", [])


def test_no_request_names_a_file(site, http, footage, tmp_path):
    picture = tmp_path / "private.jpg"
    picture.write_bytes(b"")
    assert "not an IRI" in http.get(f"{site}/api/search", params={"like": str(picture)}).text
    lesson = {"name": "x", "examples": [{"iri": str(footage / "new.mp4"), "relevance": "positive"}]}
    assert "not an IRI" in http.post(f"{site}/api/models", json=lesson).text
    assert http.get(f"{site}/api/clip", params={"iri": str(footage / "new.mp4")}).status_code == 400
    for path in ("/api/videos/new.mp4/file", "/static/%2e%2e/app.py", "/static/..%2fapp.py"):
        assert http.get(site + path).status_code == 404


def test_a_huge_body_is_refused(site, http):
    assert http.post(f"{site}/api/pictures", content=bytes(25_000_001)).status_code == 413


def test_the_command_names_a_missing_library_and_a_taken_port(vidkg, site, site_library):
    assert "there is no library" in vidkg("serve").err
    taken = vidkg("serve", "--port", site.rpartition(":")[2], "--library", site_library.folder.path)
    assert (taken.status, "choose another --port" in taken.err) == (1, True)


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_where_accounts_cannot_be_told_apart_loopback_gets_a_token(monkeypatch, platform):
    monkeypatch.delenv("VIDKG_TOKEN", raising=False)
    monkeypatch.setattr(guard, "sys", SimpleNamespace(platform=platform))
    assert access_for("127.0.0.1", []).is_new


def test_a_connection_that_is_already_closed_is_nobodys():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()) as client:
            ends = client.getsockname(), listener.getsockname()
        assert not guard.is_own_account(*ends)
