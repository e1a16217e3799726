"""One analysis of a video from those of its spans."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from vidkg.core.records import Analysis, SceneKeyframe, Shot, Signals
from vidkg.core.times import Gap

MOVING_SHARE = 0.3  # a knock does not make a fixed camera a moving one
NOTABLE_BRIGHTNESS = 0.12


def merge_spans(spans: Iterable[Analysis]) -> Analysis:
    parts = list(spans)
    shots = merge_shots(list(chain.from_iterable(part.shots for part in parts)))
    signals = _merge_signals([part.signals for part in parts])
    keyframes = chain.from_iterable(part.keyframes for part in parts)
    return Analysis(
        frame_times_s=np.concatenate([part.frame_times_s for part in parts]),
        shots=tuple(shot for shot in shots if shot.end_s > shot.start_s),
        gaps=_merge_gaps(chain.from_iterable(part.gaps for part in parts)),
        tracklets=tuple(chain.from_iterable(part.tracklets for part in parts)),
        keyframes=tuple(_thin_keyframes(keyframes, shots, signals)),
        backgrounds=tuple(chain.from_iterable(part.backgrounds for part in parts)),
        still_blobs=tuple(chain.from_iterable(part.still_blobs for part in parts)),
        signals=signals,
    )


def merge_shots(pieces: Sequence[Shot]) -> tuple[Shot, ...]:
    """A piece that opens with "start" continues the one before it."""
    openings = [i for i, piece in enumerate(pieces) if i == 0 or piece.opening != "start"]
    shots = []
    for first, end in zip(openings, [*openings[1:], len(pieces)], strict=False):
        moving_s = sum(p.end_s - p.start_s for p in pieces[first:end] if p.camera_moves)
        start_s, end_s = pieces[first].start_s, pieces[end - 1].end_s
        moves = moving_s > MOVING_SHARE * (end_s - start_s)
        shots.append(Shot(start_s, end_s, moves, pieces[first].opening))
    return tuple(shots)


def _merge_signals(parts: Sequence[Signals]) -> Signals:
    """The camera's path runs on through a second that two spans share."""
    signals = Signals.joined(parts)
    for before, after in pairwise(part for part in parts if len(part.times_s)):
        if before.times_s[-1] == after.times_s[0]:
            row, rest = np.searchsorted(signals.times_s, after.times_s[0]), after.sway[0]
            signals.shift_xy[row] += after.shift_xy[0]
            signals.sway[row, :, 1:] -= after.shift_xy[0]
            signals.sway[row] = np.where(np.isnan(rest), signals.sway[row], rest)
    return signals


def _merge_gaps(gaps: Iterable[Gap]) -> tuple[Gap, ...]:
    merged: list[Gap] = []
    for gap in gaps:
        if merged and gap.start_s <= merged[-1].end_s and gap.reason == merged[-1].reason:
            merged[-1] = merged[-1]._replace(end_s=gap.end_s)
        else:
            merged.append(gap)
    return tuple(merged)


def _thin_keyframes(
    keyframes: Iterable[SceneKeyframe], shots: Sequence[Shot], signals: Signals
) -> Iterator[SceneKeyframe]:
    """Every span opens with a keyframe. In mid-shot it stays only if the scene has changed."""
    starts_s = [shot.start_s for shot in shots]
    last_shot, last_brightness = -1, 0.0
    for keyframe in keyframes:
        shot = int(np.searchsorted(starts_s, keyframe.time_s, side="right")) - 1
        brightness = float(np.interp(keyframe.time_s, signals.times_s, signals.brightness))
        if shot == last_shot and keyframe.reason == "shot":
            relit = abs(brightness - last_brightness) > NOTABLE_BRIGHTNESS
            if not (relit or shots[shot].camera_moves):
                continue
            keyframe = replace(keyframe, reason="change")
        last_shot, last_brightness = shot, brightness
        yield keyframe
