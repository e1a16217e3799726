"""Clips with true tracks, and how found tracks compare with them."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from benchmarks.common import DATA, about
from benchmarks.hota import hota
from vidkg.core import boxes
from vidkg.graph.ontology import superclasses

# The scores are fitted on the first, and the design was tuned on them.
FITTED = ("detrac-intersection", "PETS09-S2L1", "ADL-Rundle-6", "epfl-terrace-c0")
HELD_OUT = ("cityflow-s03-c010", "TUD-Campus", "epfl-terrace-c1")
BICYCLE = 4


@dataclass(frozen=True, eq=False)
class Truth:
    rows: np.ndarray  # MOTChallenge's: frame, id, left, top, width, height, scored
    ignored: np.ndarray  # boxes, in pixels
    size: np.ndarray  # width, height, width, height
    of_vehicles: bool

    def covers(self, concept: str) -> bool:
        lineage = superclasses(concept)
        if self.of_vehicles:
            return "MotorVehicle" in lineage and "Motorcycle" not in lineage
        return "Person" in lineage

    def in_frame(self, frame: int) -> tuple[np.ndarray, np.ndarray]:
        """The ids and boxes, in fractions of the picture. Frames count from 0."""
        own = self.rows[self.rows[:, 0] == frame + 1]
        return own[:, 1], (np.c_[own[:, 2:4], own[:, 2:4] + own[:, 4:6]] - 1) / self.size

    def is_ignored(self, found: np.ndarray) -> np.ndarray:
        return boxes.share_inside((found * self.size)[:, None], self.ignored).sum(axis=1) > 0.5

    def hota(self, rows: np.ndarray) -> dict[str, float]:
        corners = (np.c_[rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]] - 1) / self.size
        return hota(self.rows, rows[~self.is_ignored(corners)])

    def rows_of(self, tracks, frame_times_s: np.ndarray) -> np.ndarray:
        """As `vidkg export --format mot` writes them."""
        blocks = [np.empty((0, 6))]
        for number, track in enumerate(tracks):
            frames = np.arange(
                *frame_times_s.searchsorted((track.start_s - 1e-4, track.end_s + 1e-4))
            )
            found = track.boxes_at(frame_times_s[frames]) * self.size
            ids = np.full(len(frames), number)
            blocks.append(np.c_[frames + 1, ids, found[:, :2] + 1, boxes.sizes(found)])
        return np.vstack(blocks)


@cache
def truth_of(clip: str) -> Truth:
    folder = next(DATA.glob(f"*/{clip}/gt.txt")).parent
    rows, facts = np.loadtxt(folder / "gt.txt", delimiter=","), about(folder)
    of_vehicles, ignored = folder.parent.name == "vehicles", np.empty((0, 4))
    if (folder / "ignore.csv").exists():
        ignored = np.loadtxt(folder / "ignore.csv", delimiter=",", skiprows=1)
        ignored[:, 2:] += ignored[:, :2]
    rows = rows[rows[:, 7] != BICYCLE] if of_vehicles else rows
    return Truth(rows, ignored, np.array([facts["width"], facts["height"]] * 2), of_vehicles)
