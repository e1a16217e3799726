"""How soon a new line is counted, and is in the graph, over 100,000 tracks."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.common import VIDKG, timed
from benchmarks.large_library import CAMERA, large_library


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, help="keep the made-up library here between runs")
    parser.add_argument("--tracks", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        library = large_library(options.library or Path(scratch), options.tracks)
        where = "--camera", CAMERA, "--library", library.folder.path
        added_s = timed([*VIDKG, "line", "add", "new", "0.4,1", "0.4,0", *where])
        counted_s = timed([*VIDKG, "count", "--line", "new", "--every", "15m", *where])
        counted = sum(row.count or 0 for row in library.count(line="new"))
        (graph,) = library.query("SELECT (COUNT(*) AS ?n) { ?e a vk:LineCrossing }")
        print(f"`count --every 15m`: {counted:,} crossings in {counted_s:.1f} s")
        print(f"`line add`: {graph['n']:,} crossings in the graph in {added_s:.1f} s")
        if options.library:
            library.camera(CAMERA).remove("line", "new")


if __name__ == "__main__":
    main()
