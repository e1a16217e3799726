"""Whether the camera is fixed over a window of samples, and its pose in each of them."""

from collections.abc import Sequence

import numpy as np

from vidkg.core.records import Floats
from vidkg.vision import texture
from vidkg.vision.ground import (
    IN_PLACE,
    SAME_VIEW,
    Ground,
    centred,
    displacement,
    steadied,
)
from vidkg.vision.samples import Sample

PROBES = 7
IN_VIEW = 0.25  # share of the probes; a passing lorry may hide the view in the others
PARTLY_HIDDEN = 0.25  # the likeness that is enough to find a pose, once the view is known
TREMOR = 0.005  # of the picture, over all the probes; less is not worth following
STEADY = 0.3  # share of the textured picture
# Speeds are fractions of the picture a second. What is slower is drift.
PAN_SPEED, PAN_SPEED_FROM_REST = 0.025, 0.04
EVEN_PAN_SPEED, EVEN = 0.01, 0.3  # a motor keeps its speed within this share, and a hand does not
SHORTEST_PAN = 0.012


def poses_against(ground: Ground, window: Sequence[Sample]) -> list[Floats] | None:
    """Returns each sample's pose on a known ground, or None if the camera leaves it or pans."""
    probes = [probe for probe in _probes(window) if not probe.blank]
    fits = {probe.time_s: ground.best_fit(probe.grey) for probe in probes}
    found = {time_s: pose for time_s, (pose, alike) in fits.items() if alike > PARTLY_HIDDEN}
    in_view = sum(alike > SAME_VIEW for _, alike in fits.values())
    if in_view < IN_VIEW * len(probes) or _pans(found, PAN_SPEED_FROM_REST):
        return None
    return _followed(ground, window, found)


def poses_within(window: Sequence[Sample]) -> list[Floats] | None:
    """Returns each sample's pose against the window's usual one, or None if the camera moves."""
    probes = _probes(window)
    height, width = probes[0].small.shape[:2]
    as_taken = greys = np.stack([probe.grey for probe in probes])
    poses = {probe.time_s: IN_PLACE for probe in probes}
    reference = greys[len(greys) // 2]
    for _ in range(2):
        ground = Ground(reference, width / height)
        poses = {p.time_s: ground.best_fit(p.grey, poses[p.time_s])[0] for p in probes}
        greys = np.stack([steadied(probe.grey, poses[probe.time_s]) for probe in probes])
        if rests := all(pose is IN_PLACE for pose in poses.values()):
            break
        reference = texture.median(greys)  # the view without its traffic and its noise
    steadiness = texture.steadiness(greys)
    if not rests and texture.steadiness(as_taken) > max(steadiness + 0.1, STEADY):
        return [IN_PLACE] * len(window)  # the poses were those of noise or of traffic
    if steadiness < STEADY or _pans(poses, PAN_SPEED):
        return None
    return centred(_followed(ground, window, poses))


def _probes(window: Sequence[Sample]) -> list[Sample]:
    return [
        window[i] for i in np.unique(np.linspace(0, len(window) - 1, PROBES).round().astype(int))
    ]


def _followed(ground: Ground, window: Sequence[Sample], known: dict[float, Floats]) -> list[Floats]:
    """Given the poses at some times. Where the view is hidden, the camera is taken to rest."""
    if sum(map(displacement, known.values())) < TREMOR:
        return [IN_PLACE] * len(window)
    poses, pose = [], next(iter(known.values()))
    for sample in window:
        if sample.time_s in known:
            pose = known[sample.time_s]
        elif not sample.blank:
            found, alike = ground.best_fit(sample.grey, pose)
            pose = found if alike > PARTLY_HIDDEN else pose
        poses.append(pose)
    return poses


def _pans(poses: dict[float, Floats], least_speed: float) -> bool:
    """A pan or a zoom keeps going one way, where sway goes to and fro and a knock is one step."""
    if len(poses) < 3:
        return False
    steps = np.diff(list(poses.values()), axis=0)
    sizes = np.array([displacement(IN_PLACE + step) for step in steps])
    kept = np.argsort(sizes)[:-1]
    steps, sizes, seconds = steps[kept], sizes[kept], np.diff(list(poses))[kept]
    net, speeds = displacement(IN_PLACE + steps.sum(axis=0)), sizes / seconds
    is_even = net > 0.95 * sizes.sum() and np.abs(speeds / speeds.mean() - 1).max() < EVEN
    least = (EVEN_PAN_SPEED if is_even else least_speed) * seconds.sum()
    return bool(net > max(least, SHORTEST_PAN, 0.7 * sizes.sum()))
