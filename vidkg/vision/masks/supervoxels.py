"""Streaming graph-based supervoxels (Xu, Xiong and Corso), one frame at a time.

Pixels merge by the rule of Felzenszwalb and Huttenlocher. They may join a supervoxel of the frame
before, but two of those never merge: what has been decided stays decided.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Image
from vidkg.jit import compiled

Segments = NDArray[np.int32]

COARSENESS = 60.0  # k: a segment of n pixels tolerates colour steps k / n above its own largest
NOISE_STEP = 1.0  # a step this small never parts two segments
SMALLEST_PX = 20
STEP_LEVELS = 256  # colour steps are whole numbers, so edges are sorted by counting


@dataclass(frozen=True, eq=False)
class Earlier:
    """The frame before, moved along the flow onto this one."""

    picture: Image
    segments: Segments  # negative where there was none


def supervoxels(picture: Image, earlier: Earlier | None = None) -> Segments:
    """A number for each pixel. An earlier supervoxel keeps its number; new ones get higher ones."""
    earlier = earlier or Earlier(picture, np.full(picture.shape[:2], -1, np.int32))
    now, before = (
        np.asarray(cv2.GaussianBlur(image, (3, 3), 0.7), np.uint8)
        for image in (picture, earlier.picture)
    )
    inherited = int(earlier.segments.max()) + 1
    tails, heads, steps = _sorted_edges(now, before, earlier.segments, inherited)
    segments: Segments = _merge(tails, heads, steps, earlier.segments.ravel(), inherited)
    return segments.reshape(picture.shape[:2])


@compiled
def _sorted_edges(
    now: Image, before: Image, earlier: Segments, inherited: int
) -> tuple[Segments, Segments, NDArray[np.uint8]]:
    """Edges from each pixel right, down and back in time. Earlier supervoxels are nodes too."""
    height, width = earlier.shape
    heads = np.full((height * width, 3), -1, np.int32)
    steps = np.zeros((height * width, 3), np.uint8)
    starts = np.zeros(STEP_LEVELS + 1, np.int64)
    for y in range(height):
        for x in range(width):
            pixel = y * width + x
            for way in range(3):
                v, u = y + (way == 1), x + (way == 0)
                if v == height or u == width or (way == 2 and earlier[y, x] < 0):
                    continue
                squares = 0.0
                for channel in range(3):
                    other = before[v, u, channel] if way == 2 else now[v, u, channel]
                    squares += (float(now[y, x, channel]) - float(other)) ** 2
                steps[pixel, way] = min(int(np.sqrt(squares)), STEP_LEVELS - 1)
                heads[pixel, way] = earlier[y, x] if way == 2 else inherited + v * width + u
                starts[int(steps[pixel, way]) + 1] += 1
    starts = np.cumsum(starts)
    ends = np.empty((2, starts[-1]), np.int32)
    sorted_steps = np.empty(starts[-1], np.uint8)
    for pixel in range(height * width):
        for way in range(3):
            if heads[pixel, way] >= 0:
                place = starts[steps[pixel, way]]
                starts[steps[pixel, way]] += 1
                ends[0, place], ends[1, place] = inherited + pixel, heads[pixel, way]
                sorted_steps[place] = steps[pixel, way]
    return ends[0], ends[1], sorted_steps


@compiled
def _root(parents: Segments, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@compiled
def _merge(
    tails: Segments, heads: Segments, steps: NDArray[np.uint8], earlier: Segments, inherited: int
) -> Segments:
    total = inherited + len(earlier)
    parents = np.arange(total).astype(np.int32)
    sizes = np.zeros(total, np.int32)
    sizes[inherited:] = 1
    limits = np.full(total, COARSENESS, np.float32)
    for tidying in (False, True):
        for edge in range(len(steps)):
            one, other = _root(parents, tails[edge]), _root(parents, heads[edge])
            low, high = min(one, other), max(one, other)  # so an earlier supervoxel stays the root
            if low == high or high < inherited:
                continue
            if tidying:
                joins = sizes[high] < SMALLEST_PX or (sizes[low] < SMALLEST_PX and low >= inherited)
            else:
                joins = steps[edge] <= min(limits[low], limits[high])
            if joins:
                parents[high] = low
                sizes[low] += sizes[high]
                limits[low] = max(steps[edge] + COARSENESS / sizes[low], NOISE_STEP)
    numbers = np.arange(total).astype(np.int32)
    count = inherited
    for node in range(inherited, total):
        root = _root(parents, node)
        numbers[node] = count if root == node else numbers[root]
        count += root == node
    return numbers[inherited:]
