"""The tracking baseline: vidkg's own detector on every frame, then ByteTrack.

`python -m benchmarks.every_frame VIDEO OUTPUT` writes the people as MOTChallenge rows.
"""

import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import supervision
from threadpoolctl import threadpool_limits
from trackers import ByteTrackTracker

from vidkg.media import frames_between, probe
from vidkg.models import ModelChoice, load_detector
from vidkg.models.runtime import core_count

PIXELS = 420_000
CONFIDENCE = 0.97  # at ByteTrack's own thresholds, DETR's false tracks swamp the real ones


def main(video: Path, output: Path) -> None:
    threadpool_limits(1, "blas")  # as in an ingest; its idle threads would slow the detector
    info, detector = probe(video), load_detector(ModelChoice())
    zoom = (PIXELS / (info.width * info.height)) ** 0.5
    size = detector.input_size(info.width * zoom, info.height * zoom)
    person = detector.labels.index("person")
    tracker, rows = ByteTrackTracker(frame_rate=info.fps), []
    for number, found in enumerate(detect_all(info, lambda f: detector(f.bgr(size))), 1):
        sure = found.scores[:, person] > CONFIDENCE
        people = supervision.Detections(
            xyxy=found.boxes_xyxy[sure] * ([info.width, info.height] * 2),
            confidence=found.scores[sure, person],
            class_id=np.zeros(sure.sum(), int),
        )
        tracked = tracker.update(people)
        for (x0, y0, x1, y1), identity in zip(tracked.xyxy, tracked.tracker_id, strict=True):
            if identity >= 0:
                rows.append((number, identity, x0, y0, x1 - x0, y1 - y0))
    np.savetxt(output, rows, "%.1f", delimiter=",")


def detect_all(info, detect):
    """In order, with every core busy."""
    with ThreadPoolExecutor(core_count()) as pool:
        pending = deque()
        for frame in frames_between(info, 0, info.duration_s):
            pending.append(pool.submit(detect, frame))
            if len(pending) > 2 * core_count():
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
