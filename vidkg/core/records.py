"""The frozen records in which the analysis and the facts meet.

Times are seconds from the start of the video. Coordinates are fractions of the displayed picture.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vidkg.core.times import Gap

Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]
Image = NDArray[np.uint8]  # BGR, or grey when it has two axes

UNKNOWN = "UnknownObject"
SWATCH_PX = 18
DOUBTFUL_BELOW = 0.5  # a track's confidence


@dataclass(frozen=True)
class Concept:
    """What perception may know about one class of the ontology."""

    name: str  # the local name in vk:, such as "Car"
    phrase: str  # English, for the image-text encoder
    family: str  # shared by concepts that a detector mixes up on one object (car, truck, bus)
    mobile: bool  # moves by itself, as a person or a car does and a bench or a bag does not
    rigid: bool  # keeps its shape as it moves, as a vehicle does and a walker does not
    above: tuple[str, ...] = ()  # the concepts that it belongs to, nearest first
    seen_as: tuple[str, ...] = ()  # what the detector calls it, if it has no label of its own


@dataclass(frozen=True)
class Vocabulary:
    concepts: Mapping[str, Concept]  # by name: every class that a track may have
    by_label: Mapping[str, str]  # lower-case detector label -> concept name


@dataclass(frozen=True, eq=False)
class DetectionTable:
    """Detections as they were made, by column. A bare blob is one with no scores."""

    concepts: tuple[str, ...]
    times_s: Floats
    boxes_xyxy: Floats  # (n, 4)
    scores: Floats  # (n, concepts): the detector's, calibrated
    appearances: NDArray[np.uint8]  # (n, bins): colour descriptors of length 255
    foreground: Floats  # the share of the box that differs from the background
    sides_px: Floats  # the side of a square as large as the box, as the detector saw it
    hidden: Floats  # the share of the box that others in front of it cover

    @property
    def clarity(self) -> Floats:
        """How much each one's appearance counts."""
        return (1.05 - self.hidden.astype(np.float32)) ** 2


@dataclass(frozen=True, eq=False)
class Tracklet:
    """An unbroken piece of one object's path, inside one shot and one span."""

    key: str  # from where and when it begins; unique in its video and safe in an IRI
    times_s: Floats  # (n,), rising
    boxes_xyxy: Floats  # (n, 4)
    detected: Flags  # (n,): the detector saw it here; elsewhere the box was carried by motion
    votes: Mapping[str, float]  # concept name -> evidence, which adds up over tracklets
    confidence: float  # the mean score of the best third of its detections
    appearance: Floats  # colour descriptor of unit length
    best_time_s: float  # its best view; one of times_s
    best_quality: float  # compares the best views of one object's tracklets
    outline_xy: Floats | None = None  # (k, 2): its mask's outline in the best view
    mask_area: float | None = None  # as a fraction of the picture
    # The image-text encoder's probability for each class in the best view, if it was asked.
    # What is missing from 1 is that of mere scenery.
    encoder_scores: Mapping[str, float] = field(default_factory=dict)
    detections: DetectionTable | None = None  # analyses before version 4 kept none
    misses: int = 0  # how often the detector looked at it and saw nothing
    # The tracklet that it may continue from one anchor to the next, and the probability of that.
    predecessor: str = ""
    link: float = 0.0

    def box_at(self, time_s: float) -> Floats:
        return np.asarray(self.boxes_xyxy[np.abs(self.times_s - time_s).argmin()])


@dataclass(frozen=True, eq=False)
class Track:
    """One real object: its tracklets stitched, with the gaps between them interpolated."""

    parts: tuple[Tracklet, ...]  # in time order; the first one's key names the object
    times_s: Floats
    boxes_xyxy: Floats
    concept: str
    confidence: float  # the probability that it is a real object, and no double or part of another
    class_scores: Mapping[str, float] = field(default_factory=dict)  # probabilities, by concept

    @property
    def doubtful(self) -> bool:
        return self.confidence < DOUBTFUL_BELOW

    @cached_property
    def detected_concept(self) -> str:
        """The class with most of the detector's votes."""
        votes: dict[str, float] = {}
        for part in self.parts:
            for name, vote in part.votes.items():
                votes[name] = votes.get(name, 0.0) + vote
        return max(sorted(votes), key=lambda name: (name != UNKNOWN, votes[name]))

    @property
    def key(self) -> str:
        return self.parts[0].key

    @property
    def start_s(self) -> float:
        return float(self.times_s[0])

    @property
    def end_s(self) -> float:
        return float(self.times_s[-1])

    @property
    def best(self) -> Tracklet:
        """The tracklet that holds the object's best view."""
        return max(self.parts, key=lambda part: part.best_quality)

    def boxes_at(self, times_s: Floats) -> Floats:
        return np.stack([np.interp(times_s, self.times_s, side) for side in self.boxes_xyxy.T], -1)


@dataclass(frozen=True)
class Shot:
    start_s: float
    end_s: float
    camera_moves: bool
    opening: Literal["start", "cut", "fade"]  # "start": of the video, or of a span in mid-shot


@dataclass(frozen=True)
class SceneKeyframe:
    """A frame that stands for a shot or a change of scene. Best views come from the tracks."""

    time_s: float
    reason: Literal["shot", "change"]

    @property
    def key(self) -> str:
        return f"k{round(self.time_s * 1000)}"


@dataclass(frozen=True)
class Background:
    """The scene without its moving objects, over a stretch in which the camera stands still."""

    start_s: float
    end_s: float
    jpeg: bytes


@dataclass(frozen=True)
class StillBlob:
    """Foreground that stayed in one place: something put down, parked or taken away."""

    start_s: float
    end_s: float
    box_xyxy: tuple[float, float, float, float]
    added: bool  # its edges are in the picture, not in the background: it came rather than went


@dataclass(frozen=True, eq=False)
class Signals:
    """One row for each second that holds a frame. A signal that is left out is NaN throughout."""

    SWAY_SLOTS = 17

    times_s: Floats  # the whole second at which the row begins
    brightness: Floats  # mean grey level, 0 to 1
    contrast: Floats  # standard deviation of the grey levels; near 0 when black or covered
    sharpness: Floats  # mean absolute Laplacian
    change: Floats  # the largest local difference between frames; 0 when the picture is frozen
    activity: Floats  # the share of the picture that is foreground
    shift_xy: Floats  # (n, 2): how far the camera's motion moved the picture during this second
    # (n, SWAY_SLOTS, 3): each sample's time within the second, and the picture's x and y then,
    # against those at the second's end. Spare slots are NaN.
    sway: Floats = field(default_factory=lambda: np.empty((0, Signals.SWAY_SLOTS, 3)))
    scene_change: Floats = field(default_factory=lambda: np.empty(0))  # `change`, clocks aside
    # The share of the picture that halted in mid-motion, or leapt into it after a standstill.
    jolt: Floats = field(default_factory=lambda: np.empty(0))
    # How far things moved between two samples, and their area, as fractions of the picture.
    stride: Floats = field(default_factory=lambda: np.empty(0))
    stride_area: Floats = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        for name, column in vars(self).items():
            if not len(column) and len(self.times_s):
                unknown = np.full((len(self.times_s), *column.shape[1:]), np.nan, np.float16)
                object.__setattr__(self, name, unknown)

    def ground_path(self) -> tuple[Floats, Floats]:
        """Returns the time of each sample, and how far the camera had shifted the picture."""
        sampled = np.isfinite(self.sway[..., 0])
        rows, sway = np.nonzero(sampled)[0], self.sway[sampled].astype(float)
        shift_xy = np.cumsum(self.shift_xy, axis=0, dtype=float)[rows] + sway[:, 1:]
        return self.times_s[rows] + sway[:, 0], shift_xy

    @classmethod
    def joined(cls, parts: Sequence["Signals"]) -> "Signals":
        """Where two parts share a second, the earlier one speaks for it."""
        _, first = np.unique(np.concatenate([part.times_s for part in parts]), return_index=True)
        columns = (np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0]))
        return cls(*(column[first] for column in columns))


@dataclass(frozen=True, eq=False)
class Analysis:
    """What perception found in a span or, once its spans are merged, in a video."""

    frame_times_s: Floats  # of every decoded frame
    shots: tuple[Shot, ...]
    gaps: tuple[Gap, ...]
    tracklets: tuple[Tracklet, ...]
    keyframes: tuple[SceneKeyframe, ...]
    backgrounds: tuple[Background, ...]
    still_blobs: tuple[StillBlob, ...]
    signals: Signals


@dataclass(frozen=True, eq=False)
class Embedding:
    """An object's best view or a scene keyframe, as recognition and search need it."""

    embedding: NDArray[np.int8]  # only its direction counts
    swatch: Image  # the thumbnail, SWATCH_PX square, as BGRA; alpha is the object's mask
    tiles: NDArray[np.int8] | None = None  # the embeddings of parts of a keyframe


@dataclass(frozen=True, eq=False)
class SpanResult:
    """An analysis with its bulky parts, which are stored apart and read one at a time."""

    analysis: Analysis
    thumbnails: Mapping[str, bytes]  # JPEG, by the key of a tracklet or a scene keyframe
    masks: Mapping[str, bytes] = field(default_factory=dict)  # by tracklet key
    cost_s: Mapping[str, float] = field(default_factory=dict)  # by stage, for --profile
    looks: Mapping[str, Embedding] = field(default_factory=dict)  # by the same keys as thumbnails
