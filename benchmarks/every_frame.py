"""The tracking baseline: vidkg's own detector on every frame, then two-stage ByteTrack.

Run, it searches for the one setting with the best mean HOTA over the clips, which belongs in BEST.
"""

import argparse
import pickle
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import supervision
from threadpoolctl import threadpool_limits
from trackers import ByteTrackTracker

from benchmarks.common import video_of
from benchmarks.footage import made
from benchmarks.truth import FITTED, HELD_OUT, truth_of
from vidkg.core import boxes
from vidkg.graph.ontology import subclasses
from vidkg.media import frames_between, probe
from vidkg.models import ModelChoice, load_detector

CLIPS = (*FITTED, *HELD_OUT)
PIXELS, MAX_ZOOM = 420_000, 2


class Setting(NamedTuple):
    activation: float  # the score that starts a track
    high: float  # the least score in the first stage
    low: float  # and in the second
    duplicate_iou: float  # a box that overlaps a surer one by more is dropped
    match_iou: float  # the least overlap of a track and its next box
    buffer: int  # how long a lost track is kept, in frames at 30 a second
    interpolated: bool  # whether the gaps in a track are filled

    def with_value(self, name: str, value: float) -> "Setting":
        """Moves the other scores as far as it takes to keep low <= high <= activation."""
        changed, order = {name: value}, ["low", "high", "activation"]
        if name in order:
            at = order.index(name)
            changed |= {each: min(getattr(self, each), value) for each in order[:at]}
            changed |= {each: max(getattr(self, each), value) for each in order[at + 1 :]}
        return self._replace(**changed)


BEST = Setting(0.97, 0.95, 0.95, 0.4, 0.1, 30, True)
SCORES = (0.3, 0.5, 0.7, 0.85, 0.9, 0.95, 0.97, 0.98, 0.99, 0.995)
STEPS = {
    "activation": SCORES,
    "high": SCORES,
    "low": SCORES,
    "duplicate_iou": (0.3, 0.4, 0.5, 0.7, 1.0),
    "match_iou": (0.03, 0.1, 0.2, 0.3, 0.4),
    "buffer": (5, 15, 30, 60, 120),
    "interpolated": (False, True),
}


def options(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    default = Path(tempfile.gettempdir()) / "vidkg-detections"
    parser.add_argument("--detections", type=Path, default=default, help="where to keep them")
    parser.add_argument("--clips", nargs="+", choices=CLIPS, default=CLIPS)
    return parser


def main() -> None:
    given = options(__doc__).parse_args()
    threadpool_limits(1, "blas")  # its idle threads only take time from the rest
    print(f"Best: {sweep(given.clips, given.detections)}")


def sweep(clips: Sequence[str], folder: Path) -> Setting:
    """Climbs from BEST, one step in one value at a time, until no step gains."""

    @cache
    def mean_hota(setting: Setting) -> float:
        scores = [truth_of(clip).hota(baseline(clip, folder, setting))["HOTA"] for clip in clips]
        print(f"{np.mean(scores):.2f}", *(f"{each:.1f}" for each in scores), setting, flush=True)
        return float(np.mean(scores))

    best, before = BEST, None
    while best != before:
        before = best
        for name, values in STEPS.items():
            at = values.index(getattr(best, name))
            for onwards in values[at + 1 :], values[:at][::-1]:
                for setting in (best.with_value(name, value) for value in onwards):
                    if mean_hota(best) >= mean_hota(setting):
                        break
                    best = setting
    return best


def baseline(clip: str, folder: Path, setting: Setting = BEST) -> np.ndarray:
    """Returns its tracks as MOTChallenge rows."""
    rows = _tracked(clip, folder, setting._replace(interpolated=False))
    return _interpolated(rows) if setting.interpolated else rows


@cache
def _tracked(clip: str, folder: Path, setting: Setting) -> np.ndarray:
    tracker = ByteTrackTracker(
        lost_track_buffer=setting.buffer,
        frame_rate=probe(video_of(clip)).fps,
        track_activation_threshold=setting.activation,
        minimum_iou_threshold=setting.match_iou,
        high_conf_det_threshold=setting.high,
    )
    rows = []
    for number, (corners, scores) in enumerate(_candidates(clip, folder), 1):
        kept = _without_duplicates(corners, np.flatnonzero(scores >= setting.low), setting)
        found = tracker.update(supervision.Detections(corners[kept], confidence=scores[kept]))
        for (x0, y0, x1, y1), identity in zip(found.xyxy, found.tracker_id, strict=True):
            if identity >= 0:
                rows.append((number, identity, x0 + 1, y0 + 1, x1 - x0, y1 - y0))
    return np.reshape(rows, (-1, 6))


def _without_duplicates(corners: np.ndarray, surest_first: np.ndarray, setting: Setting) -> list:
    own = corners[surest_first]
    same, kept = boxes.iou(own[:, None], own) > setting.duplicate_iou, []
    for at in range(len(own)):
        if not same[at, kept].any():
            kept.append(at)
    return surest_first[kept].tolist()


def _interpolated(rows: np.ndarray) -> np.ndarray:
    blocks = [np.empty((0, 6))]
    for identity in np.unique(rows[:, 1]):
        own = rows[rows[:, 1] == identity]
        frames = np.arange(own[0, 0], own[-1, 0] + 1)
        blocks.append(np.column_stack([np.interp(frames, own[:, 0], each) for each in own.T]))
    return np.vstack(blocks)


@cache
def _candidates(clip: str, folder: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each frame's boxes in pixels, surest first, and their scores for the classes of the truth."""
    truth = truth_of(clip)
    covered = {name.lower() for name in subclasses("Object") if truth.covers(name)}
    columns = [label in covered for label in load_detector(ModelChoice()).labels]
    file = made(folder / f"{clip}.pickle", lambda path: _detect(clip, path))
    frames = []
    for corners, scores in pickle.loads(file.read_bytes()):
        order = np.argsort(-(total := scores[:, columns].sum(axis=1)))
        frames.append((corners[order] * truth.size, total[order]))
    return frames


def _detect(clip: str, path: Path) -> None:
    info, detector = probe(video_of(clip)), load_detector(ModelChoice())
    zoom = min((PIXELS / (info.width * info.height)) ** 0.5, MAX_ZOOM)
    size = detector.input_size(info.width * zoom, info.height * zoom)
    found = (detector(frame.bgr(size)) for frame in frames_between(info, 0, info.duration_s))
    path.write_bytes(pickle.dumps([(each.boxes_xyxy, each.scores) for each in found]))


if __name__ == "__main__":
    main()
