"""Line counts against labelled counts, and crossings and speeds against PETS09's ground truth."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.common import about
from benchmarks.indexed import folder_of, indexed
from vidkg import Library
from vidkg.core.boxes import iou
from vidkg.core.places import Line
from vidkg.core.records import Track
from vidkg.events.passages import PassageThresholds, find_crossings
from vidkg.events.paths import Paths, TrackedVideo
from vidkg.events.visibility import Visibility

COUNTED = ("motorway-720p", "highway", "sbi-highwayi")
PETS = "PETS09-S2L1"
PETS_LINES = {  # across each of the paths that people take; chosen before any was scored
    "left": ((0.25, 0.2), (0.25, 0.7)),
    "middle": ((0.45, 0.25), (0.45, 0.95)),
    "right": ((0.7, 0.25), (0.7, 0.85)),
    "across": ((0.3, 0.5), (1.0, 0.5)),
    "diagonal": ((0.6, 0.3), (0.95, 0.7)),
}
SAME_CROSSING_S = 1.0
SPEED_STEP_FRAMES = 10


def main() -> None:
    with indexed([*COUNTED, PETS], __doc__) as library:
        print("| Clip | Direction | Labelled | Counted |\n|---|---|---|---|")
        for clip in COUNTED:
            report_counts(library, clip, about(folder_of(clip))["counts"])
        truth = read_truth()
        report_crossings(library, truth)
        report_speeds(library, truth)


def report_counts(library: Library, clip: str, labels: dict) -> None:
    library.camera(clip).add_line("count", *map(tuple, labels["line"]))
    rows = library.count(line="count", camera=clip)
    library.camera(clip).remove("line", "count")
    for direction in ("up", "down"):
        own = {row.concept: row.count for row in rows if row.direction == direction and row.count}
        classes = ", ".join(f"{count} {concept}" for concept, count in own.items())
        one_way = labels.get("vehicles", 0) * (direction == "down")
        labelled = labels.get(f"vehicles_moving_{direction}", one_way)
        print(f"| {clip} | {direction} | {labelled} | {sum(own.values())} ({classes}) |")


def read_truth() -> list[tuple[Track, np.ndarray]]:
    """Each person's track, and their position in metres at each of its times."""
    facts, table = about(folder_of(PETS)), np.loadtxt(folder_of(PETS) / "gt.txt", delimiter=",")
    people = []
    for person in np.unique(table[:, 1]):
        rows = table[(table[:, 1] == person) & (table[:, 6] > 0)]
        corner = rows[:, 2:4] - 1
        boxes = np.hstack([corner, corner + rows[:, 4:6]]) / ([facts["width"], facts["height"]] * 2)
        if len(rows):
            people.append(
                (Track((), (rows[:, 0] - 1) / facts["fps"], boxes, "Person", 1), rows[:, 7:9])
            )
    return people


def report_crossings(library: Library, truth: list) -> None:
    tracks, video = [track for track, _ in truth], library.videos(PETS)[0]
    visibility, aspect = Visibility.clear(video.duration_s), video.width / video.height
    ideal = Paths.within(TrackedVideo(tracks, [("Person",)] * len(tracks), visibility, aspect))
    print("\n| Line | True crossings | Found | Matched | F1 |\n|---|---|---|---|---|")
    totals = np.zeros(3, int)
    for name, ends in PETS_LINES.items():
        library.camera(PETS).add_line(name, *ends)
        found = library.query(
            f"SELECT ?at ?way {{ ?e vk:line/rdfs:label '{name}' ; vk:camera/rdfs:label '{PETS}' ; "
            "vk:start ?at ; vk:crossingDirection ?way }"
        )
        library.camera(PETS).remove("line", name)
        true = find_crossings(ideal, Line.between(name, *ends), PassageThresholds())
        same = np.array(
            [
                [
                    f["way"] == t.facts["crossingDirection"]
                    and abs(float(f["at"]) - t.start_s) <= SAME_CROSSING_S
                    for f in found
                ]
                for t in true
            ]
        )
        scores = np.array([len(true), len(found), same[linear_sum_assignment(same, True)].sum()])
        totals += scores
        print(_row(name, scores))
    print(_row("all five", totals))


def report_speeds(library: Library, truth: list) -> None:
    """Calibrates from the four outermost true positions, as a user would from four marks."""
    feet = np.vstack([_feet(track) for track, _ in truth])
    ground_m = np.vstack([metres for _, metres in truth])
    corners = [int((feet @ way).argmax()) for way in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    library.camera(PETS).calibrate(
        *([tuple(p) for p in each[corners].tolist()] for each in (feet.clip(0, 1), ground_m))
    )
    speeds = {
        row["o"]: row["kmh"]
        for row in library.query("SELECT * { ?o a vk:Person ; vk:speedKmh ?kmh }")
    }
    library.camera(PETS).remove_calibration()
    with library.footage(PETS) as (footage,):
        measured = [
            (o.track, speeds[o.iri.value]) for o in footage.objects() if o.iri.value in speeds
        ]
    errors = []
    for track, speed_kmh in measured:
        true, metres = max(truth, key=lambda each: _overlap(track, each[0]).sum())
        during = (true.times_s >= track.start_s) & (true.times_s <= track.end_s)
        step = SPEED_STEP_FRAMES
        moves_m = np.hypot(*(metres[during][step:] - metres[during][:-step]).T)
        true_kmh = 3.6 * moves_m / (true.times_s[during][step:] - true.times_s[during][:-step])
        if _overlap(track, true).sum() >= step and (true_kmh > 1.5).any():
            errors.append(abs(speed_kmh / np.median(true_kmh[true_kmh > 1.5]) - 1))
    print(
        f"\nSpeed of {len(errors)} people: median error {np.median(errors):.1%}, "
        f"90th percentile {np.quantile(errors, 0.9):.1%}"
    )


def _feet(track: Track) -> np.ndarray:
    return np.c_[track.boxes_xyxy[:, ::2].mean(1), track.boxes_xyxy[:, 3]]


def _overlap(track: Track, true: Track) -> np.ndarray:
    during = (true.times_s >= track.start_s) & (true.times_s <= track.end_s)
    return during & (iou(track.boxes_at(true.times_s), true.boxes_xyxy) > 0.4)


def _row(name: str, scores: np.ndarray) -> str:
    true, found, matched = scores
    return f"| {name} | {true} | {found} | {matched} | {2 * matched / (true + found):.3f} |"


if __name__ == "__main__":
    main()
