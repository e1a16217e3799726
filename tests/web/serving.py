"""A real server on loopback, and Debian's Chromium, for tests and benchmarks."""

import shutil
import threading
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from vidkg import Library
from vidkg.web.answering import Limits
from vidkg.web.guard import Access
from vidkg.web.server import Server

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]
# Sets `firstFrame` to a promise of the first frame that the next player presents.
WATCH_FIRST_FRAME = """() => {
  window.firstFrame = new Promise((done) => {
    const watch = (video) => video?.requestVideoFrameCallback((_, frame) =>
      getComputedStyle(video).opacity === "0" ? watch(video) : done(frame));
    const main = document.querySelector("main");
    new MutationObserver(() => watch(main.querySelector("video"))).observe(main, {childList: true});
  });
}"""


@contextmanager
def serving(library, access=None, **limits):
    """Gives the server's address."""
    own = Library(library.folder.path)
    server = Server(own, "127.0.0.1", 0, access or Access(), Limits(**limits))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server.url
    finally:
        server.stop()
        thread.join()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        yield browser
        browser.close()
