"""The web app on 100,000 objects: answers to 8 clients at once, and the start of playback.

python -m benchmarks.web --library DIR [--visits 10] [--only load|playback]

Each client goes through visits of four steps: a search drawn at random with its pictures; a facet;
a hit's page and player; "more like this" and a list. Most searches are new to the server.
"""

import argparse
import json
import random
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from urllib.parse import urlencode

import av
import numpy as np
import psutil

from benchmarks.common import DATA, VIDKG, video_in
from benchmarks.large_library import FILE_S, add_library_option, working_copy
from tests.web.serving import WATCH_FIRST_FRAME, chromium
from vidkg import Library

CLIENTS = 8
PAUSES_S = 1.0, 0.0  # between steps, on average: a very quick person, then a program
PICTURES_A_VISIT = 12
IDLE_PERCENT = 10
COLOURS = "", "", "red", "white", "black", "blue", "grey"
CLASSES = "car", "truck", "van", "bus", "motorcycle", "vehicle"
DETAILS = (
    *("", "", "", "going left", "going right", "with a roof rack", "with a trailer"),
    *("on 2026-03-14 between 8 and 9", "stopped for more than 30 seconds", "following a bus"),
)
SOURCES = {
    "h264.mp4": "libx264",
    "raw.h264": "libx264",
    "mpeg4.avi": "mpeg4",
    "hevc.mp4": "libx265",
}
FPS, GROUP = 25, 50  # frames from one key frame to the next, as recorders have it
STARTS = 5  # of playback, at random moments; the first also opens the file


class Client:
    def __init__(self, url: str, pause_s: float = 0.0) -> None:
        self.pause_s = pause_s
        self.connection = HTTPConnection(url.removeprefix("http://"))
        self.times_ms: list[tuple[str, float]] = []

    def get(self, kind: str, path: str, **parameters):
        began = time.perf_counter()
        self.connection.request("GET", f"/api/{path}?{urlencode(parameters)}")
        response = self.connection.getresponse()
        body = response.read()
        self.times_ms.append((kind, 1000 * (time.perf_counter() - began)))
        assert response.status == 200, body
        return json.loads(body) if "json" in response.headers["content-type"] else body

    def pause(self, draw: random.Random) -> None:
        time.sleep(draw.uniform(0, 2 * self.pause_s))

    def visit(self, draw: random.Random) -> None:
        text = " ".join(filter(None, map(draw.choice, (COLOURS, CLASSES, DETAILS))))
        self.pause(draw)
        self.get("suggestions", "suggestions", q=text[:-2])
        found = self.get("search", "search", q=text)
        if not found["hits"]:
            return
        for hit in found["hits"][:PICTURES_A_VISIT]:
            self.get("thumbnail", "thumbnail", iri=hit["iri"])
        self.pause(draw)
        hour = draw.choice(found["facets"]["hour"])["value"]
        hit = draw.choice(self.get("search, narrowed", "search", q=text, hour=hour)["hits"])
        video, at_s = f"videos/{hit['video_id']}", hit["time_s"]
        self.pause(draw)
        self.get("object's page", "thing", iri=hit["iri"])
        self.get("player: video", video)
        self.get("player: timeline", f"{video}/timeline")
        self.get("player: boxes", f"{video}/tracks", start=at_s - 4, end=at_s + 10)
        self.pause(draw)
        self.get("more like this", "search", like=hit["iri"])
        self.get("lists", draw.choice(["videos", "cameras", "status"]))


@contextmanager
def served(library: Library) -> Iterator[tuple[str, psutil.Process]]:
    command = [*VIDKG, "serve", "--port", "0", "--library", library.folder.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield server.stdout.readline().decode().strip(), psutil.Process(server.pid)
        finally:
            server.terminate()


def cpu_s(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def load(url: str, server: psutil.Process, visits: int, pause_s: float) -> None:
    def run(seed: int) -> list[tuple[str, float]]:
        client, draw = Client(url, pause_s), random.Random(f"{seed} {pause_s}")
        with closing(client.connection):
            for _ in range(visits):
                client.visit(draw)
        return client.times_ms

    began, before_s, by_kind = time.perf_counter(), cpu_s(server), defaultdict(list)
    with ThreadPoolExecutor(CLIENTS) as threads:
        for kind, took_ms in (each for times in threads.map(run, range(CLIENTS)) for each in times):
            by_kind[kind].append(took_ms)
    wall_s, used_s = time.perf_counter() - began, cpu_s(server) - before_s
    by_kind["all but thumbnails"] = [
        each for kind, times in by_kind.items() if kind != "thumbnail" for each in times
    ]
    print(
        f"\n| {CLIENTS} clients, {pause_s:g} s a step | Requests | Median, ms | 95th percentile |"
    )
    print("|---|---|---|---|")
    for kind, times in by_kind.items():
        print(
            f"| {kind} | {len(times)} | {np.median(times):.0f} | {np.percentile(times, 95):.0f} |"
        )
    memory_mb = server.memory_info().rss / 1e6
    print(f"{wall_s:.1f} s, server CPU {used_s:.1f} s, memory {memory_mb:.0f} MB\n")


def write_source(path: Path, codec: str) -> None:
    """Four seconds of 720p traffic, encoded once and repeated to the length of a video."""
    with av.open(video_in(DATA / "clips" / "motorway-720p")) as clip, av.open(path, "w") as output:
        quick = {"preset": "veryfast", "bf": "0", "x265-params": "log-level=none:open-gop=0"}
        stream = output.add_stream(codec, FPS, quick | {"g": str(GROUP), "b": "2M"})
        stream.width, stream.height = 1280, 720
        packets = []
        for number, frame in enumerate(islice(clip.decode(video=0), 2 * GROUP)):
            plain = av.VideoFrame.from_ndarray(frame.to_ndarray(format="yuv420p"), "yuv420p")
            plain.pts = number
            packets += stream.encode(plain)
        packets += stream.encode(None)
        for number in range(FILE_S * FPS):
            original = packets[number % len(packets)]
            packet = av.Packet(bytes(original))
            packet.stream, packet.time_base = stream, original.time_base
            packet.pts, packet.dts, packet.duration = number, number, 1
            packet.is_keyframe = original.is_keyframe
            output.mux(packet)


def attach_sources(library: Library) -> dict[str, str]:
    """Gives some of the made-up videos real files. Returns their ids, by file name."""
    chosen = dict(zip(SOURCES, library.videos(), strict=False))
    with library.index.editing() as catalogue:
        for name, video in chosen.items():
            path = library.folder.path / "footage" / name
            path.parent.mkdir(exist_ok=True)
            write_source(path, SOURCES[name])
            catalogue.put_video(replace(video, path=path, size_bytes=path.stat().st_size))
    return {name: video.id for name, video in chosen.items()}


def playback(url: str, server: psutil.Process, videos: dict[str, str]) -> None:
    """From following a link to the first frame on the screen."""
    start = """async (address) => {
      const [{ go }, began] = [await import("/static/api.js"), performance.now()];
      go(address);
      const frame = await firstFrame;
      go("/teach");
      return [(frame.presentationTime - began) / 1000, frame.mediaTime];
    }"""
    draw = random.Random(0)
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{url}/teach")
        for name, video in videos.items():
            times_s, before_s = [], cpu_s(server)
            for at_s in (round(draw.uniform(0, FILE_S - 10), 2) for _ in range(STARTS)):
                page.get_by_role("heading", name="Teach").wait_for()
                page.evaluate(WATCH_FIRST_FRAME)
                took_s, shown_s = page.evaluate(start, f"/play?video={video}&t={at_s}")
                assert abs(shown_s - at_s) < 1, (shown_s, at_s)
                times_s.append(took_s)
            first_s, *later_s = times_s
            print(
                f"{name:10} plays after {first_s:.2f} s at first, then {np.median(later_s):.2f} s "
                f"(worst {max(later_s):.2f}); server CPU {cpu_s(server) - before_s:.2f} s in all"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_library_option(parser)
    parser.add_argument("--visits", type=int, default=10, help="of each client")
    parser.add_argument("--only", choices=["load", "playback"])
    options = parser.parse_args()
    with working_copy(options.library) as library:
        videos = {} if options.only == "load" else attach_sources(library)
        with served(library) as (url, server):
            if options.only != "playback":
                Client(url).get("first", "search", q="red car")  # timed by benchmarks.commands
                while server.cpu_percent(interval=0.5) > IDLE_PERCENT:  # it is still starting
                    pass
                for pause_s in PAUSES_S:
                    load(url, server, options.visits, pause_s)
            if videos:
                playback(url, server, videos)


if __name__ == "__main__":
    main()
