"""kill -9 at random moments, with readers running: python -m benchmarks.kills FOLDER

A writer ingests, corrects, removes and checks in a loop, and notes each step that it has finished.
After each kill, all that it noted must be there. Meanwhile two readers in another process require
that each video they see is whole. At the end the graph must be that of an unbroken ingest.
Four writers in five analyse in their own process, which spares starting a worker for each.
"""

import argparse
import json
import multiprocessing
import random
import shutil
import sys
import threading
import time
from collections import Counter
from itertools import count, takewhile
from pathlib import Path

from benchmarks.common import DATA
from benchmarks.tiny_models import tiny_models
from tests.builders import add_video, analysis, quads, tracklet
from tests.media.variants import real_pictures, write
from vidkg import Library
from vidkg.ingest import cataloguing, spans
from vidkg.ingest.worker import Worker
from vidkg.media import info
from vidkg.media.images import resized

SPAN_S = 0.4
SIZES = """SELECT ?name (COUNT(*) AS ?n) {
    ?video a vk:Video ; rdfs:label ?name . GRAPH ?video { ?s ?p ?o } FILTER(?name != "noted")
} GROUP BY ?name"""


def write_forever(
    path: Path, files: list[Path], options: dict, journal: Path, ready, with_worker: bool
) -> None:
    def note(*entry: object) -> None:
        with journal.open("a") as file:
            file.write(json.dumps(entry) + "\n")

    def submit(runner, job, span) -> None:
        note("span", str(job.span_file(span)))
        submit_as_usual(runner, job, span)

    info.SPAN_S, cataloguing.MIN_BATCH_S = SPAN_S, 0.0
    if not with_worker:
        Worker.call = lambda _, run, *given, tell=None: run(*given, *[tell] if tell else [])
    submit_as_usual, spans.SpanRunner._submit = spans.SpanRunner._submit, submit
    Library(path.with_name("warm")).ingest(files[0], **options)  # kills are not spent on start-up
    library, choice = Library(path), random.Random(journal.name)
    car = library.query(
        "SELECT ?car { ?video rdfs:label 'noted' . ?car a vk:Car ; vk:video ?video }"
    )
    ready.set()
    for number in takewhile(lambda _: multiprocessing.parent_process().is_alive(), count()):
        held = [video.name for video in library.videos() if video.name != "noted"]
        step = choice.choice(["ingest"] * 4 + ["correct"] * 2 + ["remove"] * 3 + ["check"])
        if step == "remove" and held:
            names = choice.sample(held, min(2, len(held)))
            note("removing", names)
            library.remove(*names)
            note("removed", names)
        elif step == "correct":
            note("correcting", text := f"{journal.name} {number}")
            library.corrections.note(car[0]["car"], text)
            note("corrected", text)
        elif step == "check":
            note("checking", None)
            assert not library.check().lost
        elif new := [file for file in files if file.name not in held][:2]:
            note("ingesting", [file.name for file in new])
            assert not library.ingest(*new, **options).failed
            note("ingested", [file.name for file in new])


class Reader(threading.Thread):
    def __init__(self, path: Path, sizes: dict[str, int]) -> None:
        super().__init__(daemon=True)
        self.library, self.sizes, self.stop = Library(path), sizes, threading.Event()
        self.reads, self.failures = 0, []

    def run(self) -> None:
        while not self.stop.wait(0.15):
            try:
                self.library.videos()
                assert sizes_in(self.library).items() <= self.sizes.items(), "a partial video"
            except Exception as error:
                self.failures.append(repr(error))
            self.reads += 1


def sizes_in(library: Library) -> dict[str, int]:
    return {row["name"]: row["n"] for row in library.query(SIZES)}


class Ledger:
    """What the writers have promised."""

    def __init__(self) -> None:
        self.held, self.gone, self.notes = set(), set(), set()
        self.interrupted = Counter()

    def read(self, entries: list) -> None:
        for step, value in entries:
            if step in ("removing", "ingesting"):
                self.held -= set(value)
                self.gone -= set(value)
            elif step in ("removed", "ingested"):
                (self.gone if step == "removed" else self.held).update(value)
            elif step == "corrected":
                self.notes.add(value)
        self.interrupted.update([step for step, _ in entries if step.endswith("ing")][-1:])

    def verify(self, library: Library) -> None:
        listed = {video.name for video in library.videos()} - {"noted"}
        with library.folder.write_lock:  # or a reader that is mending the index would be awaited
            assert set(sizes_in(library)) == listed
            said = {
                row["o"] for row in library.query("SELECT ?o { ?s ?p ?o FILTER isLiteral(?o) }")
            }
        assert self.held <= listed and not self.gone & listed, "a video was lost, or came back"
        assert self.notes <= said, "a correction was lost"


def run_kills(folder: Path, pictures: list, kills: int, options: dict, seed: int = 0) -> str:
    files = []
    for number in range(4):
        (camera := folder / f"camera{number}").mkdir(parents=True)
        files.append(write(camera / f"{number}.mp4", pictures[5 * number :][:30]))
    usual_s, info.SPAN_S = info.SPAN_S, SPAN_S
    try:
        return _run(folder, files, kills, options, random.Random(seed))
    finally:
        info.SPAN_S = usual_s


def _run(folder: Path, files: list[Path], kills: int, options: dict, choice: random.Random) -> str:
    unbroken, library = Library(folder / "unbroken"), Library(folder / "library")
    unbroken.ingest(files[0], **options)
    began_s = time.monotonic()
    unbroken.ingest(*files, **options)
    round_s = time.monotonic() - began_s
    add_video(library, analysis(tracklet(1, 4, (0.1, 0.5), (0.9, 0.5))), "noted")
    readers = [Reader(library.folder.path, sizes_in(unbroken)) for _ in range(2)]
    for reader in readers:
        reader.start()
    processes, ledger, resumed = multiprocessing.get_context("forkserver"), Ledger(), 0
    processes.set_forkserver_preload(
        [
            "tests.builders",
            "tests.media.variants",
            "vidkg.ingest.run",
            "vidkg.indexing.update",
            "vidkg.tracking.stages",
        ]
    )
    for number in range(kills):
        saved = {str(file) for file in library.folder.work_dir.glob("*/*.sqlar")}
        (journal := folder / f"journal{number}").touch()
        shutil.rmtree(folder / "warm", ignore_errors=True)
        given = (
            library.folder.path,
            files,
            options,
            journal,
            (ready := processes.Event()),
            number % 5 == 0,
        )
        (writer := processes.Process(target=write_forever, args=given, daemon=True)).start()
        while writer.is_alive() and not ready.wait(1):
            pass
        writer.join(choice.uniform(0, 1.5 * round_s))
        assert writer.is_alive(), "the writer failed by itself"
        writer.kill()
        writer.join()
        entries = [json.loads(line) for line in journal.read_text().splitlines()]
        first_removal = [step for step, _ in [*entries, ("removing", None)]].index("removing")
        analysed = {value for step, value in entries[:first_removal] if step == "span"}
        assert not saved & analysed, "a finished span was analysed again"
        resumed += bool(saved)
        ledger.read(entries)
        ledger.verify(library)
        print(f"{number + 1} kills", end="\r", file=sys.stderr)
    for reader in readers:
        reader.stop.set()
        reader.join()
        assert not reader.failures, reader.failures
    library.ingest(*files, **options)
    library.remove("noted")
    assert quads(library) == quads(unbroken)
    assert not library.check().lost
    steps = ", ".join(f"{times} {step}" for step, times in ledger.interrupted.most_common())
    return (
        f"{kills} kills ({steps}); "
        f"{resumed} left finished spans; {len(ledger.notes)} corrections, none lost; "
        f"{sum(reader.reads for reader in readers)} reads, none failed"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kills", type=int, default=100)
    given = parser.parse_args()
    options = tiny_models(given.folder)
    shutil.rmtree(given.folder / "kills", ignore_errors=True)
    pictures = [resized(picture, (96, 64)) for picture in real_pictures(DATA)]
    print(run_kills(given.folder / "kills", pictures, given.kills, options))


if __name__ == "__main__":
    main()
