"""What moves in front of a fixed camera."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from vidkg.core import boxes
from vidkg.core.arrays import length, project
from vidkg.core.records import Background, Flags, Floats, Image, StillBlob
from vidkg.media import encode_jpeg
from vidkg.vision import blobs, camera, texture
from vidkg.vision.background import FOREGROUND, BackgroundModel
from vidkg.vision.ground import IN_PLACE, Ground, centred, displacement, shift_of, steadied
from vidkg.vision.samples import Sample

STIRRED_LEVELS = 8  # a pixel that changed by more since half a second ago is in motion
STIRRED_S = 0.5
FIRST_PICTURES = 9
LARGE_PATCH = 0.03  # of the picture; something may be moving within a patch of light this large

# The background is out of date if either of these is exceeded.
LIGHT_STEP = 1.3  # the factor by which the light has changed at once
SWAMPED = (
    0.25  # the share of the picture that is foreground and does not move, or became so in one step
)
RELEARN_S = 1.0  # it is learned again from no less footage, and no more often
SETTLING_S = 0.5  # the exposure overshoots after a change of light

OFF_CENTRE = 0.015  # of the picture; a lasting shift beyond this begins a new background
OUT_OF_REACH = 0.1  # with a larger shift, too much of the picture lies outside the background

SHORTEST_S = 5.0
HIDDEN_S = 10.0  # passers-by may cover it for this long
GHOST_EDGES = 0.8


class MotionStage:
    def __init__(self) -> None:
        self.backgrounds: list[Background] = []
        self.still = StillWatcher()
        self._model: BackgroundModel | None = None
        self._since_s = self._learned_s = self._foreground_share = 0.0
        self._recent: list[tuple[float, Image]] = []
        self._shift_xy: Floats = np.zeros(2)

    @property
    def background(self) -> Image | None:
        return self._model.picture if self._model else None

    def analyse(self, window: Sequence[Sample], tracked: Floats) -> bool:
        """Fills in the samples' motion, and says whether the camera is fixed.

        A sample that the background cannot explain, as in a flash, gets no foreground.
        `tracked` holds the boxes of objects that must not be learned while they stand.
        """
        poses = self._poses(window)
        if poses is None:
            for before, sample in pairwise(window):
                sample.shift_xy = texture.align(before.detail, sample.detail)[0]
            for before, sample, after in zip(window, window[1:], window[2:], strict=False):
                sample.neighbours = before.pyramid[0], after.pyramid[0]
            return False
        assert self._model
        frozen = np.zeros(window[0].small.shape[:2], bool)
        for box in tracked:
            frozen[boxes.pixel_slices(boxes.grown(box, 0.1), frozen.shape)] = True
        background, standing = self._model.picture, np.ones_like(frozen)
        for index, (sample, pose) in enumerate(zip(window, poses, strict=True)):
            shift_xy = np.zeros(2) if pose is IN_PLACE else shift_of(pose)
            sample.shift_xy, self._shift_xy = shift_xy - self._shift_xy, shift_xy
            picture = steadied(sample.small, pose, background)
            resting = self._subtract(sample, picture, background, frozen)
            if resting is None and self._may_relearn(window[index:], pose):
                self._learn(window[index:], poses[index:], SETTLING_S)
                background = self._model.picture
                resting = self._subtract(sample, picture, background, frozen)
            standing &= False if resting is None else resting
            if pose is not IN_PLACE:
                _unsteady(sample, pose)
        self._model.absorb(picture, self.still.watch(window, picture, background, standing, frozen))
        return True

    def end_background(self, time_s: float) -> None:
        if self._model:
            jpeg = encode_jpeg(self._model.picture)
            self.backgrounds.append(Background(self._since_s, time_s, jpeg))
        self._model = None
        self.still.close()

    def _poses(self, window: Sequence[Sample]) -> list[Floats] | None:
        """Each sample's pose against the background, which is begun anew if need be."""
        poses = camera.poses_against(self._ground(), window) if self._model else None
        if poses:
            usual_xy = shift_of(np.median(poses, axis=0))
            if length(usual_xy) < OFF_CENTRE:
                return poses
            first_xy, poses = shift_of(poses[0]), centred(poses)
            self._shift_xy = self._shift_xy + shift_of(poses[0]) - first_xy
        elif poses := camera.poses_within(window):
            self._shift_xy = shift_of(poses[0])
        self.end_background(window[0].time_s)
        if poses:
            self._since_s = window[0].time_s
            self._learn(window, poses)
        return poses

    def _ground(self) -> Ground:
        assert self._model
        picture = self._model.picture
        return Ground(texture.small_grey(picture), picture.shape[1] / picture.shape[0])

    def _may_relearn(self, ahead: Sequence[Sample], pose: Floats) -> bool:
        """Not from another view, nor from whatever hides this one."""
        now_s = ahead[0].time_s
        if min(now_s - self._learned_s, ahead[-1].time_s - now_s) < RELEARN_S:
            return False
        return self._ground().locate(ahead[len(ahead) // 2].grey, pose) is not None

    def _learn(self, ahead: Sequence[Sample], poses: Sequence[Floats], wait_s: float = 0) -> None:
        from_s = ahead[0].time_s + wait_s
        lit = [i for i, each in enumerate(ahead) if each.time_s >= from_s and not each.blank] or [0]
        chosen = lit[:: max(len(lit) // FIRST_PICTURES, 1)]
        self._model = BackgroundModel([steadied(ahead[i].small, poses[i]) for i in chosen])
        self._learned_s, self._foreground_share = ahead[0].time_s, 1.0
        # With nothing before it, the first sample is compared with one that follows.
        later = min(len(ahead) - 1, 3)
        self._recent = [(ahead[0].time_s, _grey(steadied(ahead[later].small, poses[later])))]

    def _subtract(
        self, sample: Sample, picture: Image, background: Image, frozen: Flags
    ) -> Flags | None:
        """Sets the sample's foreground and blobs, and returns the foreground that is at rest.

        Returns None, and sets nothing, if the background is out of date.
        """
        assert self._model
        if sample.blank:  # nothing to see, and nothing to learn
            sample.foreground = np.zeros(frozen.shape, np.uint8)
            return np.zeros_like(frozen)
        if np.abs(np.log(self._model.gain(picture))).max() > np.log(LIGHT_STEP):
            return None
        evidence = self._model.apply(picture, sample.time_s - self._recent[-1][0], frozen)
        while len(self._recent) > 1 and sample.time_s - self._recent[1][0] >= STIRRED_S:
            del self._recent[0]
        grey = _grey(picture)
        stirred = cv2.absdiff(grey, self._recent[0][1]) > STIRRED_LEVELS
        self._recent.append((sample.time_s, grey))

        foreground = blobs.cleaned(evidence.labels == FOREGROUND)
        share = cv2.countNonZero(foreground) / foreground.size
        if share > self._foreground_share + SWAMPED:
            return None
        moving, idle_px = [], 0
        for box, where in blobs.components(foreground):
            pixels = np.count_nonzero(foreground[where])
            stirs = np.count_nonzero(stirred[where]) > 0.1 * pixels
            large = pixels > LARGE_PATCH * foreground.size
            if stirs and (large or not blobs.only_relit(picture[where], background[where])):
                moving.append(box)
            elif not stirs:
                idle = foreground[where] > (frozen[where] | stirred[where])
                idle_px += int(np.count_nonzero(idle))
                if large and blobs.only_relit(picture[where], background[where]):
                    moving.append(box)
                    self._model.absorb(picture, _placed(idle, where, frozen.shape))
        if idle_px > SWAMPED * foreground.size:
            return None
        sample.foreground, sample.blobs = foreground, np.array(moving).reshape(-1, 4)
        self._foreground_share = share
        return foreground > stirred


def _placed(part: Flags, where: tuple[slice, slice], shape: tuple[int, ...]) -> Flags:
    whole = np.zeros(shape, bool)
    whole[where] = part
    return whole


def _unsteady(sample: Sample, pose: Floats) -> None:
    """Moves the foreground and the blobs from the background's coordinates to the sample's."""
    if sample.foreground is None or displacement(pose) > OUT_OF_REACH:
        sample.foreground, sample.blobs = None, np.empty((0, 4))
    else:
        sample.foreground = steadied(sample.foreground, np.linalg.inv(pose))
        sample.blobs = project(pose, sample.blobs.reshape(-1, 2)).reshape(-1, 4)


def _grey(picture: Image) -> Image:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8)


@dataclass(eq=False)
class _Watched:
    box: Floats
    added: bool
    look: Image
    before: Image
    start_s: float
    end_s: float


class StillWatcher:
    """Follows each blob by its look, so that it lasts after the background has learned it."""

    def __init__(self) -> None:
        self.finished: list[StillBlob] = []
        self._watched: list[_Watched] = []

    def watch(
        self,
        window: Sequence[Sample],
        picture: Image,
        background: Image,
        standing: Flags,
        tracked: Flags,
    ) -> Flags:
        """Of the pixels that stood through a window, those that are a ghost or only relit."""
        now_s = window[-1].time_s
        for blob in self._watched:
            crop = picture[boxes.pixel_slices(blob.box, picture.shape)]
            if cv2.norm(crop, blob.look, cv2.NORM_L1) < 0.6 * cv2.norm(
                crop, blob.before, cv2.NORM_L1
            ):
                blob.end_s = now_s
        self.close(now_s - HIDDEN_S)

        mask = blobs.cleaned(standing)
        ghosts = np.zeros_like(standing)
        for box, where in blobs.components(mask):
            around = boxes.pixel_slices(boxes.grown(box, 0.3), mask.shape)
            if tracked[where].mean() > 0.8:
                continue
            relit = blobs.only_relit(picture[where], background[where])
            edges = blobs.edge_ratio(picture[around], background[around], mask[around])
            if relit or edges < GHOST_EDGES:
                ghosts[around] |= cv2.dilate(mask[around], np.ones((3, 3), np.uint8)) > 0
            if not relit and not any(boxes.share_inside(box, b.box) > 0.3 for b in self._watched):
                look, before = picture[where].copy(), background[where].copy()
                self._watched.append(
                    _Watched(box, edges > 1, look, before, window[0].time_s, now_s)
                )
        return ghosts

    def close(self, unseen_since_s: float = np.inf) -> None:
        for blob in self._watched:
            if blob.end_s < unseen_since_s and blob.end_s - blob.start_s >= SHORTEST_S:
                x0, y0, x1, y1 = blob.box.tolist()
                self.finished.append(
                    StillBlob(blob.start_s, blob.end_s, (x0, y0, x1, y1), blob.added)
                )
        self._watched = [blob for blob in self._watched if blob.end_s >= unseen_since_s]
