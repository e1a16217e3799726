"""The frames that stand for a shot and for each notable change of scene in it."""

from collections.abc import Sequence

import cv2
import numpy as np

from vidkg.media import fit_area
from vidkg.perception.samples import Sample
from vidkg.records import Floats, Image, SceneKeyframe

THUMBNAIL_PIXELS = 384 * 216
CHANGED_LEVELS = 30
CHANGED_SHARE = 0.25  # of the picture


class KeyframePicker:
    def __init__(self) -> None:
        self.keyframes: list[SceneKeyframe] = []
        self._last: Floats | None = None

    def consider(
        self, window: Sequence[Sample], opens_shot: bool, background: Image | None
    ) -> tuple[str, Image] | None:
        """The key and picture of the window's keyframe, if it has one.

        On a fixed camera the scene is its background, so passing traffic changes nothing.
        """
        sample = window[len(window) // 2]
        scene = sample.small if background is None else background
        layout = cv2.resize(scene, (16, 10), interpolation=cv2.INTER_AREA).astype(np.float32)
        if not opens_shot and self._last is not None:
            changed = np.abs(layout - self._last).max(axis=2) > CHANGED_LEVELS
            if changed.mean() < CHANGED_SHARE:
                return None
        self._last = layout
        keyframe = SceneKeyframe(sample.time_s, "shot" if opens_shot else "change")
        self.keyframes.append(keyframe)
        return keyframe.key, sample.frame.bgr(fit_area(sample.frame.size, THUMBNAIL_PIXELS))
