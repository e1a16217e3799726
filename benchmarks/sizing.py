"""What an hour of busy and of quiet footage costs, and so what 10 to 1,000 cameras need."""

import subprocess
import tempfile
from pathlib import Path

from benchmarks.common import VIDKG, video_in
from benchmarks.indexed import folder_of
from benchmarks.scale import cost, count, size_bytes
from tests.builders import write_quiet_video
from vidkg import Library

CLIPS = ("motorway-720p", "room-one-by-one")
HOUR_S = 3600


def ingested(file: Path, library: Library) -> tuple[float, int, int]:
    """CPU seconds of the whole process, and the library's bytes of layers and triples after it."""
    command = [*VIDKG, "ingest", file, "--library", library.folder.path]
    spent = cost(subprocess.run, command, capture_output=True, check=True)
    return spent.cpu_s, size_bytes(library.folder.layers_dir), count(library, "?s ?p ?o")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # A second of nothing shows what starting up and the ontology cost, which is taken off.
        fixed = ingested(write_quiet_video(scratch / "nothing.mp4"), Library(scratch / "nothing"))
        print(f"start-up: {fixed[0]:.1f} s CPU")
        for clip in CLIPS:
            library = Library(scratch / clip)
            totals = ingested(video_in(folder_of(clip)), library)
            hours = library.videos()[0].duration_s / HOUR_S
            cpu_s, layers, triples = ((a - b) / hours for a, b in zip(totals, fixed, strict=True))
            print(
                f"{clip}: {cpu_s / HOUR_S:.3f} cores; an hour holds "
                f"{count(library, '?o a vk:Object') / hours:,.0f} objects, {triples:,.0f} triples "
                f"and {layers / 1e6:.1f} MB of layers"
            )


if __name__ == "__main__":
    main()
