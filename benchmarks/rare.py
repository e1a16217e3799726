"""A pedestrian and a vehicle in view for one second, in an hour of quiet and of busy road.

Both are cut out of other clips and pasted into one turn of the looped footage.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import video_of
from benchmarks.footage import FPS, film, join, made, motorway, options
from vidkg import Library
from vidkg.core.boxes import iou
from vidkg.core.records import Image, Track
from vidkg.media import frames_between, probe

WALKER, WALKER_FRAMES = 4, range(632, 672)  # in PETS09-S2L1's ground truth
VEHICLES = ("Car", "Truck", "Bus")
ON_PATH = 0.3  # overlap of a found box with the pasted one


@dataclass(frozen=True)
class Visitor:
    name: str
    concepts: tuple[str, ...]
    cutouts: list[Image]  # BGRA, played over its visit
    enters_s: float
    stays_s: float
    from_xy: tuple[int, int]  # its top left corner, in pixels
    to_xy: tuple[int, int]

    def at(self, time_s: float) -> tuple[Image, np.ndarray] | None:
        done = (time_s - self.enters_s) / self.stays_s
        if not 0 <= done < 1:
            return None
        corner = np.add(self.from_xy, done * np.subtract(self.to_xy, self.from_xy))
        return self.cutouts[int(done * len(self.cutouts))], corner


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0, help="decides when they come")
    given = parser.parse_args()
    random = np.random.default_rng(given.seed)
    visitors = cast(random)
    busy, empty = motorway()
    print("| Footage | Objects | Pasted | Found as | Share of its visit |\n" + "|---" * 5 + "|")
    for kind, pictures in {"quiet": [empty] * len(busy), "busy": busy}.items():
        turn_s, folder = len(pictures) / FPS, given.footage
        plain = made(folder / f"{kind}.mp4", lambda path, p=pictures: film(p, path))
        turns = [plain] * max(round(60 * given.minutes / turn_s), 1)
        chosen = random.integers(len(turns))
        with tempfile.TemporaryDirectory() as scratch:
            turns[chosen], video = Path(scratch) / "visited.mp4", Path(scratch) / "long.mp4"
            film(visited(pictures, visitors), turns[chosen])
            join(turns, video)
            library = Library(Path(scratch) / "library")
            library.ingest(video, camera=kind)
            with library.footage(kind) as (footage,):
                tracks = [each.track for each in footage.objects()]
        for visitor in visitors:
            concept, share = best_match(visitor, chosen * turn_s, tracks, empty.shape)
            found = concept if concept in visitor.concepts else f"MISSED ({concept})"
            print(
                f"| {kind} | {len(tracks)} | {visitor.name} | {found} | {share:.0%} |", flush=True
            )


def cast(random: np.random.Generator) -> list[Visitor]:
    truth = np.loadtxt(video_of("PETS09-S2L1").with_name("gt.txt"), delimiter=",")
    rows = truth[(truth[:, 1] == WALKER) & np.isin(truth[:, 0], WALKER_FRAMES)]
    walker = cutouts("PETS09-S2L1", {int(row[0]) - 1: row[2:6] for row in rows}, 1.0)
    car = cutouts("highway", {1641: np.array([182, 80, 58, 66])}, 2.2)
    enters_s = random.uniform((2, 12), (6, 20))
    return [
        Visitor("pedestrian", ("Person",), walker, enters_s[0], 4, (1230, 400), (1090, 360)),
        Visitor("vehicle", VEHICLES, car, enters_s[1], 1, (-130, 480), (1280, 480)),
    ]


def cutouts(clip: str, boxes_xywh: dict[int, np.ndarray], zoom: float) -> list[Image]:
    """What differs from the clip's usual picture in these boxes, by frame number."""
    info = probe(video_of(clip))
    frames = enumerate(frames_between(info, 0, info.duration_s))
    kept = {
        number: frame.bgr() for number, frame in frames if number in boxes_xywh or not number % 40
    }
    usual, found = np.median([kept[n] for n in kept if not n % 40], axis=0), []
    for number, box in boxes_xywh.items():
        x, y, width, height = box.round().astype(int)
        where = np.s_[y : y + height, x : x + width]
        differs = (np.abs(kept[number][where] - usual[where]).max(axis=2) > 20).astype(np.uint8)
        opacity = 255 * cv2.morphologyEx(differs, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
        found.append(cv2.resize(np.dstack([kept[number][where], opacity]), None, fx=zoom, fy=zoom))
    return found


def visited(pictures: list[Image], visitors: list[Visitor]) -> Iterator[Image]:
    for index, picture in enumerate(pictures):
        for cutout, (x, y) in filter(None, (visitor.at(index / FPS) for visitor in visitors)):
            placed = cv2.warpAffine(cutout, np.array([[1, 0, x], [0, 1, y]]), picture.shape[1::-1])
            opacity = placed[..., 3:] / np.float32(255)
            picture = (opacity * placed[..., :3] + (1 - opacity) * picture).astype(np.uint8)
        yield picture


def best_match(
    visitor: Visitor, turn_starts_s: float, tracks: list[Track], shape: tuple[int, ...]
) -> tuple[str, float]:
    """The class of the track that is on its path longest, and for what share of the visit."""
    times_s = visitor.enters_s + visitor.stays_s * np.linspace(0.05, 0.95, 19)
    pasted = np.array([[*xy, *(xy + c.shape[1::-1])] for c, xy in map(visitor.at, times_s)])
    path, times_s = (pasted / (shape[1::-1] * 2)).clip(0, 1), times_s + turn_starts_s
    shares = [
        np.mean(
            (iou(t.boxes_at(times_s), path) > ON_PATH)
            & (t.start_s <= times_s)
            & (times_s <= t.end_s)
        )
        for t in tracks
    ]
    if max(shares, default=0) < 0.3:
        return "nothing", max(shares, default=0)
    return tracks[np.argmax(shares)].concept, max(shares)


if __name__ == "__main__":
    main()
