"""Carrying a box from frame to frame by optical flow.

Each box is resampled to a grid of some 200 cells, so near and far objects cost the same. A block
search finds the shift, and Lucas-Kanade steps refine it and add the change of scale. Cells count
by how central they are and whether they are foreground, so the background does not hold it back.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidkg.jit import compiled
from vidkg.perception.boxes import AT_EDGE, WHOLE_PICTURE, travel
from vidkg.perception.samples import Sample
from vidkg.records import Flags, Floats, Image

CELLS = 200
TEMPLATE_CELLS = 64
FIRST_REACH, REACH, LOST_REACH = 7, 3, 24  # of the block search, in cells
OUTLIER_LEVELS = 120.0  # a cell that differs by more, over three channels, is something else
LOST_LEVELS = 55.0
BACKGROUND_WEIGHT = 0.12
SETTLED_CELLS = 0.15
SCALE_DAMPING = 0.05
# Correlations with an object's template.
IDENTICAL, UNCHANGED, STILL_THERE, RECOGNISED = 0.97, 0.92, 0.8, 0.55
STANDING_FOREGROUND = 0.1
ENTERING_FOREGROUND = 0.3
AWAY_TRAVEL = 0.2  # box sizes
LOST_STEPS = 3  # after these, the box goes straight on
LEAST_VISIBLE = 0.3
NO_FOREGROUND = np.ones((1, 1), np.uint8)


@dataclass(frozen=True, eq=False)
class Template:
    """What an object looked like when it was last detected."""

    patch: Floats
    foreground_share: float


@dataclass(frozen=True, eq=False)
class Path:
    boxes: Floats  # (n, 4); they may run outside the picture
    supported: Flags  # (n,): the box still seems to hold the object

    def __getitem__(self, part: slice) -> "Path":
        return Path(self.boxes[part], self.supported[part])

    @property
    def gets_away(self) -> bool:
        """The object itself was followed out of its place."""
        return bool(self.supported.all()) and travel(self.boxes) > AWAY_TRAVEL


def template_at(sample: Sample, box: Floats) -> Template:
    image, columns, rows = _grid(sample, box, TEMPLATE_CELLS)
    patch = _resample(image, box, columns, rows, 0)
    return Template(patch, _foreground_share(_foreground(sample), box))


def follow(samples: Sequence[Sample], box: Floats, template: Template) -> Path:
    """The path of a box from the first sample through the others, forwards or backwards in time."""
    path = np.tile(box, (len(samples), 1))
    supported = np.zeros(len(samples), bool)
    if all(_unchanged(samples[index], box, template) for index in (-1, len(samples) // 2)):
        return Path(path, ~supported)
    supported[0] = True
    velocity = np.zeros(2)
    for index in range(1, len(samples)):
        before, after, box = samples[index - 1], samples[index], path[index - 1]
        elapsed_s = abs(after.time_s - before.time_s)
        lost = index > LOST_STEPS and not supported[index - LOST_STEPS : index].any()
        if lost or _visible_share(box) < LEAST_VISIBLE:
            path[index] = box + np.tile(velocity * elapsed_s, 2)
            continue
        image, columns, rows = _grid(before, box, CELLS)
        next_image = _grid(after, box, CELLS)[0]
        guess = velocity * elapsed_s
        path[index] = moved = _step(
            image, next_image, _foreground(before), box, guess, columns, rows, index == 1
        )
        measured = (moved[:2] + moved[2:] - box[:2] - box[2:]) / (2 * elapsed_s)
        velocity = measured if index == 1 else 0.7 * measured + 0.3 * velocity
        supported[index] = _holds(after, moved, template)
    return Path(_with_hidden_parts(samples, path), supported)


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
                    _foreground_share(sample.foreground, strip) > ENTERING_FOREGROUND
                )
                rest = edge - path[index, side] if entering else rest
            whole[index, side] += rest
    return whole


def _unchanged(sample: Sample, box: Floats, template: Template) -> bool:
    agreement = _agreement(sample, box, template)
    return agreement > IDENTICAL or (agreement > UNCHANGED and _occupied(sample, box, template))


def _holds(sample: Sample, box: Floats, template: Template) -> bool:
    if _visible_share(box) < LEAST_VISIBLE:
        return False
    agreement = _agreement(sample, box, template)
    if template.foreground_share < STANDING_FOREGROUND:
        return agreement > STILL_THERE  # part of the scene, whose box a passer-by may take along
    return agreement > IDENTICAL or (agreement > RECOGNISED and _occupied(sample, box, template))


def _occupied(sample: Sample, box: Floats, template: Template) -> bool:
    if template.foreground_share < STANDING_FOREGROUND:
        return True
    return _foreground_share(_foreground(sample), box) >= 0.3 * template.foreground_share


def _agreement(sample: Sample, box: Floats, template: Template) -> float:
    return _correlation(_grid(sample, box, TEMPLATE_CELLS)[0], box, template.patch)


def _foreground(sample: Sample) -> Image:
    return NO_FOREGROUND if sample.foreground is None else sample.foreground


def _grid(sample: Sample, box: Floats, cells: int) -> tuple[Image, int, int]:
    """The pyramid level on which a cell is one or two pixels, and the grid's columns and rows."""
    height, width = sample.pyramid[0].shape[:2]
    x0, y0, x1, y1 = box.tolist()
    across, down = max((x1 - x0) * width, 1), max((y1 - y0) * height, 1)
    cell_px = max(math.sqrt(across * down / cells), 1)
    level = min(int(math.log2(cell_px) + 0.3), len(sample.pyramid) - 1)
    return sample.pyramid[level], max(round(across / cell_px), 4), max(round(down / cell_px), 4)


@compiled
def _visible_share(box: Floats) -> float:
    across = max(min(box[2], 1.0) - max(box[0], 0.0), 0.0)
    down = max(min(box[3], 1.0) - max(box[1], 0.0), 0.0)
    return float(across * down / ((box[2] - box[0]) * (box[3] - box[1]) + 1e-12))


@compiled
def _resample(image: Image, box: Floats, columns: int, rows: int, margin: int) -> Floats:
    """The box's cells and `margin` more on each side, bilinearly. Outside the picture: -1."""
    height, width, _ = image.shape
    step_x, step_y = (box[2] - box[0]) * width / columns, (box[3] - box[1]) * height / rows
    patch = np.full((rows + 2 * margin, columns + 2 * margin, 3), -1, np.float32)
    for row in range(rows + 2 * margin):
        y = box[1] * height + (row - margin + 0.5) * step_y
        if not 0 <= y <= height:
            continue
        y = min(max(y - 0.5, 0.0), height - 1.001)
        top, down = int(y), np.float32(y - int(y))
        for column in range(columns + 2 * margin):
            x = box[0] * width + (column - margin + 0.5) * step_x
            if not 0 <= x <= width:
                continue
            x = min(max(x - 0.5, 0.0), width - 1.001)
            left, right = int(x), np.float32(x - int(x))
            for c in range(3):
                upper = image[top, left, c] * (1 - right) + image[top, left + 1, c] * right
                lower = image[top + 1, left, c] * (1 - right) + image[top + 1, left + 1, c] * right
                patch[row, column, c] = upper * (1 - down) + lower * down
    return patch


@compiled
def _centrality(row: int, rows: int, column: int, columns: int) -> float:
    return (1.15 - ((2 * row + 1) / rows - 1) ** 2) * (1.15 - ((2 * column + 1) / columns - 1) ** 2)


@compiled
def _is_foreground(foreground: Image, box: Floats, across: float, down: float) -> bool:
    height, width = foreground.shape
    x = int((box[0] + across * (box[2] - box[0])) * width)
    y = int((box[1] + down * (box[3] - box[1])) * height)
    return bool(foreground[min(max(y, 0), height - 1), min(max(x, 0), width - 1)])


@compiled
def _foreground_share(foreground: Image, box: Floats) -> float:
    count = 0
    for row in range(10):
        for column in range(10):
            count += _is_foreground(foreground, box, (column + 0.5) / 10, (row + 0.5) / 10)
    return count / 100


@compiled
def _correlation(image: Image, box: Floats, look: Floats) -> float:
    rows, columns, _ = look.shape
    patch = _resample(image, box, columns, rows, 0)
    total = a = b = aa = bb = ab = 1e-6
    for row in range(rows):
        for column in range(columns):
            if patch[row, column, 0] < 0 or look[row, column, 0] < 0:
                continue
            weight = _centrality(row, rows, column, columns)
            for c in range(3):
                one, other = patch[row, column, c], look[row, column, c]
                total += weight
                a += weight * one
                b += weight * other
                aa += weight * one * one
                bb += weight * other * other
                ab += weight * one * other
    spread = max((aa - a * a / total) * (bb - b * b / total), 1e-6)
    return float((ab - a * b / total) / math.sqrt(spread))


@compiled
def _search(template: Floats, weights: Floats, around: Floats) -> tuple[int, int, float]:
    """The shift in cells that matches best, preferring the centre, and its mean difference."""
    rows, columns, _ = template.shape
    reach = (around.shape[0] - rows) // 2
    total = weights.sum() + 1e-6
    best, best_x, best_y = 1e9, 0, 0
    for dy in range(2 * reach + 1):
        for dx in range(2 * reach + 1):
            cost = total * 1.5 * math.hypot(dx - reach, dy - reach) / math.sqrt(reach)
            for row in range(rows):
                for column in range(columns):
                    y, x = row + dy, column + dx
                    difference = (
                        abs(template[row, column, 0] - around[y, x, 0])
                        + abs(template[row, column, 1] - around[y, x, 1])
                        + abs(template[row, column, 2] - around[y, x, 2])
                    )
                    if around[y, x, 0] < 0:
                        difference = LOST_LEVELS
                    cost += weights[row, column] * min(difference, OUTLIER_LEVELS)
                if cost >= best * total:
                    break
            if cost < best * total:
                best, best_x, best_y = cost / total, dx - reach, dy - reach
    return best_x, best_y, best


@compiled
def _refinement(template: Floats, weights: Floats, patch: Floats) -> tuple[float, float, float]:
    """One robust Lucas-Kanade step: the shift in cells, and the growth."""
    rows, columns, _ = template.shape
    xx = xy = xs = yy = ys = ss = ex = ey = es = 0.0
    for row in range(rows):
        for column in range(columns):
            y, x = row + 1, column + 1
            if (
                min(patch[y - 1, x, 0], patch[y + 1, x, 0], patch[y, x - 1, 0], patch[y, x + 1, 0])
                < 0
            ):
                continue
            for c in range(3):
                error = template[row, column, c] - patch[y, x, c]
                weight = weights[row, column] / (1 + (error / 15) ** 2)
                gx = (patch[y, x + 1, c] - patch[y, x - 1, c]) / 2
                gy = (patch[y + 1, x, c] - patch[y - 1, x, c]) / 2
                gs = gx * (column + 0.5 - columns / 2) + gy * (row + 0.5 - rows / 2)
                xx, xy, xs = xx + weight * gx * gx, xy + weight * gx * gy, xs + weight * gx * gs
                yy, ys, ss = yy + weight * gy * gy, ys + weight * gy * gs, ss + weight * gs * gs
                ex, ey, es = (
                    ex + weight * gx * error,
                    ey + weight * gy * error,
                    es + weight * gs * error,
                )
    damping = 0.02 * (xx + yy) + 1
    xx, yy, ss = xx + damping, yy + damping, ss * (1 + SCALE_DAMPING) + 50 * damping
    # Eliminate the growth, solve for the shift, and substitute back.
    xx, xy, yy = xx - xs * xs / ss, xy - xs * ys / ss, yy - ys * ys / ss
    ex, ey = ex - xs * es / ss, ey - ys * es / ss
    dx, dy = (yy * ex - xy * ey) / (xx * yy - xy * xy), (xx * ey - xy * ex) / (xx * yy - xy * xy)
    growth = (es - xs * dx - ys * dy) / ss
    return min(max(dx, -1.0), 1.0), min(max(dy, -1.0), 1.0), min(max(growth, -0.08), 0.08)


@compiled
def _moved(box: Floats, across: float, down: float, growth: float) -> Floats:
    """Shifted and grown by shares of its own size."""
    width, height = box[2] - box[0], box[3] - box[1]
    moved = box.copy()
    moved[0] += (across - growth / 2) * width
    moved[1] += (down - growth / 2) * height
    moved[2] += (across + growth / 2) * width
    moved[3] += (down + growth / 2) * height
    return moved


@compiled
def _step(
    before: Image,
    after: Image,
    foreground: Image,
    box: Floats,
    guess: Floats,
    columns: int,
    rows: int,
    first: bool,
) -> Floats:
    template = _resample(before, box, columns, rows, 0)
    weights = np.zeros((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            if template[row, column, 0] >= 0:
                moving = _is_foreground(
                    foreground, box, (column + 0.5) / columns, (row + 0.5) / rows
                )
                centrality = _centrality(row, rows, column, columns)
                weights[row, column] = centrality * (1 if moving else BACKGROUND_WEIGHT)
    box = _moved(box, guess[0] / (box[2] - box[0]), guess[1] / (box[3] - box[1]), 0.0)
    reach = FIRST_REACH if first else REACH
    dx, dy, cost = _search(template, weights, _resample(after, box, columns, rows, reach))
    if first and cost > LOST_LEVELS:  # its speed is not known yet, and may be great
        far = _search(template, weights, _resample(after, box, columns, rows, LOST_REACH))
        if far[2] < 0.7 * cost:
            dx, dy, cost = far
    box = _moved(box, dx / columns, dy / rows, 0.0)
    for _ in range(4):
        x, y, growth = _refinement(template, weights, _resample(after, box, columns, rows, 1))
        box = _moved(box, x / columns, y / rows, growth)
        if abs(x) + abs(y) + abs(growth) * (rows + columns) / 2 < SETTLED_CELLS:
            break
    return box
