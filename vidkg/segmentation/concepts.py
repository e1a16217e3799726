"""A CRF over space and time that gives each pixel to an object or to the background.

Each object is a label of its own, so touching objects stay apart; its concept lends it the
appearance. All costs are against the background's, which is zero.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from numpy.typing import NDArray

from vidkg.core import boxes
from vidkg.core.records import Flags, Floats, Image
from vidkg.segmentation.appearance import ConceptModel
from vidkg.segmentation.candidates import Candidate
from vidkg.segmentation.scene import Backdrop, Shadows
from vidkg.vision.crf import Energy, Transition, contrast_weights, costs_of, expand, robust_cliques
from vidkg.vision.masks.cues import box_odds, colour_bins, colour_density, scene_density, slopes
from vidkg.vision.masks.mask import Window, box_window, corner_px, overlap
from vidkg.vision.masks.supervoxels import supervoxels
from vidkg.vision.optical_flow import Field, warped

Owners = NDArray[np.uint16]  # 0 for background, else 1 + the index of a candidate

MARGIN = 0.15  # around an object's reach, in its sizes
BOX_ERROR, FALL_OUTSIDE = 0.05, 15.0  # a tracked box is looser than a detected one
OUTSIDE_ODDS = -2.0  # of foreground that touches a box belonging to its object
CHANGE_ODDS = 0.5  # for any pixel that the scene is compared with
SURE_ODDS = 3.0  # no single cue counts for more
OTHER_BACKGROUND = -13.0  # the log density of a colour that matches a lesser background component
UNLEARNED_COLOUR = -13.5  # a low log density, so that first guesses hold little background
SHADOW_FALL = 10.0  # log odds against a shadow, for each box height above an object's feet
COLOUR_MEMORY = 0.8  # of an object's own colours, from one frame to the next
NEVER = 100.0


@dataclass(frozen=True)
class ConceptTerms:
    """The weight of each term. Zero switches one off."""

    gradient: float = 0.5
    space: float = 6.0
    time: float = 0.3
    higher_order: float = 0.0  # with a background to compare against, it costs more than it adds
    tolerance: float = 0.3  # Q, as a share of the segment


@dataclass(frozen=True, eq=False)
class Learned:
    """What MPE found. Left empty, each object is judged by its own colours alone."""

    appearances: Mapping[str, ConceptModel] = field(default_factory=dict)
    transition: Transition = field(default_factory=Transition)
    shadows: Shadows | None = None


@dataclass(frozen=True, eq=False)
class _Belief:
    window: Window
    marginals: Field
    colours: Field  # the object's own, by bin


class ConceptFilter:
    """Model update (MU): a Bayes filter on per-pixel marginals. Give it the frames in order."""

    def __init__(self, learned: Learned, terms: ConceptTerms) -> None:
        self._learned, self._terms = learned, terms
        self._beliefs: dict[int, _Belief] = {}

    def label(
        self,
        picture: Image,
        candidates: Sequence[Candidate],
        backdrop: Backdrop | None,
        backward: Field | None,
    ) -> Owners:
        to_px = np.tile(picture.shape[1::-1], 2)
        windows, odds = [], []
        for candidate in candidates:
            window = box_window(candidate.reach_xyxy * to_px, picture.shape, MARGIN)
            box_px = boxes.grown(candidate.box_xyxy, BOX_ERROR) * to_px
            box_px -= np.tile(corner_px(window), 2)
            crop, scene = picture[window], backdrop and backdrop.within(window)
            prior = box_odds(box_px, crop.shape, FALL_OUTSIDE)
            if scene:  # the slope left outside gives a pixel to the nearer of two boxes
                prior = np.maximum(prior, OUTSIDE_ODDS + 0.01 * prior)
            prior += self._carried(candidate, window, backward)
            windows.append(window)
            odds.append(prior + self._evidence(crop, candidate, box_px, prior, scene))
        owners = self._expand(picture, windows, odds)
        self._beliefs = {
            candidate.number: self._updated(candidate, picture, window, own, odds[index])
            for index, (candidate, window) in enumerate(zip(candidates, windows, strict=True))
            if (own := owners[window] == index + 1).any()
        }
        return owners

    def _carried(self, candidate: Candidate, window: Window, backward: Field | None) -> Field:
        """Log odds from the last frame's belief, moved along the flow."""
        belief = self._beliefs.get(candidate.number)
        if belief is None or backward is None:
            return np.zeros((1, 1), np.float32)
        was = warped(
            belief.marginals, backward[window] + corner_px(window) - corner_px(belief.window)
        )
        costs = costs_of(self._learned.transition.predict(np.stack([1 - was, was])))
        return cast(Field, self._terms.time * (costs[0] - costs[1]))

    def _evidence(
        self,
        crop: Image,
        candidate: Candidate,
        box_px: Floats,
        prior: Field,
        scene: Backdrop | None,
    ) -> Field:
        """Log likelihood of the object over that of the background."""
        bins, belief = colour_bins(crop), self._beliefs.get(candidate.number)
        appearance = self._learned.appearances.get(candidate.concept)
        if appearance and belief:  # half its concept's colours, half its own
            colour = np.log(
                (np.exp(appearance.colour.log_density(crop)) + belief.colours[bins]) / 2
            )
        elif appearance:
            colour = appearance.colour.log_density(crop)
        elif scene and not belief and scene.known.all():
            colour = np.full_like(prior, UNLEARNED_COLOUR)
        else:
            colour = np.log(belief.colours if belief else colour_density(bins[prior > 0]))[bins]
        evidence = np.zeros_like(prior)
        if scene:
            evidence = self._against_scene(crop, colour, appearance, box_px, scene)
        if not (scene and scene.known.all()):  # the surroundings' colours stand in for the scene
            around = np.log(colour_density(bins[prior < 0]))[bins]
            blind = (colour - around).clip(-SURE_ODDS, SURE_ODDS)
            evidence = np.where(scene.known, evidence, blind) if scene else blind
        return evidence + np.float32(candidate.odds)

    def _against_scene(
        self,
        crop: Image,
        colour: Field,
        appearance: ConceptModel | None,
        box_px: Floats,
        scene: Backdrop,
    ) -> Field:
        empty, empty_gradient = scene_density(crop, scene.picture, 0.7 * scene.variance)
        empty = np.maximum(empty, OTHER_BACKGROUND - scene.distance / 2)
        odds = (colour - empty).clip(-SURE_ODDS, SURE_ODDS + 1)
        if appearance:
            gradient = appearance.gradient.log_density(slopes(crop)) - empty_gradient
            odds += self._terms.gradient * gradient.clip(-SURE_ODDS, SURE_ODDS / 2)
        left, top, right, bottom = box_px.tolist()
        shadows = self._learned.shadows
        if shadows and bottom < crop.shape[0]:  # else its feet are below the picture
            y, x = (np.arange(side, dtype=np.float32) for side in crop.shape[:2])
            above_feet = np.outer(
                (bottom - y).clip(0) / max(bottom - top, 1), (left < x) & (x < right)
            )
            shadow = shadows.log_density(crop, scene.picture) - SHADOW_FALL * above_feet
            odds = np.minimum(odds, np.maximum(colour - shadow, -SURE_ODDS))
        return np.asarray(odds + CHANGE_ODDS, np.float32)

    def _expand(self, picture: Image, windows: list[Window], odds: list[Field]) -> Owners:
        """Alpha-expansion, each object within its own window. A lone object's cut is exact."""
        terms = self._terms
        owners = np.zeros(picture.shape[:2], np.uint16)
        moves = []
        for index, window in enumerate(windows):
            crop = picture[window]
            rivals, planes = [0], [np.zeros(crop.shape[:2], np.float32)]
            for rival, other in enumerate(windows):
                if shared := overlap(window, other):
                    rivals.append(rival + 1)
                    planes.append(np.full_like(planes[0], NEVER))
                    planes[-1][shared[0]] = -odds[rival][shared[1]]
            cliques = None
            if terms.higher_order:
                cliques = robust_cliques(supervoxels(crop), terms.higher_order, terms.tolerance)
            pairwise = contrast_weights(crop, terms.space, diagonals=False, floor=0.1)
            energy = Energy(np.stack(planes), pairwise, cliques)
            moves.append((window, energy, np.array(rivals, np.uint16), rivals.index(index + 1)))
        contested = [move for move in moves if len(move[2]) > 2]
        for window, energy, numbers, alpha in moves + contested:
            labels = np.searchsorted(numbers, owners[window]).astype(np.uint8)
            owners[window] = numbers[expand(energy, labels, alpha)]
        return owners

    def _updated(
        self, candidate: Candidate, picture: Image, window: Window, own: Flags, odds: Field
    ) -> _Belief:
        colours = colour_density(colour_bins(picture[window][own]))
        if before := self._beliefs.get(candidate.number):
            colours = COLOUR_MEMORY * before.colours + (1 - COLOUR_MEMORY) * colours
        # The cut stands in for what the neighbours say; the unary term keeps the doubt.
        marginals = 0.5 + 0.5 * np.tanh((odds + np.where(own, SURE_ODDS, -SURE_ODDS)) / 2)
        return _Belief(window, marginals.astype(np.float32), colours)
