"""Dense trajectories, MoSIFT and colour SIFT for one second of video.

After Wang et al. (CVPR 2011), Chen and Hauptmann (2009) and van de Sande et al. (PAMI 2010).
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Image
from vidkg.jit import compiled
from vidkg.learning.features.seconds import Second
from vidkg.media import Size

Field = NDArray[np.float32]

BINS = 8
BLOCK_PX = 4  # cells are whole numbers of blocks

PIXELS = 208 * 156  # every video is scaled to this area
MIN_SIDE_PX = 32
TICKS = 12  # a second's steps of motion, whatever the frame rate
TRAJECTORY_TICKS = 6
MIN_SPEED_PX = 0.25  # a tick, against the camera's own motion
MIN_TRAVEL_PX = 2.0
MIN_CHANGE = 10  # grey levels; two frames that differ nowhere by more have no flow
MIN_POINT_CHANGE = 3.0  # flow where the picture does not change has leaked from elsewhere
MIN_BLOB_CONTRAST = 1.5
TRAJECTORIES_A_START = 130
BLOBS_A_FRAME = 40
COLOUR_STEP_PX = 20

# The descriptors behind each feature. Each has a codebook of its own.
CHANNELS = {
    "trajectories": ("shape", "hog", "hof", "mbh"),
    "mosift": ("mosift",),
    "colour-sift": ("colour",),
}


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


class Descriptors(NamedTuple):
    values: Field  # (n, dimensions)
    places_xy: Field  # (n, 2), as fractions of the picture


class _Tick(NamedTuple):
    grey: Field
    flow: Field  # (height, width, 2), in pixels a tick
    own_flow: Field  # less the camera's
    moving: NDArray[np.bool_]
    sums: Field  # of the gradient, the flow, and the gradients of the flow's two parts


def working_size(size: Size) -> Size:
    scale = (PIXELS / (size[0] * size[1])) ** 0.5
    width, height = (max(round(side * scale / BLOCK_PX) * BLOCK_PX, MIN_SIDE_PX) for side in size)
    return width, height


def describe_second(second: Second) -> dict[str, Descriptors]:
    width, height = working_size(second.middle.size)
    greys = [frame.grey((width, height)) for frame in second.frames]
    ticks = _ticks(greys, np.array([frame.time_s for frame in second.frames]))
    found = _trajectories(ticks) | {
        "mosift": _joined([_mosift(tick) for tick in ticks[1::4]]),
        "colour": colour_sift(second.middle.bgr((width, height)), COLOUR_STEP_PX),
    }
    size = np.array([width, height], np.float32)
    return {name: Descriptors(values, places / size) for name, (values, places) in found.items()}


def colour_sift(picture: Image, step_px: int) -> Descriptors:
    """Upright SIFT of the three opponent colours, on a grid at two sizes. Places are in pixels."""
    blue, green, red = cv2.split(cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 0.8))
    opponents = (red + green + blue) / 3, red - green, (red + green) / 2 - blue
    sums = integral(*(gradient(cast(Field, each)) for each in opponents))
    ys, xs = (np.arange(step_px // 2, side, step_px) for side in picture.shape[:2])
    points = np.dstack(np.meshgrid(xs, ys)).reshape(-1, 2).astype(np.float32)
    histograms = cells(sums, points, 1 + np.arange(len(points)) % 2, side=4)
    return Descriptors(rooted(histograms.reshape(len(points), -1), floor=20), points)


def _ticks(greys: Sequence[Image], times_s: NDArray[np.float64]) -> list[_Tick]:
    if len(greys) == 1:
        greys, times_s = [*greys, *greys], np.array([0.0, 1.0])
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    solver.setFinestScale(0)
    solver.setGradientDescentIterations(8)
    # A short second, as at the end of a file, is repeated to fill its ticks.
    at_s = times_s[0] + (np.arange(TICKS) + 0.5) / TICKS % (times_s[-1] - times_s[0])
    pairs = np.searchsorted(times_s, at_s, "right") - 1
    steps = {
        k: _tick(solver, greys[k], greys[k + 1], (times_s[k + 1] - times_s[k]) * TICKS)
        for k in set(pairs.tolist())
    }
    return [steps[k] for k in pairs]


def _tick(solver: cv2.DISOpticalFlow, before: Image, after: Image, ticks: float) -> _Tick:
    change = cv2.blur(cv2.absdiff(before, after), (3, 3))
    flow = np.zeros((*before.shape, 2), np.float32)
    if change.max() > MIN_CHANGE:
        flow = solver.calc(before, after, None) / np.float32(ticks)  # type: ignore[call-overload]
    camera = np.median(flow[::8, ::8].reshape(-1, 2), axis=0)
    across, down = flow[..., 0] - camera[0], flow[..., 1] - camera[1]
    moving = (across * across + down * down > MIN_SPEED_PX**2) & (change > MIN_POINT_CHANGE)
    grey = before.astype(np.float32)
    sums = integral(gradient(grey), (across, down), gradient(across), gradient(down))
    return _Tick(grey, flow, np.dstack([across, down]), moving, sums)


def _trajectories(ticks: Sequence[_Tick]) -> dict[str, Descriptors]:
    starts = range(0, TICKS - TRAJECTORY_TICKS + 1, TRAJECTORY_TICKS // 2)
    found = [_follow(ticks[start : start + TRAJECTORY_TICKS]) for start in starts]
    return {name: _joined([each[name] for each in found]) for name in CHANNELS["trajectories"]}


def _follow(ticks: Sequence[_Tick]) -> dict[str, Descriptors]:
    """Points on a grid, carried along the flow, and described in a tube of 2 x 2 x 2 cells."""
    height, width = ticks[0].grey.shape
    points = np.argwhere(ticks[0].moving[1::3, 1::3])[:, ::-1].astype(np.float32) * 3 + 1
    points = points[_spread(len(points), TRAJECTORIES_A_START)]
    sizes = 2 + 2 * (np.arange(len(points)) % 2)
    steps, histograms = [], []
    for tick in ticks:
        x, y = np.rint(points).clip(0, [width - 1, height - 1]).astype(np.intp).T
        histograms.append(cells(tick.sums, points, sizes, side=2))
        steps.append(tick.own_flow[y, x])
        points = points + tick.flow[y, x]
    path = np.stack(steps, 1)
    travel = np.linalg.norm(path, axis=2).sum(1)
    kept = travel > MIN_TRAVEL_PX
    path, travel, half = path[kept], travel[kept, None], len(ticks) // 2
    tube = np.concatenate([sum(histograms[:half]), sum(histograms[half:])], axis=2)[kept]
    jerk = np.linalg.norm(np.diff(path, axis=1), axis=2).sum(1, keepdims=True)
    # Beyond the paper's normalised shape: how fast and how abrupt, which tell a blow from a wave.
    shape = [
        path.reshape(len(path), 2 * len(ticks)) / travel,
        np.log1p(np.hstack([travel, jerk])) / 4,
    ]
    values = {
        "shape": np.hstack(shape),
        "hog": rooted(tube[:, 0], floor=20),
        "hof": rooted(tube[:, 1], floor=4),
        "mbh": rooted(np.hstack([tube[:, 2], tube[:, 3]]), floor=1),
    }
    return {name: Descriptors(each, points[kept]) for name, each in values.items()}


def _mosift(tick: _Tick) -> Descriptors:
    """Extrema of differences of Gaussians that move, by SIFT of the gradient and of the flow."""
    blurred = [cv2.GaussianBlur(tick.grey, (0, 0), sigma) for sigma in (0.8, 1.6, 3.2)]
    found = []
    for size, (fine, coarse) in enumerate(pairwise(blurred), 1):
        contrast = cv2.absdiff(fine, coarse)
        peaks = (contrast >= cv2.dilate(contrast, np.ones((3, 3)))) & (contrast > MIN_BLOB_CONTRAST)
        points = np.argwhere(peaks & tick.moving)[:, ::-1].astype(np.float32)
        points = points[_spread(len(points), BLOBS_A_FRAME // 2)]
        both = cells(tick.sums, points, np.full(len(points), size), side=4)
        found.append(
            Descriptors(np.hstack([rooted(both[:, 0], 20), rooted(both[:, 1], 2)]), points)
        )
    return _joined(found)


def _spread(count: int, most: int) -> NDArray[np.intp]:
    return np.linspace(0, count - 1, min(count, most)).astype(np.intp)


def _joined(parts: Sequence[Descriptors]) -> Descriptors:
    return Descriptors(*map(np.concatenate, zip(*parts, strict=True)))
