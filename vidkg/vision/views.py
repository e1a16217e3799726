"""Whether two backgrounds show the same view.

Light changes how strong edges are, and even their sign, but not where they lie or which way they
run. So we compare the directions of edges, cell by cell. Half of the cells must agree: a shared
logo does not join two views, and a parked lorry does not split one. The picture's shape does
not count, since a sub-stream may be squeezed to any.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from vidkg.core.records import Flags, Floats
from vidkg.media import decode_image

MARGIN = 0.14  # left out on each side: cameras of one recorder share their clock and borders
GRID = 4  # cells along each side
CELL_PX = 24
SMOOTHING_PX = 1.0  # forgives shake of about 1 % of the picture; a knock of 3 % is a new view
FAINT_EDGE = 0.01  # gradient of log brightness below which a direction is mostly noise
MIN_TEXTURE = 0.08  # a cell with less, such as sky or darkness, has no say
MIN_CELLS = 4
MIN_CONTRAST = 2.0  # grey levels; the noise in a black picture has edges too
MIN_AGREEMENT = 0.35


@dataclass(frozen=True, eq=False)
class Signature:
    directions: Floats  # (cells, n), each of unit length
    textured: Flags  # (cells,)

    @property
    def informative(self) -> bool:
        return int(self.textured.sum()) >= MIN_CELLS


def signature_of(jpeg: bytes) -> Signature:
    grey = cv2.cvtColor(decode_image(jpeg), cv2.COLOR_BGR2GRAY).astype(np.float32)
    top, left = (round(MARGIN * side) for side in grey.shape)
    middle = grey[top : grey.shape[0] - top, left : grey.shape[1] - left]
    small = cv2.resize(middle, (GRID * CELL_PX,) * 2, interpolation=cv2.INTER_AREA)
    light = cv2.GaussianBlur(np.log(small + 0.25 * small.mean() + 4), (0, 0), 0.7)
    down, right = np.gradient(light)
    # The doubled angle is the same for an edge from dark to light as from light to dark.
    doubled = np.dstack([right**2 - down**2, 2 * right * down])
    doubled /= (right**2 + down**2 + FAINT_EDGE**2)[..., None]
    # A road's general slant is shared by other roads; what is left is particular to this one.
    detail = cv2.GaussianBlur(doubled, (0, 0), SMOOTHING_PX) - cv2.GaussianBlur(doubled, (0, 0), 4)
    cells = detail.reshape(GRID, CELL_PX, GRID, -1).swapaxes(1, 2).reshape(GRID * GRID, -1)
    lengths = np.linalg.norm(cells, axis=1)
    textured = (lengths > MIN_TEXTURE * CELL_PX) & (small.std() > MIN_CONTRAST)
    return Signature(cells / (lengths[:, None] + 1e-6), textured)


def agreement(first: Signature, second: Signature) -> float:
    """About 0 for unrelated views and 1 for identical ones; 0 when there is too little to go by."""
    shared = first.textured & second.textured
    if shared.sum() < MIN_CELLS:
        return 0.0
    return float(np.median((first.directions * second.directions).sum(axis=1)[shared]))


def same_view(first: Signature, second: Signature) -> bool:
    return agreement(first, second) >= MIN_AGREEMENT
