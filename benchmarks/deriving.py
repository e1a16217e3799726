"""Time and peak memory of deriving the graph of a busy hour, as one file and as many.

The stored analysis of the motorway clip is repeated, which spares decoding an hour of it.
"""

import sys
import tempfile
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.common import measure
from benchmarks.indexed import indexed
from tests.builders import put_video
from vidkg import Library
from vidkg.core.records import Analysis, Embedding, SceneKeyframe
from vidkg.storage.analysis import read_analysis, read_embeddings
from vidkg.storage.entries import ANALYSIS
from vidkg.tracking.merge import merge_spans

CLIP = "motorway-720p"
CHECK = "import sys, vidkg; vidkg.Library(sys.argv[1]).check()"
TURNS = 156  # of 23 s


def main() -> None:
    with indexed([CLIP], __doc__) as source, tempfile.TemporaryDirectory() as scratch:
        print(
            "| Files | Objects | Triples | Elapsed | CPU | Peak memory |\n|---|---|---|---|---|---|"
        )
        for files in 1, 12:
            library = busy_hour(source, Path(scratch) / str(files), files)
            elapsed_s, cpu_s, peak = measure([sys.executable, "-c", CHECK, library.folder.path])
            objects, triples = (
                library.query(f"SELECT (COUNT(*) AS ?n) {{ {pattern} }}")[0]["n"]
                for pattern in ("?o a vk:Object", "?s ?p ?o")
            )
            print(
                f"| {files} | {objects:,} | {triples:,} | {elapsed_s:.1f} s | {cpu_s:.1f} s "
                f"| {peak / 1e6:.0f} MB |"
            )


def busy_hour(source: Library, path: Path, files: int) -> Library:
    """A library whose graph has yet to be derived."""
    (video,) = source.videos(CLIP)
    layer = source.folder.layer_file(video.layers[ANALYSIS])
    analysis, looks = read_analysis(layer), read_embeddings(layer)
    turns = [_later(analysis, looks, turn * video.duration_s) for turn in range(TURNS // files)]
    whole = merge_spans(each for each, _ in turns)
    looks = {key: look for _, each in turns for key, look in each.items()}
    library = Library(path)
    library.folder.create()
    with library.folder.writing() as catalogue:
        for number in range(files):
            after = timedelta(seconds=number * len(turns) * video.duration_s)
            start = datetime(2026, 3, 14, 8) + after
            put_video(library, catalogue, whole, f"{number}.mp4", CLIP, start, looks=looks)
    return library


def _later(analysis: Analysis, looks: dict[str, Embedding], by_s: float) -> tuple[Analysis, dict]:
    def moved(records):
        return tuple(replace(r, start_s=r.start_s + by_s, end_s=r.end_s + by_s) for r in records)

    tracklets = tuple(
        replace(
            each,
            key=f"{each.key}-{by_s:.0f}",
            times_s=each.times_s + by_s,
            best_time_s=each.best_time_s + by_s,
        )
        for each in analysis.tracklets
    )
    keyframes = tuple(SceneKeyframe(each.time_s + by_s, each.reason) for each in analysis.keyframes)
    renamed = zip((*analysis.tracklets, *analysis.keyframes), (*tracklets, *keyframes), strict=True)
    later = replace(
        analysis,
        frame_times_s=analysis.frame_times_s + by_s,
        shots=moved(analysis.shots),
        tracklets=tracklets,
        keyframes=keyframes,
        backgrounds=moved(analysis.backgrounds),
        still_blobs=moved(analysis.still_blobs),
        signals=replace(analysis.signals, times_s=analysis.signals.times_s + round(by_s)),
    )
    return later, {new.key: looks[old.key] for old, new in renamed if old.key in looks}


if __name__ == "__main__":
    main()
