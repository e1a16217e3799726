"""Made-up scenes, seen from straight above in a square picture, with jittering boxes."""

import zlib

import numpy as np

from vidkg.core.places import Layout
from vidkg.core.records import Track
from vidkg.core.times import Interval
from vidkg.events.flow import Flow, FlowThresholds
from vidkg.events.observation import Observation
from vidkg.events.paths import TrackedVideo
from vidkg.events.registry import DEFAULT_THRESHOLDS, Scope, detect
from vidkg.events.visibility import Visibility
from vidkg.graph.ontology import superclasses

SIZES = {"Person": (0.04, 0.1), "Bicycle": (0.08, 0.06), "Motorcycle": (0.08, 0.06)}
SIZES |= {"Suitcase": (0.03, 0.04), "Handbag": (0.02, 0.02), "Bus": (0.16, 0.1)}


def track(concept, *waypoints, size=None, jitter=0.01):
    """Its feet pass through each (time_s, x, y). `jitter` is a share of its size."""
    at_s, x, y = np.array(waypoints, float).T
    times_s = np.arange(round(at_s[0] * 10), round(at_s[-1] * 10) + 1) / 10
    width, height = size or SIZES.get(concept, (0.06, 0.06))
    x, y = np.interp(times_s, at_s, x), np.interp(times_s, at_s, y)
    boxes = np.stack([x - width / 2, y - height, x + width / 2, y], -1)
    random = np.random.default_rng(zlib.crc32(repr(waypoints).encode()))
    boxes += random.normal(0, jitter * height, boxes.shape)
    return Track((), times_s, boxes.clip(0, 1), concept, 0.9)


def observe(*tracks, visibility=None, limits=DEFAULT_THRESHOLDS, still_blobs=(), **layout):
    """As one video with no others around it."""
    duration_s = max((each.end_s for each in tracks), default=0) + 1
    visibility = visibility or Visibility.clear(duration_s)
    lineages = [superclasses(each.concept) for each in tracks]
    whole = Interval(0.0, visibility.duration_s)

    def flow():
        rows = seen.survey(whole)
        return Flow.learn(rows, np.zeros(len(rows)), seen.layout.zones, 1, limits[FlowThresholds])

    video = TrackedVideo(tracks, lineages, visibility, 1, whole)
    layout = Layout.of([*layout.get("zones", ()), layout.get("calibration")])
    seen = Observation(video, limits, layout, still_blobs, flow, lambda: detect(seen, Scope.CROWD))
    return seen


def events(*tracks, **setup):
    return detect(
        observe(*tracks, **setup), Scope.CONDUCT, Scope.CROWD, Scope.UNUSUAL, Scope.TRAFFIC
    )


def kinds(*tracks, **setup):
    return sorted(event.kind for event in events(*tracks, **setup))


def relations(kind, *tracks):
    return [each.tracks for each in detect(observe(*tracks), Scope.RELATION) if each.kind == kind]


def lane(count, start_s=0, x=0.5, down=True, every_s=4):
    """Cars, one after another, along a straight lane."""
    ys = (0.1, 0.95) if down else (0.95, 0.1)
    starts_s = start_s + every_s * np.arange(count)
    return [track("Car", (at_s, x, ys[0]), (at_s + 3, x, ys[1])) for at_s in starts_s.tolist()]
