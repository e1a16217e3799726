"""HOTA of MOTChallenge rows (frame, id, x, y, width, height, ...), by TrackEval."""

import numpy as np
from trackeval.metrics import HOTA

from vidkg.core.boxes import iou


def hota(truth: np.ndarray, found: np.ndarray) -> dict[str, float]:
    truth = truth[truth[:, 6] != 0]
    frames = range(1, int(max(truth[:, 0].max(), found[:, 0].max(initial=0))) + 1)
    data = {}
    boxes = {}
    for side, rows in (("gt", truth), ("tracker", found)):
        names, ids = np.unique(rows[:, 1], return_inverse=True)
        corners = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])
        boxes[side] = [corners[rows[:, 0] == frame] for frame in frames]
        data[f"{side}_ids"] = [ids[rows[:, 0] == frame] for frame in frames]
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(names), len(rows)
    data["similarity_scores"] = [iou(a[:, None], b) for a, b in zip(*boxes.values(), strict=True)]
    scores = HOTA().eval_sequence(data)
    return {name: 100 * scores[name].mean() for name in ("HOTA", "DetA", "AssA", "DetRe", "DetPr")}
