"""Finding the copies among files whose times cannot be trusted, by what moves in them.

Each moving object leaves a landmark where it passes a line of a grid. Landmarks that two files
share vote for an offset between them, and the whole tracks then confirm or refute it. Where
little moves, only a copy of the same length is found, by its container's time or by its light.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress

import numpy as np

from vidkg.core.records import Floats, Track
from vidkg.indexing.overlaps import Dated, fits, moving, sure
from vidkg.indexing.simultaneous import is_analysed, share_much
from vidkg.indexing.stored import Stored
from vidkg.storage.entries import Video
from vidkg.storage.files import fingerprint

GRID = 10  # cells along each side of the picture
SAME_PLACE = 0.015  # of the picture
SAME_SIZE = 0.3  # as a difference of logarithms
OPENING_TRACKS = 24  # of two files that overlap, one begins inside the other
VOTE_S = 0.25
OFFSETS_TRIED = 8
GOOD_FIT, LOOSE_FIT = 0.5, 0.25  # a track's mean overlap with its twin
MIN_TWINS, MIN_SHARE = 3, 0.6  # of the moving objects that the two files should share
SAME_LENGTH_S = 0.25
LIGHT_S, MIN_LIGHT_STEPS = 3600, 2
MIN_LIGHT_SPREAD = 0.3  # grey levels; less is noise
LIGHT_ERROR, LIGHT_ERROR_SHARE = 0.4, 0.25  # a copy's stays under 0.3 levels and a fifth

_PLACE, _SIZE, _TIME, _TRACK, _OWNER = range(5)


def timelines(videos: Sequence[Video], stored: Stored) -> Iterator[list[Dated]]:
    """Yields the files that can be put on one clock, in order: first those with trusted times and
    their copies, then each other set of files that overlap.
    """
    by_id = {video.id: video for video in videos}
    offsets_s: defaultdict[str, dict[str, float]] = defaultdict(dict)
    finder = _Finder([video for video in videos if not video.time_trusted], stored)
    for video in videos:
        for one, other, offset_s in finder.matches(video):
            offsets_s[other][one], offsets_s[one][other] = offset_s, -offset_s
    trusted = [Dated.of(video) for video in videos if video.time_trusted]
    placed = {each.video.id for each in trusted}

    def with_copies(files: list[Dated]) -> list[Dated]:
        for each in files:  # it grows
            for other, offset_s in sorted(offsets_s.get(each.video.id, {}).items()):
                if other not in placed:
                    placed.add(other)
                    files.append(Dated(by_id[other], each.start_s + offset_s))
        return sorted(files, key=lambda each: each.start_s)

    yield with_copies(trusted)
    for video_id in sorted(offsets_s):
        if video_id not in placed:
            placed.add(video_id)
            yield with_copies([Dated(by_id[video_id], 0.0)])


class _Finder:
    """Compares videos with a camera's untrusted ones."""

    def __init__(self, untrusted: Sequence[Video], stored: Stored) -> None:
        self._untrusted = untrusted
        self._owners = {video.id: number for number, video in enumerate(untrusted)}
        self._stored = stored
        self._stamp = fingerprint([(stored.stamp(each.id), each.clock) for each in untrusted])
        self._by_clock = defaultdict(list)
        for each in untrusted:
            self._by_clock[each.clock].append(each)

    def matches(self, video: Video) -> list[tuple[str, str, float]]:
        """Each is two videos' ids, and when the first begins on the second's clock."""
        if all(each.id == video.id for each in self._untrusted[:2]):
            return []
        inputs = self._stored.stamp(video.id), video.time_trusted, self._stamp
        find = partial(self._find, video)
        return list(map(tuple, self._stored.cache.value(video.id, "copies", inputs, find)))

    def _find(self, video: Video) -> list[tuple[str, str, float]]:
        own = self._landmarks(video, owner=-1)
        others = self._all[self._all[:, _OWNER] != self._owners.get(video.id)]
        pairs = [(video, self._untrusted[b], s) for _, b, s in _votes(_opening(own), others)]
        if video.time_trusted:
            pairs += [(self._untrusted[a], video, s) for a, _, s in _votes(self._openings, own)]
        elif video.clock:
            pairs += [(video, other, 0.0) for other in self._by_clock[video.clock]]
        pairs += [(video, other, 0.0) for other in self._lit_like(video)]
        found: dict[tuple[str, str], float] = {}
        for one, other, offset_s in pairs:
            key = one.id, other.id
            if one.id != other.id and key not in found and self._is_copy(one, other, offset_s):
                found[key] = offset_s
        return [(*key, offset_s) for key, offset_s in found.items()]

    @cached_property
    def _all(self) -> Floats:
        return np.vstack([self._landmarks(each, at) for at, each in enumerate(self._untrusted)])

    @cached_property
    def _openings(self) -> Floats:
        return _opening(self._all)

    def _landmarks(self, video: Video, owner: int) -> Floats:
        stored, key = self._stored, video.id
        find = lambda: _landmarks(sure(stored.tracks(key)))  # noqa: E731
        rows = stored.cache.value(key, "landmarks", stored.stamp(key), find)
        return np.column_stack([np.reshape(rows, (-1, 4)), np.full(len(rows), owner)])

    def _is_copy(self, one: Video, other: Video, offset_s: float) -> bool:
        """One or two cars can drive alike by chance, so with so few there must be more to go by."""
        first, second = Dated(one, offset_s), Dated(other, 0.0)
        if not share_much(first, second):
            return False
        found = self._fits(first, second, moving)
        if any((each >= GOOD_FIT).sum() >= MIN_TWINS and _mostly_fit(each) for each in found):
            return True
        if max(abs(offset_s), abs(one.duration_s - other.duration_s)) > SAME_LENGTH_S:
            return False
        found = [each for each in found if len(each)] or self._fits(first, second, list)
        found = [each for each in found if len(each)]
        if other in self._lit_like(one):
            return not found or max(each.mean() for each in found) >= LOOSE_FIT
        is_twin = one.clock is not None and one.clock == other.clock
        return is_twin and (not found or any(map(_mostly_fit, found)))

    def _lit_like(self, video: Video) -> list[Video]:
        """The untrusted videos whose light changes just as this one's does, second by second."""
        own = self._light(video)
        spread = np.sqrt(np.mean(own**2)) if len(own) >= MIN_LIGHT_STEPS else 0.0
        if spread < MIN_LIGHT_SPREAD or len(own) not in self._lights:
            return []
        videos, lights = self._lights[len(own)]
        errors = np.sqrt(np.mean((lights - own) ** 2, axis=(1, 2)))
        return list(compress(videos, errors < min(LIGHT_ERROR, LIGHT_ERROR_SHARE * spread)))

    @cached_property
    def _lights(self) -> dict[int, tuple[Sequence[Video], Floats]]:
        by_length = defaultdict(list)
        for video in self._untrusted:
            by_length[len(self._light(video))].append(video)
        return {n: (each, np.stack([*map(self._light, each)])) for n, each in by_length.items()}

    def _light(self, video: Video) -> Floats:
        """The steps of its brightness and contrast, in grey levels, less any steady drift."""

        def steps() -> object:
            signals = self._stored.analysis(video.id).signals
            seconds = min(LIGHT_S, int(video.duration_s + SAME_LENGTH_S))
            levels = 255 * np.c_[signals.brightness, signals.contrast][:seconds]
            changes = np.diff(levels, axis=0)
            return (changes - changes.sum(axis=0) / max(len(changes), 1)).tolist()

        stamp = self._stored.stamp(video.id)
        return np.reshape(self._stored.cache.value(video.id, "light", stamp, steps), (-1, 2))

    def _fits(
        self, one: Dated, other: Dated, chosen: Callable[[Sequence[Track]], list[Track]]
    ) -> list[Floats]:
        """How well each file's chosen tracks are found in the other, over the time they share."""
        found = []
        for a, b in (one, other), (other, one):
            shift_s, tracks = a.start_s - b.start_s, chosen(sure(self._stored.tracks(a.video.id)))
            witnesses = [track for track in tracks if is_analysed(b, track, shift_s)]
            found.append(fits(witnesses, sure(self._stored.tracks(b.video.id)), shift_s))
        return found


def _mostly_fit(overlaps: Floats) -> bool:
    return bool(len(overlaps) and np.mean(overlaps >= GOOD_FIT) >= MIN_SHARE)


def _landmarks(tracks: Sequence[Track]) -> list[list[float]]:
    """Rows of place, size, time and track. A place's whole part tells its line and direction."""
    rows: list[list[float]] = []
    for number, track in enumerate(moving(tracks)):
        boxes = track.boxes_xyxy
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        sizes = np.log((boxes[:, 2:] - boxes[:, :2]).prod(axis=1).clip(1e-6)) / 2
        cells = (centres * GRID).astype(int).clip(0, GRID - 1)
        passed = {}
        for step, axis in np.argwhere(np.diff(cells, axis=0)).tolist():
            before, after = cells[step : step + 2, axis].tolist()
            line = 4 * max(before, after) + 2 * axis + (after > before)
            place = 2 * line + centres[step + 1, 1 - axis]
            passed[line] = [place, sizes[step + 1], track.times_s[step + 1], number]
        rows += passed.values()
    return np.round(rows, 3).tolist()  # type: ignore[no-any-return]


def _opening(landmarks: Floats) -> Floats:
    return landmarks[landmarks[:, _TRACK] < OPENING_TRACKS]


def _votes(probes: Floats, landmarks: Floats) -> list[tuple[int, int, float]]:
    """The likeliest offsets of the probes' videos in the landmarks', with the two owners."""
    from scipy.spatial import KDTree

    scales = SAME_PLACE, SAME_SIZE
    near = KDTree(probes[:, :2] / scales).sparse_distance_matrix(
        KDTree(landmarks[:, :2] / scales), 1.0, p=np.inf, output_type="ndarray"
    )
    probes, landmarks = probes[near["i"]], landmarks[near["j"]]
    offsets_s = landmarks[:, _TIME] - probes[:, _TIME]
    ballots = np.c_[probes[:, _OWNER], landmarks[:, _OWNER], (offsets_s / VOTE_S).round()]
    choices, votes = np.unique(ballots, axis=0, return_counts=True)
    likeliest = []
    for choice in np.argsort(-votes, kind="stable")[:OFFSETS_TRIED].tolist():
        one, other, number = choices[choice]
        close = (ballots[:, :2] == (one, other)).all(axis=1) & (abs(ballots[:, 2] - number) <= 1)
        likeliest.append((int(one), int(other), round(float(np.median(offsets_s[close])), 3)))
    return likeliest
