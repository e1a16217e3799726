"""Search over a million embeddings, beside a float32 scan by NumPy.

python -m benchmarks.search_speed --library DIR

The library is 100,000 made-up objects. Its vector index is padded to a million rows with noisier
copies, which are in no graph: every search scans them all, but the graph stays that of 100,000.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import VIDKG, timed
from benchmarks.large_library import add_library_option, noisy, working_copy
from vidkg import Library
from vidkg.attributes.zero_shot import classifier_for
from vidkg.graph import vectors
from vidkg.models import ModelChoice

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


def pad(library: Library) -> None:
    with library.index.snapshot() as (_, generation):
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
    times_ms = []
    for _ in range(4):
        began = time.perf_counter()
        total = search()
        times_ms.append(1000 * (time.perf_counter() - began))
    print(f"| {name} | {total:,} | {times_ms[0]:.0f} | {median(times_ms[1:]):.0f} |", flush=True)


def measure(library: Library) -> None:
    encoder = classifier_for(ModelChoice().encoder).encoder

    def search(*arguments) -> int:
        encoder.embed_text.cache_clear()
        return library.search(*arguments).total

    example = library.search("red bus").hits[0].iri
    print("| Search | Hits | First, ms | Warm, ms |\n|---|---|---|---|")
    for text in QUERIES:
        report(text, partial(search, text))
    report("`--like` an object", partial(search, "", example))
    tenth = np.random.default_rng(0).random((EMBEDDINGS // 10, 768), np.float32)
    report("NumPy's float32 scan alone", lambda: sum(len(tenth @ tenth[0]) for _ in range(10)))
    for text in QUERIES[0], QUERIES[2], QUERIES[7]:
        command = [*VIDKG, "search", text, "--library", library.folder.path]
        print(f"cold `vidkg search {text}`: {median(timed(command) for _ in range(3)):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_library_option(parser)
    with working_copy(parser.parse_args().library) as library:
        pad(library)
        measure(library)


if __name__ == "__main__":
    main()
