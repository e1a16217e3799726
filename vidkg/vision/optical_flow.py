"""Dense optical flow, moving pictures along it, and motion against the camera's own."""

from functools import lru_cache
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from vidkg.core.records import Image

Field = NDArray[np.float32]  # (height, width), or (height, width, 2) for a flow in pixels

SMALLEST_SIDE_PX = 48  # of a picture that the flow algorithm accepts at every aspect ratio


def grey(picture: Image) -> Image:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8)


def dense_flow(picture: Image, other: Image, *, quick: bool = False) -> Field:
    """Where each pixel of `picture` lies in `other`, as a step in pixels."""
    height, width = picture.shape[:2]
    margins = (0, max(SMALLEST_SIDE_PX - height, 0)), (0, max(SMALLEST_SIDE_PX - width, 0))
    preset = cv2.DISOPTICAL_FLOW_PRESET_FAST if quick else cv2.DISOPTICAL_FLOW_PRESET_MEDIUM
    first, second = (np.pad(grey(image), margins, "edge") for image in (picture, other))
    flow = cv2.DISOpticalFlow.create(preset).calc(first, second, cast(Field, None))
    return cast(Field, flow[:height, :width])


def resampled(field: NDArray[Any], shape: tuple[int, ...]) -> Field:
    method = cv2.INTER_AREA if shape[1] < field.shape[1] else cv2.INTER_LINEAR
    return cast(
        Field, cv2.resize(np.asarray(field, np.float32), shape[1::-1], interpolation=method)
    )


def resampled_flow(flow: Field, shape: tuple[int, ...]) -> Field:
    return resampled(flow * np.float32(shape[1] / flow.shape[1]), shape)


@lru_cache(maxsize=8)
def pixel_grid(height: int, width: int) -> Field:
    """The x and y of every pixel."""
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)


def warped(other: NDArray[Any], flow: Field, *, nearest: bool = False) -> NDArray[Any]:
    """What `other` holds at the end of each pixel's step."""
    method = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
    ends = flow + pixel_grid(*flow.shape[:2])
    return cv2.remap(other, ends, cast(Field, None), method, borderMode=cv2.BORDER_REPLICATE)


def length(flow: Field) -> Field:
    return cast(Field, np.hypot(flow[..., 0], flow[..., 1]))


def trust(flow: Field, reverse: Field) -> Field:
    """Near 1 where the reverse flow leads back to the start; near 0 where something was hidden."""
    miss = length(flow + warped(reverse, flow)) / (0.7 + 0.05 * length(flow))
    return cast(Field, np.exp(-0.5 * miss**2))


def _centred_grid(height: int, width: int) -> tuple[Field, Field]:
    """The x and y of every pixel, from -1 at one edge to 1 at the other."""
    x, y = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in (width, height)))
    return x, y


def centrality(height: int, width: int) -> Field:
    """1 in the middle of the picture, where a camera keeps its subject, and 0.25 at the edges."""
    x, y = _centred_grid(height, width)
    return np.exp(-(x * x + y * y) / (2 * 0.6**2))


def own_speed(flow: Field) -> Field:
    """Each pixel's speed once the camera's motion, a robustly fitted quadratic field, is gone."""
    x, y = _centred_grid(*flow.shape[:2])
    basis = np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y])
    rows, steps = basis[::4, ::4].reshape(-1, 6), flow[::4, ::4].reshape(-1, 2)
    near_edge = np.abs(rows[:, 1:3]).max(1) ** 2 + 0.05  # where background is likeliest
    weights = near_edge
    for terms in [3] * 6 + [6] * 6:  # affine first, which a large object cannot bend
        used = rows[:, :terms]
        weighted = used.T * weights
        camera = np.linalg.solve(weighted @ used + 1e-3 * np.eye(terms), weighted @ steps)
        misses = length(steps - used @ camera)
        weights = near_edge / (1 + (misses / (np.median(misses) + 0.05)) ** 2) ** 2
    return length(flow - basis @ camera.astype(np.float32))
