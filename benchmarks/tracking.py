"""vidkg's tracks against the true ones, beside its detector on every frame with ByteTrack."""

import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import VIDKG, timed, video_of
from benchmarks.every_frame import CLIPS, baseline, options
from benchmarks.truth import HELD_OUT, truth_of
from vidkg.graph.ontology import subclasses, superclasses

EFFORTS = ("fast", "standard", "thorough")
SCORES = ("HOTA", "DetA", "AssA")
MEANS = {
    "MOT15 mean": ("PETS09-S2L1", "ADL-Rundle-6", "TUD-Campus"),
    "EPFL mean": ("epfl-terrace-c0", "epfl-terrace-c1"),
    "Mean of all": CLIPS,
}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--efforts", nargs="*", choices=EFFORTS, default=["standard"])
    given = parser.parse_args()
    trackers = {"ByteTrack": partial(baseline, folder=given.detections)}
    trackers |= {f"vidkg, {effort}": partial(ours, effort=effort) for effort in given.efforts}
    print_row(columns := ["Clip", "Use", "Tracker", *SCORES, "Objects", "True objects"])
    print("|---" * len(columns) + "|")
    scores = {}
    for clip in given.clips:
        truth, use = truth_of(clip), "held out" if clip in HELD_OUT else "fitted"
        for name, track in trackers.items():
            found = truth.hota(rows := track(clip))
            scores[clip, name] = [found[each] for each in SCORES]
            objects = (len(set(each[:, 1])) for each in (rows, truth.rows[truth.rows[:, 6] != 0]))
            print_row([clip, use, name, *(f"{each:.1f}" for each in scores[clip, name]), *objects])
    for title, clips in MEANS.items():
        for name in trackers if {*clips} <= {*given.clips} else ():
            means = np.mean([scores[clip, name] for clip in clips], axis=0)
            print_row([title, "", name, *(f"{each:.1f}" for each in means), "", ""])


def ours(clip: str, effort: str) -> np.ndarray:
    """Returns the MOTChallenge rows of the classes that the truth covers."""
    covered = {name for name in subclasses("Object") if truth_of(clip).covers(name)}
    widest = [name for name in covered if covered.isdisjoint(superclasses(name)[1:])]
    # `--class` also takes the classes below, of which the truth may leave some out.
    excepted = {below for name in widest for below in subclasses(name)} - covered
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch) / "library"
        timed([*VIDKG, "ingest", video_of(clip), "--effort", effort, "--library", library])
        rows, others = (exported(library, each) if each else [] for each in (widest, excepted))
    unwanted = {(frame, *box) for frame, _, *box in others}
    return np.reshape([row for row in rows if (row[0], *row[2:]) not in unwanted], (-1, 6))


def exported(library: Path, classes: Iterable[str]) -> list[list[float]]:
    file, wanted = library.with_name("rows.txt"), (f"--class={name}" for name in classes)
    timed([*VIDKG, "export", "-o", file, "--format", "mot", *wanted, "--library", library])
    return [[float(cell) for cell in line.split(",")[:6]] for line in file.read_text().split()]


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
