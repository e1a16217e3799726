"""Queries, adding a video and export in a library of ten million triples, and of fifty."""

import argparse
import gc
import itertools
import logging
import os
import re
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rdflib
from oxrdflib._converter import from_ox
from pyoxigraph import RdfFormat, Store

from benchmarks.city_library import (
    CAMERAS,
    DAYS,
    FILES_PER_DAY,
    FIRST_DAY,
    city_library,
    start_of,
    street,
)
from benchmarks.common import DATA, VIDKG, video_in
from tests.builders import add_video
from vidkg import Library
from vidkg.export.rdf import reading_contents
from vidkg.graph import iris
from vidkg.graph.resources import named_queries
from vidkg.graph.sparql import limited, run_query
from vidkg.storage.selection import Selection

STEERING = re.compile(r"\{ SELECT \* \{ \{  # limited.*\n(.*)\n *\} \} \}")
ONE_DAY = {"camera": CAMERAS[0], "since": FIRST_DAY, "until": FIRST_DAY + timedelta(days=1)}


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float

    def __str__(self) -> str:
        return f"{self.cpu_s:.2f} s CPU ({self.wall_s:.2f} s wall)"


def cost(work, *arguments, **options) -> Cost:
    def clocks():
        children = os.times()[2:4]
        return np.array([time.process_time() + sum(children), time.perf_counter()])

    before = clocks()
    work(*arguments, **options)
    return Cost(*(clocks() - before))


def queries(library: Library, _: Path) -> None:
    report({name: cost(library.query, name, **ONE_DAY) for name in named_queries()})


def report(costs: dict[str, Cost]) -> None:
    ranked = sorted(costs, key=costs.get)
    print(f"{len(costs)} named queries on one camera and day")
    for label, name in (("median", ranked[len(ranked) // 2]), *(("slow", n) for n in ranked[-3:])):
        print(f"  {label}: {name} {costs[name]}")


def peer(library: Library, scratch: Path) -> None:
    """The same triples: three days of one camera, in a store of their own.

    rdflib is very slow at joining subqueries, so it gets the text without those that only steer
    Oxigraph. Each side's better of two runs counts.
    """
    file = scratch / "million.nq"
    library.export(file, **ONE_DAY | {"until": FIRST_DAY + timedelta(days=3)})
    ours, theirs, terms = Store(scratch / "million"), rdflib.Graph(), {}
    ours.bulk_load(path=file)
    ours.optimize()
    for quad in ours:
        theirs.add(tuple(terms.get(t) or terms.setdefault(t, from_ox(t)) for t in quad.triple))
    gc.freeze()  # or whoever runs pays for collecting over rdflib's millions of objects
    print(f"{len(theirs):,} triples: CPU seconds in vidkg's store and in rdflib's")
    ratios = []
    for name, path in named_queries().items():
        text = path.read_text(encoding="utf-8")
        mine = min(cost(lambda t=text: list(run_query(ours, t))).cpu_s for _ in range(2))
        plain, limit_s = STEERING.sub(r"\1", text), max(1, 15 * mine)
        other, finished = patiently(lambda t=plain: list(theirs.query(t)), limit_s)
        if finished:
            other = min(other, cost(lambda t=plain: list(theirs.query(t))).cpu_s)
        ratios.append(other / mine)
        print(f"  {name}: {mine:.4f} {'' if finished else 'over '}{other:.3f} ({ratios[-1]:.1f}x)")
    print(f"  median ratio: {statistics.median(ratios):.1f}")


def patiently(work, limit_s: float) -> tuple[float, bool]:
    """Its CPU time, or the limit if it takes longer, which understates our lead."""

    def give_up(*_):
        raise TimeoutError

    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, limit_s)
    try:
        return cost(work).cpu_s, True
    except TimeoutError:
        return limit_s, False
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def adding(library: Library, scratch: Path) -> None:
    """To the last day of a camera, so that the day's flow is learned again."""
    camera, start = CAMERAS[1], start_of(DAYS * FILES_PER_DAY - 1) + timedelta(minutes=5)
    clip = video_in(DATA / "clips" / "motorway-720p")
    add_video(Library(scratch / "warm-up"), street(np.random.default_rng(0)))
    large = Library(shutil.copytree(library.folder.path, scratch / "large", copy_function=linked))
    for label, target in (("empty", Library(scratch / "empty")), ("large", large)):
        made = street(np.random.default_rng(1))
        graph_only = cost(add_video, target, made, "new.mp4", camera, start)
        into = target.folder.path if target is large else scratch / "empty too"
        where = [
            "--camera",
            camera,
            "--start",
            str(start + timedelta(minutes=5)),
            "--library",
            into,
        ]
        whole = cost(
            subprocess.run, [*VIDKG, "ingest", clip, *where], capture_output=True, check=True
        )
        print(f"{label} library: `ingest` of a clip {whole}; graph of 625 objects {graph_only}")


def linked(source: str, target: str) -> None:
    (os.link if source.endswith((".sst", ".sqlar")) else shutil.copy)(source, target)


def export(library: Library, _: Path) -> None:
    triples = count(library, "?s ?p ?o")
    for format in ("nq", "ttl"):
        spent = cost(library.export, os.devnull, format)
        print(f"{format}: {triples / spent.cpu_s:,.0f} triples per CPU second; {spent}")


def fifty(library: Library, scratch: Path) -> None:
    """The index alone: copies of the videos' graphs under other names are loaded beside them."""
    if not (scratch / "fifty").exists():
        with reading_contents(library.folder) as contents:
            contents.store.backup(scratch / "fifty")
            store, triples = Store(scratch / "fifty"), len(contents.store)
            videos = [graph for graph in contents.graphs() if iris.video_id(graph.value)]
            batch = []
            for number in itertools.count():
                graph, copy = videos[number % len(videos)], b"%d" % (number // len(videos))
                text = b"".join(contents.pieces(graph)).replace(b" .\n", f" {graph} .\n".encode())
                for kind in (b"/id/video/", b"/id/camera/"):
                    text = text.replace(kind, kind + copy)
                batch.append(text)
                triples += text.count(b"\n")
                if len(batch) == 100 or triples >= 50_000_000:
                    store.bulk_load(b"".join(batch), RdfFormat.N_QUADS, lenient=True)
                    batch = []
                if triples >= 50_000_000:
                    break
        store.optimize()
        print(f"built {triples:,} triples in {time.process_time():.0f} s CPU")
        del store
    store = Store.read_only(str(scratch / "fifty"))
    with library.folder.reading() as catalogue:
        portions = Selection(**ONE_DAY).portions(catalogue)
    texts = {
        name: limited(path.read_text("utf-8"), portions) for name, path in named_queries().items()
    }
    report({name: cost(lambda t=text: list(run_query(store, t))) for name, text in texts.items()})
    print(f"  {size_bytes(scratch / 'fifty') / 1e9:.1f} GB on disk")


def count(library: Library, pattern: str) -> int:
    return library.query(f"SELECT (COUNT(*) AS ?n) {{ GRAPH ?g {{ {pattern} }} }}")[0]["n"]


def size_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


PARTS = {part.__name__: part for part in (queries, adding, export, peer, fifty)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS)[:-1], help=", ".join(PARTS))
    parser.add_argument("--library", type=Path, help="keep the made-up library here between runs")
    parser.add_argument("--scratch", type=Path, help="keep the fifty million here between runs")
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # each limited query notes the one undated video
    with tempfile.TemporaryDirectory() as scratch:
        library = city_library(options.library or Path(scratch) / "city")
        objects, size_gb = count(library, "?o a vk:Object"), size_bytes(library.folder.path) / 1e9
        print(f"{objects:,} objects, {count(library, '?s ?p ?o'):,} triples, {size_gb:.1f} GB")
        for name in options.parts:
            PARTS[name](library, options.scratch or Path(scratch))


if __name__ == "__main__":
    main()
