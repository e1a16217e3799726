"""Carrying boxes from sample to sample, for as long as they still hold their objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vidkg.core.boxes import AT_EDGE, WHOLE_PICTURE, travel
from vidkg.core.records import Flags, Floats, Image
from vidkg.jit import compiled
from vidkg.tracking import cells
from vidkg.tracking.cells import Pyramid
from vidkg.vision.samples import Sample

TEMPLATE_CELLS = 64
# Correlations with an object's template.
IDENTICAL, UNCHANGED, STILL_THERE, RECOGNISED = 0.97, 0.92, 0.8, 0.55
STANDING_FOREGROUND = 0.1
ENTERING_FOREGROUND = 0.3
AWAY_TRAVEL = 0.2  # box sizes
LOST_STEPS = 3  # after these, the box goes straight on
LEAST_VISIBLE = 0.3
NO_FOREGROUND = np.ones((1, 1), np.uint8)

Scene = tuple[Pyramid, Image]  # with its foreground
# Many templates for compiled code: their grids end to end, where each starts with its rows and
# columns, and their shares of foreground.
Packed = tuple[Floats, NDArray[np.int64], Floats]


@dataclass(frozen=True, eq=False)
class Template:
    """What an object looked like when it was last detected."""

    grid: Floats
    foreground_share: float


@dataclass(frozen=True, eq=False)
class Path:
    boxes: Floats  # (n, 4); they may run outside the picture
    supported: Flags  # (n,): the box still seems to hold the object

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, part: slice) -> "Path":
        return Path(self.boxes[part], self.supported[part])

    @property
    def gets_away(self) -> bool:
        """The object itself was followed out of its place."""
        return bool(self.supported.all()) and travel(self.boxes) > AWAY_TRAVEL


def template_at(sample: Sample, box: Floats) -> Template:
    pyramid, foreground = _scene(sample)
    level, columns, rows = cells.grid_for(pyramid, box, TEMPLATE_CELLS)
    grid = cells.resample(pyramid[level], box, columns, rows, 0)
    return Template(grid, cells.foreground_share(foreground, box))


def follow(
    samples: Sequence[Sample], boxes: Floats, templates: Sequence[Template], velocities: Floats
) -> list[Path]:
    """Each box's path from the first sample through the others, forwards or backwards in time.

    `velocities` are first guesses, and are overwritten.
    """
    packed, scenes = _packed(templates), [_scene(sample) for sample in samples]
    paths = np.repeat(boxes[:, None], len(samples), axis=1)
    stays = _unchanged(scenes[-1], boxes, packed) & _unchanged(
        scenes[len(scenes) // 2], boxes, packed
    )
    supported = np.repeat(stays[:, None], len(samples), axis=1)
    supported[:, 0] = True
    moving = np.flatnonzero(~stays)
    for step, (before, after) in enumerate(pairwise(samples), 1):
        pair, elapsed_s = (scenes[step - 1], scenes[step]), abs(after.time_s - before.time_s)
        _advance(pair, elapsed_s, step, moving, packed, paths, supported, velocities)
    for index in moving:
        paths[index] = _with_hidden_parts(samples, paths[index])
    return list(map(Path, paths, supported))


def _scene(sample: Sample) -> Scene:
    return sample.pyramid, NO_FOREGROUND if sample.foreground is None else sample.foreground


def _packed(templates: Sequence[Template]) -> Packed:
    grids = [template.grid for template in templates]
    starts = np.cumsum([0, *(grid.size for grid in grids[:-1])])
    layout = np.column_stack([starts, [grid.shape[1:] for grid in grids]])
    shares = np.array([template.foreground_share for template in templates])
    return np.concatenate(grids, axis=None), layout, shares


def _with_hidden_parts(samples: Sequence[Sample], path: Floats) -> Floats:
    """A box that the picture's edge cut off grows as the rest of its object comes in."""
    whole = path.copy()
    for side in np.flatnonzero(np.abs(path[0] - WHOLE_PICTURE) < AT_EDGE):
        opposite, edge, rest, entering = (side + 2) % 4, WHOLE_PICTURE[side], 0.0, True
        for index, sample in enumerate(samples[1:], 1):
            strip = path[index].copy()
            strip[side], strip[opposite] = edge, path[index, side] + rest
            if entering and (strip[2:] > strip[:2]).all():
                entering = sample.foreground is not None and (
                    cells.foreground_share(sample.foreground, strip) > ENTERING_FOREGROUND
                )
                rest = edge - path[index, side] if entering else rest
            whole[index, side] += rest
    return whole


@compiled
def _advance(
    pair: tuple[Scene, Scene],
    elapsed_s: float,
    step: int,
    moving: NDArray[np.intp],
    templates: Packed,
    paths: Floats,
    supported: Flags,
    velocities: Floats,
) -> None:
    """Fills in one step of the last three, for the boxes that `moving` lists."""
    (before, foreground), after = pair
    for index in moving:
        box, shift = paths[index, step - 1], velocities[index] * elapsed_s
        lost = step > LOST_STEPS and not supported[index, step - LOST_STEPS : step].any()
        if lost or _visible_share(box) < LEAST_VISIBLE:
            for side in range(4):
                paths[index, step, side] = box[side] + shift[side % 2]
            continue
        moved = cells.found_again(before, after[0], foreground, box, shift, step == 1)
        for axis in range(2):
            paths[index, step, axis], paths[index, step, axis + 2] = moved[axis], moved[axis + 2]
            measured = (moved[axis] + moved[axis + 2] - box[axis] - box[axis + 2]) / (2 * elapsed_s)
            velocities[index, axis] += (measured - velocities[index, axis]) * (
                1.0 if step == 1 else 0.7
            )
        supported[index, step] = _holds(after, moved, templates, index)


@compiled
def _unchanged(scene: Scene, boxes: Floats, templates: Packed) -> Flags:
    same = np.zeros(len(boxes), np.bool_)
    for index in range(len(boxes)):
        agreement = _agreement(scene[0], boxes[index], templates, index)
        same[index] = agreement > IDENTICAL or (
            agreement > UNCHANGED and _occupied(scene[1], boxes[index], templates[2][index])
        )
    return same


@compiled
def _holds(scene: Scene, box: Floats, templates: Packed, index: int) -> bool:
    if _visible_share(box) < LEAST_VISIBLE:
        return False
    agreement, share = _agreement(scene[0], box, templates, index), templates[2][index]
    if share < STANDING_FOREGROUND:
        return agreement > STILL_THERE  # part of the scene, whose box a passer-by may take along
    return agreement > IDENTICAL or (agreement > RECOGNISED and _occupied(scene[1], box, share))


@compiled
def _occupied(foreground: Image, box: Floats, own_share: float) -> bool:
    return own_share < STANDING_FOREGROUND or (
        cells.foreground_share(foreground, box) >= 0.3 * own_share
    )


@compiled
def _agreement(pyramid: Pyramid, box: Floats, templates: Packed, index: int) -> float:
    start, rows, columns = templates[1][index]
    look = templates[0][start : start + 3 * rows * columns].reshape(3, rows, columns)
    return cells.correlation(pyramid[cells.grid_for(pyramid, box, TEMPLATE_CELLS)[0]], box, look)


@compiled
def _visible_share(box: Floats) -> float:
    across = max(min(box[2], 1.0) - max(box[0], 0.0), 0.0)
    down = max(min(box[3], 1.0) - max(box[1], 0.0), 0.0)
    return float(across * down / ((box[2] - box[0]) * (box[3] - box[1]) + 1e-12))
