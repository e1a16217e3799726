"""The main object of each frame, by iterated cuts of a robust higher-order CRF."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from vidkg.core.records import Flags, Image, Shot
from vidkg.media import Frame, Size, VideoInfo, fit_area, frames_between
from vidkg.media.images import resized
from vidkg.models import ModelChoice, load_detector
from vidkg.models.patches import load_patch_encoder
from vidkg.models.runtime import core_count
from vidkg.segmentation.appearance import Mixture, sample
from vidkg.segmentation.boosting import Features, Stumps, Texture
from vidkg.segmentation.output import LabelledFrame, stretches
from vidkg.segmentation.saliency import (
    NeuralCues,
    SmallFrame,
    Superpixels,
    key_frames,
    saliency_maps,
)
from vidkg.vision.crf import (
    Cliques,
    Energy,
    Transition,
    contrast_weights,
    costs_of,
    cut,
    robust_cliques,
)
from vidkg.vision.masks.mask import Window, corner_px, window_around
from vidkg.vision.masks.supervoxels import Earlier, Segments, supervoxels
from vidkg.vision.optical_flow import Field, dense_flow, resampled, resampled_flow, warped

SALIENT = 0.45  # the saliency at which object and background are equally likely
POSSIBLE = 0.3  # the object lies near saliency above this
REACH = 0.15  # how near, in object sizes
SURE_ODDS = 5.0  # neither appearance model counts for more
NEVER_ODDS = -100.0
SETTLED = 0.03  # a cut that changes less than this share of the object is the last

MAIN_OBJECT = "MainObject"
STRETCH_FRAMES = 120  # bounds memory, and the matching of every frame with every key frame
VIEW_PIXELS = 427 * 240
NETWORK_PIXELS = 640 * 360
WORK_PIXELS = 1280 * 720  # at most; a large object is cut at a smaller size
WINDOW_PIXELS = 60_000  # what the window around the object should hold at the working size
EXAMPLES = 10


@dataclass(frozen=True)
class PrimaryTerms:
    """The weight of each term. Zero switches one off."""

    colour: float = 0.7
    boosted: float = 0.3
    saliency: float = 4.0
    space: float = 6.0
    time: float = 0.3
    higher_order: float = 0.4
    tolerance: float = 0.3  # Q, as a share of the supervoxel
    most_cuts: int = 3


@dataclass(frozen=True, eq=False)
class _Solved:
    picture: Image
    mask: Flags
    segments: Segments  # negative outside the window that was solved


def solving_window(saliency: Field) -> Window | None:
    return window_around(saliency > POSSIBLE, REACH)


class MainObject:
    """Follows the main object through a stretch of one shot. Give it the frames in order."""

    def __init__(self, examples: Iterable[tuple[Image, Field]], terms: PrimaryTerms) -> None:
        """`examples`: pictures from all over the stretch, with their saliency.

        Trained on one frame alone, the boosted classifier learns that frame's mistakes by heart.
        """
        self._terms = terms
        self._background, self._object = Mixture(6), Mixture(6)
        self._texture: Texture | None = None
        self._last: _Solved | None = None
        self._examples: list[Features] = []
        for picture, saliency in examples if terms.boosted else ():
            saliency = resampled(saliency, picture.shape)
            if window := solving_window(saliency):
                features = self._describe(picture[window])
                self._examples.append(_labelled(features, saliency[window] > SALIENT, 300))

    def mask(self, picture: Image, saliency: Field, backward: Field | None) -> Flags:
        """`saliency` and the flow to the frame before may be of a smaller size."""
        shape = picture.shape[:2]
        saliency = resampled(saliency, shape)
        solved = _Solved(picture, np.zeros(shape, bool), np.full(shape, -1, np.int32))
        last, self._last = self._last, solved
        window = solving_window(saliency)
        if window is None:
            return solved.mask
        carried = None
        if last is not None and backward is not None and last.mask.any():
            carried = _carried(last, resampled_flow(backward, shape), window)
        cliques = self._cliques(picture[window], carried)
        if cliques:
            solved.segments[window] = cliques.ids
        prior = self._prior(saliency[window], carried)
        solved.mask[window] = self._iterate(picture[window], prior, cliques)
        return solved.mask

    def _prior(self, saliency: Field, carried: _Solved | None) -> Field:
        """Log odds of the object from its saliency and from where it was."""
        odds = self._terms.saliency * (saliency - SALIENT)
        possible = saliency > POSSIBLE
        distance = cv2.distanceTransform((~possible).view(np.uint8), cv2.DIST_L2, 3)
        odds[distance > max(REACH * np.sqrt(possible.sum()), 3)] = NEVER_ODDS
        if carried is not None:
            was = np.asarray(cv2.GaussianBlur(carried.mask.astype(np.float32), (0, 0), 2))
            costs = costs_of(Transition().predict(np.stack([1 - was, was], dtype=np.float32)))
            odds += self._terms.time * (costs[0] - costs[1])
        return odds

    def _cliques(self, picture: Image, carried: _Solved | None) -> Cliques | None:
        """A supervoxel's pixels in the frame before are in its clique, with the labels they got."""
        terms = self._terms
        if not terms.higher_order:
            return None
        if carried is None:
            return robust_cliques(supervoxels(picture), terms.higher_order, terms.tolerance)
        segments = supervoxels(picture, Earlier(carried.picture, carried.segments))
        known = carried.segments >= 0
        cells = 2 * carried.segments[known] + carried.mask[known]
        count = max(segments.max(), carried.segments.max()) + 1
        settled = np.bincount(cells, minlength=2 * count).reshape(-1, 2)
        return robust_cliques(segments, terms.higher_order, terms.tolerance, settled)

    def _iterate(self, picture: Image, prior: Field, cliques: Cliques | None) -> Flags:
        """Fit both models and cut, until the energy stops falling."""
        terms = self._terms
        pairwise = contrast_weights(picture, terms.space, floor=0.05)
        features = self._describe(picture) if terms.boosted else None
        mask: Flags = prior > 0
        lowest = np.inf
        for _ in range(terms.most_cuts):
            if mask.all() or not mask.any():
                break
            unary = terms.colour * self._colour_costs(picture, mask)
            unary[1] -= prior
            if features is not None:
                unary += terms.boosted * self._boosted_costs(features, mask)
            energy = Energy(unary, pairwise, cliques)
            labels = cut(energy)
            reached = energy.of(labels)
            if reached >= lowest or not labels.any():
                break
            changed = np.count_nonzero(labels != mask)
            mask, lowest = labels.astype(bool), reached
            if changed < SETTLED * mask.sum():
                break
        return mask

    def _describe(self, picture: Image) -> Features:
        half = resized(picture, (max(picture.shape[1] // 2, 1), max(picture.shape[0] // 2, 1)))
        self._texture = self._texture or Texture(half)
        return self._texture.describe(half)

    def _colour_costs(self, picture: Image, mask: Flags) -> Field:
        mixtures = self._background, self._object
        for label, mixture in enumerate(mixtures):
            mixture.fit(sample(picture[::2, ::2][mask[::2, ::2] == label], 1500))
        if not (self._terms.colour and all(mixture.fitted for mixture in mixtures)):
            return np.zeros((2, *mask.shape), np.float32)
        costs: Field = -np.stack([mixture.log_density(picture) for mixture in mixtures])
        np.minimum(costs, costs.min(0) + SURE_ODDS, out=costs)
        return costs

    def _boosted_costs(self, features: Features, mask: Flags) -> Field:
        rows = np.vstack([*self._examples, _labelled(features, mask, 500)])
        odds = Stumps.fit(rows[:, :-1], rows[:, -1] > 0).log_odds(features)
        odds = odds.clip(-SURE_ODDS, SURE_ODDS)
        return np.stack([resampled(np.logaddexp(0, sign * odds), mask.shape) for sign in (1, -1)])


def _labelled(features: Features, mask: Flags, count: int) -> Features:
    """Some cells' features, with their label as the last column."""
    cells = np.dstack([features, resampled(mask, features.shape) > 0.5])
    return sample(cells.reshape(-1, cells.shape[-1]), count)


def _carried(last: _Solved, backward: Field, window: Window) -> _Solved:
    """The frame before, moved onto this frame's window."""
    flow = backward[window] + corner_px(window)
    return _Solved(
        warped(last.picture, flow),
        warped(last.mask.view(np.uint8), flow, nearest=True).astype(bool),
        warped(last.segments.astype(np.float32), flow, nearest=True).astype(np.int32),
    )


@dataclass(frozen=True, eq=False)
class Outlook:
    """What is known of a stretch before any pixel is cut."""

    stretch: Shot
    views: list[SmallFrame]
    saliency: list[Field]
    examples: list[tuple[Image, Field]]  # at the working size

    @property
    def work_size(self) -> Size:
        height, width = self.examples[0][0].shape[:2]
        return width, height


def label_main_object(
    info: VideoInfo, shots: Sequence[Shot], models: ModelChoice | None
) -> Iterator[LabelledFrame]:
    for stretch in stretches(info, shots, STRETCH_FRAMES):
        if outlook := look_ahead(info, stretch, models):
            yield from cut_frames(info, outlook, PrimaryTerms())


def look_ahead(info: VideoInfo, stretch: Shot, models: ModelChoice | None) -> Outlook | None:
    """None if the stretch has no readable frame."""
    decoded = frames_between(info, stretch.start_s, stretch.end_s)
    frames = [frame.reduced(WORK_PIXELS) for frame in decoded]
    if not frames:
        return None
    pictures = [frame.bgr(fit_area(frame.size, VIEW_PIXELS)) for frame in frames]
    pool = ThreadPoolExecutor(core_count())
    try:
        keys = [frames[key] for key in key_frames(len(frames))]
        cues = list(pool.map(_neural_cues, keys, [models] * len(keys))) if models else []
        forward = [*pool.map(dense_flow, pictures, pictures[1:]), None]
        backward = [None, *pool.map(dense_flow, pictures[1:], pictures)]
        superpixels = list(pool.map(Superpixels, pictures))
    finally:
        pool.shutdown(cancel_futures=True)
    views = [SmallFrame(*parts) for parts in zip(pictures, forward, backward, strict=True)]
    salient = saliency_maps(views, superpixels, cues)
    size = _work_size(frames[0].size, salient)
    chosen = np.unique(np.linspace(0, len(frames) - 1, EXAMPLES).astype(int))
    return Outlook(stretch, views, salient, [(frames[i].bgr(size), salient[i]) for i in chosen])


def cut_frames(info: VideoInfo, outlook: Outlook, terms: PrimaryTerms) -> Iterator[LabelledFrame]:
    main = MainObject(outlook.examples, terms)
    frames = frames_between(info, outlook.stretch.start_s, outlook.stretch.end_s)
    for frame, view, salient in zip(frames, outlook.views, outlook.saliency, strict=True):
        mask = main.mask(frame.bgr(outlook.work_size), salient, view.backward)
        full = resampled(mask, frame.size[::-1]) > 0.5
        yield LabelledFrame(frame, full.astype(np.uint32), {1: MAIN_OBJECT})


def _neural_cues(frame: Frame, models: ModelChoice) -> NeuralCues:
    picture = frame.bgr(fit_area(frame.size, NETWORK_PIXELS))
    return NeuralCues(load_detector(models)(picture), load_patch_encoder(models.device)(picture))


def _work_size(size: Size, salient: Sequence[Field]) -> Size:
    shares = [
        field[window].size / field.size for field in salient if (window := solving_window(field))
    ]
    return fit_area(size, WINDOW_PIXELS / float(np.mean(shares or [1])))
