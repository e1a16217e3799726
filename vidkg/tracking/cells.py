"""Finding a box's contents again in another picture.

Each box is resampled to a grid of some 200 cells, so near and far objects cost the same. A block
search finds the shift, and Lucas-Kanade steps refine it and add the change of scale. Cells count
by how central they are and whether they are foreground, so the background does not hold it back.

A grid is three planes of float32. The inner loops run over whole planes, since a row is too short
for vector instructions.
"""

import math
from typing import Any

import numpy as np

from vidkg.core.records import Floats, Image
from vidkg.jit import compiled

Pyramid = tuple[Image, ...]

CELLS = 200
FIRST_REACH, REACH, LOST_REACH = 7, 3, 24  # of the block search, in cells
# A cell that differs by more, over three channels, is something else.
OUTLIER_LEVELS = np.float32(120)
LOST_LEVELS = np.float32(55)
BACKGROUND_WEIGHT = 0.12
SETTLED_CELLS = 0.15
SCALE_DAMPING = 0.05
ONE, HALF, ROBUST_LEVELS = np.float32(1), np.float32(0.5), np.float32(15)


@compiled
def grid_for(pyramid: Pyramid, box: Floats, cells: int) -> tuple[int, int, int]:
    """The pyramid level on which a cell is one or two pixels, and the grid's columns and rows."""
    height, width, _ = pyramid[0].shape
    across, down = max((box[2] - box[0]) * width, 1), max((box[3] - box[1]) * height, 1)
    cell_px = max(math.sqrt(across * down / cells), 1)
    level = min(int(math.log2(cell_px) + 0.3), len(pyramid) - 1)
    return level, max(round(across / cell_px), 4), max(round(down / cell_px), 4)


@compiled
def resample(image: Image, box: Floats, columns: int, rows: int, margin: int) -> Floats:
    """The box's cells and `margin` more on each side, bilinearly. Outside the picture: -1."""
    height, width, _ = image.shape
    step_x, step_y = (box[2] - box[0]) * width / columns, (box[3] - box[1]) * height / rows
    grid = np.full((3, rows + 2 * margin, columns + 2 * margin), -1, np.float32)
    pixels, line = image.ravel(), np.uint64(3 * width)
    for column in range(columns + 2 * margin):
        x = box[0] * width + (column - margin + 0.5) * step_x
        if not 0 <= x <= width:
            continue
        x = min(max(x - 0.5, 0.0), width - 1.001)
        left, right = int(x), np.float32(x - int(x))
        for row in range(rows + 2 * margin):
            y = box[1] * height + (row - margin + 0.5) * step_y
            if not 0 <= y <= height:
                continue
            y = min(max(y - 0.5, 0.0), height - 1.001)
            down = np.float32(y - int(y))
            for c in range(3):
                at = np.uint64(3 * (int(y) * width + left) + c)
                beside = at + np.uint64(3)
                upper = pixels[at] * (ONE - right) + pixels[beside] * right
                lower = pixels[at + line] * (ONE - right) + pixels[beside + line] * right
                grid[c, row, column] = upper * (ONE - down) + lower * down
    return grid


@compiled
def foreground_share(foreground: Image, box: Floats) -> float:
    count = 0
    for row in range(10):
        for column in range(10):
            count += _is_foreground(foreground, box, (column + 0.5) / 10, (row + 0.5) / 10)
    return count / 100


@compiled
def correlation(image: Image, box: Floats, look: Floats) -> float:
    _, rows, columns = look.shape
    grid = resample(image, box, columns, rows, 0)
    total = a = b = aa = bb = ab = 1e-6
    for row in range(rows):
        for column in range(columns):
            if grid[0, row, column] < 0 or look[0, row, column] < 0:
                continue
            weight = _centrality(row, rows, column, columns)
            for c in range(3):
                one, other = grid[c, row, column], look[c, row, column]
                total += weight
                a += weight * one
                b += weight * other
                aa += weight * one * one
                bb += weight * other * other
                ab += weight * one * other
    spread = max((aa - a * a / total) * (bb - b * b / total), 1e-6)
    return float((ab - a * b / total) / math.sqrt(spread))


@compiled
def found_again(
    before: Pyramid, after: Pyramid, foreground: Image, box: Floats, guess: Floats, first: bool
) -> Floats:
    """Where the box has gone. `guess` is its likely shift; on a `first` step there is none."""
    level, columns, rows = grid_for(before, box, CELLS)
    template, image = resample(before[level], box, columns, rows, 0), after[level]
    weights = np.zeros((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            if template[0, row, column] >= 0:
                across, down = (column + 0.5) / columns, (row + 0.5) / rows
                trust = 1 if _is_foreground(foreground, box, across, down) else BACKGROUND_WEIGHT
                weights[row, column] = _centrality(row, rows, column, columns) * trust
    box = _moved(box, guess[0] / (box[2] - box[0]), guess[1] / (box[3] - box[1]), 0.0)
    reach = FIRST_REACH if first else REACH
    dx, dy, cost = _search(template, weights, resample(image, box, columns, rows, reach))
    if first and cost > LOST_LEVELS:  # its speed is not known yet, and may be great
        far = _search(template, weights, resample(image, box, columns, rows, LOST_REACH))
        if far[2] < 0.7 * cost:
            dx, dy, cost = far
    box = _moved(box, dx / columns, dy / rows, 0.0)
    flat = _flattened(template, weights, columns + 2)
    for _ in range(4):
        x, y, growth = _refinement(flat, resample(image, box, columns, rows, 1))
        box = _moved(box, x / columns, y / rows, growth)
        if abs(x) + abs(y) + abs(growth) * (rows + columns) / 2 < SETTLED_CELLS:
            break
    return box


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
def _flattened(template: Floats, weights: Floats, stride: int) -> Floats:
    """Three colours, the weight, and x and y from the centre, in line with a wider grid."""
    _, rows, columns = template.shape
    flat = np.zeros((6, (rows - 1) * stride + columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            at = row * stride + column
            for c in range(3):
                flat[c, at] = template[c, row, column]
            flat[3, at] = weights[row, column]
            flat[4, at], flat[5, at] = column + 0.5 - columns / 2, row + 0.5 - rows / 2
    return flat


@compiled
def _search(template: Floats, weights: Floats, around: Floats) -> tuple[int, int, float]:
    """The shift in cells that matches best, preferring the centre, and its mean difference."""
    stride, reach = around.shape[2], (around.shape[1] - len(weights)) // 2
    flat, planes = _flattened(template, weights, stride), around.reshape(3, -1)
    total = weights.sum() + 1e-6
    best, best_x, best_y = 1e9, 0, 0
    for dy in range(2 * reach + 1):
        for dx in range(2 * reach + 1):
            summed, shift = np.float32(0), np.uint64(dy * stride + dx)
            for cell in range(flat.shape[1]):
                at = np.uint64(cell) + shift
                difference = (
                    abs(flat[0, cell] - planes[0, at])
                    + abs(flat[1, cell] - planes[1, at])
                    + abs(flat[2, cell] - planes[2, at])
                )
                difference = difference if difference < OUTLIER_LEVELS else OUTLIER_LEVELS
                summed += flat[3, cell] * (LOST_LEVELS if planes[0, at] < 0 else difference)
            cost = summed / total + 1.5 * math.sqrt(((dx - reach) ** 2 + (dy - reach) ** 2) / reach)
            if cost < best:
                best, best_x, best_y = cost, dx - reach, dy - reach
    return best_x, best_y, best


@compiled
def _refinement(flat: Floats, around: Floats) -> tuple[float, float, float]:
    """One robust Lucas-Kanade step: the shift in cells, and the growth."""
    stride, step = np.uint64(around.shape[2]), np.uint64(1)
    xx = xy = xs = yy = ys = ss = ex = ey = es = np.float32(0)
    for c in range(3):
        plane = around[c].ravel()
        for cell in range(flat.shape[1]):
            at = np.uint64(cell) + stride + step
            left, right = plane[at - step], plane[at + step]
            above, below = plane[at - stride], plane[at + stride]
            inside = (left >= 0) & (right >= 0) & (above >= 0) & (below >= 0)
            error = flat[c, cell] - plane[at]
            surprise = error / ROBUST_LEVELS
            weight = np.float32(inside) * flat[3, cell] / (ONE + surprise * surprise)
            gx, gy = (right - left) * HALF, (below - above) * HALF
            gs = gx * flat[4, cell] + gy * flat[5, cell]
            xx, xy, xs = xx + weight * gx * gx, xy + weight * gx * gy, xs + weight * gx * gs
            yy, ys, ss = yy + weight * gy * gy, ys + weight * gy * gs, ss + weight * gs * gs
            error *= weight
            ex, ey, es = ex + gx * error, ey + gy * error, es + gs * error
    damping = 0.02 * (xx + yy) + 1
    scale = ss * (1 + SCALE_DAMPING) + 50 * damping
    # Eliminate the growth, solve for the shift, and substitute back.
    a, b, d = xx + damping - xs * xs / scale, xy - xs * ys / scale, yy + damping - ys * ys / scale
    u, v = ex - xs * es / scale, ey - ys * es / scale
    dx, dy = (d * u - b * v) / (a * d - b * b), (a * v - b * u) / (a * d - b * b)
    growth = (es - xs * dx - ys * dy) / scale
    return _limited(dx, 1.0), _limited(dy, 1.0), _limited(growth, 0.08)


@compiled
def _limited(value: Any, most: float) -> float:
    return min(max(float(value), -most), most)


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
