"""The evaluation clips in a library, each as a camera of its own name."""

import argparse
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.common import DATA, video_in
from vidkg import Library


def folder_of(clip: str) -> Path:
    return next(DATA.glob(f"*/{clip}"))


@contextmanager
def indexed(clips: Iterable[str], description: str) -> Iterator[Library]:
    """Reads --library from the command line. Only the clips that it lacks are ingested."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--library", type=Path, help="keep the indexed clips here between runs")
    kept = parser.parse_args().library
    with tempfile.TemporaryDirectory() as scratch:
        library = Library(kept or scratch)
        library.folder.create()
        for clip in clips:
            if clip not in (camera.name for camera in library.cameras()):
                library.ingest(video_in(folder_of(clip)), camera=clip)
        yield library
