"""Whether the camera stands still through a window of samples, and how it shakes."""

from collections.abc import Sequence

import numpy as np

from vidkg.core.records import Floats
from vidkg.vision import texture
from vidkg.vision.samples import Sample

PROBES = 7
SAME_VIEW = 0.5  # likeness
STEADY = 0.25  # share of the textured picture
SHAKE = 0.04  # of the picture
KNOCK = 0.012  # a lasting shift beyond this makes a new view


def shake_against(reference: Floats, window: Sequence[Sample]) -> Floats | None:
    """Each sample's shift from a background's detail, or None if that is no longer the view."""
    aligned = [texture.align(reference, p.detail) for p in _probes(window) if not p.blank]
    if not aligned:
        return np.zeros((len(window), 2))
    held = np.array([shift for shift, alike in aligned if alike > SAME_VIEW])
    # A passing lorry may hide the view in the other probes.
    if len(held) < 0.25 * len(aligned) or np.hypot(*np.median(held, axis=0)) > KNOCK or _pans(held):
        return None
    return _shifts(reference, window) if held.any() else np.zeros((len(window), 2))


def shake_within(window: Sequence[Sample]) -> Floats | None:
    """Each sample's shift from the window's usual position, or None if the camera moves."""
    probes = _probes(window)
    reference = probes[len(probes) // 2].detail
    shifts = np.array([texture.align(reference, probe.detail)[0] for probe in probes])
    if _pans(shifts) or np.abs(shifts).max() > 2 * SHAKE:
        return None
    details = [
        texture.shifted_back(p.detail, shift) for p, shift in zip(probes, shifts, strict=True)
    ]
    if texture.steadiness(np.stack(details)) < STEADY:
        return None
    if not shifts.any():
        return np.zeros((len(window), 2))
    centred: Floats = _shifts(reference, window) - np.median(shifts, axis=0)
    return centred


def _probes(window: Sequence[Sample]) -> list[Sample]:
    return [
        window[i] for i in np.unique(np.linspace(0, len(window) - 1, PROBES).round().astype(int))
    ]


def _shifts(reference: Floats, window: Sequence[Sample]) -> Floats:
    shifts = np.array([texture.align(reference, sample.detail)[0] for sample in window])
    return np.where(np.abs(shifts).max(axis=1, keepdims=True) < 2 * SHAKE, shifts, 0.0)


def _pans(shifts: Floats) -> bool:
    """A pan or a knock goes one way, where shake goes to and fro."""
    net, walked = np.hypot(*(shifts[-1] - shifts[0])), np.hypot(*np.diff(shifts, axis=0).T).sum()
    return bool(net > KNOCK and net > 0.7 * walked)
