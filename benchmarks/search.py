"""Search quality on model-labelled queries, beside SigLIP on one frame a second.

python -m benchmarks.search --library DIR [--half tune] [--verbose]

The labels are time ranges in which a query holds. Either system's hit is one moment, and is right
if that lies in a range. A further hit in a range that is already found counts neither for nor
against, which spares the baseline its repeats; the second figure counts it as wrong.
"""

import argparse
import csv
import math
from pathlib import Path

import numpy as np

from benchmarks.common import DATA, video_in
from vidkg import Library
from vidkg.attributes.zero_shot import TEMPLATE
from vidkg.media import Frame, probe, read_frames
from vidkg.models import ModelChoice, load_encoder

QUERIES = Path(__file__).with_name("search_queries.csv")
SLACK_S = 0.5  # the labels were read from frames a second or more apart
SAME_FOOTAGE = {"motorway-vfr"}  # as motorway-720p


def clips() -> dict[str, Path]:
    folders = (f for kind in ("clips", "foreground", "tracking") for f in (DATA / kind).iterdir())
    return {f.name: video_in(f) for f in sorted(folders) if f.name not in SAME_FOOTAGE}


def clips_library(path: Path) -> Library:
    """Ingests whatever is missing."""
    library = Library(path)
    held = {video.path.parent.name for video in library.videos()} if library.folder.exists() else ()
    for name, file in clips().items():
        if name not in held:
            library.ingest(file, camera=name)
    return library


def ranges(text: str) -> list[tuple[str, float, float]]:
    found = []
    for item in filter(None, text.split("; ")):
        clip, _, times = item.partition(" ")
        start_s, end_s = map(float, times.split("-")) if times else (0, math.inf)
        found.append((clip, start_s - SLACK_S, end_s + SLACK_S))
    return found


def average_precision(moments, relevant, repeats_are_wrong=False) -> float:
    missing, rank, total = list(relevant), 0, 0.0
    for clip, time_s in moments:
        inside = [each for each in relevant if each[0] == clip and each[1] <= time_s <= each[2]]
        new = next((each for each in inside if each in missing), None)
        rank += bool(new or not inside or repeats_are_wrong)
        if new:
            missing.remove(new)
            total += (len(relevant) - len(missing)) / rank
    return total / len(relevant)


def frame_embeddings(cache: Path):
    """Of the whole picture at the model's own 224 px."""
    if not cache.exists():
        encoder, names, times_s, vectors = load_encoder(ModelChoice()), [], [], []
        for name, file in clips().items():
            due_s = 0.5
            for frame in read_frames(probe(file)):
                if isinstance(frame, Frame) and frame.time_s >= due_s:
                    names.append(name)
                    times_s.append(frame.time_s)
                    vectors.append(encoder.embed_image(frame.bgr()))
                    due_s += 1
        np.savez(cache, names=names, times_s=times_s, vectors=vectors)
    stored = np.load(cache)
    return list(zip(stored["names"], stored["times_s"], strict=True)), stored["vectors"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, required=True, help="made if it is missing")
    parser.add_argument("--half", choices=["tune", "test"], default="test")
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    library = clips_library(options.library)
    clip_of = {video.id: video.path.parent.name for video in library.videos()}
    frames, vectors = frame_embeddings(options.library.with_suffix(".frames.npz"))
    encoder = load_encoder(ModelChoice())
    with QUERIES.open(encoding="utf-8") as file:
        queries = [row for row in csv.DictReader(file) if row["half"] == options.half]

    scores, empty = [], {True: [], False: []}
    for row in queries:
        hits = library.search(row["query"], limit=1000).hits
        ours = [(clip_of[h.video_id], h.time_s) for h in hits if clip_of[h.video_id] in clips()]
        relevant, line = ranges(row["relevant"]), ""
        empty[bool(relevant)].append(not ours)
        if relevant:
            likeness = vectors @ encoder.embed_text(TEMPLATE.format(row["query"]))
            theirs = [frames[index] for index in np.argsort(-likeness)]
            scores.append(
                [average_precision(m, relevant, w) for w in (False, True) for m in (ours, theirs)]
            )
            line = "AP {:.2f}, baseline {:.2f}".format(*scores[-1])
        if options.verbose:
            print(f"{row['query']:55} {len(ours):4} hits  {line}")

    means = np.mean(scores, axis=0).reshape(2, 2)
    for name, (ours, theirs) in zip(("ignored", "wrong"), means, strict=True):
        print(
            f"mean AP, repeats {name}: {ours:.3f}; baseline {theirs:.3f}; {ours / theirs:.2f} times"
        )
    for answerable, name in ((True, "answerable"), (False, "no-answer")):
        print(
            f"{name} queries that are empty: {sum(empty[answerable])} of {len(empty[answerable])}"
        )


if __name__ == "__main__":
    main()
