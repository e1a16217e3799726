"""Integral histograms of orientation, from which every local descriptor here is read."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.jit import compiled

Field = NDArray[np.float32]

BINS = 8
BLOCK_PX = 4  # cells are whole numbers of blocks


def gradient(channel: Field) -> tuple[Field, Field]:
    across, down = (cv2.Sobel(channel, -1, x, 1 - x, ksize=1) for x in (1, 0))
    return cast(Field, across), cast(Field, down)


def integral(*fields: tuple[Field, Field]) -> Field:
    """(rows + 1, columns + 1, fields * BINS) over blocks, for vector fields given as (x, y)."""
    height, width = fields[0][0].shape
    shape = height // BLOCK_PX + 1, width // BLOCK_PX + 1, len(fields) * BINS
    sums = np.zeros(shape, np.float32)
    for index, (x, y) in enumerate(fields):
        _add_blocks(np.ascontiguousarray(x), np.ascontiguousarray(y), sums, index * BINS)
    _accumulate(sums)
    return sums


def cells(sums: Field, points_xy: Field, cell_blocks: NDArray[np.intp], side: int) -> Field:
    """(points, fields, side * side * BINS): the histograms of a square of cells at each point."""
    found = np.empty((len(points_xy), side * side, sums.shape[2]), np.float32)
    _read_cells(sums, points_xy, cell_blocks, side, found)
    by_field = found.reshape(len(found), side * side, sums.shape[2] // BINS, BINS).swapaxes(1, 2)
    return by_field.reshape(len(found), sums.shape[2] // BINS, side * side * BINS)


def rooted(histograms: Field, floor: float) -> Field:
    """Square roots of shares. `floor` keeps a histogram of mere noise short."""
    return cast(Field, np.sqrt(histograms / (histograms.sum(-1, keepdims=True) + floor)))


@compiled
def _add_blocks(xs: Field, ys: Field, sums: Field, first: int) -> None:
    """Each vector is split between the two nearest of eight directions, with no trigonometry."""
    width = (sums.shape[1] - 1) * BLOCK_PX
    zero, diagonal = np.float32(0), np.float32(2**0.5)
    strip = np.empty((BINS, width), np.float32)
    for block_row in range(sums.shape[0] - 1):
        strip[:] = 0
        for row in range(block_row * BLOCK_PX, (block_row + 1) * BLOCK_PX):
            for column in range(width):
                x, y = xs[row, column], ys[row, column]
                strip[0, column] += max(x - abs(y), zero)
                strip[1, column] += max(min(x, y), zero) * diagonal
                strip[2, column] += max(y - abs(x), zero)
                strip[3, column] += max(min(-x, y), zero) * diagonal
                strip[4, column] += max(-x - abs(y), zero)
                strip[5, column] += max(min(-x, -y), zero) * diagonal
                strip[6, column] += max(-y - abs(x), zero)
                strip[7, column] += max(min(x, -y), zero) * diagonal
        for direction in range(BINS):
            for block in range(sums.shape[1] - 1):
                total = zero
                for offset in range(BLOCK_PX):
                    total += strip[direction, block * BLOCK_PX + offset]
                sums[block_row + 1, block + 1, first + direction] = total


@compiled
def _accumulate(sums: Field) -> None:
    for row in range(1, sums.shape[0]):
        along = np.zeros(sums.shape[2], np.float32)
        for column in range(1, sums.shape[1]):
            for k in range(sums.shape[2]):
                along[k] += sums[row, column, k]
                sums[row, column, k] = sums[row - 1, column, k] + along[k]


@compiled
def _read_cells(
    sums: Field, points_xy: Field, cell_blocks: NDArray[np.intp], side: int, found: Field
) -> None:
    rows, columns = sums.shape[0] - 1, sums.shape[1] - 1
    for point in range(len(points_xy)):
        size = cell_blocks[point]
        left = round(points_xy[point, 0] / BLOCK_PX) - size * side // 2
        top = round(points_xy[point, 1] / BLOCK_PX) - size * side // 2
        for cell in range(side * side):
            x, y = left + cell % side * size, top + cell // side * size
            x0, x1 = min(max(x, 0), columns), min(max(x + size, 0), columns)
            y0, y1 = min(max(y, 0), rows), min(max(y + size, 0), rows)
            for k in range(sums.shape[2]):
                total = sums[y1, x1, k] - sums[y0, x1, k] - sums[y1, x0, k] + sums[y0, x0, k]
                found[point, cell, k] = max(total, 0) / (size * BLOCK_PX) ** 2
