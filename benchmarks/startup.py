"""How long the light commands take, as whole processes, beside an empty Python."""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.common import VIDKG, timed
from benchmarks.large_library import TRACKS_PER_FILE, large_library

RUNS = 11
QUERY = "SELECT ?class (COUNT(*) AS ?n) { ?o a vk:Vehicle ; vk:class ?class } GROUP BY ?class"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        library = ["--library", large_library(Path(folder), TRACKS_PER_FILE).folder.path]
        commands = {
            "python -c pass": ([sys.executable, "-c", "pass"], ""),
            "vidkg --help": ([*VIDKG, "--help"], "0.3"),
            "vidkg query": ([*VIDKG, "query", QUERY, *library], "0.6"),
            "vidkg videos": ([*VIDKG, "videos", *library], ""),
        }
        rounds = [[timed(command) for command, _ in commands.values()] for _ in range(RUNS)]
    medians_s = [statistics.median(times_s) for times_s in zip(*rounds, strict=True)]
    print("| Command | Median, s | Times an empty Python | Target, s |\n|---|---|---|---|")
    for (name, (_, target)), median_s in zip(commands.items(), medians_s, strict=True):
        print(f"| `{name}` | {median_s:.3f} | {median_s / medians_s[0]:.1f} | {target} |")


if __name__ == "__main__":
    main()
