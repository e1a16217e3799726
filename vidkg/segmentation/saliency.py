"""Where the main object is, before any pixel is cut.

What moves against the camera votes for the object. The votes are smoothed along the flow, and
then superpixels that look alike share them across the whole stretch, so a limb that rests for a
moment is kept and background dragged along by the flow is dropped.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from skimage.segmentation import slic

from vidkg.core.records import Image
from vidkg.models import Detections
from vidkg.vision.masks.cues import box_odds
from vidkg.vision.optical_flow import (
    Field,
    centrality,
    own_speed,
    pixel_grid,
    resampled,
    resampled_flow,
    trust,
    warped,
)

KEY_EVERY = 3  # frames; each frame is then at most one step of flow from a key frame
STILL_PX, SLOW_PX = 0.03, 0.2  # speeds that are errors of the flow, and that get half a vote
MEMORY = 0.85  # how much of a frame's motion votes reaches the next
FAINT = 0.15  # votes below this are not scaled up to make an object
SUPERPIXELS = 700
SHARING_ROUNDS = 6
OWN_SHARE = 0.15  # of a superpixel's vote that stays its own in each round
SURE_DETECTION = 0.6
BOX_SALIENCY = 0.3  # a box with this mean saliency holds part of the object
OUTSIDE_BOXES = 0.25  # what is left of a vote outside those boxes
# What counts as a difference in look: Lab, Lab of the surroundings, edges across and down.
LOOK_UNITS = np.array([25, 6, 6, 40, 10, 10, 1.2, 1.2], np.float32)
PLACE_WEIGHT, PATCH_WEIGHT, LOOK_WEIGHT_BESIDE_PATCHES = 3.0, 3.0, 0.6


@dataclass(frozen=True, eq=False)
class SmallFrame:
    """A frame as the saliency sees it: small, with the flow to its neighbours."""

    picture: Image
    forward: Field | None  # None in a shot's last frame
    backward: Field | None  # None in its first


@dataclass(frozen=True, eq=False)
class NeuralCues:
    """What the networks see in a key frame."""

    detections: Detections
    patches: Field  # (rows, columns, features)


def key_frames(count: int) -> list[int]:
    return [min(index, count - 1) for index in range(1, count + 1, KEY_EVERY)]


class Superpixels:
    def __init__(self, picture: Image) -> None:
        self.ids: NDArray[np.int16] = slic(
            picture[..., ::-1], SUPERPIXELS, compactness=15, max_num_iter=4, start_label=0
        ).astype(np.int16)

    def means(self, field: Field) -> Field:
        ids = self.ids.ravel()
        shares = (1 / np.bincount(ids)).astype(np.float32)[ids]
        averaging = sparse.csc_array((shares, ids, np.arange(len(ids) + 1)))
        field = resampled(field, self.ids.shape)
        return cast(Field, averaging @ field.reshape(len(ids), *field.shape[2:]))


def saliency_maps(
    views: Sequence[SmallFrame],
    superpixels: Sequence[Superpixels],
    cues: Sequence[NeuralCues],
) -> list[Field]:
    """For each view, from 0 on background to 1 on the object. `cues`: by key frame, or none."""
    motion = _motion_votes(views)
    votes = [cells.means(field) for cells, field in zip(superpixels, motion, strict=True)]
    if cues and max(vote.max() for vote in votes) < FAINT:  # nothing moves
        votes = _spread_from_keys([_prominent(cue.detections) for cue in cues], views, superpixels)
    looks = [
        _looks(view.picture, cells, vote)
        for view, cells, vote in zip(views, superpixels, votes, strict=True)
    ]
    if cues:
        patches = _spread_from_keys(_principal([cue.patches for cue in cues]), views, superpixels)
        looks = [
            np.hstack([LOOK_WEIGHT_BESIDE_PATCHES * own, PATCH_WEIGHT * more])
            for own, more in zip(looks, patches, strict=True)
        ]
    likeness = _likeness(looks)
    shared = _share(votes, likeness, [np.ones_like(vote) for vote in votes])
    if cues:
        gates = [
            _box_gate(cue.detections, shared[key][superpixels[key].ids])
            for cue, key in zip(cues, key_frames(len(views)), strict=True)
        ]
        shared = _share(votes, likeness, _spread_from_keys(gates, views, superpixels))
    return [vote[cells.ids] for vote, cells in zip(shared, superpixels, strict=True)]


def _motion_votes(views: Sequence[SmallFrame]) -> list[Field]:
    shape = tuple(max(side // 2, 1) for side in views[0].picture.shape[:2])
    forward, backward = (
        [None if flow is None else resampled_flow(flow, shape) for flow in flows]
        for flows in zip(*((view.forward, view.backward) for view in views), strict=True)
    )
    central = centrality(*shape)
    votes = []
    for flows in zip(forward, backward, strict=True):
        # Background about to be covered seems to move in one direction of time only.
        speeds = [own_speed(flow) for flow in flows if flow is not None] or [0 * central]
        vote = np.maximum(np.min(speeds, 0) - STILL_PX, 0) * central
        vote = np.minimum(vote / (np.percentile(vote, 99.5) + SLOW_PX), 1)
        votes.append(np.dstack([vote, np.ones_like(vote)]).astype(np.float32))
    past = _carried(votes, backward, forward)
    future = _carried(votes[::-1], forward[::-1], backward[::-1])[::-1]
    sums = (before + after for before, after in zip(past, future, strict=True))
    return [(both[..., 0] / both[..., 1]) for both in sums]


def _prominent(detections: Detections, side: int = 64) -> Field:
    """Votes for the middle of the box that fills most of the middle of the picture."""
    sure = detections.boxes_xyxy[detections.scores.sum(1) > SURE_DETECTION]
    fields = [box_odds(box * side, (side, side)).clip(0, 1) for box in sure]
    nothing = np.zeros((side, side), np.float32)
    return max(fields, key=lambda field: (field * centrality(side, side)).sum(), default=nothing)


def _carried(fields: list[Field], back: list[Field | None], on: list[Field | None]) -> list[Field]:
    """Each field plus a fading sum of those before it, moved along the flow."""
    sums = fields[:1]
    for field, flow, reverse in zip(fields[1:], back[1:], on, strict=False):
        assert flow is not None and reverse is not None
        sums.append(field + MEMORY * trust(flow, reverse)[..., None] * warped(sums[-1], flow))
    return sums


def _looks(picture: Image, cells: Superpixels, votes: Field) -> Field:
    """Colour, surrounding colour, texture and place beside the object, on one scale."""
    lab = cv2.cvtColor(picture, cv2.COLOR_BGR2LAB).astype(np.float32)
    edges = np.dstack([np.abs(cv2.Sobel(lab[..., 0], -1, x, 1 - x, scale=1 / 8)) for x in (0, 1)])
    layers = [lab, cv2.blur(lab, (27, 27)), np.sqrt(cv2.GaussianBlur(edges, (0, 0), 2))]
    looks = cells.means(np.dstack(layers)) / LOOK_UNITS
    places = cells.means(pixel_grid(*lab.shape[:2])) / min(lab.shape[:2])
    places -= np.average(places, 0, votes**2 + 1e-9)
    return np.hstack([looks, PLACE_WEIGHT * places]).astype(np.float32)


def _principal(patches: list[Field], kept: int = 32) -> list[Field]:
    units = [grid / np.linalg.norm(grid, axis=-1, keepdims=True) for grid in patches]
    rows = np.concatenate([grid[::2, ::2].reshape(-1, grid.shape[-1]) for grid in units])
    mean = rows.mean(0)
    axes = np.linalg.eigh((rows - mean).T @ (rows - mean))[1][:, -kept:]
    return [(grid - mean) @ axes for grid in units]


def _spread_from_keys(
    fields: list[Field], views: Sequence[SmallFrame], superpixels: Sequence[Superpixels]
) -> list[Field]:
    """What each superpixel finds in its key frame's field, one step of flow away."""
    keys = key_frames(len(views))
    found = []
    for index, (view, cells) in enumerate(zip(views, superpixels, strict=True)):
        field, key = fields[index // KEY_EVERY], keys[index // KEY_EVERY]
        flow = view.forward if index < key else view.backward if index > key else None
        ends = cells.means(pixel_grid(*cells.ids.shape) + (0 if flow is None else flow))
        ends = (ends + 0.5) * np.divide(field.shape[1::-1], cells.ids.shape[::-1]) - 0.5
        x, y = ends.astype(np.float32).T[:, None]
        found.append(cv2.remap(field, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0])
    return cast(list[Field], found)


def _likeness(looks: list[Field]) -> sparse.csr_array:
    """Each superpixel's weights on its closest match in every other key frame; rows sum to 1."""
    starts = np.cumsum([0, *map(len, looks)])
    everyone = np.concatenate(looks)
    everyone -= everyone.mean(0)
    batches = np.split(np.insert(everyone, everyone.shape[1], 1, axis=1), starts[1:-1])
    matches, distances = [], []
    for key in key_frames(len(looks)):
        own = slice(starts[key], starts[key + 1])
        targets = np.vstack([-2 * everyone[own].T, np.square(everyone[own]).sum(1)])
        best = np.concatenate([(rows @ targets).argmin(1) for rows in batches])
        distance = np.square(everyone - everyone[own][best]).sum(1)
        distance[own] = 1e6
        matches.append(best + starts[key])
        distances.append(distance)
    far = np.stack(distances, 1)
    weights = np.exp((far.min(1, keepdims=True) - far) / max(np.median(far), 1e-3))
    weights /= weights.sum(1, keepdims=True)
    rows = np.arange(len(far) + 1) * len(matches)
    return sparse.csr_array((weights.ravel(), np.stack(matches, 1).ravel(), rows), (len(far),) * 2)


def _share(votes: list[Field], likeness: sparse.csr_array, gates: list[Field]) -> list[Field]:
    """Alternate between what each look has won so far and each superpixel's label."""
    bounds = list(pairwise(np.cumsum([0, *map(len, votes)])))

    def scaled(values: Field) -> Field:
        frames = [values[start:end] for start, end in bounds]
        parts = [frame / max(np.sort(frame)[-4:].mean(), FAINT) for frame in frames]
        return cast(Field, np.minimum(np.concatenate(parts), 1))

    gate = np.concatenate(gates)
    own = shared = scaled(np.concatenate(votes) * gate)
    for _ in range(SHARING_ROUNDS):
        mixed = (1 - OWN_SHARE) * (likeness @ shared) + OWN_SHARE * own
        shared = scaled(mixed * np.sqrt(gate))
    return [shared[start:end].astype(np.float32) for start, end in bounds]


def _box_gate(detections: Detections, salient: Field) -> Field:
    """Low outside the salient boxes. Where the detector misses the object, 1 everywhere."""
    inside = np.zeros(salient.shape, np.float32)
    boxes = detections.boxes_xyxy[detections.scores.sum(1) > SURE_DETECTION]
    for left, top, right, bottom in (boxes * np.tile(salient.shape[::-1], 2)).round().astype(int):
        box = np.s_[top:bottom, left:right]
        if salient[box].size and salient[box].mean() > BOX_SALIENCY:
            inside[box] = 1
    if (inside * salient**2).sum() <= 0.15 * (salient**2).sum():
        return np.ones_like(inside)
    return np.maximum(inside, np.float32(OUTSIDE_BOXES))
