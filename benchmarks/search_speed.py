"""Search over a million embeddings, beside a float32 scan by NumPy.

python -m benchmarks.search_speed --library DIR

The library is 100,000 made-up objects. Its embeddings are padded to a million rows with noisier
copies, which are in no graph: every search scans them all, but the graph stays that of 100,000.
"""

import argparse
import time
from contextlib import closing
from functools import partial
from statistics import median

import numpy as np

from benchmarks.common import VIDKG, timed
from benchmarks.large_library import add_library_option, noisy, working_copy
from vidkg import Library
from vidkg.attributes.zero_shot import NUMBERS, classifier_for
from vidkg.facts.rows import Embeddings, Part, listed
from vidkg.facts.writer import FactWriter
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
    random = np.random.default_rng(0)
    with closing(FactWriter(library.folder.index_dir / "facts.sqlite", afresh=False)) as facts:
        source = next(facts.select(Embeddings, "TRUE"))
        numbers = np.frombuffer(source.numbers, NUMBERS)
        chosen = random.choice(np.flatnonzero(numbers["size_px"]), PADDING_ROWS)
        stored = np.frombuffer(source.vectors, np.int8).reshape(len(numbers), -1)
        numbers, vectors = numbers[chosen], noisy(stored[chosen], 0.3, random)
        numbers["length"] = np.linalg.norm(vectors.astype(np.float32), axis=1)
        (held,) = facts.column("SELECT sum(json_array_length(owners)) FROM embeddings")
        for _ in range(held, EMBEDDINGS, PADDING_ROWS):
            graph = f"video/{random.bytes(8).hex()}"
            owners = listed([f"{graph}/object/{row}" for row in range(PADDING_ROWS)])
            row = Embeddings(source.encoder, owners, numbers.tobytes(), vectors.tobytes())
            facts.put(graph, {"embeddings": Part((), lambda row=row: [row], True)})
        facts.commit()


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
