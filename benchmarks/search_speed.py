"""Search over a million embeddings, beside a float32 scan by NumPy.

python -m benchmarks.search_speed --clips DIR --library DIR [--objects 100000]

The library is made-up traffic whose objects wear the looks of real ones from the clips, with noise.
Its vector index is then padded to a million rows with noisier copies, which are in no graph: every
search scans them all, but the graph's share of the time is that of `--objects`.
"""

import argparse
import time
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import VIDKG, timed
from benchmarks.large_library import CAMERA, FILE_S, TRACKS_PER_FILE, traffic
from benchmarks.search import clips_library
from tests.builders import analysis, put_video
from vidkg import Library
from vidkg.graph import vectors
from vidkg.models import ModelChoice
from vidkg.models.encoder import quantised, unit
from vidkg.recognition.judge import judge_for
from vidkg.records import Look
from vidkg.storage.entries import ANALYSIS
from vidkg.storage.looks import read_looks

EMBEDDINGS = 1_000_000
PADDING_ROWS = 10_000  # a made-up video
QUERIES = (
    "burning car",
    "camper van",
    "red car",
    "white truck going left",
    "truck following a motorcycle",
    "truck stopped for more than 30 seconds",
    "red car on 2026-03-14 between 8 and 9",
    "vehicles that are not white",
    "car",
)


def noisy(embeddings, level: float, random: np.random.Generator):
    noise = random.standard_normal(embeddings.shape, np.float32)
    return quantised(unit(embeddings) + level * unit(noise))


def build(path: Path, clips: Library, objects: int) -> Library:
    library = Library(path)
    library.folder.create()
    video = next(each for each in clips.videos() if each.path.parent.name == "motorway-720p")
    real = read_looks(clips.folder.layer_file(video.layers[ANALYSIS]))
    scene = next(look for key, look in real.items() if key.startswith("k"))
    vehicles = [look for key, look in real.items() if not key.startswith("k")]
    with library.graph.editing() as catalogue:
        for number in range(len(catalogue.videos()), objects // TRACKS_PER_FILE):
            random = np.random.default_rng(number)
            made = analysis(*traffic(random), duration_s=FILE_S)
            worn = random.choice(vehicles, len(made.tracklets))
            looks = {"k0": scene} | {
                tracklet.key: Look(noisy(look.embedding, 0.1, random), look.swatch)
                for tracklet, look in zip(made.tracklets, worn, strict=True)
            }
            start = datetime(2026, 3, 14, 6) + timedelta(seconds=number * FILE_S)
            put_video(library, catalogue, made, f"{number:04}.mp4", CAMERA, start, looks=looks)
    return library


def pad(library: Library) -> None:
    with library.graph.snapshot() as (_, generation):
        shards, random = vectors.open_shards(generation.path), np.random.default_rng(0)
    missing = EMBEDDINGS - sum(len(shard.rows.names) for shard in shards)
    source = shards[0].rows
    chosen = random.choice(np.flatnonzero(source.numbers["size_px"]), PADDING_ROWS)
    numbers, embeddings = source.numbers[chosen], noisy(source.embeddings[chosen], 0.3, random)
    numbers["length"] = np.linalg.norm(embeddings.astype(np.float32), axis=1)
    with TemporaryDirectory(dir=library.folder.index_dir) as scratch:
        draft = vectors.VectorDraft(Path(scratch), generation.path)
        for _ in range(0, missing, PADDING_ROWS):
            name = random.bytes(8).hex()
            names = np.array([f"{name}/object/{row}" for row in range(PADDING_ROWS)], "S")
            rows = vectors.Rows(names, numbers, embeddings)
            draft.put(name, shards[0].encoder, name, lambda rows=rows: rows)
        draft.finish()
        (generation.path / vectors.FOLDER).rename(Path(scratch) / "old")
        (Path(scratch) / vectors.FOLDER).rename(generation.path / vectors.FOLDER)


def report(name: str, search) -> None:
    """The first run warms up."""
    walls_ms, cpus_ms = [], []
    for _ in range(4):
        began = time.perf_counter(), time.process_time()
        total = search()
        walls_ms.append(1000 * (time.perf_counter() - began[0]))
        cpus_ms.append(1000 * (time.process_time() - began[1]))
    print(
        f"{name:42} {total:>9,} hits {median(walls_ms[1:]):6.0f} ms, CPU {median(cpus_ms[1:]):.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=Path, required=True, help="as for benchmarks.search")
    parser.add_argument("--library", type=Path, required=True, help="made if it is missing")
    parser.add_argument("--objects", type=int, default=100_000)
    options = parser.parse_args()
    library = build(options.library, clips_library(options.clips), options.objects)
    pad(library)
    encoder = judge_for(ModelChoice().encoder).encoder

    def search(*arguments) -> int:
        encoder.embed_text.cache_clear()
        return library.search(*arguments).total

    for text in QUERIES:
        report(text, lambda text=text: search(text))
    example = library.search("red car").hits[0].iri
    report("like a red car", lambda: search("", example))
    tenth = np.random.default_rng(0).random((EMBEDDINGS // 10, 768), np.float32)
    report("NumPy float32 scan alone", lambda: sum(len(tenth @ tenth[0]) for _ in range(10)))
    for text in QUERIES[0], QUERIES[2]:
        command = [*VIDKG, "search", text, "--library", options.library]
        print(f"cold `vidkg search {text}`: {min(timed(command) for _ in range(3)):.2f} s")


if __name__ == "__main__":
    main()
