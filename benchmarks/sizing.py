"""What an hour of busy and of quiet footage costs, and so what 10 to 1,000 cameras need."""

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import VIDKG, video_in
from benchmarks.deriving import CLIP, busy_hour
from benchmarks.indexed import folder_of
from benchmarks.scale import cost, count, size_bytes
from tests.builders import write_quiet_video
from vidkg import Library

CLIPS = {"Quiet": "room-one-by-one", "Busy": CLIP}
HOUR_S = 3600
KEPT_HOURS = 30 * 24


class Hour(NamedTuple):
    cpu_s: float
    layer_bytes: float
    triples: float
    objects: float


def ingested(file: Path, library: Library, camera: str) -> Hour:
    command = [*VIDKG, "ingest", file, "--camera", camera, "--library", library.folder.path]
    spent = cost(subprocess.run, command, capture_output=True, check=True)
    held = count(library, "?s ?p ?o"), count(library, "?o a vk:Object")
    return Hour(spent.cpu_s, size_bytes(library.folder.layers_dir), *held)


def measured(scratch: Path) -> tuple[dict[str, Hour], float]:
    """Also the index's bytes for each triple, at a size at which it is not compressed."""
    # A second of nothing shows what starting up and the ontology cost, which is taken off.
    nothing = write_quiet_video(scratch / "nothing.mp4")
    fixed = min(ingested(nothing, Library(scratch / f"nothing{n}"), "none") for n in range(2))
    hours = {}
    for label, clip in CLIPS.items():
        library = Library(scratch / clip)
        totals = ingested(video_in(folder_of(clip)), library, clip)
        share = library.videos()[0].duration_s / HOUR_S
        hours[label] = Hour(*((a - b) / share for a, b in zip(totals, fixed, strict=True)))
    large = busy_hour(Library(scratch / CLIP), scratch / "hour", files=1)
    triples = count(large, "?s ?p ?o")
    return hours, size_bytes(large.folder.index_dir) / triples


def rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.10g}"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        hours, triple_bytes = measured(Path(scratch))
    print("| One camera | Cores to keep up | Objects an hour | Triples | Layers | Index |")
    print("|---|---|---|---|---|---|")
    for label, hour in hours.items():
        counts = map(rounded, (hour.cpu_s / HOUR_S, hour.objects, hour.triples))
        sizes = (f"{rounded(b / 1e6)} MB" for b in (hour.layer_bytes, hour.triples * triple_bytes))
        print("|", " | ".join([label, *counts, *sizes]), "|")
    print(f"\nThe index takes {triple_bytes:.0f} bytes a triple.\n")
    print("| Cameras | Quiet: cores | GB | Million triples | Busy: cores | GB | Million triples |")
    print("|---|---|---|---|---|---|---|")
    for cameras in 10, 100, 1000:
        cells = []
        for hour in hours.values():
            stored = KEPT_HOURS * (hour.layer_bytes + hour.triples * triple_bytes)
            cells += hour.cpu_s / HOUR_S, stored / 1e9, KEPT_HOURS * hour.triples / 1e6
        print(f"| {cameras:,} |", " | ".join(rounded(cameras * cell) for cell in cells), "|")


if __name__ == "__main__":
    main()
