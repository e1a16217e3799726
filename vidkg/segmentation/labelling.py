"""Concepts over a video, a stretch at a time: look ahead and learn, then label every frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise

import cv2
import numpy as np

from vidkg.core import boxes
from vidkg.core.records import Flags, Image, Shot, Track
from vidkg.errors import VidkgError
from vidkg.media import Size, VideoInfo, fit_area, frames_between
from vidkg.media.images import resized
from vidkg.segmentation.appearance import estimate
from vidkg.segmentation.candidates import (
    Candidate,
    CandidateSource,
    TrackCandidates,
    foreground_boxes,
    really_moves,
)
from vidkg.segmentation.concepts import ConceptFilter, ConceptTerms, Learned, Owners
from vidkg.segmentation.output import LabelledFrame, stretches
from vidkg.segmentation.scene import Scene, Shadows, ground_beside
from vidkg.segmentation.teaching import ExampleFrame, Taught
from vidkg.vision.crf import Transition
from vidkg.vision.optical_flow import Field, dense_flow, resampled_flow, warped

STRETCH_S = 60.0
EXAMPLES = 25  # frames of a stretch from which it learns
WORK_PIXELS = 450_000
FLOW_PIXELS = 100_000
SAME_BLOB = 0.3  # overlap from one frame to the next


@dataclass(frozen=True, eq=False)
class _Example:
    time_s: float
    picture: Image
    following: Image  # the next frame


def work_size(info: VideoInfo) -> Size:
    return fit_area((info.width, info.height), WORK_PIXELS)


def label_tracked(
    info: VideoInfo,
    shots: Sequence[Shot],
    tracks: Sequence[Track],
    terms: ConceptTerms = ConceptTerms(),  # noqa: B008
) -> Iterator[LabelledFrame]:
    """Learns from the video's own tracks. An object's number is its track's place, from 1."""
    blob_numbers = count(len(tracks) + 1)
    moved: dict[int, bool] = {}
    for stretch, examples in _previewed(info, shots):
        present = [
            (number, track)
            for number, track in enumerate(tracks, 1)
            if track.start_s < stretch.end_s and track.end_s >= stretch.start_s
        ]
        pictures = {example.time_s: example.picture for example in examples}
        for number, track in present:
            if not moved.get(number) and (verdict := really_moves(track, pictures)) is not None:
                moved[number] = verdict
        movers = [(number, track) for number, track in present if moved.get(number, True)]
        source = TrackCandidates(movers, (info.height, info.width), fixed=True)
        scene = _scene(stretch, examples, source)
        if scene is None:
            source = TrackCandidates(present, (info.height, info.width), fixed=False)
        crf = ConceptFilter(_learn_from_tracks(examples, scene, source, terms), terms)
        yield from _Labeller(scene, source, crf, blob_numbers).frames(info, stretch)


def label_taught(
    info: VideoInfo, shots: Sequence[Shot], lessons: Sequence[ExampleFrame]
) -> Iterator[LabelledFrame]:
    """Learns from a user's masks, and needs no detector."""
    source, blob_numbers = Taught(lessons), count(1)
    appearances = estimate((lesson.picture, lesson.regions) for lesson in lessons)
    pairs = [
        (_followed(first.objects, first.picture, second.picture), second.objects)
        for first, second in pairwise(lessons)
        if second.number == first.number + 1
    ]
    transition = Transition.fit(pairs) if pairs else Transition()
    for stretch, examples in _previewed(info, shots):
        scene = _scene(stretch, examples, source)
        if scene is None:
            raise VidkgError(
                f"{info.path}: the camera moves after {stretch.start_s:.0f} s, and --train needs "
                "a fixed one; leave it out"
            )
        shadows = Shadows.learn(
            (lesson.picture, backdrop, lesson.ground)
            for lesson in lessons
            if (backdrop := scene.backdrop(lesson.picture, source.occupied(0), 0))
        )
        crf = ConceptFilter(Learned(appearances, transition, shadows), ConceptTerms())
        yield from _Labeller(scene, source, crf, blob_numbers).frames(info, stretch)


class _Labeller:
    def __init__(
        self,
        scene: Scene | None,
        source: CandidateSource,
        crf: ConceptFilter,
        blob_numbers: Iterator[int],
    ) -> None:
        self._scene, self._source, self._crf = scene, source, crf
        self._blob_numbers = blob_numbers
        self._blobs: list[Candidate] = []
        self._before: tuple[float, Image] | None = None

    def frames(self, info: VideoInfo, stretch: Shot) -> Iterator[LabelledFrame]:
        for frame in frames_between(info, stretch.start_s, stretch.end_s):
            owners, candidates = self.label(frame.bgr(work_size(info)), frame.time_s)
            numbers = np.array([0, *(0 if c.waiting else c.number for c in candidates)], np.uint32)
            concepts = {each.number: each.concept for each in candidates if not each.waiting}
            yield LabelledFrame(frame, numbers[_enlarged(owners, frame.size)], concepts)

    def label(self, picture: Image, time_s: float) -> tuple[Owners, list[Candidate]]:
        before_s, before = self._before or (time_s, None)
        self._before = time_s, picture
        occupied = self._source.occupied(time_s)
        backdrop = (
            self._scene.backdrop(picture, occupied, time_s - before_s) if self._scene else None
        )
        found = self._source.candidates(time_s, foreground_boxes(picture, backdrop))
        self._blobs = [self._numbered(blob) for blob in found if not blob.number]
        candidates = [candidate for candidate in found if candidate.number] + self._blobs
        backward = _flow(picture, before) if candidates and before is not None else None
        return self._crf.label(picture, candidates, backdrop, backward), candidates

    def _numbered(self, blob: Candidate) -> Candidate:
        """A blob takes over the number of one that was in its place in the frame before."""
        for old in self._blobs:
            if old.concept == blob.concept and boxes.iou(old.box_xyxy, blob.box_xyxy) > SAME_BLOB:
                self._blobs.remove(old)
                return replace(blob, number=old.number)
        return replace(blob, number=next(self._blob_numbers))


def _learn_from_tracks(
    examples: Sequence[_Example], scene: Scene | None, source: TrackCandidates, terms: ConceptTerms
) -> Learned:
    """The samples for MPE come from labelling the examples with no idea of any concept's look."""
    busy = [(e, occupied) for e in examples if len(occupied := source.occupied(e.time_s))]
    shadows = Shadows.learn(
        (example.picture, backdrop, ground_beside(occupied, example.picture.shape))
        for example, occupied in busy
        if scene and (backdrop := scene.backdrop(example.picture, occupied, 0))
    )

    def first_guess(picture: Image, time_s: float) -> tuple[Owners, list[Candidate]]:
        crf = ConceptFilter(Learned(shadows=shadows), terms)
        return _Labeller(scene, source, crf, count(-1, -1)).label(picture, time_s)

    frames, pairs = [], []
    for index, (example, _) in enumerate(busy):
        owners, candidates = first_guess(example.picture, example.time_s)
        names = np.array(["", *(candidate.concept for candidate in candidates)])
        frames.append((example.picture, {str(n): (names == n)[owners] for n in names[1:]}))
        if index % 3 == 0:
            after = first_guess(example.following, example.time_s)[0] > 0
            pairs.append((_followed(owners > 0, example.picture, example.following), after))
    return Learned(estimate(frames), Transition.fit(pairs) if pairs else Transition(), shadows)


def _scene(stretch: Shot, examples: Sequence[_Example], source: CandidateSource) -> Scene | None:
    occupied = [source.occupied(example.time_s) for example in examples]
    return Scene.of([example.picture for example in examples], occupied, stretch.camera_moves)


def _previewed(info: VideoInfo, shots: Sequence[Shot]) -> Iterator[tuple[Shot, list[_Example]]]:
    """Each stretch that has readable frames, with some from all over it."""
    size = work_size(info)
    for stretch in stretches(info, shots, max(round(STRETCH_S * info.fps), EXAMPLES)):
        examples: list[_Example] = []
        due_s = stretch.start_s
        for frame in frames_between(info, stretch.start_s, stretch.end_s):
            if examples and examples[-1].following is examples[-1].picture:
                examples[-1] = replace(examples[-1], following=frame.bgr(size))
            if frame.time_s >= due_s:
                picture = frame.bgr(size)
                examples.append(_Example(frame.time_s, picture, picture))
                due_s = frame.time_s + (stretch.end_s - stretch.start_s) / EXAMPLES
        if examples:
            yield stretch, examples


def _flow(picture: Image, other: Image) -> Field:
    size = fit_area(picture.shape[1::-1], FLOW_PIXELS)
    flow = dense_flow(*(resized(image, size) for image in (picture, other)), quick=True)
    return resampled_flow(flow, picture.shape)


def _followed(mask: Flags, picture: Image, following: Image) -> Flags:
    return warped(mask.view(np.uint8), _flow(following, picture), nearest=True).view(bool)


def _enlarged(owners: Owners, size: Size) -> Owners:
    """With the steps taken out of the edges."""
    if owners.shape[::-1] == size:
        return owners
    full = cv2.resize(owners, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return np.asarray(cv2.medianBlur(full, 5 if full.size > 4 * owners.size else 3), np.uint16)
