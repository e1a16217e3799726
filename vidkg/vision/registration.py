"""Whether two backgrounds show one view, and how the one maps onto the other."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from vidkg.core.arrays import length, project
from vidkg.core.records import Background, Flags, Floats
from vidkg.media import decode_image
from vidkg.vision import texture
from vidkg.vision.ground import Ground, displacement

MARGIN = 0.14  # left out on each side: cameras of one recorder share their clock and borders
GRID = 4  # cells along each side
CELL_PX = 24
SMOOTHING_PX = 1.0  # forgives shake of about 1 % of the picture; a knock of 3 % is a new view
FAINT_EDGE = 0.01  # gradient of log brightness below which a direction is mostly noise
MIN_TEXTURE = 0.08  # a cell with less, such as sky or darkness, has no say
MIN_CELLS = 4
MIN_CONTRAST = 2.0  # grey levels; the noise in a black picture has edges too
MIN_AGREEMENT = 0.35

WORKING_HEIGHT_PX = 360
MIN_MATCHES = 15
MIN_SPREAD = 0.08  # of the picture's area: a burnt-in caption matches wherever the camera points
MAX_ERROR = 0.006  # of the picture
CROP_ERROR = 0.02
_PROBES = np.array([(x, y) for x in (0.2, 0.8) for y in (0.2, 0.8)])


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
    """Whether two backgrounds show the same view.

    Light changes how strong edges are, and even their sign, but not where they lie or which way
    they run. So we compare the directions of edges, cell by cell. Half of the cells must agree: a
    shared logo does not join two views, and a parked lorry does not split one. The picture's shape
    does not count, since a sub-stream may be squeezed to any.
    """
    return agreement(first, second) >= MIN_AGREEMENT


def informative(backgrounds: Iterable[Background]) -> Iterator[Background]:
    """Those that show enough to be recognised, unlike a black one."""
    return (each for each in backgrounds if signature_of(each.jpeg).informative)


def register(jpeg: bytes, reference_jpeg: bytes) -> Floats | None:
    """The homography from fractions of one picture to those of the reference, if there is one."""
    homography = _by_features(jpeg, reference_jpeg)
    if homography is not None:
        return homography if displacement(homography) > MAX_ERROR else np.eye(3)
    # Features fail in noise and between day and night, where shapes and edges still agree.
    homography = register_nearby(jpeg, reference_jpeg)
    if homography is not None and displacement(homography) > MAX_ERROR:
        return homography
    return np.eye(3) if same_view(signature_of(jpeg), signature_of(reference_jpeg)) else None


def register_nearby(jpeg: bytes, reference_jpeg: bytes) -> Floats | None:
    """As `register`, but many times faster, for a camera that has only turned a little."""
    picture, reference = decode_image(jpeg), decode_image(reference_jpeg)
    ground = Ground(texture.small_grey(picture), picture.shape[1] / picture.shape[0])
    return ground.locate(texture.small_grey(reference))


def crop_between(jpeg: bytes, reference_jpeg: bytes) -> Floats | None:
    """The scale and the shift from one picture to the reference, if one is a crop of the other."""
    if same_view(signature_of(jpeg), signature_of(reference_jpeg)):
        return np.array([(1.0, 1.0), (0.0, 0.0)])
    if (homography := _by_features(jpeg, reference_jpeg)) is None:
        return None
    moved = project(homography, _PROBES)
    scale = (moved[-1] - moved[0]) / (_PROBES[-1] - _PROBES[0])
    shift = moved[0] - scale * _PROBES[0]
    is_upright = length(_PROBES * scale + shift - moved).max() < CROP_ERROR
    edges = np.r_[shift, 1 - scale - shift]  # from the reference's sides inwards
    is_nested = (edges > -CROP_ERROR).all() or (edges < CROP_ERROR).all()
    return np.array([scale, shift]) if is_upright and is_nested else None


def _by_features(jpeg: bytes, reference_jpeg: bytes) -> Floats | None:
    (points, looks), (targets, target_looks) = _features(jpeg), _features(reference_jpeg)
    if min(len(points), len(targets)) < MIN_MATCHES:
        return None
    candidates = cv2.BFMatcher(cv2.NORM_L2).knnMatch(looks, target_looks, k=2)
    matches = [best for best, other in candidates if best.distance < 0.8 * other.distance]
    if len(matches) < MIN_MATCHES:
        return None
    points = points[[match.queryIdx for match in matches]]
    targets = targets[[match.trainIdx for match in matches]]
    homography, agreeing = cv2.findHomography(points, targets, cv2.USAC_MAGSAC, MAX_ERROR)
    affine, also_agreeing = cv2.estimateAffine2D(points, targets, ransacReprojThreshold=MAX_ERROR)
    # The simpler model strays less where there are no features, so it wins unless it fits worse.
    if affine is not None and also_agreeing.sum() >= 0.85 * agreeing.sum():
        homography, agreeing = np.vstack([affine, (0, 0, 1)]), also_agreeing
    if homography is None or agreeing.sum() < MIN_MATCHES:
        return None
    inliers = points[agreeing.ravel() > 0]
    spread = np.prod(np.ptp(np.quantile(inliers, [0.1, 0.9], axis=0), axis=0))
    plausible = 0.25 < np.linalg.det(homography / homography[2, 2]) < 4
    return np.asarray(homography, float) if plausible and spread >= MIN_SPREAD else None


@lru_cache(8)
def _features(jpeg: bytes) -> tuple[Floats, Floats]:
    grey = cv2.cvtColor(decode_image(jpeg), cv2.COLOR_BGR2GRAY)
    size = round(grey.shape[1] * WORKING_HEIGHT_PX / grey.shape[0]), WORKING_HEIGHT_PX
    grey = cv2.createCLAHE(3.0).apply(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))
    keypoints, looks = cv2.SIFT.create(1500, contrastThreshold=0.02).detectAndCompute(grey, None)
    points = np.array([keypoint.pt for keypoint in keypoints]).reshape(-1, 2)
    return ((points + 0.5) / size).astype(np.float32), np.asarray(looks)
