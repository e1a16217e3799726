"""Every command and endpoint, on a small library and on a large one.

python -m benchmarks.commands --library DIR [--only SECTION...] [--camera motorway] [--cpu]

The small library holds two real clips. The large one holds those and 100,000 made-up objects.
Commands are whole processes. Rows with * work on the camera that `--camera` names.
"""

import argparse
import json
import os
import resource
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request as HttpRequest
from urllib.request import urlopen

import psutil
import typer

from benchmarks import command_list as listed
from benchmarks.common import DATA, VIDKG, video_in
from benchmarks.large_library import add_library_option, working_copy
from benchmarks.web import served
from tests.servers import Oxigraph
from vidkg import Library
from vidkg.cli import app
from vidkg.graph import iris
from vidkg.web.server import create_api

CLIPS = {"road-20260315080000": "detrac-intersection", "road-20260315090000": "junction-mkv"}
SECTIONS = ("check", *listed.COMMANDS, "alone", "python", "web")
QUICK_S, REPEATS = 0.5, 3  # a quick command is repeated, and gives its median
SCAN = "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"


def command_names(group=None, words: tuple[str, ...] = ()) -> Iterator[str]:
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from command_names(command, (*words, name))
        else:
            yield " ".join((*words, name))


def name_of(command: listed.Command) -> str:
    first, second, *_ = *command.line.split(), ""
    return f"{first} {second}" if f"{first} {second}" in command_names() else first


def unlisted() -> set[str]:
    commands = [each for section in listed.COMMANDS.values() for each in section]
    timed = {*map(name_of, [listed.INGEST, *commands, *listed.ALONE]), *listed.APART}
    timed |= {each.line.partition("?")[0] for each in listed.REQUESTS}
    paths = create_api().openapi()["paths"]
    routes = (f"{method.upper()} {path}" for path in paths for method in paths[path])
    return {*command_names(), *routes} - timed


def cpu_s() -> float:
    """Of this process and of all that it has started."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    running = (sum(each.cpu_times()[:4]) for each in psutil.Process().children(recursive=True))
    return time.process_time() + ended.ru_utime + ended.ru_stime + sum(running)


class Subject:
    """One of the two libraries, with the files and names that the steps need."""

    def __init__(self, library: Library, folder: Path, camera: str) -> None:
        self.library, self.folder = library, folder
        self.names: dict[str, object] = {"camera": camera, "number": 1}
        self.url = ""
        (folder / "clips").mkdir(parents=True)
        for name, clip in CLIPS.items():
            source = video_in(DATA / "clips" / clip)
            shutil.copy(source, folder / "clips" / f"{name}{source.suffix}")
        short_clip = video_in(DATA / "clips" / "junction-raw-h264")
        self.names |= {"clips": folder / "clips", "short_clip": short_clip}

    def look_around(self) -> None:
        library, real = self.library, self.library.videos("road")[0]
        video = max(library.videos(), key=lambda each: each.duration_s)
        car, other, *_ = self._things("Car", video)
        by_time = {(round(e["start"]), round(e["end"])): e["o"] for e in self._things("Car", real)}
        real_cars = list(by_time.values())
        with library.footage(video.camera.name) as footage:
            view = next(each.view for each in footage if each.video.id == video.id)
        relevances = ["positive", "negative"] * 3
        self.names |= {
            "busy": video.camera.name,
            "view": view,
            "video": video.id,
            "car": car["o"],
            "other": other["o"],
            "middle_s": (car["start"] + car["end"]) / 2,
            "relation": self._things("Relation", video)[-1]["o"],
            "real_video": real.id,
            "real_car": real_cars[0],
            "marked": [
                {"iri": iri, "relevance": relevance}
                for iri, relevance in zip(real_cars, relevances, strict=False)
            ],
        }
        tags = (
            f"{each.path},{'dusk' * (each != real)},{at}" for at in range(4) for each in self._real
        )
        jams = (
            f"{each.path},{at},{at + 2},{relevance}"
            for at in range(3)
            for each, relevance in zip(self._real, relevances, strict=False)
        )
        (self.folder / "tags.csv").write_text("\n".join(["file,labels,time", *tags]))
        (self.folder / "jam.csv").write_text("\n".join(["file,start,end,relevance", *jams]))
        (self.folder / "fleet.ttl").write_text(listed.CONCEPT)

    @property
    def _real(self) -> list:
        return self.library.videos("road")

    def _things(self, concept: str, video) -> list[dict]:
        pattern = f"?o a vk:{concept} ; vk:start ?start ; vk:end ?end"
        home = f"<{iris.video(video.id).value}>"
        return self.library.query(
            f"SELECT * {{ GRAPH {home} {{ {pattern} }} }} ORDER BY ?start ?o LIMIT 20"
        )

    def run(self, line: str, library: Library | None = None, may_fail: bool = False) -> None:
        names = {name: shlex.quote(str(value)) for name, value in self.names.items()}
        where = {"VIDKG_LIBRARY": str((library or self.library).folder.path)}
        command = [*VIDKG, *shlex.split(line.format(**names))]
        done = subprocess.run(command, cwd=self.folder, env=os.environ | where, capture_output=True)
        if done.returncode and not may_fail:
            sys.exit(f"`vidkg {line}` failed: {done.stderr.decode()}")

    def ask(self, request: listed.Request) -> None:
        method, address = request.line.split(maxsplit=1)
        plays = "/file" in address or "/pieces" in address
        ids = {"id": self.names["real_video" if plays else "video"]} if "/videos" in address else {}
        names = {name: quote(str(value), "") for name, value in (self.names | ids).items()}
        body, kind = self._body(request.body)
        url = self.url + quote(address.format(**names), "/?=&%")
        try:
            with urlopen(HttpRequest(url, body, {"Content-Type": kind}, method=method)) as response:
                answer = response.read()
        except HTTPError as error:
            sys.exit(f"{request.line} failed: {error.read().decode()}")
        if method == "POST" and answer.startswith(b"{"):  # later steps need its `key` or `id`
            self.names = json.loads(answer) | self.names

    def _body(self, body: object) -> tuple[bytes | None, str]:
        if body == "picture":
            return self.library.thumbnail(self.names["real_car"]), "image/jpeg"
        if isinstance(body, str):
            return body.format().encode(), "application/sparql-query"
        text = json.dumps(body)
        for name in ("car", "marked"):
            text = text.replace(f'"{{{name}}}"', json.dumps(self.names[name]))
        return text.encode() if body else None, "application/json"


class Table:
    def __init__(self, subjects: list[Subject], clock: Callable[[], float]) -> None:
        self.subjects, self._clock = subjects, clock

    def head(self, title: str) -> None:
        print(f"\n| {title} | Small, s | Large, s | Large / small |\n|---|---|---|---|")

    def seconds(self, step: Callable[[], object], repeatable: bool = False) -> float:
        times_s = []
        while not times_s or (repeatable and times_s[0] < QUICK_S and len(times_s) < REPEATS):
            began = self._clock()
            step()
            times_s.append(max(self._clock() - began, 1e-3))
        return median(times_s)

    def row(self, name: str, step: Callable[[Subject], object], repeatable: bool = False) -> None:
        self.print(name, *(self.seconds(partial(step, s), repeatable) for s in self.subjects))

    def print(self, name: str, small_s: float, large_s: float | None = None) -> None:
        large = f"{_figure(large_s)} | {large_s / small_s:.1f}" if large_s else "|"
        print(f"| {name} | {_figure(small_s)} | {large} |", flush=True)

    def command(self, command: listed.Command) -> None:
        name = _labelled(name_of(command), command.label)
        run = partial(Subject.run, line=command.line, may_fail=command.may_fail)
        self.row(name, run, command.repeatable)


def _figure(seconds: float) -> str:
    return f"{seconds:.{3 if seconds < 0.1 else 2 if seconds < 10 else 0}f}"


def _labelled(name: str, label: str) -> str:
    return f"`{name}`{' *' if label == '*' else label and f', {label}'}"


def time_commands(table: Table, sections: list[str], scratch: Path, stack: ExitStack) -> None:
    small = table.subjects[0]
    if {"learning", "exchange"} & {*sections}:
        small.run("ingest {short_clip} --camera side", donor := Library(scratch / "donor"))
        for subject in table.subjects:
            subject.names["donor"] = shutil.copytree(donor.folder.path, subject.folder / "donor")
    for subject in table.subjects if "exchange" in sections else ():
        subject.names["store"] = stack.enter_context(Oxigraph(subject.folder)).graph_url
    for section in sections:
        for command in listed.COMMANDS.get(section, ()):
            table.command(command)
    for command in listed.ALONE if "alone" in sections else ():
        run = partial(small.run, command.line, Library(scratch / "demo"))
        table.print(_labelled(name_of(command), command.label), table.seconds(run))


def time_calls(table: Table) -> None:
    table.head("`Library`, called again")
    for name, call in listed.CALLS.items():
        for subject in table.subjects * 2:
            call(subject.library)
        table.row(f"`{name}`", lambda subject, call=call: call(subject.library), repeatable=True)


def time_requests(table: Table) -> None:
    table.head("First request")
    with ExitStack() as servers:

        def start(subject: Subject) -> None:
            subject.url, _ = servers.enter_context(served(subject.library))
            subject.ask(listed.Request("GET /api/status"))

        table.row("`vidkg serve`, until it answers", start)
        for request in listed.REQUESTS:
            name = _labelled(request.line.partition("?")[0], request.label)
            table.row(name, lambda subject, request=request: subject.ask(request))


def main() -> None:
    if missing := unlisted():
        sys.exit(f"benchmarks/command_list.py lacks {', '.join(sorted(missing))}")
    parser = argparse.ArgumentParser(description=__doc__)
    add_library_option(parser)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--camera", default="road", help="of the large library")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    options = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        small = Subject(Library(scratch / "library"), scratch / "small", "road")
        large = Subject(options.library, scratch / "large", options.camera)
        table = Table([small, large], cpu_s if options.cpu else time.perf_counter)
        # It rebuilds the index, so it goes first and on the original, which may need that anyway.
        check = partial(large.run, "check", may_fail=True)  # it names the missing sources
        check_s = table.seconds(check) if "check" in options.only else None
        large.library = stack.enter_context(working_copy(options.library))

        table.head("Command")
        empty = partial(subprocess.run, [sys.executable, "-c", "pass"], check=True)
        table.print("For scale: an empty Python", table.seconds(empty, repeatable=True))
        table.command(listed.INGEST)
        table.row("For scale: a scan of all triples", lambda subject: subject.library.query(SCAN))
        if check_s:
            table.print("`check`", table.seconds(partial(small.run, "check")), check_s)
        for subject in table.subjects:
            subject.look_around()
        # Requests come first, since commands remove and reject what they ask for.
        if "python" in options.only:
            time_calls(table)
        if "web" in options.only:
            time_requests(table)
            table.head("Command")
        time_commands(table, options.only, scratch, stack)


if __name__ == "__main__":
    main()
